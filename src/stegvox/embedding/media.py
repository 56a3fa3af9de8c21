"""The files of the codecs that have frames, as covers: a capture is rewritten in place, and the rest anew."""

from collections.abc import Iterator

from stegvox.core.files import PathLike
from stegvox.core.frames import FrameStream
from stegvox.embedding.cover import Cover, read_speech
from stegvox.embedding.embedder import CapturedCover
from stegvox.embedding.medium import CAPTURE_SUFFIXES, Choice, suffix_of
from stegvox.g729.analysis import analyse
from stegvox.g729.frames import Stream
from stegvox.streams.reader import read_streams, read_track
from stegvox.streams.rewriting import rewrite_frames
from stegvox.streams.track import NotG729Error, Track
from stegvox.streams.writer import check_suffix, write_stream


class FrameFiles:
    codec: str
    track: Track | None = None  # of the cover, unless that is other audio
    in_place = False

    def open(self, path: PathLike, out: PathLike | None, choice: Choice) -> FrameStream:
        """Raises NotG729Error if the file holds no frames of this codec."""
        if out is not None:
            check_suffix(out, self.codec)
        self.path = path
        self.track = read_track(path, self.codec, ssrc=choice.ssrc, number=choice.number)
        self.in_place = self.track.flow is not None and out is not None and suffix_of(out) in CAPTURE_SUFFIXES
        assert self.track.frames is not None
        return self.track.frames

    def stegos(self, path: PathLike, choice: Choice) -> Iterator[FrameStream]:
        try:
            passages = (passage for track in read_streams(path) for passage in track.passages)
            own = (
                (each.rtp, each.frames)
                for each in passages
                if each.frames and each.frames.codec == self.codec
            )
            for number, (rtp, frames) in enumerate(own, 1):
                if choice.number in (None, number) and choice.ssrc in (None, rtp and rtp.ssrc):
                    yield frames
        except NotG729Error:
            return

    def write(self, stego: FrameStream, cover: object, out: PathLike, *, force: bool) -> None:
        if self.track and self.in_place:
            rewrite_frames(self.path, self.track, stego, out, force=force)
        else:
            write_stream(stego, out, force=force)


class G729Files(FrameFiles):
    codec = "g729"

    def cover(self, path: PathLike, out: PathLike | None, choice: Choice) -> Cover:
        try:
            stream = self.open(path, out, choice)
        except NotG729Error as error:
            return Cover(analyse(read_speech(path, error)))
        assert isinstance(stream, Stream)
        return CapturedCover(stream) if self.in_place else Cover(stream)

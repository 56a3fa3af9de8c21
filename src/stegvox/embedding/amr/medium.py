"""AMR and AMR-WB in files and captures. Any other audio is encoded first."""

from collections.abc import Iterator

from stegvox.amr.encoder import encode
from stegvox.amr.frames import MODES
from stegvox.amr.subframes import NARROW_12_2
from stegvox.core.audio import read_mono, to_pcm16
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.frames import MAX_HOURS, FrameStream
from stegvox.embedding.media import FrameFiles
from stegvox.embedding.medium import Choice, suffix_of
from stegvox.streams.captures import is_capture
from stegvox.streams.codecs import codec_of
from stegvox.streams.reader import open_input, read_streams
from stegvox.streams.track import NotG729Error, Track
from stegvox.streams.writer import check_suffix

USUAL_MODES = {".amr": NARROW_12_2, ".3gp": NARROW_12_2, ".awb": "amr-wb-12.65"}  # by extension


def encode_audio(path: PathLike, codec: str) -> FrameStream:
    if codec not in MODES:
        raise StegvoxError(f"no mode of AMR is named '{codec}'; choose from {', '.join(MODES)}")
    rate = MODES[codec].schema.sample_rate
    return encode(to_pcm16(read_mono(path, rate, max_seconds=MAX_HOURS * 3600)), codec)


class AmrFiles(FrameFiles):
    """Each mode of a call is a stream. Without a number, the one that most frames use is the cover."""

    def cover(self, path: PathLike, out: PathLike | None, choice: Choice) -> FrameStream:
        calls = [passage for passage in _passages(path, choice) if choice.number or not passage.is_echo]
        if not calls and not choice.number and choice.ssrc is None and _is_audio(path):
            self.codec = USUAL_MODES.get(suffix_of(out or ""), NARROW_12_2)
            if out is not None:
                check_suffix(out, self.codec)
            return encode_audio(path, self.codec)
        modes = [call.frames.codec for call in calls if call.frames] or [NARROW_12_2]
        self.codec = modes[0] if len(modes) == 1 and not choice.number else codec_of(modes[0]).name
        return self.open(path, out, choice)

    def stegos(self, path: PathLike, choice: Choice) -> Iterator[FrameStream]:
        return (passage.frames for passage in _passages(path, choice) if passage.frames)


def _passages(path: PathLike, choice: Choice) -> Iterator[Track]:
    """Those that `choice` allows. Each band's are numbered on their own, as `read_track` does."""
    counts: dict[str, int] = {}
    try:
        for passage in (passage for track in read_streams(path) for passage in track.passages):
            if passage.frames is not None and passage.frames.codec in MODES:
                number = counts[passage.codec] = counts.get(passage.codec, 0) + 1
                if choice.number in (None, number) and choice.ssrc in (
                    None,
                    passage.rtp and passage.rtp.ssrc,
                ):
                    yield passage
    except NotG729Error:
        return


def _is_audio(path: PathLike) -> bool:
    with open_input(path) as source:
        return not is_capture(source)

"""The one reader: it tells each format by its content."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

import numpy as np

from stegvox.core.codec import Codec
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.frames import FrameStream, Kind
from stegvox.core.pipes import rereadable
from stegvox.core.progress import log
from stegvox.core.source import Source, open_source
from stegvox.g729 import files as g729_files
from stegvox.g729.frames import Stream
from stegvox.streams.captures import is_capture, read_capture
from stegvox.streams.codecs import CODECS, codec_of
from stegvox.streams.track import NoStreamError, NotG729Error, Track

_MAX_LISTED, _MAX_COMPRESSIONS = 8, 3


@contextmanager
def open_input(path: PathLike, stop: threading.Event | None = None) -> Iterator[Source]:
    """A file or pipe, decompressed. "-" is standard input."""
    with open_source(path, stop) as source:
        for _ in range(_MAX_COMPRESSIONS):
            # Raw frames can start with any bytes. A pipe is not kept waiting for enough of them to tell.
            if source.compression and not (source.pipe is None and g729_files.is_surely_raw(source.head)):
                source = source.decompressed()
        yield source


def read_streams(path: PathLike) -> Iterator[Track]:
    """Yield each stream of a capture, or of a file of a codec's frames. "-" is standard input.

    Streams are built one at a time: memory stays low as long as the caller does not keep them all.

    Raises:
        NotG729Error: the file is in none of these formats. Only its first bytes were read.
        StegvoxError: it is in one of them, but damaged or past a limit.
    """
    with open_input(path) as source:
        yield from read_capture(source) if is_capture(source) else read_file(source)


def read_file(source: Source, codec: str | None = None) -> list[Track]:
    """The streams of a file that is not a capture, in any codec or in this one."""
    if not source.head:
        raise source.error("is empty")
    for each in [codec_of(codec)] if codec else CODECS.values():
        if channels := each.read_file(source):
            return [
                _file_track(
                    source, each, modes, [f"channel {number} of {len(channels)}"] * (len(channels) > 1)
                )
                for number, modes in enumerate(channels, 1)
            ]
    title = codec_of(codec).title if codec else "a codec's frames"
    if g729_files.AUDIO_MAGIC.match(source.head):
        raise NotG729Error(f"{source.name}: is audio in another format, not {title}")
    if g729_files.is_plain_text(source.head):
        raise NotG729Error(f"{source.name}: is text, but not G.729 codewords: it has no rows of numbers")
    raise NotG729Error(
        f"{source.name}: is not {title}: neither a capture, aligned frames nor codeword text in UTF-8"
    )


def _file_track(source: Source, codec: Codec, modes: list[FrameStream], notes: list[str]) -> Track:
    first, *others = (Track(source.name, None, codec.encoding_name(stream), stream) for stream in modes)
    damaged = codec.keeps_gaps * np.count_nonzero(modes[0].kinds == Kind.LOST.value)
    return replace(
        first,
        notes=(*notes, *source.notes, *[f"left out: {damaged} damaged frames"] * bool(damaged)),
        unexamined_seconds=damaged / modes[0].schema.frames_per_second,
        others=tuple(replace(one, is_echo=True) for one in others),
    )


def read_frames(
    path: PathLike, codec: str, *, ssrc: int | None = None, number: int | None = None
) -> Iterator[tuple[int, Track, FrameStream]]:
    """Yield the readable streams of one codec with their numbers, counted from 1, and log their notes.

    `ssrc` and `number` narrow the choice. If no stream is left, the error lists what the file has.
    """

    def tracks() -> Iterator[Track]:
        with open_input(path) as source:
            for whole in read_capture(source) if is_capture(source) else read_file(source, codec):
                yield from whole.passages

    def is_usable(track: Track) -> bool:
        return track.frames is not None and codec in (track.frames.codec, codec_of(track.frames.codec).name)

    for count, track in choose(tracks(), is_usable, path, f"readable {_title(codec)}", ssrc, number):
        yield count, track, cast(FrameStream, track.frames)


def choose(
    tracks: Iterator[Track],
    is_usable: Callable[[Track], bool],
    name: object,
    wanted: str,
    ssrc: int | None,
    number: int | None,
) -> Iterator[tuple[int, Track]]:
    """Number the usable ones, and yield those that are chosen."""
    others, count, found = [], 0, False
    for track in tracks:
        count += is_usable(track)
        if not is_usable(track):
            others.append(f"{track.rtp or 'a stream'} ({track.reason or track.codec.upper()})")
        elif number in (None, count) and (ssrc is None or (track.rtp and track.rtp.ssrc == ssrc)):
            found = True
            for note in track.notes:
                log.warning("%s: %s", track, note)
            yield count, track
        else:
            others.append(_describe(count, track))
    if found and others and ssrc is None and number is None:
        log.warning("%s: passed over %s", name, _list(others))
    if not found:
        listed = f"; it has {_list(others)}" if others else ""
        raise (StegvoxError if count else NoStreamError)(
            f"{name}: holds no {'such' if count else wanted} stream{listed}"
        )


def read_g729(
    path: PathLike, *, ssrc: int | None = None, number: int | None = None
) -> Iterator[tuple[int, Track, Stream]]:
    return cast(Iterator[tuple[int, Track, Stream]], read_frames(path, "g729", ssrc=ssrc, number=number))


def read_track(path: PathLike, codec: str, *, ssrc: int | None = None, number: int | None = None) -> Track:
    """The only stream of this codec in a file, or the one with this `ssrc` or `number`."""
    choices = []
    for count, track, _ in read_frames(path, codec, ssrc=ssrc, number=number):
        choices.append(_describe(count, track))
    if len(choices) > 1:
        raise StegvoxError(
            f"{path}: holds {len(choices)} {_title(codec)} streams; "
            f"choose one with --ssrc or --stream: {_list(choices)}"
        )
    return track


def read_stream(path: PathLike, *, ssrc: int | None = None, number: int | None = None) -> Stream:
    """Read the only G.729 stream of a file, or the one with this `ssrc` or `number` (counted from 1)."""
    return cast(Stream, read_track(path, "g729", ssrc=ssrc, number=number).frames)


def read_fields(path: PathLike, *, ssrc: int | None = None, number: int | None = None) -> FrameStream:
    """Like `read_stream`. Without G.729, it takes the next codec whose frames are not just samples."""
    path, refusals = rereadable(path), []
    for codec in sorted(CODECS.values(), key=lambda codec: codec.name != "g729"):
        try:
            if not codec.is_divisible:
                return cast(FrameStream, read_track(path, codec.name, ssrc=ssrc, number=number).frames)
        except (NotG729Error, NoStreamError) as error:
            refusals.append(error)
    raise refusals[0]


def _title(codec: str) -> str:
    return CODECS[codec].title if codec in CODECS else codec.upper()


def _describe(number: int, track: Track) -> str:
    mode = f"{track.frames.codec}, " if track.frames and track.frames.codec not in CODECS else ""
    return f"stream {number} ({f'{track.rtp}, ' if track.rtp else ''}{mode}{track.seconds:.1f} s)"


def _list(descriptions: list[str]) -> str:
    more = len(descriptions) - _MAX_LISTED
    return ", ".join(descriptions[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")

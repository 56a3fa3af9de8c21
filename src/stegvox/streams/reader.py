"""The one reader: it tells each format by its content, never by its name."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import cast

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.progress import log
from stegvox.core.source import GZIP_MAGIC, Source
from stegvox.g729.frames import FRAME_BYTES, Stream
from stegvox.streams import codewords, payload, raw, serial, wav
from stegvox.streams.capture import container
from stegvox.streams.capture.reader import read_capture
from stegvox.streams.track import NotG729Error, Track

_AUDIO_MAGIC = re.compile(
    rb"OggS|fLaC|ID3[\2-\4]|FORM|\.snd|caff|RF64|RIFX|riff|NIST|#!AMR|....ftyp", re.DOTALL
)
_MAX_LISTED = 8


def read_streams(path: PathLike) -> Iterator[Track]:
    """Yield each stream of a capture, or the stream of a G.729 or codeword file. "-" is standard input.

    Streams are built one at a time: memory stays low as long as the caller does not keep them all.

    Raises:
        NotG729Error: the file is in none of these formats. Only its first bytes were read.
        StegvoxError: it is in one of them, but damaged or past a limit.
    """
    name = os.fspath(path)
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(path).open("rb") as file:
        source = Source(name, cast(io.BufferedIOBase, file))
        if source.head.startswith(GZIP_MAGIC) and not _is_surely_raw(source.head):
            source = source.gunzipped()
        if container.resembles(source.head):
            yield from read_capture(source)
            return
        streams = _read_file(source)
    for channel, stream in enumerate(streams, 1):
        which = [f"channel {channel} of {len(streams)}"] if len(streams) > 1 else []
        yield Track(name, frames=stream, notes=(*which, *source.notes))


def _read_file(source: Source) -> list[Stream]:
    head = source.head
    if not head:
        raise source.error("is empty")
    if wav.resembles(head):
        return wav.read_wav(source)
    if serial.resembles(head):
        return [serial.read_serial(source)]
    if codewords.resembles(head):
        return [codewords.read_codewords(source)]
    # Frames can start with any bytes, so a short signature or a lack of control bytes yields to parity.
    if _AUDIO_MAGIC.match(head) and not _is_surely_raw(head):
        raise NotG729Error(
            f"{source.name}: is audio in another format, not G.729; `stegvox encode` converts it"
        )
    if codewords.is_text(head) and head.isascii() and len(head) > 2 * FRAME_BYTES:
        raise NotG729Error(f"{source.name}: is text, but not G.729 codewords: it has no rows of numbers")
    if not raw.resembles(head):
        raise NotG729Error(
            f"{source.name}: is not G.729: neither a capture, aligned 10-byte frames, "
            "the ITU serial format nor codeword text in UTF-8"
        )
    return [raw.read_raw(source)]


def _is_surely_raw(head: bytes) -> bool:
    return payload.is_surely_g729(payload.split_frames(head))


def read_g729(
    path: PathLike, *, ssrc: int | None = None, number: int | None = None
) -> Iterator[tuple[int, Track, Stream]]:
    """Yield the readable G.729 streams with their numbers, counted from 1, and log their notes.

    `ssrc` and `number` narrow the choice. If no stream is left, the error lists what the file has.
    """
    others, count, found = [], 0, False
    for track in read_streams(path):
        count += track.frames is not None
        if track.frames is None:
            others.append(f"{track.rtp} ({track.reason})")
        elif number in (None, count) and (ssrc is None or (track.rtp and track.rtp.ssrc == ssrc)):
            found = True
            for note in track.notes:
                log.warning("%s: %s", track, note)
            yield count, track, track.frames
        else:
            others.append(_describe(count, track, track.frames))
    if found and others and ssrc is None and number is None:
        log.warning("%s: passed over %s", path, _list(others))
    if not found:
        which = "such" if count else "readable G.729"
        raise StegvoxError(
            f"{path}: holds no {which} stream" + (f"; it has {_list(others)}" if others else "")
        )


def read_stream(path: PathLike, *, ssrc: int | None = None, number: int | None = None) -> Stream:
    """Read the only G.729 stream of a file, or the one with this `ssrc` or `number` (counted from 1)."""
    choices = []
    for count, track, stream in read_g729(path, ssrc=ssrc, number=number):
        choices.append(_describe(count, track, stream))
    if len(choices) > 1:
        raise StegvoxError(
            f"{path}: holds {len(choices)} G.729 streams; choose one with --ssrc or --stream: "
            + _list(choices)
        )
    return stream


def _describe(number: int, track: Track, stream: Stream) -> str:
    return f"stream {number} ({f'{track.rtp}, ' if track.rtp else ''}{stream.seconds:.1f} s)"


def _list(descriptions: list[str]) -> str:
    more = len(descriptions) - _MAX_LISTED
    return ", ".join(descriptions[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")

"""Turning each stream of a file into a WAV file."""

import itertools
import os
import wave
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from stegvox.core.codec import Pcm
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_output, check_output
from stegvox.core.pipes import rereadable
from stegvox.streams.decoding import decode_track, is_playable
from stegvox.streams.reader import choose, read_streams
from stegvox.streams.track import Track

_MAX_WAV_BYTES = 2**32 - 100


def decode_file(
    path: PathLike, out: PathLike, *, ssrc: int | None = None, number: int | None = None, force: bool = False
) -> list[Path]:
    """Decode every stream of a file or capture that can be played, or those with this `ssrc` or `number`.

    One stream goes to `out`. Several go beside it, with their numbers and SSRCs in the name:
    call-1-0x044559a1.wav for call.wav. G.729 streams are numbered first. An `out` with no suffix is a folder
    to put them in. Either all the files are written, or none.
    """
    target = Path(out)
    if target.is_dir() or not target.suffix or os.fspath(out).endswith(os.sep):
        target /= f"{'stream' if path == '-' else Path(path).stem}.wav"
    if target.suffix.lower() != ".wav":
        raise StegvoxError(f"{out}: name a .wav file, or a folder")
    streams = choose(_g729_first(rereadable(path)), is_playable, path, "playable", ssrc, number)
    leading = list(itertools.islice(streams, 2))
    written = []
    with ExitStack() as outputs:
        for count, track in itertools.chain(leading, streams):
            label = f"-{count}-{track.rtp.ssrc:#010x}" if track.rtp else f"-{count}"
            written.append(target.with_stem(target.stem + label) if len(leading) > 1 else target)
            sound = decode_track(track)
            check_output(written[-1], force=force, inputs=path)
            with outputs.enter_context(atomic_output(written[-1], force=force)).open("wb") as file:
                try:
                    write_wav(file, sound.rate, sound.blocks)
                except StegvoxError as error:
                    raise StegvoxError(f"{track}: {error}") from error
    return written


def _g729_first(path: PathLike) -> Iterator[Track]:
    """Each passage on its own. A second reading costs less than holding the others back."""
    has_others = False
    for wants_g729 in (True, False):
        for track in read_streams(path) if wants_g729 or has_others else ():
            for passage in track.passages:
                if passage.is_echo:
                    continue
                if (passage.codec == "g729") == wants_g729:
                    yield passage
                else:
                    has_others = True


def write_wav(file: BinaryIO, rate: int, blocks: Iterable[Pcm], channels: int = 1) -> None:
    with wave.open(file, "wb") as wav:
        wav.setparams((channels, 2, rate, 0, "NONE", ""))
        for block in blocks:
            if 2 * (channels * wav.tell() + block.size) > _MAX_WAV_BYTES:
                raise StegvoxError("is longer than a WAV file can be; split it")
            wav.writeframesraw(block.tobytes())

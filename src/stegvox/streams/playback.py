"""Turning each stream of a file into a WAV file."""

import itertools
import os
import wave
from contextlib import ExitStack
from pathlib import Path

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_output
from stegvox.g729.decoder import decode_blocks
from stegvox.g729.frames import FIELD_NAMES, SAMPLE_RATE, Stream
from stegvox.streams.reader import read_g729


def decode_file(
    path: PathLike, out: PathLike, *, ssrc: int | None = None, number: int | None = None, force: bool = False
) -> list[Path]:
    """Decode every G.729 stream of a file or capture, or those with this `ssrc` or `number`.

    One stream goes to `out`. Several go beside it, with their numbers and SSRCs in the name:
    call-1-0x044559a1.wav for call.wav. An `out` with no suffix is a folder to put them in. Either all the
    files are written, or none.
    """
    target = Path(out)
    if target.is_dir() or not target.suffix or os.fspath(out).endswith(os.sep):
        target /= f"{'stream' if path == '-' else Path(path).stem}.wav"
    if target.suffix.lower() != ".wav":
        raise StegvoxError(f"{out}: name a .wav file, or a folder")
    streams = read_g729(path, ssrc=ssrc, number=number)
    leading = list(itertools.islice(streams, 2))
    written = []
    with ExitStack() as outputs:
        for count, track, stream in itertools.chain(leading, streams):
            stream.require(FIELD_NAMES, path, "decoding")
            label = f"-{count}-{track.rtp.ssrc:#010x}" if track.rtp else f"-{count}"
            written.append(target.with_stem(target.stem + label) if len(leading) > 1 else target)
            partial = outputs.enter_context(atomic_output(written[-1], force=force))
            try:
                _write_wav(stream, partial)
            except StegvoxError as error:
                raise StegvoxError(f"{track}: {error}") from error
    return written


def _write_wav(stream: Stream, path: Path) -> None:
    with path.open("wb") as file, wave.open(file, "wb") as wav:
        wav.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for block in decode_blocks(stream):
            wav.writeframesraw(block.tobytes())

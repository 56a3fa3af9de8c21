"""Audio files to whole-numbered samples, and back without loss."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from stegvox.core.audio import NotAudioError, open_audio
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, write_bytes
from stegvox.embedding.medium import Choice, check_suffix, suffix_of
from stegvox.embedding.method import check_size
from stegvox.embedding.pcm.methods import PcmAudio

FORMATS = {".wav": "WAV", ".flac": "FLAC", ".aiff": "AIFF", ".aif": "AIFF", ".au": "AU"}
_DEPTHS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24}  # which 32-bit floats hold exactly
_SIGNATURES = {"WAV": b"RIFF", "AIFF": b"FORM", "AU": b".snd"}


class PcmFiles:
    def cover(self, path: PathLike, out: PathLike | None, choice: Choice) -> PcmAudio:
        """Audio of any other kind becomes 16-bit samples."""
        check_suffix(out, list(FORMATS), "audio that hides bits in its samples")
        if choice != Choice():
            raise StegvoxError(f"{path}: all of its channels carry, so --ssrc and --stream do not apply")
        self._path = path
        return _read(path)

    def stegos(self, path: PathLike, choice: Choice) -> Iterator[PcmAudio]:
        try:
            with open_audio(path) as audio:
                is_lossless = audio.subtype in _DEPTHS or audio.subtype in ("FLAC", "ALAC")
        except NotAudioError:
            return
        if is_lossless:
            yield _read(path)

    def write(self, stego: PcmAudio, cover: PcmAudio, out: PathLike, *, force: bool) -> None:
        container = FORMATS[suffix_of(out)]
        subtypes = [
            name
            for name, bits in _DEPTHS.items()
            if bits == stego.bits and soundfile.check_format(container, name)
        ]
        if container == "FLAC" and (stego.samples.shape[1] > 8 or stego.rate > 655_350):
            raise StegvoxError(f"{out}: FLAC cannot hold so many channels or so high a rate; write a .wav")
        write_bytes(
            out,
            self._patched(stego, cover, container, subtypes) or _encoded(stego, container, subtypes[-1]),
            force=force,
        )

    def _patched(self, stego: PcmAudio, cover: PcmAudio, container: str, subtypes: list[str]) -> bytes | None:
        """The cover's own file with new samples, where the format stays: a new header would give it away."""
        original = Path(self._path).read_bytes()
        if original[:4] != _SIGNATURES.get(container):
            return None
        endian = "LITTLE" if container == "WAV" else "BIG"
        old, new = (_encoded(audio, "RAW", subtypes[-1], endian) for audio in (cover, stego))
        start = original.find(old, max(original.find(b"data") + 8, 0) if container == "WAV" else 24)
        return None if start < 0 else original[:start] + new + original[start + len(old) :]


def _read(path: PathLike) -> PcmAudio:
    parts, count = [], 0
    with open_audio(path) as audio:
        bits = _DEPTHS.get(audio.subtype, 24 if audio.subtype in ("PCM_32", "FLOAT", "DOUBLE") else 16)
        full = 2 ** (bits - 1)
        for block in audio.blocks:
            check_size(path, count := count + block.size)
            parts.append(np.rint(block * full).clip(-full, full - 1).astype(np.int32))
    if not count:
        raise StegvoxError(f"{path}: holds no samples")
    return PcmAudio(np.concatenate(parts), audio.samplerate, bits)


def _encoded(audio: PcmAudio, container: str, subtype: str, endian: str = "FILE") -> bytes:
    file = io.BytesIO()
    soundfile.write(file, audio.samples << 32 - audio.bits, audio.rate, subtype, endian, container)
    return file.getvalue()

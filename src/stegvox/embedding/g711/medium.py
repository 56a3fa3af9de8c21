"""G.711 in files and captures. Any other audio is companded first."""

from pathlib import Path

import numpy as np

from stegvox.core.audio import to_pcm16
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, write_bytes
from stegvox.core.frames import FrameStream
from stegvox.embedding.cover import read_speech
from stegvox.embedding.media import FrameFiles
from stegvox.embedding.medium import Choice, suffix_of
from stegvox.g711 import files
from stegvox.g711.companding import CODE_OF, compress, to_stream
from stegvox.g711.levels import FRAME_SAMPLES
from stegvox.streams.reader import open_input
from stegvox.streams.track import NotG729Error

_SIGNATURES = {".wav": b"RIFF", ".au": b".snd"}


class G711Files(FrameFiles):
    codec = "g711"

    def cover(self, path: PathLike, out: PathLike | None, choice: Choice) -> FrameStream:
        """Audio becomes µ-law, unless `out` is a raw file of A-law."""
        self._channel = (choice.number or 1) - 1
        try:
            return self.open(path, out, choice)
        except NotG729Error as error:
            samples = to_pcm16(read_speech(path, error))
        law = files.RAW_SUFFIXES.get(suffix_of(out or ""), "pcmu")
        return to_stream(compress(np.pad(samples, (0, -len(samples) % FRAME_SAMPLES)), law))

    def write(self, stego: FrameStream, cover: object, out: PathLike, *, force: bool) -> None:
        """A file keeps its other channels and last few samples, and in the same format its header too."""
        if self.track is None or self.track.flow is not None or suffix_of(out) not in files.SUFFIXES:
            return super().write(stego, cover, out, force=force)
        with open_input(self.path) as source:
            layout, codes = files.read_codes(source)
        codes = codes.copy()
        codes[: stego.fields.size, self._channel] = CODE_OF[stego.fields.ravel()]
        original = Path(self.path).read_bytes()
        if original[:4] == _SIGNATURES.get(suffix_of(out)):
            content = original[: layout.start] + codes.tobytes() + original[layout.start + codes.size :]
        else:
            try:
                content = files.wrapped(codes, layout.law, suffix_of(out))
            except StegvoxError as error:
                raise StegvoxError(f"{out}: {error}") from error
        write_bytes(out, content, force=force)

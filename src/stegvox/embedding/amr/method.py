"""The base of the AMR methods."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from stegvox.amr.subframes import PARSED_MODES
from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Fields, FrameStream, Mask
from stegvox.core.keys import Key
from stegvox.embedding.coders import Bits
from stegvox.embedding.method import AnyMethod, Method, Positions


class AmrMethod(Method[FrameStream, FrameStream]):
    """Its units are the speech frames of one mode, which `codec` names."""

    medium = "amr"
    families: tuple[str, ...]  # of the fields that it changes, whose own names depend on the mode

    @abstractmethod
    def read(self, fields: Fields, codec: str, key: Key) -> Bits:
        """(frames, bits)"""

    @abstractmethod
    def write(self, fields: Fields, bits: Bits, codec: str, key: Key) -> None:
        """Change `fields` so that `read` gives `bits`."""

    def refusal(self, stream: FrameStream) -> str | None:
        if stream.codec in PARSED_MODES:
            return None
        return (
            f"{self.name} needs AMR at 12.2 kbit/s or AMR-WB from 12.65, but this is {stream.codec}; "
            "use overwrite:lag"
        )

    def disturbs(self, other: AnyMethod) -> bool:
        return isinstance(other, AmrMethod) and bool({*self.families} & {*other.families})

    def prepare(self, cover: FrameStream, name: object) -> FrameStream:
        if refusal := self.refusal(cover):
            raise StegvoxError(f"{name}: {refusal}")
        return cover

    def symbols(self, stego: FrameStream, key: Key) -> Bits:
        return self.read(stego.fields[stego.is_speech], stego.codec, key)

    def positions(self, stego: FrameStream) -> Positions:
        return stego.positions[stego.is_speech]

    def embed(self, cover: FrameStream, carrying: Mask, bits: Bits, key: Key) -> FrameStream:
        fields, rows = cover.fields.copy(), np.flatnonzero(cover.is_speech)[carrying]
        if len(changed := fields[rows]):
            self.write(changed, bits[carrying], cover.codec, key)
            fields[rows] = changed
        return replace(cover, fields=fields)

"""What `hide` and `reveal` need from a design."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from stegvox.core.audio import AudioFile, Samples
from stegvox.core.errors import StegvoxError
from stegvox.core.keys import Passphrase
from stegvox.hiding.header import Header, level_of
from stegvox.hiding.keying import RandomBytes
from stegvox.hiding.model import Hider
from stegvox.hiding.modems.band_sync import BandLock
from stegvox.hiding.modems.low_bits import BitLock
from stegvox.hiding.modems.sample_lattice import SampleLock
from stegvox.hiding.recordings import SILENCE, Recording, UnfitError

Lock = BitLock | SampleLock | BandLock  # a carrier's header, and what its modem needs to read on


@dataclass(frozen=True)
class Job:
    """`subtype` is the carrier's. Without a `passphrase` it is open to anyone."""

    cover: Recording
    secret: Recording
    hider: Hider
    passphrase: Passphrase | None
    subtype: str
    random_bytes: RandomBytes = secrets.token_bytes  # data sets seed it

    def header(self, *, kept: int, scale: float, stereo: bool = False) -> Header:
        secret = self.secret
        if scale < SILENCE:
            raise UnfitError(f"{secret.path}: its channels cancel in mono, and there is no room for stereo")
        as_float = secret.peak > 1 or (secret.peak < 1 / 64 and secret.subtype != "PCM_16")
        identity = self.hider.card.identity
        return Header(identity, secret.rate, secret.samples, kept, level_of(scale), as_float, stereo)

    def too_quiet(self) -> UnfitError:
        return UnfitError(
            f"{self.cover.path}: is too quiet for {self.hider.name}, whose changes would drown in the "
            "rounding of its samples; turn it up, or save it with more bits"
        )

    def too_short(self) -> UnfitError:
        return UnfitError(f"{self.cover.path}: is too short for {self.hider.name} to hide this secret in it")


@dataclass(frozen=True)
class Excerpt:
    """What a carrier holds of its secret: samples `first` to `stop` at `rate`, `damaged` of them lost."""

    rate: int
    first: int
    stop: int
    damaged: int
    blocks: Iterator[Samples]  # (samples, channels), from `first`


class Design(ABC):
    takes_key: ClassVar[bool] = True
    survives_codecs: ClassVar[bool] = False
    # Below this the model has failed, and not merely done worse than usual.
    least_secret_snr_db: ClassVar[float]
    quiet_level: ClassVar[float] = 2.0**-8  # of a 16-bit cover, below which rounding is the main noise

    @abstractmethod
    def embed(self, job: Job) -> tuple[Header, Iterator[Samples]]:
        """The header, and the carrier as (samples, channels) blocks. Raises UnfitError with the cause."""

    @abstractmethod
    def find(self, carrier: AudioFile, passphrase: Passphrase | None) -> Lock | None:
        """The header of a carrier that this design has just written."""

    @abstractmethod
    def recover(self, carrier: AudioFile, lock: Lock, hider: Hider) -> Excerpt: ...

    @abstractmethod
    def highest_hz(self, job: Job, header: Header) -> float:
        """The top of the secret's band that is sent."""


def misfit(carrier: AudioFile) -> StegvoxError:
    return StegvoxError(
        f"{carrier.path}: the header does not fit the model that it names; the file is damaged"
    )

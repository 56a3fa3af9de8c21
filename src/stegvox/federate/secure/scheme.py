"""The four algorithms of FedSpy's secure aggregation (Tian et al., 2023, section 3.1)."""

import hashlib
import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.federate.secure.encoding import MAX_SITES, MIN_SITES

SCHEMES = ("masks", "paillier")  # each is a module of this package that implements `Scheme`
_CHECKSUM_BYTES = 32


@dataclass(frozen=True)
class Key:
    """One party's key. Party 0 is the coordinator, and parties 1 to `sites` are the sites."""

    scheme: str
    party: int
    sites: int
    public: bytes = field(repr=False)
    secret: bytes = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"public": self.public.hex(), "secret": self.secret.hex()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        public, secret = bytes.fromhex(stored["public"]), bytes.fromhex(stored["secret"])
        return cls(stored["scheme"], stored["party"], stored["sites"], public, secret)


class Scheme(Protocol):
    """Vectors hold integers whose sum fits `bits` signed bits. A site encrypts one vector per tag."""

    def generate(self, sites: int, modulus_bits: int) -> tuple[bytes, list[bytes]]:
        """The public parameter, and each party's secret."""

    def size(self, key: Key, length: int, bits: int) -> int:
        """The bytes in a ciphertext of `length` values."""

    def encrypt(self, key: Key, tag: bytes, values: NDArray[np.int64], bits: int) -> bytes: ...

    def combine(self, key: Key, ciphertexts: Sequence[memoryview], bits: int) -> bytes: ...

    def decrypt(self, key: Key, tag: bytes, total: bytes, length: int, bits: int) -> NDArray[np.int64] | None:
        """None unless `total` combines one ciphertext of every site, each made under `tag`."""


def _scheme(name: str) -> Scheme:
    if name not in SCHEMES:
        raise StegvoxError(f"there is no scheme {name!r}; choose from {', '.join(SCHEMES)}")
    return cast(Scheme, importlib.import_module(f"stegvox.federate.secure.{name}"))


def check_site_count(sites: int) -> None:
    if sites < MIN_SITES:
        raise StegvoxError(
            f"a federation needs at least {MIN_SITES} sites, not {sites}: "
            "with two, each learns the other's update from the sum"
        )
    if sites > MAX_SITES:
        raise StegvoxError(f"a federation has at most {MAX_SITES} sites, not {sites}")


def generate_keys(scheme: str, sites: int, *, modulus_bits: int = 3072) -> list[Key]:
    """GenKey: the coordinator's key, then each site's. Only `paillier` has a modulus."""
    check_site_count(sites)
    public, secrets = _scheme(scheme).generate(sites, modulus_bits)
    return [Key(scheme, party, sites, public, secret) for party, secret in enumerate(secrets)]


def encrypt(key: Key, tag: bytes, values: NDArray[np.int64], *, bits: int) -> bytes:
    """Enc: a site's share, which is its ciphertext and a checksum of that."""
    ciphertext = _scheme(key.scheme).encrypt(key, tag, values, bits)
    return ciphertext + hashlib.sha256(ciphertext).digest()


def aggregate(key: Key, shares: Mapping[str, bytes], *, length: int, bits: int) -> bytes:
    """Aggre: the ciphertext of the sum of `shares`, which are given by site name."""
    scheme = _scheme(key.scheme)
    size = scheme.size(key, length, bits)
    ciphertexts = []
    for site, share in shares.items():
        ciphertext = memoryview(share)[:-_CHECKSUM_BYTES]
        if len(ciphertext) != size or hashlib.sha256(ciphertext).digest() != share[-_CHECKSUM_BYTES:]:
            raise StegvoxError(f"site {site}: its share is damaged, so no sum was formed")
        ciphertexts.append(ciphertext)
    return scheme.combine(key, ciphertexts, bits)


def decrypt(key: Key, tag: bytes, total: bytes, *, length: int, bits: int) -> NDArray[np.int64]:
    """Dec: the sum, with the coordinator's key."""
    values = _scheme(key.scheme).decrypt(key, tag, total, length, bits)
    if values is None:
        raise StegvoxError(
            "the shares do not decrypt: one is missing, or the sites were given different models or keys"
        )
    return values

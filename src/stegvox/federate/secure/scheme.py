"""The four algorithms of FedSpy's secure aggregation (Tian et al., 2023, section 3.1)."""

import hashlib
import importlib
import itertools
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, cast

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.federate.secure.encoding import MAX_SITES, MIN_SITES

SCHEMES = ("masks", "paillier")  # each is a module of this package that implements `Scheme`
_CHECKSUM_BYTES = 32
_SECRET_BYTES = 32

Members = Collection[int]  # the parties' numbers of the sites in a sum


@dataclass(frozen=True)
class Key:
    """One party's key. Party 0 is the coordinator, and parties 1 to `sites` are the sites.

    Attributes:
        secret: the secret that it shares with each other party, in their order.
        exponent: in place of those, in a `paillier` kit of version 1. It serves only for a sum of all sites.
    """

    scheme: str
    party: int
    sites: int
    public: bytes = field(repr=False)
    secret: bytes = field(repr=False)
    exponent: bytes = field(default=b"", repr=False)

    def to_json(self) -> dict[str, Any]:
        return {
            name: value.hex() if isinstance(value, bytes) else value for name, value in vars(self).items()
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        public, secret = bytes.fromhex(stored["public"]), bytes.fromhex(stored["secret"])
        exponent = bytes.fromhex(stored.get("exponent", ""))
        if "exponent" not in stored and stored["scheme"] == "paillier":
            secret, exponent = b"", secret
        return cls(stored["scheme"], stored["party"], stored["sites"], public, secret, exponent)

    def pair_streams(self, tag: bytes, members: Members) -> Iterator[tuple[int, CipherContext]]:
        """For each other party to a sum, a sign and a stream. That party has the opposite sign."""
        info = f"stegvox {self.scheme} {sorted(members)} ".encode() + tag
        for other in {0, *members} - {self.party}:
            at = (other - (other > self.party)) * _SECRET_BYTES
            stream_key = HKDF(SHA256(), 32, salt=None, info=info).derive(self.secret[at : at + _SECRET_BYTES])
            stream = Cipher(algorithms.AES(stream_key), modes.CTR(bytes(16))).encryptor()
            yield (1 if other > self.party else -1), stream


class Scheme(Protocol):
    """Vectors hold integers whose sum fits `bits` signed bits. A site encrypts one vector per tag."""

    def generate(self, modulus_bits: int) -> bytes:
        """The public parameter."""

    def size(self, key: Key, length: int, bits: int) -> int:
        """The bytes in a ciphertext of `length` values."""

    def encrypt(
        self, key: Key, tag: bytes, members: Members, values: NDArray[np.int64], bits: int
    ) -> bytes: ...

    def combine(self, key: Key, ciphertexts: Sequence[memoryview], bits: int) -> bytes: ...

    def decrypt(
        self, key: Key, tag: bytes, members: Members, total: bytes, length: int, bits: int
    ) -> NDArray[np.int64] | None:
        """None unless `total` combines one ciphertext of each of `members`, all made under `tag`."""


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
    public, held = _scheme(scheme).generate(modulus_bits), [b""] * (sites + 1)
    for pair in itertools.combinations(range(sites + 1), 2):
        secret = secrets.token_bytes(_SECRET_BYTES)
        for party in pair:
            held[party] += secret
    return [Key(scheme, party, sites, public, secret) for party, secret in enumerate(held)]


def _checked(key: Key, members: Members | None) -> Members:
    """By default, all sites. Whatever the callers do, no sum ever covers fewer than three."""
    everyone = set(range(1, key.sites + 1))
    chosen = everyone if members is None else set(members)
    check_site_count(len(chosen))
    if not chosen <= everyone or key.party not in {0, *chosen} or (key.exponent and chosen != everyone):
        raise StegvoxError("these keys cannot form a sum of those sites")
    return chosen


def encrypt(
    key: Key, tag: bytes, values: NDArray[np.int64], *, bits: int, members: Members | None = None
) -> bytes:
    """Enc: a site's share of the sum over `members`, which is its ciphertext and a checksum of that."""
    ciphertext = _scheme(key.scheme).encrypt(key, tag, _checked(key, members), values, bits)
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


def decrypt(
    key: Key, tag: bytes, total: bytes, *, length: int, bits: int, members: Members | None = None
) -> NDArray[np.int64]:
    """Dec: the sum, with the coordinator's key."""
    values = _scheme(key.scheme).decrypt(key, tag, _checked(key, members), total, length, bits)
    if values is None:
        raise StegvoxError(
            "the shares do not decrypt: one is missing, or the sites were given different models or keys"
        )
    return values

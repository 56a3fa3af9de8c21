"""Who is in a federation, and the secrets that the authority deals to each party."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from stegvox.federate.secure.scheme import Key, generate_keys

COORDINATOR = "coordinator"


@dataclass(frozen=True)
class Party:
    """One party's view of its federation. Only the sites hold `census_secret`, and all hold the same."""

    roster: tuple[str, ...]
    key: Key
    census_secret: bytes = field(repr=False)

    @property
    def name(self) -> str:
        return (COORDINATOR, *self.roster)[self.key.party]

    def to_json(self) -> dict[str, Any]:
        return {"roster": self.roster, "key": self.key.to_json(), "census_secret": self.census_secret.hex()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            tuple(stored["roster"]), Key.from_json(stored["key"]), bytes.fromhex(stored["census_secret"])
        )


def deal(roster: Sequence[str], scheme: str, *, modulus_bits: int = 3072) -> list[Party]:
    """The authority's whole job: the coordinator's secrets, then each site's."""
    census_secret = secrets.token_bytes(32)
    keys = generate_keys(scheme, len(roster), modulus_bits=modulus_bits)
    return [Party(tuple(roster), key, census_secret if key.party else b"") for key in keys]

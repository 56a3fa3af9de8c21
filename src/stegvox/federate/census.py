"""A group's total number of samples, which each site needs to weight its update.

The coordinator learns the total from a secure sum and passes it on. If it could pass on any number, the
rounding of the weights would show it the sites' counts. So each site adds a term of a one-time authenticator,
`slope * count + pad`, under a secret that only the sites hold, and checks the sum that comes back.
"""

import hmac
from collections.abc import Sequence

from stegvox.federate.errors import RefusalError
from stegvox.federate.roster import Party

LENGTH = 2
_PRIME = 2**31 - 1


def census_terms(party: Party, run: str, members: Sequence[str], count: int) -> list[int]:
    slope, pad = _line(party, run, members)
    return [count, (slope * count + pad) % _PRIME]


def check_total(party: Party, run: str, members: Sequence[str], total: int, proof: int) -> None:
    slope, pad = _line(party, run, members)
    if not 0 < total < _PRIME or (slope * total + len(members) * pad - proof) % _PRIME:
        raise RefusalError("the total number of samples is not the one that the sites summed")


def _line(party: Party, run: str, members: Sequence[str]) -> tuple[int, int]:
    """Each sum has a line of its own: two points on one would give it away."""
    digest = hmac.digest(party.census_secret, " ".join([run, *members]).encode(), "sha256")
    return int.from_bytes(digest[:16]) % _PRIME, int.from_bytes(digest[16:]) % _PRIME

"""Who is in a federation and its groups, and the secrets that the authority deals to each party."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from stegvox.core.errors import StegvoxError
from stegvox.federate.secure.encoding import MIN_SITES
from stegvox.federate.secure.scheme import Key, generate_keys

COORDINATOR = "coordinator"

Group = tuple[str, ...]


@dataclass(frozen=True)
class Party:
    """One party's view of its federation. Only the sites hold `census_secret`, and all hold the same."""

    roster: tuple[str, ...]
    groups: tuple[Group, ...]
    key: Key
    census_secret: bytes = field(repr=False)

    @property
    def name(self) -> str:
        return (COORDINATOR, *self.roster)[self.key.party]

    def group_of(self, site: str) -> int:
        return next(number for number, group in enumerate(self.groups) if site in group)

    def members(self, excluded: Collection[str]) -> list[Group]:
        """The sites in each group's sum."""
        return [tuple(site for site in group if site not in excluded) for group in self.groups]

    def numbers(self, sites: Group) -> list[int]:
        return [1 + self.roster.index(site) for site in sites]

    def agreed_exclusions(
        self, consents: Mapping[str, Collection[str]], excluded: Collection[str]
    ) -> set[str]:
        """The further sites that all the rest of their group consent to go on without."""
        agreed = set[str]()
        for group in self.members(excluded):
            for proposer in group:
                leaving = set(consents.get(proposer, ())) & set(group)
                staying = set(group) - leaving
                if len(staying) >= MIN_SITES and all(leaving <= set(consents.get(s, ())) for s in staying):
                    agreed |= leaving
                    if leaving:
                        break
        return agreed

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"key": self.key.to_json(), "census_secret": self.census_secret.hex()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Version 1 had one group."""
        groups = tuple(map(tuple, stored.get("groups", [stored["roster"]])))
        key, census_secret = Key.from_json(stored["key"]), bytes.fromhex(stored["census_secret"])
        return cls(tuple(stored["roster"]), groups, key, census_secret)


def form_groups(roster: Sequence[str], groups: int | Sequence[Sequence[str]]) -> tuple[Group, ...]:
    """The groups as listed, or that number of them, filled in the roster's order."""
    if isinstance(groups, int):
        if not 1 <= groups <= (most := len(roster) // MIN_SITES):
            raise StegvoxError(f"{len(roster)} sites make from 1 to {most} groups of three, not {groups}")
        ends = [len(roster) * number // groups for number in range(groups + 1)]
        return tuple(tuple(roster[ends[number] : ends[number + 1]]) for number in range(groups))
    if not (isinstance(groups, list | tuple) and all(isinstance(one, list | tuple) for one in groups)):
        raise StegvoxError('groups must be a number, or lists of sites: [["a", "b", "c"], ["d", "e", "f"]]')
    check_groups(roster, groups)
    return tuple(map(tuple, groups))


def check_groups(roster: Sequence[str], groups: Sequence[Sequence[str]]) -> None:
    listed = [site for group in groups for site in group]
    if strangers := [site for site in listed if site not in roster]:
        raise StegvoxError(f"{strangers[0]!r} is in a group, but not among the sites")
    if astray := [site for site in roster if listed.count(site) != 1]:
        raise StegvoxError(f"the site {astray[0]!r} must be in exactly one group")
    if min(map(len, groups)) < MIN_SITES:
        raise StegvoxError(
            f"a group needs at least {MIN_SITES} sites: of two, each learns the other's update"
        )


def deal(
    roster: Sequence[str], scheme: str, *, groups: int | Sequence[Sequence[str]] = 1, modulus_bits: int = 3072
) -> list[Party]:
    """The authority's whole job: the coordinator's secrets, then each site's."""
    census_secret = secrets.token_bytes(32)
    keys, formed = generate_keys(scheme, len(roster), modulus_bits=modulus_bits), form_groups(roster, groups)
    return [Party(tuple(roster), formed, key, census_secret if key.party else b"") for key in keys]

"""Random ways to hide bits in each G.729 field, from which a detector learns methods that nobody has written.

A lesson is a method's name, a group of fields to tamper with at random, or UNKNOWN_METHOD for whole frames
replaced. A group's bits are either overwritten afterwards, or forced by a random restriction of its search.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Fields, Mask
from stegvox.data.clips import UNKNOWN_METHOD
from stegvox.data.signals import Random
from stegvox.data.varied import scattered_or_burst
from stegvox.embedding.cover import Cover
from stegvox.embedding.embedder import G729Method, find_embedder
from stegvox.embedding.method import Change, random_change
from stegvox.g729.excitation import PULSES, TRACKS
from stegvox.g729.frames import FIELD_BITS, FIELD_NAMES, P0, P1, PITCH_PARITY, Stream
from stegvox.g729.restriction import FREE, LABEL, LSF_CODEWORDS, SEARCH_SIZES, Allowed
from stegvox.g729.tables import SUBFRAME

SPECTRAL_FIELDS = ("L0", "L1", "L2", "L3")
FIELD_GROUPS = {
    **{name: (name,) for name in (*SPECTRAL_FIELDS, "P1", "P2")},
    **{name: (f"{name}1", f"{name}2") for name in ("C", "S", "GA", "GB")},
}
_COLUMNS = {group: [FIELD_NAMES.index(name) for name in names] for group, names in FIELD_GROUPS.items()}
# The groups that one method may well use together.
_COMPANIONS = {"L1": ("L2", "L3"), "L2": ("L3",), "L3": ("L2",), "P1": ("P2",), "P2": ("P1",), "C": ("S",)}
_GROUPS_BY_SEARCH = {
    **{name: (name,) for name in (*SPECTRAL_FIELDS, "P1", "P2")},
    **{"F1": ("P1",), "F2": ("P2",), LABEL: ("L1", "L2", "L3")},
    **{f"{name}{subframe}": (name,) for name in "CS" for subframe in "12"},
    **dict.fromkeys(("G1", "G2"), ("GA", "GB")),
}
_SOFT_COSTS = {"L": (-3.0, -2.0), "P": (-1.5, -0.3), "F": (-2.0, -0.7), "G": (-2.5, -1.3)}  # powers of ten

Classes = NDArray[np.int64]


def tamper(cover: Cover, rates: Mapping[str, float], random: Random) -> tuple[Fields, dict[str, Mask]]:
    """Teach each lesson at its rate. Returns the frames, and which of them carry for each lesson and group.

    On a finished stream, which must have no gaps, only lessons that need no encoder can be taught.
    """
    frames, can_encode = cover.speech_frames, not isinstance(cover.source, Stream)
    limits: dict[str, Allowed] = {}
    later: list[tuple[str, list[str], Mask]] = []
    marks: dict[str, Mask] = {}
    for lesson, rate in rates.items():
        carrying = scattered_or_burst(frames, rate, random)
        if lesson == UNKNOWN_METHOD:
            later.append((lesson, [], carrying))
        elif lesson in FIELD_GROUPS:
            groups = [lesson, *(_COMPANIONS.get(lesson, ()) if random.random() < 0.3 else ())]
            if can_encode and random.random() < 0.55:
                limits |= _random_restriction(groups, carrying, random)
            else:
                later.append((lesson, groups, carrying))
        elif (method := find_embedder(lesson)).encodes:
            change = _change(method, cover, carrying, random)
            if (restriction := method.restriction(*change[1:])) is None:
                cover = Cover(method.embed(cover, *change[1:]))
            limits, marks[lesson] = limits | dict(restriction or {}), change.carrying
        else:
            later.append((lesson, [], carrying))
    for search, allowed in limits.items():
        for group in _GROUPS_BY_SEARCH[search]:
            marks[group] = marks.get(group, False) | (allowed.chosen != FREE)

    before = fields = (cover.encode(limits) if limits else cover.stream).fields
    for lesson, groups, carrying in later:
        if lesson in (UNKNOWN_METHOD, *FIELD_GROUPS):
            changed = _overwritten(fields, groups, carrying, random)
        else:
            method, finished = find_embedder(lesson), Cover(Stream.of_speech(fields))
            changed = method.embed(finished, *_change(method, finished, carrying, random)[1:]).fields
        if lesson not in FIELD_GROUPS:
            marks[lesson] = (changed != fields).any(axis=1)
        fields = changed
    if later:
        differs = fields != before
        for group, columns in _COLUMNS.items():
            marks[group] = marks.get(group, False) | differs[:, columns].any(axis=1)
    return fields, marks


def _change(method: G729Method, cover: Cover, carrying: Mask, random: Random) -> Change:
    """Random bits under a fresh key. A coder that looks at the cover takes only the rate from `carrying`."""
    if method.coder.needs_cover:
        return random_change(method, cover, max(carrying.mean(), 0.01), random)
    return random_change(method, cover, 1, random)._replace(carrying=carrying)


def _overwritten(fields: Fields, groups: list[str], carrying: Mask, random: Random) -> Fields:
    """Most often the lowest bit, as tools do. With no `groups`, whole frames become random bytes or text."""
    masks = np.zeros(len(FIELD_NAMES), np.int16)
    for group in groups:
        columns = _COLUMNS[group][: 1 if random.random() < 0.1 else 2]
        width, draw = FIELD_BITS[columns[0]], random.random()
        if draw < (0.25 if group == "S" else 0.55):
            masks[columns] = 1
        elif draw < 0.7:
            masks[columns] = 2 ** (width if group == "S" else random.integers(1, width + 1)) - 1
        else:
            masks[columns] = 1 << random.integers(width) if draw < 0.85 else random.integers(1, 2**width)
    if not groups:
        masks[:] = 2 ** np.array(FIELD_BITS) - 1
    bits = random.integers(2**15, size=fields.shape, dtype=np.int16)
    if random.random() < 0.15:  # a message that is not encrypted
        bits &= random.integers(2**15, size=len(masks), dtype=np.int16) | np.int16(1)
    changed = np.where(carrying[:, None], fields & ~masks | bits & masks, fields)
    changed[:, P0] = PITCH_PARITY[changed[:, P1]]
    return changed


def _random_restriction(groups: list[str], carrying: Mask, random: Random) -> dict[str, Allowed]:
    """Random bits choose among random classes of each search's options, strictly or where it is cheap."""

    def choosing(sets: Mask) -> Allowed:
        return Allowed(sets, np.where(carrying, random.integers(len(sets), size=len(carrying)), FREE))

    if len(groups) == 3 and random.random() < 0.4:
        count = 2 ** random.integers(1, 4)
        labels = np.concatenate([random.permutation(size) % count for size in (128, 32, 32)])
        assert len(labels) == LSF_CODEWORDS
        return {LABEL: Allowed.by_label(labels, random.integers(count, size=len(carrying)), carrying)}
    limits: dict[str, Allowed] = {}
    pitch_searches = [("P",), ("F",), ("P", "F")][random.choice(3, p=[0.4, 0.35, 0.25])]
    for group in groups:
        if group in ("P1", "P2"):
            limits |= {kind + group[1]: choosing(_sets(kind, random)) for kind in pitch_searches}
        elif group in SPECTRAL_FIELDS:
            limits[group] = choosing(_sets(group, random))
        else:
            sets = _sets(group, random)
            limits |= {group[0] + subframe: choosing(sets) for subframe in "12"}
    if random.random() < 0.15:
        for search in limits.keys() - {"C1", "C2", "S1", "S2"}:
            limits[search] = replace(limits[search], cost=10 ** random.uniform(*_SOFT_COSTS[search[0]]))
    return limits


def _sets(kind: str, random: Random) -> Mask:
    """(choices, options) for one kind of search."""
    if kind == "C":
        pulses = np.minimum(np.arange(SUBFRAME) % TRACKS, PULSES - 1)
        classes = np.empty(SUBFRAME, np.int64)
        for pulse in range(PULSES):
            classes[pulses == pulse] = _classes(int(np.sum(pulses == pulse)), 2, random)
        return _for_some_pulses(pulses, classes, random)
    if kind == "S":
        return _for_some_pulses(*np.divmod(np.arange(SEARCH_SIZES["S1"]), 2), random)
    count = random.choice([2, 2, 2, 3, 4])
    if kind == "P":  # every class must come within each seven lags
        classes = np.arange(SEARCH_SIZES["P1"]) // (random.choice([1, 1, 2]) if count == 2 else 1) % count
        if count == 2 and random.random() < 0.25:
            classes = (np.arange(len(classes)) + random.integers(2, size=len(classes) // 2).repeat(2)) % 2
    elif kind == "F":
        classes = random.permutation(3) % min(count, 3)
    elif kind in ("GA", "GB"):
        own = np.arange(128) >> 4 if kind == "GA" else np.arange(128) & 15
        classes = (
            _classes(128, count, random)
            if random.random() < 0.3
            else _classes(own.max() + 1, count, random)[own]
        )
    else:
        classes = _classes(SEARCH_SIZES[kind], min(count, SEARCH_SIZES[kind]), random)
    return np.equal(classes, np.arange(classes.max() + 1)[:, None])


def _classes(options: int, count: int, random: Random) -> Classes:
    """A remainder, a bit of the index, or an even deal."""
    draw, indices = random.random(), np.arange(options)
    if draw < 0.15 and count == 2:
        return indices >> random.integers(int(options - 1).bit_length()) & 1
    return np.asarray((indices if draw < 0.45 else random.permutation(options)) % count)


def _for_some_pulses(pulses: Classes, classes: Classes, random: Random) -> Mask:
    """A bit for each of some pulses picks the class of its options."""
    is_limited = random.permutation(PULSES) < random.integers(1, PULSES + 1)
    return np.asarray((np.arange(2**PULSES)[:, None] >> pulses & 1 == classes) | ~is_limited[pulses])

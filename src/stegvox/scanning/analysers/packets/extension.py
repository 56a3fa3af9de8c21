"""Header extensions (RFC 3550, 5.3.1; RFC 8285).

They are judged by what they hold, since the SDP in a capture may be stale or one side's. What it negotiated
only widens what passes.
"""

from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import Integers, Octets
from stegvox.capture.rtp import CSRC_COUNT, EXTENDED, FIXED_BYTES
from stegvox.scanning.analysers.packets.spare import LEAST_BITS, information, is_message
from stegvox.scanning.clues import Clue, counted, rule_surprise
from stegvox.scanning.content import described
from stegvox.scanning.voice import Voice
from stegvox.streams.recognition import UNKNOWN

_ONE_BYTE, _TWO_BYTE, _ENCRYPTED = 0xBEDE, 0x1000, (0xC0DE, 0xC2DE)  # the last of RFC 9335
_OTHER = -1  # stands for bytes that are no element
_MAX_ELEMENTS = 32
_MAX_NAME_BYTES = 16  # a media section's, an encoding's or a random CNAME (RFC 7941)
_LEAST_LEVEL, _LEVEL_STEP = 10, 10  # in dB
# The URIs of elements that are unpredictable by nature.
_FREE = ("encrypt", "csrc-audio-level", "toffset", "video", "frame", "dependency", "color", "corruption")

Places = tuple[Integers, Integers, Integers]  # rows, starts and sizes


def clues(voice: Voice) -> Iterator[Clue]:
    flow = voice.flow
    if not len(rows := np.flatnonzero(flow.packets["flags"] & EXTENDED)):
        return
    rows = rows[~flow.packets["malformed"][rows]]
    rows = rows[
        np.argsort(flow.packets["timestamp"][rows] - flow.packets["timestamp"][0] + 2**30, kind="stable")
    ]
    packets = flow.packets.take(rows)
    heads = flow.starts[rows] + FIXED_BYTES + 4 * (packets["flags"] & CSRC_COUNT).astype(np.int64)
    ends, times = flow.starts[rows] + packets["header"], packets["time"]
    profiles = flow.octets.number(heads, 2)
    if voice.is_opaque and np.isin(profiles, _ENCRYPTED).all():
        return
    negotiated = {number: uri for media in flow.media for number, uri in media.extensions.items()}
    # An application of its own kind, which may encrypt its extensions too.
    is_foreign = voice.codec == UNKNOWN and not flow.media and len(rows) == len(flow.packets)
    elements = _elements(flow.octets, profiles, np.minimum(heads + 4, ends), ends)
    is_foreign &= _OTHER in elements and len(elements[_OTHER][0]) > len(rows) / 2
    odd, bits, has_text = [], 0.0, False
    for number, (own, starts, sizes) in elements.items():
        uri, content = negotiated.get(number, ""), flow.octets.join(starts, sizes)
        if any(word in uri for word in _FREE) or (number != _OTHER and _is_level(voice, uri, starts, sizes)):
            continue
        held = 0 if is_foreign else information(flow.octets, starts, sizes, times[own])
        is_name = number != _OTHER and not held and ("sdes" in uri or _is_name(content.tobytes(), sizes))
        is_text = not is_name and (sizes.max() > 3 or held > 0) and is_message(content.tobytes(), held)
        if held or is_text:
            odd.append((own, starts, sizes))
            bits, has_text = bits + held, has_text or is_text
    if len(np.unique(profiles)) > 8 and not is_foreign:
        odd, bits = [(np.arange(len(rows)), heads, np.full(len(rows), 2)), *odd], bits + 16 * len(rows)
    if bits >= LEAST_BITS or has_text:
        own, starts, sizes = (np.concatenate(column) for column in zip(*odd, strict=True))
        order = np.lexsort((starts, own))
        recovered, own = flow.octets.join(starts[order], sizes[order]).tobytes(), np.unique(own)
        why = f"the header extension of {counted(len(own))} holds {described(recovered)}"
        yield Clue(rule_surprise(8 * len(recovered)), why, "extension", "extension", times[own], recovered)


def _elements(octets: Octets, profiles: Integers, starts: Integers, ends: Integers) -> dict[int, Places]:
    """By their number. An extension that does not divide into elements is `_OTHER` as a whole."""
    is_short = profiles == _ONE_BYTE
    is_broken = ~is_short & (profiles & 0xFFF0 != _TWO_BYTE)
    at, found = starts.copy(), []
    for _ in range(_MAX_ELEMENTS):
        if not len(rows := np.flatnonzero((at < ends) & ~is_broken)):
            break
        first, second = np.divmod(octets.number(at[rows], 2), 256)
        short, is_filler = is_short[rows], first == 0
        numbers, sizes = np.where(short, first >> 4, first), np.where(short, (first & 15) + 1, second)
        begins = at[rows] + 2 - short
        at[rows] = np.where(is_filler, at[rows] + 1 + (second == 0), begins + sizes)
        is_broken[rows] |= ~is_filler & ((at[rows] > ends[rows]) | short & ((numbers == 0) | (numbers == 15)))
        found.append(np.stack([numbers, rows, begins, sizes])[:, ~is_filler])
    is_broken |= at < ends
    if 4 * is_broken.sum() > len(is_broken):  # the rest divided by chance
        is_broken[:] = True
    rows = np.flatnonzero(is_broken)
    table = np.hstack([np.zeros((4, 0), np.int64), *found])
    others = np.stack([np.full(len(rows), _OTHER), rows, starts[rows], (ends - starts)[rows]])
    table = np.hstack([table[:, ~is_broken[table[1]]], others])
    table = table[:, np.lexsort((table[1], table[0]))]
    elements: dict[int, Places] = {}
    for part in np.split(table, np.flatnonzero(np.diff(table[0])) + 1, axis=1) if table.size else ():
        elements[int(part[0, 0])] = (part[1], part[2], part[3])
    return elements


def _is_level(voice: Voice, uri: str, starts: Integers, sizes: Integers) -> bool:
    """An audio level (RFC 6464), which in steady noise wavers without order."""
    if (sizes > 2).any() or (voice.flow.octets.number(starts + 1)[sizes == 2]).any():
        return False
    levels = voice.flow.octets.number(starts) & 0x7F
    steps = np.abs(np.diff(levels)).clip(max=3 * _LEVEL_STEP)
    is_expected = "audio-level" in uri or (not uri and len(starts) >= 0.9 * len(voice) and np.ptp(levels) > 1)
    is_calm = steps.sum() <= _LEVEL_STEP * np.count_nonzero(steps)
    return bool(is_expected and is_calm and np.median(levels) >= _LEAST_LEVEL)


def _is_name(content: bytes, sizes: Integers) -> bool:
    return bool(sizes.max() <= _MAX_NAME_BYTES) and b" " not in content

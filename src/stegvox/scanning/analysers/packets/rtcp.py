"""RTCP (RFC 3550, 6; RFC 3611; RFC 4585): its free-form parts, its names and the fields of its reports.

Vendors fill the free-form parts with statistics, which are mostly zeros and change little. SRTCP does not
divide into packets, and is passed over.
"""

import itertools
import struct
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.scanning.clues import Clue, counted, rule_surprise
from stegvox.scanning.content import described, find_text, is_noise
from stegvox.scanning.voice import Voice

_SR, _RR, _SDES, _BYE, _APP, _XR = 200, 201, 202, 203, 204, 207
_FEEDBACK = (205, 206)
_PADDED, _COUNT = 0x20, 0x1F
_HEADER = struct.Struct(">BBH")
_SENDER_WORDS, _BLOCK_WORDS = 5, 6
_LEAST_BYTES, _LEAST_NAMES, _LEAST_WILD = 40, 3, 6
_SMALL_CHANGE, _COUNTER_STEP, _YEAR_2001 = 16, 1 << 25, 10**9
# Push-to-talk and streaming servers send names and addresses.
_TALKATIVE = (b"PoC1", b"MCPT", b"MCPC", b"MCCP", b"MCMC", b"qtsi", b"QTSS", b"-AV-")
# By a report's word: its name, its bytes, and a step that is wild. The NTP fraction may be anything.
_SENDER_FIELDS = {
    0: ("NTP time", 4, 1 << 20),
    3: ("packet count", 4, 1 << 20),
    4: ("octet count", 4, 1 << 26),
}
_BLOCK_FIELDS = {
    1: ("loss count", 3, 1 << 13),
    2: ("highest sequence number", 4, 1 << 26),
    3: ("jitter", 4, 1 << 13),
    4: ("last report's time", 4, 1 << 25),
    5: ("delay since the last report", 4, 1 << 25),
}

Part = tuple[float, bytes]  # when it arrived, and what it holds


def clues(voice: Voice) -> Iterator[Clue]:
    flow = voice.flow
    if not len(flow.control):
        return
    parts, reports = defaultdict[str, list[Part]](list), defaultdict[tuple[int, int], list[Part]](list)
    for time, is_cut, datagram in zip(
        flow.control["time"].tolist(), flow.control["cut"].tolist(), flow.control_packets(), strict=True
    ):
        packets, rest = _divide(datagram)
        if is_cut or (rest and (voice.is_opaque or voice.may_encrypt or _ends_like_srtcp(rest))):
            continue
        if rest:
            parts["bytes after its packets"].append((time, rest))
        for packet in packets:
            for place, content in _free_parts(packet):
                parts[place].append((time, content))
            if packet[1] in (_SR, _RR):
                for key, words in _report_parts(packet):
                    reports[key].append((time, words))
    for place, found in parts.items():
        if _is_data(place, found):
            recovered = b"".join(content for _, content in found)
            why = f"its RTCP holds {described(recovered)} in {place}"
            yield Clue(rule_surprise(8 * len(recovered)), why, "rtcp", "rtcp", _times(found), recovered)
    yield from _wild_fields(reports)


def _times(parts: list[Part]) -> np.ndarray:
    return np.array([time for time, _ in parts])


def _divide(datagram: bytes) -> tuple[list[bytes], bytes]:
    """The packets of a compound one, and what follows the last that fits."""
    packets, at = [], 0
    while at + 4 <= len(datagram):
        first, kind, words = _HEADER.unpack_from(datagram, at)
        if first >> 6 != 2 or not 192 <= kind <= 223 or at + 4 + 4 * words > len(datagram):
            break
        packets.append(datagram[at : at + 4 + 4 * words])
        at += 4 + 4 * words
    return packets, datagram[at:]


def _ends_like_srtcp(rest: bytes) -> bool:
    """A flag and a small index, before the tag (RFC 3711, 3.4)."""
    return any(
        rest[-place:][:2] in (b"\x80\0", b"\0\0") for place in (4, 8, 14, 15, 20) if place <= len(rest)
    )


def _free_parts(packet: bytes) -> Iterator[tuple[str, bytes]]:
    first, kind, count = packet[0], packet[1], packet[0] & _COUNT
    if first & _PADDED and 0 < packet[-1] <= len(packet) - 4:
        yield "padding", packet[-packet[-1] : -1]
        packet = packet[: -packet[-1]]
    if kind in (_SR, _RR):
        if rest := packet[8 + 4 * (_SENDER_WORDS * (kind == _SR) + _BLOCK_WORDS * count) :]:
            yield "the end of its reports", rest
    elif kind == _SDES:
        yield from _items(packet)
    elif kind == _BYE:
        yield "reasons for leaving", packet[4 + 4 * count :]
    elif kind == _APP:
        yield ("known APP packets" if packet[8:12] in _TALKATIVE else "APP packets"), packet[12:]
    else:
        yield (
            ("extended reports" if kind == _XR else "feedback" if kind in _FEEDBACK else "unknown packets"),
            packet[8:],
        )


def _items(packet: bytes) -> Iterator[tuple[str, bytes]]:
    """Those of the first source. A mixer describes others after it."""
    at = 8
    while at + 1 < len(packet) and packet[at]:
        yield (
            f"source descriptions of type {packet[at]} for {packet[4:8].hex()}",
            packet[at + 2 : at + 2 + packet[at + 1]],
        )
        at += 2 + packet[at + 1]
    if packet[0] & _COUNT <= 1 and (rest := packet[at + 4 - at % 4 :]):
        yield "the end of its source descriptions", rest


def _is_data(place: str, parts: list[Part]) -> bool:
    distinct = list(dict.fromkeys(content for _, content in parts))
    is_name = place.startswith(("source", "reasons"))
    if is_name and len(distinct) < _LEAST_NAMES:
        return False
    fresh = _changed(distinct, 0)
    if is_name:  # a status line changes a few digits
        return len(fresh) >= _LEAST_BYTES and (len(set(fresh)) > 20 or len(fresh) > 20 * len(distinct))
    text = find_text(b"".join(distinct))
    if text and not place.startswith("known") and (b" " in text or len(find_text(fresh)) >= _LEAST_BYTES):
        return True
    leaping = _changed(sorted(dict.fromkeys(_without_clocks(parts)), key=len), _SMALL_CHANGE)
    return len(leaping) >= _LEAST_BYTES and is_noise(np.frombuffer(leaping, np.uint8))


def _without_clocks(parts: list[Part]) -> Iterator[bytes]:
    """With zeros for each word that counts up, and for the fraction after each that counts the seconds."""
    firsts, lasts = dict[int, tuple[float, Integers]](), dict[int, Integers]()
    for time, content in parts:
        words = np.frombuffer(content + bytes(-len(content) % 4), ">u4").astype(np.int64)
        (began, first), last = (
            firsts.setdefault(len(words), (time, words)),
            lasts.get(len(words), words - 2**31),
        )
        is_seconds = (
            (np.abs(words - first - (time - began)) < 2) & (words >= _YEAR_2001) & (words is not first)
        )
        is_clock = ((words - last) % 2**32 < _COUNTER_STEP) | np.r_[False, is_seconds[:-1]][: len(words)]
        lasts[len(words)] = words
        yield (words * ~is_clock).astype(">u4").tobytes()


def _changed(contents: list[bytes], beyond: int) -> bytes:
    """Each one's runs of bytes that are this far from the last one's. A statistic moves less, or fewer."""
    fresh = [contents[0]] if len(contents) < 3 else []
    for before, content in itertools.pairwise(contents):
        old, new = (np.frombuffer(one, np.uint8) for one in (before.ljust(len(content), b"\0"), content))
        differs = np.r_[
            False, False, np.abs((new - old[: len(new)]).view(np.int8), dtype=int) > beyond, False, False
        ]
        in_three = differs[:-2] & differs[1:-1] & differs[2:]
        fresh.append(new[in_three[:-2] | in_three[1:-1] | in_three[2:]].tobytes())
    return b"".join(fresh)


def _report_parts(packet: bytes) -> Iterator[tuple[tuple[int, int], bytes]]:
    """The sender's own words, then each block's, by its sender and its place."""
    sender, at = int.from_bytes(packet[4:8]), 8 + 4 * _SENDER_WORDS * (packet[1] == _SR)
    if 8 < at <= len(packet):
        yield (sender, -1), packet[8:at]
    for index in range(packet[0] & _COUNT):
        if len(block := packet[at + 4 * _BLOCK_WORDS * index :][: 4 * _BLOCK_WORDS]) == 4 * _BLOCK_WORDS:
            yield (sender, int.from_bytes(block[:4]) if packet[0] & _COUNT > 1 else 0), block


def _wild_fields(reports: dict[tuple[int, int], list[Part]]) -> Iterator[Clue]:
    """Fields that leap from each report to the next, in both byte orders, since some senders mistake that."""
    names, leaps, times, recovered = list[str](), 0, list[Part](), b""
    for (_, source), parts in reports.items():
        places = []
        for word, (name, size, step) in (_SENDER_FIELDS if source < 0 else _BLOCK_FIELDS).items():
            values = [content[4 * word + 4 - size : 4 * word + 4] for _, content in parts]
            wild = min(
                _leaps([int.from_bytes(one[::order]) for one in values], size, step) for order in (1, -1)
            )
            if wild >= max(2, 0.3 * (len(parts) - 1)):
                names.append(name)
                places.append(slice(4 * word + 4 - size, 4 * word + 4))
                leaps, times = leaps + wild, times + parts
        recovered += b"".join(content[place] for _, content in parts for place in places)
    if leaps >= _LEAST_WILD:
        times = list(dict.fromkeys(times))
        fields = " and the ".join(dict.fromkeys(names))
        why = f"{counted(len(times), 'RTCP report')} give wild values for the {fields}"
        yield Clue(rule_surprise(32 * leaps), why, "rtcp", "rtcp reports", _times(times), recovered)


def _leaps(values: list[int], size: int, step: int) -> int:
    """How often it moves by more than `step`, unless it only counts up. Zero means that it is not known."""
    modulus = 256**size
    changes = [(other - one) % modulus for one, other in itertools.pairwise(filter(None, values))]
    is_counting = all(change < modulus // 32 for change in changes)
    return 0 if is_counting else sum(step < change < modulus - step for change in changes)

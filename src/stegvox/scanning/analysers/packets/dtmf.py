"""Telephone events (RFC 4733). Those of one key share a timestamp and a code, and their duration grows."""

from collections.abc import Iterator

import numpy as np

from stegvox.scanning.analysers.packets.spare import spare_clue
from stegvox.scanning.analysers.packets.surplus import side_payloads
from stegvox.scanning.clues import Clue, counted, rule_surprise
from stegvox.scanning.content import bits_of
from stegvox.scanning.voice import Voice, usual
from stegvox.streams.recognition import BYTES_PER_TICK, EVENT_BYTES, EVENTS, TAG_BYTES

_KEYS, _MAX_OTHER_CODES, _MAX_VOLUMES = 16, 8, 12  # fax, modem and line events have codes above the keys'
_RESERVED, _VOLUME = 0x40, 0x3F
_LEAST_FAULTS = 8
_MANY_KEYS, _KEYS_PER_SECOND = 100, 5  # an alarm panel sends 16 at 10 a second, then waits for an answer


def clues(voice: Voice) -> Iterator[Clue]:
    if EVENTS not in voice.track.codecs.values() or not len(own := side_payloads(voice, EVENTS)):
        return
    octets, starts, sizes, times = voice.flow.octets, own["start"], own["size"].astype(np.int64), own["time"]
    is_new = np.r_[True, own["timestamp"][1:] != own["timestamp"][:-1]]
    tag = usual(sizes)[0] - EVENT_BYTES
    if (voice.track.is_encrypted and (tag or not _has_tags(voice))) or (
        voice.may_encrypt and tag in TAG_BYTES
    ):
        if len(np.unique(sizes)) > 4 or tag > 2 * max(TAG_BYTES) + 4:
            why = f"{counted(len(own))} of DTMF are too long for an event"
            yield Clue(rule_surprise(sizes.sum()) * (len(own) >= _LEAST_FAULTS), why, "dtmf", "dtmf", times)
        return
    words = octets.number(starts, 4)
    codes, flags, durations = words >> 24, words >> 16 & 255, words & 0xFFFF
    is_restart = np.r_[False, (np.diff(codes) != 0) | (np.diff(durations) < 0)] & ~is_new
    # A sender that never moves its timestamp restarts only after an end.
    faults = np.count_nonzero(is_restart[1:] & (flags[:-1] < 0x80))
    spare = (sizes - EVENT_BYTES).clip(0)
    why = f"{{}} follow the event in {counted(np.count_nonzero(spare))} of DTMF"
    if (
        len(np.unique(codes[codes > _KEYS])) > _MAX_OTHER_CODES
        or faults >= max(_LEAST_FAULTS, len(own) / 5)
        or np.count_nonzero(np.diff(flags & _RESERVED)) >= 2 * _LEAST_FAULTS
        or _has_wild_volumes(flags & _VOLUME, is_new)
    ):
        why, recovered = (
            f"{counted(len(own))} of DTMF are no key presses",
            octets.join(starts, sizes).tobytes(),
        )
        yield Clue(rule_surprise(8 * len(recovered)), why, "dtmf", "dtmf", times, recovered)
    elif found := list(spare_clue(octets, starts + EVENT_BYTES, spare, times, why, "dtmf", "dtmf")):
        yield from found
    else:
        yield from _too_many_keys(codes[is_new], times[is_new])


def _has_tags(voice: Voice) -> bool:
    """As SRTP nearly always has. Then an event without one is plain."""
    return voice.codec not in BYTES_PER_TICK or bool((voice.sizes > voice.own_sizes).any())


def _has_wild_volumes(volumes: np.ndarray, is_new: np.ndarray) -> bool:
    jumps = np.count_nonzero(np.abs(np.diff(volumes)) > 10)
    return bool(len(np.unique(volumes)) > _MAX_VOLUMES and jumps >= max(2 * _LEAST_FAULTS, is_new.sum() / 3))


def _too_many_keys(codes: np.ndarray, times: np.ndarray) -> Iterator[Clue]:
    """Some senders stamp each packet of a key anew, so only changes of key count."""
    is_other = np.r_[True, codes[1:] != codes[:-1]]
    starts = times[is_other]
    if (starts[_MANY_KEYS:] - starts[:-_MANY_KEYS] < _MANY_KEYS / _KEYS_PER_SECOND).any():
        why = f"{len(codes):,} DTMF keys are pressed, faster and for longer than anyone dials"
        yield Clue(rule_surprise(4 * len(codes)), why, "dtmf", "dtmf", times, bits_of(codes, 4))

"""G.729 against random bytes, by how well each frame's spectrum, pitch and gains follow the last one's."""

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from stegvox.capture.octets import Integers, spans
from stegvox.core.frames import Bytes, Mask
from stegvox.g729.frames import FRAME_BYTES
from stegvox.g729.payload import fails_parity, is_erased
from stegvox.scanning.clues import Floats
from stegvox.scanning.voice import Voice

TABLES = Path(__file__).with_name("g729.safetensors")  # made by scripts/fit_payload_tables.py
STEPS_PER_NAT = 16
_BAD_PARITY, _GOOD_PARITY = 3.0, math.log(0.5)
_RECENT_FRAMES, _RECURRING = 16, -1.5
_RANDOM_RECURRENCE = 0.22  # at most, in a run; 0.06 on average
_LEAST_RUN = 25  # packets


def frames_of(voice: Voice) -> tuple[Bytes, Integers]:
    """Every frame of the whole payloads, and the row of each."""
    counts = voice.own_sizes // FRAME_BYTES * voice.is_whole
    owners = np.repeat(np.arange(len(voice)), counts)
    return voice.flow.octets.rows(spans(voice.starts, counts, FRAME_BYTES), FRAME_BYTES), owners


def contexts(frames: Bytes) -> dict[str, tuple[NDArray[np.int32], NDArray[np.int32]]]:
    """By table: the row and the column of each frame. The first word of a name is its group."""
    octets = frames.T.astype(np.int32)
    spectrum, lag = octets[0] & 127, (octets[2] << 2 | octets[3] >> 6) & 255
    first_gains, second_gains, second_lag = (
        (octets[5] << 3 | octets[6] >> 5) & 127,
        octets[9] & 127,
        octets[6] & 31,
    )
    lag_step = (lag - np.roll(lag, 1) + 16).clip(0, 32)
    return {
        "spectrum": (np.roll(spectrum, 1), octets[0]),
        "spectrum detail": (np.roll(octets[1] >> 3, 1), octets[1] >> 3),
        "pitch": (np.roll(lag, 1), lag),
        "pitch second": (lag_step, second_lag),
        "gains": (np.roll(second_gains, 1), first_gains),
        "gains second": (first_gains, second_gains),
    }


@functools.cache
def _tables() -> dict[str, NDArray[np.int8]]:
    return load_file(TABLES)


def _by_group(frames: Bytes) -> dict[str, Floats]:
    groups: dict[str, Floats] = {}
    for name, (rows, columns) in contexts(frames).items():
        table, group = _tables()[name], name.split()[0]
        groups[group] = groups.get(group, 0) + table.take(rows * table.shape[1] + columns) / STEPS_PER_NAT
    return groups


def frame_evidence(frames: Bytes) -> Floats:
    """Without the parity bit."""
    return sum(_by_group(frames).values()) * ~is_erased(frames)  # type: ignore[return-value]


def evidence(voice: Voice) -> Floats:
    """Parity counts where it fails in frames that are unlike speech. Otherwise only long runs are judged."""
    frames, owners = frames_of(voice)
    failed, groups = fails_parity(frames), _by_group(frames)
    unlike = sum(groups.values()) * ~is_erased(frames)

    def by_packet(values: NDArray[Any]) -> Floats:
        return np.bincount(owners, values, len(voice)).astype(np.float64)

    found = by_packet(unlike)
    is_broken = np.count_nonzero(failed) > 1 and found[owners[failed]].mean() > 0
    has_run = len(voice) >= _LEAST_RUN and _run_sums(found).max() >= _LEAST_RUN
    if not (is_broken or has_run or voice.is_late.any()):
        return np.minimum(found, 0)
    recurs = _recurs(frames) & ~failed
    found = by_packet(np.where(recurs, np.minimum(unlike, _RECURRING), unlike))
    if is_broken:
        return found + by_packet(np.where(failed, _BAD_PARITY, _GOOD_PARITY))
    is_foreign = np.full(len(voice), has_run)
    if has_run:
        is_foreign = _run_sums(by_packet(recurs - _RANDOM_RECURRENCE)) < 0
        for group in groups.values():  # a method that overwrites one field leaves the others as speech
            is_foreign &= _run_sums(by_packet(group)) > 0.15 * _LEAST_RUN
    return np.where(is_foreign | voice.is_late, found, np.minimum(found, 0))


def _recurs(frames: Bytes) -> Mask:
    """Whether a recent frame had the same spectrum. A buzz or a tone is unlike speech, but like itself."""
    spectra, recurs = frames[:, 0].copy(), np.zeros(len(frames), bool)
    for lag in range(1, _RECENT_FRAMES + 1):
        recurs[lag:] |= spectra[lag:] == spectra[:-lag]
    return recurs


def _run_sums(values: NDArray[Any]) -> Floats:
    return np.convolve(values, np.ones(_LEAST_RUN), "same")

"""A detector's evidence along a stream, in equal steps of examined speech."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.arrays import grouped, true_runs
from stegvox.data.clips import MISSING
from stegvox.detect.detector import Detector, Evidence
from stegvox.g729.frames import FIELD_BITS, FIELD_NAMES, FRAMES_PER_SECOND, Fields, Mask, Stream

_STEP_FRAMES = 25
_CHUNK_FRAMES = 1000
_GAP_FRAMES = 2  # a gap of any length is made this wide, which no layer reaches across
_EXCITATION_METHODS, _MONOTONY_WEIGHT = ("pms", "pulse-lsb"), 0.25
_REPEAT_FRAMES = 4  # this many equal frames in a row are a repeat, not chance


@dataclass(frozen=True, eq=False)
class Steps:
    """Each step holds `seconds` of speech, and may span longer where there are gaps."""

    evidence: Evidence  # (steps, channels)
    starts: NDArray[np.floating[Any]]  # in seconds from the start of the stream
    ends: NDArray[np.floating[Any]]
    seconds: float

    def __len__(self) -> int:
        return len(self.evidence)

    def by_second(self) -> tuple[Evidence, float]:
        """The evidence in steps of a second or more, as calibration counts it, and their length."""
        group = max(round(1 / self.seconds), 1)
        return grouped(self.evidence, group).mean(axis=1), group * self.seconds


def examine(detector: Detector, stream: Stream, *, strictly: bool = True) -> Steps:
    """Run `detector` along `stream`. Frames on either side of a gap are never neighbours.

    Frames that repeat earlier ones exactly, as in digital silence or a looped prompt, are no new evidence and
    are left out. So are stretches between gaps that are too short for the network. With
    `strictly` off both are kept, which gives a score but no ground for a verdict.
    """
    fields = np.where(stream.is_speech[:, None], stream.fields, np.int16(MISSING))
    counted = stream.is_speech & ~_repeats(fields) if strictly else stream.is_speech
    length = detector.shape.clip_length
    if detector.shape.per_frame:
        if strictly:
            counted &= _run_lengths(stream.is_speech) >= detector.shortest_run
        rows = grouped(np.flatnonzero(counted), _STEP_FRAMES)
        widths = np.where(stream.is_speech, 1, _GAP_FRAMES)
        by_frame = _frame_evidence(detector, fields.repeat(widths, axis=0))[widths.cumsum() - 1]
        _discount_monotony(by_frame, fields, detector)
        evidence = by_frame[rows].mean(axis=1)
    else:
        if strictly:
            rows = _whole_clips(stream.is_speech, length)
            rows = rows[counted[rows].mean(axis=1) > 0.5]
        else:
            rows = np.resize(np.flatnonzero(counted), (max(counted.sum() // length, 1), length))
        evidence = detector.evidence(fields[rows]).mean(axis=1)
    starts, ends = stream.positions[rows[:, 0]], stream.positions[rows[:, -1]] + 1
    return Steps(
        evidence, starts / FRAMES_PER_SECOND, ends / FRAMES_PER_SECOND, rows.shape[1] / FRAMES_PER_SECOND
    )


def _discount_monotony(evidence: Evidence, fields: Fields, detector: Detector) -> None:
    """Pull the evidence of steady tones and near silence towards that of clean speech.

    Their frames are one observation many times over, and their pitch can mimic an embedder's outright.
    """
    if detector.calibration is None or detector.shape.fields != FIELD_NAMES:
        return
    from stegvox.detect.monotony import monotonous_frames  # here, so that the published models need no Numba

    weights = [
        0 if method in _EXCITATION_METHODS else _MONOTONY_WEIGHT for method in (*detector.shape.methods, None)
    ]
    monotonous, clean = monotonous_frames(fields), detector.calibration.median[-1]
    evidence[monotonous] = clean + (evidence[monotonous] - clean) * weights


def _run_lengths(is_speech: Mask) -> NDArray[np.intp]:
    """For each speech row, the length of the stretch without a gap that it lies in."""
    runs = np.cumsum(~is_speech)
    return np.bincount(runs, is_speech).astype(np.intp)[runs]


def _whole_clips(is_speech: Mask, length: int) -> NDArray[np.intp]:
    """(clips, length) row numbers that tile each stretch of speech. The last clip ends where it ends."""
    starts = []
    for start, stop in true_runs(is_speech):
        if stop - start >= length:
            starts += np.linspace(start, stop - length, round((stop - start) / length)).astype(int).tolist()
    return np.array(starts, np.intp)[:, None] + np.arange(length)


def _frame_evidence(detector: Detector, fields: Fields) -> Evidence:
    """(frames, channels). A long stream goes in chunks that overlap by the network's context."""
    context, count = detector.shape.context_frames, -(-len(fields) // _CHUNK_FRAMES)
    length = -(-len(fields) // count)
    padded = np.pad(
        fields, ((context, context + count * length - len(fields)), (0, 0)), constant_values=MISSING
    )
    chunks = np.lib.stride_tricks.sliding_window_view(padded, length + 2 * context, axis=0)[::length]
    evidence = detector.evidence(chunks.transpose(0, 2, 1))[:, context : context + length]
    return evidence.reshape(count * length, -1)


def _repeats(fields: Fields) -> Mask:
    """Which frames end a few in a row that the stream has held before."""
    multipliers = np.random.default_rng(0).integers(2**63, size=len(FIELD_BITS) + 1) | 1
    frame_hashes = np.einsum("ij,j->i", fields, multipliers[:-1])
    hashes = frame_hashes.copy()
    for _ in range(_REPEAT_FRAMES - 1):
        hashes[1:] = frame_hashes[1:] + hashes[:-1] * multipliers[-1]
    repeats = np.ones(len(fields), bool)
    repeats[np.unique(hashes, return_index=True)[1]] = False
    return repeats

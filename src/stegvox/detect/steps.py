"""A detector's evidence along a stream, in equal steps of examined speech."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.core.arrays import grouped, true_runs
from stegvox.core.frames import Fields, FrameStream, Kind, Mask
from stegvox.data.clips import MISSING
from stegvox.detect.detector import Detector, Evidence
from stegvox.detect.front_ends import GEOMETRY

_STEPS_PER_SECOND = 4
_CHUNK_FRAMES = 1000
# A long stream is worked on in blocks, to bound memory. Margins keep `steady_sounds`' windows in place.
_BLOCK_ROWS, _MARGIN_ROWS = 100_000, 40
_GAP_FRAMES = 2  # a gap of any length is made this wide, which no layer reaches across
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


def examine(detector: Detector, stream: FrameStream, *, strictly: bool = True) -> Steps:
    """Run `detector` along `stream`. Frames on either side of a gap are never neighbours.

    Frames that repeat earlier ones exactly, as in digital silence or a looped prompt, are no new evidence and
    are left out. So are stretches between gaps that are too short for the network. With
    `strictly` off both are kept, which gives a score but no ground for a verdict.
    """
    is_speech, length = stream.is_speech, detector.shape.clip_length
    frame_rate = stream.schema.frames_per_second
    counted = is_speech & ~_repeats(stream) if strictly else is_speech
    if detector.shape.per_frame:
        if strictly and detector.shortest_run > 1:
            counted &= _in_long_runs(is_speech, detector.shortest_run)
        length = frame_rate // _STEPS_PER_SECOND
        evidence = _step_evidence(detector, stream, counted, length)
        first_rows, last_rows = grouped(np.flatnonzero(counted), length)[:, [0, -1]].T
    else:
        if strictly:
            rows = _whole_clips(is_speech, length)
            rows = rows[counted[rows].mean(axis=1) > 0.5]
        else:
            rows = np.resize(np.flatnonzero(counted), (max(counted.sum() // length, 1), length))
        blocks = np.array_split(rows, rows.size // _BLOCK_ROWS + 1)
        evidence = np.concatenate([detector.evidence(stream.fields[block]).mean(axis=1) for block in blocks])
        first_rows, last_rows = rows[:, [0, -1]].T
    starts, ends = stream.positions[first_rows], stream.positions[last_rows] + 1
    return Steps(evidence, starts / frame_rate, ends / frame_rate, length / frame_rate)


def _step_evidence(detector: Detector, stream: FrameStream, counted: Mask, length: int) -> Evidence:
    """The mean evidence of each `length` `counted` frames in turn."""
    margin = _MARGIN_ROWS * (detector.shape.context_frames // _MARGIN_ROWS + 1)
    steps, waiting = [], np.zeros((0, detector.shape.channels), np.float32)
    for start in range(0, len(counted), _BLOCK_ROWS):
        first = max(start - margin, 0)
        fields = _speech_fields(stream, slice(first, start + _BLOCK_ROWS + margin))
        widths = np.where(fields[:, 0] == MISSING, _GAP_FRAMES, 1)
        widened = fields.repeat(widths, axis=0) if widths.max() > 1 else fields
        by_frame, rows = _frame_evidence(detector, widened), widths.cumsum() - 1
        if detector.calibration is not None and detector.shape.front_end == GEOMETRY:
            from stegvox.detect.steady_sounds import (
                discount,
            )  # here, so that the published models need no Numba

            by_frame, rows = by_frame[rows], np.arange(len(rows))
            discount(by_frame, fields, detector.shape.channel_names, detector.calibration.median[-1])
        own = by_frame.take(rows[start - first :][:_BLOCK_ROWS][counted[start : start + _BLOCK_ROWS]], axis=0)
        waiting = np.concatenate([waiting, own]) if len(waiting) else own
        steps.append(np.full(length, 1 / length, np.float32) @ grouped(waiting, length))
        waiting = waiting[len(steps[-1]) * length :]
    return np.concatenate(steps) if steps else waiting


def _speech_fields(stream: FrameStream, rows: slice) -> Fields:
    return np.where((stream.kinds[rows] == Kind.SPEECH)[:, None], stream.fields[rows], np.int16(MISSING))


def _in_long_runs(is_speech: Mask, shortest: int) -> Mask:
    runs = true_runs(is_speech)
    lengths = runs[:, 1] - runs[:, 0]
    kept = is_speech.copy()
    kept[is_speech] = np.repeat(lengths >= shortest, lengths)
    return kept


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


def _repeats(stream: FrameStream) -> Mask:
    """Which frames end a few in a row that the stream has held before."""
    multipliers = np.random.default_rng(0).integers(2**63, size=stream.fields.shape[1] + 1) | 1
    hashes = np.empty(len(stream.fields), np.int64)
    for start in range(0, len(hashes), _BLOCK_ROWS):
        first = max(start - _REPEAT_FRAMES, 0)
        by_frame = np.einsum(
            "ij,j->i", _speech_fields(stream, slice(first, start + _BLOCK_ROWS)), multipliers[:-1]
        )
        rolling = by_frame.copy()
        for _ in range(_REPEAT_FRAMES - 1):
            rolling[1:] = by_frame[1:] + rolling[:-1] * multipliers[-1]
        hashes[start : start + _BLOCK_ROWS] = rolling[start - first :]
    repeats, parts = np.ones(len(hashes), bool), len(hashes) // (4 * _BLOCK_ROWS) + 1
    part_of = hashes.view(np.uint16)[1::4] % parts  # equal hashes share a part, and a sort needs less memory
    for part in range(parts):
        rows = np.flatnonzero(part_of == part)
        repeats[rows[np.unique(hashes[rows], return_index=True)[1]]] = False
    return repeats

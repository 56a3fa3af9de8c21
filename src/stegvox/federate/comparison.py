"""Testing models as `scan` would use them: on streams, method by method, with their own thresholds."""

import itertools
import math
from typing import Any

import numpy as np

from stegvox.core.arrays import grouped
from stegvox.data.clips import COVER, PCM, Clips, number_names
from stegvox.detect.calibration import Doubles
from stegvox.detect.detector import Detector, Evidence
from stegvox.detect.models.network import find_network
from stegvox.detect.steps import Steps
from stegvox.scanning.windows import DEFAULT_FALSE_ALARM_RATE, judge

CLEAN = "clean"
STREAM_SECONDS = 10
TOLERANCE = 0.02  # of the streams: how many more a model may get wrong, and be no worse

_STEP_SECONDS = 0.25
_THRESHOLD = -math.log(DEFAULT_FALSE_ALARM_RATE)
# Heavy embedding is found by any passable model, so each stego stream is also tested with only every second,
# third or later step carrying.
_STRIDES = (1, 2, 3, 4, 6, 8)
_LEAST_CLEAN_STREAMS = 3  # with fewer, finding no harm means nothing
_LEAST_STREAMS = 16  # at each stride
_NEVER = 1e-300  # a false-alarm rate at which `judge` does not go on to place and name what it found


def compare_models(
    before: Detector | None, federated: Detector, clips: Clips, seconds: float
) -> dict[str, Any]:
    """The share of each kind of stream that each model flags, and on which the new one is `worse`."""
    new = surprises_by_kind(federated, clips, seconds)
    old = surprises_by_kind(before, clips, seconds) if before and before.calibration else {}
    flagged = {
        kind: {
            "before": flagged_share(old[kind]) if old else None,
            "federated": flagged_share(own),
            "streams": len(own),
        }
        for kind, own in new.items()
    }
    worse = _worse(old, new) if old else []
    cannot_tell = bool(old) and not worse and len(new[CLEAN]) < _LEAST_CLEAN_STREAMS
    return {"flagged": flagged, "worse": worse, "adopted": None if cannot_tell else not worse}


def flagged_share(surprises: Doubles) -> float:
    return float(np.mean(surprises > _THRESHOLD))


def _worse(old: dict[str, Doubles], new: dict[str, Doubles]) -> list[str]:
    """A model that flags clean streams gets no credit for flagging as many stego ones."""
    alarms = flagged_share(new[CLEAN]) - flagged_share(old[CLEAN])
    losses = {kind: _near_share(old[kind]) - _near_share(new[kind]) + min(alarms, 0) for kind in new}
    losses[CLEAN] = max(alarms, _extrapolated_share(new[CLEAN]) - _extrapolated_share(old[CLEAN]))
    return [kind for kind, loss in losses.items() if loss > TOLERANCE]


def _near_share(surprises: Doubles) -> float:
    """The share flagged, with streams close to the threshold counted in part, which is steadier."""
    return float(np.mean(np.clip(0.5 + (surprises - _THRESHOLD) / _THRESHOLD, 0, 1)))


def _extrapolated_share(surprises: Doubles) -> float:
    """The false alarms that an exponential tail would give: a few dozen streams may show none of them."""
    middle = np.median(surprises)
    excess = 2 * np.mean(np.clip(surprises, middle, max(middle, _THRESHOLD)) - middle)
    return float(np.exp(min((middle - _THRESHOLD) / max(excess, 1e-3), 0)) / 2)


def surprises_by_kind(detector: Detector, clips: Clips, seconds: float) -> dict[str, Doubles]:
    """For CLEAN and each method: how surprising `scan` finds each stream."""
    clean, step_seconds = stream_evidence(detector, clips[~clips.is_stego], seconds)
    kinds = {CLEAN: [*clean]}
    for method in sorted(set(clips.methods) - {COVER}):
        stego, _ = stream_evidence(detector, clips[clips.methods == method], seconds)
        kinds[method] = _thinned(stego, clean)
    calibration = detector.require_calibration()
    return {
        kind: np.array([judge(as_steps(one, step_seconds), calibration, _NEVER).surprise for one in streams])
        for kind, streams in kinds.items()
    }


def _thinned(stego: Evidence, clean: Evidence) -> list[Evidence]:
    """Streams whose steps come from a stego stream at each stride, and otherwise from a clean one."""
    steps, random, streams = np.arange(stego.shape[1]), np.random.default_rng(0), []
    for number, stride in itertools.product(range(max(len(stego), _LEAST_STREAMS)), _STRIDES):
        cover = clean[random.integers(len(clean)), steps % clean.shape[1]]
        carries = (steps + number) % stride == 0
        streams.append(np.where(carries[:, None], stego[number % len(stego)], cover))
    return streams


def stream_evidence(detector: Detector, clips: Clips, seconds: float) -> tuple[Evidence, float]:
    """(streams, steps, channels) of the clips end to end, source by source, and the length of a step."""
    inputs = clips.inputs[number_names(clips.sources)[1].argsort(kind="stable")]
    streams = grouped(inputs, min(max(round(STREAM_SECONDS / seconds), 1), len(inputs)))
    shape, rest = detector.shape, inputs.shape[2:]
    whole = streams.reshape(len(streams), -1, *rest)
    frames_per_second = clips.clip_length / seconds
    size = min(
        round(_STEP_SECONDS * frames_per_second) if shape.per_frame else shape.clip_length, whole.shape[1]
    )
    whole = whole[:, : whole.shape[1] // size * size]
    if shape.per_frame:
        evidence = detector.evidence(whole).reshape(len(whole), -1, size, shape.channels).mean(axis=2)
    else:
        evidence = detector.evidence(whole.reshape(-1, size, *rest)).mean(axis=1)
    return np.nan_to_num(evidence).reshape(len(whole), -1, shape.channels), size / frames_per_second


def as_steps(evidence: Evidence, step_seconds: float) -> Steps:
    starts = np.arange(len(evidence)) * step_seconds
    return Steps(evidence, starts, starts + step_seconds, step_seconds)


def clip_seconds(clips: Clips, model: str) -> float:
    """As calibration counts them, where a clip of PCM is a second whatever its rate."""
    return 1.0 if clips.codec == PCM else clips.clip_length / find_network(model).schema.frames_per_second

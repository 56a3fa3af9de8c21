"""Testing models as `scan` would use them: on streams, method by method, with their own thresholds."""

import math
from typing import Any

import numpy as np

from stegvox.core.arrays import grouped
from stegvox.data.clips import COVER, PCM, Clips, join, number_names
from stegvox.detect.detector import Detector, Evidence
from stegvox.detect.models.network import find_network
from stegvox.detect.steps import Steps
from stegvox.federate.plan import Plan
from stegvox.scanning.windows import DEFAULT_FALSE_ALARM_RATE, Judgement, judge

CLEAN = "clean"
STREAM_SECONDS = 10
TOLERANCE = 0.02  # of the streams: how many more a model may get wrong, and be no worse

_STEP_SECONDS = 0.25
_MAX_TEST_SECONDS = 600  # of covers, each of which is embedded with every method
# Heavy embedding is found by any passable model, so each stego stream is also tested with only every second,
# fourth or eighth step carrying.
_STRIDES = (1, 2, 4, 8)
_NEVER = 1e-300  # a false-alarm rate at which `judge` does not go on to place and name what it found


def compare_models(
    before: Detector | None, federated: Detector, held_back: Clips, plan: Plan, seconds: float
) -> dict[str, Any]:
    """The share of each kind of stream that each model flags, and on which the new one is `worse`."""
    clips = _with_lessons(held_back, plan, seconds)
    new = flagged_shares(federated, clips, seconds)
    is_comparable = before is not None and before.calibration is not None
    old = flagged_shares(before, clips, seconds) if before is not None and is_comparable else {}
    flagged = {
        kind: {"before": old[kind][0] if old else None, "federated": share, "streams": streams}
        for kind, (share, streams) in new.items()
    }
    return {"flagged": flagged, "worse": _worse(old, new) if old else []}


def _worse(old: dict[str, tuple[float, int]], new: dict[str, tuple[float, int]]) -> list[str]:
    """A model that flags clean streams gets no credit for flagging as many stego ones."""
    alarms = new[CLEAN][0] - old[CLEAN][0]
    losses = {kind: old[kind][0] - new[kind][0] + min(alarms, 0) for kind in new} | {CLEAN: alarms}
    return [kind for kind, loss in losses.items() if loss > TOLERANCE]


def _with_lessons(held_back: Clips, plan: Plan, seconds: float) -> Clips:
    """The site's own clips, and its covers under each method that the starting model finds."""
    covers, random = held_back[~held_back.is_stego], np.random.default_rng(plan.seed)
    covers = covers[: math.ceil(_MAX_TEST_SECONDS / seconds)]
    made = [
        part
        for lesson in plan.lessons
        for part in find_network(plan.model).rehearsal(covers, [lesson], random)
    ]
    return join([held_back, *(part[part.is_stego] for part in made)])


def flagged_shares(detector: Detector, clips: Clips, seconds: float) -> dict[str, tuple[float, int]]:
    """For CLEAN and each method: the share of streams that are flagged, and their number."""
    clean, step_seconds = stream_evidence(detector, clips[~clips.is_stego], seconds)
    threshold = -math.log(DEFAULT_FALSE_ALARM_RATE)

    def share(streams: list[Evidence] | Evidence) -> float:
        surprises = [judge_stream(detector, stream, step_seconds, _NEVER).surprise for stream in streams]
        return float(np.mean(np.greater(surprises, threshold)))

    shares = {CLEAN: (share(clean), len(clean))}
    for method in sorted(set(clips.methods) - {COVER}):
        stego, _ = stream_evidence(detector, clips[clips.methods == method], seconds)
        steps, thinned = np.arange(stego.shape[1]), []
        for number, stream in enumerate(stego):
            cover = clean[number % len(clean), steps % clean.shape[1]]
            thinned += [np.where((steps % stride == 0)[:, None], stream, cover) for stride in _STRIDES]
        shares[method] = share(thinned), len(thinned)
    return shares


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


def judge_stream(detector: Detector, evidence: Evidence, step_seconds: float, rate: float) -> Judgement:
    starts = np.arange(len(evidence)) * step_seconds
    steps = Steps(evidence, starts, starts + step_seconds, step_seconds)
    return judge(steps, detector.require_calibration(), rate)


def clip_seconds(clips: Clips, model: str) -> float:
    """As calibration counts them, where a clip of PCM is a second whatever its rate."""
    return 1.0 if clips.codec == PCM else clips.clip_length / find_network(model).schema.frames_per_second

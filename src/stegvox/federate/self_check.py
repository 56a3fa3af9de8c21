"""A site's check of its own data, with a model that already knows stego from clean speech."""

import math
from dataclasses import replace

import numpy as np

from stegvox.core.errors import StegvoxError
from stegvox.core.progress import log, printable
from stegvox.data.clips import Clips, number_names
from stegvox.detect.detector import DEFAULT_MODELS, SHIPPED, Detector, load_detector
from stegvox.federate.comparison import as_steps, clip_seconds, stream_evidence
from stegvox.federate.voting import placements
from stegvox.scanning.analysers.model import weigh

_SAMPLE_CLIPS = 2000
_SWAPPED_AUC, _STANDARD_ERRORS = 0.4, 3.0
# Far beyond a flag, since an odd line's false alarms are just what a federation should learn from.
_EMBEDDED_SURPRISE = 25.0
_TOLERATED_SHARE = 0.25


def shipped_for(clips: Clips) -> Detector | None:
    """The shipped detector that reads these clips, if one does."""
    if (name := DEFAULT_MODELS.get(clips.codec)) not in SHIPPED.names:
        return None
    detector = load_detector(SHIPPED.path(name))
    fits = detector.shape.per_frame or detector.shape.clip_length == clips.clip_length
    return detector if fits and {*detector.shape.fields} <= {*clips.known_fields} else None


def check_labels(clips: Clips, detector: Detector, name: object) -> None:
    """Refuse a data set, called `name`, whose covers score clearly higher than its stego clips."""
    sample = clips[np.random.default_rng(0).permutation(len(clips))[:_SAMPLE_CLIPS]]
    if sample.is_stego.all() or not sample.is_stego.any():
        return
    log_odds = detector.log_odds(sample.inputs)
    stegos, covers = log_odds[sample.is_stego], log_odds[~sample.is_stego]
    auc, error = placements(stegos, covers).mean(), math.sqrt((1 / len(stegos) + 1 / len(covers)) / 12)
    if auc < min(_SWAPPED_AUC, 0.5 - _STANDARD_ERRORS * error):
        raise StegvoxError(
            f"{name}: its labels look swapped: {detector.model} scores a cover above a stego clip "
            f"in {1 - auc:.0%} of pairs; check --cover and --stego, or pass --trust-data"
        )


def embedded_sources(clips: Clips, detector: Detector, name: object) -> set[str]:
    """The few sources whose covers plainly carry a known method. Many are an error."""
    if detector.calibration is None:
        return set()
    # A bent tail would keep even the plainest embedding under that surprise.
    detector = replace(detector, calibration=replace(detector.calibration, bend=np.zeros(1)))
    covers, seconds = clips[~clips.is_stego], clip_seconds(clips, detector.shape.network)
    names, sources = number_names(covers.sources)
    suspects: dict[str, str] = {}
    for source, rows in zip(
        names, np.split(sources.argsort(kind="stable"), np.bincount(sources).cumsum()), strict=False
    ):
        streams, step_seconds = stream_evidence(detector, covers[rows], seconds)
        seen = [
            weigh(as_steps(one, step_seconds), detector, math.exp(-_EMBEDDED_SURPRISE)) for one in streams
        ]
        methods = [finding.method for one in seen for finding in one.findings if finding.method]
        if len(methods) > len(streams) / 2:
            suspects[source] = methods[0]
    if not suspects:
        return set()
    listed = ", ".join(f"{printable(source)} ({method})" for source, method in list(suspects.items())[:5])
    if len(suspects) > _TOLERATED_SHARE * len(names):
        raise StegvoxError(
            f"{name}: {len(suspects)} of its {len(names)} clean sources look embedded, such as {listed}; "
            "look at them with `stegvox scan` and remove them or, if they are clean, pass --trust-data"
        )
    log.warning(
        "%s: left out %d clean sources that look embedded, such as %s; --trust-data keeps them",
        name,
        len(suspects),
        listed,
    )
    return set(suspects)

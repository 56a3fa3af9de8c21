"""Fitting a detector's thresholds to a site's own clean traffic."""

import math
import os
from dataclasses import replace

import numpy as np

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths, as_paths, check_output, find_files, passed_over
from stegvox.core.progress import log, printable, track
from stegvox.data.clips import PCM
from stegvox.detect.calibration import Calibration, Doubles, Tally
from stegvox.detect.detector import Detector, as_detector, shipped_path
from stegvox.detect.steps import Steps, examine
from stegvox.scanning.windows import judge
from stegvox.streams.reader import read_streams
from stegvox.streams.track import NotG729Error

_MIN_STREAMS, _MIN_SECONDS = 20, 600
_DOUBTED_SHARE = 0.15  # of the streams must be cleared by the thresholds that the rest give
_BURST_SECONDS = 4
_WRONGLY_SUSPECTED = 0.01  # the chance that any stream of a clean set is left out


def calibrate(
    paths: Paths,
    *,
    model: PathLike | Detector | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> Detector:
    """Refit a detector to streams that are taken to be clean. With `out`, write the new model there.

    The few that stand out from the rest are left out, and named in a warning on the `stegvox` logger.
    """
    if out is not None:
        check_output(
            out,
            force=force,
            inputs=[*as_paths(paths), *as_paths(model if isinstance(model, str | os.PathLike) else [])],
        )
    detector = as_detector(model or shipped_path("codecnet"))
    if (codec := detector.shape.codec) == PCM:
        raise StegvoxError(
            f"only a detector of a codec's frames can be calibrated; {detector.model} reads PCM"
        )
    names, streams = _examine_all(paths, detector)
    lengths = [len(steps) * steps.seconds for steps in streams]
    if len(lengths) < _MIN_STREAMS or sum(lengths) < _MIN_SECONDS:
        raise StegvoxError(
            f"calibration needs at least {_MIN_STREAMS} {codec} streams and {_MIN_SECONDS} s of speech, "
            f"but these files hold {len(lengths)} and {sum(lengths):.0f} s; add more clean traffic"
        )
    calibration, suspects = _fit_without_suspects(streams, detector.require_calibration())
    for suspect in suspects:
        log.warning(
            "%s: stands out from the other streams and may carry hidden data; left out",
            printable(names[suspect]),
        )
    facts = {"streams": len(lengths), "seconds": sum(lengths), "left_out": len(suspects)}
    detector = replace(
        detector, calibration=calibration, training={**detector.training, "recalibrated_on": facts}
    )
    if out is not None:
        detector.save(out, force=force)
    return detector


def _examine_all(paths: Paths, detector: Detector) -> tuple[list[str], list[Steps]]:
    """The name and evidence of each stream that holds a second or more of the detector's codec."""
    names, streams, named = [], [], as_paths(paths)
    for file in track(find_files(named), "Calibrating"):
        try:
            for found in (passage for whole in read_streams(file) for passage in whole.passages):
                if found.frames is not None and found.frames.codec == detector.shape.codec:
                    found.frames.require(detector.shape.fields, file, f"the {detector.model} model")
                    if len((steps := examine(detector, found.frames)).by_second()[0]):
                        names.append(str(found))
                        streams.append(steps)
        except NotG729Error:
            if not passed_over(file, named=file in named):
                raise
    return names, streams


def _fit_without_suspects(streams: list[Steps], start: Calibration) -> tuple[Calibration, list[int]]:
    """One stego call would lift the thresholds over itself, so the oddest streams never judge themselves."""
    doubted = set(np.argsort(-_oddness(streams, start))[: math.ceil(_DOUBTED_SHARE * len(streams))].tolist())
    tally, cleared = Tally.empty(len(start.shares), ()), set(range(len(streams))) - doubted
    while cleared:
        for stream in sorted(cleared):
            tally.add_clean(*streams[stream].by_second())
        calibration, rate = start.refitted(tally), _WRONGLY_SUSPECTED / len(streams)
        cleared = {stream for stream in doubted if not judge(streams[stream], calibration, rate).flagged}
        doubted -= cleared
    return calibration, sorted(doubted)


def _oddness(streams: list[Steps], start: Calibration) -> Doubles:
    """How far each stream's mean or strongest burst lies above the median stream's, in the worst channel."""
    scores = []
    for steps in streams:
        seconds, step_seconds = steps.by_second()
        size = min(math.ceil(_BURST_SECONDS / step_seconds), len(seconds))
        bursts = np.lib.stride_tricks.sliding_window_view(seconds, size, axis=0).mean(axis=2)
        scores.append([seconds.mean(axis=0), bursts.max(axis=0)])
    excess = (np.array(scores) - np.median(scores, axis=0))[..., start.responsive_channels]
    return np.asarray((excess / (np.median(abs(excess), axis=0) + 1e-9)).max(axis=(1, 2)))

"""Fitting a detector's thresholds to a site's own clean traffic."""

import os
from dataclasses import replace

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths, as_paths, check_output, find_files
from stegvox.core.progress import track
from stegvox.data.clips import PCM
from stegvox.detect.calibration import Tally
from stegvox.detect.detector import Detector, as_detector, shipped_path
from stegvox.detect.steps import examine
from stegvox.scanning.scanner import passed_over
from stegvox.streams.reader import read_streams
from stegvox.streams.track import NotG729Error

_MIN_STREAMS, _MIN_SECONDS = 20, 600


def calibrate(
    paths: Paths,
    *,
    model: PathLike | Detector | None = None,
    out: PathLike | None = None,
    force: bool = False,
) -> Detector:
    """Refit a detector to streams that are known to be clean. With `out`, write the new model there."""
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
    tally, lengths = Tally.empty(detector.shape.channels), []
    named = as_paths(paths)
    for file in track(find_files(named), "Calibrating"):
        try:
            for stream in (
                found.frames for found in read_streams(file) if found.frames and found.frames.codec == codec
            ):
                stream.require(detector.shape.fields, file, f"the {detector.model} model")
                evidence, step_seconds = examine(detector, stream).by_second()
                if len(evidence):
                    tally.add_clean(evidence, step_seconds)
                    lengths.append(len(evidence) * step_seconds)
        except NotG729Error:
            if not passed_over(file, named=file in named):
                raise
    if len(lengths) < _MIN_STREAMS or sum(lengths) < _MIN_SECONDS:
        raise StegvoxError(
            f"calibration needs at least {_MIN_STREAMS} {codec} streams and {_MIN_SECONDS} s of speech, "
            f"but these files hold {len(lengths)} and {sum(lengths):.0f} s; add more clean traffic"
        )
    training = {**detector.training, "recalibrated_on": {"streams": len(lengths), "seconds": sum(lengths)}}
    detector = replace(
        detector, calibration=detector.require_calibration().refitted(tally), training=training
    )
    if out is not None:
        detector.save(out, force=force)
    return detector

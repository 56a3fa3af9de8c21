"""The verdict's statistics, on simulated evidence whose truth is known."""

import numpy as np
import pytest

from stegvox.detect.calibration import Calibration, Tally
from stegvox.detect.explanation import explain
from stegvox.detect.shape import Shape, method_channels
from stegvox.detect.steps import Steps
from stegvox.scanning.windows import judge

EFFECTS = {"cnv": np.array([12.0, 4, 0, 0, 0]), "cnv-substitute": np.array([6.0, 20, 0, 0, 0])}


METHODS = (*EFFECTS, "pms", "pulse-lsb")
SHAPE = Shape("g729", 100, (), "unchanged", True, 0, METHODS, method_channels(METHODS), "simulated")


def explained(finding, calibration):
    return explain(finding.inside.mean(axis=0), len(finding.inside) / 4, SHAPE, calibration)


def clean(seconds, random):
    """Skewed noise in quarter seconds, with a bias of the stream's own."""
    return random.gumbel(size=(4 * seconds, 5)) * 2 + random.normal(0, 0.25, 5)


def as_steps(evidence):
    starts = np.arange(len(evidence)) / 4
    return Steps(evidence, starts, starts + 0.25, 0.25)


@pytest.fixture(scope="module")
def calibration():
    random, tally = np.random.default_rng(0), Tally.empty(5, list(EFFECTS))
    for _ in range(500):
        tally.add_clean(*as_steps(clean(64, random)).by_second())
    for method, effect in EFFECTS.items():
        for rate in (0.2, 0.6, 1):
            tally.add_stego(clean(500, random) + rate * effect, method, rate)
    return Calibration.fit(tally)


@pytest.mark.parametrize(("seconds", "streams"), [(2, 1000), (10, 1000), (600, 400), (3600, 200)])
def test_false_alarms_stay_under_the_asked_rate_at_any_length(calibration, seconds, streams):
    random = np.random.default_rng(seconds)
    surprises = np.array(
        [judge(as_steps(clean(seconds, random)), calibration).surprise for _ in range(streams)]
    )
    for rate in (0.01, 0.1):
        assert np.mean(surprises > -np.log(rate)) <= rate + (rate / streams) ** 0.5


@pytest.mark.parametrize("method", EFFECTS)
def test_thin_embedding_is_one_segment_with_its_method_and_rate(calibration, method):
    finding = judge(as_steps(clean(60, np.random.default_rng(1)) + 0.3 * EFFECTS[method]), calibration)
    told = explained(finding, calibration)
    assert (finding.flagged, told.method) == (True, method)
    assert told.rate == pytest.approx(0.3, abs=0.07)
    assert [(segment.start, segment.end) for segment in finding.segments] == [(0, 60)]


def test_bursts_in_a_long_call_are_each_placed(calibration):
    evidence = clean(3600, np.random.default_rng(2))
    evidence[4 * 100 : 4 * 105] += EFFECTS["cnv"]
    evidence[4 * 2000 : 4 * 2012] += EFFECTS["cnv"]
    finding = judge(as_steps(evidence), calibration)
    edges = [edge for segment in finding.segments for edge in (segment.start, segment.end)]
    assert edges == pytest.approx([100, 105, 2000, 2012], abs=0.5)
    assert explained(finding, calibration).rate > 0.85


def test_evidence_that_fits_no_method_names_none(calibration):
    finding = judge(as_steps(clean(60, np.random.default_rng(1)) + np.array([4, 2, 9, 9, 0])), calibration)
    told = explained(finding, calibration)
    assert (finding.flagged, told.method, told.rate) == (True, None, None)
    assert "no known method" in told.why

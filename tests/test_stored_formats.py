"""Files that a release wrote, from synthetic music. They must always open: add, never remake."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import stegvox
from stegvox.detect.front_ends import find_front_end
from stegvox.detect.steps import examine
from stegvox.scanning.analysers.model import weigh
from tests.federate.helpers import same_weights, unequal_shares

STORED = Path(__file__).with_name("stored")
METHODS = ("cnv", "cnv-substitute", "pms", "pulse-lsb")


@pytest.mark.parametrize("method", METHODS)
def test_stego_files_of_version_1_give_their_message(method):
    assert stegvox.extract(STORED / f"{method}.g729", method=method, rate=0.8, key="stored") == b"version 1"


def test_a_data_set_and_a_model_of_version_1_give_the_same_results():
    clips, expected = stegvox.load_dataset(STORED / "dataset-1"), np.load(STORED / "expected.npz")
    assert (len(clips), clips.is_stego.sum(), set(clips.sources)) == (16, 8, {"cnv.g729", "pms.g729"})
    detector = stegvox.load_detector(STORED / "model-1.safetensors")
    np.testing.assert_allclose(detector.log_odds(clips.inputs), expected["log_odds"], atol=1e-5)
    assert next(stegvox.scan(STORED / "cnv.g729", model=detector)).score is not None
    assert (
        stegvox.train(clips, model="rnn-sm", epochs=1, start=STORED / "model-1.safetensors").model == "rnn-sm"
    )


def test_the_front_end_that_stored_models_name_is_unchanged():
    inputs, expected = stegvox.load_dataset(STORED / "dataset-1").inputs[:2], np.load(STORED / "expected.npz")
    for name, array in zip(
        ["features", "spectral", "excitation"], find_front_end("geometry-1")(inputs), strict=True
    ):
        np.testing.assert_allclose(array, expected[name], atol=1e-3)


def test_a_federation_of_version_1_resumes_where_one_site_had_already_answered(tmp_path):
    shutil.copytree(STORED / "federation-1", tmp_path / "model.checkpoint")
    options = {"model": "rnn-sm", "rounds": 2}
    resumed = stegvox.simulate(unequal_shares(3), out=tmp_path / "model", **options)
    assert same_weights(resumed, stegvox.simulate(unequal_shares(3), **options))


def test_a_codecnet_of_version_1_gives_the_same_evidence_and_methods():
    detector, expected = (
        stegvox.load_detector(STORED / "codecnet-1.safetensors"),
        np.load(STORED / "expected-2.npz"),
    )
    assert detector.finds == METHODS
    for method, surprise in zip(METHODS, expected["surprises"], strict=True):
        steps = examine(detector, stegvox.read_stream(STORED / f"{method}.g729"))
        assert weigh(steps, detector, 0.01).surprise == pytest.approx(surprise, abs=0.02)


def test_a_model_of_version_2_and_its_front_end_are_unchanged():
    clips, expected = stegvox.load_dataset(STORED / "dataset-1"), np.load(STORED / "expected-2.npz")
    detector = stegvox.load_detector(STORED / "model-2.safetensors")
    np.testing.assert_allclose(detector.log_odds(clips.inputs), expected["log_odds"], atol=1e-5)
    assert set(detector.calibration.methods) <= set(clips.methods) and detector.shape.channel_names == (
        "unknown",
    )
    arrays = find_front_end("excitation-1")(clips.inputs[:2])[2:]
    for name, array in zip(["subframes", "rows", "steadiness"], arrays, strict=True):
        np.testing.assert_allclose(array, expected[name], atol=2e-3)

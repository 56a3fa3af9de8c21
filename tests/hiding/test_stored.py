"""Carriers and a model that releases wrote, from the demo speech. They must always open: never remake."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from stegvox.detect.front_ends import find_front_end
from stegvox.hiding.receiver import reveal
from stegvox.hiding.sender import hide
from tests.hiding.measure import snr

STORED = Path(__file__).parents[1] / "stored"
MODEL = STORED / "hiding-1/model.safetensors"


@pytest.mark.parametrize("name", ["clear", "robust", "robust-narrow", "paper", "own"])
def test_carriers_of_version_1_give_what_they_gave(tmp_path, name):
    reveal(STORED / f"hiding-1/{name}.flac", tmp_path / "back.wav", model=MODEL if name == "own" else None)
    assert snr(STORED / f"hiding-1/{name}-revealed.flac", tmp_path / "back.wav") > 35


@pytest.mark.parametrize("name", ["faint", "clear", "robust"])
def test_carriers_of_version_2_open_with_their_key(real_cost, tmp_path, name):
    assert reveal(STORED / f"hiding-2/{name}.flac", tmp_path / "back.wav", key="stored").model == name
    assert snr(STORED / "hiding-2/secret.flac", tmp_path / "back.wav") > 10


def test_a_model_of_version_1_hides_under_a_key(tmp_path):
    cover, secret = STORED / "hiding-1/paper.flac", STORED / "hiding-2/secret.flac"
    hide(cover, secret, tmp_path / "carrier.wav", model=MODEL, key="k")
    reveal(tmp_path / "carrier.wav", tmp_path / "back.wav", model=MODEL, key="k")
    assert snr(secret, tmp_path / "back.wav") > 30


def test_the_front_end_that_stored_detectors_name_is_unchanged():
    clip = soundfile.read(STORED / "hiding-1/paper.flac", 4000, dtype="int16")[0]
    expected = np.load(STORED / "hiding-1/waveform-1.npz")
    for name, array in zip(["frames", "whole"], find_front_end("waveform-1")(clip[None]), strict=True):
        np.testing.assert_allclose(array, expected[name], atol=1e-3)

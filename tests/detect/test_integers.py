"""codecnet's inference in integers, against floating point."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import stegvox
from stegvox.data.clips import MISSING
from stegvox.detect.detector import open_graph
from stegvox.detect.front_ends import find_front_end
from stegvox.detect.integer_layer import IntegerLayer


@given(
    frames=st.integers(1, 23),
    reach=st.integers(0, 3),
    gated=st.booleans(),
    size=st.sampled_from([1e-3, 1, 1e3]),
)
def test_a_layer_is_a_convolution_at_any_length_and_scale(frames, reach, gated, size):
    random = np.random.default_rng(frames)
    inputs, weights, biases = (
        random.normal(size=shape).astype(np.float32)
        for shape in ((2, frames, 24), (64, 24, 3 if reach else 1), 64)
    )
    inputs, weights, present = inputs * size, weights / size / 8, random.random((2, frames)) < 0.8
    image = torch.tensor(inputs * present[..., None]).transpose(1, 2)
    expected = torch.conv1d(image, torch.tensor(weights), torch.tensor(biases), 1, reach, reach or 1)
    expected = (torch.nn.functional.glu(expected, 1) if gated else expected).transpose(1, 2).numpy()
    outputs = np.ones(expected.shape, np.float32)
    IntegerLayer.quantise(weights, biases, reach=reach, gated=gated).add(inputs, present, outputs)
    np.testing.assert_allclose(outputs, expected + 1, atol=3e-3)


def test_no_sum_overflows_when_everything_is_at_its_largest():
    inputs, outputs = np.ones((1, 3, 64), np.float32), np.zeros((1, 3, 32), np.float32)
    layer = IntegerLayer.quantise(np.ones((32, 64, 3), np.float32), np.zeros(32, np.float32), reach=1)
    layer.add(inputs, np.ones((1, 3), bool), outputs)
    np.testing.assert_allclose(outputs[0, :, 0], [128, 192, 128], rtol=1e-3)


def test_the_shipped_detector_gives_what_its_graph_does_whatever_the_batch(prompts):
    detector, clips = stegvox.load_detector("codecnet"), prompts.fields[:5000].reshape(50, 100, 15).copy()
    clips[::3, 40:42] = MISSING
    evidence = detector.evidence(clips)
    expected = open_graph(detector.graph)(*find_front_end(detector.shape.front_end)(clips))
    np.testing.assert_allclose(evidence.mean(axis=1), expected.mean(axis=1), atol=0.01)
    np.testing.assert_allclose(detector.evidence(clips[7:8])[0], evidence[7], atol=1e-4)


@pytest.mark.parametrize(
    "name", ["spectral.table", "excitation.entry.weight", "spectral.entry.bias", "output.weight"]
)
@pytest.mark.parametrize("axis", [0, -1])
def test_weights_that_the_kernel_does_not_know_run_from_the_graph(prompts, tmp_path, name, axis):
    detector = stegvox.load_detector("codecnet")
    cut = np.delete(detector.weights[name], [0, 1], axis)
    replace(detector, weights=detector.weights | {name: cut}).save(tmp_path / "model")
    clips = prompts.fields[None, :100]
    np.testing.assert_allclose(
        stegvox.load_detector(tmp_path / "model").log_odds(clips), detector.log_odds(clips), atol=0.02
    )

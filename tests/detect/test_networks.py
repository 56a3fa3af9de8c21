import numpy as np
import pytest
import torch

import stegvox
from stegvox.data.clips import MISSING, join
from stegvox.data.splits import split_sites
from stegvox.detect.detector import open_graph
from stegvox.detect.excitation_features import describe_subframes
from stegvox.detect.export import export_detector
from stegvox.detect.models.network import build_network
from stegvox.detect.models.operations import additive_scores, sum_rows

MODELS = ["rnn-sm", "fcem", "drcm", "codecnet", "codecnet-2"]


def assert_same_with_gradients(fast, plain, *arguments):
    results = [function(*arguments) for function in (fast, plain)]
    direction = torch.randn_like(results[0])
    gradients = [torch.autograd.grad(result, arguments, direction) for result in results]
    torch.testing.assert_close([results[0], *gradients[0]], [results[1], *gradients[1]], rtol=1e-3, atol=1e-4)


def test_the_attention_kernel_is_the_formula():
    torch.manual_seed(0)
    arguments = [(3 * torch.randn(shape)).requires_grad_() for shape in ((2, 7, 32), (2, 7, 32), (32,))]
    assert_same_with_gradients(
        additive_scores, lambda q, k, w: torch.tanh(q[:, :, None] + k[:, None]) @ w, *arguments
    )


def test_the_table_kernel_is_the_formula():
    torch.manual_seed(0)
    table, rows = torch.randn(9, 5, requires_grad=True), torch.randint(9, (2, 6, 3))
    assert_same_with_gradients(lambda t: sum_rows(t, rows), lambda t: t[rows].sum(dim=2), table)


@pytest.mark.parametrize("model", MODELS)
def test_the_exported_graph_computes_what_the_network_does(easy_clips, model):
    network, inputs = build_network(model, 20, seed=0).eval(), easy_clips.inputs[:5]
    expected = network(*network.prepare(inputs)).detach().numpy()
    detector = export_detector(network, model, {})
    graph_inputs = [tensor.numpy() for tensor in network.prepare(inputs)]
    np.testing.assert_allclose(open_graph(detector.graph)(*graph_inputs), expected, atol=1e-4)
    np.testing.assert_allclose(detector.evidence(inputs), expected, atol=0.01)


@pytest.mark.parametrize(
    ("model", "least"), [("rnn-sm", 0.55), ("fcem", 0.85), ("drcm", 0.85), ("codecnet", 0.95)]
)
def test_each_network_learns_from_clip_labels_alone(easy_clips, model, least):
    *training, test = split_sites(easy_clips, 4, seed=0)
    detector = stegvox.train(join(training), model=model, epochs=3, frame_labels=False)
    assert stegvox.evaluate(detector, test).auc > least


def test_no_feature_reaches_across_a_gap(prompts):
    clip = prompts.fields[100:160].copy()
    clip[30] = MISSING
    for whole, before, after in zip(
        *(describe_subframes(part[None])[:-1] for part in (clip, clip[:30], clip[31:])), strict=True
    ):
        assert np.array_equal(whole[:, :30], before)
        assert np.array_equal(whole[:, 31:], after)
        assert not whole[:, 30].any()

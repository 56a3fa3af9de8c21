"""Sites that know different methods."""

import numpy as np
import pytest

import stegvox
from stegvox.data.splits import split_sites
from stegvox.detect.centring import best_shifts, loss_slopes
from stegvox.detect.learner import Learner
from stegvox.detect.models.network import build_network


def test_the_best_shift_restores_true_log_odds_from_slopes_summed_over_sites():
    random = np.random.default_rng(0)
    classes = random.choice(3, 20_000, p=[0.6, 0.3, 0.1])
    signals = random.normal(size=(len(classes), 2)) + 2 * (classes[:, None] == [1, 2])
    true_log_odds = 2 * signals - 2 + np.log([0.3 / 0.6, 0.1 / 0.6])
    drifted = (true_log_odds + np.array([3.3, -5])).astype(np.float32)
    slopes = sum(loss_slopes(drifted[site::3], classes[site::3]) for site in range(3))
    assert best_shifts(slopes) == pytest.approx([-3.3, 5], abs=0.1)


@pytest.mark.parametrize("frame_labels", [True, False])
def test_a_site_leaves_alone_the_channel_of_a_method_that_it_lacks(calls, frame_labels):
    clips = stegvox.build_dataset(calls, methods=["pms"], rates=[1], seconds=0.2, pairs=64)
    network = build_network("codecnet", 20, seed=0)
    network.weight_decay, before = 0, network.weights()["output.weight"]
    clips = clips if frame_labels else clips.without_frame_labels()
    Learner(network).train_epoch(clips, seed=0, learning_rate=1e-3, own_methods=True)
    moved = (network.weights()["output.weight"] != before).any(axis=1).reshape(2, -1).any(axis=0)
    trained = [method for method, did in zip((*network.methods, "other"), moved, strict=True) if did]
    assert trained == (["pms"] if frame_labels else ["cnv-substitute", "pms"])  # it sets itself the swaps


def test_a_federation_learns_methods_that_only_one_site_knows(calls):
    def clips(method, part):
        whole = stegvox.build_dataset(calls, methods=[method], rates=[1], seconds=0.5)
        return split_sites(whole, 4, seed=0)[part]

    methods = ["cnv-substitute", "pms", "pulse-lsb"]
    shares = [clips(method, site) for site, method in enumerate(methods)]
    accuracies = {}
    for centring in (False, True):
        detector = stegvox.simulate(shares, model="codecnet", rounds=6, centring=centring)
        accuracies[centring] = np.mean([stegvox.evaluate(detector, clips(m, 3)).accuracy for m in methods])
    assert accuracies[True] > max(0.7, accuracies[False] + 0.05)

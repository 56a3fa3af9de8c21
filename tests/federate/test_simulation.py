import os

import pytest

from stegvox.core.errors import StegvoxError
from stegvox.data.clips import join, save_dataset
from stegvox.data.splits import split
from stegvox.detect.detector import load_detector
from stegvox.detect.metrics import evaluate
from stegvox.federate.plan import Plan
from stegvox.federate.simulation import simulate, simulate_sites, train_sites
from stegvox.federate.site import Site
from tests.federate.helpers import FRAMES, same_weights, tiny_clips, unequal_shares


def test_the_command_learns_without_the_engine(cli, tmp_path):
    save_dataset(tiny_clips(0, speakers=16, each=40), tmp_path / "data")
    (tmp_path / "nvflare.py").write_text("raise ModuleNotFoundError(name='nvflare')")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "OMP_NUM_THREADS": "1"}
    arguments = "simulate", "data", "--clients", 4, "--model", "drcm", "--rounds", 12, "--out", "model"
    result = cli("federate", *arguments, cwd=tmp_path, env=environment)
    assert "Round 6: validation loss" in result.stderr
    assert evaluate(tmp_path / "model", tiny_clips(1, each=40)).accuracy > 0.9
    detector = load_detector(tmp_path / "model")
    assert detector.training["training_clips"] + detector.training["validation_clips"] == 16 * 80
    assert detector.calibration is not None
    assert not (tmp_path / "model.checkpoint").exists()
    assert (
        "[federate]"
        in cli("federate", "join", "kit", "--data", "data", status=2, cwd=tmp_path, env=environment).stderr
    )


def test_both_schemes_give_identical_models():
    plan, shares = Plan("tiny", FRAMES, rounds=2), unequal_shares(3)
    masks = simulate_sites(shares, plan)
    paillier = simulate_sites(shares, plan, scheme="paillier", modulus_bits=256)
    assert same_weights(masks, paillier)
    assert masks.training["losses"] == paillier.training["losses"]
    assert not same_weights(masks, simulate_sites(shares, Plan("tiny", FRAMES, rounds=2, seed=1)))


def test_an_interrupted_run_resumes_to_the_same_model(tmp_path, monkeypatch):
    shares, options = unequal_shares(3), {"model": "rnn-sm", "rounds": 4, "out": tmp_path / "model"}
    answer, rounds = Site.answer, []

    def interrupted(site, request):
        rounds.append(request.round)
        if rounds.count(3) == 2:
            raise KeyboardInterrupt  # one site has answered round 3
        return answer(site, request)

    monkeypatch.setattr(Site, "answer", interrupted)
    with pytest.raises(KeyboardInterrupt):
        simulate(shares, **options)
    with pytest.raises(StegvoxError, match="other data or options"):
        simulate(shares[::-1], **options)
    before = len(rounds)
    resumed = simulate(shares, **options)
    assert rounds[before] == 3
    monkeypatch.undo()
    assert same_weights(resumed, simulate(shares, model="rnn-sm", rounds=4))


def test_a_run_can_start_from_a_model(tmp_path):
    shares = unequal_shares(3)
    first = simulate(shares, model="rnn-sm", rounds=8, out=tmp_path / "first")
    second = simulate(shares, model="rnn-sm", rounds=1, start=tmp_path / "first").training
    assert second["start"] == "first"
    held_back = join([split(share, [0.75, 0.25], seed=0)[1] for share in shares])
    assert second["start_accuracy"] == pytest.approx(evaluate(first, held_back).accuracy)
    assert second["losses"][0] < first.training["losses"][0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"clients": 2}, "at least 3 sites"),
        ({"clients": 40}, "too few"),
        ({"clients": 12}, "site-1: .*too few"),
        ({"scheme": "rsa"}, "masks, paillier"),
        ({"model": "resnet"}, "no model is named"),
        ({"momentum": 1.0}, "momentum must be"),
    ],
)
def test_bad_options_leave_nothing_behind(tmp_path, options, cause):
    with pytest.raises(StegvoxError, match=cause):
        simulate(tiny_clips(0, speakers=12), **{"model": "rnn-sm", "out": tmp_path / "model"} | options)
    assert not list(tmp_path.iterdir())


def test_a_run_resumes_with_the_momentum_that_it_began_with(tmp_path):
    shares, out = unequal_shares(3), tmp_path / "model"
    plan = Plan("codecnet", FRAMES, rounds=1, momentum=0.7)
    train_sites(shares, plan, tmp_path / "model.checkpoint")
    assert simulate(shares, model="codecnet", rounds=1, out=out).training["momentum"] == 0.7
    assert simulate(shares, model="codecnet", rounds=1).training["momentum"] == 0

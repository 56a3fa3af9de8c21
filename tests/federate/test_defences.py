"""Faulty and lying sites."""

from dataclasses import replace

import numpy as np
import pytest

import stegvox
from stegvox.core.errors import StegvoxError
from stegvox.detect.calibration import Calibration, Tally
from stegvox.detect.detector import load_detector
from stegvox.detect.metrics import evaluate
from stegvox.federate import control, robust
from stegvox.federate.comparison import compare_models
from stegvox.federate.ledger import comparison_lines
from stegvox.federate.site_data import SiteData
from stegvox.federate.thresholds import anchored, threshold
from stegvox.federate.voting import is_worse
from stegvox.study.fedspy.liars import LIES, Lie, LyingSite
from tests.federate.helpers import same_weights, tiny_clips
from tests.federate.in_process import InProcess, make_kits

TEST = tiny_clips(99, each=50)


def with_liar(folder, sites, groups, lie, each=20):
    federation = InProcess(
        make_kits(folder, sites, groups=groups), [tiny_clips(n, 8, each) for n in range(sites)]
    )
    honest = federation.sites["s0"]
    data = SiteData(lie.spoil(tiny_clips(0, 8, each)), trusted=True)
    federation.sites["s0"] = LyingSite(honest.party, data, honest.ledger, lie)
    return federation


@pytest.fixture
def start(tmp_path):
    trained = stegvox.train(tiny_clips(50, each=30), model="tiny", epochs=4)
    trained.calibrated_on(tiny_clips(51, each=500)).save(tmp_path / "start")
    return tmp_path / "start"


def test_rounds_that_a_liar_spoils_are_undone(tmp_path, start):
    federation = with_liar(tmp_path, 4, 1, Lie("", scale=-240)).begin(start=start, rounds=2)
    assert federation.serve().objectors == [["s1", "s2", "s3"]] * 2
    assert same_weights(load_detector(federation.model("s1")), load_detector(start))


def test_a_run_from_nothing_whose_rounds_are_all_undone_is_a_failure(tmp_path):
    federation = with_liar(tmp_path, 4, 1, Lie("", scale=-30)).begin(rounds=2)
    federation.serve()
    with pytest.raises(StegvoxError, match="voted down every round"):
        control.run(federation.own.folder, out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_site_keeps_its_model_when_the_new_ones_thresholds_are_poisoned(tmp_path, start):
    federation = with_liar(tmp_path, 4, 1, LIES["thresholds"]).begin(start=start, rounds=1)
    progress = federation.serve()
    assert (progress.objectors, progress.declined_by) == ([[]], ["s1", "s2", "s3"])
    for kit in (federation.own, federation.kits["s1"]):
        kept, declined = (
            load_detector(kit.runs / progress.run / f"{n}.safetensors") for n in ("model", "declined")
        )
        assert same_weights(kept, load_detector(start)) and not same_weights(kept, declined)
        assert np.array_equal(kept.calibration.tail, load_detector(start).calibration.tail)
    comparison = federation.sites["s1"].ledger.comparison(progress.run)
    assert comparison["flagged"]["cnv"]["federated"] < comparison["flagged"]["cnv"]["before"] - 0.1
    assert comparison_lines(comparison)[-1].endswith("worse on cnv.")


def test_a_site_adopts_a_sound_model(tmp_path, start):
    federation = with_liar(tmp_path, 3, 1, Lie(""), each=160).begin(start=start, rounds=1)
    assert "s1" in federation.serve().adopted_by
    assert same_weights(load_detector(federation.model("s1")), federation.run.detector())


def test_three_groups_outweigh_a_liar_that_ruins_a_plain_average(tmp_path):
    aucs, lie = {}, Lie("", scale=-30, false_figures=True, false_tally=True)
    for defences in (True, False):
        federation = with_liar(tmp_path / str(defences), 9, 3, lie).begin(rounds=2, defences=defences)
        federation.serve()
        aucs[defences] = evaluate(federation.model("s1"), TEST).auc
        assert federation.run.schedule.best_epoch == 1 + defences
    assert aucs[True] > 0.98 and aucs[False] < 0.5


@pytest.mark.parametrize("groups", [3, 4, 9])
def test_the_robust_mean_stays_among_the_honest_updates(groups):
    random = np.random.default_rng(groups)
    honest = random.normal(size=(groups - 1, 200))
    for false in (100 * honest[0], -honest.mean(axis=0), np.eye(200)[0] * 20):
        mean = robust.mean_update(np.vstack([false, honest]), np.array([1e9, *[1] * (groups - 1)]))
        assert (honest.min(axis=0) <= mean).all() and (mean <= honest.max(axis=0)).all()


def test_a_vote_sees_one_method_go_blind_and_ignores_noise_and_drift():
    clips, random = tiny_clips(0, each=40), np.random.default_rng(0)
    clips.methods[np.flatnonzero(clips.is_stego)[::5]] = "pms"
    old = (3 * clips.is_stego + random.normal(size=len(clips))).astype(np.float32)
    assert not is_worse(old + 5 + random.normal(0, 0.2, len(old)), old, clips)
    assert is_worse(old - 2 * (clips.methods == "pms"), old, clips)


def fitted(evidence):
    tally = Tally.empty(evidence.shape[2], ())
    for stream in evidence:
        tally.add_clean(stream, 1.0)
    return Calibration.fit(tally)


def test_thresholds_follow_the_start_unless_the_sites_calls_need_higher_ones():
    random = np.random.default_rng(0)
    start, calls = fitted(random.normal(size=(60, 64, 2))), random.normal(size=(10, 20, 2))
    calls[..., 1] += 6 * (np.arange(10) < 4)[:, None]  # an odd line sets off the second channel
    after = fitted(2 * calls + 1)
    moved = anchored(start, fitted(calls), after)
    for seconds in (1, 64):
        assert threshold(moved, seconds)[0] == pytest.approx(2 * threshold(start, seconds)[0] + 1, rel=0.03)
        assert threshold(moved, seconds)[1] == pytest.approx(threshold(after, seconds)[1])
    assert threshold(after, 64)[0] > 1.5 * threshold(moved, 64)[0]


@pytest.fixture(scope="module")
def clips(calls):
    return stegvox.build_dataset(sorted(calls.iterdir())[:8], methods=["cnv-substitute"], rates=[0.5])


def test_a_model_that_flags_too_much_is_not_adopted(clips):
    shipped = load_detector("codecnet")
    own = shipped.calibration
    eager = replace(shipped, calibration=replace(own, shoulder=own.median, tail=own.tail / 5))
    assert compare_models(shipped, shipped, clips, 1.0)["adopted"] is True
    assert compare_models(shipped, shipped, clips[:42], 1.0)["adopted"] is None  # too few calls to tell
    assert compare_models(shipped, eager, clips, 1.0)["worse"][0] == "clean"


def test_swapped_labels_stop_a_site_before_it_joins(clips):
    SiteData(clips).check_before_joining(None)
    swapped = LIES["flipped"].spoil(clips)
    with pytest.raises(StegvoxError, match=r"labels look swapped.*--trust-data"):
        SiteData(swapped).check_before_joining(None)
    SiteData(swapped, trusted=True).check_before_joining(None)
    with pytest.raises(StegvoxError, match=r"site-3: .*labels look swapped"):
        stegvox.simulate([clips, clips, swapped], model="tiny")


def test_a_few_embedded_calls_are_named_and_left_out_and_many_stop_the_site(calls, tmp_path, caplog):
    def embed(number):
        stego = stegvox.embed(calls / f"call-{number:02}.g729", method="cnv-substitute", rate=0.5, key="k")
        stegvox.write_stream(stego, tmp_path / f"call-{number:02}.g729", force=True)

    for number in range(6):
        (tmp_path / f"call-{number:02}.g729").write_bytes((calls / f"call-{number:02}.g729").read_bytes())
    (tmp_path / "notes.txt").write_text("From the old gateway.")
    embed(2)
    SiteData(tmp_path).check_before_joining(None)
    assert "left out 1 clean sources that look embedded, such as call-02.g729" in caplog.text
    embed(4)
    with pytest.raises(StegvoxError, match="2 of its 6 clean sources look embedded"):
        SiteData(tmp_path).check_before_joining(None)

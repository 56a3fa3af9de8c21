import json
import pickle

import numpy as np
import pytest
import safetensors.numpy
from scipy.stats import binomtest, mannwhitneyu

import stegvox
from stegvox.core.errors import StegvoxError
from stegvox.data.clips import Clips, join
from stegvox.detect.learner import Learner
from stegvox.detect.metrics import measure, wilson_interval
from stegvox.detect.schedule import Schedule


def interrupt_epoch(monkeypatch, number):
    train_epoch, calls = Learner.train_on, []

    def interrupted(*arguments, **options):
        calls.append(None)
        if len(calls) == number:
            raise KeyboardInterrupt
        return train_epoch(*arguments, **options)

    monkeypatch.setattr(Learner, "train_on", interrupted)
    return calls


def assert_same_weights(one, other):
    assert all(np.array_equal(one.weights[name], other.weights[name]) for name in one.weights)


def test_an_interrupted_run_resumes_to_the_same_weights(easy_clips, tmp_path, monkeypatch):
    clips, options = easy_clips[::5], {"model": "drcm", "epochs": 3}
    unbroken = stegvox.train(clips, **options)
    calls = interrupt_epoch(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        stegvox.train(clips, out=tmp_path / "model", **options)
    with pytest.raises(StegvoxError, match="other data or options"):
        stegvox.train(clips, out=tmp_path / "model", seed=1, **options)
    stegvox.train(clips, out=tmp_path / "model", **options)
    assert len(calls) == 4
    assert [file.name for file in tmp_path.iterdir()] == ["model"]
    resumed = stegvox.load_detector(tmp_path / "model")
    assert_same_weights(resumed, unbroken)
    assert resumed.training["data"]["methods"] == ["cnv-substitute"]
    assert len(resumed.training["losses"]) == 3


def test_pretraining_resumes_to_the_same_weights_and_calibrates(speech_file, tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / f"{name}.wav").write_bytes(speech_file.read_bytes())
    speakers, options = [tmp_path / "a.wav", tmp_path / "b.wav"], {"rounds": 2, "covers": 10}
    unbroken = stegvox.pretrain(speakers, out=tmp_path / "unbroken", **options)
    interrupt_epoch(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        stegvox.pretrain(speakers, out=tmp_path / "resumed", **options)
    assert_same_weights(stegvox.pretrain(speakers, out=tmp_path / "resumed", **options), unbroken)
    assert len(unbroken.calibration.responsive_channels) == unbroken.shape.channels == 16


def test_the_schedule_halves_the_rate_then_stops():
    schedule = Schedule(1.0)
    bests = [schedule.record(loss, 0) for loss in (3, 2, 2.5, 2.1)]
    assert (bests, schedule.learning_rate, schedule.finished) == ([True, True, False, False], 0.5, False)
    for loss in (2, 2.2):
        schedule.record(loss, 0)
    assert (schedule.finished, schedule.best_epoch) == (True, 2)


def test_foreign_and_newer_model_files_are_refused(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps({"weights": [1]}))
    header = {"stegvox": json.dumps({"format": "model", "version": 99})}
    safetensors.numpy.save_file({}, tmp_path / "newer", header)
    with pytest.raises(StegvoxError, match="not a stegvox model"):
        stegvox.load_detector(tmp_path / "pickle")
    with pytest.raises(StegvoxError, match="upgrade stegvox"):
        stegvox.load_detector(tmp_path / "newer")


def labelled(sources, per_class):
    inputs = np.zeros((per_class, 1, 15), np.int16)
    return join(
        [
            Clips.alike(inputs, source=str(n), method=method)
            for n in range(sources)
            for method in ("cover", "cnv")
        ]
    )


def test_the_figures_match_their_definitions():
    clips = labelled(20, 25)
    stego = clips.is_stego
    log_odds = np.round(np.random.default_rng(0).normal(size=len(clips)) + 1.5 * stego - 0.5, 1)  # with ties
    metrics = measure(log_odds, clips)
    assert metrics.fpr == pytest.approx(np.mean(log_odds[~stego] > 0))
    assert metrics.fnr == pytest.approx(np.mean(log_odds[stego] <= 0))
    assert metrics.accuracy == pytest.approx(1 - (metrics.fpr + metrics.fnr) / 2)
    assert metrics.auc == pytest.approx(mannwhitneyu(log_odds[stego], log_odds[~stego]).statistic / 500**2)
    assert wilson_interval(0.03, 100) == pytest.approx(
        tuple(binomtest(3, 100).proportion_ci(method="wilson"))
    )


def test_errors_that_cluster_by_speaker_widen_the_interval():
    clips = labelled(20, 25)
    wrong = np.isin(clips.sources, ["0", "1", "2", "3"])
    low, high = measure(np.where(clips.is_stego != wrong, 1.0, -1.0), clips).intervals["accuracy"]
    assert low < 0.7 < 0.9 < high  # 1,000 independent clips would give 0.77 to 0.82

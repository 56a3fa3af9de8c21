import csv
import json
import logging
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import stegvox
from stegvox.detect.models import network
from stegvox.study.document import to_markdown
from stegvox.study.fedspy import cell, grid, poisoning
from stegvox.study.fedspy.report import report
from stegvox.study.fedspy.results import Results, select
from stegvox.study.fedspy.speech import find_speech
from stegvox.study.fedspy.store import Store

DOCS = Path(__file__).parents[2] / "docs"
STORED = Path(__file__).parents[1] / "stored/study-1"
TINY = grid.Scale(pairs=120, test_pairs=30, max_epochs=2)
HOSTILE = "<b>|x"


@pytest.fixture(scope="module")
def corpus(calls, tmp_path_factory):
    """Two "languages": one with its own test folder, and one without."""
    folder, files = tmp_path_factory.mktemp("corpus"), sorted(calls.iterdir())
    for name, part in (("en/Train", files[:12]), ("en/test", files[12:15]), (HOSTILE, files[15:])):
        (folder / name).mkdir(parents=True)
        for file in part:
            shutil.copy(file, folder / name)
    (folder / "en/Train/README.txt").write_text("Read aloud.")
    return folder


def tiny_study(corpus, out):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grid, "MODELS", ("rnn-sm",))
        patch.setitem(grid.SIZES, "quick", grid.Size(TINY, TINY, (), (0.1, 1), (3, 4), 1))
        return stegvox.study_fedspy(corpus, out, size="quick")


@pytest.fixture(scope="module")
def study(corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    return out, tiny_study(corpus, out)


def test_every_experiment_is_reported_in_every_form(study):
    out, results = study
    assert {record.experiment for record in results.records} == set(grid.EXPERIMENTS) - {
        grid.TIMING,
        grid.POISONING,
    }
    assert [time["regime"] for time in results.detection_times] == ["FedSpy", "central"]
    assert (results.speakers, Results.read(out / "results.json")) == ([24, 6], results)
    with (out / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["accuracy"]) for row in rows] == pytest.approx(
        [record.percent("accuracy") for record in results.records], abs=0.01
    )
    page, text = (out / "report.html").read_text(), (out / "results.md").read_text()
    assert page.count("data:image/png") == len(list(out.glob("figures/*.png"))) == text.count("![") == 4
    assert "(86.70)" in page and "<b>" not in page and r"\<b\>\|x" in text


def test_a_repeated_study_trains_only_the_missing_cell_and_to_the_same_result(study, corpus, caplog):
    out, results = study
    moved = shutil.copytree(corpus, corpus.with_name("moved"))
    min((out / "cache/cells").iterdir()).unlink()
    with caplog.at_level(logging.INFO, "stegvox"):
        again = tiny_study(moved, out)
    assert any(message.startswith("1 of ") and "roughly" in message for message in caplog.messages)
    assert [record.networks for record in again.records] == [record.networks for record in results.records]


@pytest.mark.parametrize("scenario", ["methods", "keys", "languages", "amounts"])
def test_no_speaker_is_at_two_sites_or_in_the_test(study, corpus, scenario):
    store = Store(study[0] / "cache", find_speech(corpus))
    setting = grid.agency_settings(TINY, 2)[scenario]
    shares = cell.deal(setting, store, seed=0)
    groups = [set(clips.sources) for clips in (*shares, store.dataset(grid.Hiding(), 30, test=True))]
    assert sum(map(len, groups)) == len(set().union(*groups)) == 30
    assert [set(share.methods) for share in shares] == [{"cover", one.method} for one in setting.hidings]
    assert all(len({name[0] for name in group}) == 1 for group in groups[:4]) == (scenario == "languages")


def test_the_report_says_when_the_papers_claim_fails(study):
    def verdict(accuracies):
        records = []
        for record in select(study[1].records, experiment=grid.TABLES):
            tests = [record.networks[0]["tests"][0] | {"accuracy": accuracies.get(record.regime, 0.8)}]
            records.append(replace(record, networks=[record.networks[0] | {"tests": tests}]))
        tables = [block for block in report(replace(study[1], records=records)) if hasattr(block, "header")]
        return next(table for table in tables if "Holds" in table.header).rows[0][-1]

    assert verdict({"FedSpy": 0.883, "central": 0.9}) == "yes"
    assert verdict({"FedSpy": 0.881, "central": 0.9}) == "no"
    assert verdict({"FedSpy": 0.9, "central": 0.9, "FedSteg": 0.91}) == "no"


def test_the_published_page_is_generated_from_the_published_results():
    assert (DOCS / "results.md").read_text() == to_markdown(report(Results.read(DOCS / "results.json")))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing"], "is not a folder"),
        (["few"], "too few to hold some out"),
        (["few", "--only", "Tables, figures"], "no experiment is named 'figures'"),
        (["few", "--quick", "--full"], "choose one"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(cli, calls, tmp_path, arguments, cause):
    (tmp_path / "few").mkdir()
    shutil.copy(min(calls.iterdir()), tmp_path / "few")
    assert cause in cli("study", "fedspy", *arguments, "--out", "out", status=2, cwd=tmp_path).stderr
    assert not (tmp_path / "out").exists()


def test_a_liar_ruins_a_run_without_defences_and_leaves_no_site_worse_with_them(
    corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr(poisoning, "MODEL_NAME", "fcem")
    monkeypatch.setattr(poisoning, "METHODS", ("cnv-substitute",))
    store, outcomes = Store(tmp_path, find_speech(corpus)), []
    for defences in (False, True):
        trial = poisoning.run_trial(poisoning.Trial(4, 1, True, "reversed", defences, 480, 60, 3, 0), store)
        outcomes.append(store.load(trial)[0])
    bare, defended = outcomes
    assert bare["federated"]["accuracy"] < bare["start"]["accuracy"] - 0.1
    assert defended["adopted"] == [False] * 3


def test_results_and_a_cell_of_release_0_2_still_open(calls, tmp_path, monkeypatch):
    monkeypatch.setitem(network._BUILT_IN, "tiny", "tests.federate.tiny:Tiny")
    results = Results.read(STORED / "results.json")
    assert (results.poisoning, [record.clients for record in results.records]) == ([], [3])
    assert "3 sites" in to_markdown(report(results))

    for call in calls.iterdir():
        shutil.copy(call, (tmp_path / "en").mkdir(exist_ok=True) or tmp_path / "en")
    shutil.copytree(STORED / "cells", tmp_path / "out/cache/cells")
    monkeypatch.setattr(grid, "MODELS", ("tiny",))
    monkeypatch.setitem(grid.SIZES, "quick", grid.Size(TINY, TINY, (), (0.1,), (3,), 1))
    again = stegvox.study_fedspy(
        tmp_path / "en", tmp_path / "out", size="quick", only=["clients"], force=True
    )
    assert again.records == results.records
    assert not (tmp_path / "out/cache/data").exists()  # nothing was trained


def test_the_full_study_is_the_papers_grid():
    cells = grid.plan_cells(grid.SIZES["full"], 2, 0)[grid.RATES]
    assert len(set(cells)) == 4 * 4 * 10
    assert {(one.setting.pairs, one.setting.test_pairs) for one in cells} == {(20_000, 5_000)}


def test_results_without_their_cache_are_replaced_only_by_force(corpus, tmp_path):
    (tmp_path / "results.json").write_text(json.dumps({"version": 3}))
    with pytest.raises(stegvox.StegvoxError, match="--force"):
        stegvox.study_fedspy(corpus, tmp_path)
    with pytest.raises(stegvox.StegvoxError, match="upgrade"):
        Results.read(tmp_path / "results.json")

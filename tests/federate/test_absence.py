"""Sites that go away: groups, `exclude` and `finish`."""

import random

import numpy as np
import pytest

from stegvox.core.errors import StegvoxError
from stegvox.detect.detector import load_detector
from stegvox.detect.metrics import evaluate
from stegvox.federate import control, coordinator
from stegvox.federate.attendance import GRACE_S, Attendance
from stegvox.federate.messages import Reply
from stegvox.federate.secure.scheme import SCHEMES
from tests.federate.helpers import same_weights, tiny_clips
from tests.federate.in_process import InProcess, make_kits

each_scheme = pytest.mark.parametrize("scheme", SCHEMES)


@pytest.fixture
def sums(monkeypatch):
    """The sites in each sum that the coordinator opens."""
    opened, decrypt = [], coordinator.decrypt

    def watched(*arguments, members, **options):
        total = decrypt(*arguments, members=members, **options)
        opened.append(frozenset(members))
        return total

    monkeypatch.setattr(coordinator, "decrypt", watched)
    return opened


def leaves(federation, site, when):
    def before_answer(_, request):
        if when(request):
            federation.away.add(site)

    federation.before_answer = before_answer


@pytest.mark.parametrize("seed", range(3))
def test_nine_sites_finish_though_one_is_killed_at_a_random_moment(tmp_path, sums, seed):
    chance, federation = random.Random(seed), InProcess(make_kits(tmp_path, 9, groups=3)).begin(rounds=3)
    victim, moment = chance.choice([*federation.sites]), chance.randint(1, 8)
    leaves(federation, victim, lambda request: request.sequence >= moment)
    progress = federation.serve()
    assert (progress.state, [*progress.absent]) == ("finished", [victim])
    assert progress.adopted_by == [site for site in federation.sites if site != victim]
    assert evaluate(federation.model(progress.adopted_by[0]), tiny_clips(99)).auc > 0.95

    groups = {frozenset(range(first, first + 3)) for first in (1, 4, 7)}
    assert set(sums) <= groups and len(sums) == 3 * 7 - max(8 - moment, 0)
    for site in federation.sites.values():
        assert {len(entry["summed_with"]) for entry in site.ledger.sent() if entry["bytes"]} <= {3}


def test_a_group_that_comes_late_is_counted_and_a_site_that_missed_the_end_gets_the_model(tmp_path):
    federation = InProcess(make_kits(tmp_path, 6, groups=2)).begin()

    def before_answer(_, request):
        federation.away = {"s4"} if request.round < 2 else {"s0"} if request.step == "finish" else set()

    federation.before_answer = before_answer
    assert federation.serve().state == "finished"
    steps = [(entry["round"], entry["step"]) for entry in federation.sites["s4"].ledger.sent()]
    assert steps[:2] == [(3, "census"), (3, "update")]
    assert federation.run.facts["training_clips"] == 6 * 90
    assert not federation.model("s0").exists()
    federation.before_answer, federation.away = lambda *_: None, set()
    federation.answers()
    assert federation.model("s0").read_bytes() == federation.model("s1").read_bytes()


@each_scheme
def test_the_run_goes_on_only_when_every_other_site_has_excluded_the_absent_one(tmp_path, sums, scheme):
    federation = InProcess(make_kits(tmp_path, 4, scheme)).begin(rounds=2)
    leaves(federation, "s3", lambda request: request.round == 2)
    for site in ("s0", "s1", "s2"):
        error = federation.serve().error
        assert "site s3: away" in error and "federate exclude" in error and "federate finish" in error
        others = control.exclude(federation.kits[site].folder, " S3")
    assert (others, set(sums)) == (["s0", "s1"], {frozenset({1, 2, 3, 4})})
    progress = federation.serve()
    assert (progress.state, progress.excluded, len(progress.losses)) == ("finished", ["s3"], 2)
    assert sums[-1] == {1, 2, 3}
    assert load_detector(federation.model("s0")).training["training_clips"] == 3 * 90


def test_both_schemes_give_the_same_model_with_groups_and_an_absence(tmp_path):
    weights = []
    for scheme in SCHEMES:
        federation = InProcess(make_kits(tmp_path / scheme, 6, scheme, groups=2)).begin(rounds=1)
        leaves(federation, "s1", lambda request: request.step == "update")
        federation.serve()
        weights.append(federation.run.best)
    assert np.array_equal(*weights)


@pytest.mark.parametrize(
    ("sites", "groups", "at", "site", "cause"),
    [
        (3, 1, 1, "s2", "fewer than 3 sites; the coordinator can `finish`"),
        (6, 2, 1, "s2", "its group sits out"),
        (8, 2, 1, "s7", "only the other sites in its sum"),
        (4, 1, 0, "s2", "only the other sites in its sum"),
        (4, 1, 1, "s0", "only the other sites in its sum"),
        (4, 1, 1, "west", "no site is named 'west'"),
    ],
)
def test_an_exclusion_that_cannot_work_is_refused(tmp_path, sites, groups, at, site, cause):
    with pytest.raises(StegvoxError, match=cause):
        control.exclude(make_kits(tmp_path, sites, groups=groups)[at].folder, site)
    assert not list(tmp_path.rglob("excluded.json"))


def test_one_site_cannot_exclude_the_others(tmp_path):
    party = make_kits(tmp_path, 5)[0].party
    assert not party.agreed_exclusions({"s0": ["s1", "s2", "s3", "s4"]}, [])
    assert not party.agreed_exclusions({"s0": ["s3", "s4"], "s1": ["s3", "s4"], "s2": ["s3"]}, [])
    assert party.agreed_exclusions({site: ["s3", "s4"] for site in ("s0", "s1", "s2")}, []) == {"s3", "s4"}


def test_the_command_says_what_an_exclusion_reveals_and_can_take_it_back(tmp_path, cli):
    kit = make_kits(tmp_path, 4)[1].folder
    assert "s3's number of clips" in cli("federate", "exclude", kit, "s3").stdout
    control.exclude(kit, "s3", undo=True)
    assert (kit / "excluded.json").read_text() == "[]"


@pytest.mark.parametrize("serving", [True, False])
def test_finish_gives_the_best_round_so_far_as_a_usable_model(tmp_path, serving):
    federation = InProcess(make_kits(tmp_path / "stalled", 3)).begin()
    with pytest.raises(StegvoxError, match="no round yet"):
        control.finish(federation.own.folder)
    leaves(federation, "s1", lambda request: (request.round, request.step) == (3, "validate"))
    assert "exclude" not in federation.serve().error
    if serving:
        assert federation.serve(finish=True).adopted_by == ["s0", "s2"]
    detector = control.finish(federation.own.folder, out=tmp_path / "model")

    whole = InProcess(make_kits(tmp_path / "whole", 3)).begin(rounds=2)
    whole.serve()
    expected = load_detector(whole.model("s0"))
    assert same_weights(detector, expected)
    assert np.array_equal(load_detector(tmp_path / "model").calibration.tail, expected.calibration.tail)
    federation.serve()  # as after a restart
    federation.answers()
    assert same_weights(load_detector(federation.model("s0")), expected)


def test_the_model_of_a_run_that_finished_unattended_is_fetched_without_serve(tmp_path):
    federation = InProcess(make_kits(tmp_path, 3)).begin(rounds=1)
    federation.serve()
    kit, expected = federation.own.folder, load_detector(federation.model("s0"))
    assert same_weights(control.run(kit, model="tiny", rounds=1, out=tmp_path / "first"), expected)
    assert same_weights(control.run(kit, out=tmp_path / "again"), expected)
    with pytest.raises(StegvoxError, match="also an input"):
        control.run(kit, out=kit / "runs" / federation.run.id / "checkpoint.safetensors", force=True)


def test_each_wait_ends_and_names_its_cause():
    sites, groups = list("abcdef"), [tuple("abc"), tuple("def")]
    attendance, asked = Attendance(sites, 600, 0), dict.fromkeys(sites, 0)

    def given_up(now, replied, connected):
        attendance.observe(now, replied, connected, asked)
        return attendance.given_up(now, {site: Reply() for site in replied}, groups)

    assert given_up(10, "abde", "abdec") == given_up(300, "abde", "abdec") == {}  # no group is whole yet
    assert given_up(301, "abcde", "abcde") == {"f": f"away for over {GRACE_S:g} s"}
    assert given_up(302, "abcde", "abcdef") == {}
    assert "hung" in given_up(800, "abcde", "abcdef")["f"]
    attendance.begin_step(801)
    assert "hung" in given_up(802, "abcde", "abcdef")["f"]  # it is not waited for twice
    asked["f"] = 803
    assert given_up(804, "abcde", "abcdef") == {}

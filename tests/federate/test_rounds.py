"""The round logic, with the test standing between the coordinator and the sites."""

import contextlib
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stegvox.core.errors import StegvoxError
from stegvox.data.splits import split_validation
from stegvox.detect.learner import Learner
from stegvox.detect.training import epoch_seed
from stegvox.federate.coordinator import Coordinator
from stegvox.federate.errors import RefusalError
from stegvox.federate.joining import reply
from stegvox.federate.ledger import Ledger
from stegvox.federate.messages import FINISH, UPDATE, Reply, Request
from stegvox.federate.plan import Plan
from stegvox.federate.roster import deal
from stegvox.federate.run import DONE, Run
from stegvox.federate.secure.encoding import STATISTICS, UPDATES
from stegvox.federate.site import Site
from stegvox.federate.site_data import SiteData
from stegvox.federate.weights import to_network, to_vector
from tests.federate.helpers import FRAMES, tiny_clips, unequal_shares

ROSTER = ("north", "south", "east")
PLAN = Plan("rnn-sm", FRAMES, rounds=2, seed=3)


class Table:
    def __init__(self, folder, plan=PLAN, shares=None):
        self.folder, self.shares = folder, shares or unequal_shares(3)
        own, *self.parties = deal(ROSTER, "masks")
        Run.begin(plan).save(folder / "checkpoint")
        self.coordinator = Coordinator(own, folder / "checkpoint")
        self.received = []
        self.step()  # the census

    @property
    def run(self):
        return self.coordinator.run

    def ask(self, name, request, clips=None):
        """Each answer comes from a site that has just been restarted."""
        at = ROSTER.index(name)
        site = Site(
            self.parties[at], SiteData(clips or self.shares[at], trusted=True), Ledger(self.folder / name)
        )
        answer = Reply.from_bytes(reply(site, request.to_bytes()).to_bytes())
        if answer.refusal:
            raise StegvoxError(f"site {name}: {answer.refusal}")
        return answer

    def step(self):
        request = self.coordinator.request()
        self.received.append({name: self.ask(name, request) for name in ROSTER})
        self.coordinator.receive(self.received[-1])
        return request


@pytest.fixture
def table(tmp_path):
    return Table(tmp_path)


def plain_training(table, request):
    """Each site's weights after the first round, and its count, worked out in the open."""
    weights, counts = [], []
    for party, share in enumerate(table.shares, 1):
        training, _ = split_validation(share, seed=PLAN.seed)
        learner = Learner(to_network(PLAN, request.weights))
        learner.train_epoch(training, seed=epoch_seed(PLAN.seed, 1, 0, party), learning_rate=1e-3)
        weights.append(to_vector(learner.network).astype(np.float64))
        counts.append(len(training))
    return np.array(weights), np.array(counts)


def test_a_round_gives_the_mean_weighted_by_sample_count(table):
    weights, counts = plain_training(table, table.step())
    assert table.run.facts["training_clips"] == counts.sum()
    tolerance = 2 / UPDATES.scale
    assert np.abs(table.run.weights - np.average(weights, axis=0, weights=counts)).max() < tolerance
    assert np.abs(table.run.weights - weights.mean(axis=0)).max() > 50 * tolerance


def test_the_papers_precision_truncates_each_weighted_model_to_thousandths(tmp_path):
    table = Table(tmp_path, replace(PLAN, precision="paper"))
    weights, counts = plain_training(table, table.step())
    expected = np.trunc(weights * (counts / counts.sum() * 1000)[:, None]).sum(axis=0) / 1000
    assert table.run.weights == pytest.approx(expected, abs=1e-6)


def test_momentum_is_phased_in_from_the_third_round(tmp_path):
    paths = {}
    for momentum in (0, 0.6):
        table = Table(tmp_path / str(momentum), replace(PLAN, rounds=3, momentum=momentum))
        paths[momentum] = [table.step().weights for _ in range(5)] + [table.run.weights]
    *_, second, third = paths[0]
    assert np.array_equal(paths[0.6][-2], second)
    assert paths[0.6][-1] == pytest.approx(third + 0.2 * (third - second), abs=1e-6)
    assert np.abs(third - second).max() > 1e-4


def test_nothing_that_the_coordinator_receives_or_writes_holds_an_update_or_a_count(tmp_path):
    table = Table(tmp_path, shares=[tiny_clips(site, each=each) for site, each in enumerate((101, 127, 163))])
    request = table.step()
    weights, counts = plain_training(table, request)
    written = [(tmp_path / "checkpoint").read_bytes()]
    while table.run.step != DONE:
        table.step()
        written.append((tmp_path / "checkpoint").read_bytes())
    seen = b"".join([*written, *(one.share for shares in table.received for one in shares.values())])
    header = b"".join(file[8 : 8 + int.from_bytes(file[:8], "little")] for file in written)
    numbers = set(re.findall(rb"(?<![\w.-])\d+(?![\w.])", header))
    assert str(counts.sum()).encode() in numbers  # the search finds what is there
    assert table.run.weights[:4].tobytes() in seen
    for name, local, count, share in zip(ROSTER, weights, counts, table.shares, strict=True):
        update = local - request.weights
        encoded = UPDATES.encode(update, weight=count / counts.sum())
        for plain in (local.astype("<f4"), update.astype("<f4"), encoded.astype("<i4"), encoded):
            assert plain[:4].tobytes() not in seen
        assert (
            abs(np.corrcoef(np.frombuffer(table.received[1][name].share, "<i4")[: len(update)], update)[0, 1])
            < 0.04
        )
        for secret in (count, len(share)):
            assert str(secret).encode() not in numbers
            assert STATISTICS.encode_term([secret], sites=3).tobytes() not in seen
    assert all(len({len(one.share) for one in shares.values()}) == 1 for shares in table.received)


def test_a_restarted_site_repeats_its_share_without_training_again(table, monkeypatch):
    request = table.coordinator.request()
    share = table.ask("north", request)
    monkeypatch.delattr(Learner, "train_epoch")
    assert table.ask("north", request) == share


def test_a_share_does_not_leave_before_its_tag_is_on_disk(table, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device", "/secret/place")

    monkeypatch.setattr(Ledger, "record", full_disk)
    with pytest.raises(StegvoxError, match=r"^site north: it could not answer; its own log says why$"):
        table.ask("north", table.coordinator.request())


def test_a_replayed_round_is_refused(table):
    first = table.step()
    with pytest.raises(StegvoxError, match="site south: round 1 is a replay"):
        table.ask("south", replace(first, weights=first.weights * 2))
    table.step()
    for replayed in (first, replace(first, step="census", round=9)):
        with pytest.raises(StegvoxError, match=r"site south: round . is a replay"):
            table.ask("south", replayed)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"groups": (("north", "south", "west"),)}, "the roster is not the one in its kit"),
        ({"groups": (("north", "south"), ("east",))}, "the roster is not the one in its kit"),
        ({"excluded": ("east",)}, "has not agreed to go on without east"),
        (
            {"facts": {"totals": {"0": [10**6, 0]}, "learning_rate": 0.001}},
            "not the one that the sites summed",
        ),
        ({"plan": replace(PLAN, seed=4)}, "settings changed"),
        ({"run": "another"}, "no record of this run"),
        ({"run": "../../elsewhere", "step": "census"}, "malformed"),
        ({"step": "cat keys.json"}, "malformed"),
        ({"facts": {"totals": {}, "learning_rate": float("nan")}}, "malformed"),
        ({"weights": np.zeros(5, np.float32)}, "not the rnn-sm"),
        ({"run": "new", "step": "census", "plan": replace(PLAN, model="subprocess:Popen")}, "no model named"),
        ({"run": "new", "step": "census", "plan": replace(PLAN, clip_length=10**7)}, "same --seconds"),
    ],
)
def test_a_site_refuses(table, change, cause):
    with pytest.raises(StegvoxError, match=f"site north: .*{cause}"):
        table.ask("north", replace(table.coordinator.request(), **change))
    table.step()  # and no harm is done


def test_a_site_refuses_a_sum_of_two_even_if_its_operator_agreed(table):
    Ledger(table.folder / "north").set_consents(["east"])
    with pytest.raises(StegvoxError, match="at least 3 sites"):
        table.ask("north", replace(table.coordinator.request(), excluded=("east",)))


def test_a_site_refuses_to_go_on_with_other_data(table):
    with pytest.raises(StegvoxError, match="site east: its data"):
        table.ask("east", table.coordinator.request(), tiny_clips(9))


@pytest.mark.parametrize("where", ["loss", "weights"])
def test_a_nan_update_is_refused(table, monkeypatch, where):
    request = table.coordinator.request()
    if where == "loss":
        request = replace(request, weights=request.weights * np.nan)
    else:
        monkeypatch.setattr("stegvox.federate.steps.to_vector", lambda _: request.weights * np.nan)
    with pytest.raises(StegvoxError, match=r"site east: .*NaN"):
        table.ask("east", request)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("other model", "do not decrypt"),
        ("damaged", "east: its share is damaged"),
        ("missing", "east: .*missing"),
    ],
)
def test_faulty_shares_never_become_a_model(table, fault, cause):
    request, before = table.coordinator.request(), (table.folder / "checkpoint").read_bytes()
    shares = {name: table.ask(name, request) for name in ("north", "south")}
    if fault == "other model":
        shares["east"] = table.ask("east", replace(request, weights=np.nextafter(request.weights, 1)))
    elif fault == "damaged":
        shares["east"] = Reply(bytes(8) + table.ask("east", request).share[8:])
    with pytest.raises(StegvoxError, match=cause):
        table.coordinator.receive(shares)
    assert table.coordinator.request().tag == request.tag
    assert (table.folder / "checkpoint").read_bytes() == before


def test_the_run_stops_early_and_keeps_its_best_round(tmp_path):
    shares = unequal_shares(3)
    for number, share in enumerate(shares):  # labels that cannot be learnt
        share.inputs[:] = np.random.default_rng(number).permutation(share.inputs)
    table, models = Table(tmp_path, replace(PLAN, rounds=60), shares), []
    while table.run.step != FINISH:
        if table.step().step == UPDATE:
            models.append(table.run.weights)
    schedule = table.run.schedule
    assert schedule.best_epoch < schedule.epochs < 60
    assert np.array_equal(table.run.weights, models[schedule.best_epoch - 1])
    sums = [
        Learner(to_network(PLAN, table.run.weights)).validate(split_validation(share, seed=PLAN.seed)[1])
        for share in shares
    ]
    loss, _, clips = np.sum(sums, axis=0)
    assert schedule.losses[schedule.best_epoch - 1] == pytest.approx(loss / clips, abs=2e-3)


JSON = st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3)
EXAMPLE = Request("run", 2, (ROSTER,), (), PLAN, UPDATE, 1, np.ones(3, np.float32), {"learning_rate": 1e-3})


@given(value=JSON)
def test_a_changed_field_is_refused_or_changes_the_tag(value):
    header, body = EXAMPLE.to_bytes().split(b"\n", 1)
    fields = json.loads(header)
    assert Request.from_bytes(EXAMPLE.to_bytes()).tag == EXAMPLE.tag
    for name in fields:
        with contextlib.suppress(RefusalError):
            request = Request.from_bytes(json.dumps(fields | {name: value}).encode() + b"\n" + body)
            assert request.tag != EXAMPLE.tag or value == fields[name] or (name, value) == ("excluded", "")


def test_a_sites_words_cannot_steer_the_terminal():
    assert Reply.from_bytes(Reply(refusal="\x1b[2J\nno").to_bytes()).refusal == "[2Jno"
    assert Reply.from_bytes(b"[" * 10**6).refusal == "its reply is damaged"

"""A coordinator and three sites, as real processes on loopback. STEGVOX_LONG_TESTS=1 adds a long scenario."""

import functools
import itertools
import json
import os
import random
import signal
import socket
import ssl
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from stegvox.core.errors import StegvoxError
from stegvox.data.splits import split
from stegvox.detect.detector import load_detector
from stegvox.detect.metrics import evaluate
from stegvox.federate.control import run, status, stop
from stegvox.federate.simulation import simulate
from tests.federate.helpers import FRAMES, PATIENCE_S, Deployment, same_weights, unequal_shares, until

SHARES = unequal_shares(3)
NAMES = FIRST, SECOND, THIRD = ["no", "1", "inf"]  # which FLARE would read as a boolean and as numbers
SETTINGS = {"model": "rnn-sm", "seconds": FRAMES / 100, "seed": 5}

long = pytest.mark.skipif(not os.environ.get("STEGVOX_LONG_TESTS"), reason="set STEGVOX_LONG_TESTS=1")


@functools.cache
def simulated(rounds):
    return simulate(SHARES, model="rnn-sm", seed=5, rounds=rounds)


def options(**settings):
    return [text for name, value in (SETTINGS | settings).items() for text in (f"--{name}", value)]


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("federation"), SHARES, names=NAMES) as deployment:
        yield deployment


@pytest.fixture
def federation(deployment):
    """Every party is running, whatever the test before did."""
    for name in deployment.kits:
        if name not in deployment.processes:
            deployment.start(name)
    until(lambda: deployment.status()["connected"] == deployment.sites)
    return deployment


def freeze_mid_round(federation, site, *, after_round):
    """Suspend `site` at a moment when the others have answered a step, and it has not."""
    until(lambda: (now := federation.status())["state"] == "training" and now["round"] > after_round)
    federation.processes[site].send_signal(signal.SIGSTOP)
    time.sleep(1)
    return until(lambda: (now := federation.status())["waiting_for"] == [site] and now)


def repeats(federation, site):
    """How often the site sent a share again. No tag may have two shares, and no step two tags."""
    sent, shares, tags = federation.sent(site), defaultdict(set), defaultdict(set)
    for entry in sent:
        shares[entry["tag"]].add(entry["share_hash"])
        tags[entry["run"], entry["round"], entry["step"]].add(entry["tag"])
    assert {len(group) for group in (*shares.values(), *tags.values())} == {1}
    return len(sent) - len(shares)


def test_it_trains_the_same_model_as_simulate_and_every_site_gets_it(federation, cli, tmp_path):
    result = cli("federate", "run", federation.coordinator, *options(rounds=3, out=tmp_path / "model"))
    assert result.stderr.count("validation loss") == 3
    model, expected = load_detector(tmp_path / "model"), simulated(3)
    assert same_weights(model, expected)
    assert (model.calibration.shoulder == expected.calibration.shoulder).all()
    correct = 0
    for site in federation.sites:
        facts = status(federation.kits[site])
        assert Path(facts["model"]).read_bytes() == (tmp_path / "model").read_bytes()
        correct += facts["comparison"]["start"]["accuracy"] * facts["comparison"]["start"]["clips"]
        updates = [entry for entry in federation.sent(site) if entry["step"] == "update"]
        assert [entry["round"] for entry in updates if entry["run"] == facts["run"]] == [1, 2, 3]
        assert updates[-1]["bytes"] == 4 * sum(weight.size for weight in model.weights.values()) + 48
    assert correct == pytest.approx(model.training["start_accuracy"] * model.training["validation_clips"])
    assert "start -> federated" in cli("federate", "status", federation.kits[FIRST]).stdout


def test_the_coordinators_port_is_the_only_one_in_use(federation):
    address = ("127.0.0.1", federation.port)
    for name, process in federation.processes.items():
        sockets = psutil.Process(process.pid).net_connections()
        assert {one.laddr if name == "coordinator" else one.raddr for one in sockets} == {address}


def test_a_run_resumes_by_itself_after_a_site_and_then_the_coordinator_are_killed(federation):
    federation.spawn("run", "run", federation.coordinator, *options(rounds=16))
    first = freeze_mid_round(federation, SECOND, after_round=1)
    federation.kill(SECOND)
    federation.start(SECOND)

    second = freeze_mid_round(federation, THIRD, after_round=first["round"] + 1)
    federation.kill("coordinator")
    federation.processes[THIRD].send_signal(signal.SIGCONT)
    federation.start("coordinator")

    assert federation.exit_status("run") == 0, federation.log("run")
    federation.kill("run")
    assert f"resuming in round {second['round']}" in federation.log("coordinator")
    assert same_weights(load_detector(federation.status()["model"]), simulated(16))
    assert all(repeats(federation, site) >= 1 for site in (FIRST, SECOND))
    repeats(federation, THIRD)


def test_a_site_that_stays_away_ends_the_run_and_the_checkpoint_is_kept(federation):
    with ThreadPoolExecutor() as pool:
        following = pool.submit(run, federation.coordinator, rounds=16, **SETTINGS)
        frozen = freeze_mid_round(federation, THIRD, after_round=1)
        assert stop(federation.coordinator) == frozen["run"]
        with pytest.raises(StegvoxError, match="was stopped"):
            following.result(PATIENCE_S)
    federation.kill(THIRD)
    with pytest.raises(StegvoxError, match="unfinished and has other settings"):
        run(federation.coordinator, rounds=2)
    with pytest.raises(StegvoxError, match=f"round {frozen['round']}: site inf: away for over 1 s"):
        run(federation.coordinator, wait_s=1)
    assert stop(federation.coordinator) is None

    federation.start(THIRD)
    assert same_weights(run(federation.coordinator), simulated(16))
    assert federation.status()["run"] == frozen["run"]


def test_a_sites_refusal_ends_the_run_with_its_name_and_cause(federation, cli):
    result = cli("federate", "run", federation.coordinator, *options(seconds=3), status=2)
    assert "failed in round 1: site " in result.stderr
    assert "same --seconds" in result.stderr


def test_a_run_starts_from_a_model_and_each_site_compares_with_it(federation, tmp_path):
    start = simulate(SHARES, model="rnn-sm", seed=5, rounds=6, out=tmp_path / "start")
    assert (
        run(federation.coordinator, start=tmp_path / "start", rounds=1, seed=5).training["start"] == "start"
    )
    for site, share in zip(federation.sites, SHARES, strict=True):
        facts, (_, validation) = status(federation.kits[site]), split(share, [0.75, 0.25], seed=5)
        comparison, federated = facts["comparison"], Path(facts["model"]).with_name("declined.safetensors")
        assert (
            comparison["federated"]["auc"]
            == evaluate(federated if federated.exists() else facts["model"], validation).auc
        )
        assert comparison["start"]["auc"] == pytest.approx(evaluate(start, validation).auc, abs=0.02)


def test_a_kit_from_another_federation_is_refused_at_both_ends(federation, cli, tmp_path):
    other = Deployment(tmp_path, SHARES, port=federation.port).kits["site-1"]
    assert (
        "another federation" in cli("federate", "join", other, "--data", tmp_path / "site-1", status=2).stderr
    )

    def greeting(kit):  # from a client that does not check the coordinator
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if kit:
            context.load_cert_chain(kit / "startup/client.crt", kit / "startup/client.key")
        try:
            with context.wrap_socket(
                socket.create_connection(("127.0.0.1", federation.port), 60)
            ) as connection:
                connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
                return connection.recv(4)
        except (ssl.SSLError, ConnectionError):
            return b""

    assert [greeting(kit) for kit in (federation.kits[FIRST], other, None)] == [b"HTTP", b"", b""]


def stop_cleanly(federation, **signals):
    for name, number in signals.items():
        federation.processes[name].send_signal(number)
    for name in signals:
        assert federation.exit_status(name) == 0
        federation.kill(name)
        assert federation.log(name).endswith("Stopped.\n")
        assert "Traceback" not in federation.log(name)


def test_a_hostile_coordinator_gets_nothing(federation):
    stop_cleanly(federation, coordinator=signal.SIGINT)
    kit = federation.kits[FIRST]
    before = set(kit.rglob("*"))
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        arguments = federation.coordinator, FIRST, kit / "keys.json", decoy.getsockname()[1], FRAMES
        command = [sys.executable, Path(__file__).with_name("hostile_coordinator.py"), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
        assert result.returncode == 0, result.stderr
        decoy.settimeout(1)
        with pytest.raises(TimeoutError):
            decoy.accept()
    outcome = json.loads(result.stdout)
    assert list(outcome["commands"].values()) == ["a stegvox site takes no commands"] * 8
    assert "holds 'a file'" in federation.log(FIRST)
    assert "holds 'nvflare.private.admin_defs.Message'" in federation.log(FIRST)
    new_files = {path.name for path in set(kit.rglob("*")) - before if path.is_file()}
    assert new_files <= {"record.safetensors", "sent.jsonl"}

    causes = {
        "changed roster": "site no: the roster is not",
        "roster of two": "site no: the roster is not",
        "NaN update": "site no: its update holds NaN",
        "damaged share": "site no: its share is damaged",
        "replayed with another model": "site no: round 1 is a replay",
        "replayed round": "site no: round 1 is a replay",
        "different models": "the shares do not decrypt",
    }
    for step, error in outcome["steps"].items():
        assert causes.pop(step) in error if step in causes else error is None, (step, error)
    assert not causes


def test_the_parties_stop_cleanly(deployment):
    if not deployment.processes:
        deployment.start()
        until(lambda: deployment.status()["connected"] == deployment.sites)
    stop_cleanly(
        deployment, **dict(zip(deployment.processes, itertools.cycle([signal.SIGTERM, signal.SIGINT])))
    )


@long
def test_paillier_trains_the_same_model_though_parties_are_killed_at_random(tmp_path):
    chance = random.Random(0)
    with Deployment(tmp_path, SHARES, "paillier") as federation:
        federation.start()
        until(lambda: federation.status()["running"])
        federation.spawn("run", "run", federation.coordinator, *options(rounds=16))
        for at, victim in enumerate(chance.sample([*federation.kits] * 2, 10), 1):
            until(lambda at=at: federation.status()["round"] >= at)
            time.sleep(chance.uniform(0, 1))
            federation.kill(victim)
            federation.start(victim)
        assert federation.exit_status("run") == 0, federation.log("run")
        assert same_weights(load_detector(federation.status()["model"]), simulated(16))
        assert sum(repeats(federation, site) for site in federation.sites) > 0

"""Kits, checkpoints and records that release 0.2.0 wrote in round 3 of 4, which only North had answered.

Their keys were discarded, so the test deals new ones in that release's format.
"""

import json
import secrets
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from stegvox.core.errors import StegvoxError
from stegvox.detect.detector import load_detector
from stegvox.federate import control
from stegvox.federate.kit import load_kit
from stegvox.federate.secure.scheme import SCHEMES, generate_keys
from stegvox.federate.weights import to_network
from tests.federate.helpers import tiny_clips, unequal_shares
from tests.federate.in_process import InProcess

STORED = Path(__file__).parents[1] / "stored/federation-2"
NAMES = ("coordinator", "north", "south", "east")


def stored_kits(folder, scheme="masks"):
    shutil.copytree(STORED, folder, dirs_exist_ok=True)
    keys = generate_keys(scheme, 3, modulus_bits=256)
    exponents = [secrets.randbits(513) - 2**512 for _ in range(3)]
    for name, key, exponent in zip(NAMES, keys, [-sum(exponents), *exponents], strict=True):
        secret = key.secret if scheme == "masks" else exponent.to_bytes(66, signed=True)
        old = {
            "scheme": scheme,
            "party": key.party,
            "sites": 3,
            "public": key.public.hex(),
            "secret": secret.hex(),
        }
        (folder / name / "keys.json").write_text(
            json.dumps({"key": old, "census_secret": "ab" * 32 * bool(key.party)})
        )
    return [load_kit(folder / name) for name in NAMES]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_unfinished_run_resumes(tmp_path, scheme):
    federation = InProcess(stored_kits(tmp_path, scheme), unequal_shares(3))
    progress = federation.serve()
    assert (progress.state, len(progress.losses)) == ("finished", 4)
    assert progress.losses[:2] == pytest.approx([0.496383, 0.376518], abs=1e-6)
    assert progress.losses[3] < progress.losses[1]
    assert load_detector(federation.model("north")).calibration is not None
    sent = federation.sites["north"].ledger.sent()
    assert len({entry["tag"] for entry in sent}) == len(sent) > 6


def test_it_does_not_resume_with_other_data(tmp_path):
    federation = InProcess(stored_kits(tmp_path), [*unequal_shares(2), tiny_clips(7)])
    assert "site east: its data" in federation.serve().error


def test_a_run_whose_site_is_gone_yields_its_best_model(tmp_path):
    federation = InProcess(stored_kits(tmp_path), unequal_shares(3))
    federation.away = {"east"}
    assert federation.serve(finish=True).adopted_by == ["north", "south"]
    [checkpoint] = STORED.glob("coordinator/runs/*/checkpoint.safetensors")
    best = to_network(federation.run.plan, load_file(checkpoint)["best"]).weights()["table"]
    assert np.array_equal(control.finish(tmp_path / "coordinator").weights["table"], best)
    assert load_detector(federation.model("north")).calibration is not None  # on its own covers


def test_paillier_kits_of_that_release_cannot_exclude(tmp_path):
    with pytest.raises(StegvoxError, match="can only sum all sites"):
        control.exclude(stored_kits(tmp_path, "paillier")[1].folder, "east")

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from stegvox.core.archive import Format
from stegvox.core.errors import StegvoxError
from stegvox.hiding import model as model_files
from stegvox.hiding.model import load_hider
from stegvox.hiding.train import run
from stegvox.hiding.train.layers import Compander
from tests.hiding.keyed import hide, reveal

DESIGNS = ["clear", "robust", "paper"]


@pytest.fixture
def speech(voices, wav, tmp_path):
    (tmp_path / "speech").mkdir()
    (tmp_path / "speech/transcript.txt").write_text("not audio")
    wav("speech/a.flac", voices[0], 44_100)
    wav("speech/b.wav", np.column_stack([voices[1]] * 2))
    return tmp_path / "speech"


def test_the_compander_inverts():
    compander = Compander(256, (1, 2, 8, 64), level_power=0.2, loading=0.6)
    torch.manual_seed(0)
    torch.nn.init.normal_(compander.log_tilt)
    frames = torch.randn(2, 9, 256) * torch.rand(2, 9, 1) * torch.rand(256) ** 2
    torch.testing.assert_close(compander.expand(compander.compress(frames)), frames, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("design", DESIGNS)
def test_exported_graphs_match_the_networks_at_another_size(design):
    network = run.untrained(design)
    torch.manual_seed(0)
    for parameter in network.parameters():
        parameter.data += 0.003 * torch.randn_like(parameter)
    hider = run.export(network, design, {"design": design})
    for half, graph in zip(network.halves(), (hider.sender, hider.receiver), strict=True):
        inputs = {name: x if name == "mixing" else x[:, :23] / 2 for name, x in half.inputs.items()}
        inputs |= {name: inputs[name][..., :90] for name in inputs.keys() & {"mixing", "symbols"}}
        got = graph(**{name: x.squeeze(0).numpy() for name, x in inputs.items()})
        np.testing.assert_allclose(got, half.module(*inputs.values())[0].detach(), rtol=1e-2, atol=1e-3)


def test_an_interrupted_run_ends_like_an_unbroken_one(speech, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "_CHECKPOINT_STEPS", 2)
    whole = run.train_hider(speech, tmp_path / "whole", design="robust", steps=4)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run, "_validate", interrupt)
        run.train_hider(speech, tmp_path / "broken", design="robust", steps=4)
    assert not (tmp_path / "broken").exists()
    with pytest.raises(StegvoxError, match="other data or options"):
        run.train_hider(speech, tmp_path / "broken", design="robust", steps=5)
    with run._CHECKPOINT.read(checkpoint := tmp_path / "broken.checkpoint") as (arrays, facts):
        facts["run"]["speech"] = facts["run"].pop("sound")[::-1]  # as 0.2.0 left it
        run._CHECKPOINT.write(checkpoint, arrays, facts, force=True)
    steps_taken = []
    monkeypatch.setattr(
        run.Robust, "learning_rate", lambda s, p: steps_taken.append(p) or run.Design.learning_rate(s, p)
    )
    assert run.train_hider(speech, tmp_path / "broken", design="robust", steps=4).graphs == whole.graphs
    assert steps_taken == [0.5, 0.75]
    assert not (tmp_path / "broken.checkpoint").exists()


def test_a_users_own_model_hides_and_is_asked_for(speech, pair, tmp_path):
    model, carrier = tmp_path / "mine.safetensors", tmp_path / "carrier.wav"
    identity = run.train_hider(speech, model, steps=2).card.identity
    assert hide(*pair, carrier, model=model).secret_snr_db > 30
    for wrong in (None, "clear"):
        with pytest.raises(StegvoxError, match=f"pass the one with id {identity:08x}"):
            reveal(carrier, tmp_path / "back.wav", model=wrong)
    assert reveal(carrier, tmp_path / "back.wav", model=model).seconds == 4


def test_too_little_speech_is_refused(voices, wav, tmp_path):
    with pytest.raises(StegvoxError, match="too little sound"):
        run.train_hider(wav("short", voices[0][:16_000]), tmp_path / "model")


@pytest.mark.parametrize("design", DESIGNS)
def test_shipped_models_are_small_and_come_from_the_default_run(design):
    assert (
        Path(model_files.__file__).with_name("weights").joinpath(f"{design}.safetensors").stat().st_size < 5e6
    )
    assert load_hider(design).card.training["steps"] == run.untrained(design).default_steps


def test_bad_model_files_are_refused(tmp_path, monkeypatch):
    clear = load_hider("clear")
    shutil.copy(__file__, tmp_path / "text")
    with monkeypatch.context() as patch:
        patch.setattr(model_files, "FORMAT", Format("hiding model", 2))
        clear.save(tmp_path / "newer")
    clear.save(tmp_path / "damaged")
    content = bytearray((tmp_path / "damaged").read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "damaged").write_bytes(content)
    causes = {
        "text": "not a stegvox hiding model",
        "newer": "upgrade stegvox",
        "damaged": "is damaged",
        "absent": "no such model",
    }
    for name, cause in causes.items():
        with pytest.raises(StegvoxError, match=cause):
            load_hider(tmp_path / name)

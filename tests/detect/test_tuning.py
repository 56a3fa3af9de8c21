"""What a model finds and names after it is trained on a user's own method."""

import numpy as np
import pytest
import torch

import stegvox
from stegvox.data.clips import Clips, join
from stegvox.detect.export import export_detector
from stegvox.detect.models.network import Network
from stegvox.g729.frames import GB1, S1, Stream


def verdict(stream, model, tmp_path):
    stegvox.write_stream(stream, tmp_path / "call.g729", force=True)
    return next(stegvox.scan(tmp_path / "call.g729", model=model))


def test_a_tuned_model_keeps_finding_what_its_start_did(calls, prompts, tmp_path):
    clips = stegvox.build_dataset(sorted(calls.iterdir())[:20], methods=["cnv-substitute"], rates=[0.3])
    tuned = stegvox.train(clips, model="codecnet", start="codecnet", epochs=1)
    assert tuned.model == "codecnet"
    assert {"cnv", "cnv-substitute", "pms", "pms-fraction", "pulse-lsb"} <= set(tuned.finds)
    unseen = Stream.of_speech(prompts.fields[50_000:52_000])
    assert verdict(unseen, tuned, tmp_path).verdict == "clean"
    for method in ("cnv", "pms", "pulse-lsb", "overwrite:GA", "overwrite:L0"):
        stego = stegvox.embed(unseen, method=method, rate=1, key="k", seed=0)
        assert verdict(stego, tuned, tmp_path).verdict == "stego", method


class Watcher(Network):
    """A plug-in with four methods of its own, two of which it can see."""

    per_frame, fields, methods = True, ("GB1", "S1"), ("odd-gain", "idle", "odd-sign", "unseen")

    def __init__(self, clip_length):
        super().__init__(clip_length)
        self.scale = torch.nn.Parameter(torch.tensor([1.0, 0, 1, 0, 0]))

    def forward(self, inputs):
        return (inputs[..., [GB1, 1, S1, 1, 1]] % 2).float() * self.scale


def with_odd(fields, column):
    return fields | (np.arange(15) == column).astype(np.int16)


@pytest.mark.parametrize(("method", "column"), [("odd-gain", GB1), ("odd-sign", S1)])
def test_a_plug_ins_own_methods_are_tested_and_named(prompts, tmp_path, method, column):
    covers = prompts.fields[:40_000].reshape(-1, 100, 15)
    kinds = {
        "cover": covers,
        "odd-gain": with_odd(covers, GB1),
        "odd-sign": with_odd(covers, S1),
        "idle": covers,
    }
    clips = join([Clips.alike(inputs, source="a", method=name, rate=1) for name, inputs in kinds.items()])
    detector = export_detector(Watcher(100), "watcher", {}).calibrated_on(clips)
    detector.save(tmp_path / "model")
    assert stegvox.load_detector(tmp_path / "model").finds == ("odd-gain", "odd-sign")
    result = verdict(
        Stream.of_speech(with_odd(prompts.fields[50_000:51_000], column)), tmp_path / "model", tmp_path
    )
    assert (result.verdict, result.method) == ("stego", method)

"""The training loop, its checkpoints, and export to ONNX."""

import hashlib
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from stegvox.core.allocator import keep_freed_memory
from stegvox.core.archive import Arrays, Format, below, prefixed
from stegvox.core.checkpoint import Checkpoint
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths, as_paths, checkpoint_for
from stegvox.core.inference import trace
from stegvox.core.progress import log
from stegvox.hiding.model import Card, Hider
from stegvox.hiding.train.corpus import Corpus
from stegvox.hiding.train.design import Design, Half
from stegvox.hiding.train.modulo import Clear, Robust
from stegvox.hiding.train.paper import Paper

_DESIGNS: dict[str, type[Design]] = {"clear": Clear, "robust": Robust, "paper": Paper}
_BATCH, _CHECKPOINT_STEPS = 12, 250
_CHECKPOINT = Format("checkpoint of a hiding model", 1)


def train_hider(
    speech: Paths,
    out: PathLike,
    *,
    design: str = "clear",
    steps: int | None = None,
    seed: int = 0,
    force: bool = False,
) -> Hider:
    """Train a hider on files or folders of audio and write it to `out`.

    Progress is kept in `out`.checkpoint: called again with the same arguments, it goes on from there and
    ends with the same weights as an unbroken run.
    """
    speech = as_paths(speech)
    if design not in _DESIGNS:
        raise StegvoxError(f"{design}: is no design with networks to train; use {', '.join(_DESIGNS)}")
    steps = _DESIGNS[design].default_steps if steps is None else steps
    if steps < 1:
        raise StegvoxError(f"{steps} steps: train for at least one")
    kept_in = checkpoint_for(out, force=force, inputs=speech)
    corpus = Corpus(speech)
    digest = hashlib.sha256(corpus.training.tobytes()).hexdigest()[:16]
    run = {"design": design, "steps": steps, "seed": seed, "seconds": corpus.seconds, "sound": digest}

    keep_freed_memory()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = untrained(design, seed).to(device)
    optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)
    checkpoint = Checkpoint(_CHECKPOINT, kept_in, _as_kept(run, kept_in))
    done = checkpoint.resume(partial(_restore, network, optimiser)) or 0
    for step in range(done, steps):
        random = np.random.default_rng([seed, step])
        optimiser.param_groups[0]["lr"] = network.learning_rate(step / steps)
        loss, _ = network.loss(torch.from_numpy(corpus.clips(_BATCH, random)).to(device), random)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        if torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            optimiser.step()
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == steps:
            checkpoint.save(_state(network, optimiser), {"step": step + 1})
            log.info("step %d of %d: %s", step + 1, steps, _validate(network, corpus, device))

    hider = export(network.cpu(), str(out), run)
    hider.save(out, force=force)
    checkpoint.remove()
    return hider


def _as_kept(run: dict[str, Any], checkpoint: Path) -> dict[str, Any]:
    """0.2.0 decoded compressed speech a little differently, so its digest, `speech`, is taken on trust."""
    if checkpoint.exists():
        with _CHECKPOINT.read(checkpoint) as (_, facts):
            if "speech" in facts["run"]:
                return {name: run[name] for name in run.keys() - {"sound"}} | {
                    "speech": facts["run"]["speech"]
                }
    return run


def untrained(design: str, seed: int = 0) -> Design:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        return _DESIGNS[design]()


def export(network: Design, name: str, run: dict[str, Any]) -> Hider:
    sender, receiver = map(_to_onnx, network.eval().halves())
    card = Card(run["design"], zlib.crc32(sender + receiver), network.compensation(), run)
    return Hider(name, card, {"sender": sender, "receiver": receiver})


def _to_onnx(half: Half) -> bytes:
    axes = {name: {1: "frames"} for name in [*half.inputs, "output"]}
    if "mixing" in axes:
        axes["mixing"] = {1: "kept"}
        axes["symbols" if "symbols" in axes else "output"][2] = "kept"
    return trace(half.module, half.inputs, "output", axes)


def _validate(network: Design, corpus: Corpus, device: torch.device) -> str:
    figures = []
    with torch.no_grad():
        for batch in range(6):
            random = np.random.default_rng(batch)
            clips = torch.from_numpy(corpus.clips(_BATCH, random, held_out=True))
            figures.append(network.loss(clips.to(device), random)[1])
    return ", ".join(f"{name} {np.mean([f[name].item() for f in figures]):.3f}" for name in figures[0])


def _state(network: Design, optimiser: torch.optim.Adam) -> Arrays:
    arrays: Arrays = {}
    for name, weight in network.named_parameters():
        tensors = {"weight": weight.detach(), **optimiser.state.get(weight, {})}
        arrays |= prefixed(name, {key: tensor.cpu().numpy() for key, tensor in tensors.items()})
    return arrays


def _restore(network: Design, optimiser: torch.optim.Adam, arrays: Arrays, facts: dict[str, Any]) -> int:
    for name, weight in network.named_parameters():
        tensors = {
            key: torch.tensor(array, device=weight.device) for key, array in below(name, arrays).items()
        }
        weight.data.copy_(tensors.pop("weight"))
        optimiser.state[weight] = tensors
    log.info("Resuming after step %d", facts["step"])
    return int(facts["step"])

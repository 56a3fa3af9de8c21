"""The last stage of pretraining: how far to trust each channel in a steady sound.

Thresholds are set by one cover in a thousand, which short clips in small batches hardly show. So the rest of
the network is held still, and the trust is fitted to thousands of whole calls at once.
"""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from stegvox.core.frames import Mask
from stegvox.core.progress import track
from stegvox.core.simd import Floats
from stegvox.data.clips import MISSING, UNKNOWN_METHOD
from stegvox.data.signals import Random
from stegvox.data.tampering import tamper
from stegvox.data.varied import muted_cover
from stegvox.detect.codecnet_runner import INITIAL_NEUTRAL, INITIAL_TRUST
from stegvox.detect.detector import Detector
from stegvox.detect.excitation_features import STEADINESS, describe_subframes
from stegvox.detect.lessons import Syllabus
from stegvox.detect.models.network import Network
from stegvox.detect.steps import examine
from stegvox.detect.surveying import as_received
from stegvox.embedding.cover import Cover
from stegvox.g729.frames import FRAMES_PER_SECOND, Stream

_FRAMES, _STEPS, _LEAST_STEPS = 800, 32, 8
_CALLS_PER_COVER, _STEGO_EVERY, _COVERS_PER_MUTED = 5, 3, 5
_FALSE_ALARM_COST = 60.0  # in missed stego calls, where there are as many of those as clean ones
_SOFTNESS = 0.4  # of a threshold, in spreads of the clean calls
_ITERATIONS, _LEARNING_RATE, _WEIGHT_DECAY = 150, 0.04, 0.05
_RECURRING_GAINS, _FLOOR_DOUBT = (
    3,
    0.45,
)  # a feature of the steadiness, and log-odds of trust for each unit of it
_TRUST, _MUTED = 4, 5  # keep the random draws apart from the other stages'

# Evidence, steadiness and weight by step, and the channels that should find something.
Call = tuple[Floats, Floats, Floats, Mask]


def fit_trust(network: Network, detector: Detector, syllabus: Syllabus, covers: int, seed: int) -> None:
    """Change the trust of `network`, which `detector` is the export of."""
    trusting = {
        "trust.weight": 0 * detector.weights["trust.weight"],
        "trust.bias": np.full(detector.shape.channels, 9, np.float32),
    }
    detector = replace(detector, weights=detector.weights | trusting)
    calls = [
        call
        for index in track(range(_CALLS_PER_COVER * covers), "Weighing steady sounds")
        for call in _calls(
            detector, syllabus, index % _STEGO_EVERY == 0, np.random.default_rng([seed, _TRUST, index])
        )
    ]
    calls += [
        call
        for index in range(covers // _COVERS_PER_MUTED)
        for call in _muted_calls(detector, syllabus, np.random.default_rng([seed, _MUTED, index]))
    ]
    evidence, steadiness, weights, is_own = (
        torch.from_numpy(np.stack(one)) for one in zip(*calls, strict=True)
    )
    fitted = _fit(evidence, steadiness, weights, is_own, network)
    network.load_weights(network.weights() | fitted)
    doubt_the_floor(network)


def doubt_the_floor(network: Network) -> None:
    """With its gains stuck at their floor, real equipment has habits that no cover here imitates.

    They look like changed pulses, so there only the codewords of the spectrum count in full.
    """
    weights, is_doubted = (
        network.weights(),
        ["L2" not in channel.fields and "L3" not in channel.fields for channel in network.channels()],
    )
    weights["trust.weight"][is_doubted, _RECURRING_GAINS] -= _FLOOR_DOUBT
    network.load_weights(weights)


def _calls(detector: Detector, syllabus: Syllabus, with_stego: bool, random: Random) -> list[Call]:
    cover, unsent = syllabus.cover(_FRAMES, random)
    return _versions(detector, cover, unsent, syllabus.draw(cover, random) if with_stego else {}, random)


def _muted_calls(detector: Detector, syllabus: Syllabus, random: Random) -> list[Call]:
    rates = {str(random.choice(["pulse-lsb", "pulse-lsb", "silence", "C", "S"])): random.uniform(0.6, 1)}
    return _versions(
        detector, muted_cover(syllabus.corpus, _FRAMES, random), np.zeros(_FRAMES, bool), rates, random
    )


def _versions(
    detector: Detector, cover: Cover, unsent: Mask, rates: dict[str, float], random: Random
) -> list[Call]:
    versions = [(cover.stream.fields, set[str]())]
    if rates:
        fields, marks = tamper(cover, rates, random)
        changed = {name for name, carrying in marks.items() if carrying.any()}
        versions += [(fields, changed | {UNKNOWN_METHOD})] * bool(changed)
    calls = []
    for fields, changed in versions:
        stream = as_received(fields, unsent, random)
        if (count := len(steps := examine(detector, stream))) >= _LEAST_STEPS:
            padding, middles = (
                ((0, _STEPS - count), (0, 0)),
                (steps.starts + steps.ends) * FRAMES_PER_SECOND / 2,
            )
            weights = np.pad(np.full((count, 1), 1 / count, np.float32), padding)
            steadiness = np.pad(_steadiness(stream, middles.astype(int)), padding)
            calls.append(
                (
                    np.pad(steps.evidence, padding),
                    steadiness,
                    weights,
                    np.isin(detector.shape.channel_names, list(changed)),
                )
            )
    return calls


def _steadiness(stream: Stream, frames: NDArray[np.intp]) -> Floats:
    """At the speech frame nearest after each of `frames`."""
    speech = np.flatnonzero(stream.is_speech)
    along = describe_subframes(np.where(stream.is_speech[:, None], stream.fields, np.int16(MISSING))[None])[
        -1
    ]
    return along.reshape(-1, STEADINESS).take(speech.take(speech.searchsorted(frames), mode="clip"), axis=0)


def _fit(
    evidence: Tensor, steadiness: Tensor, weights: Tensor, is_own: Tensor, network: Network
) -> dict[str, Floats]:
    names, is_clean = ("trust.weight", "trust.bias", "neutral"), ~is_own.any(dim=1)
    matrix, bias, neutral = (torch.tensor(network.weights()[name], requires_grad=True) for name in names)

    def means() -> Tensor:
        trust, centre = (steadiness @ matrix.T + bias + INITIAL_TRUST).sigmoid(), neutral + INITIAL_NEUTRAL
        return centre + (trust * (evidence - centre) * weights).sum(dim=1)

    median, shoulder, far = means()[is_clean].detach().quantile(torch.tensor([0.5, 0.9, 0.99]), dim=0)
    thresholds, softness = far.clone().requires_grad_(), _SOFTNESS * (shoulder - median) / 1.28
    optimiser = torch.optim.AdamW([matrix], weight_decay=_WEIGHT_DECAY)
    optimiser.add_param_group({"params": [bias, neutral, thresholds], "weight_decay": 0})
    for iteration in range(_ITERATIONS):
        for group in optimiser.param_groups:
            group["lr"] = _LEARNING_RATE * (1 - iteration / _ITERATIONS)
        margins = (means() - thresholds) / softness
        misses = ((-margins).sigmoid() * is_own).sum(dim=0) / is_own.sum(dim=0).clamp(min=1)
        alarms = functional.softplus(margins[is_clean]).log1p().mean(dim=0)
        optimiser.zero_grad()
        torch.autograd.backward((misses + _FALSE_ALARM_COST * alarms).sum())
        optimiser.step()
    return {
        name: weight.detach().numpy() for name, weight in zip(names, (matrix, bias, neutral), strict=True)
    }

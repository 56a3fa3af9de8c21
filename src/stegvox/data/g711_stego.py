"""G.711 stego to train on, as varied as other people's tools make it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stegvox.core.frames import Fields, Mask
from stegvox.data.clips import MISSING, UNKNOWN_METHOD, Clips
from stegvox.data.signals import Random
from stegvox.g711.companding import CODE_OF, fields_of, law_of
from stegvox.g711.levels import FRAME_SAMPLES

METHODS = LSB, MATCHING, ZERO_SIGN = "g711-lsb", "g711-matching", "zero-sign"
_ZERO = 128
_TEXT = np.frombuffer(
    b"Letters drawn from a plain English sentence, such as this one, stand in for text.", "u1"
)


def embed_somehow(
    cover: Fields, method: str, rate: float, random: Random, *, plainly: bool = False
) -> Fields:
    """A row of samples with `method` in a share `rate` of them. `plainly` means scattered random bits."""
    carrying = random.random(len(cover), np.float32) < rate if plainly else _carrying(cover, rate, random)
    bits = _bits(len(cover), random, text=not plainly and random.random() < 0.15)
    levels, law = cover & 255, cover & 256
    wrong = (levels ^ bits) & carrying
    if method == LSB:
        return cover ^ wrong
    if method == ZERO_SIGN:
        return np.where(carrying & ((cover == _ZERO) | (cover == _ZERO - 1)), _ZERO - bits, cover)
    steps = wrong * (2 * _bits(len(cover), random) - 1)
    if method == MATCHING:
        if plainly or random.random() < 0.85:
            return np.asarray((levels + steps).clip(0, 255) | law)
        return fields_of((CODE_OF[cover] + steps).clip(0, 255), law_of(cover))  # on the byte as it is sent
    mask = random.choice([2, 3, 3, 4, 7, 15])  # any other method: more bits, or higher ones
    return cover ^ random.integers(16, size=len(cover), dtype=np.int16) & np.int16(mask) * carrying


def _bits(count: int, random: Random, *, text: bool = False) -> Fields:
    size = -(-count // 8)
    content = random.choice(_TEXT, size) if text else np.frombuffer(random.bytes(size), np.uint8)
    if text and random.random() < 0.2:  # a few bytes over and over
        content = np.tile(content[: random.integers(1, 20)] * (random.random() < 0.8), size)[:size]
    return np.unpackbits(content, count=count).astype(np.int16)


def _carrying(cover: Fields, rate: float, random: Random) -> Mask:
    """Mostly scattered. Some tools take whole packets or a fixed stride, and some keep out of silence."""
    draw, count = random.random(), len(cover)
    if draw < 0.1:
        carrying = np.repeat(random.random(count // 160 + 1) < rate, 160)[:count]
    elif draw < 0.18:
        carrying = np.arange(count) % round(1 / rate) == 0
    else:
        carrying = random.random(count, np.float32) < rate
    if (draw := random.random()) < 0.08:
        carrying &= np.abs((cover & 255) - 127.5) > 2 * random.integers(1, 12)
    elif draw < 0.2:
        sizes = np.abs((cover & 255) - 127.5).reshape(-1, FRAME_SAMPLES).mean(axis=1)
        carrying &= np.repeat(sizes > random.uniform(1, 16), FRAME_SAMPLES)
    return carrying


def rehearse_g711(covers: Clips, methods: Sequence[str], random: Random) -> list[Clips]:
    """The covers in turn, each under one of `methods`."""
    parts = []
    for turn, method in enumerate(methods):
        if len(own := covers[turn :: len(methods)]):
            rates = random.choice([0.2, 0.5, 1] if method == LSB else [1], len(own)).astype(np.float32)
            kind = method if method in METHODS else UNKNOWN_METHOD
            made = [
                embed_somehow(np.maximum(clip, 0).ravel(), kind, rate, random)
                for clip, rate in zip(own.inputs, rates, strict=True)
            ]
            inputs = np.where(own.inputs == MISSING, own.inputs, np.reshape(made, own.inputs.shape))
            carrying = (inputs != own.inputs).any(axis=2)
            labels = None if covers.carrying is None else carrying
            stego = replace(
                own, inputs=inputs, methods=np.full(len(own), method, object), rates=rates, carrying=labels
            )
            parts.append(stego[carrying.any(axis=1)])
    return parts

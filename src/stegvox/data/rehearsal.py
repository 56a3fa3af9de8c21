"""Stego made from a data set's own G.729 covers, for which there may be no audio."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stegvox.data.clips import MISSING, Clips
from stegvox.data.signals import Random
from stegvox.data.varied import embed_at_random
from stegvox.embedding.cover import Cover
from stegvox.g729.frames import Stream

_RATES = (0.3, 0.6, 1.0)


def rehearse_methods(covers: Clips, methods: Sequence[str], random: Random) -> list[Clips]:
    """The covers in turn, each under one of `methods`."""
    parts = []
    for turn, method in enumerate(methods):
        own = covers[turn :: len(methods)]
        if len(own):
            stream = Stream.of_speech(np.maximum(own.inputs, 0).reshape(-1, own.inputs.shape[2]))
            rates = random.choice(_RATES, len(own)).astype(np.float32)
            carrying = (random.random(own.inputs.shape[:2]) < rates[:, None]) & (
                own.inputs[..., 0] != MISSING
            )
            fields = embed_at_random(Cover(stream).as_speech("the covers"), method, carrying.ravel(), random)
            inputs = np.where(own.inputs == MISSING, own.inputs, fields.reshape(own.inputs.shape))
            labels = None if covers.carrying is None else carrying
            parts.append(
                replace(
                    own,
                    inputs=inputs,
                    methods=np.full(len(own), method, object),
                    rates=rates,
                    carrying=labels,
                )
            )
    return parts

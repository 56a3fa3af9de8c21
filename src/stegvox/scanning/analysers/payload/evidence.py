"""For each payload, the log likelihood ratio that it holds something other than its codec."""

from collections.abc import Callable

import numpy as np

from stegvox.scanning.analysers.payload import adpcm, frames, g711, g729, linear
from stegvox.scanning.analysers.payload.text import text_evidence
from stegvox.scanning.clues import Floats
from stegvox.scanning.voice import Voice

_BY_CODEC: dict[str, Callable[[Voice], Floats]] = {
    "g729": g729.evidence,
    **dict.fromkeys(("pcmu", "pcma"), g711.evidence),
    **dict.fromkeys(adpcm.CODECS, adpcm.evidence),
    **dict.fromkeys(linear.SAMPLE_BYTES, linear.evidence),
    **dict.fromkeys(frames.HEADER_BYTES, frames.evidence),
}
_TELLING = ("pcmu", "pcma", "g729", *adpcm.CODECS, *linear.SAMPLE_BYTES)


def has_evidence(voice: Voice) -> bool:
    """Whether one packet is enough to tell its codec from ciphertext."""
    return voice.codec in _TELLING and not voice.is_opaque and bool(voice.is_whole.mean() > 0.5)


def foreign_evidence(voice: Voice) -> Floats:
    is_known = voice.codec in _BY_CODEC and not voice.is_opaque
    evidence = _BY_CODEC[voice.codec](voice) if is_known else np.full(len(voice), -1.0)
    for rows, as_text in text_evidence(voice):
        evidence[rows] = np.maximum(evidence[rows], as_text)
    evidence[~voice.is_whole] = 0
    return evidence

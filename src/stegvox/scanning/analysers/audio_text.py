"""Plain text in the low bits of a PCM file's first samples, where public hiding tools put it."""

import math
import string
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stegvox.core.audio import read_blocks
from stegvox.core.frames import Bytes
from stegvox.detect.detector import Detector
from stegvox.scanning.analyser import Analyser, Examination, Finding, Segment, score_of
from stegvox.scanning.analysers.audio import audio_of
from stegvox.streams.track import Track

_SAMPLES, _NEARBY_BYTES, _SHOWN = 8192, 64, 40
_PADDING = ord("#")  # with which many tools fill the rest of the file
_BYTES = {"PCM_U8": 1, "PCM_S8": 1, "PCM_16": 2, "PCM_24": 3}
_SHARES = {
    string.ascii_lowercase: 0.3,
    "etaoinshrdl": 0.33,
    " ": 0.11,
    string.ascii_uppercase: 0.11,
    string.digits: 0.07,
    string.punctuation + "\t\r\n": 0.07,
    "".join(map(chr, range(256))): 0.001,
}
# The log-likelihood ratio of each byte, as text against fair bits.
_EVIDENCE = np.log(
    256
    * sum(
        np.bincount(list(map(ord, kind)), minlength=256) * share / len(kind)
        for kind, share in _SHARES.items()
    )
)


def analysers(model: Detector | None) -> list[Analyser]:
    return [AudioTextAnalyser()]


class AudioTextAnalyser:
    name, reads_payload, weight = "text", False, 0.05

    def applies(self, track: Track) -> bool:
        return track.audio is not None and audio_of(track).subtype in _BYTES

    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        audio = audio_of(track)
        width, opening = _BYTES[audio.subtype], next(read_blocks(audio.path), np.zeros((0, audio.channels)))
        samples = np.rint(opening[:_SAMPLES] * 2.0 ** (8 * width - 1)).astype("<i4")
        layouts = list(_layouts(samples, width)) if len(samples) >= 64 else []
        found = [
            (*_best_text(values, bits), method, where, len(values)) for values, bits, method, where in layouts
        ]
        if not found:
            return Examination()
        evidence, text, (start, stop), method, where, count = max(found)
        if (surprise := evidence - math.log(len(found))) < -math.log(false_alarm_rate):
            return Examination(surprise)
        shown = ascii(text[:_SHOWN].decode("latin-1"))
        seconds = len(samples) / audio.rate / count
        segment = Segment(start * seconds, stop * seconds, score_of(surprise))
        why = f"{where} spell the text {shown}"
        return Examination(surprise, (Finding(surprise, why, method, None, (segment,), recovered=text),))


def _layouts(samples: NDArray[np.int32], width: int) -> Iterator[tuple[Bytes, int, str, str]]:
    """The values that tools write into, how many low bits of each, the method's name and a description."""
    octets = np.ascontiguousarray(samples).view(np.uint8).reshape(*samples.shape, 4)[..., :width]
    places = [(octets[..., 0], "lsb", "its samples")]
    if samples.shape[1] > 1:
        places += [(octets[:, at, 0], "lsb", f"channel {at + 1}") for at in (0, 1)]
    if width > 1:
        places.append((octets, "byte-lsb", "its bytes"))
    for values, method, name in places:
        for bits in (1, 2, 4) if method == "lsb" else (1,):
            # `_best_text` needs a second alignment that takes the same parts of a sample in the same order.
            if values[0].size % (8 // bits) == 0:
                continue
            yield values.ravel(), bits, method, f"the lowest {f'{bits} ' * (bits > 1)}bits of {name}"


def _best_text(values: Bytes, bits: int) -> tuple[float, bytes, tuple[int, int]]:
    """The evidence of the best run of text, that text, and the values that it spans.

    Quiet sound has unfair bits, but they read alike at every alignment. So a byte counts for less where other
    alignments give it too, and the best alignment must lead the next by far.
    """
    per_byte, chance, best = 8 // bits, math.log(len(values)), []
    groups = sliding_window_view(values & (1 << bits) - 1, per_byte)[: len(values) // 8 * 8 - 8]
    moving = (values != np.roll(values, 8))[: len(groups)]  # as against a digital tone, whose bits repeat
    for order in (np.s_[:], np.s_[::-1]):
        texts = (groups @ (1 << bits * np.arange(per_byte, dtype=np.uint8))[order]).reshape(-1, per_byte)
        evidence = _evidence(texts)
        if bits == 1:
            evidence[(texts == _PADDING) & (np.roll(texts, 1, 0) == _PADDING) & moving.reshape(-1, 8)] = 1
        sums = np.pad(evidence, ((1, 0), (0, 0))).cumsum(0)
        gains = sums - np.minimum.accumulate(sums)
        (*_, second, first), scores = gains.max(0).argsort(), gains.max(0)
        stop = int(gains[:, first].argmax())
        start = int(sums[: stop + 1, first].argmin())
        lead = scores[first] - max(chance, 2.5 * scores[second] - chance) - math.log(2)
        best.append((float(lead), texts[start:stop, first].tobytes(), (start * per_byte, stop * per_byte)))
    return max(best)


def _evidence(texts: Bytes) -> NDArray[np.float64]:
    """For (bytes, alignments). A pair of bytes counts for text only once, since a tone's bits repeat."""
    places = texts + 256 * (np.arange(len(texts))[:, None] // _NEARBY_BYTES)
    everywhere = np.bincount(places.ravel())
    evidence = _EVIDENCE[texts]
    for column, own, text in zip(evidence.T, places.T, texts.T, strict=True):
        elsewhere = everywhere[own] - np.bincount(own)[own]
        column -= np.log(np.maximum((elsewhere - 2) * 256 / _NEARBY_BYTES / (texts.shape[1] - 1), 1))
        repeated = np.ones(len(text), bool)
        repeated[np.unique(text + 256 * np.roll(text, 1).astype(np.uint16), return_index=True)[1]] = False
        column[repeated] = column[repeated].clip(max=0)
    return np.asarray(evidence)

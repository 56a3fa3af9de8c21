"""Plain text in the low bits of a PCM file's first samples, where public hiding tools put it."""

import math
import string
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import read_blocks
from stegvox.core.frames import Bytes
from stegvox.detect.detector import Detector
from stegvox.scanning.analyser import Analyser, Examination, Finding, Segment, score_of
from stegvox.scanning.analysers.audio import audio_of
from stegvox.streams.track import Track

_SAMPLES, _SHOWN = 8192, 40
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
        for bits in (1, 2, 4):
            yield values.ravel(), bits, method, f"the lowest {f'{bits} ' * (bits > 1)}bits of {name}"


def _best_text(values: Bytes, bits: int) -> tuple[float, bytes, tuple[int, int]]:
    """The evidence of the best run of text, that text, and the values that it spans.

    Quiet sound has unfair bits, but they read alike at every alignment. So the evidence is the best
    alignment's lead over the next.
    """
    per_byte, best = 8 // bits, []
    for order in (np.s_[:], np.s_[::-1]):
        runs = []
        for offset in range(per_byte):
            groups = values[offset:][: (len(values) - offset) // per_byte * per_byte].reshape(-1, per_byte)
            text = ((groups & (1 << bits) - 1) @ (1 << bits * np.arange(per_byte))[order]).astype(np.uint8)
            score, start, stop = _best_run(text)
            runs.append((score, text[start:stop].tobytes(), (start * per_byte, stop * per_byte)))
        (second, *_), (score, run, span) = sorted(runs)[-2:]
        best.append((score - max(second, math.log(len(values))) - math.log(2), run, span))
    return max(best)


def _best_run(text: Bytes) -> tuple[float, int, int]:
    """A pair of bytes counts for text only once, since a tone's bits repeat."""
    fresh = np.zeros(len(text), bool)
    fresh[np.unique(text + 256 * np.roll(text, 1).astype(np.uint16), return_index=True)[1]] = True
    sums = np.append(0, np.where(fresh, _EVIDENCE[text], np.minimum(_EVIDENCE[text], 0)).cumsum())
    gains = sums - np.minimum.accumulate(sums)
    stop = int(gains.argmax())
    return float(gains[stop]), int(sums[: stop + 1].argmin()), stop

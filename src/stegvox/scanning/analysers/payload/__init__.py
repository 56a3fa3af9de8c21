"""Payloads that are not what they claim: text, ciphertext or another codec, throughout or here and there."""

import math
from collections.abc import Iterator

import numpy as np

from stegvox.capture.rtp import FIRST_DYNAMIC_TYPE
from stegvox.core.frames import Mask
from stegvox.detect.detector import Detector
from stegvox.scanning.analyser import Analyser, Examination
from stegvox.scanning.analysers.payload.evidence import foreign_evidence
from stegvox.scanning.clues import (
    WEIGHT,
    Clue,
    Floats,
    counted,
    examination_of,
    rule_surprise,
    strongest_stretch,
)
from stegvox.scanning.content import find_text, is_noise, quoted
from stegvox.scanning.voice import Voice
from stegvox.streams.recognition import BYTES_PER_TICK, UNKNOWN
from stegvox.streams.track import Track

_SHARES = (0.001, 0.01, 0.1, 0.9)  # of the packets in a stretch that are replaced
_MOST_EVIDENCE = 5.5  # of one packet: equipment has glitches
_PLAIN_EVIDENCE, _GLITCHES = 25.0, 6.0
_FIRST_PACKETS = 8  # may hold a buffer's old contents, or a call's earlier codec
_NOT_SPEECH = ("t140", "t140c", "red", "t38", "clearmode", "h224", "mp2t", "ttml+xml", "smpte336m")
_LEAST_PACKETS_PER_SECOND = 8  # real-time text sends three
_LEAST_TEXT_BYTES, _MAX_STRETCHES = 64, 50
_LEAST_RELABELLED = 25


def analysers(model: Detector | None) -> list[Analyser]:
    return [PayloadAnalyser()]


class PayloadAnalyser:
    name, reads_payload, weight = "payload", False, WEIGHT

    def applies(self, track: Track) -> bool:
        return track.flow is not None and len(track.voice) > 0 and track.codec not in _NOT_SPEECH

    def examine(self, track: Track, false_alarm_rate: float) -> Examination:
        voices = [Voice(passage) for passage in track.passages if not passage.is_echo]
        clues = [clue for voice in voices for check in (_replaced, _relabelled) for clue in check(voice)]
        return examination_of(track, clues, false_alarm_rate)


def _replaced(voice: Voice) -> Iterator[Clue]:
    evidence = foreign_evidence(voice)
    if not (evidence > 0).any():
        return
    if voice.codec == UNKNOWN and np.median(voice.gaps) > 1 / _LEAST_PACKETS_PER_SECOND:
        return
    # The packet analyser names late ones.
    evidence = np.where(voice.is_late | voice.is_sealed, 0, evidence)
    if not find_text(voice.contents(np.flatnonzero(evidence[:_FIRST_PACKETS] > 0))):
        evidence[:_FIRST_PACKETS] = evidence[:_FIRST_PACKETS].clip(max=1)
    surprise, is_replaced = _stretches(evidence)
    plain = _FIRST_PACKETS + np.flatnonzero(evidence[_FIRST_PACKETS:] > _PLAIN_EVIDENCE)
    if len(text := find_text(voice.contents(plain))) >= _LEAST_TEXT_BYTES:
        surprise, is_replaced[plain] = max(surprise, rule_surprise(8 * len(text))), True
    if surprise < 0:
        return
    rows = np.flatnonzero(is_replaced & voice.is_whole & ~voice.is_late & ~voice.is_sealed)
    if voice.may_encrypt and not voice.track.is_encrypted and _is_turn_to_srtp(voice, rows):
        return
    recovered = voice.contents(rows)
    is_random = is_noise(np.frombuffer(recovered, np.uint8))
    held = "text" if quoted(recovered) else "noise" if is_random else "data"
    claim = "speech" if voice.is_opaque else f"{voice.title} speech"
    claim = "ciphertext" if voice.track.is_encrypted else claim
    why = f"there is {held} instead of {claim} in {len(rows):,} of {counted(len(voice))}"
    yield Clue(surprise, why, "replace", "payload", voice.times[rows], recovered)


def _stretches(evidence: Floats) -> tuple[float, Mask]:
    """The surprise of the strongest stretch, and the replaced packets of all that stand out."""
    evidence, is_replaced, surprises = evidence.copy(), np.zeros(len(evidence), bool), list[float]()
    while len(surprises) < _MAX_STRETCHES:
        surprise, stretch, share = max(
            (_likeliest(evidence, share) for share in _SHARES), key=lambda one: one[0]
        )
        surprises.append(surprise - _GLITCHES)
        if surprises[-1] < 0:
            break
        is_replaced[stretch] |= evidence[stretch] > math.log((1 - share) / share)
        evidence[stretch] = -np.inf
    return surprises[0], is_replaced


def _likeliest(evidence: Floats, share: float) -> tuple[float, slice, float]:
    """The stretch that best fits this share of replaced packets, and its surprise."""
    odds = np.exp(evidence.clip(-30, _MOST_EVIDENCE - 0.85 * math.log(share)))  # a burst wins a tie
    return *strongest_stretch(np.log1p(share * (odds - 1))), share


def _is_turn_to_srtp(voice: Voice, rows: np.ndarray) -> bool:
    """Noise from some packet to the end, in a codec whose tags cannot be seen, where keys were agreed."""
    is_lasting = len(rows) > 0.6 * (len(voice) - rows[0]) and len(voice) - rows[-1] < _FIRST_PACKETS
    is_untagged = voice.codec in BYTES_PER_TICK and (voice.own_sizes == voice.sizes).all()
    return is_lasting and not is_untagged and not find_text(voice.contents(rows))


def _relabelled(voice: Voice) -> Iterator[Clue]:
    """A static payload type cannot be stale, as a dynamic one's SDP can."""
    for kind, name in voice.track.codecs.items():
        claimed = voice.flow.formats.get(kind)
        if name == voice.codec == "g729" and kind < FIRST_DYNAMIC_TYPE and claimed and claimed.name != name:
            times = voice.times[voice.rows["type"] == kind]
            if len(times) >= _LEAST_RELABELLED:
                why = f"{counted(len(times))} are labelled {claimed.name} but hold {voice.title}"
                yield Clue(rule_surprise(0), why, "replace", "codec", times)

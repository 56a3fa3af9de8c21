"""G.729's pitch parity bit (3.7.2), where the rest of the frame is speech."""

from collections.abc import Iterator

import numpy as np

from stegvox.g729.payload import fails_parity
from stegvox.scanning.analysers.payload import g729
from stegvox.scanning.clues import Clue, densest
from stegvox.scanning.content import bits_of, find_text
from stegvox.scanning.voice import Voice

_BIT_ERRORS, _LEAST_FAILURES = 0.004, 6  # of frames; a radio link lets some through


def clues(voice: Voice) -> Iterator[Clue]:
    if voice.codec != "g729" or voice.track.is_encrypted:
        return
    frames, owners = g729.frames_of(voice)
    if np.count_nonzero(failed := fails_parity(frames)) < _LEAST_FAILURES:
        return
    parities = frames[:, 3] >> 5 & 1
    if failed.mean() > 0.95 or parities.min() == parities.max():
        return  # an encoder that inverts the bit, or never sets it
    evidence = np.bincount(owners, g729.frame_evidence(frames), len(voice))
    is_speech = evidence[owners] < 0
    if is_speech[failed].mean() < 0.5:
        return  # the payloads were replaced
    surprise, chosen = densest(failed & is_speech, _BIT_ERRORS)
    why = f"the parity bit is wrong in {chosen.sum():,} frames that are otherwise speech"
    recovered = max((bits_of(parities), bits_of(failed)), key=lambda content: len(find_text(content)))
    yield Clue(surprise, why, "parity", "P0", voice.times[owners[chosen]], recovered)

"""The last bytes of payloads that may have any length: Opus's, and the tag of any SRTP packet.

They are as good as random, so ciphertext after them cannot be seen. Text and small numbers can.
"""

import math
import string
from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.core.frames import Bytes
from stegvox.scanning.clues import Clue, counted, densest, strongest_stretch
from stegvox.scanning.content import IS_PRINTABLE
from stegvox.scanning.voice import Voice
from stegvox.streams import opus

_WIDTHS, _SHARES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32), (0.004, 0.03, 0.15, 0.9)
_LEAST_IN_OPUS = 3  # its range coder rounds off the last bytes
_MOST_EVIDENCE, _SEARCH_COST = 16.0, 6.0
_SMALL, _HONEST_SMALL = 16, 0.15
_IS_PROSE = np.isin(np.arange(256), [*string.ascii_lowercase.encode(), ord(" ")])
# By a byte's value, the log likelihood ratio of any text and of prose against noise.
_AS_TEXT = np.where(IS_PRINTABLE, math.log(256 / IS_PRINTABLE.sum()), -30).astype(np.float32)
_AS_PROSE = np.where(_IS_PROSE, math.log(0.8 * 256 / 27), np.where(IS_PRINTABLE, -0.3, -30)).astype(
    np.float32
)


def clues(voice: Voice) -> Iterator[Clue]:
    is_judged = voice.is_whole & (voice.sizes > 8)
    if not voice.is_opaque:
        is_judged &= opus.padding(voice.flow.octets, voice.starts)[0] == 0
    rows, octets = np.flatnonzero(is_judged), voice.flow.octets
    words = octets.gather(voice.starts[rows] + voice.sizes[rows] - 8, "<u8")
    marks = 3 * words + octets.gather(voice.starts[rows], "<u8")
    firsts = np.sort(np.unique(marks, return_index=True)[1])  # silence and looped music repeat
    if len(rows := rows[firsts]) > 1:
        last = words[firsts].view(np.uint8).reshape(-1, 8)[:, ::-1]
        yield from list(_text(voice, rows, last)) or _small_numbers(voice, rows, last[:, 0])


def _text(voice: Voice, rows: Integers, last: Bytes) -> Iterator[Clue]:
    least = 1 if voice.track.is_encrypted else _LEAST_IN_OPUS
    as_prose, is_text = (
        np.logical_and.reduce(_IS_PROSE[last[:, :least]], axis=1),
        IS_PRINTABLE[last].cumprod(axis=1) > 0,
    )
    hints = ((as_prose, 1.2 * _IS_PROSE.mean() ** least), (is_text[:, 2], 0.07), (is_text[:, 7], 0.0006))
    is_hinted = as_prose.sum() > (expected := len(rows) * _IS_PROSE.mean() ** least) + 4 * expected**0.5 + 4
    if not is_hinted and max(densest(hits, share)[0] for hits, share in hints) < 0:
        return
    octets, ends = voice.flow.octets, voice.starts[rows] + voice.sizes[rows]
    tails = octets.rows((ends - _WIDTHS[-1]).clip(0), _WIDTHS[-1])[:, ::-1]
    is_all_text = IS_PRINTABLE[octets.rows(voice.starts[rows] + 2, 6)].all(axis=1) & is_text[:, 7]
    rows, tails = rows[~is_all_text], tails[~is_all_text]  # those are the payload analyser's
    sums = np.logaddexp(*(table[tails].cumsum(axis=1) for table in (_AS_TEXT, _AS_PROSE))) - math.log(2)
    odds = np.exp(sums.clip(max=_MOST_EVIDENCE), dtype=np.float64)
    surprise, stretch, width, share = max(
        (
            (*strongest_stretch(np.log1p(share * (odds[:, width - 1] - 1))), width, share)
            for width in _WIDTHS
            for share in _SHARES
            if width >= least
        ),
        key=lambda found: (round(found[0]), found[2]),
    )
    chosen = stretch.start + np.flatnonzero(odds[stretch, width - 1] > min((1 - share) / share, 5))
    recovered = tails[chosen, :width][:, ::-1].tobytes()
    if len(set(recovered)) > 8:
        why = f"about {counted(len(chosen))} end in text"
        yield Clue(surprise - _SEARCH_COST, why, "trailer", "trailer", voice.times[rows[chosen]], recovered)


def _small_numbers(voice: Voice, rows: Integers, last: Bytes) -> Iterator[Clue]:
    """A key's index or a nonce may stand there, but stays or counts up."""
    steps = np.diff(last)
    surprise, chosen = densest((last[1:] < _SMALL) & (last[:-1] < _SMALL) & (steps > 1), _HONEST_SMALL**2)
    if surprise > 0:
        times = voice.times[rows[1:]][np.flatnonzero(chosen)[0] : np.flatnonzero(chosen)[-1] + 1]
        why = f"{counted(len(times))} end in a small number that changes at random"
        yield Clue(surprise - _SEARCH_COST, why, "trailer", "trailer", times, last.tobytes())

"""Bytes after a payload's frames, or after an SRTP packet's tag."""

from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.g729.frames import SID_BYTES
from stegvox.scanning.analysers.packets import tails
from stegvox.scanning.analysers.packets.spare import LEAST_BITS, spare_clue
from stegvox.scanning.clues import Clue, counted, densest, rule_surprise
from stegvox.scanning.content import bits_of, is_regular
from stegvox.scanning.voice import Voice, usual
from stegvox.streams.framing import BROKEN
from stegvox.streams.recognition import BYTES_PER_TICK, TAG_BYTES

_TAG_BYTES = (*TAG_BYTES, 8)  # ZRTP's Skein, and GCM's short tag
_BLOCK_BYTES, _WORD_BYTES = 16, 4
_OF_WHOLE_FRAMES, _LEAST_NEEDLESS = ("g729", "gsm", "ilbc", "g723"), 25
_HONEST_CHANGES, _HONEST_LONGER = 0.05, 0.002
_LEAST_STEADY_BYTES = 16  # fewer may be silence


def clues(voice: Voice) -> Iterator[Clue]:
    if voice.track.is_encrypted and voice.codec in BYTES_PER_TICK:
        yield from _after_tags(voice)
    elif voice.is_opaque or voice.codec == "opus":
        if not voice.is_video:
            yield from list(tails.clues(voice)) or _longer_than_neighbours(voice)
    elif (voice.own_sizes != voice.sizes).any():
        yield from _after_frames(voice)
    elif voice.codec in ("dvi4", "lpc"):
        yield from _longer_than_neighbours(voice)


def _longer_than_neighbours(voice: Voice) -> Iterator[Clue]:
    """Single longer payloads, in a stream of one size. A codec that changes its rate keeps it for a while."""
    sizes, (common, share) = voice.sizes, usual(voice.sizes)
    if share < 0.7 or common < _LEAST_STEADY_BYTES + 10 * voice.track.is_encrypted:
        return
    is_single = (sizes[1:-1] > common) & (sizes[:-2] == common) & (sizes[2:] == common)
    is_single &= (voice.ticks[1:] == voice.usual_ticks) & (voice.ticks[:-1] == voice.usual_ticks)
    surprise, chosen = densest(is_single, _HONEST_LONGER)
    if surprise > 0 and is_single.sum() > 0.6 * (sizes > common).sum():
        rows = np.flatnonzero(chosen) + 1
        recovered = voice.flow.octets.join(voice.starts[rows] + common, sizes[rows] - common).tobytes()
        why = f"{counted(len(rows))} hold {len(recovered):,} bytes more than all their neighbours"
        yield Clue(surprise, why, "trailer", "trailer", voice.times[rows], recovered)


def _after_frames(voice: Voice) -> Iterator[Clue]:
    is_broken = voice.own_sizes == BROKEN
    spare = np.where(is_broken | ~voice.is_whole, 0, voice.sizes - voice.own_sizes)
    spare[voice.is_sealed] = 0
    count = np.count_nonzero(spare)
    is_ragged = usual(voice.own_sizes[spare > 0])[1] < 0.7 * usual(voice.sizes[spare > 0])[1]
    if not count or is_ragged or 3 * np.count_nonzero(is_broken) > count:
        return  # replaced payloads, some of which start like frames
    why = f"{{}} follow the frames of {counted(count)}"
    if voice.codec == "g729" and (spare[spare > 0] == SID_BYTES).all():
        why = f"{counted(count)} end in a silence descriptor that no silence follows, which makes {{}}"
    ends = voice.starts + voice.sizes
    found = list(spare_clue(voice.flow.octets, ends - spare, spare, voice.times, why, "trailer", "trailer"))
    yield from found or _in_lengths(voice, spare)
    if not found and voice.codec in _OF_WHOLE_FRAMES:
        yield from _needless(voice, spare)


def _needless(voice: Voice, spare: Integers) -> Iterator[Clue]:
    """Constant bytes that round nothing hold little, but may make a sensor drop the frames."""
    is_rounding = (spare < _WORD_BYTES) & (voice.sizes % 2 == 0) & (voice.own_sizes % _WORD_BYTES > 0)
    if len(rows := np.flatnonzero((spare > 0) & ~is_rounding)) >= _LEAST_NEEDLESS:
        why = f"{spare[rows].sum():,} needless bytes follow the frames of {counted(len(rows))}"
        yield Clue(rule_surprise(len(rows)), why, "trailer", "trailer", voice.times[rows])


def _in_lengths(voice: Voice, spare: Integers) -> Iterator[Clue]:
    surprise, chosen = densest((spare[1:] != spare[:-1]) & (np.diff(voice.own_sizes) == 0), _HONEST_CHANGES)
    if surprise > 0 and not is_regular(spare):
        why = f"the number of bytes after the frames changes {chosen.sum():,} times"
        yield Clue(surprise, why, "trailer", "trailer", voice.times[1:][chosen], bits_of(spare > 0))


def _after_tags(voice: Voice) -> Iterator[Clue]:
    """What a packet holds beyond its frames is a tag, and perhaps a key's index or padding to a block."""
    surplus = voice.sizes - voice.own_sizes
    is_full = voice.is_whole & (surplus > 0)
    common, _ = usual(surplus[is_full])
    is_padded = np.isin(voice.rows["packet"], voice.padded) & (not voice.has_true_padding)
    tags = [tag for tag in _TAG_BYTES if tag <= common and (surplus == tag).any()]
    if tags and (surplus == min(tags)).mean() > 0.1:
        common = min(tags)
    elif not _is_tag(voice, common, is_full, is_padded=bool(is_padded[is_full].all())):
        common = max((tag for tag in TAG_BYTES if tag < common and tag <= 10), default=common)
    spare = np.where(is_full, surplus - common, 0).clip(0)
    if 8 * spare.sum() >= 2 * LEAST_BITS and np.count_nonzero(spare) > (1 if common else len(voice)):
        recovered = voice.flow.octets.join(voice.starts + voice.sizes - spare, spare).tobytes()
        method = "padding" if is_padded[spare > 0].all() else "trailer"
        why = f"{counted(np.count_nonzero(spare))} hold {spare.sum():,} bytes more than their frames and tags"
        yield Clue(rule_surprise(8 * spare.sum()), why, method, method, voice.times[spare > 0], recovered)


def _is_tag(voice: Voice, surplus: int, rows: np.ndarray, *, is_padded: bool) -> bool:
    if surplus in _TAG_BYTES or not surplus or (is_padded and surplus <= max(TAG_BYTES) + _BLOCK_BYTES):
        return True
    ends = (voice.starts + voice.sizes)[rows]
    # A key's index stands before the tag, or after GCM's, and seldom changes.
    places = [
        *(ends - tag - 1 for tag in TAG_BYTES if tag < surplus),
        *([ends - 1] * (surplus > max(TAG_BYTES))),
    ]
    return any(usual(voice.flow.octets.number(place))[1] > 0.4 for place in places)

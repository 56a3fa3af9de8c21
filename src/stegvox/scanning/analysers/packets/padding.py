"""RTP's padding (RFC 3550, 5.1) and Opus's (RFC 6716, 3.2.5). Honest padding is zeros, or its own count."""

from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.scanning.analysers.packets.spare import spare_clue
from stegvox.scanning.clues import Clue, counted, densest
from stegvox.scanning.voice import Voice, usual
from stegvox.streams import opus

_ALIGNMENT, _HONEST_CHANGES = 4, 0.05
_DRED_IDS = (32, 126)  # Opus 1.5 keeps its deep redundancy in the padding


def clues(voice: Voice) -> Iterator[Clue]:
    if voice.has_true_padding:
        yield from _in_rtp(voice)
    if voice.codec == "opus" and not voice.is_opaque:
        yield from _in_opus(voice)


def _in_rtp(voice: Voice) -> Iterator[Clue]:
    flow = voice.flow
    packets = flow.packets.take(voice.padded)
    counts = np.minimum(packets["padding"], packets["length"] - packets["header"]).astype(np.int64)
    starts, sizes = flow.starts[voice.padded] + packets["length"] - counts, np.maximum(counts - 1, 0)
    is_aligning = (counts < _ALIGNMENT).all() and not (packets["length"] % _ALIGNMENT).any()
    if is_aligning and len(np.unique(counts)) > 1:
        return  # a few bytes of a buffer's old contents are left by some
    sizes[_is_filled(voice, starts, sizes, counts)] = 0
    why = f"the padding of {counted(np.count_nonzero(sizes))} holds {{}}"
    found = list(spare_clue(flow.octets, starts, sizes, packets["time"], why, "padding", "padding"))
    yield from found or _in_lengths(voice)


def _is_filled(voice: Voice, starts: Integers, sizes: Integers, counts: Integers) -> Integers:
    """The rows that repeat their count throughout."""
    differs = voice.flow.octets.join(starts, sizes) != np.repeat(counts, sizes)
    ends = np.r_[0, np.cumsum(differs)][np.r_[0, np.cumsum(sizes)]]
    return np.flatnonzero((np.diff(ends) == 0) & (counts > 2))


def _in_lengths(voice: Voice) -> Iterator[Clue]:
    """Honest padding rounds a packet's length, so payloads of one size get padding of one size."""
    packets = voice.flow.packets.take(voice.rows["packet"])
    counts, lengths = packets["padding"], packets["length"].astype(np.int64)
    changes = (counts[1:] != counts[:-1]) & (voice.sizes[1:] > 0) & (voice.sizes[:-1] > 0)
    padded = lengths[counts > 0]
    if 10 * np.count_nonzero(padded % _ALIGNMENT) <= len(padded) or usual(padded)[1] > 0.9:
        changes &= np.diff(lengths - counts) == 0
    if not voice.is_video:
        surprise, chosen = densest(changes, _HONEST_CHANGES)
        why = f"the length of the padding changes {chosen.sum():,} times, and rounds nothing"
        yield Clue(surprise, why, "padding", "padding", voice.times[1:][chosen])


def _in_opus(voice: Voice) -> Iterator[Clue]:
    octets = voice.flow.octets
    sizes, _ = opus.padding(octets, voice.starts)
    if not sizes.any():
        return
    lengths = opus.ticks(octets, voice.starts)
    rows = np.flatnonzero(
        (sizes > 0) & voice.is_whole & (voice.own_sizes > 0) & (lengths <= voice.usual_ticks)
    )
    starts, sizes = (voice.starts + voice.sizes - sizes)[rows], sizes[rows]
    heads = [
        octets.content[at : at + size].lstrip(b"\0\1")[:1] for at, size in zip(starts, sizes, strict=True)
    ]
    ids = [head[0] >> 1 for head in heads if head]
    if ids and np.isin(ids, _DRED_IDS).mean() < 0.9:
        why = f"the Opus padding of {counted(len(ids))} holds {{}}"
        yield from spare_clue(octets, starts, sizes, voice.times[rows], why, "padding", "opus padding")

"""Sharing a data set's pairs of clips among recordings, whatever makes them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from stegvox.core.audio import NotAudioError, open_audio
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.data.clips import Clips, join
from stegvox.data.corpus import Recording, map_recordings, share_out

MIN_CLIP_SECONDS, MAX_CLIP_SECONDS = 0.1, 60

Pairs = list[tuple[Clips, Clips]]  # covers, and as many stego twins


def collect_pairs(
    recordings: Sequence[Recording],
    pair_up: Callable[[Recording, int | None], Pairs],
    *,
    seconds: float,
    most_pairs: int | None,
    recipe: dict[str, Any],
) -> Clips:
    """Run `pair_up(recording, wanted)` on all cores.

    It gives at least `wanted` pairs if it can, and all for None. So no more of an audio file need be read
    than that file's share of `most_pairs`.
    """
    if most_pairs is not None and most_pairs < 1:
        raise StegvoxError(f"a data set needs at least one pair, so {most_pairs} cannot be made")
    supply = {recording: _announced_clips(recording.path, seconds) for recording in recordings}
    quotas = share_out(most_pairs, supply)

    def take(recording: Recording) -> Pairs:
        wanted = quotas[recording] if quotas[recording] < supply[recording] else None
        pairs = [] if wanted == 0 else pair_up(recording, wanted)
        if wanted is None or _count(pairs) < wanted:
            supply[recording] = _count(pairs)
        return pairs

    made: dict[Recording, Pairs] = {}
    short = recordings
    while short:  # again only if a header promised more than its file held
        made.update(zip(short, map_recordings(take, short, "Embedding"), strict=True))
        quotas = share_out(most_pairs, supply)
        short = [recording for recording in recordings if _count(made[recording]) < quotas[recording]]
    parts = [
        join(halves)[: quotas[recording]]
        for recording in recordings
        for halves in zip(*made[recording], strict=True)
    ]
    return joined(parts, recordings, seconds, recipe)


def joined(
    parts: list[Clips], recordings: Sequence[Recording], seconds: float, recipe: dict[str, Any]
) -> Clips:
    if not sum(map(len, parts)):
        raise StegvoxError(
            f"{recordings[0].path}: no recording has {seconds:g} s of speech without a gap; lower --seconds"
        )
    return replace(join(parts), recipe=recipe)


def check_pairs(clips: Clips, pairs: int | None) -> Clips:
    if pairs is not None and len(clips) < 2 * pairs:
        raise StegvoxError(f"the speech gives {len(clips) // 2} pairs, so {pairs} cannot be made")
    return clips


def check_clip_seconds(seconds: float) -> None:
    if not MIN_CLIP_SECONDS <= seconds <= MAX_CLIP_SECONDS:
        raise StegvoxError(
            f"a clip lasts from {MIN_CLIP_SECONDS} to {MAX_CLIP_SECONDS} seconds, not {seconds:g}"
        )


def _count(pairs: Pairs) -> int:
    return sum(len(covers) for covers, _ in pairs)


def _announced_clips(path: PathLike, seconds: float) -> int:
    """How many clips an audio file's header promises. Any other file has to be read to tell."""
    try:
        with open_audio(path) as audio:
            return math.ceil(audio.frames * 100 / audio.samplerate) // round(seconds * 100)
    except NotAudioError:
        return 0

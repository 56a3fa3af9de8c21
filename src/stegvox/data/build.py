"""Making labelled clips: by embedding in speech, or from the user's own cover and stego files."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stegvox.core.arrays import grouped, true_runs
from stegvox.core.audio import NotAudioError, open_audio, read_opening
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths
from stegvox.core.keys import Key
from stegvox.core.progress import log
from stegvox.data.clips import COVER, UNKNOWN_METHOD, Clips, join
from stegvox.data.corpus import Recording, find_recordings, map_recordings, share_out
from stegvox.embedding.cover import Cover, read_speech
from stegvox.embedding.embedder import check_rate, find_embedder
from stegvox.g729.analysis import analyse
from stegvox.g729.frames import FRAMES_PER_SECOND, SAMPLE_RATE, Stream
from stegvox.streams.reader import read_g729
from stegvox.streams.track import NotG729Error

MIN_CLIP_SECONDS, MAX_CLIP_SECONDS = 0.1, 60
_CLIPS_PER_DRAW = 10  # how many consecutive clips share a method, a rate and a key


def build_dataset(
    speech: Paths,
    *,
    methods: Sequence[str],
    rates: Sequence[float],
    seconds: float = 1,
    pairs: int | None = None,
    key: str | bytes | None = None,
    seed: int = 0,
    speaker_per_file: bool = False,
) -> Clips:
    """Cut audio files or G.729 streams into clips, and pair each with a copy that carries random bits.

    The pairs are shared evenly between every combination of `methods` and `rates`. Without a `key`, keys are
    drawn afresh every few clips. `pairs` limits their number, shared evenly between the paths of `speech`.
    """
    recordings = find_recordings(speech, speaker_per_file=speaker_per_file)
    clips = pair_recordings(
        recordings, methods=methods, rates=rates, seconds=seconds, most_pairs=pairs, key=key, seed=seed
    )
    if pairs is not None and len(clips) < 2 * pairs:
        raise StegvoxError(f"the speech gives {len(clips) // 2} pairs, so {pairs} cannot be made")
    return clips


def pair_recordings(
    recordings: list[Recording],
    *,
    methods: Sequence[str],
    rates: Sequence[float],
    seconds: float = 1,
    most_pairs: int | None = None,
    key: str | bytes | None = None,
    seed: int = 0,
) -> Clips:
    """The work of `build_dataset`. It reads no more of an audio file than that file's share of the pairs."""
    length = _clip_frames(seconds)
    variants = [(method.lower(), rate) for method, rate in itertools.product(methods, rates)]
    if not variants:
        raise StegvoxError("name at least one method and one rate")
    encodes = any([find_embedder(method).encodes for method in methods])  # noqa: C419  checks every name
    for rate in rates:
        check_rate(rate)
    if most_pairs is not None and most_pairs < 1:
        raise StegvoxError(f"a data set needs at least one pair, so {most_pairs} cannot be made")
    secret = None if key is None else Key.from_passphrase(key)
    turns = {recording: turn for turn, recording in enumerate(recordings)}
    supply = {recording: _announced_clips(recording.path, length) for recording in recordings}
    quotas = share_out(most_pairs, supply)

    def pair_up(recording: Recording) -> list[tuple[Clips, Clips]]:
        wanted = math.ceil(quotas[recording] / _CLIPS_PER_DRAW) * _CLIPS_PER_DRAW
        limit = wanted * length if wanted < supply[recording] else None
        made: list[tuple[Clips, Clips]] = []
        for run in _read_runs(recording.path, limit) if limit != 0 else ():
            if run.speech_frames < length:
                continue
            if encodes:  # both halves of a pair are decoded, or that alone would tell them apart
                run = run.as_speech(recording.path)
            made += _make_pairs(run, recording, length, variants, turns[recording] + len(made), secret, seed)
        if limit is None or _count(made) < wanted:
            supply[recording] = _count(made)
        return made

    made: dict[Recording, list[tuple[Clips, Clips]]] = {}
    short = recordings
    while short:  # again only if a header promised more than its file held
        made.update(zip(short, map_recordings(pair_up, short, "Embedding"), strict=True))
        quotas = share_out(most_pairs, supply)
        short = [recording for recording in recordings if _count(made[recording]) < quotas[recording]]
    parts = [
        join(halves)[: quotas[recording]]
        for recording in recordings
        for halves in zip(*made[recording], strict=True)
    ]
    recipe = {"methods": list(methods), "rates": list(rates), "seconds": seconds, "seed": seed}
    return _finish(parts, recordings, seconds, {**recipe, "keys": "many" if key is None else "one"})


def import_dataset(
    cover: Paths, stego: Paths, *, seconds: float = 1, speaker_per_file: bool = False
) -> Clips:
    """Cut ready-made G.729 files into clips. A cover and a stego file of the same name stay together."""
    length = _clip_frames(seconds)
    parts, names = [], []
    for paths, method in ((cover, COVER), (stego, UNKNOWN_METHOD)):
        recordings = find_recordings(paths, speaker_per_file=speaker_per_file)

        def cut(recording: Recording, method: str = method) -> list[Clips]:
            runs = [run.stream for *_, stream in read_g729(recording.path) for run in _runs(Cover(stream))]
            source = _pairing_name(recording.speaker)
            return [
                Clips.alike(
                    grouped(run.fields, length), source=source, method=method, known_fields=run.known_fields
                )
                for run in runs
            ]

        found = list(itertools.chain.from_iterable(map_recordings(cut, recordings, "Reading")))
        parts.append(_finish(found, recordings, seconds, {"imported": True, "seconds": seconds}))
        names.append(set(parts[-1].sources))
    if unmatched := names[1] - names[0]:
        log.warning(
            "%d stego sources, such as %s, have no cover of the same name and count as other speakers",
            len(unmatched),
            min(unmatched),
        )
    return join(parts)


def _pairing_name(path: str) -> str:
    """A name without its folder, extension, letter case, and any word that marks it as cover or stego."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"^.*[/\\]|\.[a-z]\w*(\.gz)?$", "", path.casefold()))
    return "-".join(word for word in words if word not in ("cover", "clean", "stego", "steg"))


def check_clip_seconds(seconds: float) -> None:
    if not MIN_CLIP_SECONDS <= seconds <= MAX_CLIP_SECONDS:
        raise StegvoxError(
            f"a clip lasts from {MIN_CLIP_SECONDS} to {MAX_CLIP_SECONDS} seconds, not {seconds:g}"
        )


def _clip_frames(seconds: float) -> int:
    check_clip_seconds(seconds)
    return round(seconds * FRAMES_PER_SECOND)


def _count(made: list[tuple[Clips, Clips]]) -> int:
    return sum(len(covers) for covers, _ in made)


def _announced_clips(path: PathLike, length: int) -> int:
    """How many clips an audio file's header promises. Any other file has to be read to tell."""
    try:
        with open_audio(path) as audio:
            frames: int = math.ceil(audio.frames * FRAMES_PER_SECOND / audio.samplerate)
            return frames // length
    except NotAudioError:
        return 0


def _read_runs(path: PathLike, limit: int | None) -> list[Cover]:
    """The stretches of speech in a file; of audio, only the first `limit` frames."""
    try:
        return [run for *_, stream in read_g729(path) for run in _runs(Cover(stream))]
    except NotG729Error as error:
        if limit is None:
            return [Cover(analyse(read_speech(path, error)))]
    opening = read_opening(path, limit / FRAMES_PER_SECOND + 1, SAMPLE_RATE)  # the analysis looks ahead
    return [Cover(analyse(opening)).part(0, limit)]


def _runs(cover: Cover) -> Iterator[Cover]:
    """The stretches of a cover that have no gap."""
    if not isinstance(stream := cover.source, Stream):
        yield cover
        return
    for start, stop in true_runs(stream.is_speech):
        yield cover.part(start, stop)


def _make_pairs(
    cover: Cover,
    recording: Recording,
    length: int,
    variants: list[tuple[str, float]],
    turn: int,
    key: Key | None,
    seed: int,
) -> Iterator[tuple[Clips, Clips]]:
    """Yield covers and their stego twins, a few clips at a time. Variants take turns, starting at `turn`."""
    usable, stride = cover.speech_frames // length * length, _CLIPS_PER_DRAW * length
    for draw, start in enumerate(range(0, usable, stride)):
        method, rate = variants[(turn + draw) % len(variants)]
        embedder, part = find_embedder(method), cover.part(start, min(start + stride, usable))
        clean = part.stream
        clean.require(embedder.fields, recording.path, method)
        # Seeded by content too, so that data sets of other speech have other keys even under one seed.
        random = np.random.default_rng([seed, start, *hashlib.sha256(clean.fields.tobytes()).digest()[:8]])
        carrying = random.random(len(clean.fields)) < rate
        bits = random.integers(2, size=(len(carrying), embedder.bits_per_frame), dtype=np.int8)
        stego = embedder.embed(part, carrying, bits, key or Key(random.bytes(32)))
        shared: dict[str, Any] = {"source": recording.speaker, "known_fields": clean.known_fields}
        labels = grouped(carrying, length)
        yield (
            Clips.alike(grouped(clean.fields, length), carrying=np.zeros_like(labels), **shared),
            Clips.alike(grouped(stego.fields, length), method=method, rate=rate, carrying=labels, **shared),
        )


def _finish(parts: list[Clips], recordings: list[Recording], seconds: float, recipe: dict[str, Any]) -> Clips:
    if not sum(map(len, parts)):
        raise StegvoxError(
            f"{recordings[0].path}: no recording has {seconds:g} s of speech without a gap; lower --seconds"
        )
    return replace(join(parts), recipe=recipe)

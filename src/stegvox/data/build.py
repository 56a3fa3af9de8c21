"""Making labelled clips: by embedding in speech, or from the user's own cover and stego files."""

import functools
import hashlib
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stegvox.core.arrays import grouped, true_runs
from stegvox.core.audio import read_blocks, to_pcm16
from stegvox.core.errors import StegvoxError
from stegvox.core.files import Paths
from stegvox.core.keys import Key
from stegvox.core.progress import log
from stegvox.data.clips import COVER, PCM, UNKNOWN_METHOD, Clips, join
from stegvox.data.corpus import Recording, find_recordings, map_recordings
from stegvox.data.cutting import PCM_RATE, Cutter, find_cutter
from stegvox.data.pairing import Pairs, check_pairs, collect_pairs, joined
from stegvox.data.pairing import check_clip_seconds as check_clip_seconds
from stegvox.embedding.carrier import method_key
from stegvox.embedding.coders import NO_SYMBOL
from stegvox.embedding.method import AnyMethod, check_rate, random_change
from stegvox.embedding.registry import find_methods, readings
from stegvox.streams.reader import read_streams
from stegvox.streams.track import NotG729Error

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
    codec: str | None = None,
) -> Clips:
    """Cut audio files or streams into clips, and pair each with a copy that carries random bits.

    The methods decide the clips' codec, unless `codec` names a mode of AMR. The pairs are shared evenly
    between every combination of `methods` and `rates`. Without a `key`, keys are drawn afresh every few
    clips. `pairs` limits their number, shared evenly between the paths of `speech`.
    """
    recordings = find_recordings(speech, speaker_per_file=speaker_per_file)
    clips = pair_recordings(
        recordings,
        methods=methods,
        rates=rates,
        seconds=seconds,
        most_pairs=pairs,
        key=key,
        seed=seed,
        codec=codec,
    )
    return check_pairs(clips, pairs)


def pair_recordings(
    recordings: list[Recording],
    *,
    methods: Sequence[str],
    rates: Sequence[float],
    seconds: float = 1,
    most_pairs: int | None = None,
    key: str | bytes | None = None,
    seed: int = 0,
    codec: str | None = None,
) -> Clips:
    """The work of `build_dataset`."""
    check_clip_seconds(seconds)
    codec = codec and codec.lower()
    decided = [options[0][0].medium for options in map(readings, methods) if len(options) == 1]
    mixes = {name.lower(): find_methods(name, codec or next(iter(decided), "")) for name in methods}
    variants = [(name.lower(), mixes[name.lower()], rate) for name, rate in itertools.product(methods, rates)]
    if not variants:
        raise StegvoxError("name at least one method and one rate")
    for rate in rates:
        check_rate(rate)
    cutter = find_cutter(every := [method for mix in mixes.values() for method in mix], codec)
    length = round(seconds * cutter.rows_per_second)
    secret = None if key is None else Key.from_passphrase(key)
    turns = {recording: turn for turn, recording in enumerate(recordings)}

    def pair_up(recording: Recording, wanted: int | None) -> Pairs:
        limit = wanted and math.ceil(wanted / _CLIPS_PER_DRAW) * _CLIPS_PER_DRAW * length
        made: Pairs = []
        for run in cutter.runs(recording.path, limit, turns[recording] // len(variants)):
            if cutter.rows(run) >= length:
                for method in every:  # if one decodes a cover, all must, or that alone would tell them apart
                    run = method.prepare(run, recording.path)
                made += _make_pairs(
                    cutter, run, recording, length, variants, turns[recording] + len(made), secret, seed
                )
        return made

    recipe = {"methods": list(methods), "rates": list(rates), "seconds": seconds, "seed": seed}
    recipe["keys"] = "many" if key is None else "one"
    return collect_pairs(recordings, pair_up, seconds=seconds, most_pairs=most_pairs, recipe=recipe)


def _make_pairs(
    cutter: Cutter,
    run: Any,
    recording: Recording,
    length: int,
    variants: list[tuple[str, list[AnyMethod], float]],
    turn: int,
    key: Key | None,
    seed: int,
) -> Iterator[tuple[Clips, Clips]]:
    """Yield covers and their stego twins, a few clips at a time. Variants take turns, starting at `turn`."""
    usable, stride = cutter.rows(run) // length * length, _CLIPS_PER_DRAW * length
    for draw, start in enumerate(range(0, usable, stride)):
        name, mix, rate = variants[(turn + draw) % len(variants)]
        part = cutter.part(run, start, min(start + stride, usable))
        clean, known_fields = cutter.inputs(part)
        # Seeded by content too, so that data sets of other speech have other keys even under one seed.
        random = np.random.default_rng([seed, start, *hashlib.sha256(clean.tobytes()).digest()[:8]])
        changes = [
            random_change(method, part, rate, random, key and method_key(key, method)) for method in mix
        ]
        stego, _ = cutter.inputs(mix[0].embed_all(part, changes))
        held = [
            (carrying[:, None] & (bits != NO_SYMBOL)).reshape(len(clean), -1)
            for _, carrying, bits, _ in changes
        ]
        labels = grouped(np.hstack(held).max(axis=1), length)
        shared: dict[str, Any] = {
            "source": recording.speaker,
            "known_fields": known_fields,
            "codec": cutter.codec,
        }
        covers = Clips.alike(grouped(clean, length), carrying=np.zeros_like(labels), **shared)
        stegos = Clips.alike(grouped(stego, length), method=name, rate=rate, carrying=labels, **shared)
        if any(method.in_order for method in mix):  # the clips after the message's end are clean
            covers, stegos = covers[labels.max(axis=1)], stegos[labels.max(axis=1)]
        yield (
            (covers.without_frame_labels(), stegos.without_frame_labels())
            if cutter.codec == PCM
            else (covers, stegos)
        )


def import_dataset(
    cover: Paths, stego: Paths, *, seconds: float = 1, speaker_per_file: bool = False
) -> Clips:
    """Cut ready-made files into clips. A cover and a stego file of the same name stay together.

    The codec is that of most of the stego: G.729, G.711, a mode of AMR or, for other audio, PCM.
    """
    check_clip_seconds(seconds)
    parts, names, codec = [], [], None
    for paths, method in ((stego, UNKNOWN_METHOD), (cover, COVER)):
        recordings = find_recordings(paths, speaker_per_file=speaker_per_file)
        cut = functools.partial(_cut, method=method, seconds=seconds)
        found = list(itertools.chain.from_iterable(map_recordings(cut, recordings, "Reading")))
        counts = sum((Counter({clips.codec: len(clips)}) for clips in found), Counter[str]())
        codec = codec or max(counts, key=counts.__getitem__, default=None)
        if counts and codec not in counts:
            raise StegvoxError(
                f"{recordings[0].path}: the covers are {', '.join(counts)}, but the stego is {codec}"
            )
        for other in counts.keys() - {codec}:
            log.warning("Left out %d %s clips, since the data set is of %s", counts[other], other, codec)
        own = [clips for clips in found if clips.codec == codec]
        parts.append(joined(own, recordings, seconds, {"imported": True, "seconds": seconds}))
        names.append(set(parts[-1].sources))
    if unmatched := names[0] - names[1]:
        log.warning(
            "%d stego sources, such as %s, have no cover of the same name and count as other speakers",
            len(unmatched),
            min(unmatched),
        )
    return join(parts[::-1])


def _cut(recording: Recording, *, method: str, seconds: float) -> list[Clips]:
    labels: dict[str, Any] = {"source": _pairing_name(recording.speaker), "method": method}
    try:
        streams = [
            each.frames for track in read_streams(recording.path) for each in track.passages if each.frames
        ]
    except NotG729Error:  # neither mixed nor resampled, which would wipe out what is hidden
        channels = to_pcm16(
            np.concatenate([*read_blocks(recording.path)] or [np.zeros((0, 1), np.float32)])
        ).T
        return [
            Clips.alike(grouped(each, round(seconds * PCM_RATE)), known_fields=(), codec=PCM, **labels)
            for each in channels
        ]
    return [
        Clips.alike(
            grouped(stream.fields[start:stop], round(seconds * stream.schema.frames_per_second)),
            known_fields=stream.known_fields,
            codec=stream.codec,
            **labels,
        )
        for stream in streams
        for start, stop in true_runs(stream.is_speech)
    ]


def _pairing_name(path: str) -> str:
    """A name without its folder, extension, letter case, and any word that marks it as cover or stego."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"^.*[/\\]|\.[a-z]\w*(\.gz)?$", "", path.casefold()))
    return "-".join(word for word in words if word not in ("cover", "clean", "stego", "steg"))

"""A site's data: a data set, or only its clean calls, from which it makes the clips that each run needs."""

import itertools
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from stegvox.core.arrays import grouped, true_runs
from stegvox.core.checkpoint import fingerprint
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, find_files, is_companion
from stegvox.core.frames import FrameStream, Mask
from stegvox.core.progress import log, track
from stegvox.data.clips import FILE_NAME, PCM, Clips, as_clips, join
from stegvox.data.splits import split_validation
from stegvox.detect.detector import Detector, check_clips
from stegvox.detect.models.network import find_network
from stegvox.embedding.registry import methods_of
from stegvox.federate.errors import RefusalError
from stegvox.federate.plan import Plan
from stegvox.federate.self_check import check_labels, embedded_sources, shipped_for
from stegvox.streams.reader import read_streams

MAX_CALL_SECONDS, MAX_HOURS = 120, 5  # that are used of each stream, and of each codec

_MIN_STREAMS = 4


def methods_for(model: str) -> tuple[str, ...]:
    """The methods that a network has channels for or, if it has none, those that change fields it reads."""
    network = find_network(model)
    if network.methods or network.codec == PCM:
        return network.methods
    named = (method for method in methods_of(network.codec) if ":" not in method.name)
    return tuple(method.name for method in named if {*method.fields} <= {*network.fields})


def is_dataset(data: PathLike | Clips) -> bool:
    return isinstance(data, Clips) or Path(data, FILE_NAME).exists()


class SiteData:
    """With `trusted`, it is not checked. A refusal's cause has the detail that must stay at the site."""

    def __init__(self, data: PathLike | Clips, *, trusted: bool = False) -> None:
        self.trusted = trusted
        self.dataset: Clips | None = None
        self._calls: dict[str, dict[str, FrameStream]] = {}
        self._cut: dict[tuple[str, int], tuple[Clips, str]] = {}
        if isinstance(data, Clips) or is_dataset(data):
            self.dataset, self._name = as_clips(data)
        else:
            self._calls, self._name = _read_calls(Path(data)), data

    def __str__(self) -> str:
        if self.dataset is not None:
            return f"{len(self.dataset)} clips"
        return " and ".join(f"{len(streams)} {codec} streams" for codec, streams in self._calls.items())

    def check_before_joining(self, own_model: Detector | None) -> None:
        """Fail now, and not in the midst of everyone's run."""
        if self.dataset is not None:
            try:
                split_validation(self.dataset, seed=0)
            except StegvoxError as error:
                raise StegvoxError(f"{self._name}: {error}") from None
        for clips in [self.dataset] if self.dataset is not None else map(_cut_calls, self._calls.values()):
            self._checked(clips, own_model if own_model is not None and _reads(own_model, clips) else None)

    def check(self, plan: Plan, start: Detector | None) -> Mask:
        """Which of its clips to use in a run."""
        clips = self._own(plan)[0]
        try:
            return self._checked(clips, start)
        except StegvoxError as error:
            raise RefusalError("its data failed its own check; its log says why") from error

    def fingerprint(self, plan: Plan) -> str:
        return self._own(plan)[1]

    def clips(self, plan: Plan, kept: Mask) -> tuple[Clips, list[str]]:
        """Its own clips, and the methods for which it must make stego of its covers.

        Stego under one key is no substitute: a model would learn that key, and lose the others.
        """
        clips = self._own(plan)[0][kept]
        held = set(clips.methods) if clips.recipe.get("keys") != "one" else set()
        wanted = plan.lessons or (plan.methods if self.dataset is None else ())
        lessons = [lesson for lesson in wanted if lesson not in held]
        return clips if plan.frame_labels else clips.without_frame_labels(), lessons

    def _checked(self, clips: Clips, start: Detector | None) -> Mask:
        """A shipped model stands in for a starting one, but is no judge of a data set's covers."""
        suspects = set[str]()
        if not self.trusted and (detector := start or shipped_for(clips)) is not None:
            check_labels(clips, detector, self._name)
            if start is not None or self.dataset is None:
                suspects = embedded_sources(clips, detector, self._name)
        return np.array([source not in suspects for source in clips.sources], bool)

    def _own(self, plan: Plan) -> tuple[Clips, str]:
        """In the run's codec and clip length, with their fingerprint."""
        network, key = find_network(plan.model), (plan.model, plan.clip_length)
        if key not in self._cut:
            if self.dataset is None and network.codec not in self._calls:
                raise RefusalError(f"it has too few {network.codec} calls, which is what {plan.model} reads")
            clips = self.dataset or _cut_calls(self._calls[network.codec], plan.clip_length)
            try:
                check_clips(clips, "its data", plan.model, codec=network.codec, fields=network.fields)
            except StegvoxError as error:
                raise RefusalError(str(error)) from None
            clips = _recut(clips, plan.clip_length)
            labels = clips.methods.tolist(), clips.sources.tolist(), clips.carrying is None
            self._cut = {key: (clips, fingerprint([clips.inputs, clips.rates], *labels))}
        return self._cut[key]


def _reads(detector: Detector, clips: Clips) -> bool:
    return detector.shape.codec == clips.codec and (
        detector.shape.per_frame or detector.shape.clip_length == clips.clip_length
    )


def _read_calls(folder: Path) -> dict[str, dict[str, FrameStream]]:
    """The opening of each stream, by codec and by a name that does not change when the folder moves."""
    if not folder.exists():
        raise StegvoxError(f"{folder}: no such folder; name a data set, or a folder of clean calls")
    calls: dict[str, dict[str, FrameStream]] = defaultdict(dict)
    seconds, faults = defaultdict[str, float](float), []
    for file in track(find_files(folder), "Reading calls"):
        try:
            for number, found in enumerate(read_streams(file), 1):
                if found.frames is None or seconds[found.frames.codec] >= MAX_HOURS * 3600:
                    continue
                stream, frame_rate = _opening(found.frames), found.frames.schema.frames_per_second
                if stream.speech_frames >= frame_rate and stream.known_fields == stream.schema.field_names:
                    calls[stream.codec][f"{file.relative_to(folder).as_posix()}, stream {number}"] = stream
                    seconds[stream.codec] += stream.speech_frames / frame_rate
        except StegvoxError as error:
            faults += [] if is_companion(file) else [error]
    usable = {codec: streams for codec, streams in calls.items() if len(streams) >= _MIN_STREAMS}
    if not usable:
        raise StegvoxError(
            f"{folder}: is not a data set, and holds fewer than {_MIN_STREAMS} readable streams of one codec"
            f"{f' ({faults[0]})' if faults else ''}; add calls, or make a data set with `stegvox dataset`"
        )
    if faults:
        log.warning("Skipped %d files that could not be read, such as %s", len(faults), faults[0])
    for codec in (codec for codec in usable if seconds[codec] >= MAX_HOURS * 3600):
        log.warning("Using only the first %d hours of %s calls.", MAX_HOURS, codec)
    return usable


def _opening(stream: FrameStream) -> FrameStream:
    """A copy, so that the rest can be freed."""
    stop = np.searchsorted(
        stream.is_speech.cumsum(), MAX_CALL_SECONDS * stream.schema.frames_per_second, "right"
    )
    parts = {name: getattr(stream, name)[:stop].copy() for name in ("fields", "kinds", "positions")}
    return replace(stream, **parts)


def _cut_calls(streams: dict[str, FrameStream], length: int | None = None) -> Clips:
    """Covers that hold no gap, of a second by default."""
    parts = []
    for source, stream in streams.items():
        size = length or stream.schema.frames_per_second
        inputs = np.concatenate(
            [grouped(stream.fields[slice(*run)], size) for run in true_runs(stream.is_speech)]
        )
        carrying = np.zeros(inputs.shape[:2], bool)
        parts.append(
            Clips.alike(
                inputs, source=source, carrying=carrying, known_fields=stream.known_fields, codec=stream.codec
            )
        )
    if len({part.sources[0] for part in parts if len(part)}) < 2:
        raise RefusalError("its calls have too few stretches as long as the run's clips; lower --seconds")
    return replace(join(parts), recipe={"clean_calls": True})


def _recut(clips: Clips, length: int) -> Clips:
    """Clips of another length, from each stretch of clips that share a source and a kind."""
    if clips.clip_length == length:
        return clips
    parts, kinds = [], list(zip(clips.sources, clips.methods, clips.rates.tolist(), strict=True))
    for _, rows in itertools.groupby(range(len(clips)), kinds.__getitem__):
        own = clips[np.array([*rows])]
        inputs = grouped(own.inputs.reshape(-1, *own.inputs.shape[2:]), length)
        carrying = None if own.carrying is None else grouped(own.carrying.ravel(), length)
        parts.append(replace(own[np.zeros(len(inputs), int)], inputs=inputs, carrying=carrying))
    if sum(part.inputs.size for part in parts) < clips.inputs.size / 2:
        raise RefusalError(
            f"its clips are {clips.clip_length} long, and too few join up to the run's {length}; "
            "give every data set and the run the same --seconds"
        )
    return join(parts)

"""Labelled clips of one length, in memory and on disk."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stegvox.core.archive import Format
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_folder
from stegvox.core.frames import Mask
from stegvox.g729.frames import FIELD_NAMES
from stegvox.streams.codecs import SCHEMAS

FORMAT = Format("data set", 2)
FILE_NAME = "clips.safetensors"

G729, PCM = "g729", "pcm"
MISSING = -1  # in every field of a frame that was lost or not sent
COVER, UNKNOWN_METHOD = "cover", "unknown"


@dataclass(frozen=True, eq=False)
class Clips:
    """Each array has a row per clip. A source's covers are in time order.

    Attributes:
        inputs: (clips, frames, fields) in the codec's schema, or (clips, samples) 16-bit PCM.
        methods: strings: COVER, the name of the method that hid something, or UNKNOWN_METHOD.
        rates: the share of frames that carry; 0 for a cover, or where it is not known.
        sources: strings: the speaker or recording. No split divides a source.
        carrying: (clips, frames) which frames carry bits, where that is known.
        known_fields: the fields that the sources held.
        recipe: how the clips were made, as JSON.
    """

    inputs: NDArray[np.int16]
    methods: NDArray[np.object_]
    rates: NDArray[np.float32]
    sources: NDArray[np.object_]
    carrying: Mask | None = None
    known_fields: tuple[str, ...] = FIELD_NAMES
    recipe: dict[str, Any] = field(default_factory=dict)
    codec: str = G729

    @classmethod
    def alike(
        cls, inputs: NDArray[np.int16], *, source: str, method: str = COVER, rate: float = 0, **rest: Any
    ) -> Self:
        """Clips that share a source, a method and a rate."""
        count = len(inputs)
        labels = (
            np.full(count, method, object),
            np.full(count, rate, np.float32),
            np.full(count, source, object),
        )
        return cls(inputs, *labels, **rest)

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: NDArray[Any] | slice) -> Self:
        return replace(
            self,
            inputs=self.inputs[rows],
            methods=self.methods[rows],
            rates=self.rates[rows],
            sources=self.sources[rows],
            carrying=None if self.carrying is None else self.carrying[rows],
        )

    @property
    def is_stego(self) -> Mask:
        return np.asarray(self.methods != COVER)

    @property
    def clip_length(self) -> int:
        """In frames, or in samples for PCM."""
        return int(self.inputs.shape[1])

    def without_frame_labels(self) -> Self:
        return replace(self, carrying=None)


def join(parts: Sequence[Clips]) -> Clips:
    """Concatenate clips. Frame labels and fields are kept only if every part has them."""
    carrying = [part.carrying for part in parts if part.carrying is not None]
    return Clips(
        np.concatenate([part.inputs for part in parts]),
        np.concatenate([part.methods for part in parts]),
        np.concatenate([part.rates for part in parts]),
        np.concatenate([part.sources for part in parts]),
        np.concatenate(carrying) if len(carrying) == len(parts) else None,
        tuple(name for name in parts[0].known_fields if all(name in part.known_fields for part in parts)),
        parts[0].recipe,
        parts[0].codec,
    )


def number_names(names: NDArray[np.object_]) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct names in order, and each row's place among them."""
    distinct = sorted(set(names))
    places = {name: place for place, name in enumerate(distinct)}
    return distinct, np.fromiter(map(places.__getitem__, names), np.int32, len(names))


def save_dataset(clips: Clips, folder: PathLike, *, force: bool = False) -> None:
    (method_names, methods), (source_names, sources) = (
        number_names(clips.methods),
        number_names(clips.sources),
    )
    arrays: dict[str, NDArray[Any]] = {
        "inputs": clips.inputs,
        "methods": methods,
        "rates": clips.rates,
        "sources": sources,
    }
    if clips.carrying is not None:
        arrays["carrying"] = clips.carrying
    facts = {
        "methods": method_names,
        "sources": source_names,
        "fields": clips.known_fields,
        "recipe": clips.recipe,
        "codec": clips.codec,
    }
    with atomic_folder(folder, force=force) as partial:
        FORMAT.write(partial / FILE_NAME, arrays, facts, force=True)


def load_dataset(folder: PathLike) -> Clips:
    """Read a folder that `stegvox dataset` wrote."""
    path = Path(folder, FILE_NAME)
    if not path.is_file():
        raise StegvoxError(
            f"{folder}: is not a data set (it has no {FILE_NAME}); make one with `stegvox dataset`"
        )
    with FORMAT.read(path) as (arrays, facts):
        clips = Clips(
            arrays["inputs"],
            np.array(facts["methods"], object)[arrays["methods"]],
            arrays["rates"],
            np.array(facts["sources"], object)[arrays["sources"]],
            arrays.get("carrying"),
            tuple(facts["fields"]),
            facts["recipe"],
            facts.get("codec", G729 if arrays["inputs"].ndim == 3 else PCM),  # version 1 had only these
        )
        if {len(array) for array in arrays.values()} != {len(clips)} or clips.inputs.dtype != np.int16:
            raise ValueError("the arrays do not match")
        bits = SCHEMAS[clips.codec].field_bits if clips.codec in SCHEMAS else ()
        if bits and np.any(clips.inputs.max(axis=0).max(axis=0) >= np.exp2(bits)):
            raise ValueError("a field is out of range")
        return clips


def as_clips(dataset: PathLike | Clips) -> tuple[Clips, object]:
    """The clips, and what to call them in an error."""
    return (dataset, "the data set") if isinstance(dataset, Clips) else (load_dataset(dataset), dataset)

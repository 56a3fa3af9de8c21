"""What a network reads and gives, as a model file records it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from stegvox.data.clips import UNKNOWN_METHOD


class Channel(NamedTuple):
    """One output of a network.

    Attributes:
        name: a method's name, UNKNOWN_METHOD for any other method, or the name of what it watches.
        fields: those that its evidence is about.
        weight: its claim on the false-alarm rate, against the other channels.
    """

    name: str
    fields: tuple[str, ...] = ()
    weight: float = 1.0


def method_channels(methods: tuple[str, ...]) -> tuple[Channel, ...]:
    """A channel for each method, and a last one for any other."""
    return tuple(map(Channel, (*methods, UNKNOWN_METHOD)))


@dataclass(frozen=True)
class Shape:
    """See `Network` for each name. `network` is the name under which `build_network` makes it."""

    codec: str
    clip_length: int
    fields: tuple[str, ...]
    front_end: str
    per_frame: bool
    context_frames: int
    methods: tuple[str, ...]
    outputs: tuple[Channel, ...]
    network: str
    frames_per_second: int = 100

    @property
    def channels(self) -> int:
        return len(self.outputs)

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.outputs)

    @classmethod
    def from_json(cls, facts: dict[str, Any], model: str) -> Self:
        """Version 1 called the codec `medium`, and had only the channels of `method_channels`."""
        methods = tuple(facts["methods"])
        outputs = [Channel(name, tuple(fields), weight) for name, fields, weight in facts.get("outputs", ())]
        rest = {name: value for name, value in facts.items() if name != "medium"}
        own: dict[str, Any] = {"codec": facts.get("medium"), "network": model} | rest
        own |= {"fields": tuple(facts["fields"]), "methods": methods}
        own["outputs"] = tuple(outputs) or method_channels(methods)
        return cls(**own)

"""A stream's fields as text, a speech frame on each line."""

from collections.abc import Iterable, Iterator

import numpy as np

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import FrameStream

_BLOCK_FRAMES = 1 << 14


def format_codewords(
    stream: FrameStream,
    fields: Iterable[str] | None = None,
    *,
    header: bool = False,
    name: str = "the stream",
) -> Iterator[str]:
    """Yield blocks of tab-separated lines, a line for each speech frame. `fields` defaults to all known."""
    names = stream.schema.field_names
    spelled = {field.upper(): field for field in names}
    chosen = (
        stream.known_fields
        if fields is None
        else tuple(spelled.get(one.upper(), one.upper()) for one in fields)
    )
    if unknown := [field for field in chosen or [""] if field not in names]:
        raise StegvoxError(f"no field is named '{unknown[0]}'; choose from {','.join(names)}")
    stream.require(chosen, name, "the choice of fields")
    stream.warn_of_dropped_time(f"{name}: codeword text")
    if header:
        yield "\t".join(chosen) + "\n"
    columns = [names.index(field) for field in chosen]
    line = "\t".join(["%d"] * len(columns)) + "\n"
    speech = np.flatnonzero(stream.is_speech)
    for start in range(0, len(speech), _BLOCK_FRAMES):
        block = stream.fields[speech[start : start + _BLOCK_FRAMES]][:, columns]
        yield line * len(block) % tuple(block.ravel().tolist())

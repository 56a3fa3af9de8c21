"""Looking up embedders and detectors by name: ours, or another package's by entry point."""

import pkgutil
from collections.abc import Mapping
from importlib import metadata
from typing import Any

from stegvox.core.errors import StegvoxError


def look_up(name: str, built_in: Mapping[str, str], *, group: str, noun: str) -> Any:
    """Load `name` from `built_in` ("module:attribute") or else from the entry-point `group`."""
    if name.lower() in built_in:
        return pkgutil.resolve_name(built_in[name.lower()])
    plugins = metadata.entry_points(group=group)
    if name not in plugins.names:
        raise StegvoxError(
            f"no {noun} is named '{name}'; choose from {', '.join([*built_in, *plugins.names])}"
        )
    return plugins[name].load()

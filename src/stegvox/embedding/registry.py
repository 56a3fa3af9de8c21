"""The methods by name.

Each folder here lists its own in `METHODS`, as {name: "module:class"}, and names its `Medium` in `MEDIUM`.
Other packages add theirs under the entry points `stegvox.embedders`.
"""

import functools
import importlib
import itertools
import pkgutil
from collections.abc import Iterator
from importlib import metadata
from types import ModuleType

from stegvox import embedding
from stegvox.core.errors import StegvoxError
from stegvox.core.registry import look_up
from stegvox.embedding.medium import Medium
from stegvox.embedding.method import AnyMethod, Method

_GROUP = "stegvox.embedders"
_OVERWRITE = "overwrite"


@functools.cache
def _folders() -> dict[str, ModuleType]:
    names = [module.name for module in pkgutil.iter_modules(embedding.__path__) if module.ispkg]
    return {name: importlib.import_module(f"{embedding.__name__}.{name}") for name in names}


def _listed(medium: str) -> dict[str, str]:
    listed: dict[str, str] = _folders()[medium].METHODS
    return listed


def media() -> list[str]:
    return list(_folders())


def find_medium(name: str) -> Medium:
    medium: Medium = pkgutil.resolve_name(_folders()[name].MEDIUM)()
    return medium


def medium_of(codec: str) -> str:
    """A codec's modes, such as "amr-wb-12.65", share a folder."""
    return codec.partition("-")[0]


def _homes(name: str) -> list[str]:
    """The media that have a method of this name. The first has it where nothing else decides."""
    return [medium for medium in reversed(media()) if name.strip().lower() in _listed(medium)]


def find_method(name: str, codec: str = "") -> AnyMethod:
    """One method, such as "cnv" or "overwrite:GB1". Where several media have the name, `codec` decides."""
    if name.lower().partition(":")[0] == _OVERWRITE:
        from stegvox.embedding.overwrite import overwrite

        return overwrite(name.partition(":")[2])
    built_in = {name: target for medium in media() for name, target in _listed(medium).items()}
    built_in |= _listed(medium_of(codec)) if medium_of(codec) in media() else {}
    found = look_up(name, {**built_in, f"{_OVERWRITE}:FIELD": ""}, group=_GROUP, noun="method")()
    if not isinstance(found, Method):
        from stegvox.embedding.embedder import PlugIn

        found = PlugIn(found)
    method: AnyMethod = found
    method.name = name.lower()
    return method


def readings(names: str) -> list[list[AnyMethod]]:
    """What `find_methods` gives for each medium that `names` could mean, the usual one first."""
    parts = names.split("+")
    decided = [find_method(name.strip()).medium for name in parts if len(_homes(name)) < 2]
    return [find_methods(names, medium) for medium in decided[:1] or _homes(parts[0])]


def find_methods(names: str, codec: str = "") -> list[AnyMethod]:
    """The methods that share one stream, such as "cnv+pms", in the order of their names."""
    if not codec:
        return readings(names)[0]
    methods = sorted(
        (find_method(name.strip(), codec) for name in names.split("+")), key=lambda method: method.name
    )
    for one, other in itertools.combinations(methods, 2):
        if one.medium != other.medium:
            raise StegvoxError(f"{one.name} and {other.name} cannot be mixed: they take different covers")
        if one.name == other.name or set(one.fields) & set(other.fields):
            raise StegvoxError(f"{one.name} and {other.name} cannot be mixed: they use the same bits")
        if one.disturbs(other) or other.disturbs(one):
            raise StegvoxError(
                f"{one.name} and {other.name} cannot be mixed: one would undo the other's choices"
            )
    return methods


def methods_of(codec: str) -> Iterator[AnyMethod]:
    """What to try on a stream when no method is named."""
    from stegvox.embedding.overwrite import usual_overwrites

    medium = medium_of(codec)
    yield from (find_method(name, medium) for name in _listed(medium))
    plug_ins = map(find_method, metadata.entry_points(group=_GROUP).names)
    yield from (method for method in plug_ins if method.medium == medium)
    yield from usual_overwrites(medium)

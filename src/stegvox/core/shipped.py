"""Finding a model: one that ships inside the package, by name, or a user's file."""

from dataclasses import dataclass
from pathlib import Path

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike


@dataclass(frozen=True)
class ShippedModels:
    """A folder of NAME.safetensors."""

    folder: Path

    @property
    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.safetensors"))

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"

    def find(self, model: PathLike) -> Path:
        """The file `model` if there is one, and otherwise the shipped model of that name."""
        if not Path(model).is_file() and (name := str(model).lower()) in self.names:
            return self.path(name)
        if not Path(model).exists():
            raise StegvoxError(f"{model}: no such model; use {', '.join(self.names)} or a model file")
        return Path(model)

"""Options that several commands share."""

import codecs
from pathlib import Path
from typing import Annotated

import typer

from stegvox.core.errors import StegvoxError

Force = Annotated[bool, typer.Option("--force", help="Replace an existing output.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]


def parse_share(text: str | float) -> float:
    """A fraction, written as 0.2 or 20%."""
    written = str(text).strip()
    try:
        return float(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
    except ValueError:
        raise typer.BadParameter(f"'{written}' is not a share; write 0.2 or 20%") from None


def split_list(options: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, or hold several with commas between."""
    return [item.strip().lower() for option in options or [] for item in option.split(",")]


def read_key(key: str | None, key_file: Path | None) -> str | bytes | None:
    """The key from its file, less a final line break, or else from the option or the environment."""
    if key_file is None:
        return key
    with key_file.open("rb") as file:
        content = file.read(_MAX_KEY_BYTES + 1)
    if len(content) > _MAX_KEY_BYTES:
        raise StegvoxError(f"{key_file}: is larger than {_MAX_KEY_BYTES} bytes, so it is no key")
    return content.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")


_MAX_KEY_BYTES = 65_536

Key = Annotated[str | None, typer.Option(envvar="STEGVOX_KEY", help="The stego key, a passphrase.")]
KeyFile = Annotated[Path | None, typer.Option(help="A file that holds the key, in place of --key.")]

"""Where a command gets its key: a file, the environment, an option, or a prompt."""

import codecs
import getpass
import sys
from pathlib import Path
from typing import Annotated

import typer

from stegvox.core.errors import StegvoxError

_MAX_KEY_BYTES = 65_536

Key = Annotated[
    str | None,
    typer.Option(envvar="STEGVOX_KEY", help="A passphrase. Other users can see options; prefer the prompt."),
]
KeyFile = Annotated[Path | None, typer.Option(help="A file that holds the key.")]


def read_key(key: str | None, key_file: Path | None) -> str | bytes | None:
    """The key from its file, less a final line break, or else from the option or the environment."""
    if key_file is None:
        return key
    with key_file.open("rb") as file:
        content = file.read(_MAX_KEY_BYTES + 1)
    if len(content) > _MAX_KEY_BYTES:
        raise StegvoxError(f"{key_file}: is larger than {_MAX_KEY_BYTES} bytes, so it is no key")
    if not (content := content.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")):
        raise StegvoxError(f"{key_file}: the key is empty")
    return content


def require_key(
    key: str | None, key_file: Path | None, *, confirm: bool = False, otherwise: str = ""
) -> str | bytes:
    """As `read_key`, but a missing key is asked for at a terminal, twice if `confirm`.

    `otherwise` ends the refusal with the command's own way to do without a key.
    """
    if (found := read_key(key, key_file)) is not None:
        return found
    refusal = StegvoxError(f"a key is needed: pass --key-file or --key, or set STEGVOX_KEY{otherwise}")
    if not sys.stdin.isatty():
        raise refusal
    try:
        typed = getpass.getpass("Key: ")
        if typed and confirm and getpass.getpass("The key again: ") != typed:
            raise StegvoxError("the two keys differ, so nothing was written")
    except EOFError:
        raise refusal from None
    if not typed:
        raise refusal
    return typed

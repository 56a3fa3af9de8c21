"""Progress on standard error. It shows only when the `stegvox` logger is set to INFO, as the CLI does."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

log = logging.getLogger("stegvox")

Item = TypeVar("Item")


def printable(text: str) -> str:
    """File names and SIP text can hold control characters, which a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Yield `items`, with a progress bar where someone is watching."""
    if not log.isEnabledFor(logging.INFO):
        return items
    from rich import console, markup, progress

    stderr = console.Console(file=sys.stderr)
    return progress.track(
        items, markup.escape(description), total, console=stderr, transient=stderr.is_terminal
    )

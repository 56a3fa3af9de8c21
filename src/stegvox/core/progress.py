"""Progress on standard error. It shows only when the `stegvox` logger is set to INFO, as the CLI does."""

import logging
import sys
import time
from collections.abc import Iterable
from typing import Self, TypeVar

log = logging.getLogger("stegvox")

Item = TypeVar("Item")

_QUIET_SECONDS, _TERMINAL_INTERVAL, _LOG_INTERVAL = 2, 0.25, 30
_CLEAR_LINE = "\x1b[K"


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


class Meter:
    """Progress through `total` bytes, once the work has gone on for a while."""

    def __init__(self, description: str, total: int) -> None:
        self._description, self._total, self._done = description, total, 0
        self._began = self._shown = time.monotonic()
        self._interval = _TERMINAL_INTERVAL if sys.stderr.isatty() else _LOG_INTERVAL

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown > self._began and sys.stderr.isatty():
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def advance(self, size: int) -> None:
        self._done, now = self._done + size, time.monotonic()
        is_due = now - self._shown > self._interval and now - self._began > _QUIET_SECONDS
        if not (is_due and 0 < self._done < self._total and log.isEnabledFor(logging.INFO)):
            return
        self._shown, share = now, self._done / self._total
        left = (now - self._began) * (1 / share - 1)
        text = f"{self._description}: {share:.0%} of {self._total / 1e6:,.0f} MB, about {left:,.0f} s left"
        if sys.stderr.isatty():
            print(f"{_CLEAR_LINE}{text}\r", end="", file=sys.stderr, flush=True)
        else:
            log.info("%s", text)

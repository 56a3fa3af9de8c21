"""Whether bytes are text or noise, and whether a series repeats."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Bytes

IS_PRINTABLE = np.isin(np.arange(256), [*b"\t\n\r", *range(0x20, 0x7F)])
_PRINTABLE = rb"[\t\n\r -~]"
_LONG_RUN = re.compile(_PRINTABLE + rb"{28,}")  # random bytes start one at one place in 5e11
_ALL_TEXT = re.compile(_PRINTABLE + rb"{12,}")
_LONG_UTF8 = re.compile(r"[^\0-\x08\x0e-\x1f\x7f-\x9f\ufffd]{32,}")
_LEAST_LETTERS, _QUOTED_CHARACTERS, _SEARCHED_BYTES = 8, 60, 1 << 16
_MAX_PERIOD = 12


def find_text(content: bytes) -> bytes:
    """All of it if it is text but for zeros, or else its first long run of text. Empty if it has none."""
    content = content[:_SEARCHED_BYTES].replace(b"\0", b"")
    runs = [content] if _ALL_TEXT.fullmatch(content) else _LONG_RUN.findall(content)
    return next((run for run in runs if len(set(run)) >= _LEAST_LETTERS), b"")


def quoted(content: bytes) -> str:
    """The start of its text in quotation marks, with nothing that a terminal would act on."""
    text = find_text(content).decode() or _other_script(content)
    shown = repr(text[:_QUOTED_CHARACTERS] + "'\"")[1:-4].replace("\\'", "'").replace('"', r"\"")
    return f'"{shown}"{"..." * (len(text) > _QUOTED_CHARACTERS)}' if text else ""


def _other_script(content: bytes) -> str:
    runs = _LONG_UTF8.findall(content[:_SEARCHED_BYTES].decode(errors="replace"))
    return next((run for run in runs if len(set(run)) >= _LEAST_LETTERS), "")


def described(content: bytes) -> str:
    return f"{len(content):,} bytes of {'text' if quoted(content) else 'data'}"


def is_noise(content: Bytes) -> bool:
    """Whether two of its bytes, zeros apart, agree about as seldom as in ciphertext."""
    counts = np.bincount(content, minlength=256)[1:]
    total = int(counts.sum())
    pairs = total * (total - 1) / 255
    return 2 * total > len(content) and bool((counts * (counts - 1)).sum() < 1.5 * pairs + 5 * pairs**0.5)


def bits_of(values: NDArray[Any], width: int = 1) -> bytes:
    """The lowest `width` bits of each value, highest first, as bytes."""
    return np.packbits(values.astype(np.int64)[:, None] >> np.arange(width)[::-1] & 1).tobytes()


def is_regular(series: NDArray[Any]) -> bool:
    """Whether its departures from zero follow a short pattern, or come as evenly as two clocks beat."""
    places = np.flatnonzero(series)
    if len(places) < 3:
        return False
    if len(np.unique(series[places])) == 1:
        for spots in (places, np.flatnonzero(series == 0)):
            gaps = np.diff(spots)
            low, high = np.percentile(gaps, [10, 90]) if len(gaps) else (0, np.inf)
            if high - low <= max(1, low / 5) and 2 * len(spots) <= len(series) + 1:
                return True
    if 10 * np.count_nonzero(series[1:] != series[:-1]) <= len(places):
        return False
    return any(
        np.count_nonzero(series[period:] != series[:-period]) < 0.2 * min(len(places), len(series) - period)
        for period in range(2, min(_MAX_PERIOD, len(series) // 3) + 1)
    )

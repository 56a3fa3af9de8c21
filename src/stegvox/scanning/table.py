"""Results as a table for the terminal."""

from collections import Counter

from stegvox.core.progress import printable
from stegvox.scanning.result import BY_CONCERN, ScanResult, most_suspicious_first

_HEADINGS = ("VERDICT", "SCORE", "METHOD", "RATE", "LENGTH", "FILE", "STREAM", "DETAILS")
_SEGMENTS_SHOWN = 3


def format_table(results: list[ScanResult]) -> str:
    """A row per stream, most suspicious first, and a count of each verdict."""
    rows = [[printable(cell) for cell in _cells(result)] for result in most_suspicious_first(results)]
    columns = [column for column in zip(_HEADINGS, *rows, strict=True) if any(column[1:])]
    padded = [
        [cell.ljust(width) for cell in column] for column in columns for width in [max(map(len, column))]
    ]
    return "\n".join([*("  ".join(row).rstrip() for row in zip(*padded, strict=True)), summary(results)])


def summary(results: list[ScanResult]) -> str:
    counts = Counter(result.verdict for result in results)
    parts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in BY_CONCERN if counts[verdict])
    return f"{len(results)} stream{'s' * (len(results) != 1)}{': ' * bool(parts)}{parts}"


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{f'{hours}:{minutes:02}' if hours else minutes}:{tenths / 10:04.1f}"


def details(result: ScanResult) -> list[str]:
    spans = [f"{clock(segment.start)}-{clock(segment.end)}" for segment in result.segments]
    more = f" and {len(spans) - _SEGMENTS_SHOWN} more" if len(spans) > _SEGMENTS_SHOWN else ""
    parts = [
        spans and f"at {', '.join(spans[:_SEGMENTS_SHOWN])}{more}",
        result.reason,
        result.lost_packets and f"{result.lost_packets} packets lost",
        *result.notes,
    ]
    return [str(part) for part in parts if part]


def _cells(result: ScanResult) -> tuple[str, ...]:
    return (
        result.verdict,
        "" if result.score is None else f"{result.score:.3f}",
        result.method or "",
        "" if result.rate is None else f"{result.rate:.0%}",
        clock(result.seconds) if result.seconds else "",
        result.file,
        str(result.stream or ""),
        "; ".join(details(result)),
    )

"""Results as a table for the terminal."""

from collections.abc import Collection
from datetime import datetime

from stegvox.core.progress import printable
from stegvox.scanning.calls import Summary, gather_calls, summarise
from stegvox.scanning.result import UNSUPPORTED, ScanResult

_HEADINGS = (
    "VERDICT",
    "SCORE",
    "METHOD",
    "RATE",
    "TIME",
    "LENGTH",
    "CODEC",
    "FROM",
    "TO",
    "STREAM",
    "FILE",
    "DETAILS",
)
_LIVE_WIDTHS = (12, 5, 14, 4, 19, 7, 7, 24, 24, 54, 0, 0)
_OF_THE_CALL = [_HEADINGS.index(name) for name in ("FROM", "TO", "FILE")]
_SEGMENTS_SHOWN = 3


def format_table(
    results: list[ScanResult],
    summary: Summary | None = None,
    only: Collection[str] = (),
    *,
    is_narrow: bool = False,
) -> str:
    """A row per stream, with those of one call together, then the summary.

    Unless `only` names the verdicts to show, calls with nothing but unsupported streams are just counted. If
    it `is_narrow`, a row's details go on a line of their own.
    """
    rows = []
    for call in gather_calls(result for result in results if not only or result.verdict in only):
        if only or call[0].verdict != UNSUPPORTED:
            first, *rest = map(_cells, call)
            for row in rest:
                for column in _OF_THE_CALL:
                    row[column] = '"' if row[column] and row[column] == first[column] else row[column]
            rows += [first, *rest]
    below = [row.pop() if is_narrow else "" for row in rows]
    headings = _HEADINGS[:-1] if is_narrow else _HEADINGS
    columns = [column for column in zip(headings, *rows, strict=True) if any(column[1:])]
    padded = [
        [cell.ljust(width) for cell in column] for column in columns for width in [max(map(len, column))]
    ]
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    lines[1:] = [f"{line}\n    {text}" if text else line for line, text in zip(lines[1:], below, strict=True)]
    return "\n".join([*lines, format_summary(summary or summarise(results))])


def format_summary(summary: Summary) -> str:
    return "\n".join(map(printable, [*summary.lines(), summary.headline]))


def format_row(result: ScanResult | None) -> str:
    """For a table that is printed as it grows. None gives the headings."""
    cells = _cells(result) if result else _HEADINGS
    return "  ".join(cell.ljust(width) for cell, width in zip(cells, _LIVE_WIDTHS, strict=True)).rstrip()


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{f'{hours}:{minutes:02}' if hours else minutes}:{tenths / 10:04.1f}"


def details(result: ScanResult) -> list[str]:
    spans = [f"{clock(segment.start)}-{clock(segment.end)}" for segment in result.segments]
    more = f" and {len(spans) - _SEGMENTS_SHOWN} more" if len(spans) > _SEGMENTS_SHOWN else ""
    parts = [
        result.ongoing and "the call goes on",
        spans and f"at {', '.join(spans[:_SEGMENTS_SHOWN])}{more}",
        *(found.why for found in result.findings),
        result.reason,
        result.lost_packets and f"{result.lost_packets} packets lost",
        *result.notes,
    ]
    return list(dict.fromkeys(str(part) for part in parts if part))


def _cells(result: ScanResult) -> list[str]:
    sip = result.sip.to_json() if result.sip else {}
    cells = (
        result.verdict,
        "" if result.score is None else f"{result.score:.3f}",
        result.method or "",
        "" if result.rate is None else f"{result.rate:.0%}",
        "" if result.start is None else f"{datetime.fromtimestamp(result.start):%Y-%m-%d %H:%M:%S}",
        clock(result.seconds) if result.seconds else "",
        result.codec,
        sip.get("from", ""),
        sip.get("to", ""),
        str(result.stream or ""),
        result.file,
        "; ".join(details(result)),
    )
    return list(map(printable, cells))

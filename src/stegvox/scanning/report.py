"""Results as one self-contained HTML page."""

from collections.abc import Iterable, Sequence

import jinja2

from stegvox.core.files import PathLike, write_bytes
from stegvox.core.progress import printable
from stegvox.scanning import table
from stegvox.scanning.result import ScanResult, most_suspicious_first

_WIDTH, _HEIGHT = 1000, 30  # of a timeline's view box
_FULL_HEIGHT_SURPRISE = 15


def write_report(
    results: Iterable[ScanResult], path: PathLike, *, errors: Sequence[str] = (), force: bool = False
) -> None:
    """Write a page with a timeline per stream. `errors` names the files that could not be read."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(clock=table.clock, printable=printable, details=table.details, bars=_bars)
    ranked = most_suspicious_first(list(results))
    page = environment.get_template("report.html").render(
        results=ranked, summary=table.summary(ranked), errors=errors, width=_WIDTH, height=_HEIGHT
    )
    write_bytes(path, page.encode(), force=force)


def _bars(result: ScanResult) -> str:
    """An SVG path with a bar for each stretch, as tall as its evidence."""
    bars = []
    for start, end, surprise in result.timeline:
        left, right = (round(_WIDTH * seconds / result.seconds) for seconds in (start, end))
        rise = round(1 + (_HEIGHT - 1) * min(max(surprise / _FULL_HEIGHT_SURPRISE, 0), 1))
        bars.append(f"M{left} {_HEIGHT}v-{rise}H{max(right, left + 1)}v{rise}")
    return "".join(bars)

"""Printing a scan's results in the chosen format, each as soon as that format can."""

import json
import sys
from collections import deque

from stegvox.capture.census import Census
from stegvox.core.errors import StegvoxError
from stegvox.core.progress import printable
from stegvox.scanning import records, table
from stegvox.scanning.calls import Summary
from stegvox.scanning.result import BY_CONCERN, STEGO, UNSUPPORTED, ScanResult

_ERRORS_KEPT = 10_000


class Printer:
    """It holds results only for a table that is sorted at the end, or if it `keeps` them for a report."""

    def __init__(
        self, format: str, only: list[str], false_alarm_rate: float, *, is_live: bool, keeps: bool
    ) -> None:
        if unknown := [verdict for verdict in only if verdict not in BY_CONCERN]:
            raise StegvoxError(f"no verdict is named '{unknown[0]}'; choose from {', '.join(BY_CONCERN)}")
        self._format, self._only, self._is_sorted = format, only, format == "table" and not is_live
        self._keeps, self._has_heading, self._has_flagged = keeps or self._is_sorted, False, False
        self.summary, self.results = Summary(false_alarm_rate), list[ScanResult]()
        self.errors, self.censuses = deque[str](maxlen=_ERRORS_KEPT), dict[str, Census]()

    def result(self, result: ScanResult) -> None:
        self.summary.add(result)
        self._has_flagged |= result.verdict == STEGO
        if self._only and result.verdict not in self._only:
            return
        if self._keeps and not result.ongoing:
            self.results.append(result)
        if self._format in ("json", "ecs"):
            self._print(
                json.dumps(result.to_json() if self._format == "json" else records.ecs_result(result))
            )
        elif self._format == "csv":
            self._print(records.csv_line(result), heading=records.csv_line(None))
        elif not self._is_sorted and (self._only or result.verdict != UNSUPPORTED):
            self._print(table.format_row(result), heading=table.format_row(None))

    def error(self, error: StegvoxError) -> None:
        self.errors.append(str(error))
        print(f"stegvox: {printable(str(error))}", file=sys.stderr)
        if self._format == "ecs":
            self._print(json.dumps(records.ecs_error(str(error))))

    def census(self, census: Census) -> None:
        self.censuses[census.file] = census
        if self._format == "ecs" and census.remarks():
            self._print(json.dumps(records.ecs_census(census)))

    def close(self) -> None:
        self.summary.unread_packets = sum(census.unread.total() for census in self.censuses.values())
        if self._format == "csv" and not self._has_heading:
            self._print(records.csv_line(None))
        if self._format == "table" and (self.summary.verdicts.total() or not self.errors):
            self._print(
                table.format_table(
                    self.results if self._is_sorted else [],
                    self.summary,
                    self._only,
                    is_narrow=sys.stdout.isatty(),
                )
            )

    @property
    def status(self) -> int:
        return 2 if self.errors else 1 if self._has_flagged else 0 if self.summary.has_judged else 3

    def _print(self, line: str, heading: str | None = None) -> None:
        if heading and not self._has_heading:
            self._has_heading = True
            print(heading)
        print(line, flush=True)

"""The study's results, as written to results.json and results.csv."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike

VERSION = 2
METRICS = ("accuracy", "fpr", "fnr", "auc")


@dataclass(frozen=True)
class Record:
    """A finished cell, as a part of one experiment.

    Attributes:
        variant: what tells it from the experiment's other FedSpy cells: a precision or a way of averaging.
        sites: for each site, its `pairs`, `method`, `rate`, `key` and `language`.
        networks: for each network that the regime trains, its `losses` and `accuracies` on validation clips
            by epoch, its `best_epoch`, and its `tests`: the metrics on each kind of site's test clips.
    """

    experiment: str
    scenario: str
    model: str
    regime: str
    variant: str
    seed: int
    max_epochs: int
    cpu_seconds: float
    sites: list[dict[str, Any]]
    networks: list[dict[str, Any]]

    @property
    def method(self) -> str:
        return "+".join(dict.fromkeys(site["method"] for site in self.sites))

    @property
    def rate(self) -> float:
        return float(self.sites[0]["rate"])

    @property
    def clients(self) -> int:
        return len(self.sites)

    @property
    def pairs(self) -> int:
        return sum(site["pairs"] for site in self.sites)

    @property
    def test_pairs(self) -> int:
        return int(self.networks[0]["tests"][0]["clips"]) // 2

    @property
    def was_cut_off(self) -> bool:
        return any(len(network["losses"]) == self.max_epochs for network in self.networks)

    def percent(self, metric: str) -> float:
        """The mean over its networks and the kinds of test clip."""
        return 100 * fmean(test[metric] for network in self.networks for test in network["tests"])

    def at_site(self, site: int) -> tuple[float, float | None]:
        """The accuracy in percent that `site` gets on its own kind of clips, and on the others' kinds."""
        accuracies = [100 * test["accuracy"] for test in self.networks[site % len(self.networks)]["tests"]]
        own = accuracies.pop(site % len(accuracies))
        return own, fmean(accuracies) if accuracies else None


def select(records: Iterable[Record], **wanted: object) -> list[Record]:
    return [record for record in records if all(getattr(record, key) == wanted[key] for key in wanted)]


def distinct(records: Iterable[Record], name: str) -> list[Any]:
    return list(dict.fromkeys(getattr(record, name) for record in records))


@dataclass(frozen=True)
class Results:
    """All that the report shows. `options` are those of the command, and `speakers` counts train and test."""

    stegvox: str
    options: str
    hardware: str
    languages: list[str]
    speakers: list[int]
    detection_times: list[dict[str, Any]]
    records: Sequence[Record]
    poisoning: list[dict[str, Any]] = field(default_factory=list)  # which version 1 lacks

    def to_json(self) -> str:
        """A record to a line, to five decimals, so that two runs can be compared as text."""
        values = json.loads(json.dumps(asdict(self)), parse_float=lambda text: round(float(text), 5))
        records = ",\n".join(json.dumps(record, separators=(",", ":")) for record in values.pop("records"))
        return f'{json.dumps({"version": VERSION, **values})[:-1]}, "records": [\n{records}\n]}}\n'

    @classmethod
    def from_json(cls, text: str | bytes, name: PathLike) -> Self:
        try:
            values = json.loads(text)
            if values.pop("version") > VERSION:
                raise StegvoxError(f"{name}: is from a newer release; upgrade stegvox")
            return cls(**values | {"records": [Record(**record) for record in values["records"]]})
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise StegvoxError(f"{name}: is not the results.json of a study, or is damaged") from error

    @classmethod
    def read(cls, path: PathLike) -> Self:
        return cls.from_json(Path(path).read_bytes(), path)

    def to_csv(self) -> str:
        """A row for each record, with metrics in percent. No column holds a name that the user chose."""
        columns = (
            "experiment",
            "scenario",
            "model",
            "regime",
            "variant",
            "method",
            "rate",
            "clients",
            "pairs",
            "seed",
        )
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        table.writerow([*columns, *METRICS])
        for record in self.records:
            metrics = (f"{record.percent(metric):.2f}" for metric in METRICS)
            table.writerow([*(getattr(record, column) for column in columns), *metrics])
        return text.getvalue()

"""The study's figures."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from stegvox.study.fedspy.results import Record, distinct, select
from stegvox.study.regimes import CENTRAL, FEDSPY

METRIC_NAMES = {"accuracy": "Accuracy", "fpr": "FPR", "fnr": "FNR"}
# Okabe and Ito's colours, with a marker each, so that neither colour blindness nor grey print loses a line.
_STYLES = [("#E69F00", "v"), ("#009E73", "s"), ("#0072B2", "o"), ("#000000", "x"), ("#CC79A7", "D")]


def draw_sweep(records: Sequence[Record], *, across: str, lines: str, label: str, scale: float = 1) -> Figure:
    """A panel for each metric, against the attribute `across`, with a line for each value of `lines`."""
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    steps = distinct(records, across)
    for panel, (metric, title) in zip(figure.subplots(1, 3), METRIC_NAMES.items(), strict=True):
        for name, (colour, marker) in zip(distinct(records, lines), _STYLES, strict=False):
            points = (select(records, **{lines: name, across: step}) for step in steps)
            means = [fmean(record.percent(metric) for record in seeds) for seeds in points]
            panel.plot(np.multiply(steps, scale), means, color=colour, marker=marker, label=name)
        panel.set(xlabel=label, ylabel=f"{title} (%)", xticks=np.multiply(steps, scale))
        panel.grid(alpha=0.3)
    _legend(figure, panel)
    return figure


def draw_curves(records: Sequence[Record]) -> Figure:
    """A panel for each model and method: each network's validation loss, marked at its best epoch."""
    rows = list(dict.fromkeys((record.model, record.method) for record in records))
    figure = Figure(figsize=(11, 3 * -(-len(rows) // 3)), layout="constrained")
    for place, (model, method) in enumerate(rows, 1):
        panel = figure.add_subplot(-(-len(rows) // 3), 3, place)
        own = select(records, model=model, method=method)
        for record, (colour, marker) in zip(own, _STYLES, strict=False):
            for site, network in enumerate(record.networks):
                panel.plot(
                    range(1, len(network["losses"]) + 1),
                    network["losses"],
                    color=colour,
                    marker=marker,
                    markevery=[network["best_epoch"] - 1],
                    linewidth=1.6 if len(record.networks) == 1 else 0.7,
                    label=None if site else record.regime,
                )
        panel.set(title=f"{model}, {method}", xlabel="Epoch or round", ylabel="Validation loss")
        panel.set_ylim(top=min(panel.get_ylim()[1], 0.75))  # chance is 0.69
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.grid(alpha=0.3)
    _legend(figure, panel)
    return figure


def draw_times(times: Sequence[dict[str, Any]]) -> Figure:
    figure = Figure(figsize=(7, 3), layout="constrained")
    panel = figure.subplots()
    for offset, regime, (colour, _) in zip((-0.2, 0.2), (FEDSPY, CENTRAL), _STYLES[2:], strict=False):
        own = [time for time in times if time["regime"] == regime]
        heights = [time["milliseconds"] for time in own]
        panel.bar_label(
            panel.bar(np.arange(len(own)) + offset, heights, 0.4, color=colour, label=regime), fmt="%.2f"
        )
    panel.set_xticks(range(len(own)), [time["model"] for time in own])
    panel.set(ylabel="Milliseconds for a clip of 1 s")
    panel.margins(y=0.15)
    _legend(figure, panel)
    return figure


def _legend(figure: Figure, panel: Axes) -> None:
    figure.legend(*panel.get_legend_handles_labels(), loc="outside right upper", frameon=False)

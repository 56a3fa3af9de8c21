"""The study's report. Every figure and finding in it is computed from the results."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean, stdev

from stegvox.federate.plan import default_momentum
from stegvox.study.document import Block, Command, Heading, Paragraph, Picture, Table
from stegvox.study.fedspy import grid, paper
from stegvox.study.fedspy.figures import METRIC_NAMES, draw_curves, draw_sweep, draw_times
from stegvox.study.fedspy.poisoning_report import poisoning_section
from stegvox.study.fedspy.results import Record, Results, distinct, select
from stegvox.study.regimes import CENTRAL, FEDSPY, FEDSTEG, LOCAL

Records = Sequence[Record]

_SCENARIOS = {
    "methods": "Each knows another method",
    "keys": "Each knows another key",
    "languages": "Each has one language",
    "amounts": "Unequal amounts",
}
_DEFAULT_AVERAGING = grid.AVERAGINGS[default_momentum("codecnet"), True]


def report(results: Results) -> list[Block]:
    by_experiment = {name: select(results.records, experiment=name) for name in grid.EXPERIMENTS}
    sections = {
        grid.TABLES: _tables,
        grid.RATES: _rates,
        grid.CLIENTS: _clients,
        grid.TIMING: lambda _: _timing(results),
        grid.PRECISION: _precision,
        grid.AGENCIES: partial(_agencies, languages=results.languages),
    }
    blocks = list(_opening(results))
    for name, section in sections.items():
        if by_experiment[name] or (name == grid.TIMING and results.detection_times):
            blocks += section(by_experiment[name])  # type: ignore[operator]
    return [*blocks, *(poisoning_section(results.poisoning) if results.poisoning else ())]


def _opening(results: Results) -> Iterator[Block]:
    yield Heading("The FedSpy paper's evaluation, rerun", 1)
    yield Command(
        f"stegvox study fedspy {shlex.join(results.languages)} --out study {results.options}".rstrip()
    )
    training, test = results.speakers
    yield Paragraph(
        f"stegvox {results.stegvox}, on {results.hardware}. The speech has {training} speakers to train and "
        f"{test} others to test. Clips last 1 s, and a pair is a cover with its stego twin. Figures are in "
        "percent, on the test speakers, at even odds; ± is the standard deviation over seeds. Local and "
        "FedSteg figures are means over the sites. codecnet also learns from labels of the frames that "
        "carry, which the other models cannot use."
    )
    if "--quick" in results.options:
        yield Paragraph(
            "This is a quick run: it shows that every part works, and is far too small to rank anything."
        )


def _size(records: Records) -> str:
    first, seeds = records[0], len(distinct(records, "seed"))
    cut_off = sum(record.was_cut_off for record in records)
    ending = f"; {cut_off} of {len(records)} runs reached the limit of {first.max_epochs} epochs first"
    return (
        f"{first.pairs:,} pairs to train and {first.test_pairs:,} to test; {seeds} seed{'s' * (seeds > 1)}. "
        f"Training ends when the validation loss stops falling{ending * bool(cut_off)}."
    )


def _mean(records: Records, metric: str = "accuracy") -> float:
    return fmean(record.percent(metric) for record in records)


def _spread(values: Sequence[float], sign: str = "") -> str:
    return f"{fmean(values):{sign}.2f}" + (f" ± {stdev(values):.2f}" if len(values) > 1 else "")


def _accuracy(records: Records) -> str:
    return _spread([record.percent("accuracy") for record in records])


def _tables(records: Records) -> Iterator[Block]:
    rows = {(one.method, one.model): select(records, method=one.method, model=one.model) for one in records}
    yield Heading("Tables 1 to 3: a rate of 20%")
    yield Paragraph(
        f"{records[0].clients} sites; {_size(records)} The paper's figures are in brackets. Its recordings "
        "and embedder are not public, and it does not say which kind of CNV it used, so only its ordering is "
        "comparable."
    )
    for metric, title in METRIC_NAMES.items():
        yield Table(
            [f"{title} on", "Model", *paper.COLUMNS],
            [[method, model, *_beside_paper(own, metric)] for (method, model), own in rows.items()],
        )

    yield Heading("Does the paper's claim hold?", 3)
    widest = max(_half_interval(record) for record in select(records, regime=CENTRAL))
    yield Paragraph(
        "It claims that FedSpy is close to central training, and above FedSteg and local training. These are "
        "FedSpy's leads in points of accuracy. Resampling the test speakers moves a single accuracy by up to "
        f"{widest:.1f} points either way (95%)."
    )
    yield Table(
        ["Method", "Model", "Over central", "Allowed", "Over FedSteg", "Over local", "Holds"],
        [[method, model, *_claim(own)] for (method, model), own in rows.items()],
    )
    description = "Validation loss by epoch for each model and regime, marked where the network was kept"
    yield Picture("curves", description, partial(draw_curves, records))


def _beside_paper(records: Records, metric: str) -> list[str]:
    ours = [f"{_mean(select(records, regime=regime), metric):.2f}" for regime in paper.COLUMNS]
    theirs = paper.REPORTED[metric].get(records[0].model)
    return [f"{own} ({other:.2f})" for own, other in zip(ours, theirs, strict=True)] if theirs else ours


def _half_interval(record: Record) -> float:
    low, high = record.networks[0]["tests"][0]["intervals"]["accuracy"]
    return float(50 * (high - low))


def _claim(records: Records) -> list[str]:
    fedspy, allowed = _mean(select(records, regime=FEDSPY)), paper.ALLOWED_GAPS[records[0].model]
    central, fedsteg, local = (
        round(fedspy - _mean(select(records, regime=regime)), 2) for regime in (CENTRAL, FEDSTEG, LOCAL)
    )
    holds = central >= -allowed and fedsteg > 0 and local > 0
    return [f"{central:+.2f}", f"-{allowed}", f"{fedsteg:+.2f}", f"{local:+.2f}", "yes" if holds else "no"]


def _rates(records: Records) -> Iterator[Block]:
    yield Heading("Figures 2 to 4: against the rate")
    yield Paragraph(f"{records[0].method}; {records[0].clients} sites; {_size(records)}")
    for model in distinct(records, "model"):
        own = select(records, model=model)
        yield Heading(model, 3)
        draw = partial(draw_sweep, own, across="rate", lines="regime", label="Rate (%)", scale=100)
        yield Picture(f"rates-{model}", f"Accuracy, FPR and FNR of {model} against the rate", draw)
        yield Table(
            ["Accuracy at", *paper.COLUMNS],
            [
                [
                    f"{rate:.0%}",
                    *(_accuracy(select(own, rate=rate, regime=regime)) for regime in paper.COLUMNS),
                ]
                for rate in distinct(own, "rate")
            ],
        )


def _clients(records: Records) -> Iterator[Block]:
    counts = distinct(records, "clients")
    yield Heading("Figure 5: against the number of sites")
    yield Paragraph(
        f"FedSpy on {records[0].method} at {records[0].rate:.0%}; in all, {_size(records)} In the paper, "
        "RNN-SM falls from 98% to 95% as sites are added, and FCEM and DRCM stay above 99%."
    )
    draw = partial(draw_sweep, records, across="clients", lines="model", label="Sites")
    yield Picture("clients", "Accuracy, FPR and FNR against the number of sites", draw)
    yield Table(
        ["Accuracy", *(f"{count} sites" for count in counts)],
        [
            [model, *(_accuracy(select(records, model=model, clients=count)) for count in counts)]
            for model in distinct(records, "model")
        ],
    )


def _timing(results: Results) -> Iterator[Block]:
    yield Heading("Figure 6: detection time")
    yield Paragraph(
        "The median for one clip at a rate of 10%, from the model file, on one CPU thread: codecnet "
        "in its own kernels, and the others in ONNX Runtime. The paper finds "
        "no difference between federated and central models, and under 1 ms for each on its GPU server."
    )
    yield Picture("timing", "Detection time of each model", partial(draw_times, results.detection_times))


def _precision(records: Records) -> Iterator[Block]:
    yield Heading("The paper's precision against ours")
    yield Paragraph(
        "The paper sends whole weights times 1000, truncated; stegvox sends their changes in steps of 2⁻²¹. "
        f"FedSpy on {records[0].method} at {records[0].rate:.0%}; {records[0].clients} sites; "
        + _size(records)
    )
    rows = []
    for model in distinct(records, "model"):
        ours, theirs = (select(records, model=model, variant=variant) for variant in ("full", "paper"))
        changes = [b.percent("accuracy") - a.percent("accuracy") for a, b in zip(ours, theirs, strict=True)]
        rows.append([model, _accuracy(ours), _accuracy(theirs), _spread(changes, "+")])
    yield Table(["Accuracy", "Ours", "The paper's", "Difference"], rows)


def _agencies(records: Records, languages: Sequence[str]) -> Iterator[Block]:
    scenarios = {name: select(records, scenario=name) for name in distinct(records, "scenario")}
    averagings = list(grid.AVERAGINGS.values())
    yield Heading("Agencies that differ")
    yield Paragraph(
        f"{records[0].model}; {records[0].clients} agencies; {_size(records)} Accuracy is the mean over "
        "every agency's kind of test clips. FedSpy is run with plain averaging, with each of two remedies "
        "(the coordinator's momentum; centring, with each site training only its own methods), and with "
        f"both. The default is {_DEFAULT_AVERAGING}."
    )
    yield Table(
        ["Agencies", LOCAL, *averagings, CENTRAL],
        [
            [
                _SCENARIOS[name],
                _accuracy(select(own, regime=LOCAL)),
                *(_accuracy(select(own, variant=averaging)) for averaging in averagings),
                _accuracy(select(own, regime=CENTRAL)),
            ]
            for name, own in scenarios.items()
        ],
    )
    yield Heading("What each gains by joining", 3)
    yield Paragraph("Accuracy alone and, after the arrow, in the federation; means over the seeds.")
    yield Table(
        ["Agencies", "This one has", "Pairs", "On its own kind", "On the kinds it never had"],
        [
            [_SCENARIOS[name] if site == 0 else "", *_gain(own, site, languages)]
            for name, own in scenarios.items()
            for site in range(own[0].clients)
        ],
    )


def _gain(records: Records, site: int, languages: Sequence[str]) -> list[str]:
    alone, joined = select(records, regime=LOCAL), select(records, variant=_DEFAULT_AVERAGING)
    holding = alone[0].sites[site]
    has = f"{holding['method']} at {holding['rate']:.0%}"
    if len({other["key"] for other in alone[0].sites}) > 1:
        has += f", key {holding['key']}"
    if holding["language"] is not None:
        has += f", {languages[holding['language']]}"

    def change(kind: int) -> str:
        sides = ([record.at_site(site)[kind] for record in side] for side in (alone, joined))
        means = [fmean(known) for side in sides if (known := [one for one in side if one is not None])]
        return " → ".join(f"{mean:.1f}" for mean in means) or "-"

    return [has, f"{fmean(record.sites[site]['pairs'] for record in alone):,.0f}", change(0), change(1)]

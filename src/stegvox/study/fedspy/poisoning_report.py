"""The report's section on poisoning."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

from stegvox.federate.comparison import CLEAN
from stegvox.study.document import Block, Heading, Paragraph, Table
from stegvox.study.fedspy.liars import LIES
from stegvox.study.fedspy.poisoning import HONEST, METHODS, MODEL_NAME, RATE

Outcome = dict[str, Any]  # a `Trial`'s settings and its result


def poisoning_section(outcomes: Sequence[Outcome]) -> Iterator[Block]:
    first = outcomes[0]
    yield Heading("One site lies")
    yield Paragraph(
        f"{MODEL_NAME} on {', '.join(METHODS)} at {RATE:.0%}; {first['pairs']:,} pairs in all and "
        f"{first['test_pairs']:,} to test; at most {first['rounds']} rounds; 1 seed. Accuracy is on clips. "
        "A method's change is in points of accuracy as scan judges streams of 10 s, in which from all to an "
        "eighth of the time carries. The liar skips its own checks, and votes yes unless it gives "
        "false votes. Without defences there are no checks, votes, robust averaging or last word."
    )
    for sites in dict.fromkeys(outcome["sites"] for outcome in outcomes):
        own = {(one["lie"], one["defences"]): one for one in outcomes if one["sites"] == sites}
        yield from (_tuning if own[HONEST, True]["tunes"] else _training)(own)
        extras = [
            own[lie, True]["cpu_seconds"] / bare["cpu_seconds"] - 1
            for (lie, defences), bare in own.items()
            if not defences
        ]
        yield Paragraph(
            f"With no liar, the defences change the CPU time by {extras[0]:+.0%}"
            + (f"; the median over all the rows is {median(extras):+.0%}." if len(extras) > 1 else ".")
        )


def _tuning(outcomes: dict[tuple[str, bool], Outcome]) -> Iterator[Block]:
    honest = outcomes[HONEST, True]
    yield Heading(f"{honest['sites']} sites in one group tune a starting model", 3)
    yield Paragraph(
        f"The starting model's accuracy is {100 * honest['start']['accuracy']:.2f}. Changes are against it."
    )
    rows = []
    for lie, title in _titles(outcomes).items():
        bare, defended = outcomes[lie, False], outcomes[lie, True]
        adopted, change = defended["adopted"], _worst_change(defended["federated"], honest["start"])
        worst = min(change if took else 0 for took in adopted)
        rows.append(
            [
                title,
                _accuracy(bare),
                f"{_worst_change(bare['federated'], honest['start']):+.1f}",
                f"{defended['rounds_undone']} of {defended['rounds_run']}",
                _accuracy(defended),
                f"{sum(adopted)} of {len(adopted)}",
                f"{worst:+.1f}",
            ]
        )
    header = ["Lie", "No defences: accuracy", "Worst method", "Defences: rounds undone", "Accuracy"]
    yield Table([*header, "Honest sites that adopt it", "Worst method at the worst of them"], rows)


def _training(outcomes: dict[tuple[str, bool], Outcome]) -> Iterator[Block]:
    honest = outcomes[HONEST, True]
    yield Heading(f"{honest['sites']} sites in {honest['groups']} groups train from nothing", 3)
    yield Paragraph("Changes are against the run that has defences and no liar.")
    named = {title: outcomes[lie, True] for lie, title in _titles(outcomes).items()}
    rows = [
        [
            title,
            _accuracy(outcome),
            f"{100 * (outcome['federated']['accuracy'] - honest['federated']['accuracy']):+.2f}",
            f"{_worst_change(outcome['federated'], honest['federated']):+.1f}",
        ]
        for title, outcome in ({"None, and no defences": outcomes[HONEST, False]} | named).items()
    ]
    yield Table(["Lie", "Accuracy", "Change", "Worst method"], rows)


def _titles(outcomes: dict[tuple[str, bool], Outcome]) -> dict[str, str]:
    return {lie: "None" if lie == HONEST else LIES[lie].title for lie, _ in outcomes}


def _accuracy(outcome: Outcome) -> str:
    return f"{100 * outcome['federated']['accuracy']:.2f}"


def _worst_change(new: dict[str, Any], old: dict[str, Any]) -> float:
    changes = {kind: new["flagged"][kind] - old["flagged"][kind] for kind in new["flagged"]}
    alarms = changes.pop(CLEAN)
    return float(50 * (min(changes.values()) - alarms))

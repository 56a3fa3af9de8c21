"""`demo` and `compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from stegvox.cli.options import Json, Seed
from stegvox.detect.schedule import DEFAULT_EPOCHS

app = typer.Typer()


@app.command()
def demo(seed: Seed = 0) -> None:
    """Embed, train four agencies alone, federated and centrally, and scan: offline, on bundled speech."""
    from stegvox.study.demo import demo

    for text in demo(seed=seed):
        print(text, flush=True)


@app.command()
def compare(
    training: Annotated[Path, typer.Argument(help="The data set that the sites share out.")],
    test: Annotated[Path, typer.Argument(help="A data set of other speakers.")],
    model: Annotated[str, typer.Option(help="rnn-sm, fcem, drcm, codecnet or waveform.")],
    regime: Annotated[
        list[str] | None, typer.Option(help="local, FedSteg, FedSpy or central; repeat it. [default: all]")
    ] = None,
    clients: Annotated[int, typer.Option(min=3)] = 4,
    epochs: Annotated[int, typer.Option(min=1, help="The most epochs or rounds.")] = DEFAULT_EPOCHS,
    seed: Seed = 0,
    json_: Json = False,
) -> None:
    """Train one model locally, with FedSteg, with FedSpy and centrally, and score each."""
    from stegvox.study.comparison import compare, format_outcomes
    from stegvox.study.regimes import REGIMES

    outcomes = compare(
        training, test, model=model, regimes=regime or REGIMES, clients=clients, epochs=epochs, seed=seed
    )
    if not json_:
        print(format_outcomes(list(outcomes)))
        return
    for outcome in outcomes:
        print(
            json.dumps({name: value for name, value in vars(outcome).items() if name != "detectors"}),
            flush=True,
        )

"""`study`: the papers' experiments."""

from pathlib import Path
from typing import Annotated

import typer

from stegvox.cli.options import Force, Seed, split_list
from stegvox.core.errors import StegvoxError

app = typer.Typer()
study = typer.Typer(help="Rerun a paper's experiment, with its tables and figures.", no_args_is_help=True)
app.add_typer(study, name="study")


@study.command()
def fedspy(
    speech: Annotated[list[Path], typer.Argument(help="A folder of speech for each language.")],
    out: Annotated[Path, typer.Option(help="The folder for the report, the results and the cache.")],
    quick: Annotated[bool, typer.Option("--quick", help="Every part in miniature, in minutes.")] = False,
    full: Annotated[bool, typer.Option("--full", help="The whole grid at the paper's size.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(help="Some of: tables, rates, clients, timing, precision, agencies, poisoning."),
    ] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Rerun the FedSpy paper's evaluation. Repeat the command to resume an interrupted study."""
    if quick and full:
        raise StegvoxError("choose one of --quick and --full")
    from stegvox.study.fedspy.grid import EXPERIMENTS
    from stegvox.study.fedspy.study import study_fedspy

    size = "quick" if quick else "full" if full else "standard"
    study_fedspy(
        speech, out, size=size, only=split_list(only) if only else EXPERIMENTS, seed=seed, force=force
    )
    print(out / "report.html")


@study.command()
def hiding(
    speech: Annotated[list[Path], typer.Argument(help="Test speech. Each folder is reported apart.")],
    out: Annotated[Path, typer.Option(help="The folder for the report, the scores and the figure.")],
    model: Annotated[
        list[str] | None, typer.Option(help="Repeat to compare. Default: the shipped ones.")
    ] = None,
    pairs: Annotated[int | None, typer.Option(min=1, help="At most this many per folder.")] = None,
    seconds: Annotated[float, typer.Option(help="The length of each cover and secret.")] = 5.0,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Score every hider, and plain LSB, through noise, gain, resampling, cropping, MP3 and Opus."""
    from stegvox.hiding.designs import DESIGNS
    from stegvox.study.hiding import study_hiding

    result = study_hiding(
        speech, out, models=model or list(DESIGNS), pairs=pairs, seconds=seconds, seed=seed, force=force
    )
    print(result.report, end="")

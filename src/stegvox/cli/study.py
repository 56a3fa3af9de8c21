"""`study`: the papers' experiments."""

from pathlib import Path
from typing import Annotated

import typer

from stegvox.cli.options import Force, Seed

app = typer.Typer()
study = typer.Typer(help="Rerun a paper's experiment, with its tables and figures.", no_args_is_help=True)
app.add_typer(study, name="study")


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
    from stegvox.hide.model import DESIGNS
    from stegvox.study.hiding import study_hiding

    result = study_hiding(
        speech, out, models=model or DESIGNS, pairs=pairs, seconds=seconds, seed=seed, force=force
    )
    print(result.report, end="")

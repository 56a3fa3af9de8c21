"""`hide` and `reveal`, and the commands that make models for them."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from stegvox.cli.options import Force, Json, Seed

app = typer.Typer()


@app.command()
def hide(
    cover: Annotated[Path, typer.Argument(help="The recording that listeners hear.")],
    secret: Annotated[Path, typer.Argument(help="The recording to hide; at most as long as the cover.")],
    out: Annotated[Path, typer.Argument(help="The carrier to write, .wav or .flac.")],
    model: Annotated[
        str, typer.Option(help="clear (for lossless files), robust, paper, or a model file.")
    ] = "clear",
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Hide one recording in another. This is not encryption."""
    from stegvox.hiding.sender import hide

    hidden = hide(cover, secret, out, model=model, force=force)
    if as_json:
        print(json.dumps(dataclasses.asdict(hidden)))
        return
    back = "not measured (the model has no receiver's half)"
    if hidden.secret_snr_db is not None:
        back = f"{hidden.secret_snr_db:.1f} dB"
    print(
        f"{out}: hid {hidden.seconds:.2f} s with {hidden.model}; "
        f"carrier SNR {hidden.carrier_snr_db:.1f} dB, secret SNR {back}"
    )


@app.command()
def reveal(
    carrier: Annotated[Path, typer.Argument(help="A recording made by hide.")],
    out: Annotated[Path, typer.Argument(help="The secret to write, .wav or .flac.")],
    model: Annotated[str | None, typer.Option(help="Needed only for a model that is not shipped.")] = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Bring back a hidden recording. Exits with 1 if there is none."""
    from stegvox.hiding.receiver import reveal

    revealed = reveal(carrier, out, model=model, force=force)
    if as_json:
        print(json.dumps(dataclasses.asdict(revealed)))
        return
    lost = f"; {revealed.lost_seconds:.2f} s were lost from the carrier" if revealed.lost_seconds else ""
    print(f"{out}: revealed {revealed.seconds:.2f} s, hidden with {revealed.model}{lost}")


@app.command("export-hider")
def export_hider(
    model: Annotated[str, typer.Argument(help="clear, robust, paper, or a model file.")],
    out: Annotated[Path, typer.Argument(help="The model file to write.")],
    half: Annotated[
        Literal["sender", "receiver"], typer.Option(case_sensitive=False, help="The half to keep.")
    ],
    force: Force = False,
) -> None:
    """Write the half of a model that hide needs, or the half that reveal needs."""
    from stegvox.hiding.model import export_hider

    export_hider(model, out, half=half, force=force)
    print(out)


@app.command("train-hider")
def train_hider(
    speech: Annotated[list[Path], typer.Argument(help="Audio files or folders.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    design: Annotated[str, typer.Option(help="clear, robust or paper.")] = "clear",
    steps: Annotated[int | None, typer.Option(min=1, help="Default: as for the shipped model.")] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Train a model for hide and reveal. Run it again to go on after an interruption."""
    from stegvox.hiding.train.run import train_hider

    train_hider(speech, out, design=design.lower(), steps=steps, seed=seed, force=force)
    print(out)

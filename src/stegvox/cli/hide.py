"""`hide` and `reveal`, and the commands that make models for them."""

import dataclasses
import json
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from stegvox.cli.keys import Key, KeyFile, read_key, require_key
from stegvox.cli.options import Force, Json, Seed
from stegvox.cli.streams import Ssrc, StreamNumber
from stegvox.core.errors import NothingFoundError
from stegvox.core.files import check_output
from stegvox.core.pipes import rereadable

app = typer.Typer()


@app.command()
def hide(
    context: typer.Context,
    cover: Annotated[Path, typer.Argument(help="The recording that listeners hear.")],
    secret: Annotated[Path, typer.Argument(help="The recording to hide; at most as long as the cover.")],
    out: Annotated[
        Path, typer.Argument(help="The carrier: .wav or .flac; with robust also .mp3, .m4a or .opus.")
    ],
    model: Annotated[
        str, typer.Option(help="faint or clear (for lossless files), robust, paper, or a model file.")
    ] = "faint",
    key: Key = None,
    key_file: KeyFile = None,
    no_key: Annotated[bool, typer.Option("--no-key", help="Let anyone reveal the carrier.")] = False,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Hide one recording in another, under a key."""
    from stegvox.hiding.designs import design_of
    from stegvox.hiding.model import load_hider, model_files
    from stegvox.hiding.sender import hide

    check_output(out, force=force, inputs=[cover, secret, *model_files(model), *filter(None, [key_file])])
    hider = load_hider(model)
    is_given, takes_key = key_file or _was_typed(context, "key"), design_of(hider).takes_key
    passphrase = read_key(key, key_file) if is_given or (takes_key and not no_key) else None
    if passphrase is None and takes_key and not no_key:
        otherwise = "; with --no-key, anyone can reveal the carrier"
        passphrase = require_key(None, None, confirm=True, otherwise=otherwise)
    hidden = hide(cover, secret, out, model=hider, key=passphrase, no_key=no_key, force=force)
    if as_json:
        print(json.dumps(dataclasses.asdict(hidden)))
        return
    back = "not measured (the model has no receiver's half)"
    if hidden.secret_snr_db is not None:
        back = f"{hidden.secret_snr_db:.1f} dB"
    what = f"{hidden.seconds:.2f} s{' of stereo' * (hidden.channels > 1)}"
    print(
        f"{out}: hid {what} with {hidden.model}{'' if hidden.keyed else ', open to anyone'}; "
        f"carrier SNR {hidden.carrier_snr_db:.1f} dB, secret SNR {back}"
    )


def _was_typed(context: typer.Context, option: str) -> bool:
    """As against taken from the environment."""
    source = context.get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"


@app.command()
def reveal(
    carrier: Annotated[
        Path, typer.Argument(help="A recording made by hide, or a capture of a call with one.")
    ],
    out: Annotated[Path, typer.Argument(help="The secret to write, .wav or .flac.")],
    key: Key = None,
    key_file: KeyFile = None,
    model: Annotated[str | None, typer.Option(help="Needed only for a model that is not shipped.")] = None,
    ssrc: Ssrc = None,
    stream: StreamNumber = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Bring back a hidden recording. Exits with 1 if there is none, or the key is wrong."""
    from stegvox.hiding.receiver import reveal

    check_output(out, force=force, inputs=[carrier, *filter(None, [key_file])])
    passphrase = read_key(key, key_file)
    attempt = partial(reveal, rereadable(carrier), out, model=model, ssrc=ssrc, number=stream, force=force)
    try:
        revealed = attempt(key=passphrase)
    except NothingFoundError:
        if passphrase is not None or not sys.stdin.isatty():
            raise
        revealed = attempt(key=require_key(None, None))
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

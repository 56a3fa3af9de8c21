"""`train`, `evaluate` and `describe`."""

import json
import pkgutil
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from stegvox.cli.options import Force, Json, Seed
from stegvox.core.errors import StegvoxError
from stegvox.detect.schedule import DEFAULT_EPOCHS

app = typer.Typer()

_RECIPES = {
    "codecnet": "stegvox.detect.pretraining:pretrain",
    "g711net": "stegvox.detect.g711_pretraining:pretrain_g711",
    "amrnet": "stegvox.detect.amr_pretraining:pretrain_amr",
}
_OWN_OPTIONS = {"codecnet": ("streams", "start", "leave_out"), "amrnet": ("codec", "start")}

Dataset = Annotated[Path, typer.Argument(metavar="DIR", help="A folder made by `stegvox dataset`.")]
ModelFile = Annotated[Path, typer.Argument(help="A model file, or `codecnet` for the shipped one.")]


@app.command()
def train(
    dataset: Dataset,
    model: Annotated[str, typer.Option(help="rnn-sm, fcem, drcm, codecnet, g711net, amrnet or waveform.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    epochs: Annotated[int, typer.Option(min=1, help="The most epochs; it may stop sooner.")] = DEFAULT_EPOCHS,
    frame_labels: Annotated[
        bool, typer.Option(help="Use the data set's frame labels, if the model can.")
    ] = True,
    start: Annotated[Path | None, typer.Option(help="A model file to begin from, or `codecnet`.")] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Train a detector. Repeat the command to resume an interrupted run."""
    from stegvox.detect.training import train

    facts = train(
        dataset,
        model=model,
        out=out,
        epochs=epochs,
        seed=seed,
        frame_labels=frame_labels,
        start=start,
        force=force,
    ).training
    best = facts["best_epoch"]
    accuracy = facts["accuracies"][best - 1]
    print(f"{out}: epoch {best} of {len(facts['losses'])}, validation accuracy {accuracy:.2%}")


@app.command()
def evaluate(model: ModelFile, dataset: Dataset, json_: Json = False) -> None:
    """Score a detector on every clip of a data set."""
    from stegvox.detect.metrics import evaluate

    metrics = evaluate(model, dataset)
    if json_:
        print(json.dumps(asdict(metrics)))
        return
    print(f"{metrics.clips} clips from {metrics.sources} speakers, with 95% intervals")
    for name, (low, high) in metrics.intervals.items():
        print(f"{name:9} {getattr(metrics, name):.4f}  ({low:.4f} to {high:.4f})")


@app.command()
def describe(model: ModelFile) -> None:
    """Print what a model file reads and how it was trained, as JSON."""
    from stegvox.detect.detector import load_detector

    detector = load_detector(model)
    print(
        json.dumps(
            {
                "model": detector.model,
                "medium": detector.shape.codec,
                **asdict(detector.shape),
                "methods": detector.finds,
                "outputs": detector.shape.channel_names,
                "training": detector.training,
            },
            indent=2,
        )
    )


@app.command()
def pretrain(
    speech: Annotated[list[Path], typer.Argument(help="Audio files or folders.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    model: Annotated[str, typer.Option(help="codecnet, g711net or amrnet.")] = "codecnet",
    codec: Annotated[str | None, typer.Option(help="amrnet's mode.  [default: amr-12.2]")] = None,
    noise: Annotated[list[Path] | None, typer.Option(help="Recordings of backgrounds to mix in.")] = None,
    streams: Annotated[list[Path] | None, typer.Option(help="Clean G.729 files from other encoders.")] = None,
    start: Annotated[Path | None, typer.Option(help="A model to begin from, as far as it fits.")] = None,
    leave_out: Annotated[
        list[str] | None, typer.Option(help="A method not to teach; may be repeated.")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1)] = 100,
    covers: Annotated[
        int | None, typer.Option(min=10, help="New covers in each round, or for amrnet in all.")
    ] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Train a detector as the shipped one was: on every method, with varied covers renewed each round."""
    if model.lower() not in _RECIPES:
        raise StegvoxError(f"there is no recipe for '{model}'; choose from {', '.join(_RECIPES)}")
    given = {"streams": streams, "start": start, "leave_out": leave_out, "codec": codec}
    for name in (name for name, value in given.items() if value):
        if name not in _OWN_OPTIONS.get(model.lower(), ()):
            owners = " and ".join(owner for owner, names in _OWN_OPTIONS.items() if name in names)
            raise StegvoxError(f"--{name.replace('_', '-')} is for {owners} only")
    options = {name: value for name, value in (given | {"covers": covers, "noise": noise}).items() if value}
    pkgutil.resolve_name(_RECIPES[model.lower()])(
        speech, out=out, rounds=rounds, seed=seed, force=force, **options
    )
    print(f"{out}: trained for {rounds} rounds and calibrated")

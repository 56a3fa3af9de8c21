"""`federate`: train one detector across organisations."""

from pathlib import Path
from typing import Annotated, Any

import typer

from stegvox.cli.options import Force, Seed
from stegvox.federate.plan import DEFAULT_MOMENTUM, DEFAULT_ROUNDS

app = typer.Typer()
group = typer.Typer(no_args_is_help=True)
app.add_typer(
    group, name="federate", help="Train one detector on several organisations' calls, sharing none."
)

Rounds = Annotated[int, typer.Option(min=1, help="The most rounds; it may stop sooner.")]
LocalEpochs = Annotated[int, typer.Option(min=1, help="Each site's passes over its clips in a round.")]
Momentum = Annotated[float, typer.Option(help="The coordinator's momentum; 0 is the paper's plain average.")]
FrameLabels = Annotated[bool, typer.Option(help="Use the sites' frame labels, if the model can.")]
Start = Annotated[
    Path | None, typer.Option(help="A model file to begin from, or `codecnet` for the shipped one.")
]


@group.command()
def simulate(
    datasets: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="A data set to deal out, or one for each site.")
    ],
    model: Annotated[str, typer.Option(help="rnn-sm, fcem, drcm, codecnet or waveform.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    clients: Annotated[int | None, typer.Option(help="The number of sites.  [default: 4]")] = None,
    rounds: Rounds = DEFAULT_ROUNDS,
    local_epochs: LocalEpochs = 1,
    momentum: Momentum = DEFAULT_MOMENTUM,
    scheme: Annotated[str, typer.Option(help="The secure aggregation: masks or paillier.")] = "masks",
    frame_labels: FrameLabels = True,
    start: Start = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Run a whole federation on this machine. Repeat the command to resume an interrupted run."""
    from stegvox.federate.simulation import simulate

    detector = simulate(
        datasets,
        model=model,
        clients=clients,
        out=out,
        rounds=rounds,
        local_epochs=local_epochs,
        momentum=momentum,
        seed=seed,
        scheme=scheme,
        frame_labels=frame_labels,
        start=start,
        force=force,
    )
    _print_model(out, detector.training)


def _print_model(path: Path, facts: dict[str, Any]) -> None:
    best, accuracies = facts["best_epoch"], facts["accuracies"]
    print(f"{path}: round {best} of {len(accuracies)}, validation accuracy {accuracies[best - 1]:.2%}")

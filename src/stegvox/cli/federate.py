"""`federate`: train one detector across organisations."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from stegvox.cli.options import Force, Json, Seed
from stegvox.core.progress import log
from stegvox.federate.plan import DEFAULT_ROUNDS, DEFAULT_WAIT_S

app = typer.Typer()
group = typer.Typer(no_args_is_help=True)
app.add_typer(
    group, name="federate", help="Train one detector on several organisations' calls, sharing none."
)

_MODEL = typer.Option(help="The network to train from nothing, such as drcm or codecnet.")
_ROUNDS = typer.Option(min=1, help="The most rounds; it may stop sooner.")
_LOCAL_EPOCHS = typer.Option(min=1, help="Each site's passes over its clips in a round.")
_MOMENTUM = typer.Option(
    help="The coordinator's momentum; 0 is the paper's average.  [default: 0.7; 0 for codecnet, --start]"
)
_CENTRING = typer.Option(
    help="For codecnet: each site trains only its own methods, and each average is centred."
)
_DEFENCES = typer.Option(help="Let votes undo a round, and combine three or more groups robustly.")
_FRAME_LABELS = typer.Option(help="Use the sites' frame labels, if the model can.")

CoordinatorKit = Annotated[Path, typer.Argument(metavar="KIT", help="The coordinator's kit.")]
Start = Annotated[
    Path | None, typer.Option(help="A model file to begin from, or a shipped one, such as `codecnet`.")
]
Seconds = Annotated[
    float | None, typer.Option(help="The length of a clip.  [default: 1, or what --start needs]")
]
TrustData = Annotated[
    bool, typer.Option("--trust-data", help="Use the data even if it looks mislabelled or embedded.")
]
Out = Annotated[Path | None, typer.Option(help="A file to copy the model to.")]


@group.command()
def simulate(
    datasets: Annotated[
        list[Path],
        typer.Argument(
            metavar="DIR...", help="A data set to deal out, or each site's data set or clean calls."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    model: Annotated[str | None, _MODEL] = None,
    clients: Annotated[int | None, typer.Option(help="The number of sites.  [default: 4]")] = None,
    groups: Annotated[int, typer.Option(help="The number of groups that are summed apart.")] = 1,
    rounds: Annotated[int, _ROUNDS] = DEFAULT_ROUNDS,
    local_epochs: Annotated[int, _LOCAL_EPOCHS] = 1,
    momentum: Annotated[float | None, _MOMENTUM] = None,
    centring: Annotated[bool, _CENTRING] = True,
    defences: Annotated[bool, _DEFENCES] = True,
    scheme: Annotated[str, typer.Option(help="The secure aggregation: masks or paillier.")] = "masks",
    frame_labels: Annotated[bool, _FRAME_LABELS] = True,
    start: Start = None,
    seconds: Seconds = None,
    trust_data: TrustData = False,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Run a whole federation on this machine. Repeat the command to resume an interrupted run."""
    from stegvox.federate.simulation import simulate

    detector = simulate(
        datasets,
        model=model,
        clients=clients,
        groups=groups,
        defences=defences,
        seconds=seconds,
        trust_data=trust_data,
        out=out,
        rounds=rounds,
        local_epochs=local_epochs,
        momentum=momentum,
        centring=centring,
        seed=seed,
        scheme=scheme,
        frame_labels=frame_labels,
        start=start,
        force=force,
    )
    _print_model(out, detector.training)


@group.command()
def provision(
    file: Annotated[
        Path, typer.Argument(help="A TOML file with a name, the coordinator's address and the sites.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write the kits in.")] = Path("kits"),
    force: Force = False,
) -> None:
    """As the authority, make a kit for each party. Hand each its own, and keep none."""
    from stegvox.federate.provision import provision

    for folder in provision(file, out, force=force).values():
        print(folder)


@group.command()
def serve(
    kit: CoordinatorKit,
    listen: Annotated[str | None, typer.Option(help="The one local IPv4 address to listen on.")] = None,
) -> None:
    """Be the coordinator, until Ctrl-C. An unfinished run resumes by itself."""
    with _until_interrupted():
        from stegvox.federate.serving import serve

        serve(kit, listen=listen)


@group.command()
def join(
    kit: Annotated[Path, typer.Argument(metavar="KIT", help="This site's kit.")],
    data: Annotated[Path, typer.Option(metavar="DIR", help="This site's clean calls, or its data set.")],
    model: Annotated[
        Path | None,
        typer.Option(help="The model that this site scans with now. It adopts none that is worse."),
    ] = None,
    trust_data: TrustData = False,
) -> None:
    """Be a site, until Ctrl-C. Each finished run leaves its model in the kit."""
    with _until_interrupted():
        from stegvox.federate.joining import join

        join(kit, data=data, model=model, trust_data=trust_data)


@group.command()
def run(
    kit: CoordinatorKit,
    model: Annotated[str | None, _MODEL] = None,
    start: Start = None,
    out: Out = None,
    seconds: Seconds = None,
    rounds: Annotated[int | None, _ROUNDS] = None,
    local_epochs: Annotated[int | None, _LOCAL_EPOCHS] = None,
    momentum: Annotated[float | None, _MOMENTUM] = None,
    centring: Annotated[bool | None, _CENTRING] = None,
    defences: Annotated[bool | None, _DEFENCES] = None,
    frame_labels: Annotated[bool | None, _FRAME_LABELS] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same model.")] = None,
    wait: Annotated[float, typer.Option(help="Seconds to wait for a party that is away.")] = DEFAULT_WAIT_S,
    restart: Annotated[
        bool, typer.Option("--restart", help="Leave an unfinished run and begin anew.")
    ] = False,
    force: Force = False,
) -> None:
    """Beside `serve`, start or resume a run and show each round. The defaults are those of `simulate`."""
    from stegvox.federate.control import run, status

    detector = run(
        kit,
        model=model,
        start=start,
        out=out,
        seconds=seconds,
        wait_s=wait,
        defences=defences,
        restart=restart,
        force=force,
        rounds=rounds,
        local_epochs=local_epochs,
        momentum=momentum,
        centring=centring,
        frame_labels=frame_labels,
        seed=seed,
    )
    _print_model(out or status(kit)["model"], detector.training)


@group.command()
def status(
    kit: Annotated[Path, typer.Argument(metavar="KIT", help="Any party's kit.")], json_: Json = False
) -> None:
    """Show what a party is doing, or last did."""
    from stegvox.federate.control import status
    from stegvox.federate.ledger import comparison_lines
    from stegvox.federate.plan import round_line

    facts = status(kit)
    if json_:
        print(json.dumps(facts))
        return
    *figures, comparison = (
        facts.pop(name, None) for name in ("losses", "accuracies", "objectors", "comparison")
    )
    facts["running"] = "yes" if facts["running"] else "no"
    facts["groups"] = len(facts["groups"]) > 1 and " | ".join(map(", ".join, facts["groups"]))
    facts["absent"] = [f"{site} ({cause})" for site, cause in facts.get("absent", {}).items()]
    for name, value in facts.items():
        if value:
            print(
                f"{name.replace('_', ' '):14}{', '.join(value) if isinstance(value, list | tuple) else value}"
            )
    if figures[0]:
        print(round_line(len(figures[0]), *(rounds[-1] for rounds in figures if rounds)))
    if comparison:
        print("\n".join(comparison_lines(comparison)))


@group.command()
def finish(kit: CoordinatorKit, out: Out = None, force: Force = False) -> None:
    """End a stalled run with its best round so far. It needs no site, and no `serve`."""
    from stegvox.federate.control import finish, status

    detector = finish(kit, out=out, force=force)
    _print_model(out or status(kit)["model"], detector.training)


@group.command()
def exclude(
    kit: Annotated[Path, typer.Argument(metavar="KIT", help="This site's kit.")],
    site: Annotated[str, typer.Argument(metavar="SITE", help="The site to go on without.")],
    undo: Annotated[bool, typer.Option("--undo", help="Take it back, for later runs.")] = False,
) -> None:
    """Agree to go on without a site. Each other site in its group must agree too.

    By comparing sums from before and after, the coordinator can then learn that site's part of them.
    """
    from stegvox.federate.control import exclude

    others = exclude(kit, site, undo=undo)
    if undo:
        print(f"This site will no longer be summed without {site}.")
        return
    print(
        f"This site agrees to go on without {site}. That happens once {', '.join(others)} have agreed too.\n"
        f"By comparing sums from before and after, the coordinator can learn {site}'s number of clips, its "
        "validation figures and histograms, and its last update. Make sure that it has really left.\n"
        "Until the last site agrees, the same command with --undo takes this back."
    )


@group.command()
def stop(kit: CoordinatorKit) -> None:
    """Stop the run in progress and keep its checkpoint. The parties stay connected."""
    from stegvox.federate.control import stop

    name = stop(kit)
    print(f"Run {name} is stopped; `stegvox federate run` resumes it." if name else "No run is in progress.")


@contextmanager
def _until_interrupted() -> Iterator[None]:
    """For a service: timed log lines, and an exit status of 0 after Ctrl-C or SIGTERM."""
    for handler in log.handlers:
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        log.info("Stopped.")


def _print_model(path: Path, facts: dict[str, Any]) -> None:
    best, accuracies = facts["best_epoch"], facts["accuracies"]
    if declined := facts.get("declined_by"):
        print(
            f"{path}: the starting model, unchanged, as {', '.join(declined)} found the federated one worse"
        )
    elif len(facts.get("undone_rounds", ())) == len(accuracies):
        print(f"{path}: the starting weights, as the sites voted down every round; one may be lying")
    else:
        print(f"{path}: round {best} of {len(accuracies)}, validation accuracy {accuracies[best - 1]:.2%}")

"""`scan`, `export` and `calibrate`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from stegvox.cli.options import Force, parse_share, split_list
from stegvox.cli.streams import Ssrc
from stegvox.core.errors import StegvoxError
from stegvox.core.files import check_output
from stegvox.core.progress import log

app = typer.Typer()

Inputs = Annotated[
    list[Path],
    typer.Argument(help="Captures, G.729, G.711 or audio files, or folders; - for standard input."),
]
Model = Annotated[
    Path | None, typer.Option(help="A model file, in place of the shipped detector of its codec.")
]
FalseAlarmRate = Annotated[
    float | None,
    typer.Option(
        parser=parse_share, metavar="SHARE", help="Of clean streams that may be flagged.  [default: 0.1%]"
    ),
]


class Format(StrEnum):
    TABLE, JSON, CSV, ECS = "table", "json", "csv", "ecs"


@app.command()
def scan(
    paths: Inputs,
    model: Model = None,
    false_alarm_rate: FalseAlarmRate = None,
    format: Annotated[
        Format, typer.Option(case_sensitive=False, help="All but the table give a line a stream.")
    ] = Format.TABLE,
    json_: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="VERDICT", help="Show only stego, inconclusive, unsupported or clean."),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep reading a folder's rotating captures.")
    ] = False,
    state: Annotated[Path | None, typer.Option(help="The file in which --follow keeps its place.")] = None,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML page of the calls.")] = None,
    audio: Annotated[
        bool, typer.Option("--audio", help="Put the flagged calls' audio in the report.")
    ] = False,
    force: Force = False,
) -> None:
    """Find the streams that carry hidden data.

    Exits with 0 if something was judged and nothing flagged, 1 if a stream was flagged, 2 if a file could not
    be read, and 3 if no stream could be judged. Ctrl-C judges what is open; a second one quits at once.
    """
    with _stopping() as stop:
        from stegvox.cli.printing import Printer
        from stegvox.scanning.scanner import scan
        from stegvox.scanning.windows import DEFAULT_FALSE_ALARM_RATE

        if json_ and format not in (Format.TABLE, Format.JSON):
            raise StegvoxError(f"choose one of --json and --format {format}")
        is_live = follow or any(str(path) == "-" or path.is_fifo() for path in paths)
        _check_report(report, paths, model, audio=audio, is_live=is_live, force=force)
        if state and not follow:
            raise StegvoxError("--state goes with --follow")
        rate = DEFAULT_FALSE_ALARM_RATE if false_alarm_rate is None else false_alarm_rate
        printer = Printer(
            Format.JSON if json_ else format, split_list(only), rate, is_live=is_live, keeps=bool(report)
        )
        for result in scan(
            paths,
            model=model,
            false_alarm_rate=rate,
            on_error=printer.error,
            on_census=printer.census,
            follow=follow,
            state=state,
            stop=stop,
        ):
            printer.result(result)
        printer.close()
        if report is not None:
            from stegvox.scanning.report import write_report

            write_report(
                printer.results,
                report,
                errors=printer.errors,
                censuses=list(printer.censuses.values()),
                summary=printer.summary,
                model=model,
                audio=audio,
                force=force,
            )
    # A signal is how a live scan ends. Any other was cut short, and must not pass for clean.
    raise typer.Exit(128 + stop.number if stop.number and not is_live else printer.status)


def _check_report(
    report: Path | None, paths: list[Path], model: Path | None, *, audio: bool, is_live: bool, force: bool
) -> None:
    if audio and (report is None or is_live):
        raise StegvoxError("--audio goes with --report, on files that can be read again")
    if report is not None:
        if report.suffix.lower() not in (".html", ".htm", ""):
            raise StegvoxError(f"{report}: the report is a web page; name an .html file")
        check_output(report, force=force, inputs=[*paths, *([model] if model else [])])


class _Stop(threading.Event):
    number = 0  # of the signal


@contextmanager
def _stopping() -> Iterator[_Stop]:
    """The first Ctrl-C or SIGTERM sets the event, and puts back what a second one does."""
    stop, usual = _Stop(), {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        restore()
        stop.number = number
        threading.Thread(target=stop.set).start()  # the interrupted code may hold the event's lock

    for number in usual:
        signal.signal(number, note)
    try:
        yield stop
    finally:
        restore()


@app.command()
def export(
    captures: Annotated[
        list[Path], typer.Argument(help="Captures, or folders of them; - for standard input.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write a folder for each call in.")],
    call: Annotated[str | None, typer.Option(metavar="CALL-ID", help="This call, flagged or not.")] = None,
    ssrc: Ssrc = None,
    model: Model = None,
    false_alarm_rate: FalseAlarmRate = None,
    force: Force = False,
) -> None:
    """Write each flagged call's packets, audio and result, to hand on. Exits with 1 if there is none."""
    from stegvox.scanning.export import export
    from stegvox.scanning.windows import DEFAULT_FALSE_ALARM_RATE

    rate = DEFAULT_FALSE_ALARM_RATE if false_alarm_rate is None else false_alarm_rate
    errors: list[StegvoxError] = []
    try:
        folders = export(
            captures,
            out,
            call=call,
            ssrc=ssrc,
            model=model,
            false_alarm_rate=rate,
            on_error=errors.append,
            force=force,
        )
        print(*folders, sep="\n")
    finally:
        for error in errors:
            log.warning("stegvox: %s", error)
        if errors:
            raise typer.Exit(2)


@app.command()
def calibrate(
    paths: Inputs,
    out: Annotated[Path, typer.Option(help="The model file to write, for `scan --model`.")],
    model: Model = None,
    force: Force = False,
) -> None:
    """Fit the thresholds to your own traffic, which must be clean."""
    from stegvox.scanning.calibrating import calibrate

    used = calibrate(paths, model=model, out=out, force=force).training["recalibrated_on"]
    print(f"{out}: calibrated on {used['streams']} streams, {used['seconds']:.0f} s of speech")

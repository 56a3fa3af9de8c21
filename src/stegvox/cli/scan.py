"""`scan` and `calibrate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from stegvox.cli.options import Force, parse_share
from stegvox.core.errors import StegvoxError
from stegvox.core.files import check_output
from stegvox.core.progress import printable

app = typer.Typer()

Inputs = Annotated[
    list[Path], typer.Argument(help="Captures, G.729 or audio files, or folders; - for standard input.")
]
Model = Annotated[Path | None, typer.Option(help="A model file, in place of the shipped detector.")]


@app.command()
def scan(
    paths: Inputs,
    model: Model = None,
    false_alarm_rate: Annotated[
        float, typer.Option(parser=parse_share, metavar="SHARE", help="Of clean streams that may be flagged.")
    ] = 0.01,
    json_: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each stream.")] = False,
    report: Annotated[Path | None, typer.Option(help="Also write an HTML page with timelines.")] = None,
    force: Force = False,
) -> None:
    """Find the streams that carry hidden data.

    Exits with 0 if none was flagged, 1 if one was, and 2 if a file could not be read.
    """
    from stegvox.scanning.result import STEGO
    from stegvox.scanning.scanner import scan
    from stegvox.scanning.table import format_table

    if report is not None:
        check_output(report, force=force)
    results, errors = [], []

    def note(error: StegvoxError) -> None:
        errors.append(str(error))
        print(f"stegvox: {printable(str(error))}", file=sys.stderr)

    for result in scan(paths, model=model, false_alarm_rate=false_alarm_rate, on_error=note):
        results.append(result)
        if json_:
            print(json.dumps(result.to_json()), flush=True)
    if report is not None:
        from stegvox.scanning.report import write_report

        write_report(results, report, errors=errors, force=force)
    if not json_ and (results or not errors):
        print(format_table(results))
    raise typer.Exit(2 if errors else int(any(result.verdict == STEGO for result in results)))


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

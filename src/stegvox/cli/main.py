"""The `stegvox` command: gathers the command groups and turns errors into one line and an exit status."""

import atexit
import gc
import logging
import os
import signal
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from stegvox.cli import data, demo, detect, embed, federate, hide, scan, streams, study
from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.core.progress import log, printable

_EXTRAS = dict.fromkeys(["torch", "onnx", "gmpy2", "joblib", "matplotlib", "pystoi", "scipy"], "train")
_EXTRAS["nvflare"] = "federate"
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000  # at Python's 700, imports spend much of their time collecting
_CLOSED_PIPE = 141  # as a shell reports SIGPIPE


_BY_USER = {
    "For analysts": ("scan", "export", "decode", "calibrate"),
    "For consortia": ("federate",),
    "For researchers": (
        "demo",
        "encode",
        "codewords",
        "dataset",
        "train",
        "pretrain",
        "evaluate",
        "describe",
        "compare",
        "study",
    ),
    "For hiding": ("embed", "extract", "hide", "reveal", "train-hider", "export-hider"),
}
_PLUG_INS = {"Plug-in methods": "stegvox.embedders", "Plug-in detectors": "stegvox.detectors"}


class _Commands(TyperGroup):
    def format_commands(self, context: Any, formatter: Any) -> None:
        from importlib import metadata

        listed = {name for names in _BY_USER.values() for name in names}
        for title, names in {**_BY_USER, "Other commands": sorted(self.commands.keys() - listed)}.items():
            if names:
                with formatter.section(title):
                    formatter.write_dl(
                        [(name.ljust(12), self.commands[name].get_short_help_str(90)) for name in names]
                    )
        for title, group in _PLUG_INS.items():
            if plug_ins := sorted(metadata.entry_points(group=group).names):
                with formatter.section(title):
                    formatter.write_text(", ".join(plug_ins))

    def invoke(self, context: Any) -> Any:
        try:
            try:
                return super().invoke(context)
            finally:
                sys.stdout.flush()  # here, where a failure can still be reported
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush fails too
            if isinstance(error, BrokenPipeError):
                sys.exit(_CLOSED_PIPE)  # Typer's own status would be 1, which means "flagged"
            raise


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
)
for _group in (demo, scan, embed, streams, data, detect, federate, hide, study):
    app.add_typer(_group.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(metadata.version("stegvox"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Hidden data in speech: make it, find it, and learn to find it together."""


class _PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwind, removing partial files
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # spares the last collection, a tenth of a short command's time
    try:
        app()
    except NothingFoundError as error:
        _fail(str(error), status=1)
    except StegvoxError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("out of memory; use less data at a time")
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and (
            extra := _EXTRAS.get(str(error.name).partition(".")[0])
        ):
            _fail(f"this needs {error.name}; in this environment, run: pip install 'stegvox[{extra}]'")
        if os.environ.get("STEGVOX_DEBUG"):
            raise
        # Python's own exit status would be 1, which scripts read as "flagged" or "nothing found".
        _fail(f"internal error: {type(error).__name__}: {error}; set STEGVOX_DEBUG=1 to see where")


def _fail(message: str, status: int = 2) -> NoReturn:
    print(f"stegvox: {printable(message)}", file=sys.stderr)
    sys.exit(status)

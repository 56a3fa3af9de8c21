"""The `stegvox` command: gathers the command groups and turns errors into one line and an exit status."""

import importlib
import logging
import pkgutil
import signal
import sys

import typer

from stegvox import cli
from stegvox.errors import NothingFoundError, StegvoxError
from stegvox.progress import log

_EXTRAS = dict.fromkeys(["torch", "onnx", "gmpy2", "matplotlib", "pystoi", "scipy"], "train")
_EXTRAS["nvflare"] = "federate"

app = typer.Typer(
    help="Hidden data in speech: make it, find it, and learn to find it together.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
)
for _module in pkgutil.iter_modules(cli.__path__):
    if _module.name != "main" and hasattr(
        _group := importlib.import_module(f"stegvox.cli.{_module.name}"), "app"
    ):
        app.add_typer(_group.app)


def main() -> None:
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwind, removing partial files
    try:
        app()
    except NothingFoundError as error:
        _fail(str(error), status=1)
    except StegvoxError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        _fail(f"this needs {error.name}; in the stegvox source folder, run: pip install '.[{extra}]'")


def _fail(message: str, status: int = 2) -> None:
    print(f"stegvox: {message}", file=sys.stderr)
    sys.exit(status)

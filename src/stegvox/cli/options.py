"""Options that several commands share."""

from typing import Annotated

import typer

Force = Annotated[bool, typer.Option("--force", help="Replace an existing output.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]


def parse_share(text: str | float) -> float:
    """A fraction, written as 0.2 or 20%."""
    written = str(text).strip()
    try:
        return float(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
    except ValueError:
        raise typer.BadParameter(f"'{written}' is not a share; write 0.2 or 20%") from None


def split_list(options: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, or hold several with commas between."""
    return [item.strip().lower() for option in options or [] for item in option.split(",")]

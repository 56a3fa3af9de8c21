"""A report as a list of blocks, written out as Markdown or as one self-contained HTML page."""

import base64
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import resources

import jinja2
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Command:
    text: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Picture:
    """`name` is the stem of its file."""

    name: str
    description: str
    draw: Callable[[], Figure]

    @property
    def path(self) -> str:
        return f"figures/{self.name}.png"

    def png(self) -> bytes:
        content = io.BytesIO()
        self.draw().savefig(content, format="png", dpi=90, metadata={"Software": None})
        return content.getvalue()


Block = Heading | Paragraph | Command | Table | Picture


def to_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_markdown, blocks)) + "\n"


def to_html(blocks: Sequence[Block], pictures: dict[str, bytes]) -> str:
    """`pictures` has each picture's PNG under its path."""
    template = (resources.files(__package__) / "document.html").read_text(encoding="utf-8")
    page: jinja2.Template = jinja2.Template(template, autoescape=True, trim_blocks=True)
    return page.render(
        blocks=[(type(block).__name__, block) for block in blocks],
        pictures={path: base64.b64encode(png).decode() for path, png in pictures.items()},
    )


def _markdown(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_escaped(text)}"
        case Paragraph(text):
            return _escaped(text)
        case Command(text):
            return "\n".join(f"    {line}" for line in text.splitlines())
        case Table(header, rows):
            lines = [header, ["---"] * len(header), *rows]
            return "\n".join(f"| {' | '.join(map(_escaped, line))} |" for line in lines)
        case Picture():
            return f"![{block.description}]({block.path})"


def _escaped(text: str) -> str:
    """Folder and model names are the user's, and must not become markup."""
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(text.splitlines()))

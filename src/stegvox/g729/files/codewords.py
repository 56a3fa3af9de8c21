"""Codeword text: a frame on each line, as steganalysis data sets are published."""

import io
import itertools
import re
from collections.abc import Callable, Iterator

import numpy as np

from stegvox.core.frames import Fields
from stegvox.core.source import Source
from stegvox.g729.files.limits import MAX_FRAMES, check_length
from stegvox.g729.frames import FIELD_BITS, FIELD_NAMES, Stream

_LAYOUTS = {3: ("L1", "L2", "L3"), 5: ("L1", "L2", "L3", "P1", "P2"), 15: FIELD_NAMES}
_SEPARATORS = str.maketrans(dict.fromkeys("\t,;|\"'[]\xa0\ufeff\x1a", " "))
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x19\x1b-\x1f]")
_MAX_TITLE_LINES = 50
_MAX_LINE_BYTES = 10_000
_MAX_BYTES = 400 * MAX_FRAMES  # 15 numbers as NumPy's savetxt spells them


def is_text(head: bytes) -> bool:
    return not _CONTROL_BYTE.search(head)


def resembles(head: bytes) -> bool:
    return is_text(head) and _first_row(_lines(head)) is not None


def read_codewords(source: Source) -> Stream:
    head = _lines(source.head)
    first = _first_row(head) or 0
    names = _column_names(source, head[:first], len(head[first].split()))
    parts, line_number, frames = [], 1, 0
    for lines in _blocks_of_lines(source):
        skipped = first if line_number == 1 else 0
        parts.append(_parse(source, lines[skipped:], line_number + skipped, names))
        line_number += len(lines)
        check_length(source.name, frames := frames + len(parts[-1]))
        if line_number > 3 * MAX_FRAMES:
            raise source.error(f"has more than {3 * MAX_FRAMES:,} lines; split it")
    return Stream.of_speech(np.concatenate(parts), tuple(name for name in FIELD_NAMES if name in names))


def _lines(block: bytes) -> list[str]:
    return block.decode(errors="replace").translate(_SEPARATORS).splitlines()


def _blocks_of_lines(source: Source) -> Iterator[list[str]]:
    rest, size = b"", 0
    while block := source.read():
        size += len(block)
        block = rest + block
        end = 1 + (block.rfind(b"\n") if b"\n" in block else block.rfind(b"\r", 0, -1))
        rest = block[end:]
        if len(rest) > _MAX_LINE_BYTES or size > _MAX_BYTES:
            raise source.error("its lines are too long to be a frame each")
        if end:
            yield _lines(block[:end])
    yield _lines(rest)


def _first_row(lines: list[str]) -> int | None:
    """The first line of numbers. A typing error in it must not make it pass for a title."""
    filled = ((index, cells) for index, line in enumerate(lines) if (cells := line.split()))
    first = None
    for index, cells in itertools.islice(filled, _MAX_TITLE_LINES):
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        if 2 * numbers <= len(cells):
            first = None
        elif first is None:
            first = index
        if numbers == len(cells):
            break
    return first


def _column_names(source: Source, titles: list[str], columns: int) -> tuple[str, ...]:
    for title in reversed(titles):
        names = tuple(title.upper().replace("#", " ").split())
        if title.startswith(" ") and len(names) == columns - 1:  # pandas leaves its index without a name
            names = ("", *names)
        known = [name for name in names if name in FIELD_NAMES]
        if len(names) == columns and 2 * len(known) >= columns:
            if len(set(known)) < len(known):
                raise source.error("the header names a field twice")
            return names
        if len(known) == len(names) > 1:
            raise source.error(
                f"the header names {len(names)} columns, but line {len(titles) + 1} has {columns}"
            )
    if columns not in _LAYOUTS:
        raise source.error(
            f"line {len(titles) + 1} has {columns} columns; codeword text has 3 (L1 L2 L3), "
            "5 (plus P1 P2) or all 15, or a header that names them"
        )
    return _LAYOUTS[columns]


def _parse(source: Source, lines: list[str], first_number: int, names: tuple[str, ...]) -> Fields:
    used = [column for column, name in enumerate(names) if name in FIELD_NAMES]
    fields = [FIELD_NAMES.index(names[column]) for column in used]
    ignored: dict[int | str, Callable[[str], int]] = {
        at: lambda _: 0 for at in range(len(names)) if at not in used
    }
    try:
        # The row of zeros fixes the number of columns, and spares a block of blank lines a warning.
        text = io.StringIO("\n".join(["0 " * len(names), *lines]))
        values = np.loadtxt(text, comments=None, converters=ignored, ndmin=2)[1:, used]
        sound = (
            (values >= 0) & (values < 2 ** np.take(FIELD_BITS, fields)) & (values == values.round())
        ).all()
    except ValueError:
        sound = np.False_
    if not sound:
        faults = (
            f"line {number} {fault}"
            for number, line in enumerate(lines, first_number)
            if (fault := _fault(line.split(), names))
        )
        raise source.error(next(faults, "is not a table of numbers"))
    frames = np.zeros((len(values), len(FIELD_NAMES)), np.int16)
    frames[:, fields] = values
    return frames


def _fault(cells: list[str], names: tuple[str, ...]) -> str | None:
    if cells and len(cells) != len(names):
        return f"has {len(cells)} columns, but the first row has {len(names)}"
    for name, cell in zip(names, cells, strict=False):
        if name not in FIELD_NAMES:
            continue
        if not _NUMBER.fullmatch(cell):
            return f"has {cell[:20]!r} where a number belongs"
        highest = 2 ** FIELD_BITS[FIELD_NAMES.index(name)] - 1
        if not (0 <= float(cell) <= highest and float(cell).is_integer()):
            return f"has {cell[:20]} for {name}, which is a whole number from 0 to {highest}"
    return None

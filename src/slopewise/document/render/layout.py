"""Measuring and breaking text by the columns it takes up."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from slopewise.document.blocks import Table
from slopewise.errors import printable

GAP = 2
# A text column squeezed below this is harder to read than a table in two parts.
NARROWEST = 24

# Any space but those in "p = 0.03" and the like.
_BREAK = re.compile(r"(?<! [=≈<>≤≥±×−]) (?![=≈<>≤≥±×−] )")

STATUS_WORDS = {"ok": "OK", "problem": "Problem", "unclear": "Unclear", "skipped": "Skipped"}


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (mark for mark in text if unicodedata.category(mark) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(mark) in "WF" else 1 for mark in shown)


def with_minus_signs(cell: str) -> str:
    """For print, if the cell is a figure or an interval."""
    is_figure = re.match(r"[(\[]?-?[\d.]", cell)
    return re.sub(r"(?<![^\s(\[])-(?=[\d.])", "−", cell) if is_figure else cell


def padded(text: str, columns: int, align: str = "l") -> str:
    spaces = " " * (columns - width(text))
    before = {"l": 0, "c": len(spaces) // 2, "r": len(spaces)}[align]
    return spaces[:before] + text + spaces[before:]


def filled(pieces: Sequence[str], columns: int, indent: int = 0) -> list[str]:
    """Lines that break only between pieces, unless one piece is longer than a line."""
    lines: list[str] = []
    for piece in pieces:
        if lines and width(lines[-1]) + 1 + width(piece) <= columns:
            lines[-1] += " " + piece
            continue
        for part in wrapped(piece, columns - indent):
            lines.append(" " * (indent if lines else 0) + part)
    return lines


def wrapped(text: str, columns: int) -> list[str]:
    if width(text) <= columns:
        return [text]
    words = []
    for phrase in _BREAK.split(text):
        if width(phrase) <= columns:
            words.append(phrase)
        else:
            words += [part for word in phrase.split(" ") for part in _cut(word, columns)]
    return filled(words, columns)


def _cut(word: str, columns: int) -> Iterator[str]:
    start = used = 0
    for position, mark in enumerate(word):
        if used + width(mark) > columns:
            yield word[start:position]
            start, used = position, 0
        used += width(mark)
    yield word[start:]


@dataclass(frozen=True)
class Column:
    """The header, the cells and any total, with the width they are given."""

    cells: Sequence[str]
    align: str
    width: int
    wraps: bool


def alignment(table: Table) -> str:
    return table.align or "l".ljust(len(table.header), "r")


def table_parts(
    table: Table, room: int, measure: Callable[[str], int] = width
) -> list[list[Column]]:
    """Fit a table by wrapping its text or, failing that, in parts that repeat the rows' names."""
    rows = [table.header, *table.rows, *([table.totals] if table.totals else [])]
    cells = [[printable(cell) for cell in column] for column in zip(*rows, strict=True)]
    align = alignment(table)
    wanted = [max(map(measure, column)) for column in cells]
    # Numbers stay whole, though the name above them may wrap.
    least = [
        min(most, max([NARROWEST, *map(measure, column[1:] if side == "r" else [])]), room // 2 - 1)
        for most, column, side in zip(wanted, cells, align, strict=True)
    ]
    # Where the first column does not tell the rows apart, as in a table of pairs, two name them.
    is_paired = align[1:2] == "l" and len({*cells[0]}) < len(rows) and sum(least[:2]) < room * 0.6
    names = [0, 1] if is_paired else [0]
    runs: list[list[int]] = []
    for index in range(len(names), len(cells)):
        runs.append([*runs.pop(), index] if runs and index in table.glued else [index])
    groups = [[*names]]
    for run in runs:
        if (
            groups[-1] != names
            and sum(least[index] + GAP for index in groups[-1] + run) - GAP > room
        ):
            groups.append([*names])
        groups[-1] += run
    parts = []
    for group in groups:
        given = {index: least[index] for index in group}
        if (over := sum(least[index] + GAP for index in group) - GAP - room) > 0:
            given[0] = max(least[0] - over, min(least[0], NARROWEST // 2))
        for _ in range(room + GAP - sum(size + GAP for size in given.values())):
            if short := [index for index in group if given[index] < wanted[index]]:
                given[min(short, key=given.__getitem__)] += 1
        parts.append(
            [Column(cells[at], align[at], size, size < wanted[at]) for at, size in given.items()]
        )
    return parts

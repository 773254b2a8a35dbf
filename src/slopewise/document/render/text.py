"""Documents for a terminal 80 columns wide."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import assert_never

from slopewise.document import blocks as d, maths
from slopewise.document.render import layout
from slopewise.errors import printable

COLUMNS = 80
MARGIN = "  "
ROOM = COLUMNS - len(MARGIN)


def write(document: d.Document) -> str:
    title = _underlined(document.title, "=") if document.title else []
    lines = _stacked(document.blocks)
    return "".join(line.rstrip() + "\n" for line in (title + lines if title else lines[1:]))


def _stacked(blocks: Sequence[d.Block]) -> list[str]:
    """Each block after a blank line, except within a run of verdicts or of one-line equations."""
    lines: list[str] = []
    previous = None
    for block in blocks:
        written = _lines(block)
        runs = isinstance(block, d.Verdict) or (isinstance(block, d.Maths) and len(written) == 1)
        if written and not (runs and previous is type(block)):
            lines.append("")
        lines += written
        previous = type(block) if runs else None
    return lines


def _lines(block: d.Block) -> list[str]:
    match block:
        case d.Heading():
            return _underlined(block.text, "-") if block.level <= 2 else _prose(block.text)
        case d.Paragraph():
            return _prose(block.text)
        case d.Bullets():
            return [line for item in block.items for line in _prose(item, "- ")]
        case d.Table():
            return list(_table(block))
        case d.Equation():
            return [
                MARGIN + line for line in layout.filled([*map(printable, block.pieces)], ROOM, 4)
            ]
        case d.Maths():
            return [MARGIN + line for line in _maths(block.pieces)]
        case d.Code():
            return [MARGIN + printable(line) for line in block.text.split("\n")]
        case d.Verdict():
            said = ": ".join(filter(None, [block.title, block.text]))
            return _prose(said, layout.STATUS_WORDS[block.status].ljust(9))
        case d.Chart():
            return _prose(block.description)
        case d.Beside():
            return _stacked([inner for column in block.columns for inner in column])[1:]
    assert_never(block)


def _prose(text: str, lead: str = "") -> list[str]:
    lines = layout.wrapped(printable(text), COLUMNS - len(lead))
    return [(" " * len(lead) if index else lead) + line for index, line in enumerate(lines)]


def _underlined(text: str, mark: str) -> list[str]:
    lines = _prose(text)
    return [*lines, mark * max(map(layout.width, lines))]


def _table(table: d.Table) -> Iterator[str]:
    if table.caption:
        yield from _prose(table.caption)
    for index, columns in enumerate(layout.table_parts(table, COLUMNS)):
        if index:
            yield ""
        rule = (" " * layout.GAP).join("-" * column.width for column in columns)
        for row in range(len(columns[0].cells)):
            if row == 1 or row > len(table.rows) or row - 1 in table.rules:
                yield rule
            if table.rules and columns[1:] and not any(column.cells[row] for column in columns[1:]):
                continue  # it is filled only in another part
            cells = [_cell(column, row) for column in columns]
            for line in zip_longest(*cells, fillvalue=""):
                pairs = zip(line, columns, strict=True)
                yield (" " * layout.GAP).join(
                    layout.padded(c, of.width, of.align) for c, of in pairs
                )


def _cell(column: layout.Column, row: int) -> list[str]:
    """Later lines of text hang, so that they do not read as new rows."""
    text = column.cells[row]
    if column.align != "l" or not row or layout.width(text) <= column.width:
        return layout.wrapped(text, column.width)
    first, *rest = layout.wrapped(text, column.width - 2)
    return [first, *(f"  {line}" for line in rest)]


def linear(math: maths.Math) -> str:
    """Mathematics on one line, as it would be typed."""
    written = ""
    for part in reversed([*maths.flattened(math)]):
        text = _linear_part(part)
        # Brackets keep (1/2)x from reading as 1/(2x).
        written = (
            f"({text})" if isinstance(part, maths.Over) and written[:1].isalpha() else text
        ) + written
    return written


def _linear_part(
    part: str | maths.Words | maths.Over | maths.Root | maths.Bracketed | maths.Grid,
) -> str:
    match part:
        case str():
            return re.sub(r"_(?=[a-z]{2})", "", part)
        case maths.Words():
            return printable(part.text)
        case maths.Over():
            top, bottom = _whole(part.top), _whole(part.bottom)
            return f"{top} / {bottom}" if {" ", "/"} & {*top, *bottom} else f"{top}/{bottom}"
        case maths.Root():
            return "√" + _whole(part.body)
        case maths.Bracketed():
            return f"({linear(part.body)})"
        case maths.Grid():
            return "[" + "; ".join(" ".join(row) for row in part.rows) + "]"
    assert_never(part)


def _whole(math: maths.Math) -> str:
    return f"({linear(math)})" if maths.is_compound(math) else linear(math)


def _maths(pieces: Sequence[maths.Math]) -> list[str]:
    if not any(isinstance(part, maths.Grid) for part in maths.flattened(pieces)):
        texts = [linear(piece) for piece in pieces]
        # Later lines start under the first equals sign, where there is room for that.
        indent = layout.width(texts[0]) + 1
        fits = indent <= 24 and indent + max(map(layout.width, texts)) <= ROOM
        return layout.filled(texts, ROOM, indent if fits else 4)
    bands: list[list[str]] = []
    for box in (box for piece in pieces for box in _boxes(piece)):
        if bands and layout.width(bands[-1][0]) + 1 + layout.width(box[0]) <= ROOM:
            bands[-1] = _joined([bands[-1], box])
        else:
            bands.append(box)
    return [line for band in bands for line in ["", *band]][1:]


def _boxes(piece: maths.Math) -> list[list[str]]:
    """A piece as one rectangle of text, or as several if it is wider than the page."""
    boxes = []
    for _, run in groupby(maths.flattened(piece), lambda part: isinstance(part, maths.Grid)):
        parts = list(run)
        if grids := [part for part in parts if isinstance(part, maths.Grid)]:
            boxes += [box for grid in grids for box in _grid(grid)]
        else:
            boxes += [[line] for line in layout.wrapped(linear(parts).strip(), ROOM)]
    whole = _joined(boxes)
    return [whole] if layout.width(whole[0]) <= ROOM else boxes


def _joined(boxes: Sequence[Sequence[str]]) -> list[str]:
    height = max(map(len, boxes))
    centred = []
    for box in boxes:
        blank, spare = [" " * layout.width(box[0])], height - len(box)
        centred.append([*blank * (spare // 2), *box, *blank * (spare - spare // 2)])
    return [" ".join(line) for line in zip(*centred, strict=True)]


def _grid(grid: maths.Grid) -> list[list[str]]:
    """A matrix, cut between columns where it is too wide; "…" marks each cut."""
    height = len(grid.rows)
    parts = [list("[" if height == 1 else "⎡" + "⎢" * (height - 2) + "⎣")]
    for index, column in enumerate(zip(*grid.rows, strict=True)):
        size = max(map(layout.width, column))
        if layout.width(parts[-1][0]) + size + 5 > ROOM:
            parts[-1:] = [[line + " …" for line in parts[-1]], ["…"] * height]
        gap = " " if not index else " │ " if index == grid.bar else "  "
        lines = zip(parts[-1], column, strict=True)
        parts[-1] = [line + gap + layout.padded(cell, size, "r") for line, cell in lines]
    closing = "]" if height == 1 else "⎤" + "⎥" * (height - 2) + "⎦"
    parts[-1] = [f"{line} {mark}" for line, mark in zip(parts[-1], closing, strict=True)]
    return parts

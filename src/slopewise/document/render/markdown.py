"""Documents as Markdown, with pipe tables and mathematics between $$ signs."""

import re
from collections.abc import Sequence
from typing import assert_never

from slopewise.document import blocks as d
from slopewise.document.maths import Math
from slopewise.document.render.layout import STATUS_WORDS, alignment, padded, width
from slopewise.document.render.tex import tex
from slopewise.document.render.text import linear
from slopewise.errors import printable

LINE = 76

# An underscore inside a word, or a "<" that cannot open a tag, is not markup.
_MARKUP = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])|^[-+=>]|(?<=\w):(?=//)")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# Viewers disagree on escapes inside \text, but agree on these commands outside it.
_OUTSIDE_TEXT = {mark: "\\" + mark for mark in "#$%&_{}"} | {
    "\\": r"\backslash ",
    "<": r"{\lt}",
    ">": r"{\gt}",
    "[": r"\lbrack ",
    "]": r"\rbrack ",
    "*": r"{\ast}",
    "`": r"\grave{}",
    "^": r"\hat{}",
    "~": r"{\sim}",
}


def write(document: d.Document) -> str:
    title = [d.Heading(document.title, 1)] if document.title else []
    return _stacked([*title, *document.blocks]) + "\n"


def _stacked(blocks: Sequence[d.Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def _escaped(text: str) -> str:
    text = _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", printable(text).strip()))
    return re.sub(r"&(?=\S)", "&amp;", text).replace("<", "&lt;").replace("&lt; ", "< ")


def _block(block: d.Block) -> str:
    match block:
        case d.Heading():
            return "#" * block.level + " " + _escaped(block.text)
        case d.Paragraph():
            return _escaped(block.text)
        case d.Bullets():
            return "\n".join(f"- {_escaped(item)}" for item in block.items)
        case d.Table():
            return "\n\n".join(filter(None, [_escaped(block.caption), _table(block)]))
        case d.Equation():
            return _escaped(" ".join(block.pieces))
        case d.Maths():
            return f"$$\n{_maths(block.pieces)}\n$$"
        case d.Code():
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
            return "\n".join([fence, *map(printable, block.text.split("\n")), fence])
        case d.Verdict():
            status = STATUS_WORDS[block.status]
            return f"**{status}: {_escaped(block.title)}** {_escaped(block.text)}"
        case d.Chart():
            return _escaped(block.description)
        case d.Beside():
            return _stacked([inner for column in block.columns for inner in column])
    assert_never(block)


def _table(table: d.Table) -> str:
    rows = [[*map(_escaped, row)] for row in [table.header, *table.rows]]
    if table.totals:
        rows.append([f"**{_escaped(cell)}**" if cell else "" for cell in table.totals])
    columns = []
    for cells, side in zip(zip(*rows, strict=True), alignment(table), strict=True):
        size = max(3, *map(width, cells))
        rule = ("-" if side == "r" else ":") + "-" * (size - 2) + ("-" if side == "l" else ":")
        columns.append([padded(cell, size, side) for cell in [cells[0], rule, *cells[1:]]])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def _words(text: str) -> str:
    runs = re.split(f"([{re.escape(''.join(_OUTSIDE_TEXT))}])", printable(text))
    return "".join(_OUTSIDE_TEXT.get(run) or rf"\text{{{run}}}" for run in runs if run)


def _maths(pieces: Sequence[Math]) -> str:
    """Viewers do not break a displayed line, so a long one is broken here."""
    first, *rest = (tex(piece, _words) for piece in pieces)
    lines: list[list[str]] = []
    start = used = width(linear(pieces[0]))
    for piece, written in zip(pieces[1:], rest, strict=True):
        size = width(linear(piece))
        if not lines or used + size > LINE:
            lines.append([])
            used = start
        lines[-1].append(written)
        used += size
    if len(lines) <= 1:
        return " ".join([first, *rest])
    body = " \\\\\n".join("& " + " ".join(line) for line in lines)
    return f"\\begin{{aligned}}\n{first} {body}\n\\end{{aligned}}"

"""Keeps a report small whatever the model, by cutting lists and texts that no one would read."""

from dataclasses import replace

from slopewise.document.blocks import (
    Beside,
    Block,
    Bullets,
    Chart,
    Code,
    Document,
    Equation,
    Heading,
    Paragraph,
    Table,
    Verdict,
)
from slopewise.figures import counted

MOST_ROWS, _LAST_ROWS, MOST_BULLETS = 250, 50, 30
_NAME, _SENTENCES, _COMMAND = 120, 1500, 20_000  # characters


def abridged(document: Document) -> Document:
    blocks = [short for block in document.blocks for short in _abridged(block)]
    return Document(_cut(document.title, 2 * _NAME), blocks)


def _abridged(block: Block) -> list[Block]:
    match block:
        case Beside(columns):
            return [Beside([abridged(Document("", column)).blocks for column in columns])]
        case Paragraph(text) | Heading(text) | Verdict(text=text):
            return [replace(block, text=_cut(text, _SENTENCES))]
        case Code(text) if len(text) > _COMMAND:
            return [
                Code(_cut(text, _SENTENCES)),
                Paragraph("That command is too long to show whole."),
            ]
        case Chart(svg, description):
            return [Chart(svg, _cut(description, _SENTENCES // 3))]
        case Equation(pieces):
            return [Equation([_cut(piece, _NAME) for piece in pieces])]
        case Bullets(items):
            shown = Bullets([_cut(item, _SENTENCES) for item in items[:MOST_BULLETS]])
            return [shown, *_omitted(len(items) - MOST_BULLETS, "more sentence")]
        case Table(header, rows):
            omitted = len(rows) - MOST_ROWS
            if omitted > 0:  # the terms after a factor of many levels are at the end
                rows = [*rows[: MOST_ROWS - _LAST_ROWS], ["…"] * len(header), *rows[-_LAST_ROWS:]]
            header, *rows = ([_cut(cell, _NAME) for cell in row] for row in [header, *rows])
            caption = _cut(block.caption, _SENTENCES)
            table = replace(block, header=header, rows=rows, caption=caption)
            return [table, *_omitted(omitted, "more row")]
    return [block]


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most * 2 // 3]} … {text[-most // 3 :]}"


def _omitted(count: int, noun: str) -> list[Block]:
    text = f"Not shown: {counted(count, noun)}. The JSON has every coefficient."
    return [Paragraph(text)] if count > 0 else []

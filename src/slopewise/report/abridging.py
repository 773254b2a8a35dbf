"""Keeps a report small whatever the model, by cutting lists and texts that no one would read."""

from dataclasses import replace
from functools import partial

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
from slopewise.figures import counted, shortened

MOST_ROWS, MOST_BULLETS = 250, 30
LONGEST_NAME, _LONGEST_COMMAND = 120, 20_000  # characters


def abridged(document: Document, rows: int = MOST_ROWS, name: int = LONGEST_NAME) -> Document:
    """A table keeps so many `rows`, and a name so many characters. Prose keeps in proportion."""
    blocks = [short for block in document.blocks for short in _abridged(block, rows, name)]
    return Document(shortened(document.title, 2 * name), blocks)


def _abridged(block: Block, most: int, name: int) -> list[Block]:
    text = partial(shortened, most=12 * name)
    match block:
        case Beside(columns):
            return [Beside([abridged(Document("", column)).blocks for column in columns])]
        case Paragraph() | Heading() | Verdict():
            return [replace(block, text=text(block.text))]
        case Code() if len(block.text) > _LONGEST_COMMAND:
            return [Code(text(block.text)), Paragraph("That command is too long to show whole.")]
        case Chart(svg, description):
            return [Chart(svg, shortened(description, 4 * name))]
        case Equation(pieces):
            return [Equation([shortened(piece, name) for piece in pieces])]
        case Bullets(items):
            shown = Bullets([*map(text, items[:MOST_BULLETS])])
            return [shown, *_omitted(len(items) - MOST_BULLETS, "more sentence")]
        case Table(header, rows):
            omitted, last = len(rows) - most, most // 5
            if omitted > 0:  # the terms after a factor of many levels are at the end
                rows = [*rows[: most - last], ["…"] * len(header), *rows[len(rows) - last :]]
            # Only the first column is cut hard, as the others hold figures.
            header, *rows = (
                [shortened(first, name), *(shortened(cell, LONGEST_NAME) for cell in rest)]
                for first, *rest in [header, *rows]
            )
            table = replace(block, header=header, rows=rows, caption=text(block.caption))
            return [table, *_omitted(omitted, "more row")]
    return [block]


def _omitted(count: int, noun: str) -> list[Block]:
    text = f"Not shown: {counted(count, noun)}. The JSON has them all."
    return [Paragraph(text)] if count > 0 else []

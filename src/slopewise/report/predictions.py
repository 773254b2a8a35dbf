"""Predictions as a person reads them."""

from collections.abc import Iterable

import polars as pl

from slopewise.document.blocks import Block, Bullets, Document, Paragraph, Table
from slopewise.figures import counted, digits_to_tell_apart, figure, listed

MOST_ROWS_SHOWN = 1_000
ROWS_OF_A_PREVIEW = 20
_ENDS = ("spread_low", "spread_high", "low", "high", "mean_low", "mean_high")


def predictions_document(
    title: str, guide: list[str], frames: Iterable[pl.DataFrame], rows: int
) -> Document:
    """`frames` hold `rows` predictions in all, and `guide` explains their columns."""
    shown = (
        pl.concat(frames) if rows <= MOST_ROWS_SHOWN else next(iter(frames)).head(ROWS_OF_A_PREVIEW)
    )
    notes: dict[str, list[int]] = {}
    for row, note in enumerate(shown["note"], 1):
        if note is not None:
            notes.setdefault(note, []).append(row)
    figures = shown.drop("note", "fitted", "median", "extrapolated", strict=False)
    ends = [name for name in figures.columns if name in _ENDS]
    if len(shown) and all(figures[name].is_null().all() for name in ends):
        figures = figures.drop(ends)
    table = [
        [f"{row}{' *' if outside else ''}", *_cells(values)]
        for row, (values, outside) in enumerate(
            zip(figures.rows(named=True), shown["extrapolated"], strict=True), 1
        )
    ]
    blocks: list[Block] = [Table(["row", *figures.columns], table)]
    if rows > shown.height:
        blocks.append(
            Paragraph(f"{counted(rows - shown.height, 'more row')}: use --out or --json for all.")
        )
    starred = ["* marks a row outside the data that was fitted."] * bool(
        shown["extrapolated"].any()
    )
    blocks.append(Paragraph(" ".join([*guide, *starred])))
    if notes:
        said = [f"Row{'s' * (len(at) > 1)} {listed(at, 12)}: {note}." for note, at in notes.items()]
        blocks.append(Bullets(said))
    return Document(title, blocks)


def _cells(values: dict[str, object]) -> list[str]:
    low, high = (values.get(name) for name in ("mean_low", "mean_high"))
    both = isinstance(low, float) and isinstance(high, float)
    digits = min(9, digits_to_tell_apart(low, high, 5)) if both else 5  # type: ignore[arg-type]
    return [
        figure(value, digits) if value is None or isinstance(value, float) else str(value)
        for value in values.values()
    ]

"""Row operations, each with the matrix that it leaves."""

from collections.abc import Iterator
from fractions import Fraction

from slopewise.present.document import Block, Maths, Paragraph
from slopewise.present.maths import Math, subscript
from slopewise.present.worked.notation import as_fraction, grid, is_rounded, terms
from slopewise.worked.elimination import Divide, Elimination, Swap


def _row(index: int) -> str:
    return "R" + subscript(index + 1)


def _becomes(index: int, *parts: tuple[Fraction, Math]) -> Maths:
    first, *rest = terms(parts)
    return Maths([_row(index), ["← ", first], *rest])


def row_operations(elimination: Elimination) -> Iterator[Block]:
    bar = elimination.unknowns % len(elimination.start[0])
    start = grid(elimination.start, bar)
    afters = [grid(step.after, bar) for step in elimination.steps]
    yield Maths([start])
    if not afters:
        yield Paragraph("This is already in reduced form, so no row operation is needed.")
    if is_rounded([start, afters]):
        yield Paragraph(
            "Unwieldy fractions are shown as rounded decimals; the arithmetic is exact."
        )
    for count, (step, after) in enumerate(zip(elimination.steps, afters, strict=True), 1):
        row, column = step.row + 1, step.column + 1
        if isinstance(step, Swap):
            yield Paragraph(
                f"Step {count}. Row {row} has 0 in column {column}, which cannot be a pivot, "
                f"so swap it with row {step.other + 1}."
            )
            yield Maths([f"{_row(step.row)} ↔ {_row(step.other)}"])
        elif isinstance(step, Divide):
            yield Paragraph(
                f"Step {count}. Divide row {row} by {as_fraction(step.pivot)}, to make its pivot 1."
            )
            yield _becomes(step.row, (1 / step.pivot, _row(step.row)))
        else:
            yield Paragraph(f"Step {count}. Use row {row} to clear the rest of column {column}.")
            for other, multiple in step.multiples.items():
                yield _becomes(other, (Fraction(1), _row(other)), (-multiple, _row(step.row)))
        yield Maths([after])

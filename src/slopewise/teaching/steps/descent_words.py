"""Gradient descent: a few updates in full, and then a table of the path."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

from slopewise.document.blocks import Block, Heading, Paragraph, Table
from slopewise.document.maths import Math, Over, Words
from slopewise.errors import spoken
from slopewise.teaching.notation import (
    as_decimal,
    chain,
    factor,
    number,
    rounded_cells,
    said,
    shown_rows,
    stacked,
    worksheet,
)
from slopewise.teaching.steps.descent import Descent, gradient
from slopewise.teaching.steps.least_squares import Trial
from slopewise.teaching.steps.residual_words import coefficient_names, column_names, equation, model

IN_FULL = 3


def descent_working(descent: Descent, best: Trial, rows: Sequence[int]) -> Iterator[Block]:
    problem, names = best.problem, coefficient_names(best.problem)
    yield Heading("The cost and its slopes")
    yield model(problem)
    yield Paragraph("The cost J is the mean of the squared residuals, e = y − ŷ.")
    yield chain("J", Over("Σe²", "n"))
    for b, x in zip(names, column_names(problem), strict=True):
        yield chain(Over("∂J", "∂" + b), ["−", Over(f"2Σ{x}e", "n")])
    yield Paragraph(
        "An update moves every coefficient at once, downhill, by the rate α times its derivative. "
        "Courses that halve the cost, as Σe²/(2n), take the same steps at twice this rate."
    )
    yield chain("α", result=descent.rate)
    for count, (before, after) in enumerate(pairwise(descent.path[: IN_FULL + 1]), 1):
        yield Heading(f"Update {count}")
        yield from _update(before, after, descent, rows)
    yield Heading("The path")
    scores = ((*t.coefficients, t.cost, t.cost / 2) for t in (*descent.path, best))
    labels = [*map(str, range(len(descent.path))), "best"]
    *path, goal = zip(labels, *map(rounded_cells, zip(*scores, strict=True)), strict=True)
    yield Table(["update", *names, "cost J", "halved, J/2"], path, "r" * len(goal), totals=goal)
    limit = f"On these data the rate must be below {said(descent.limit)}"
    if not descent.converges:
        yield Paragraph(
            f"This rate is too high. {limit}; otherwise each step overshoots the bottom by at "
            "least as much as it set out to correct, and the updates never settle."
        )
    else:
        yield Paragraph(
            f"{limit}, as this one is, so more updates would close in on the last row, the "
            "least-squares answer. That can take very many when columns are not centred and "
            + spoken("scaled, which is why a fit with --method descent does that first.")
        )


def _forms(value: Fraction) -> list[Math]:
    """−74/5 helps beside −14.8, but 25179/15625 does not beside 1.611456."""
    return [stacked(value) if value.denominator < 1000 else number(value), as_decimal(value)]


def _update(before: Trial, after: Trial, descent: Descent, rows: Sequence[int]) -> Iterator[Block]:
    problem, shown = before.problem, shown_rows(len(rows))
    names, n = coefficient_names(problem), str(problem.n)
    residuals = [before.residual(at) for at in shown]
    named = [*zip(column_names(problem), problem.columns, strict=True)]
    products = {
        f"{x}e": [e * column[at] for e, at in zip(residuals, shown, strict=True)]
        for x, column in named
    }
    columns = {
        **{x: [column[at] for at in shown] for x, column in named if x},
        "y": [problem.y[at] for at in shown],
        "ŷ": [before.fitted(at) for at in shown],
        "e": residuals,
        **products,
        "e²": [e * e for e in residuals],
    }
    yield equation(before)
    yield worksheet(
        rows, columns, dict(zip(products, before.overlaps, strict=True)) | {"e²": before.sse}
    )
    yield chain("J", Over(number(before.sse), n), *_forms(before.cost))
    for b, overlap, slope in zip(names, before.overlaps, gradient(before), strict=True):
        yield chain(Over("∂J", "∂" + b), ["−", Over(["2 × ", factor(overlap)], n)], *_forms(slope))
    moves = zip(names, before.coefficients, gradient(before), after.coefficients, strict=True)
    for b, old, slope, new in moves:
        move = [number(old), " − ", number(descent.rate), " × ", factor(slope)]
        yield chain([Words("new "), b], move, *_forms(new))

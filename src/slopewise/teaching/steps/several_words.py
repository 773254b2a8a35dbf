"""Least squares by the normal equations, for any number of predictors."""

from collections.abc import Iterator, Sequence

from slopewise.document.blocks import Block, Heading, Maths, Paragraph, Table
from slopewise.document.maths import Grid, Root, Words
from slopewise.figures import counted, p_figure, percent
from slopewise.teaching.elimination import Matrix, transposed
from slopewise.teaching.elimination_words import row_operations
from slopewise.teaching.notation import (
    LEADING_ROWS,
    Number,
    as_decimal,
    as_exact,
    cells,
    chain,
    grid,
    interval_ends,
    shown_rows,
    significant,
)
from slopewise.teaching.steps.least_squares import Solution
from slopewise.teaching.steps.residual_words import (
    coefficient_names,
    equation,
    model,
    named_equation,
    residuals,
    why_no_test,
)

IN_FULL = 6  # coefficients; with more, the matrices of each step would run to pages


def several_working(solution: Solution, rows: Sequence[int], response: str) -> Iterator[Block]:
    problem, best = solution.problem, solution.best
    yield Heading("The data as matrices")
    yield model(problem)
    yield Paragraph(
        "X has a row for each observation and a column for each coefficient."
        + (" The column of ones carries the intercept." if problem.intercept else "")
    )
    yield Maths(
        [["X = ", _abridged(problem.columns)], [Words("  and  "), "y = ", _abridged((problem.y,))]]
    )
    yield Heading("The normal equations")
    yield Paragraph(
        "The best coefficients b make the sum of squared misses least. Setting each of its "
        "derivatives to zero gives one equation for each coefficient:"
    )
    yield chain("X′Xb", "X′y")
    yield Paragraph("Each entry of X′X and X′y is the sum of the products of two columns.")
    yield chain("X′X", grid(problem.xtx, write=as_exact))
    yield chain("X′y", grid(transposed([problem.xty]), write=as_exact))
    yield Heading("Elimination")
    yield Paragraph("Write X′y beside X′X, and reduce the left side to the identity matrix.")
    yield from row_operations(
        solution.elimination, decimals=True, columns=1 if len(problem.columns) > IN_FULL else None
    )
    yield Heading("The coefficients")
    yield Paragraph("The last column now holds them.")
    for name, value in zip(coefficient_names(problem), best.coefficients, strict=True):
        yield chain(name, result=value)
    yield equation(best)
    yield named_equation(best, response)
    if len(problem.columns) - problem.intercept > 1:
        yield Paragraph(
            f"Each slope is the difference in {response} that goes with one more unit of its "
            "column, while the other columns stay the same."
        )
    yield from residuals(solution, rows)
    yield from _tests(solution)


def _abridged(columns: Matrix) -> Grid:
    shown = shown_rows(len(columns[0]))
    rows = [*zip(*(cells([column[at] for at in shown]) for column in columns), strict=True)]
    if len(shown) < len(columns[0]):
        rows.insert(LEADING_ROWS, ("⋮",) * len(columns))
    return Grid(rows)


def _tests(solution: Solution) -> Iterator[Block]:
    yield Heading("Could a true coefficient be zero?")
    if not solution.tests:
        yield why_no_test(solution.best)
        return
    yield Paragraph("The same row operations, done to the identity matrix, give the inverse.")
    if len(solution.tests) <= IN_FULL:
        yield chain("(X′X)⁻¹", grid(solution.inverse, write=as_exact))
    yield Paragraph("Each standard error comes from one entry c of the inverse’s diagonal.")
    yield chain("SE(b)", Root("MSE × c"))
    first, level = solution.tests[0], percent(solution.level, 6)
    yield Paragraph(
        f"Then t = b/SE(b) is judged on {counted(first.df, 'degree')} of freedom, and the "
        f"{level} interval is b ± {as_decimal(first.critical)} × SE(b)."
    )
    rows, names = [], coefficient_names(solution.problem)
    for at, test in enumerate(solution.tests):
        parts: list[Number] = [solution.inverse[at][at], test.error, test.t]
        figures = significant(test.estimate, 6), *(significant(part, 4) for part in parts)
        rows.append([names[at], *figures, p_figure(test.p_value), *interval_ends(*test.interval)])
    yield Table(["", "b", "c", "SE(b)", "t", "p", "low", "high"], rows)

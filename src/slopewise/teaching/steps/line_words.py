"""The least-squares line for one predictor, from the table of sums to the slope's interval."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import TypeAlias

from slopewise.document.blocks import Block, Bullets, Heading, Maths, Paragraph
from slopewise.document.maths import Math, Over, Root
from slopewise.figures import counted, p_phrase, percent
from slopewise.teaching.exact import Surd
from slopewise.teaching.notation import (
    as_decimal,
    chain,
    equals,
    factor,
    interval_ends,
    number,
    said,
    shown_rows,
    squared,
    terms,
    worksheet,
)
from slopewise.teaching.steps.least_squares import Solution, Sums
from slopewise.teaching.steps.residual_words import equation, named_equation, residuals, why_no_test

Exact: TypeAlias = Sequence[Fraction]


def line_working(solution: Solution, rows: Sequence[int], response: str) -> Iterator[Block]:
    problem, sums = solution.problem, Sums.of(solution.problem)
    x, y = (
        [values[at] for at in shown_rows(len(rows))] for values in (problem.columns[1], problem.y)
    )
    yield Heading("The sums")
    yield _products(
        rows, ["x", "y", "x²", "y²", "xy"], x, y, [sums.x, sums.y, sums.xx, sums.yy, sums.xy]
    )
    yield Heading("The means")
    yield chain("x̄", Over("Σx", "n"), Over(number(sums.x), str(sums.n)), result=sums.mean_x)
    yield chain("ȳ", Over("Σy", "n"), Over(number(sums.y), str(sums.n)), result=sums.mean_y)
    yield from _sums_of_squares(rows, x, y, sums)
    yield from _derivatives(sums)
    yield from _coefficients(solution, sums, response)
    yield from _correlation(sums, solution.best.coefficients[1])
    yield from residuals(solution, rows)
    yield from _slope_test(solution, sums)


def _products(rows: Sequence[int], names: list[str], x: Exact, y: Exact, sums: Exact) -> Block:
    products = [[a * b for a, b in zip(*pair, strict=True)] for pair in ((x, x), (y, y), (x, y))]
    columns = dict(zip(names, [x, y, *products], strict=True))
    return worksheet(rows, columns, dict(zip(names, sums, strict=True)))


def _sums_of_squares(rows: Sequence[int], x: Exact, y: Exact, sums: Sums) -> Iterator[Block]:
    yield Heading("The sums of squares")
    yield Paragraph("By deviations: measure each value from its mean, then square or multiply.")
    names = ["x − x̄", "y − ȳ", "(x − x̄)²", "(y − ȳ)²", "(x − x̄)(y − ȳ)"]
    dx, dy = [value - sums.mean_x for value in x], [value - sums.mean_y for value in y]
    yield _products(
        rows, names, dx, dy, [Fraction(), Fraction(), sums.ss_xx, sums.ss_yy, sums.ss_xy]
    )
    yield chain("SS_xx", "Σ(x − x̄)²", result=sums.ss_xx)
    yield chain("SS_yy", "Σ(y − ȳ)²", result=sums.ss_yy)
    yield chain("SS_xy", "Σ(x − x̄)(y − ȳ)", result=sums.ss_xy)
    yield Paragraph("The shortcut gives the same from the first table’s sums alone.")
    shortcuts: list[tuple[str, str, str, Fraction, Math, Fraction]] = [
        ("SS_xx", "Σx²", "(Σx)²", sums.xx, squared(sums.x), sums.ss_xx),
        ("SS_yy", "Σy²", "(Σy)²", sums.yy, squared(sums.y), sums.ss_yy),
        ("SS_xy", "Σxy", "(Σx)(Σy)", sums.xy, [number(sums.x), " × ", factor(sums.y)], sums.ss_xy),
    ]
    for name, first, second, raw, correction, result in shortcuts:
        formula: Math = [first, " − ", Over(second, "n")]
        yield chain(
            name, formula, [number(raw), " − ", Over(correction, str(sums.n))], result=result
        )


def _derivatives(sums: Sums) -> Iterator[Block]:
    yield Heading("The line that misses least")
    yield Paragraph("A line ŷ = b₀ + b₁x is scored by the sum of its squared misses.")
    yield chain("SSE", "Σ(y − b₀ − b₁x)²")
    yield Paragraph("At the lowest point of SSE, both of its derivatives are zero.")
    yield chain(Over("∂SSE", "∂b₀"), "−2Σ(y − b₀ − b₁x)", "0")
    yield chain(Over("∂SSE", "∂b₁"), "−2Σx(y − b₀ − b₁x)", "0")
    yield Paragraph("Tidied, these are the normal equations.")
    yield chain("nb₀ + (Σx)b₁", "Σy")
    yield chain("(Σx)b₀ + (Σx²)b₁", "Σxy")
    yield Paragraph("With our sums, they are:")
    for first, second, right in ((Fraction(sums.n), sums.x, sums.y), (sums.x, sums.xx, sums.xy)):
        yield Maths([*terms([(first, "b₀"), (second, "b₁")], number), equals(number(right))])
    yield Paragraph("Solve the first for b₀, and put that into the second:")
    yield chain("b₀", "ȳ − b₁x̄")
    yield chain("b₁ × SS_xx", "SS_xy")


def _coefficients(solution: Solution, sums: Sums, response: str) -> Iterator[Block]:
    intercept, slope = solution.best.coefficients
    at_mean = [factor(slope), " × ", factor(sums.mean_x)]
    yield Heading("The slope and the intercept")
    ratio = Over(number(sums.ss_xy), number(sums.ss_xx))
    yield chain("b₁", Over("SS_xy", "SS_xx"), ratio, result=slope)
    yield chain("b₀", "ȳ − b₁x̄", [number(sums.mean_y), " − ", at_mean], result=intercept)
    yield Paragraph("So the least-squares line is:")
    yield equation(solution.best)
    yield named_equation(solution.best, response)
    name, x = solution.problem.names[1], solution.problem.columns[1]
    change = f"{said(abs(slope))} {'less' if slope < 0 else 'more'}" if slope else "no change in"
    cause = f"{name} being 1 and not 0" if {*x} == {0, 1} else f"each extra unit of {name}"
    outside = (
        "" if min(x) <= 0 <= max(x) else " That is outside the data, so it only anchors the line."
    )
    at_zero = f"The intercept: where {name} is 0, the line gives {said(intercept)}.{outside}"
    yield Bullets([f"The slope: {cause} goes with {change} {response}, on average.", at_zero])
    yield Paragraph("The line passes through the point of the means, (x̄, ȳ), as it always does.")
    yield chain("b₀ + b₁x̄", [number(intercept), " + ", at_mean], number(sums.mean_y), "ȳ")


def _correlation(sums: Sums, slope: Fraction) -> Iterator[Block]:
    less_one = str(sums.n - 1)
    s_x, s_y = (Surd(squares / (sums.n - 1)) for squares in (sums.ss_xx, sums.ss_yy))
    yield Heading("Covariance and correlation")
    steps = Over("SS_xy", "n − 1"), Over(number(sums.ss_xy), less_one)
    yield chain("cov(x, y)", *steps, result=sums.covariance)
    for axis, squares, deviation in (("x", sums.ss_xx, s_x), ("y", sums.ss_yy, s_y)):
        formula = Root(Over(f"SS_{axis * 2}", "n − 1"))
        yield chain(f"s_{axis}", formula, Root(Over(number(squares), less_one)), result=deviation)
    if sums.r is None:
        yield Paragraph("The correlation r is undefined, since y does not vary.")
        return
    figures = Over(number(sums.ss_xy), Root([number(sums.ss_xx), " × ", number(sums.ss_yy)]))
    yield chain("r", Over("SS_xy", Root("SS_xx × SS_yy")), figures, result=sums.r)
    yield Paragraph("The slope is the correlation, put back into the units of y and x.")
    rescaled = [number(sums.r), " × ", Over(number(s_y), number(s_x))]
    yield chain("b₁", ["r × ", Over("s_y", "s_x")], rescaled, as_decimal(slope))


def _slope_test(solution: Solution, sums: Sums) -> Iterator[Block]:
    yield Heading("Could the true slope be zero?")
    sigma = solution.best.sigma
    if sigma is None or not solution.tests:
        yield why_no_test(solution.best)
        return
    test = solution.tests[1]
    slope, error, level = number(test.estimate), number(test.error), percent(test.level, 6)
    steps = Over("s", Root("SS_xx")), Over(number(sigma), Root(number(sums.ss_xx)))
    yield Paragraph("The standard error says how much the slope would vary from sample to sample.")
    yield chain("SE(b₁)", *steps, result=test.error)
    yield chain("t", Over("b₁", "SE(b₁)"), Over(slope, error), result=test.t)
    yield Paragraph(
        f"If the true slope were 0, t would follow Student’s distribution with "
        f"{counted(test.df, 'degree')} of freedom, and the chance of a t this far from 0, on "
        f"either side, would be {p_phrase(test.p_value)}. The middle {level} of that distribution "
        f"lies within c ≈ {as_decimal(test.critical)} of 0, so the {level} interval is:"
    )
    low, high = interval_ends(*test.interval)
    margin = [slope, " ± ", number(test.critical), " × ", error]
    yield chain("b₁ ± c × SE(b₁)", margin, ["(", low, ", ", high, ")"])
    verdict = "The interval leaves out 0, so the data are evidence of a real slope."
    if test.interval[0] <= 0 <= test.interval[1]:
        verdict = "The interval holds 0, so these data cannot rule out a slope of zero."
    assumed = "a straight trend with independent, roughly normal errors of even spread"
    yield Paragraph(f"{verdict} This assumes {assumed}; slopewise fit checks that.")

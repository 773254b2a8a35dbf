"""A linear model as a person reads it: the equation, the table, and what they say."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from slopewise.document.blocks import Block, Bullets, Equation, Heading, Paragraph, Table
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import quoted
from slopewise.figures import (
    counted,
    digits_to_tell_apart,
    figure,
    listed,
    p_figure,
    p_phrase,
    percent,
)
from slopewise.fitting.least_squares import FEWEST_DIGITS
from slopewise.fitting.undefined import reasons
from slopewise.formula.design import Design
from slopewise.formula.layout import Part
from slopewise.inference.hypotheses import term_tests
from slopewise.inference.words import term_test_blocks
from slopewise.models.linear.meaning import meanings
from slopewise.models.linear.model import LinearModel

MOST_PIECES = 30  # of the equation
MOST_SENTENCES_A_TERM = 12


def summary_blocks(model: LinearModel) -> list[Block]:
    return [
        Paragraph(method_sentence(model)),
        *map(Paragraph, left_out_sentences(model.left_out, model.vanished, model.solution.rows)),
        equation(model.design, model.terms["estimate"].to_list(), _equation_digits(model)),
        terms_table(model),
        Bullets(fit_sentences(model)),
        *map(Paragraph, cautions(model)),
        Heading("What the coefficients say"),
        *meaning_blocks(model),
        *anova_blocks(model),
    ]


def method_sentence(model: LinearModel) -> str:
    weights, rows = model.design.weights, counted(model.solution.rows, "row")
    weighted = f", weighted by {weights.label}" if weights else ""
    robust = f" Standard errors are {model.sandwich.description}." if model.sandwich else ""
    return f"Least squares on {rows}{weighted}.{robust}"


def left_out_sentences(
    left_out: LeftOut, vanished: Mapping[str, Sequence[str]], used: int
) -> list[str]:
    if not left_out.rows:
        return []
    causes = [f"{name} is missing in {count:,}" for name, count in left_out.gaps.items()]
    if left_out.zero_weight:
        causes.append(f"the weight is zero in {left_out.zero_weight:,}")
    named = [*left_out.first_rows[:8], *[f"{left_out.rows - 8:,} more"] * (left_out.rows > 8)]
    verb, noun = ("was", "row") if left_out.rows == 1 else ("were", "rows")
    text = (
        f"{left_out.rows:,} of {used + left_out.rows:,} rows {verb} left out "
        f"({noun} {listed(named, 9)}): {listed(causes, 20)}."
    )
    for column, levels in vanished.items():
        names = listed([quoted(level) for level in levels], 10)
        text += f" With them {column} lost the {'level' if len(levels) == 1 else 'levels'} {names}."
    return [text]


def _equation_digits(model: LinearModel) -> int:
    """Where terms cancel, as with years or powers, an equation needs more digits to be usable."""
    solution = model.solution
    sizes = (solution.norms**2 / solution.weight + solution.centre**2) ** 0.5
    estimates = model.terms["estimate"].fill_null(0.0).to_numpy()
    largest = float(abs(estimates * sizes[int(not solution.intercept) : -1]).max())
    spread = solution.norms[-1] / solution.weight**0.5
    return max(4, digits_to_tell_apart(largest, largest - spread, 1) + 2) if spread else 4


def equation(design: Design, estimates: Sequence[float | None], digits: int = 4) -> Equation:
    """A level is written [zone = north], which is 1 in that level's rows and 0 in others."""
    pieces: list[str] = []
    for coefficient, estimate in zip(design.coefficients, estimates, strict=True):
        if estimate is not None:
            product = " × ".join([figure(abs(estimate), digits), *map(_factor, coefficient.parts)])
            sign = ("- " if estimate < 0 else "+ ") if pieces else "-" * (estimate < 0)
            pieces.append(sign + product)
    if len(pieces) > MOST_PIECES:
        pieces[MOST_PIECES - 5 :] = [f"+ {len(pieces) - MOST_PIECES + 5:,} more terms"]
    return Equation([f"{design.formula.response.label} =", *(pieces or ["0"])])


def _factor(part: Part) -> str:
    return part.name if part.level is None else f"[{part.variable.columns[0]} = {part.level}]"


def terms_table(model: LinearModel) -> Table:
    rows = []
    for name, estimate, error, t, p, low, high in model.terms.rows():
        if estimate is None:
            rows.append([name, "aliased", "", "", "", "", ""])
            continue
        digits = min(8, digits_to_tell_apart(low or 0.0, high or 0.0, 4))
        ends = [figure(end, digits) for end in (low, high)]
        rows.append(
            [name, figure(estimate, digits), figure(error), figure(t, 3), p_figure(p), *ends]
        )
    level = percent(model.level, 6)
    return Table(["Term", "Estimate", "Std. error", "t", "p", f"{level} low", "high"], rows)


def fit_sentences(model: LinearModel) -> list[str]:
    solution = model.solution
    about = "" if solution.intercept else " (about zero, as there is no intercept)"
    df = f"{model.df_model:,} and {model.df:,} degrees of freedom"
    test = f"F = {figure(model.f)} on {df}, {p_phrase(model.f_p_value)}."
    return [
        f"Residual standard error {figure(solution.sigma)} on "
        f"{counted(solution.df_residual, 'degree')} of freedom.",
        f"R² {_share(model.r_squared)}{about}, adjusted {_share(model.adj_r_squared)}.",
        *([] if math.isnan(model.f) else [test]),
        f"SSE {figure(solution.sse, 6)}, MSE {figure(model.mse, 6)}, "
        f"AIC {figure(model.aic, 6)}, BIC {figure(model.bic, 6)}.",
    ]


def cautions(model: LinearModel) -> list[str]:
    """Why a figure is undefined, or has fewer digits than usual."""
    found, digits = reasons(model), model.solution.digits
    if digits < FEWEST_DIGITS:
        found.append(
            f"The columns are so nearly dependent that only about {digits:.0f} digits are sure. "
            "Centre the predictors, or use poly() for high powers."
        )
    return found


def _share(value: float) -> str:
    """With digits enough that a near miss does not read as 1."""
    return figure(value, digits_to_tell_apart(value, 1.0, 4) if value > 0.999 else 4)


def meaning_blocks(model: LinearModel) -> list[Block]:
    seen: Counter[str] = Counter()
    wanted = []
    for place, coefficient in enumerate(model.design.coefficients):
        seen[coefficient.term] += 1
        if seen[coefficient.term] <= MOST_SENTENCES_A_TERM:
            wanted.append(place)
    sentences = [*filter(None, meanings(model, wanted))]
    sentences += [
        f"The other {counted(count - MOST_SENTENCES_A_TERM, 'coefficient')} of {term} can be "
        "read in the same way."
        for term, count in seen.items()
        if count > MOST_SENTENCES_A_TERM
    ]
    if not model.df_model:
        return [Bullets(sentences)]
    alike = "Each compares rows that are alike in the other predictors. "
    several = len(model.design.formula.predictors) > 1
    return [Bullets(sentences), Paragraph(f"{alike * several}An association need not be a cause.")]


def anova_table(model: LinearModel) -> Table:
    """The model as a whole. Under robust errors the ratio of mean squares is no test."""
    sse, df = model.solution.sse, model.solution.df_residual
    mean = figure(model.explained / model.df_model, 6)
    test = [figure(model.f), p_figure(model.f_p_value)]
    rows = [
        ["Source", "df", "Sum of squares", "Mean square", "F", "p"],
        ["Model", f"{model.df_model:,}", figure(model.explained, 6), mean, *test],
        ["Residuals", f"{df:,}", figure(sse, 6), figure(model.mse, 6), "", ""],
        ["Total", f"{model.df_model + df:,}", figure(model.explained + sse, 6), "", "", ""],
    ]
    header, *body, total = (row[:4] if model.sandwich else row for row in rows)
    return Table(header, body, totals=total)


def anova_blocks(model: LinearModel) -> list[Block]:
    if not model.df_model:
        return []
    terms = term_test_blocks(model, term_tests(model))
    return [Heading("Analysis of variance"), anova_table(model), *terms]

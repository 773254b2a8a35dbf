"""Tests of terms, restrictions and nested models as a person reads them."""

import math
from collections.abc import Sequence

import polars as pl

from slopewise.document.blocks import Block, Heading, Paragraph, Table
from slopewise.figures import (
    UNDEFINED,
    digits_to_tell_apart,
    figure,
    listed,
    p_figure,
    p_phrase,
    percent,
)
from slopewise.fitting.estimates import FIGURES, Wald
from slopewise.fitting.parametric import Parametric
from slopewise.inference.hypotheses import term_tests, why_no_f


def term_test_blocks(model: Parametric) -> list[Block]:
    """Nothing where the sequential table already says it: one term, with classical errors."""
    tests, sandwich = term_tests(model), model.sandwich
    if not model.solution.df_model or not model.estimates.scale > 0:
        return []
    if sandwich.reason if sandwich else tests.height == 1:
        return []
    rows = [
        [term, f"{df:,}", *([figure(squares, 6), figure(f), p_figure(p)] if df else [""] * 3)]
        for term, df, squares, f, p in tests.rows()
    ]
    header = ["Term", "df", "Sum of squares", "F", "p"]
    caption = "Each term is tested after all the others"
    if any(len(term) > 1 for term in model.design.formula.terms):
        caption += ", except interactions that contain it"
    caption += " (type II)."
    if model.sandwich:
        caption += " These are Wald tests with the robust errors."
    table = Table(header, rows, caption=caption).without([2] if sandwich else [])
    blocks: list[Block] = [Heading("Each term as a whole"), table]
    if empty := tests.filter(pl.col("df") == 0)["term"].to_list():
        blocks.append(Paragraph(f"The other terms leave nothing to test of {listed(empty)}."))
    if tests.filter(pl.col("df") > 0)["f"].has_nulls():
        blocks.append(Paragraph(why_no_f(model)))
    return blocks


def _f_sentence(model: Parametric, f: float, df: int, p_value: float) -> str:
    wald = "Wald " if model.sandwich else ""
    return f"{wald}F = {figure(f)} on {df:,} and {model.estimates.df:,} df, {p_phrase(p_value)}."


def _errors(model: Parametric, whose: str) -> list[Block]:
    return [Paragraph(f"{whose} are {model.sandwich.description}.")] if model.sandwich else []


def estimates_table(
    first: Sequence[str], names: Sequence[Sequence[str]], figures: pl.DataFrame, level: float
) -> Table:
    """`first` heads the columns of `names`, and `figures` has a row of t tests for each."""
    rows = []
    for name, row in zip(names, figures.select(FIGURES).rows(), strict=True):
        estimate, error, t, p, low, high = row
        digits = min(8, digits_to_tell_apart(low or 0.0, high or 0.0, 4))
        ends = UNDEFINED if low is None else f"{figure(low, digits)} to {figure(high, digits)}"
        cells = [figure(estimate, digits), ends, figure(error), figure(t, 3), p_figure(p)]
        rows.append([*name, *(["aliased", "", "", "", ""] if estimate is None else cells)])
    header = [*first, "Estimate", f"{percent(level, 6)} interval", "Std. error", "t", "p"]
    return Table(header, rows, glued=range(len(header)))


def linear_test_blocks(model: Parametric, restrictions: pl.DataFrame, test: Wald) -> list[Block]:
    claims = restrictions.select("combination", "target").rows()
    names = [[name, figure(target, 8)] for name, target in claims]
    table = estimates_table(["Combination", "Claim"], names, restrictions, model.level)
    if math.isnan(test.f):
        return [Paragraph(why_no_f(model)), table, *_errors(model, "Standard errors")]
    size = percent(1 - model.level, 6)
    verdict = f"At the {size} level the data do not rule the hypothesis out; that is no proof."
    if test.p_value < 1 - model.level:
        verdict = f"At the {size} level the data speak against the hypothesis."
    sentence = _f_sentence(model, test.f, test.df, test.p_value)
    return [Paragraph(f"{sentence} {verdict}"), table, *_errors(model, "Standard errors")]


def nested_blocks(largest: Parametric, tests: pl.DataFrame) -> list[Block]:
    rows, verdicts = [], []
    size = percent(1 - largest.level, 6)
    for number, (_, df_residual, sse, df, squares, f, p) in enumerate(tests.rows(), 1):
        step = [f"{df:,}", figure(squares, 6), figure(f), p_figure(p)] if df else [""] * 4
        rows.append([str(number), f"{df_residual:,}", figure(sse, 6), *step])
        if p is not None:
            better = "fits better" if p < 1 - largest.level else "is not shown to fit better"
            said = f"At the {size} level model {number} {better} than model {number - 1}"
            verdicts.append(f"{said}: {_f_sentence(largest, f, df, p)}")
    if len(verdicts) < len(rows) - 1:
        verdicts.append(why_no_f(largest))
    formulas = [[str(number), text] for number, text in enumerate(tests["formula"], 1)]
    header = ["Model", "Residual df", "SSE", "df", "Sum of squares", "F", "p"]
    caption = f"All were fitted on the same {largest.solution.rows:,} rows."
    tables = Table(["Model", "Formula"], formulas, "ll"), Table(header, rows, caption=caption)
    errors = _errors(largest, "The tests use the largest model's errors, which")
    return [*map(Paragraph, verdicts), *tables, *errors]

"""Tests of terms, restrictions and nested models as a person reads them."""

import math

import polars as pl

from slopewise.document.blocks import Block, Heading, Paragraph, Table
from slopewise.figures import digits_to_tell_apart, figure, listed, p_figure, p_phrase, percent
from slopewise.inference.hypotheses import LinearTest, why_no_f
from slopewise.models.linear.model import LinearModel


def term_test_blocks(model: LinearModel, tests: pl.DataFrame) -> list[Block]:
    """Nothing where the sequential table already says it: one term, with classical errors."""
    if not model.df_model or not model.mse > 0 or (tests.height == 1 and not model.sandwich):
        return []
    if model.sandwich and model.sandwich.reason:
        return []
    rows = [
        [term, f"{df:,}", figure(squares, 6), figure(f), p_figure(p)]
        if df
        else [term, "0", "", "", ""]
        for term, df, squares, f, p in tests.rows()
    ]
    header = ["Term", "df", "Sum of squares", "F", "p"]
    caption = "Each term is tested after all the others"
    if any(len(term) > 1 for term in model.design.formula.terms):
        caption += ", except interactions that contain it"
    caption += " (type II)."
    if model.sandwich:
        header, rows = header[:2] + header[3:], [row[:2] + row[3:] for row in rows]
        caption += " These are Wald tests with the robust errors."
    blocks: list[Block] = [Heading("Each term as a whole"), Table(header, rows, caption=caption)]
    if empty := tests.filter(pl.col("df") == 0)["term"].to_list():
        blocks.append(Paragraph(f"The other terms leave nothing to test of {listed(empty)}."))
    if tests.filter(pl.col("df") > 0)["f"].has_nulls():
        blocks.append(Paragraph(why_no_f(model)))
    return blocks


def _f_sentence(model: LinearModel, f: float, df: int, p_value: float) -> str:
    wald = "Wald " * bool(model.sandwich)
    return f"{wald}F = {figure(f)} on {df:,} and {model.df:,} df, {p_phrase(p_value)}."


def _errors(model: LinearModel, whose: str) -> list[Block]:
    return [Paragraph(f"{whose} are {model.sandwich.description}.")] if model.sandwich else []


def linear_test_blocks(model: LinearModel, test: LinearTest) -> list[Block]:
    rows = []
    for _, name, target, estimate, error, _, p, low, high in test.restrictions.rows():
        digits = min(8, digits_to_tell_apart(low or 0.0, high or 0.0, 4))
        figures = [figure(estimate, digits), figure(error), p_figure(p)]
        rows.append([name, figure(target, 8), *figures, figure(low, digits), figure(high, digits)])
    header = ["Combination", "Claim", "Estimate", "Std. error", "p"]
    table = Table([*header, f"{percent(model.level, 6)} low", "high"], rows)
    if math.isnan(test.f):
        return [Paragraph(why_no_f(model)), table, *_errors(model, "Standard errors")]
    size = percent(1 - model.level, 6)
    verdict = (
        f"At the {size} level the data speak against the hypothesis."
        if test.p_value < 1 - model.level
        else f"At the {size} level the data do not rule the hypothesis out; that is no proof."
    )
    sentence = _f_sentence(model, test.f, len(rows), test.p_value)
    return [Paragraph(f"{sentence} {verdict}"), table, *_errors(model, "Standard errors")]


def nested_blocks(largest: LinearModel, tests: pl.DataFrame) -> list[Block]:
    rows, verdicts = [], []
    size = percent(1 - largest.level, 6)
    for number, (_, df_residual, sse, df, squares, f, p) in enumerate(tests.rows(), 1):
        step = [f"{df:,}", figure(squares, 6), figure(f), p_figure(p)] if df else [""] * 4
        rows.append([str(number), f"{df_residual:,}", figure(sse, 6), *step])
        if p is not None:
            better = "fits better" if p < 1 - largest.level else "is not shown to fit better"
            verdicts.append(
                f"At the {size} level model {number} {better} than model {number - 1}: "
                + _f_sentence(largest, f, df, p)
            )
    if len(verdicts) < len(rows) - 1:
        verdicts.append(why_no_f(largest))
    formulas = [[str(number), text] for number, text in enumerate(tests["formula"], 1)]
    header = ["Model", "Residual df", "SSE", "df", "Sum of squares", "F", "p"]
    return [
        *map(Paragraph, verdicts),
        Table(["Model", "Formula"], formulas, "ll"),
        Table(header, rows, caption=f"All were fitted on the same {largest.solution.rows:,} rows."),
        *_errors(largest, "The tests use the largest model's errors, which"),
    ]

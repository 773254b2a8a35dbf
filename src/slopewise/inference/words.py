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
    if not model.geometry.solution.df_model or not model.estimates.scale > 0:
        return []
    if sandwich.reason if sandwich else tests.height == 1 and model.assumes_normal:
        return []
    name = _statistic_name(model)
    rows = [
        [term, f"{df:,}", *(_test_cells(model, df, squares, f, p) if df else [""] * 3)]
        for term, df, squares, f, p, *_ in tests.rows()
    ]
    caption = "Each term is tested after all the others"
    if any(len(term) > 1 for term in model.design.formula.terms):
        caption += ", except interactions that contain it"
    caption += " (type II)."
    if sandwich:
        caption += " These are Wald tests with the robust errors."
    elif not model.assumes_normal:
        caption += f" These are {tests['test'][0].replace(' ', '-')} tests."
    table = Table(["Term", "df", "Sum of squares", name, "p"], rows, caption=caption)
    table = table.without([2] if sandwich or not model.assumes_normal else [])
    blocks: list[Block] = [Heading("Each term as a whole"), table]
    if empty := tests.filter(pl.col("df") == 0)["term"].to_list():
        blocks.append(Paragraph(f"The other terms leave nothing to test of {listed(empty)}."))
    if tests.filter(pl.col("df") > 0)["f"].has_nulls():
        blocks.append(Paragraph(why_no_f(model)))
    return blocks


def _statistic_name(model: Parametric) -> str:
    return "χ²" if model.estimates.df == math.inf else "F"


def _statistic(model: Parametric, f: float | None, df: int) -> str:
    return figure(f * df if f is not None and model.estimates.df == math.inf else f)


def _test_cells(model: Parametric, df: int, squares: float, f: float, p: float) -> list[str]:
    return [figure(squares, 6), _statistic(model, f, df), p_figure(p)]


def phrase_of_test(
    model: Parametric, f: float, df: int, p_value: float, by_ratio: bool = False
) -> str:
    """ "F = 4.1 on 2 and 17 df, p = 0.035"."""
    wald = "" if by_ratio or (model.assumes_normal and not model.sandwich) else "Wald "
    more = "" if model.estimates.df == math.inf else f" and {model.estimates.df:,}"
    value = f"{wald}{_statistic_name(model)} = {_statistic(model, f, df)}"
    return f"{value} on {df:,}{more} df, {p_phrase(p_value)}"


def _errors(model: Parametric, whose: str) -> list[Block]:
    return [Paragraph(f"{whose} are {model.sandwich.description}.")] if model.sandwich else []


def estimates_table(
    first: Sequence[str], names: Sequence[Sequence[str]], figures: pl.DataFrame, model: Parametric
) -> Table:
    """`first` heads the columns of `names`, and `figures` has a row of t tests for each."""
    rows = []
    for name, row in zip(names, figures.select(FIGURES).rows(), strict=True):
        estimate, error, t, p, low, high = row
        cells = [*with_interval(estimate, low, high), figure(error), figure(t, 3), p_figure(p)]
        rows.append([*name, *(["aliased", "", "", "", ""] if estimate is None else cells)])
    t = "z" if model.estimates.df == math.inf else "t"
    header = [*first, "Estimate", f"{percent(model.level, 6)} interval", "Std. error", t, "p"]
    return Table(header, rows, glued=range(len(header)))


def with_interval(value: float | None, low: float | None, high: float | None) -> list[str]:
    digits = min(8, digits_to_tell_apart(low or 0.0, high or 0.0, 4))
    ends = UNDEFINED if low is None else f"{figure(low, digits)} to {figure(high, digits)}"
    return [figure(value, digits), ends]


def linear_test_blocks(model: Parametric, restrictions: pl.DataFrame, test: Wald) -> list[Block]:
    claims = restrictions.select("combination", "target").rows()
    names = [[name, figure(target, 8)] for name, target in claims]
    table = estimates_table(["Combination", "Claim"], names, restrictions, model)
    if math.isnan(test.f):
        return [Paragraph(why_no_f(model)), table, *_errors(model, "Standard errors")]
    size = percent(1 - model.level, 6)
    verdict = f"At the {size} level the data do not rule the hypothesis out; that is no proof."
    if test.p_value < 1 - model.level:
        verdict = f"At the {size} level the data speak against the hypothesis."
    sentence = phrase_of_test(model, test.f, test.df, test.p_value)
    return [Paragraph(f"{sentence}. {verdict}"), table, *_errors(model, "Standard errors")]


def nested_blocks(largest: Parametric, tests: pl.DataFrame) -> list[Block]:
    rows, verdicts = [], []
    size = percent(1 - largest.level, 6)
    is_normal = largest.assumes_normal
    by_ratio = not is_normal and tests["test"][0] != "Wald"
    figures = tests.select(
        "df_residual", "sse" if is_normal else "deviance", "df", "sum_sq", "f", "p_value"
    )
    for number, (df_residual, sse, df, squares, f, p) in enumerate(figures.rows(), 1):
        step = [f"{df:,}", *_test_cells(largest, df, squares, f, p)] if df else [""] * 4
        rows.append([str(number), f"{df_residual:,}", figure(sse, 6), *step])
        if p is not None:
            better = "fits better" if p < 1 - largest.level else "is not shown to fit better"
            said = f"At the {size} level model {number} {better} than model {number - 1}"
            verdicts.append(f"{said}: {phrase_of_test(largest, f, df, p, by_ratio)}.")
    if len(verdicts) < len(rows) - 1:
        verdicts.append(why_no_f(largest))
    formulas = [[str(number), text] for number, text in enumerate(tests["formula"], 1)]
    misfit, name = "SSE" if is_normal else "Deviance", _statistic_name(largest)
    header = ["Model", "Residual df", misfit, "df", "Sum of squares", name, "p"]
    caption = f"All were fitted on the same {largest.n:,} rows."
    caption += " The tests are of the likelihood ratio." if by_ratio else ""
    table = Table(header, rows, caption=caption).without([] if is_normal else [4])
    tables = Table(["Model", "Formula"], formulas, "ll"), table
    errors = _errors(largest, "The tests use the largest model's errors, which")
    return [*map(Paragraph, verdicts), *tables, *errors]

"""Tests of terms, restrictions and nested models as a person reads them."""

import math
from collections.abc import Iterable, Sequence

import polars as pl

from slopewise.document.blocks import Block, Bullets, Heading, Paragraph, Table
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
    if tests.is_empty() or not model.geometry.solution.df_model or not model.estimates.scale > 0:
        return []
    if sandwich.reason if sandwich else tests.height == 1 and model.assumes_normal:
        return []
    name = _statistic_name(is_chi := model.estimates.df == math.inf)
    rows = [
        [
            term,
            _both_df(model, df, denominator),
            *(_test_cells(is_chi, df, squares, f, p) if df else [""] * 3),
        ]
        for term, df, squares, f, p, denominator, *_ in tests.rows()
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
    table = table.without(
        [2] if sandwich or model.variance_parts or not model.assumes_normal else []
    )
    blocks: list[Block] = [Heading("Each term as a whole"), table]
    if empty := tests.filter(pl.col("df") == 0)["term"].to_list():
        blocks.append(Paragraph(f"The other terms leave nothing to test of {listed(empty)}."))
    if tests.filter(pl.col("df") > 0)["f"].has_nulls():
        blocks.append(Paragraph(why_no_f(model)))
    return blocks


def _both_df(model: Parametric, df: int, denominator: float | None) -> str:
    is_own = model.estimates.has_own_df and df and denominator is not None
    return f"{df:,} and {df_figure(denominator)}" if is_own else f"{df:,}"


def _statistic_name(is_chi: bool) -> str:
    return "χ²" if is_chi else "F"


def _statistic(is_chi: bool, f: float | None, df: int) -> str:
    return figure(f * df if f is not None and is_chi else f)


def _test_cells(is_chi: bool, df: int, squares: float, f: float, p: float) -> list[str]:
    return [figure(squares, 6), _statistic(is_chi, f, df), p_figure(p)]


def df_figure(df: float | None) -> str:
    return f"{df:,.0f}" if df is not None and (df >= 100 or df % 1 == 0) else figure(df, 3)


def _is_chi(model: Parametric, by_ratio: bool) -> bool:
    return model.estimates.df == math.inf or (by_ratio and bool(model.variance_parts))


def phrase_of_test(model: Parametric, test: Wald, by_ratio: bool = False) -> str:
    """ "F = 4.1 on 2 and 17 df, p = 0.035"."""
    df, _, f, p_value, denominator = test
    wald = "" if by_ratio or (model.assumes_normal and not model.sandwich) else "Wald "
    is_chi = _is_chi(model, by_ratio)
    more = "" if is_chi else f" and {df_figure(denominator)}"
    value = f"{wald}{_statistic_name(is_chi)} = {_statistic(is_chi, f, df)}"
    return f"{value} on {df:,}{more} df, {p_phrase(p_value)}"


def _errors(model: Parametric, whose: str) -> list[Block]:
    return [Paragraph(f"{whose} are {model.sandwich.description}.")] if model.sandwich else []


def estimates_table(
    heads: Sequence[str],
    names: Sequence[Sequence[str]],
    figures: pl.DataFrame,
    model: Parametric,
    absent: str = "aliased",
) -> Table:
    """`heads` stand over the columns of `names`, and `figures` has a row of t tests for each."""
    rows, own_df = [], figures["df"] if model.estimates.has_own_df else None
    for at, (name, row) in enumerate(zip(names, figures.select(FIGURES).rows(), strict=True)):
        estimate, error, t, p, low, high = row
        cells = [*with_interval(estimate, low, high), figure(error), figure(t, 3), p_figure(p)]
        if own_df is not None:
            cells.insert(3, df_figure(own_df[at]))
        if error is None:  # one word says it for the row
            cells = [*([absent, ""] if estimate is None else cells[:2]), *[""] * len(cells[2:])]
        rows.append([*name, *cells])
    tests = [
        *(["df"] if own_df is not None else []),
        "z" if model.estimates.df == math.inf else "t",
        "p",
    ]
    header = [*heads, "Estimate", f"{percent(model.level, 6)} interval", "Std. error", *tests]
    return Table(header, rows, glued=range(len(header)))


def noted(names: Sequence[str], notes: Iterable[str | None]) -> list[Block]:
    """Each note once, after the names of the rows that have it."""
    groups: dict[str, list[str]] = {}
    for name, note in zip(names, notes, strict=True):
        for each in note.split("; ") if note else ():
            groups.setdefault(each, []).append(name)
    said = [f"{listed([*dict.fromkeys(own)], 4)}: {note}." for note, own in groups.items()]
    return [Bullets(said)] if said else []


def with_interval(value: float | None, low: float | None, high: float | None) -> list[str]:
    digits = min(8, digits_to_tell_apart(low or 0.0, high or 0.0, 4))
    ends = UNDEFINED if low is None else f"{figure(low, digits)} to {figure(high, digits)}"
    if (low is None) != (high is None):
        digits = 4
        ends = f"{figure(high)} or less" if low is None else f"{figure(low)} or more"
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
    sentence = phrase_of_test(model, test)
    return [Paragraph(f"{sentence}. {verdict}"), table, *_errors(model, "Standard errors")]


def nested_blocks(largest: Parametric, tests: pl.DataFrame) -> list[Block]:
    rows, verdicts = [], []
    size = percent(1 - largest.level, 6)
    is_normal = "test" not in tests
    by_ratio = not is_normal and tests["test"][0] != "Wald"
    is_chi = _is_chi(largest, by_ratio)
    figures = tests.select("df_residual", "sse" if is_normal else "deviance", *Wald._fields)
    for number, (df_residual, sse, *test) in enumerate(figures.rows(), 1):
        df, squares, f, p, _ = test
        step = [f"{df:,}", *_test_cells(is_chi, df, squares, f, p)] if df else [""] * 4
        rows.append([str(number), f"{df_residual:,}", figure(sse, 6), *step])
        if p is not None:
            better = "fits better" if p < 1 - largest.level else "is not shown to fit better"
            said = f"At the {size} level model {number} {better} than model {number - 1}"
            verdicts.append(f"{said}: {phrase_of_test(largest, Wald(*test), by_ratio)}.")
    if len(verdicts) < len(rows) - 1:
        verdicts.append(why_no_f(largest))
    formulas = [[str(number), text] for number, text in enumerate(tests["formula"], 1)]
    misfit, name = "SSE" if is_normal else "Deviance", _statistic_name(is_chi)
    header = ["Model", "Residual df", misfit, "df", "Sum of squares", name, "p"]
    caption = f"All were fitted on the same {largest.n:,} rows."
    caption += " The tests are of the likelihood ratio." if by_ratio else ""
    if largest.variance_parts:
        caption += (
            " They were refitted by maximum likelihood. For a variance, p is on the high side."
        )
    table = Table(header, rows, caption=caption).without([] if is_normal else [4])
    tables = Table(["Model", "Formula"], formulas, "ll"), table
    errors = _errors(largest, "The tests use the largest model's errors, which")
    return [*map(Paragraph, verdicts), *tables, *errors]

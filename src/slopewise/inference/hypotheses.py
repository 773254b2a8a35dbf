"""Tests of linear restrictions on the coefficients, and of each term as a whole.

All work from the estimates alone, so a saved model can be tested too.
"""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.fitting.estimates import Wald
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.solution import NEGLIGIBLE_SHARE, Solution
from slopewise.formula.restrictions import Restriction, read_restrictions
from slopewise.formula.terms import Term, term_label
from slopewise.inference.errors.choice import with_exact_df
from slopewise.numeric.distributions import f_p_value
from slopewise.numeric.double_double import Flags, Floats


def why_no_f(model: Parametric) -> str:
    """The reason that a Wald test is undefined, given that it tests something."""
    if not model.estimates.scale > 0 or (model.sandwich and model.sandwich.reason):
        return model.undefined()[-1]
    return (
        "F is undefined where the robust errors cannot test so much at once: there are too few "
        "clusters or cosines for the coefficients tested, or one of those has no standard error."
    )


def _check_estimable(model: Parametric, restrictions: list[Restriction], matrix: Floats) -> None:
    nulls = model.solution.null_space
    moved = np.abs(matrix @ nulls.T) > NEGLIGIBLE_SHARE * (np.abs(matrix) @ np.abs(nulls).T)
    if not moved.any():
        return
    which, relation = np.argwhere(moved)[0]
    names = [
        model.estimates.coefficients[place].label
        for place in np.flatnonzero(nulls[relation]).tolist()
    ]
    if model.is_separated:
        raise InputError(
            f"{quoted(restrictions[which].text)} cannot be tested: the estimate of {names[-1]} is "
            "infinite or aliased. Use --against, or refit with --firth."
        )
    cause = f"the column of {names[0]} is zero in every row used"
    if names[1:]:
        cause = f"the columns of {listed(names)} are collinear, so the data cannot tell them apart"
    raise InputError(
        f"{quoted(restrictions[which].text)} cannot be tested: {cause}. "
        f"Refit without {names[-1]}, or test a combination that the data determine."
    )


def linear_test(model: Parametric, hypothesis: str | Sequence[str]) -> tuple[pl.DataFrame, Wald]:
    """Each restriction on its own, and all together."""
    restrictions, estimates = (
        read_restrictions(hypothesis, model.estimates.coefficients),
        with_exact_df(model),
    )
    matrix = np.zeros((len(restrictions), len(estimates.values)))
    for row, restriction in zip(matrix, restrictions, strict=True):
        row[list(restriction.multiples)] = list(restriction.multiples.values())
    targets = np.array([float(restriction.target) for restriction in restrictions])
    _check_estimable(model, restrictions, matrix)
    values, roots = estimates.contrasts(matrix)
    table = {
        "restriction": [restriction.text for restriction in restrictions],
        "combination": [_combination(model, restriction) for restriction in restrictions],
        "target": targets,
        **estimates.t_tests(values, roots, targets),
    }
    if not estimates.has_own_df:
        del table["df"]
    # Several together are judged as a term is, so that the two tests agree.
    together = (model.estimates if restrictions[1:] else estimates).wald(matrix, targets)
    return pl.DataFrame(table, nan_to_null=True), together


def _combination(model: Parametric, restriction: Restriction) -> str:
    """The restriction's coefficients gathered on one side, such as "a - 2*b"."""
    text = ""
    for place, multiple in restriction.multiples.items():
        sign = ((" + ", " - ") if text else ("", "-"))[multiple < 0]
        times = "" if abs(multiple) == 1 else f"{abs(float(multiple)):.6g}*"
        text += sign + times + model.estimates.coefficients[place].full_name
    return text


def term_tests(model: Parametric) -> pl.DataFrame:
    """Type II: each term after all the others, except the interactions that contain it."""
    by_ratio = model.ratio_tests()
    terms = model.design.formula.terms if model.has_terms else ()
    tests = zip(terms, by_ratio or _wald_tests(model, terms), strict=True)
    schema = {"term": pl.String, "df": pl.Int64}
    figures = dict.fromkeys(("sum_sq", "f", "p_value", "denominator"), pl.Float64)
    table = pl.DataFrame([(term_label(t), *w) for t, w in tests], schema | figures, orient="row")
    return named_tests(model, table, by_ratio is not None)


def named_tests(model: Parametric, tests: pl.DataFrame, by_ratio: bool) -> pl.DataFrame:
    """Unless errors are normal there are no sums of squares, and a test says which it is."""
    if not model.assumes_normal:
        chi_square = (
            pl.col("f") * pl.col("df") * (1 if model.estimates.df == math.inf else math.nan)
        )
        test = pl.lit("likelihood ratio" if by_ratio else "Wald")
        tests = tests.with_columns(sum_sq=math.nan, chi_square=chi_square, test=test)
    return tests.fill_nan(None).with_columns(pl.col("denominator").replace(math.inf, None))


def ratio_test(largest: Parametric, drop: float, df: int) -> Wald:
    """From the `drop` in misfit that so many further coefficients bring."""
    estimates, drop = largest.estimates, max(drop, 0.0)
    f = drop / df / estimates.scale**2 if df and estimates.scale > 0 else math.nan
    return Wald(df, drop, f, float(f_p_value(f, df, estimates.df)), estimates.df)


def _wald_tests(model: Parametric, terms: Sequence[Term]) -> list[Wald]:
    solution = model.solution
    labels = [term_label(term) for term in terms]
    variables = [frozenset(part.label for part in term) for term in terms]
    places = {label: place for place, label in enumerate(labels)}
    owners = np.array([places.get(c.term, -1) for c in model.estimates.coefficients])
    sizes = solution.norms[int(not solution.intercept) : -1]
    # Each relation in columns of unit length, where one tolerance serves all.
    relations = model.solution.relations[:, int(not solution.intercept) :] * sizes
    relations /= np.where(sizes > 0, sizes, 1.0)[solution.aliased, None]
    interactions = [(place, held) for place, held in enumerate(variables) if len(held) > 1]
    rows = []
    for place in range(len(labels)):
        above = np.isin(owners, [at for at, held in interactions if held > variables[place]])
        given = _beyond(solution, relations, above, np.zeros((0, len(owners))))
        own = _beyond(solution, relations, above | (owners == place), given)
        wald = Wald(0, math.nan, math.nan, math.nan)
        if len(own):
            wald = model.estimates.wald(np.vstack([given, own]) * sizes, given=len(given))
        rows.append(wald)
    return rows


def _beyond(solution: Solution, relations: Floats, dropped: Flags, given: Floats) -> Floats:
    """The restrictions, besides those `given`, that amount to dropping these columns.

    An aliased column that stays takes over part of what is dropped, and that part is not tested.
    """
    free = dropped & ~solution.aliased
    staying = relations[~dropped[solution.aliased]]
    spared = np.vstack([staying, given])[:, free]
    involved = np.abs(spared).max(axis=0, initial=0.0) > 0
    _, lengths, directions = np.linalg.svd(spared[:, involved])
    mixed = directions[np.sum(lengths > NEGLIGIBLE_SHARE) :]
    places = np.flatnonzero(free)
    matrix = np.zeros((len(mixed) + np.sum(~involved), len(free)))
    matrix[: len(mixed), places[involved]] = mixed
    matrix[np.arange(len(mixed), len(matrix)), places[~involved]] = 1.0
    return matrix

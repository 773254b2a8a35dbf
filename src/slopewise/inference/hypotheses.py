"""Tests of linear restrictions on the coefficients, and of each term as a whole.

All work from the solution alone, so a saved model can be tested too.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.fitting.solution import Solution
from slopewise.fitting.undefined import reasons
from slopewise.formula.restrictions import Restriction, read_restrictions
from slopewise.formula.terms import term_label
from slopewise.models.linear.model import LinearModel
from slopewise.numeric.distributions import f_p_value, t_critical, t_p_value
from slopewise.numeric.double_double import Flags, Floats

_NEGLIGIBLE_SHARE = 1e-6  # of an aliased column, that another column may seem to make up
_MOST_CANCELLATION = 1e3
_ROUNDING = 1e-13  # of the largest robust variance


@dataclass(frozen=True, eq=False)
class Departure:
    """How far the fit lies from a hypothesis, along orthonormal whitened directions."""

    directions: Floats  # (restrictions, rank)
    values: Floats

    def f(self, model: LinearModel, given: int = 0) -> float:
        """The F statistic of the directions after the first `given`, if those are zero."""
        count = len(self.values) - given
        if not count or not model.mse > 0:
            return math.nan
        if model.sandwich is None:
            return float(np.sum(self.values[given:] ** 2)) / count / model.mse
        middle = model.sandwich.middle
        covariance = self.directions @ middle @ self.directions.T
        if model.sandwich.reason or np.linalg.eigvalsh(covariance)[0] <= _ROUNDING * middle.max():
            return math.nan
        scaled = np.linalg.solve(np.linalg.cholesky(covariance), self.values)
        return float(np.sum(scaled[given:] ** 2)) / count


def why_no_f(model: LinearModel) -> str:
    """The reason that `Departure.f` is undefined, given that it tests something."""
    if not model.mse > 0 or (model.sandwich and model.sandwich.reason):
        return reasons(model)[-1]
    return (
        "F is undefined where the robust covariance has too low a rank for the test, as when there "
        "are no more clusters than coefficients to test, or a term is fitted to single clusters."
    )


def _departure(
    solution: Solution, matrix: Floats, targets: Floats, values: Floats, roots: Floats
) -> Departure:
    """`values` and `roots` are the contrasts of `matrix`, whose rows are independent."""
    for _ in range(3):
        lengths = np.linalg.norm(roots, axis=1)
        directions, triangle = np.linalg.qr(roots.T / lengths)
        inverse = np.linalg.inv(triangle).T
        mixing = inverse / lengths
        departure = Departure(directions.T, mixing @ (values - targets))
        if np.abs(inverse).max() < _MOST_CANCELLATION:
            break
        # The rows were nearly parallel. Their mixture is not, and says the same.
        matrix, targets = mixing @ matrix, mixing @ targets
        values, roots = solution.contrasts(matrix)
    return departure


def _relations(solution: Solution) -> Floats:
    """For each aliased coefficient, multiples of the centred [1 X] that add up to nothing."""
    places = np.flatnonzero(solution.aliased) + (not solution.intercept)
    relations, norms = solution.combinations.high[places, :-1].copy(), solution.norms[:-1]
    varies = norms[places] > solution.floors[places]
    taking = varies[:, None] & (np.abs(relations) * norms > _NEGLIGIBLE_SHARE * norms[places, None])
    relations[~taking] = 0.0
    relations[np.arange(len(places)), places] = 1.0
    return relations


def null_vectors(solution: Solution) -> Floats:
    """(aliased, coefficients): the changes to the coefficients that change no fitted value."""
    relations = _relations(solution)
    if not solution.intercept:
        return relations[:, 1:]
    centre = solution.centre[:-1]
    constant = relations[:, 0] - relations @ centre
    sizes = np.abs(relations) @ (solution.norms[:-1] / math.sqrt(solution.weight))
    rounding = _NEGLIGIBLE_SHARE * sizes + 1e-13 * np.abs(relations) @ np.abs(centre)
    relations[:, 0] = np.where(np.abs(constant) > rounding, constant, 0.0)
    return relations


def _check_estimable(model: LinearModel, restrictions: list[Restriction], matrix: Floats) -> None:
    nulls = null_vectors(model.solution)
    moved = np.abs(matrix @ nulls.T) > _NEGLIGIBLE_SHARE * (np.abs(matrix) @ np.abs(nulls).T)
    if not moved.any():
        return
    which, relation = np.argwhere(moved)[0]
    names = [model.design.coefficients[place].name for place in np.flatnonzero(nulls[relation])]
    cause = (
        f"the columns of {listed(names)} are collinear, so the data cannot tell their "
        "coefficients apart"
        if len(names) > 1
        else f"the column of {names[0]} is zero in every row used"
    )
    raise InputError(
        f"{quoted(restrictions[which].text)} cannot be tested: {cause}. "
        f"Refit without {names[-1]}, or test a combination that the data determine."
    )


@dataclass(frozen=True, eq=False)
class LinearTest:
    """An undefined figure is NaN, or null in the table."""

    restrictions: pl.DataFrame
    f: float
    p_value: float


def linear_test(model: LinearModel, hypothesis: str | Sequence[str]) -> LinearTest:
    restrictions, solution = read_restrictions(hypothesis, model.design), model.solution
    matrix = np.zeros((len(restrictions), len(solution.aliased)))
    for row, restriction in zip(matrix, restrictions, strict=True):
        row[list(restriction.multiples)] = list(restriction.multiples.values())
    targets = np.array([float(restriction.target) for restriction in restrictions])
    _check_estimable(model, restrictions, matrix)
    values, roots = solution.contrasts(matrix)
    f = _departure(solution, matrix, targets, values, roots).f(model)
    errors = model.spread_of(roots)
    t = (values - targets) / np.where(errors > 0, errors, np.nan)
    margin = t_critical(model.level, model.df) * errors
    table = {
        "restriction": [restriction.text for restriction in restrictions],
        "combination": [_combination(model, restriction) for restriction in restrictions],
        "target": targets,
        "estimate": values,
        "std_error": errors,
        "t": t,
        "p_value": t_p_value(t, model.df),
        "low": values - margin,
        "high": values + margin,
    }
    p_value = float(f_p_value(f, len(restrictions), model.df))
    return LinearTest(pl.DataFrame(table, nan_to_null=True), f, p_value)


def _combination(model: LinearModel, restriction: Restriction) -> str:
    """The restriction's coefficients gathered on one side, such as "a - 2*b"."""
    text = ""
    for place, multiple in restriction.multiples.items():
        sign = (" - " if multiple < 0 else " + ") if text else "-" * (multiple < 0)
        times = "" if abs(multiple) == 1 else f"{abs(float(multiple)):.6g}*"
        text += sign + times + model.design.coefficients[place].name
    return text


def term_tests(model: LinearModel) -> pl.DataFrame:
    """Type II: each term after all the others, except the interactions that contain it."""
    solution, terms = model.solution, model.design.formula.terms
    labels = [term_label(term) for term in terms]
    variables = [frozenset(part.label for part in term) for term in terms]
    places = {label: place for place, label in enumerate(labels)}
    owners = np.array([places.get(c.term, -1) for c in model.design.coefficients])
    sizes = solution.norms[int(not solution.intercept) : -1]
    # Each relation in columns of unit length, where one tolerance serves all.
    relations = _relations(solution)[:, int(not solution.intercept) :] * sizes
    relations /= np.where(sizes > 0, sizes, 1.0)[solution.aliased, None]
    interactions = [(place, held) for place, held in enumerate(variables) if len(held) > 1]
    rows = []
    for place, label in enumerate(labels):
        above = np.isin(owners, [at for at, held in interactions if held > variables[place]])
        given = _beyond(solution, relations, above, np.zeros((0, len(owners))))
        own = _beyond(solution, relations, above | (owners == place), given)
        squares = f = math.nan
        if len(own):
            matrix = np.vstack([given, own]) * sizes
            contrasts = matrix @ np.nan_to_num(solution.estimates), matrix @ solution.root
            departure = _departure(solution, matrix, np.zeros(len(matrix)), *contrasts)
            squares = float(np.sum(departure.values[len(given) :] ** 2))
            f = departure.f(model, len(given))
        rows.append((label, len(own), squares, f, float(f_p_value(f, len(own), model.df))))
    schema = {"term": pl.String, "df": pl.Int64}
    figures = dict.fromkeys(("sum_sq", "f", "p_value"), pl.Float64)
    return pl.DataFrame(rows, schema | figures, orient="row").fill_nan(None)


def _beyond(solution: Solution, relations: Floats, dropped: Flags, given: Floats) -> Floats:
    """The restrictions, besides those `given`, that amount to dropping these columns.

    An aliased column that stays takes over part of what is dropped, and that part is not tested.
    """
    free = dropped & ~solution.aliased
    staying = relations[~dropped[solution.aliased]]
    spared = np.vstack([staying, given])[:, free]
    involved = np.abs(spared).max(axis=0, initial=0.0) > 0
    _, lengths, directions = np.linalg.svd(spared[:, involved])
    mixed = directions[np.sum(lengths > _NEGLIGIBLE_SHARE) :]
    places = np.flatnonzero(free)
    matrix = np.zeros((len(mixed) + np.sum(~involved), len(free)))
    matrix[: len(mixed), places[involved]] = mixed
    matrix[np.arange(len(mixed), len(matrix)), places[~involved]] = 1.0
    return matrix

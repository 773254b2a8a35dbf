"""Combinations of the coefficients, as gradients over the solution's centred columns."""

import numpy as np

from slopewise.fitting.parametric import Parametric
from slopewise.fitting.solution import NEGLIGIBLE_SHARE
from slopewise.fitting.undefined import why_no_error
from slopewise.formula.observations import Observations
from slopewise.numeric.double_double import Flags, Floats


def whitened(model: Parametric, gradients: Floats) -> Floats:
    return np.nan_to_num(gradients, posinf=0.0, neginf=0.0) @ model.solution.whitener.high


def determined(model: Parametric, gradients: Floats) -> Flags:
    """Whether each is the same for all the coefficients that fit the rows equally well."""
    solution = model.solution
    if model.is_separated and solution.aliased.mean() == model.geometry.solution.aliased.mean():
        # Every row is separated, and no estimate is left.
        return np.zeros(len(gradients), dtype=bool)
    spreads, centre = solution.spreads[:-1], np.abs(solution.centre[:-1])
    sizes = np.where(spreads > 1e-9 * centre, spreads, np.where(centre > 0, centre, 1.0))
    largest = np.abs(gradients / sizes).max(axis=1), np.abs(solution.relations * sizes).max(axis=1)
    kept = np.abs(gradients @ solution.relations.T) <= NEGLIGIBLE_SHARE * np.outer(*largest)
    return np.asarray(kept.all(axis=1) & np.isfinite(gradients).all(axis=1))


def why_missing(model: Parametric, value: float, error: float) -> str | None:
    """Why a combination's value or standard error is NaN, if either is."""
    if not np.isnan(value):
        return f"no interval, as {why_no_error(model.estimates)}" if np.isnan(error) else None
    if model.is_separated:
        return "undefined, as it depends on an estimate that is infinite or aliased"
    return "undefined, as a term is aliased or some combination of levels has no rows"


def cases_of(rows: Observations, is_tally: bool) -> Floats:
    """How many cases each row stands for, in an average."""
    return rows.weights_or_ones if is_tally else np.ones(len(rows))

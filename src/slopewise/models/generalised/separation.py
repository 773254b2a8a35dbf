"""Finds the rows that some direction fits perfectly, so that no finite estimates are best.

A linear programme on a few rows proposes the direction. A pass over all the rows either proves it,
or returns some that disagree, which join the programme.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from slopewise.fitting.solution import Solution
from slopewise.inference.basis import Basis
from slopewise.models.generalised.climbing import Climb, plane_of
from slopewise.models.generalised.likelihood import Likelihood
from slopewise.models.generalised.outcomes import Outcomes
from slopewise.models.generalised.reweighting import Plane, Reweighting, assembled
from slopewise.numeric.double_double import Floats, Integers
from slopewise.numeric.kernels import Kernel

_MOST_ROUNDS, _MOST_TRIES = 100, 12
_CONSTRAINTS_A_ROUND = 1000
_WHOLE = 0.9999  # of a margin of 1
_NOTHING = 1e-8  # of a row's distance from a span, in standard deviations of the columns


@dataclass(frozen=True, eq=False)
class _Some:
    """At most so many rows, evenly spread among those offered."""

    most: int
    rows: Outcomes

    @staticmethod
    def of(most: int, rows: Outcomes, places: Any) -> _Some:
        step = -(-len(places) // most) or 1
        return _Some(most, rows.take(places[step // 2 :: step]))

    def merge(self, other: _Some) -> _Some:
        if not len(other.rows):
            return self
        both = Outcomes.joined([self.rows, other.rows])
        places = np.linspace(0, len(both) - 1, min(self.most, len(both))).round()
        return _Some(self.most, both.take(places.astype(np.intp)))


def separating_direction(climb: Climb, design: Solution, terms: Integers) -> Plane | None:
    """The one that separates most rows, with no needless term. None if there is none.

    `terms` numbers the term of each column of [1 X], from 1.
    """
    likelihood = climb.likelihood
    most = max(_CONSTRAINTS_A_ROUND // likelihood.equations, 2 * design.rank)
    rows = climb.fold(partial(_any_rows, most)).rows
    owners = np.minimum(terms, 1)  # at first all the slopes count as one term, which is quicker
    for _ in range(_MOST_ROUNDS):
        direction = _direction(likelihood, design, owners, rows)
        if (loose := _loose(climb, design, rows, direction)) is None:
            return None
        more = climb.fold(partial(_unsettled, likelihood, direction, loose, most)).rows
        if len(more):
            rows = Outcomes.joined([rows, more])
        elif not direction.slopes.any():
            return None
        elif owners is terms or len({*terms[direction.slopes.any(axis=0)]} - {0}) < 2:
            return direction
        else:
            owners = terms
    return None


def _any_rows(most: int, rows: Outcomes) -> _Some:
    return _Some.of(most, rows, np.arange(len(rows)))


def _unsettled(
    likelihood: Likelihood, direction: Plane, loose: Plane, most: int, rows: Outcomes
) -> _Some:
    """A row is settled if it is separated, or lies in the span of those that cannot be."""
    margins, strays = direction.at(rows.columns), loose.at(rows.columns)
    unsettled = np.zeros(len(rows), dtype=bool)
    for multiples, fixed in likelihood.sides(rows):
        separated = ~fixed & (np.sum(multiples * margins, axis=0) >= _WHOLE)
        unsettled |= ~separated & (np.abs(np.sum(multiples * strays, axis=0)) > _NOTHING)
    return _Some.of(most, rows, np.flatnonzero(unsettled))


def _direction(likelihood: Likelihood, design: Solution, terms: Integers, rows: Outcomes) -> Plane:
    sparse, equations = scipy.sparse, likelihood.equations
    kept = np.flatnonzero(design.kept[:-1])
    scales = sparse.diags_array(1 / design.spreads[kept])
    columns = Basis(design, sparse=True).rows(rows.columns, np.ones(len(rows)))[:, kept] @ scales
    sides = likelihood.sides(rows)
    blocks = [[sparse.diags_array(each) @ columns for each in side.multiples] for side in sides]
    matrix = sparse.block_array(blocks, format="csr")
    fixed = np.concatenate([side.fixed for side in sides])
    count, size = matrix.shape
    # Each row that can be separated is given a margin of up to 1, and their sum is made greatest.
    gains = np.append(np.zeros(size), np.full(count, -1.0))
    ends = (
        np.append(np.full(size, -np.inf), np.zeros(count)),
        np.append(np.full(size, np.inf), ~fixed),
    )
    both = sparse.hstack([matrix, -sparse.eye_array(count)])
    found = _least(gains, both, np.zeros(count), np.where(fixed, 0.0, np.inf), ends)
    slopes = np.zeros((equations, len(design.kept) - 1))
    if found is not None and (separated := found[size:] > 0.5).any():
        owners = np.tile(terms[kept], equations)
        found = _simplest(matrix, separated, owners, found[:size])
        slopes[:, kept] = found.reshape(equations, -1) / design.spreads[kept]
    return Plane(design.centre[:-1], slopes)


def _simplest(matrix: Any, separated: Any, owners: Integers, found: Floats) -> Floats:
    """Of the directions that separate those rows, the least, and then without each term in turn."""
    both, costs = scipy.sparse.hstack([matrix, -matrix]), np.tile(np.where(owners, 1.0, 1e-6), 2)
    allowed, needed = np.ones(len(owners), dtype=bool), {0}
    term = -1
    for _ in range(_MOST_TRIES):
        ends = 0, np.tile(np.where(allowed & (owners != term), np.inf, 0.0), 2)
        least = _least(costs, both, separated, np.where(separated, np.inf, 0.0), ends)
        if least is None:
            needed.add(term)
        else:
            found, allowed = np.subtract(*least.reshape(2, -1)), allowed & (owners != term)
        sizes = np.bincount(owners, np.abs(found))
        used = np.flatnonzero(sizes > 1e-9 * sizes.max()).tolist()
        spare = [one for one in used if one not in needed]
        if not spare or len({*used} - {0}) < 2:
            break
        term = min(spare, key=sizes.__getitem__)
        allowed &= np.isin(owners, [0, *used])
    return found


def _least(costs: Floats, matrix: Any, low: Any, high: Any, ends: Any) -> Floats | None:
    optimize = scipy.optimize
    bounds, constraints = optimize.Bounds(*ends), optimize.LinearConstraint(matrix, low, high)
    found: Any = optimize.milp(costs, constraints=constraints, bounds=bounds)
    return found.x if found.success else None


def _loose(climb: Climb, design: Solution, rows: Outcomes, direction: Plane) -> Plane | None:
    """A random direction that moves none of the rows that are not separated. None if none does."""
    equations, intercept = climb.likelihood.equations, design.intercept
    level = Plane(direction.centre, 0 * direction.slopes)
    task = Reweighting(climb.likelihood, Kernel.PRECISE, level, direction)
    products = assembled(task(replace(rows, weights=None, offset=None)), equations, intercept)
    random, estimated = np.random.default_rng(0), np.tile(~design.aliased, equations)
    spreads = np.tile(design.spreads[not intercept : -1], equations)
    multiples = random.uniform(1, 2, len(spreads)) / np.where(estimated, spreads, np.inf)
    if not products.weight:
        return replace(plane_of(multiples, equations, intercept), centre=direction.centre)
    solution = climb.solved(products)
    if not (free := solution.aliased & estimated).any():
        return None
    relations = solution.combinations.high[np.flatnonzero(free) + (not solution.intercept), :-1]
    slopes = multiples[free] @ relations
    if equations == 1:
        return Plane(solution.centre[:-1], slopes[None])
    return plane_of(slopes[1:], equations, intercept)

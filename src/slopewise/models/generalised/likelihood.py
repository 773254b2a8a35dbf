"""A likelihood of one equation, or of one for each class: its derivatives, row by row."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np
import scipy

from slopewise.fitting.families import Family, NegativeBinomial
from slopewise.fitting.links import FARTHEST, Link, Means
from slopewise.fitting.solution import Solution
from slopewise.models.generalised.outcomes import Outcomes
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import Flags, Floats

# Along a separating direction, a row's margin is 0 or else at least 1.
SEPARATED = 0.999
LARGEST_RESIDUAL = 1e14  # on the link's scale; past it, a row's weight is raised by a trifle


class Derivatives(NamedTuple):
    """Weighted. A model of one equation has one pair of outcomes."""

    pairs: Iterable[tuple[Floats, Floats]]  # the score and information along each pair's contrast
    sums: Floats  # the deviance and Pearson's χ², and any figures along theta


class Side(NamedTuple):
    """A row's fit improves without end along a direction if multiples @ margins is positive."""

    multiples: Floats  # (equations, rows)
    fixed: Flags  # the rows whose fit could only worsen, so that the product must be 0


class Likelihood(Protocol):
    @property
    def equations(self) -> int: ...

    @property
    def is_canonical(self) -> bool: ...

    def derivatives(
        self,
        rows: Outcomes,
        linear: Floats,
        margins: Floats | None = None,
        expected: bool = True,
        firth: Solution | None = None,
    ) -> Derivatives:
        """`margins` are along a separating direction. `firth` is the solution at `linear`."""
        ...

    def scores(self, rows: Outcomes, linear: Floats) -> Floats:
        """Those of `derivatives` alone, at less cost and perhaps with more rounding."""
        ...

    def sides(self, rows: Outcomes) -> list[Side]: ...


class Units(NamedTuple):
    """For one unit of each row's weight."""

    means: Means
    score: Floats
    information: Floats
    beyond: Floats | float  # the deviance that a row adds past the edge where its mean stands still


def working(score: Floats, information: Floats) -> tuple[Floats, Floats]:
    """The working residual and weight, whose product is the score. No information gives 0 and 0."""
    with np.errstate(all="ignore"):
        residual = score / information
    if residual.min(initial=0) > -LARGEST_RESIDUAL and residual.max(initial=0) < LARGEST_RESIDUAL:
        return residual, information
    weights = np.maximum(information, np.abs(score) / LARGEST_RESIDUAL)
    return score / np.where(weights > 0, weights, 1.0), weights


def pairs(equations: int) -> Iterator[tuple[int, int]]:
    """Of outcomes, of which 0 is the reference."""
    return combinations(range(equations + 1), 2)


@dataclass(frozen=True)
class Single:
    family: Family
    link: Link
    equations: int = 1

    @property
    def is_canonical(self) -> bool:
        return self.link.name == self.family.canonical

    def start(self, rows: Outcomes, mean: float) -> Floats:
        """A linear predictor for each row, near its own response."""
        y, sizes = rows.y, rows.weights_or_ones
        if self.family.highest == 1:
            return self.link((sizes * y + 0.5) / (sizes + 1)).clip(-6, 6)
        return self.link(y + 0.1 * min(mean, 1.0))

    def units(self, y: Floats, linear: Floats, expected: bool = True) -> Units:
        link, (low, high) = self.link, self.link.edges
        means = link.means(linear)
        score, information = self.family.derivatives(link, y, linear, means, expected)
        if not (linear.min(initial=low) < low or linear.max(initial=high) > high):
            return Units(means, score, information, 0.0)
        # So far out, a row's log-likelihood is a multiple of the link's tail.
        far, beyond = (linear < low) | (linear > high), np.zeros(len(y))
        edge, tail = link.tail(linear[far].clip(low, high)), link.tail(linear[far])
        multiple, information = score[far] / edge[1], information.copy()
        score[far], beyond[far] = multiple * tail[1], 2 * multiple * (edge[0] - tail[0])
        if not expected:
            information[far] = np.maximum(information[far], -multiple * tail[2])
        return Units(means, score, information, beyond.clip(0))

    def derivatives(
        self,
        rows: Outcomes,
        linear: Floats,
        margins: Floats | None = None,
        expected: bool = True,
        firth: Solution | None = None,
    ) -> Derivatives:
        family, link, (own,) = self.family, self.link, linear
        weights = rows.weights
        if margins is not None:
            counts = np.abs(margins[0]) < SEPARATED
            weights, own = rows.weighed(counts.astype(np.float64)), np.where(counts, own, 0.0)
        means, score, information, beyond = self.units(rows.y, own, expected or bool(firth))
        deviances = family.deviances(rows.y, means)
        if np.ndim(beyond):
            deviances += beyond
        if weights is not None:
            score, information, deviances = (v * weights for v in (score, information, deviances))
        sums = [deviances.sum(), score @ working(score, information)[0]]
        if isinstance(family, NegativeBinomial):
            counted = rows.weights_or_ones if weights is None else weights
            sums += [*family.along_theta(rows.y, means.mean, counted)]
            sums[2] -= np.sum(counted * beyond) / 2
        if firth is not None:
            distances = firth.distances(rows.columns)
            score = score + information * distances * link.bend(own, means) / 2
            if not expected:  # as if the adjustment were further rows, which steadies the steps
                unit = information if weights is None else information / weights
                information = information * (1 + unit * distances)
        return Derivatives([(score, information)], np.array(sums))

    def scores(self, rows: Outcomes, linear: Floats) -> Floats:
        (own,), link = linear, self.link
        if self.is_canonical:
            return rows.weighed(rows.y - link.mean(own))[None]
        return rows.weighed(self.units(rows.y, own).score)[None]

    def sides(self, rows: Outcomes) -> list[Side]:
        low, high = self.link.limits or (np.nan, np.nan)
        falls, rises = rows.y == low, rows.y == high
        return [Side(np.where(falls, -1.0, 1.0)[None], ~(falls | rises))]


def chances_of(linear: Floats, margins: Floats | None = None) -> Floats:
    """(classes, rows), from the log odds of each against the first."""
    logs = np.vstack([np.zeros(linear.shape[1]), linear])
    possible = np.ones((), dtype=bool)
    if margins is not None:
        margins = np.vstack([np.zeros(linear.shape[1]), margins])
        possible = margins.max(axis=0) - margins < SEPARATED
        logs = np.where(possible, logs, -np.inf)
    odds = np.exp(np.maximum(logs - logs.max(axis=0), -FARTHEST)) * possible
    return np.asarray(odds / odds.sum(axis=0))


def others_of(chances: Floats) -> Floats:
    """1 − chances, without the rounding of the likeliest class's."""
    top = chances > 0.5
    return np.where(top, np.sum(chances * ~top, axis=0), 1 - chances)


def whitened_equations(solution: Solution, columns: Columns) -> Floats:
    """(equations, rows, rank): the products of these give the covariances of the log odds."""
    count = columns.width - 1 + columns.intercept
    roots = solution.root.reshape(len(solution.root) // count, count, solution.rank)
    roots = np.pad(roots, [(0, 0), (not columns.intercept, 0), (0, 0)])
    return np.array([columns.times(np.zeros(columns.width), root) for root in roots])


def class_distances(solution: Solution, columns: Columns, chances: Floats) -> Floats:
    """(classes, rows): the variance of each class's log chance."""
    found, step = np.empty(chances.shape), max(1, (1 << 21) // (len(chances) * solution.rank + 1))
    for start in range(0, columns.rows, step):
        here = slice(start, start + step)
        whitened = whitened_equations(solution, columns.take(here))
        mean = np.einsum("jn,jnk->nk", chances[1:, here], whitened)
        whitened -= mean
        found[0, here] = np.einsum("nk,nk->n", mean, mean)
        found[1:, here] = np.einsum("jnk,jnk->jn", whitened, whitened)
    return found


@dataclass(frozen=True)
class Multinomial:
    equations: int
    is_canonical: bool = True

    def indicators(self, rows: Outcomes) -> Flags:
        return np.asarray(rows.y == np.arange(self.equations + 1)[:, None])

    def derivatives(
        self,
        rows: Outcomes,
        linear: Floats,
        margins: Floats | None = None,
        expected: bool = True,
        firth: Solution | None = None,
    ) -> Derivatives:
        chances, seen = chances_of(linear, margins), self.indicators(rows)
        own, missed = np.sum(chances * seen, axis=0), np.sum(chances * ~seen, axis=0)
        weights, logs = rows.weights_or_ones, np.log(own)
        if (far := logs < 1 - FARTHEST).any():  # where a chance stands still
            whole = np.where(
                chances[:, far] > 0, np.vstack([0 * own[far], linear[:, far]]), -np.inf
            )
            logs[far] = whole.T[seen[:, far].T] - scipy.special.logsumexp(whole, axis=0)
        sums = np.array([-2 * logs @ weights, np.minimum(missed / own, LARGEST_RESIDUAL) @ weights])
        counts = seen * weights
        if firth is not None:  # as if each class had been seen a little more
            counts += weights * chances * class_distances(firth, rows.columns, chances) / 2
            weights = weights if expected else counts.sum(axis=0)
        found = (
            (counts[k] * chances[j] - counts[j] * chances[k], weights * chances[j] * chances[k])
            for j, k in pairs(self.equations)
        )
        return Derivatives(found, sums)

    def scores(self, rows: Outcomes, linear: Floats) -> Floats:
        return rows.weighed(self.indicators(rows)[1:] - chances_of(linear)[1:])

    def sides(self, rows: Outcomes) -> list[Side]:
        """The row's own class against each of the others."""
        seen, fixed = self.indicators(rows).astype(np.float64), np.zeros(len(rows), dtype=bool)
        steps = range(1, self.equations + 1)
        return [Side((seen - np.roll(seen, step, axis=0))[1:], fixed) for step in steps]

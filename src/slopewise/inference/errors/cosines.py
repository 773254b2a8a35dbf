"""Errors for a series: the equal-weighted cosine estimator of Lazarus, Lewis, Stock and Watson.

The scores are projected on the slowest cosines in time. Its bias, and Satterthwaite's degrees of
freedom, are worked out for errors that follow the residuals' own AR(1). A long series is cut into
stretches, on each of which a cosine is flat, so memory does not grow with the rows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from slopewise.errors import InputError, spoken
from slopewise.figures import counted
from slopewise.fitting.estimates import Sandwich
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.inference.errors.newey_west import of_a_series
from slopewise.numeric.double_double import Floats, Integers

MOST_STRETCHES, MOST_COEFFICIENTS = 512, 400
_CELLS = 1 << 22  # of the stretches' cross-products
_UNSEEN = 1e-7  # the share of a direction's variance that the cosines take in


def cosines(model: Parametric, directions: Floats) -> Sandwich:
    """With the degrees of freedom of each of the whitened `directions`."""
    rows, rank = model.n, model.solution.rank
    if rank > MOST_COEFFICIENTS:
        raise InputError(
            f"--se hac takes up to {MOST_COEFFICIENTS} coefficients, and this model has {rank:,}. "
            "Drop some terms, or give --lags for Newey-West errors."
        )
    lagged = model.fold(_Lagged.of, "Measuring autocorrelation")
    count = min(rows, MOST_STRETCHES, _CELLS // max(rank, 1) ** 2)
    terms = max(1, min(int(0.4 * rows ** (2 / 3) + 1e-9), count // 2))
    rho = lagged.correlation(rows)
    task = partial(_Stretches.of, lagged.starts, rows, count, rho)
    series = _Series(model.fold(task, "Measuring robust errors").each, terms, rho)
    stretch, blind = _unbiasing(series.expected, series.truth)
    projected = series.waves.T @ series.scores @ stretch
    projected *= model.shrinkage(partial(_places, lagged.starts, rows, terms)) ** 0.5
    description = of_a_series(model, f"{counted(terms, 'cosine')}, with each test's own df")
    why = (
        "that rests on too short a run of rows to show how the errors vary. Drop the term, or give "
        "--lags for Newey-West errors"
    )
    sandwich = Sandwich("hac", description, projected.T @ projected, terms, blind=blind)
    return replace(sandwich, own_df=series.df(directions @ stretch), why_blind=spoken(why))


def _places(starts: Mapping[int, int], total: int, count: int, rows: Residuals) -> Integers:
    """Each row's among `count` equal stretches of the series."""
    first = starts[int(rows.numbers[0])] if len(rows) else 0
    return (first + np.arange(len(rows))) * count // total


def _unbiasing(expected: Floats, truth: Floats) -> tuple[Floats, Floats | None]:
    """The symmetric S with S expected S = truth, and any directions that expect nothing."""
    sizes, vectors = np.linalg.eigh(expected)
    seen = sizes > _UNSEEN * np.einsum("kj,kl,lj->j", vectors, truth, vectors)
    kept, roots = vectors[:, seen], np.sqrt(sizes[seen])
    sizes, turns = np.linalg.eigh((kept * roots).T @ truth @ (kept * roots))
    half = (kept / roots) @ turns * sizes.clip(0) ** 0.25
    return half @ half.T, None if seen.all() else vectors.T[~seen]


@dataclass(frozen=True, eq=False)
class _Lagged:
    """The residuals' products with their neighbours, and where each batch stands in the series."""

    batches: tuple[tuple[int, int], ...]  # the number of its first row, and its count of rows
    products: Floats  # at lags 0 and 1
    first: Floats  # with no row, or one
    last: Floats

    @staticmethod
    def of(rows: Residuals) -> _Lagged:
        errors = np.array([part.residual for part in rows.as_weighted()]).T
        products = np.array([np.sum(errors**2), np.sum(errors[1:] * errors[:-1])])
        batches = tuple((number, len(rows)) for number in rows.numbers[:1].tolist())
        return _Lagged(batches, products, errors[:1].copy(), errors[-1:].copy())

    def merge(self, other: _Lagged) -> _Lagged:
        if not (self.batches and other.batches):
            return self if self.batches else other
        products = self.products + other.products + [0.0, np.sum(self.last * other.first)]
        return _Lagged(self.batches + other.batches, products, self.first, other.last)

    @property
    def starts(self) -> dict[int, int]:
        numbers, counts = zip(*self.batches, strict=True)
        return dict(zip(numbers, np.cumsum([0, *counts[:-1]]).tolist(), strict=True))

    def correlation(self, rows: int) -> float:
        """With Kendall's correction, since in a short series the residuals' own is too low."""
        rho = self.products[1] / self.products[0] if self.products[0] > 0 else 0.0
        return float(np.clip(rho + (1 + 3 * rho) / rows, -1 + 1 / rows, 1 - 1 / rows))


class _Stretch(NamedTuple):
    """Consecutive whitened rows Q, with residuals e and the correlations R of the AR(1)."""

    place: int
    rows: int
    score: Floats  # Q′e
    leverage: Floats  # Q′Q
    variance: Floats  # Q′RQ
    # The rows' sums, each times its correlation with the first row or the last, for each response.
    head: Floats
    tail: Floats

    def joined(self, later: _Stretch, rho: float) -> _Stretch:
        across = rho * self.tail.T @ later.head
        return _Stretch(
            self.place,
            self.rows + later.rows,
            self.score + later.score,
            self.leverage + later.leverage,
            self.variance + later.variance + across + across.T,
            self.head + rho**self.rows * later.head,
            later.tail + rho**later.rows * self.tail,
        )


@dataclass(frozen=True, eq=False)
class _Stretches:
    each: tuple[_Stretch, ...]
    rho: float

    @staticmethod
    def of(
        starts: Mapping[int, int], total: int, count: int, rho: float, rows: Residuals
    ) -> _Stretches:
        if not len(rows):
            return _Stretches((), rho)
        places = _places(starts, total, count, rows)
        parts = rows.as_weighted()
        whitened = [rows.solution.whiten(part.columns) * part.multiples[:, None] for part in parts]
        columns, errors = np.stack(whitened, axis=1), np.array([p.residual for p in parts]).T
        # A bidiagonal system sums each row's past within its stretch, fading by rho a row.
        bands = np.array([np.ones(len(rows)), -rho * (np.diff(places, append=-1) == 0)])
        past = scipy.linalg.lapack.dtbtrs(bands, columns.reshape(len(rows), -1), "L", diag="U")[0]
        past, found = past.reshape(columns.shape), []
        for start, stop in pairwise([*np.flatnonzero(np.diff(places, prepend=-1)), len(rows)]):
            own = columns[start:stop].reshape(-1, columns.shape[2])
            leverage, half = own.T @ own, own.T @ past[start:stop].reshape(own.shape)
            sums = errors[start:stop].ravel() @ own, leverage, half + half.T - leverage
            ends = columns[start:stop].T @ rho ** np.arange(stop - start), past[stop - 1]
            found.append(_Stretch(places[start], stop - start, *sums, ends[0].T, ends[1].copy()))
        return _Stretches(tuple(found), rho)

    def merge(self, other: _Stretches) -> _Stretches:
        if self.each and other.each and self.each[-1].place == other.each[0].place:
            joined = self.each[-1].joined(other.each[0], self.rho)
            return _Stretches((*self.each[:-1], joined, *other.each[1:]), self.rho)
        return _Stretches(self.each + other.each, self.rho)


class _Series:
    """The covariances of the scores' projections on the cosines, under the AR(1)."""

    def __init__(self, stretches: Sequence[_Stretch], terms: int, rho: float) -> None:
        _, rows, self.scores, leverages, self._own, self._heads, self._tails = map(
            np.array, zip(*stretches, strict=True)
        )
        ends = np.cumsum(rows)
        middles = (ends - rows / 2) / ends[-1]
        self.waves = np.cos(np.pi * np.outer(middles, range(1, terms + 1))) * np.sqrt(2 / terms)
        apart = (ends - rows) - ends[:, None] + 1  # from one's last row to a later one's first
        self._fading = np.triu(rho ** apart.clip(0), 1)
        later = np.tensordot(self._fading, self._heads, 1)
        earlier = np.tensordot(self._fading.T, self._tails, 1)
        with_all = self._own + self._tails.mT @ later + self._heads.mT @ earlier
        self.truth = with_all.sum(axis=0)
        # A projection of the residuals is that of the errors, less its leak times the fit's error.
        self._leaks = np.tensordot(self.waves.T, leverages, 1)
        self._with_fit = np.tensordot(self.waves.T, with_all, 1)

    @property
    def expected(self) -> Floats:
        """Of the sum of the projections' squares."""
        kernel = self.waves @ self.waves.T
        later = np.tensordot(kernel * self._fading, self._heads, 1)
        half = np.tensordot(self._tails, later, ((0, 1), (0, 1)))
        half += np.sum((self._leaks @ self.truth / 2 - self._with_fit) @ self._leaks, axis=0)
        return np.asarray(np.tensordot(np.diag(kernel), self._own, 1) + half + half.T)

    def df(self, directions: Floats) -> Floats:
        found = []
        for direction in directions:
            between = (self._tails @ direction) @ (self._heads @ direction).T * self._fading
            np.fill_diagonal(between, self._own @ direction @ direction / 2)
            leak, half = self._leaks @ direction, self.waves.T @ between @ self.waves
            half += (leak @ self.truth / 2 - direction @ self._with_fit) @ leak.T
            squares = np.sum((half + half.T) ** 2)
            found.append(max(4 * np.trace(half) ** 2 / squares, 1.0) if squares > 0 else 1.0)
        return np.array(found)

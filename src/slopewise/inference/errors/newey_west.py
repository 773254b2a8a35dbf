"""Newey-West errors, from the sums of the scores within a moving window."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from slopewise.errors import InputError
from slopewise.figures import counted
from slopewise.fitting.estimates import Sandwich
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.inference.basis import Basis
from slopewise.numeric.double_double import Floats


@dataclass(frozen=True, eq=False)
class Windows:
    """Σ SS′ over each run of lags + 1 consecutive rows, where S is the sum of the run's scores.

    Two rows j apart share lags + 1 − j runs, which is Bartlett's weight times lags + 1.
    """

    lags: int
    products: Floats
    head: Floats  # the first and last `lags` scores, for the runs that cross an edge
    tail: Floats

    @staticmethod
    def of(scores: Floats, lags: int) -> Windows:
        return Windows(lags, _run_products(scores, lags), scores[:lags].copy(), _last(scores, lags))

    def merge(self, other: Windows) -> Windows:
        crossing = _run_products(np.vstack([self.tail, other.head]), self.lags)
        head = np.vstack([self.head, other.head[: self.lags - len(self.head)]])
        tail = _last(np.vstack([self.tail, other.tail]), self.lags)
        return Windows(self.lags, self.products + crossing + other.products, head, tail)

    def bartlett(self) -> Floats:
        """With the runs that overhang the first and last row."""
        nothing = Windows.of(np.zeros((self.lags, len(self.products))), self.lags)
        return nothing.merge(self).merge(nothing).products / (self.lags + 1)


def _last(scores: Floats, count: int) -> Floats:
    return scores[max(0, len(scores) - count) :].copy()


def _run_products(scores: Floats, lags: int) -> Floats:
    running = np.cumsum(scores, axis=0)
    sums = running[lags:].copy()
    sums[1:] -= running[: max(0, len(sums) - 1)]
    return sums.T @ sums


def _windows(basis: Basis, lags: int, rows: Residuals) -> Windows:
    scores = basis.scores(rows)
    return Windows.of(scores.toarray() if basis.sparse else scores, lags)


def newey_west(model: Parametric, lags: int) -> Sandwich:
    if lags >= model.n:
        raise InputError(
            f"--lags {lags} needs more than the {counted(model.n, 'row')} of this fit. Use far "
            "fewer lags than rows, or leave --lags out."
        )
    basis = Basis.of(model.design, model.solution)
    products = model.fold(partial(_windows, basis, lags), "Measuring robust errors").bartlett()
    middle = basis.whitened(basis.whitened(products).T)
    description = of_a_series(model, f"Newey-West, {counted(lags, 'lag')}")
    return Sandwich("hac", description, middle, model.solution.df_residual, lags=lags)


def of_a_series(model: Parametric, method: str) -> str:
    order = model.frame.order
    ordered = "as they stand in the table" if order is None else f"in order of {order}"
    return f"robust to autocorrelation and unequal spread ({method}, rows {ordered})"

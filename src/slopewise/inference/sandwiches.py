"""Standard errors that hold under unequal spread, clusters or autocorrelation.

A row's score is its whitened columns times its weight and residual. Each kind of error is a sum
of products of scores, which is the middle of the sandwich.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.errors import InputError, quoted
from slopewise.figures import counted, named_rows
from slopewise.fitting.estimates import Sandwich
from slopewise.fitting.frame import batch_rows
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.formula.observations import Observations
from slopewise.inference.basis import Basis
from slopewise.inference.scores import ClusterSums, DistinctCount, Windows
from slopewise.numeric.double_double import Flags, Floats

Fitted = TypeVar("Fitted", bound=Parametric)

CELLS_A_PASS = 1 << 22  # of cluster sums held at once; more clusters take more passes
MOST_PASSES = 64
FEW_CLUSTERS = 20


def with_errors(model: Fitted) -> Fitted:
    """The model with the standard errors that its kind asks for."""
    match model.kind.errors:
        case "cluster":
            sandwich = clustered(model, model.frame.table.resolve(model.kind.cluster or ""))
        case "hac":
            sandwich = hac(model, None if model.kind.lags is None else int(model.kind.lags))
        case "hc3":
            sandwich = hc3(model)
        case _:
            return model
    if not model.solution.df_residual or not (model.assumes_normal or model.squares > 1e-18):
        sandwich = _undefined(sandwich, "There are no residuals to measure robust errors from.")
    return replace(model, sandwich=sandwich)


def _undefined(sandwich: Sandwich, reason: str) -> Sandwich:
    return replace(sandwich, middle=np.full_like(sandwich.middle, np.nan), reason=reason)


def _scores(basis: Basis, rows: Residuals, divisors: Floats | float = 1.0) -> Any:
    multiples = rows.residual if rows.weights is None else rows.residual * rows.weights
    return basis.rows(rows.columns, multiples / divisors)


def _batch_rows(basis: Basis, model: Parametric) -> int:
    strands = len(model.design.layout.strands)
    return batch_rows(strands + 1) if basis.sparse else 0


@dataclass(frozen=True, eq=False)
class Pinned:
    """The rows of leverage 1, through which the fit must pass."""

    count: int
    first_rows: tuple[int, ...]
    directions: Floats  # projects onto the whitened directions that they alone determine

    def merge(self, other: Pinned) -> Pinned:
        first = tuple(sorted(self.first_rows + other.first_rows)[:6])
        return Pinned(self.count + other.count, first, self.directions + other.directions)


def _subset(rows: Residuals, keep: Flags) -> Residuals:
    if keep.all():
        return rows
    whole = rows.observations
    return replace(rows, observations=Observations(whole.design, whole.batch.filter(keep)))


def _hc3_parts(basis: Basis, rows: Residuals) -> Several[Sums, Pinned]:
    free = rows.leverage < 1
    scores, directions = _scores(basis, rows, np.where(free, rows.slack, np.inf)), np.zeros((1, 1))
    if not free.all():
        units = _subset(rows, ~free).basis
        directions = units.T @ units
    numbers = np.sort(rows.numbers[~free])
    pinned = Pinned(len(numbers), tuple(numbers[:6].tolist()), directions)
    return Several(Sums(scores.T @ scores), pinned)


def hc3_look(model: Parametric) -> Callable[[Residuals], Several[Sums, Pinned]]:
    return partial(_hc3_parts, Basis.of(model.design, model.solution))


def hc3_of_free_rows(model: Parametric) -> tuple[Sandwich, Pinned]:
    """HC3 for whatever does not depend on a row of leverage 1, and those rows."""
    basis, (products, pinned) = Basis.of(model.design, model.solution), model.seen(hc3_look).parts
    middle = basis.whitened(basis.whitened(products.total).T)
    description = "robust to unequal spread (HC3)"
    return Sandwich("hc3", description, middle, model.solution.df_residual), pinned


def hc3(model: Parametric) -> Sandwich:
    sandwich, pinned = hc3_of_free_rows(model)
    if not pinned.count:
        return sandwich
    rows = named_rows(pinned.first_rows, total=pinned.count)
    subject = f"{rows} {'has' if pinned.count == 1 else 'have'}"
    return _undefined(
        sandwich,
        f"HC3 errors are undefined: {subject} leverage 1. Such a row alone settles a coefficient, "
        "as the only row of a level does, so its spread cannot be measured. Merge that level with "
        "another, drop the term, or use classical errors.",
    )


def default_lags(rows: int) -> int:
    """Newey and West's rule, 4 (n / 100)^(2/9) rounded down."""
    # At 51,200 rows the power is exactly 16, and must not round to just below it.
    return min(rows - 1, math.floor(4 * (rows / 100) ** (2 / 9) + 1e-9))


def _windows(basis: Basis, lags: int, rows: Residuals) -> Windows:
    scores = _scores(basis, rows)
    return Windows.of(scores.toarray() if basis.sparse else scores, lags)


def hac(model: Parametric, lags: int | None = None) -> Sandwich:
    rows, order = model.n, model.frame.order
    if lags is None:
        lags = default_lags(rows)
    elif lags >= rows:
        raise InputError(
            f"--lags {lags} needs more than the {counted(rows, 'row')} of this fit. Use far fewer "
            f"lags than rows; the default here is {default_lags(rows)}."
        )
    basis = Basis.of(model.design, model.solution)
    products = model.fold(partial(_windows, basis, lags), "Measuring robust errors").bartlett()
    middle = basis.whitened(basis.whitened(products).T)
    ordered = "as they stand in the table" if order is None else f"in order of {order}"
    description = (
        f"robust to autocorrelation and unequal spread (Newey-West, {counted(lags, 'lag')}, "
        f"rows {ordered})"
    )
    return Sandwich("hac", description, middle, model.solution.df_residual, lags=lags)


def _distinct(column: str, rows: Observations) -> DistinctCount:
    return DistinctCount.of(rows.batch.frame[column])


def _passes(model: Parametric, column: str, basis: Basis) -> int:
    """Enough that each pass holds the sums of only so many clusters."""
    key = 5 if model.design.kinds[column] == "text" else 2  # cells, with the work of grouping
    rows, width = model.n, model.solution.rank + key
    # A sparse sum stores a place beside each value, but only for the columns that its rows fill.
    filled = 2 * (len(model.design.layout.strands) + 1) + key if basis.sparse else width
    if rows * filled <= CELLS_A_PASS:
        return 1
    task = partial(_distinct, column)
    clusters = model.frame.fold(task, "Counting clusters", _batch_rows(basis, model)).count
    passes = math.ceil(min(rows * filled, clusters * width * (1 + basis.sparse)) / CELLS_A_PASS)
    if passes > MOST_PASSES:
        raise InputError(
            f"{quoted(column)} has about {clusters:,} clusters, and with this many coefficients "
            f"the limit is about {clusters * MOST_PASSES // passes:,}. Cluster by a coarser "
            "column, or use --se hc3 if nearly every row is a cluster of its own."
        )
    return passes


def _cluster_sums(
    basis: Basis, column: str, share: int, passes: int, rows: Residuals
) -> ClusterSums:
    if passes > 1:
        rows = _subset(
            rows, rows.observations.batch.frame[column].hash().to_numpy() % passes == share
        )
    return ClusterSums.of(rows.observations.batch.frame[column], _scores(basis, rows))


def _squared(model: Parametric, basis: Basis, sums: Any) -> Floats:
    """Whitening the sums first loses fewer digits, but fills in those of small clusters."""
    count, width = sums.shape
    if Basis.of(model.design, model.solution).sparse and sums.nnz < count * width / 8:
        return basis.products(sums, basis, sums)
    total, step = np.zeros((model.solution.rank,) * 2), batch_rows(width + 1)
    for start in range(0, count, step):
        whitened = basis.whitened(sums[start : start + step])
        total += whitened.T @ whitened
    return total


def clustered(model: Parametric, column: str) -> Sandwich:
    solution = model.solution
    basis = Basis.of(model.design, solution, most_cancellation=1e5)
    passes = _passes(model, column, basis)
    middle, count = np.zeros((solution.rank, solution.rank)), 0
    for share in range(passes):
        task = partial(_cluster_sums, basis, column, share, passes)
        (sums,) = model.fold(task, "Summing clusters", _batch_rows(basis, model)).regrouped().sums
        count += sums.shape[0]
        middle += _squared(model, basis, sums)
        del sums
    few = "; with so few they tend to be too small" if 1 < count < FEW_CLUSTERS else ""
    description = f"clustered by {column} ({counted(count, 'cluster')}, t on {count - 1:,} df{few})"
    sandwich = Sandwich("cluster", description, middle, count - 1)
    if count == 1:
        return _undefined(
            sandwich,
            f"Clustered errors are undefined: {column} is the same in every row used, and they "
            "are measured from the differences between clusters. Cluster by another column.",
        )
    if np.trace(middle) < 1e-18 * model.estimates.scale**2:
        return _undefined(
            sandwich,
            f"Clustered errors are undefined: the model fits each cluster of {column} on its own, "
            "which leaves no differences between clusters to measure them from. Drop the terms "
            "that tell the clusters apart, or cluster by a finer column.",
        )
    correction = count / (count - 1) * (solution.rows - 1) / max(1, solution.df_residual)
    return replace(sandwich, middle=middle * correction)

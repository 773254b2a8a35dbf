"""Standard errors that hold under unequal spread, clusters or autocorrelation.

A row's score is its whitened columns times its weight and residual. Each kind of error is a sum
of products of scores, which is the middle of the sandwich.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import InputError, quoted
from slopewise.figures import counted, listed
from slopewise.fitting.frame import batch_rows
from slopewise.fitting.residuals import Residuals
from slopewise.formula.observations import Observations
from slopewise.inference.basis import Basis
from slopewise.inference.scores import ClusterSums, DistinctCount, Windows
from slopewise.models.linear.model import LinearModel, Sandwich
from slopewise.numeric.double_double import Flags, Floats

KINDS = ("classical", "hc3", "hac")
MOST_LAGS = 10_000
CELLS_A_PASS = 1 << 22  # of cluster sums held at once; more clusters take more passes
MOST_PASSES = 64
FEW_CLUSTERS = 20


def check_errors(se: str | None, lags: int | None, cluster: str | None) -> None:
    """Refuse options that contradict each other, before any row is read."""
    kind = _kind(se)
    if cluster is not None and kind is not None:
        raise InputError(
            f"--cluster and --se {kind} are two kinds of standard error. Give one of them: "
            "clustered errors already allow for unequal spread and any pattern within a cluster."
        )
    if lags is None:
        return
    if kind != "hac":
        raise InputError("--lags belongs to --se hac. Add --se hac, or leave --lags out.")
    if isinstance(lags, bool) or not isinstance(lags, Integral) or not 0 <= lags <= MOST_LAGS:
        raise InputError(
            f"--lags must be a whole number from 0 to {MOST_LAGS:,}; it is {quoted(lags)}."
        )


def _kind(se: str | None) -> str | None:
    if se is None:
        return None
    if (kind := str(se).lower()) not in KINDS:
        raise InputError(
            f"--se takes {listed(KINDS, word='or')}, not {quoted(se)}. "
            "For clustered errors name the column with --cluster."
        )
    return kind


def with_errors(model: LinearModel, se: str | None, lags: int | None) -> LinearModel:
    """The model with these errors; clustered ones if its frame names a cluster."""
    check_errors(se, lags, model.frame.cluster)
    sandwich = None
    if model.frame.cluster is not None:
        sandwich = clustered(model, model.frame.cluster)
    elif _kind(se) == "hac":
        sandwich = hac(model, None if lags is None else int(lags))
    elif _kind(se) == "hc3":
        sandwich = hc3(model)
    if sandwich is not None and not model.solution.df_residual:
        sandwich = _undefined(sandwich, "There are no residuals to measure robust errors from.")
    return replace(model, sandwich=sandwich)


def _undefined(sandwich: Sandwich, reason: str) -> Sandwich:
    return replace(sandwich, middle=np.full_like(sandwich.middle, np.nan), reason=reason)


def _pulls(rows: Residuals) -> Floats:
    weights = rows.observations.weights
    return rows.residual if weights is None else rows.residual * weights


def _batch_rows(basis: Basis, model: LinearModel) -> int:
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
    return Residuals(Observations(whole.design, whole.batch.filter(keep), LeftOut()), rows.solution)


def _hc3_parts(basis: Basis, rows: Residuals) -> Several[Sums, Pinned]:
    free = rows.leverage < 1
    multiples = _pulls(rows) / np.where(free, 1 - rows.leverage, np.inf)
    scores = basis.rows(rows.observations.columns, multiples)
    directions = np.zeros((1, 1))
    if not free.all():
        pinned = _subset(rows, ~free)
        units = rows.solution.whiten(pinned.observations.columns) / pinned.distance[:, None] ** 0.5
        directions = units.T @ units
    numbers = np.sort(rows.observations.numbers[~free])
    return Several(
        Sums(basis.products(scores, basis, scores)),
        Pinned(len(numbers), tuple(numbers[:6].tolist()), directions),
    )


def hc3_of_free_rows(model: LinearModel) -> tuple[Sandwich, Pinned]:
    """HC3 for whatever does not depend on a row of leverage 1, and those rows."""
    basis = Basis.of(model.design, model.solution)
    task, rows = partial(_hc3_parts, basis), _batch_rows(basis, model)
    middle, pinned = model.fold(task, "Measuring robust errors", rows).parts
    description = "robust to unequal spread (HC3)"
    return Sandwich("hc3", description, middle.total, model.solution.df_residual), pinned


def hc3(model: LinearModel) -> Sandwich:
    sandwich, pinned = hc3_of_free_rows(model)
    if not pinned.count:
        return sandwich
    more = pinned.count - len(pinned.first_rows)
    rows = listed([*pinned.first_rows, *[f"{more:,} more"] * bool(more)], 7)
    subject = f"row {rows} has" if pinned.count == 1 else f"rows {rows} have"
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
    scores = basis.rows(rows.observations.columns, _pulls(rows))
    return Windows.of(scores.toarray() if basis.sparse else scores, lags)


def hac(model: LinearModel, lags: int | None = None) -> Sandwich:
    rows, order = model.solution.rows, model.frame.order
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


def _passes(model: LinearModel, column: str, basis: Basis) -> int:
    """Enough that each pass holds the sums of only so many clusters."""
    key = 5 if model.design.kinds[column] == "text" else 2  # cells, with the work of grouping
    rows, width = model.solution.rows, model.solution.rank + key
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
    observations = rows.observations
    scores = basis.rows(observations.columns, _pulls(rows))
    return ClusterSums.of(observations.batch.frame[column], scores)


def _squared(model: LinearModel, basis: Basis, sums: Any) -> Floats:
    """Whitening the sums first loses fewer digits, but fills in those of small clusters."""
    count, width = sums.shape
    if Basis.of(model.design, model.solution).sparse and sums.nnz < count * width / 8:
        return basis.products(sums, basis, sums)
    total, step = np.zeros((model.solution.rank,) * 2), batch_rows(width + 1)
    for start in range(0, count, step):
        whitened = basis.whitened(sums[start : start + step])
        total += whitened.T @ whitened
    return total


def clustered(model: LinearModel, column: str) -> Sandwich:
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
    if np.trace(middle) < 1e-18 * model.mse:
        return _undefined(
            sandwich,
            f"Clustered errors are undefined: the model fits each cluster of {column} on its own, "
            "which leaves no differences between clusters to measure them from. Drop the terms "
            "that tell the clusters apart, or cluster by a finer column.",
        )
    correction = count / (count - 1) * (solution.rows - 1) / max(1, solution.df_residual)
    return replace(sandwich, middle=middle * correction)

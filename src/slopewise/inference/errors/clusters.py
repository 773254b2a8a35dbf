"""Clustered errors, one way or two. Clusters that do not fit in memory share several passes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy

from slopewise.engine.summaries.base import Several, Sums
from slopewise.errors import InputError, quoted, spoken
from slopewise.figures import counted, listed
from slopewise.fitting.estimates import Sandwich
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.formula.observations import Observations
from slopewise.inference.basis import Basis
from slopewise.inference.errors.bias_reduction import Reduction
from slopewise.inference.errors.grouping import (
    ClusterProducts,
    ClusterRows,
    ClusterSums,
    DistinctCount,
    keys_of,
    stacked,
)
from slopewise.inference.errors.uneven import directions_in, undefined
from slopewise.numeric.double_double import Floats, Integers

CELLS_A_PASS = 1 << 22  # held at once
MOST_PASSES = 64
FEW_CLUSTERS = 20

Way = tuple[str, ...]  # the columns whose values, taken together, name a cluster


def cr1(model: Parametric) -> Sandwich:
    """The textbook form."""
    solution, ways = model.solution, _ways(model)
    basis = Basis.of(model.design, solution, most_cancellation=1e5)
    middles, counts = zip(*(_summed(model, basis, way) for way in ways), strict=True)
    scaled = [
        middle * count / max(count - 1, 1) for middle, count in zip(middles, counts, strict=True)
    ]
    middle = (
        _combined(scaled) * (solution.rows - 1) / max(1, solution.rows - model.counted_for_clusters)
    )
    fewest = min(counts)
    few = "; with so few they tend to be too small" if 1 < fewest < FEW_CLUSTERS else ""
    sandwich = _sandwich(model, counts, middle, f"CR1, t on {fewest - 1:,} df{few}")
    why = "clustering two ways gives a variance that is not positive. Use --se cr2"
    return replace(sandwich, why_blind=spoken(why)) if ways[1:] else sandwich


def cr2(model: Parametric, directions: Floats, terms: Sequence[Integers]) -> Sandwich:
    """With the degrees of freedom of each of the whitened `directions`, and of `terms` of them."""
    basis, ways = Basis.of(model.design, model.solution), _ways(model)
    plans = [_plan(model, basis, way, True) for way in ways]
    if max(plans).passes > MOST_PASSES and model.kind.se is None:
        sandwich = cr1(model)
        description = f"{sandwich.description[:-1]}; these are too many for CR2)"
        return replace(sandwich, description=description)
    found = [
        _reduced(model, *each, Reduction(basis, directions, terms))
        for each in zip(ways, plans, strict=True)
    ]
    middles = [
        own.middle * _unit(model) ** 2 * model.shrinkage(partial(_keys, way))
        for own, way in zip(found, ways, strict=True)
    ]
    counts = [way.clusters for way in found]
    sandwich = _sandwich(model, counts, _combined(middles), "CR2, with each test's own df")
    if middles[1:] and not sandwich.reason:
        # Chance can leave the combination below either way's own, or even negative.
        sandwich = replace(sandwich, floors=np.array(middles[:2]))
    sandwich = replace(
        sandwich,
        joint_gains=np.min([way.joint_gains() for way in found[:2]], axis=0),
        blind=directions_in(np.sum([way.pinned for way in found], axis=0)),
        why_blind=(
            f"that rests on one cluster of {listed(model.frame.cluster, word='or')} alone, whose "
            "residuals say nothing about it. More clusters must share in it"
        ),
    )
    known = ~sandwich.is_blind_to(directions)
    df = np.ones(len(directions))
    df[known] = np.min([way.df(known) for way in found[:2]], axis=0)
    return replace(sandwich, own_df=np.where(known, df, df[known].min(initial=max(counts))))


def _combined(middles: Sequence[Floats]) -> Floats:
    """Two ways are added, less the clusters in which they cross."""
    return middles[0] + middles[1] - middles[2] if middles[1:] else middles[0]


def _ways(model: Parametric) -> list[Way]:
    columns = model.frame.cluster
    return [*((name,) for name in columns), *([columns] if columns[1:] else [])]


def _sandwich(model: Parametric, counts: Sequence[int], middle: Floats, method: str) -> Sandwich:
    columns = model.frame.cluster
    sizes = (
        f"{counts[0]:,} and {counts[1]:,} clusters" if counts[1:] else counted(counts[0], "cluster")
    )
    description = f"clustered by {listed(columns)} ({sizes}; {method})"
    sandwich = Sandwich("cluster", description, middle, min(counts) - 1)
    if 1 in counts:
        return undefined(
            sandwich,
            f"Clustered errors are undefined: {columns[counts.index(1)]} is the same in every row "
            "used, and they are measured from the differences between clusters. Cluster by another "
            "column.",
        )
    if np.abs(middle).max(initial=0) < 1e-18 * model.estimates.scale**2:
        return undefined(
            sandwich,
            f"Clustered errors are undefined: the model fits each cluster of {listed(columns)} on "
            "its own, which leaves no differences between clusters to measure them from. Drop the "
            "terms that tell the clusters apart, or cluster by a finer column.",
        )
    return sandwich


def _keys(way: Way, rows: Residuals) -> Any:
    return keys_of(rows.observations, way)


def _distinct(way: Way, rows: Observations) -> DistinctCount:
    return DistinctCount.of(keys_of(rows, way))


class _Plan(NamedTuple):
    passes: int
    by_products: bool = False  # whether the clusters are few and long


def _plan(model: Parametric, basis: Basis, way: Way, whole_rows: bool) -> _Plan:
    """Each pass holds only so many clusters' sums, or with `whole_rows` their rows."""
    # A sparse row stores a place beside each value, and each row has its key.
    width, of_rows = model.solution.rank + 3, model.n * (basis.stored * (1 + basis.sparse) + 3)
    if of_rows <= CELLS_A_PASS:
        return _Plan(1)
    task = partial(_distinct, way)
    clusters = model.frame.fold(
        task, "Counting clusters", basis.batch_rows, model.is_complete
    ).count
    of_clusters = clusters * width * (1 + basis.sparse) * (2 * width if whole_rows else 1)
    passes = math.ceil(min(of_rows, of_clusters) / CELLS_A_PASS / (1 + whole_rows))
    if passes > MOST_PASSES and not (whole_rows and model.kind.se is None):
        coarser = "Cluster by a coarser column, or use --se hc3 if most rows are their own cluster."
        raise InputError(
            f"{listed([*map(quoted, way)])} {'have' if way[1:] else 'has'} about {clusters:,} "
            f"clusters, and this model's limit is about {clusters * MOST_PASSES // passes:,}. "
            + ("Use --se cr1." if whole_rows else coarser)
        )
    return _Plan(passes, not basis.sparse and clusters * width < basis.batch_rows)


def _in_share(
    task: Callable[[Residuals], Any], way: Way, share: int, of: int, rows: Residuals
) -> Any:
    return task(rows if of == 1 else rows.among(keys_of(rows.observations, way) % of == share))


def _shares(
    model: Parametric, basis: Basis, way: Way, passes: int, task: Callable[[Residuals], Any]
) -> Iterator[Any]:
    for share in range(passes):
        within = partial(_in_share, task, way, share, passes)
        yield model.fold(within, "Summing clusters", basis.batch_rows)


def _sums(basis: Basis, way: Way, rows: Residuals) -> ClusterSums:
    return ClusterSums.of(keys_of(rows.observations, way), basis.scores(rows))


def _summed(model: Parametric, basis: Basis, way: Way) -> tuple[Floats, int]:
    middle, count = np.zeros((model.solution.rank,) * 2), 0
    passes = _plan(model, basis, way, False).passes
    for found in _shares(model, basis, way, passes, partial(_sums, basis, way)):
        (sums,) = found.regrouped().sums
        middle, count = middle + basis.squares(sums), count + sums.shape[0]
        del found, sums
    return middle, count


def _unit(model: Parametric) -> float:
    """Residuals are taken in this, since their fourth powers could overflow."""
    return model.estimates.scale if model.estimates.scale > 0 else 1.0


def _beside(columns: Any, ends: Floats) -> Any:
    """Laid out row by row, since whole rows are then gathered."""
    if not isinstance(columns, np.ndarray):
        return scipy.sparse.hstack([columns, scipy.sparse.csr_array(ends)], format="csr")
    whole = np.empty((len(ends), columns.shape[1] + ends.shape[1]))
    return np.concatenate([columns, ends], axis=1, out=whole)


def _rows(
    basis: Basis, way: Way, units: tuple[float, float], by_products: bool, rows: Residuals
) -> Several[Any, Sums]:
    """Beside each row's columns stand its shift and its residual."""
    parts, keys = rows.as_weighted(), keys_of(rows.observations, way)
    ends = np.array([[part.shift / units[0], part.residual / units[1]] for part in parts])
    pieces = [
        _beside(basis.rows(part.columns, part.multiples), own.T)
        for part, own in zip(parts, ends, strict=True)
    ]
    keys, whole = np.tile(keys, len(parts)), stacked(pieces)
    found = ClusterProducts.of(keys, whole) if by_products else ClusterRows((keys,), (whole,), 2)
    with_shift = np.sum(ends[:, :1] * ends, axis=0)
    squares = np.append(np.sum(with_shift**2, axis=1), np.sum(ends**2, axis=(0, 2)))
    return Several(found, Sums(squares))


def _reduced(model: Parametric, way: Way, plan: _Plan, reduction: Reduction) -> Reduction:
    units = math.sqrt(model.solution.weight / model.solution.rows), _unit(model)
    basis = reduction.basis
    task = partial(_rows, basis, way, units, plan.by_products)
    for found in _shares(model, basis, way, plan.passes, task):
        reduction.add(found.parts[0].stacks(), found.parts[1].total)
        del found
    return reduction

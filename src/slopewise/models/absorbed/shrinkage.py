"""What the groups' effects take from clusters that cut across the groups.

A group's residuals add up to zero, so its parts in different clusters offset one another. If those
parts have shares s of its weight, the clusters' squared scores lose 1 − Σs² of the group's degrees
of freedom: none if it lies in one cluster, and half of all it has if it is two rows that lie apart.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from slopewise.engine.summaries.base import Several
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.inference.errors.clusters import CELLS_A_PASS
from slopewise.inference.errors.grouping import ClusterSums
from slopewise.models.absorbed.rows import Within

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # makes one key of a cluster's and a group's


def shrinkage(
    model: Parametric, sizes: Sequence[int], clusters: Callable[[Residuals], Any]
) -> float:
    """`sizes` count each factor's groups."""
    passes, lost = math.ceil(model.n / CELLS_A_PASS), np.array(sizes, float)
    for share in range(passes):
        found = model.fold(partial(_parts, clusters, share, passes), "Placing groups in clusters")
        lost -= [np.sum(own.regrouped().sums[0] ** 2) for own in found.parts]
    left = model.n - np.array(sizes)
    each = left / np.maximum(left - np.maximum(lost, 0.0), left / 2)
    # Factors that repeat one another would be counted twice.
    return min(float(each.prod()), model.n / max(model.n - model.solution.absorbed, 1))


def _parts(clusters: Callable[[Residuals], Any], share: int, of: int, rows: Residuals) -> Any:
    assert isinstance(rows, Within)
    keys, found = clusters(rows).astype(np.uint64), []
    for factor, codes in zip(rows.factors, rows.codes, strict=True):
        cells = keys + codes.astype(np.uint64) * _MIXER
        shares, own = rows.root_weights**2 / factor.totals[codes], cells % of == share
        found.append(ClusterSums.of(cells[own], shares[own, None]))
    return Several(*found)

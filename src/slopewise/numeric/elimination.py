"""Cholesky elimination in double-double, in column order, passing over aliased columns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slopewise.numeric.double_double import DoubleDouble, Flags, Floats, power_of_two_above

PANEL = 24  # columns eliminated one by one before the rest are updated through BLAS


@dataclass(frozen=True, eq=False)
class Elimination:
    combinations: DoubleDouble  # row j makes what is left of column j after the kept ones before
    remainders: DoubleDouble  # the sum of squares of what is left
    overlaps: DoubleDouble  # the cross-product of what is left with the last column
    kept: Flags


def eliminate(
    products: DoubleDouble, negligible: Callable[[int, Floats, float], bool]
) -> Elimination:
    """`negligible(column, combination, remainder)` says which columns to pass over."""
    size = len(products.high)
    scale = 1 / power_of_two_above(np.sqrt(np.abs(np.diag(products.high))))
    # Left of the diagonal, rows turn into combinations; from it onward they stay cross-products.
    work = products.scaled(np.outer(scale, scale)).copy()
    remainders, kept = DoubleDouble.zeros(size), np.zeros(size, dtype=bool)
    for start in range(0, size, PANEL):
        stop = min(start + PANEL, size)
        for j in range(start, stop):
            remainders[j] = work[j, j]
            work[j, j] = 1.0
            work[j + 1 :, j] = 0.0
            combination = work.high[j, : j + 1] * scale[: j + 1] / scale[j]
            kept[j] = not negligible(j, combination, remainders.high[j] / scale[j] ** 2)
            if kept[j] and j + 1 < stop:
                shares = work[j, j + 1 : stop] / remainders[j]
                row = work[j].copy()
                work[j + 1 : stop] = work[j + 1 : stop] - shares[:, None] * row
        pivots = start + np.flatnonzero(kept[start:stop])
        if stop < size and len(pivots):
            rows = work[pivots].copy()
            rows[:, start:stop] = rows[:, start:stop].scaled(np.tri(stop - start)[pivots - start])
            balance = power_of_two_above(np.sqrt(remainders.high[pivots]))[:, None]
            shares = (rows[:, stop:] / remainders[pivots, None]).scaled(balance)
            work[stop:] = work[stop:] - shares.T @ rows.scaled(1 / balance)
    overlaps = work[:, -1].scaled(1 / (scale * scale[-1]))
    combinations = work.scaled(np.tri(size) * np.outer(1 / scale, scale))
    return Elimination(combinations, remainders.scaled(1 / scale**2), overlaps, kept)

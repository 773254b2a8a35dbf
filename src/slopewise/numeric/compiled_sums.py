"""Compiled sums along columns and within groups, for iterated fits and for factors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import carray

from slopewise.numeric.compiled import Addressed, at_once, doubles_at, integers_at
from slopewise.numeric.double_double import DoubleDouble, Floats, Integers, two_sum


@at_once("void(f8[::1], i8[::1], f8[::1], f8[::1])")
def add_multiples(total: Floats, addresses: Any, shifts: Floats, multiples: Floats) -> None:
    """Four columns at a time, since memory serves several streams faster than one."""
    rows, last = len(total), len(addresses) - 1
    for k in range(0, last + 1, 4):
        a, b, c, d = k, min(k + 1, last), min(k + 2, last), min(k + 3, last)
        xa, xb = carray(doubles_at(addresses[a]), rows), carray(doubles_at(addresses[b]), rows)
        xc, xd = carray(doubles_at(addresses[c]), rows), carray(doubles_at(addresses[d]), rows)
        sa, sb, sc, sd = shifts[a], shifts[b], shifts[c], shifts[d]
        ma, mb = multiples[a], multiples[b] * (b > a)
        mc, md = multiples[c] * (c > b), multiples[d] * (d > c)
        for i in range(rows):
            total[i] += (
                (xa[i] - sa) * ma + (xb[i] - sb) * mb + (xc[i] - sc) * mc + (xd[i] - sd) * md
            )


@at_once("void(f8[::1], i8[::1], f8[::1], f8[::1])", fastmath={"reassoc", "contract"})
def weighted_sums(totals: Floats, addresses: Any, shifts: Floats, weights: Floats) -> None:
    """In plain doubles, and in any order."""
    for k in range(len(addresses)):
        column, shift, total = carray(doubles_at(addresses[k]), len(weights)), shifts[k], 0.0
        for row in range(len(weights)):
            total += (column[row] - shift) * weights[row]
        totals[k] = total


@at_once("void(i8, i8, i8, i8, f8[:, ::1])")
def _add_to_groups(groups: int, left: int, right: int, rows: int, sums: Floats) -> None:
    codes, a = carray(integers_at(groups), rows), carray(doubles_at(left), rows)
    b = carray(doubles_at(right), rows)
    for row in range(rows):
        code, term = np.uint64(codes[row]), a[row] * b[row] if right else a[row]
        high = sums[code, 0]
        total = high + term
        share = total - high
        sums[code, 0] = total
        sums[code, 1] += (high - (total - share)) + (term - share)


def grouped_products(groups: Integers, size: int, factors: Sequence[Floats]) -> DoubleDouble:
    """Of one factor or two. Each group must be below `size`."""
    codes, given = np.ascontiguousarray(groups, dtype=np.int64), Addressed(factors)
    sums, left = np.zeros((size, 2)), given.addresses[0]
    right = given.addresses[1] if factors[1:] else 0
    _add_to_groups(codes.ctypes.data, left, right, len(codes), sums)
    return DoubleDouble(*two_sum(sums[:, 0], sums[:, 1]))


@at_once("void(f8[::1], i8[::1], f8[::1])")
def add_levels(total: Floats, codes: Any, effects: Floats) -> None:
    for row in range(len(total)):
        total[row] += effects[np.uint64(codes[row])]

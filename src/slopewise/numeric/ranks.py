"""Ranks that ties share."""

import numpy as np

from slopewise.numeric.double_double import Floats, Integers


def mid_ranks(values: Floats) -> tuple[Floats, Floats]:
    """The distinct values, and each value's rank as a share between 0 and 1."""
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return distinct, ((np.cumsum(counts) - counts / 2) / len(places))[places]


def bands_of(values: Floats, count: int) -> Integers:
    """Each value's band among `count` of equal size. Ties stay together, and may empty a band."""
    return (mid_ranks(values)[1] * count).astype(np.intp)

"""A random sample that is the same however the rows are cut up, as it hashes their numbers."""

import math

import numpy as np

from slopewise.engine.summaries.base import Batch
from slopewise.engine.summaries.top_rows import TopRows
from slopewise.numeric.double_double import Flags, Floats, Integers


def draws(numbers: Integers, seed: int = 0) -> Floats:
    """A uniform draw in [0, 1) for each row number: that step of the SplitMix64 generator."""
    mixed = numbers.astype(np.uint64)
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    mixed += np.uint64(seed * 0xD1342543DE82EF95 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    mixed ^= mixed >> np.uint64(31)
    return (mixed >> np.uint64(11)).view(np.int64).astype(np.float64) / 2**53


def is_drawn(numbers: Integers, share: float, seed: int = 0) -> Flags:
    return draws(numbers, seed) < share


def places_drawn(numbers: Integers, size: int, seed: int = 0) -> Integers:
    """Of `size` of these rows, or all, in their order."""
    return np.sort(np.argsort(draws(numbers, seed))[-size:])


def sample_of(batch: Batch, size: int, rows: int | None = None, seed: int = 0) -> TopRows:
    """Once merged, `size` of the rows, or all if there are fewer. A smaller size gives a subset.

    `rows`, the number in the whole fold if it is known, saves copying rows that stand no chance.
    """
    # Ten standard deviations of room, so that too few rows never pass.
    share = math.inf if not rows else (size + 10 * math.sqrt(size) + 100) / rows
    return TopRows.of(batch, draws(batch.numbers, seed), size, above=1 - share)

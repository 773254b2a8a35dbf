"""Made-up tables, and models of them cut into chosen partitions, for the tests of inference."""

import numpy as np
import polars as pl
from samples import linear_cut_at


def table(rows=240, levels=4, seed=0):
    """A fan with a shared error in each firm."""
    random = np.random.default_rng(seed)
    x, z = random.uniform(1, 9, rows), random.normal(size=rows)
    g, firm = random.permutation(rows) % levels, random.integers(0, 25, rows)
    noise = random.normal(size=rows) * x / 3 + random.normal(size=25)[firm]
    return pl.DataFrame(
        {
            "y": 2 + x + 0.8 * z + g % 3 + noise,
            "x": x,
            "z": z,
            "g": [f"L{level:03}" for level in g],
            "h": random.choice(["a", "b", "c"], rows),
            "firm": [f"firm {number}" for number in firm],
            "w": random.uniform(0.5, 3, rows),
            "time": random.permutation(rows),
        }
    )


def model(formula, data, se=None, lags=None, cuts=(), **columns):
    return linear_cut_at(formula, data, cuts, se, lags, **columns)

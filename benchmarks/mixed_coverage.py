"""How often a mixed model's 95% intervals hold the truth, and its checks object to a sound one.

Groups have 2 to 10 rows. `x` varies within them, and `treated` only between them.
Usage: python benchmarks/mixed_coverage.py [RUNS]
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

import slopewise as sw

TRUTH = {"x": 0.5, "treated": 1.0}
DESIGNS = {  # the random part, and the standard deviations of slopes and of a second grouping
    "intercepts": ("(1 | g)", 0.0, 0.0),
    "slopes": ("(x | g)", 0.5, 0.0),
    "crossed": ("(1 | g) + (1 | h)", 0.0, 0.7),
}


def drawn(random, groups, of_slopes, of_others):
    """The last two rows are kept back: one of a known group, and one of a new group."""
    g = np.append(np.repeat(np.arange(groups), random.integers(2, 11, groups)), [0, groups])
    x, h = random.normal(size=len(g)), random.integers(6, size=len(g))
    levels, slopes = random.normal(size=(2, groups + 1))
    mean = levels[g] + (TRUTH["x"] + of_slopes * slopes[g]) * x + TRUTH["treated"] * (g % 2)
    mean += of_others * random.normal(size=6)[h]
    y = mean + random.normal(size=len(g))
    return pl.DataFrame({"y": y, "x": x, "treated": g % 2, "g": g, "h": h, "mean": mean})


def rates(design, groups, runs, checked=True):
    (part, *spreads), counts = DESIGNS[design], Counter()
    random = np.random.default_rng([groups, [*DESIGNS].index(design)])
    for _ in range(runs):
        table = drawn(random, groups, *spreads)
        fit = sw.fit(f"y ~ x + treated + {part}", table[:-2])
        for name, low, high in fit.terms.select("name", "low", "high").rows()[1:]:
            counts[name] += low < TRUTH[name] < high
        found = fit.predict(table[-2:])
        for name, y, low, high in zip(
            ("known", "new"), table["y"][-2:], found["low"], found["high"], strict=True
        ):
            counts[f"row of a {name} group"] += low < y < high
        counts["known mean"] += found["mean_low"][0] < table["mean"][-2] < found["mean_high"][0]
        if checked:
            counts["alarms"] += any(one.status == "problem" for one in fit.check())
    return {name: count / runs for name, count in counts.items()}


if __name__ == "__main__":
    for design in DESIGNS:
        for groups in (8, 50):
            found = rates(design, groups, int(sys.argv[1]) if sys.argv[1:] else 2000)
            print(
                f"{design}, {groups} groups:", ", ".join(f"{k} {v:.1%}" for k, v in found.items())
            )

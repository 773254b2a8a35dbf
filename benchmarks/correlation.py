"""How often `correlate` warns about r, and how quick it is beside pandas.

python benchmarks/correlation.py [warnings|speed]
"""

import sys
import time

import numpy as np
import pandas as pd

import slopewise as sw

SIZES = (10, 30, 100, 1000)
TRIALS = 400


def line(x, noise):
    return x, x + noise


def with_stray(x, y, at):
    x[0], y[0] = at
    return x, y


SOUND = {
    "unrelated, normal": lambda g, n: g.normal(size=(2, n)),
    "normal, r = 0.7": lambda g, n: line(*g.normal(size=(2, n))),
    "evenly spaced x, r = 0.95": lambda g, n: line(np.linspace(0, 10, n), g.normal(size=n)),
    "x at two levels": lambda g, n: line(np.arange(n) % 2 * 4.0, g.normal(size=n)),
    "x at three levels": lambda g, n: line(np.arange(n) % 3 * 4.0, g.normal(size=n)),
    "ratings from 1 to 5": lambda g, n: np.clip(np.round(line(*g.normal(size=(2, n)))), -2, 2) + 3,
    "skewed x (exponential)": lambda g, n: line(g.exponential(size=n), g.normal(size=n)),
    "heavy-tailed errors (t, 5 df)": lambda g, n: line(g.normal(size=n), g.standard_t(5, n)),
}
MISLEADING = {
    "a U": lambda g, n: (x := np.linspace(-2, 2, n), x**2 + g.normal(0, 0.4, n)),
    "exponential growth": lambda g, n: (x := np.linspace(0, 4, n), np.exp(x + g.normal(0, 0.1, n))),
    "saturation": lambda g, n: (x := np.linspace(0, 10, n), x / (1 + x) + g.normal(0, 0.03, n)),
    "one far row makes r": lambda g, n: with_stray(*g.normal(size=(2, n)), [3 * n**0.5] * 2),
    "one far row hides r": lambda g, n: with_stray(*line(*g.normal(size=(2, n))), [0, 6 * n**0.5]),
}


def warnings():
    print(f"Share of {TRIALS} tables with a warning\n{'rows':32}", *(f"{n:>6}" for n in SIZES))
    for name, draw in (SOUND | MISLEADING).items():
        generator, shares = np.random.default_rng(0), []
        for rows in SIZES:
            tables = (dict(zip("xy", draw(generator, rows), strict=True)) for _ in range(TRIALS))
            shares.append(np.mean([sw.correlate(t).pairs["warning"].count() for t in tables]))
        print(f"{name:32}", *(f"{share:6.1%}" for share in shares))


def seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def speed():
    """All that `correlate` gives, against Pearson's r alone from pandas, in processor time."""
    generator = np.random.default_rng(0)
    sw.correlate({"x": [1, 2, 3], "y": [1, 3, 2]})
    for rows, width, gaps in ((2_000_000, 10, 0), (500_000, 100, 0), (500_000, 100, 0.05)):
        values = generator.normal(size=(width, rows))
        values[generator.random(values.shape) < gaps] = np.nan
        table = {f"c{i}": column for i, column in enumerate(values)}
        ours, theirs = seconds(sw.correlate, table), seconds(pd.DataFrame(table).corr)
        print(
            f"{rows:>9,} x {width:<3} {gaps:3.0%} gaps: {ours:5.2f} s, pandas {theirs:5.2f} s, "
            f"ratio {ours / theirs:.2f}"
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["warnings", "speed"]:
        {"warnings": warnings, "speed": speed}[name]()

"""Nonlinear fits: how often a curve is found, whether its intervals hold, and the time.

Run `python benchmarks/curves.py`. SciPy's `curve_fit` is timed in the same run, from the true
values, which spares it any search.
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import curve_fit

import slopewise as sw
from slopewise.models.nonlinear.curves import CURVES

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from random_curves import random_curve

RUNS = 1000


def four(x, bottom, top, ec50, hill):
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def five(x, bottom, top, ec50, hill, skew):
    return bottom + (top - bottom) / (1 + (2 ** (1 / skew) - 1) * (ec50 / x) ** hill) ** skew


def saturating(x, vmax, km):
    return vmax * x / (km + x)


def growth(x, a, b, c):
    return a / (1 + np.exp(b - c * x))


DOSES, TIMES = np.geomspace(0.01, 100, 12), np.linspace(1, 80, 96)
TIMED = {
    "`michaelis-menten`, 96 rows": (saturating, [2, 1.5], DOSES, 96, "michaelis-menten"),
    "`4pl`, 96 rows": (four, [0.1, 2, 1.5, 1.2], DOSES, 96, "4pl"),
    "`5pl`, 96 rows": (five, [0.1, 2, 1.5, 1.2, 0.6], DOSES, 96, "5pl"),
    "An equation of three parameters, 96 rows": (growth, [2, 2.6, 0.07], TIMES, 96, None),
    "`4pl`, 1M rows": (four, [0.1, 2, 1.5, 1.2], np.geomspace(0.01, 100, 10**6), 10**6, "4pl"),
}


def best_time(work, repeats):
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times[1:]))


def timed(curve, values, settings, rows, name):
    x = np.resize(settings, rows)
    y = curve(x, *values) + np.random.default_rng(1).normal(0, 0.04, rows)
    table, repeats = pl.DataFrame({"x": x, "y": y}), 30 if rows < 1000 else 3

    def ours():
        if name:
            return sw.fit("y ~ x", table, curve=name)
        return sw.fit("y ~ a / (1 + exp(b - c * x))", table, method="nonlinear")

    works = ours, lambda: ours().terms, lambda: curve_fit(curve, x, y, values)
    return [best_time(work, repeats) for work in works]


def is_found(name, seed):
    table, squares = random_curve(name, seed)
    try:
        return sw.fit("y ~ x", table, curve=name).sse <= squares
    except sw.InputError:
        return False


def coverage(km, seed):
    """Of km, by the profile and by Wald, and whether a check objected; None if it was refused."""
    x = np.repeat([0.25, 0.5, 1, 2, 4, 8], 2)
    y = saturating(x, 1, km) + np.random.default_rng(seed).normal(0, 0.04, len(x))
    try:
        fit = sw.fit("y ~ x", {"x": x, "y": y}, curve="michaelis-menten")
    except sw.InputError:
        return None
    estimate, error, low, high = fit.terms["estimate", "std_error", "low", "high"].row(1)
    alarm = any(finding.status == "problem" for finding in fit.check())
    return (low or 0) < km < (high or np.inf), abs(estimate - km) < 2.2281 * error, alarm


def main():
    print("| Fit | slopewise | With profile intervals | `curve_fit` from the truth |")
    print("|---|---:|---:|---:|")
    for label, case in TIMED.items():
        print(f"| {label} | " + " | ".join(f"{ms:.3g} ms" for ms in timed(*case)) + " |")
    print(f"\n| Curve | Found, of {RUNS:,} |\n|---|---:|")
    for name in CURVES:
        print(f"| {name} | {sum(is_found(name, seed) for seed in range(RUNS)):,} |", flush=True)
    print("\n| True km | Fitted | Profile | Wald | A check objects |\n|---|---|---|---|---|")
    for km in (1, 6, 20):
        runs = [*filter(None, (coverage(km, seed) for seed in range(RUNS)))]
        print(
            f"| {km} | {len(runs):,} | " + " | ".join(f"{s:.1%}" for s in np.mean(runs, 0)) + " |"
        )


if __name__ == "__main__":
    main()

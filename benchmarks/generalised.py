"""Generalised fits of a frame in memory, beside glum, the fastest peer. Both give standard errors.

Run `python benchmarks/generalised.py`. Each time is the best of several warm runs, taken in turn.
"""

import sys
import time

import numpy as np
import polars as pl
from glum import GeneralizedLinearRegressor

import slopewise as sw

REPEATS = 3


def logistic(rows, width):
    random = np.random.default_rng(1)
    x = random.standard_normal((width, rows))
    linear = random.normal(0, width**-0.5, width) @ x - 0.5
    y = (random.random(rows) < 1 / (1 + np.exp(-linear))).astype(np.int64)
    return "binomial", pl.DataFrame({"y": y, **{f"x{at}": column for at, column in enumerate(x)}})


def poisson(rows):
    random = np.random.default_rng(2)
    x = random.standard_normal((5, rows))
    table, linear = {f"x{at}": column for at, column in enumerate(x)}, random.normal(0, 0.2, 5) @ x
    for name, levels in (("a", 100), ("b", 20)):
        codes = random.integers(levels, size=rows)
        names = [f"{name}{level:03}" for level in range(levels)]
        table[name] = pl.Series(names, dtype=pl.Enum(names)).gather(codes)
        linear += random.normal(0, 0.3, levels)[codes]
    return "poisson", pl.DataFrame({"y": random.poisson(np.exp(linear)), **table})


CASES = {
    "Logistic, 5M × 10": lambda: logistic(5_000_000, 10),
    "Logistic, 10M × 3": lambda: logistic(10_000_000, 3),
    "Logistic, 1M × 50": lambda: logistic(1_000_000, 50),
    "Logistic, 200,000 × 200": lambda: logistic(200_000, 200),
    "Logistic, 100,000 × 10": lambda: logistic(100_000, 10),
    "Logistic, 200 × 5": lambda: logistic(200, 5),
    "Poisson, 1M, 5 numbers, factors of 100 and 20": lambda: poisson(1_000_000),
}


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def compare(family, table):
    x, y = table.drop("y"), table["y"].to_numpy().astype(float)
    # Numbers alone go to glum as one array, which is its quickest form.
    x = x.to_numpy() if all(kind.is_numeric() for kind in x.dtypes) else x.to_pandas()

    def ours():
        terms = sw.fit("y ~ .", table, family=family).terms
        return terms["estimate"].to_numpy(), terms["std_error"].to_numpy()

    def theirs():
        model = GeneralizedLinearRegressor(
            family=family, alpha=0, drop_first=True, gradient_tol=1e-8
        )
        fitted, _ = timed(lambda: model.fit(x, y))
        errors = model.std_errors(x, y, robust=False, dispersion=1, expected_information=True)
        return np.append(model.intercept_, model.coef_), errors, fitted

    runs = [(timed(ours), timed(theirs)) for _ in range(REPEATS + 1)][1:]
    mine, peer = (min(run[side][0] for run in runs) for side in (0, 1))
    bare = min(run[1][1][2] for run in runs)
    (estimates, errors), (others, _, _) = (runs[0][side][1] for side in (0, 1))
    return mine, peer, bare, np.abs((estimates - others) / errors).max()


if __name__ == "__main__":
    print(
        "| Fit | slopewise, s | glum, s | Ratio | Ratio to glum with no errors | Gap, in errors |"
    )
    print("|---|---|---|---|---|---|")
    for name, make in CASES.items():
        if all(word in name for word in sys.argv[1:]):
            mine, peer, bare, gap = compare(*make())
            figures = f"{mine:.3g} | {peer:.3g} | {peer / mine:.1f} | {bare / mine:.1f} | {gap:.0e}"
            print(f"| {name} | {figures} |", flush=True)

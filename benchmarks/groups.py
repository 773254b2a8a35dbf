"""Absorbed and random effects, warm and in memory, with standard errors, beside the fastest peers.

Run `python benchmarks/groups.py [RSCRIPT]`, where RSCRIPT has R's fixest. Each time is the best of
three runs, but for the peers' on the sparse design, which are slow.
"""

import subprocess
import sys
import tempfile
import time
import warnings

import mixedlm_rs
import numpy as np
import polars as pl
import pyfixest

import slopewise as sw

REPEATS = 3
PANEL = "y ~ x0 + x1 + x2 + x3 + x4 | worker + firm"
IN_R = """
suppressMessages(library(fixest)); setFixest_nthreads(parallel::detectCores())
d <- read.csv("{path}")
fitted <- function() coeftable(feols({formula}, d, "iid", notes = FALSE))
times <- replicate({repeats}, system.time(b <<- fitted())[3])
cat(min(times), b[1, 1])
"""


def panel(random, worker, firm):
    x = random.standard_normal((5, len(worker)))
    effects = (
        random.normal(size=worker.max() + 1)[worker] + random.normal(size=firm.max() + 1)[firm]
    )
    x[0] += effects / 2
    y = np.arange(1, 6) @ x + effects + random.normal(size=len(worker))
    return pl.DataFrame(
        {"y": y, **{f"x{at}": own for at, own in enumerate(x)}, "worker": worker, "firm": firm}
    )


def well_linked():
    random = np.random.default_rng(1)
    return panel(random, *(random.integers(levels, size=5_000_000) for levels in (100_000, 1_000)))


def sparsely_linked():
    """100,000 workers for 10 years. Each year one in fifty moves, to a firm nearby on a ring."""
    random = np.random.default_rng(2)
    moves = (random.random((100_000, 10)) < 0.02) * random.integers(-5, 6, (100_000, 10))
    firm = (random.integers(10_000, size=(100_000, 1)) + moves.cumsum(axis=1)) % 10_000
    return panel(random, np.repeat(np.arange(100_000), 10), firm.ravel())


def random_slopes():
    random = np.random.default_rng(3)
    group, x = random.integers(50_000, size=1_000_000), random.normal(size=1_000_000)
    effects = random.multivariate_normal([1, 2], [[1, 0.2], [0.2, 0.4]], 50_000)[group]
    return pl.DataFrame(
        {"y": effects[:, 0] + effects[:, 1] * x + random.normal(size=len(x)), "x": x, "g": group}
    )


def timed(work, repeats=REPEATS):
    """The best time, and the first slope."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        slope = work()
        times.append(time.perf_counter() - start)
    return min(times), slope


def by_fixest(rscript, table, repeats):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.write_csv(file.name)
        code = IN_R.format(path=file.name, repeats=repeats, formula=PANEL)
        return tuple(map(float, subprocess.check_output([rscript, "-e", code]).split()))


def row(label, ours, peers):
    cells = [f"{name} {seconds / ours[0]:.1f}×" for name, (seconds, _) in peers.items()]
    apart = max((abs(slope / ours[1] - 1) for _, slope in peers.values()), default=np.nan)
    print(f"| {label} | {ours[0]:.2f} s | {', '.join(cells)} | {apart:.0e} |", flush=True)


def absorbed(label, table, rscript, repeats=REPEATS):
    frame, peers = table.to_pandas(), {}
    ours = timed(lambda: sw.fit(PANEL, table).terms["estimate"][0])
    if rscript:
        peers["fixest"] = by_fixest(rscript, table, repeats)
    options = {"vcov": "iid", "lean": True, "store_data": False, "copy_data": False}
    try:
        peers["pyfixest"] = timed(
            lambda: pyfixest.feols(PANEL, frame, **options).coef().iloc[0], repeats
        )
    except ValueError as error:
        label += f" (pyfixest: {error})"
    row(label, ours, peers)


def main(rscript=None):
    warnings.simplefilter("ignore")
    print("| Fit | slopewise | A peer takes | Slopes differ by |\n|---|---:|---|---:|")
    absorbed("5M × 5, absorbing 100,000 × 1,000", well_linked(), rscript)
    absorbed("1M × 5, 100,000 workers sparsely linking 10,000 firms", sparsely_linked(), rscript, 1)
    table = random_slopes()
    frame = table.to_pandas()
    ours = timed(lambda: sw.fit("y ~ x + (x | g)", table).terms["estimate"][1])
    theirs = timed(
        lambda: (
            mixedlm_rs.mixedlm("y ~ x", frame, groups=frame["g"], re_formula="~x")
            .fit()
            .fe_params[1]
        )
    )
    row("A random slope, 1M rows in 50,000 groups", ours, {"mixedlm-rs": theirs})


if __name__ == "__main__":
    main(*sys.argv[1:])

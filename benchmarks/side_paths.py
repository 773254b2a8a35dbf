"""Least squares one step aside from a plain fit of doubles, each beside its target.

Usage: python benchmarks/side_paths.py [small] [shapes] [files] [wide] [widest]
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from whole_process import cost, ours

FILES = """
import glob, sys, pandas as pd, statsmodels.formula.api as smf
table = pd.concat(map(pd.read_csv, sorted(glob.glob(sys.argv[1]))), ignore_index=True)
print(smf.ols("y ~ x0 + x1 + x2", table).fit().summary())
"""
COOKS = """
import sys, pandas as pd, statsmodels.api as sm
table = pd.read_csv(sys.argv[1])
fit = sm.OLS(table.pop("y"), sm.add_constant(table)).fit()
print(fit.summary(), fit.get_influence().cooks_distance[0].max())
"""


def show(work, own, theirs, peer, target):
    print(f"{work}: {own:.4g} s, {own / theirs:.2f} of {peer} (target {target})", flush=True)


def small(folder):
    import statsmodels.formula.api as smf
    from in_memory import best, table

    import slopewise as sw

    rows = table(100, 3).to_pandas().assign(g=list("abcd") * 25)
    for formula in ("y ~ x0", "y ~ x0 + x1 + x2 + g"):
        own = best(lambda formula=formula: sw.fit(formula, rows).terms, 200)
        theirs = best(lambda formula=formula: smf.ols(formula, rows).fit().bse, 200)
        show(f"100 rows of pandas, {formula}", own, theirs, "statsmodels", 0.5)
        fit, peer, new = sw.fit(formula, rows), smf.ols(formula, rows).fit(), rows[:1]
        own = best(partial(fit.predict, new), 200)
        theirs = best(lambda peer=peer, new=new: peer.get_prediction(new).summary_frame(), 200)
        show("  predicting one row", own, theirs, "statsmodels", 0.5)


def shapes(folder):
    import polars as pl
    from in_memory import best, table

    import slopewise as sw

    rows = table(2_000_000, 10).with_columns(
        pl.col("x0").exp(), w=pl.col("x1").abs() + 1, g=pl.int_range(pl.len()).shuffle(0) % 1000
    )
    plain = "y ~ " + " + ".join(f"x{k}" for k in range(10))

    def time(formula, **options):
        return best(lambda: sw.fit(formula, rows, **options).terms, 9)

    unit = time(plain)
    for work, own, target in [
        ("weights", time(plain, weights="w"), 2),
        ("a log", time(plain.replace("x0", "log(x0)")), 2),
        ("an interaction", time(plain + " + x1:x2"), 2),
        ("HC3", time(plain, se="hc3"), 5),
        ("1,000 clusters, CR1", time(plain, cluster="g", se="cr1"), 8),
        ("1,000 clusters, CR2", time(plain, cluster="g"), 8),
    ]:
        show(f"2M x 10 with {work}", own, unit, "a plain fit", target)


def written(path, rows, width, parts=1):
    """By a process of its own: a child's peak memory starts from its parent's."""
    code = (
        "from in_memory import table\n"
        f"for at, part in enumerate(table({rows}, {width}).iter_slices({rows // parts})):\n"
        f"    part.write_csv({str(path)!r}.replace('*', str(at)), float_precision=6)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parent)
    return str(path)


def files(folder):
    path = written(folder / "part-*.csv", 100_000, 3, parts=1000)
    own, theirs = ours("y ~ x0 + x1 + x2", path), cost(["-c", FILES, path], 3)
    show("1,000 small CSV files", own.seconds, theirs.seconds, "pandas and statsmodels", 1)


def wide(folder):
    path = written(folder / "wide.csv", 3000, 1000)
    own, theirs = ours("y ~ .", path), cost(["-c", COOKS, path], 3)
    show("3,000 x 1,000 with checks", own.seconds, theirs.seconds, "statsmodels", 1)


def widest(folder):
    own = ours("y ~ .", written(folder / "widest.csv", 3000, 1999), repeats=1)
    print(f"3,000 x 1,999 with checks: {own} (target 1,500 MB)")


if __name__ == "__main__":
    works = {work.__name__: work for work in (files, wide, widest, small, shapes)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or works:
            works[name](Path(scratch))

"""A least-squares fit for each of many groups, with standard errors, beside polars-ds.

Usage: python benchmarks/by_group.py [ROWS GROUPS PREDICTORS]
"""

import sys

import numpy as np
import polars_ds
from in_memory import best, table

import slopewise as sw


def ours(frame):
    return sw.fit("y ~ .", frame, by="g").terms


def theirs(frame):
    """The estimates alone. With standard errors, by lin_reg_report, it takes some times longer."""
    predictors = [name for name in frame.columns if name.startswith("x")]
    fitted = polars_ds.lin_reg(*predictors, target="y", add_bias=True)
    return frame.group_by("g").agg(fitted.alias("estimates"))


def main(rows=5_000_000, groups=100_000, width=5):
    frame = table(rows, width).with_columns(g=np.random.default_rng(1).integers(0, groups, rows))
    own = ours(frame).filter(name="x0")
    other = theirs(frame).sort("g")["estimates"].list.first()
    np.testing.assert_allclose(own["estimate"], other, rtol=1e-7)
    assert own["std_error"].min() > 0
    mine, peer = best(lambda: ours(frame), 5), best(lambda: theirs(frame), 3)
    print(f"{groups:,} groups, {rows:,} rows in no order, {width} predictors")
    print(f"slopewise {mine:.2f} s, polars-ds {peer:.2f} s: {peer / mine:.1f} times as fast")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

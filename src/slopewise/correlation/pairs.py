"""The correlations as a table with one row for each pair, and the doubts about each."""

import numpy as np
import polars as pl
import scipy

from slopewise.correlation.curves import CURVE_ROWS, curved_pairs
from slopewise.correlation.figures import Correlations, NumericTable, p_values
from slopewise.correlation.lone_rows import lone_rows
from slopewise.correlation.ranks import MOST_ROWS_TO_PERMUTE, exact_p_value
from slopewise.numeric.double_double import Floats, Integers

FALSE_ALARMS = 0.01  # for each kind of doubt, shared among all the pairs


def pairs_of(table: NumericTable, found: Correlations, level: float) -> pl.DataFrame:
    """Pairs come in the order of the columns. An undefined figure is null, and `note` says why."""
    names = pl.Series(found.names)
    pairs = x, y = np.triu_indices(len(names), 1)
    alpha = FALSE_ALARMS / len(x)
    lone = lone_rows(table, found, alpha)
    curves = curved_pairs(found.subsample(CURVE_ROWS).values, alpha / 2)
    along = np.where(curves[pairs] > 0, x, y)
    share = curves[along, x + y - along]
    rows, (rho, ranked), (low, high) = found.moments.rows, found.ranked, found.interval(level)
    hangs = lone.change[pairs] > 0
    figures = {
        "x": names.gather(x),
        "y": names.gather(y),
        "n": rows[pairs].astype(np.int64),
        "covariance": found.covariance[pairs],
        "r": found.r[pairs],
        "low": low[pairs],
        "high": high[pairs],
        "p_value": p_values(found.r[pairs], rows[pairs]),
        "spearman": rho[pairs],
        "spearman_p_value": _spearman_p_values(found, x, y),
        "spearman_n": ranked[pairs].astype(np.int64),
        "lone_row": np.where(hangs, lone.row[pairs], np.nan),
        "r_without_row": np.where(hangs, lone.without[pairs], np.nan),
        "curve_along": names.gather(along),
        "curve_share": np.where(share > 0, share, np.nan),
        "note": pl.Series(
            [_why_undefined(found, *at) for at in zip(x.tolist(), y.tolist(), strict=True)],
            dtype=pl.String,
        ),
    }
    return pl.DataFrame(figures, nan_to_null=True).with_columns(
        pl.col("lone_row").cast(pl.Int64),
        pl.when(pl.col("curve_share").is_not_null()).then("curve_along"),
    )


def _spearman_p_values(found: Correlations, x: Integers, y: Integers) -> Floats:
    """The t test fails on few rows, and gives 0 wherever the ranks agree."""
    rho, rows = (matrix[x, y] for matrix in found.ranked)
    p: Floats = np.maximum(p_values(rho, rows), 2 * np.exp(-scipy.special.gammaln(rows + 1)))
    agree = (np.abs(rho) > 1 - 1e-14) & (rows < 2000)  # with more rows, no double is that small
    for at in np.flatnonzero(~np.isnan(p) & ((rows <= MOST_ROWS_TO_PERMUTE) | agree)):
        p[at] = exact_p_value(found.sample.values[[x[at], y[at]]])
    return p


def _why_undefined(found: Correlations, i: int, j: int) -> str | None:
    rows, squares = found.moments.rows, found.moments.squares
    if rows[i, j] < 2:
        return f"r is undefined: {'only one' if rows[i, j] else 'no'} row has both values"
    for own, other in ((i, j), (j, i)):
        if not squares[own, other] > 0:
            where = " in the rows that have both values" if squares[own, own] > 0 else ""
            return f"r is undefined: {found.names[own]} is constant{where}"
    if rows[i, j] == 2:
        return "two rows always lie on a line, so the interval and p are undefined"
    if rows[i, j] == 3:
        return "the interval is undefined: it needs at least 4 rows"
    rho, ranked = found.ranked
    if np.isnan(rho[i, j]) or ranked[i, j] < 3:
        return "Spearman's test is undefined: too few rows of the sample differ in both columns"
    return None

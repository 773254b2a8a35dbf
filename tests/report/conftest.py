import datetime

import numpy as np
import polars as pl
import pytest
from samples import mixed_table

import slopewise as sw


def _table(rows=60):
    data, start = mixed_table(rows), datetime.date(2020, 1, 1)
    return data.with_columns(
        day=pl.Series([start + datetime.timedelta(days=row) for row in range(rows)]),
        twice=2 * pl.col("x"),
        whole=pl.col("x").round(),
        shop=pl.Series([f"shop {row % 200}" for row in range(rows)]),
        wide=10 ** pl.col("x"),
        same=5.0,
        far=1e9 + pl.col("x") / 1000,
        tiny=1e-60 * pl.col("y"),
        flag=pl.col("z") > 3,
        first=pl.Series(np.arange(rows) == 0),
    )


# The formula, the rows and the options of each shape of model that is drawn differently.
SHAPES = {
    "logs": ("log(wide) ~ log(tiny)", 60, {}),
    "unbounded": ("1/u ~ poly(x, 3)", 5, {}),
    "no way back": ("y/z ~ 0 + x", 60, {"weights": "w"}),
    "dates": ("y ~ day", 60, {"order": "day", "se": "hac"}),
    "groups": ("y ~ x * a", 1500, {"se": "hc3"}),
    "factors": ("y ~ a * flag", 8, {}),
    "plane": ("log(wide) ~ far + log(y)", 500, {}),
    "aliased": ("y ~ x + twice + same + whole + factor(whole) + first", 60, {}),
    "many levels": ("y ~ shop", 1500, {}),
    "intercept": ("y ~ 1", 1500, {}),
    "exact": ("twice ~ x", 1500, {}),
    "constant": ("same ~ x + z", 9, {}),
    "no freedom": ("y ~ x + z + u", 3, {}),
    "one row": ("y ~ 1", 1, {}),
}


@pytest.fixture(params=SHAPES)
def any_fit(request):
    formula, rows, options = SHAPES[request.param]
    return sw.fit(formula, _table(rows), **options)

"""What must change no finding, and fits that leave little to check."""

import json

import numpy as np
import polars as pl
import pytest
from samples import linear_cut_at, mixed_table

import slopewise as sw
from slopewise.checks.verdict import check_fit
from slopewise.remedies.advice import find_remedies


def assert_alike(mine, theirs, tolerance):
    for a, b in zip(*(getattr(one, "findings", one) for one in (mine, theirs)), strict=True):
        assert (a.status, a.rows, a.along, a.rows_used) == (b.status, b.rows, b.along, b.rows_used)
        assert (a.statistic, a.size) == pytest.approx((b.statistic, b.size), rel=tolerance)


def flawed(rows):
    table = mixed_table(rows)
    return table.with_columns(table["y"].scatter(5, 40.0), table["z"].scatter([0, 17, 18], None))


@pytest.mark.slow
@pytest.mark.parametrize("rows", [300, 30_000])
def test_partitions_change_nothing(rows):
    cuts = [0, 1, 17, 19, 19, *np.random.default_rng(0).integers(rows, size=40)]
    whole, cut = (
        linear_cut_at("y ~ x + z + a", flawed(rows), at, weights="w") for at in ([], cuts)
    )
    mine, theirs = check_fit(whole), check_fit(cut)
    assert mine.problems
    assert_alike(mine, theirs, 1e-8)
    assert [f.message for f in mine.findings] == [f.message for f in theirs.findings]
    for name in "durbin_watson", "breusch_pagan", "shapiro_wilk", "reset":
        statistics = (model.own_checks()[0][name]["statistic"] for model in (whole, cut))
        assert next(statistics) == pytest.approx(next(statistics), rel=1e-9)
    assert [(r.formula, r.options) for r in find_remedies(whole, mine).best] == [
        (r.formula, r.options) for r in find_remedies(cut, theirs).best
    ]


@pytest.mark.parametrize(("factor", "offset"), [(1e-70, 0), (1e70, 0), (1.8, 1e6)])
def test_units_change_nothing(factor, offset):
    data = flawed(300)
    other = data.with_columns(
        pl.col("y", "x") * factor + offset, pl.col("z") / factor, pl.col("w") * 9
    )
    assert_alike(*(sw.fit("y ~ x + z + a", t, weights="w").check() for t in (data, other)), 1e-6)


def test_row_order_changes_only_independence():
    data = mixed_table(300)
    mine, theirs = (list(sw.fit("y ~ x + z + a", t).check()) for t in (data, data.reverse()))
    assert [f.status for f in mine] == [f.status for f in theirs]
    assert [f.size for f in mine] == pytest.approx([f.size for f in theirs], rel=1e-8)


X = np.arange(1.0, 41)
E, Z = np.random.default_rng(1).normal(size=(2, 40))
G = list("abcd") * 10
LETTERS = {"ok": ".", "problem": "P", "unclear": "?", "skipped": "-"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("formula", "data", "statuses"),
    [
        ("y ~ x", {"x": X, "y": 2 * X + 1}, "------"),
        ("y ~ x", {"x": X, "y": 0 * X}, "------"),
        ("y ~ x", {"x": [1, 2], "y": [1, 3]}, "?????-"),
        ("y ~ 1", {"y": [1.0]}, "?????-"),
        *[("y ~ x", {"x": X[:n], "y": X[:n] + E[:n]}, "?????-") for n in (3, 4, 5, 7, 9)],
        ("y ~ 1", {"y": E}, "--...-"),
        ("y ~ x + w", {"x": X, "w": 2 * X, "y": X + E}, ".....P"),
        ("y ~ 0 + x", {"x": 0 * X, "y": E}, "--...P"),
        ("y ~ 0 + x", {"x": X, "y": 20 + X + E}, "P....-"),
        ("y ~ 0 + g", {"g": G, "y": E}, "-....-"),
        ("y ~ g", {"g": G, "y": E * (X % 4 != 1)}, "-P...-"),
        ("y ~ x + g", {"x": Z, "g": ["rare", *G[1:]], "y": Z + E}, "....?."),
        ("y ~ x + d", {"x": Z, "d": X == 4, "y": Z + E}, "....?."),
        ("y ~ x", {"x": Z, "y": X == 7}, ".--..-P"),
        ("y ~ x", {"x": X + 1.7e9, "y": 1e12 + X + E}, ".....-"),
        ("y ~ x", {"x": X, "y": X * X}, "P???.-"),
        ("y ~ x", {"x": X * 1e80, "y": (X * X + E) * 1e80}, "P....-"),
        ("y ~ x", {"x": X, "y": X + (X == 9)}, "----P-"),
        ("y ~ x", {"x": np.where(X == 9, 1e15, X), "y": X + E}, "....P-"),
        ("y ~ x", {"x": np.where(X % 15 == 9, -9876, X), "y": X + E}, "....P-"),
        ("y ~ poly(x, 8, raw=TRUE)", {"x": X + 100, "y": X + E}, "....?-"),
    ],
)
def test_a_degenerate_fit_gets_sensible_statuses(formula, data, statuses):
    fit = sw.fit(formula, data)
    assert "".join(LETTERS[finding.status] for finding in fit.check()) == statuses
    json.dumps([fit.check().to_dict(), fit.remedies().to_dict()], allow_nan=False)
    assert "nan" not in str(fit.check()).split() + str(fit.remedies()).split()


@pytest.mark.parametrize("unit", [1, 3, 7, 10])
def test_a_curve_that_fits_exactly_is_seen_as_exact_in_any_unit(public, unit):
    # The response is constant within 17 trials, which a spline in numcm tells apart.
    data = public("DAAG", "codling").with_columns(pl.col("cm") * unit)
    found = sw.fit("cm ~ dose + numcm + tot + gp + ct + dead + Cultivar", data).check()
    assert [(f.status, f.p_value) for f in found][1:3] == [("unclear", None)] * 2

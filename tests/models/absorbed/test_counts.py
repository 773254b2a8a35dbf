"""Poisson regression with absorbed effects."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import slopewise as sw

COUNT, ROW = pl.col("count"), pl.int_range(pl.len())
SOME_ZEROS = ((COUNT == 0) & (ROW % 5 == 0)).cast(pl.Float64)


def poisson(terms, table, **options):
    return sw.fit(f"count ~ {terms}", table, family="poisson", **options)


@pytest.mark.parametrize(
    ("factors", "offset", "options"),
    [
        ("g", "", {}),
        ("g + h", "", {"exposure": "time"}),
        ("g + h + k", " + offset(log(time))", {}),
        ("g + h", "", {"weights": "w"}),
    ],
)
def test_the_fit_is_that_of_dummy_columns_on_the_groups_with_events(
    panel, dummies, factors, offset, options
):
    fit = poisson(f"x + z{offset} | {factors}", panel, **options)
    table = panel.filter(COUNT.sum().over("g") > 0)
    wanted = sm.GLM(
        table["count"].to_numpy(),
        dummies(table, factors),
        sm.families.Poisson(),
        exposure=table["time"].to_numpy() if offset or "exposure" in options else None,
        var_weights=table["w"].to_numpy() if "weights" in options else None,
    ).fit(tol=1e-12)
    assert (fit.n, fit.rows_dropped) == (len(table), len(panel) - len(table))
    assert fit.df_residual == wanted.df_resid
    assert_allclose(fit.terms["estimate"], wanted.params[:2], rtol=1e-9)
    assert_allclose(fit.terms["std_error"], wanted.bse[:2], rtol=1e-5)
    assert (fit.deviance, fit.aic) == pytest.approx((wanted.deviance, wanted.aic), rel=1e-9)
    assert_allclose(fit.predict(table)["prediction"], wanted.fittedvalues, rtol=1e-6)


def test_clustered_errors_are_fixest_s(panel):
    fit = poisson("x + z | g + h", panel, se="cr1", cluster="g")
    assert fit.terms["std_error"][0] == pytest.approx(0.0838468167013, rel=1e-5)


def test_an_average_slope_is_the_coefficient_times_the_mean_count(panel):
    fit = poisson("x + z | g + h", panel, exposure="time")
    mean = panel["count"].sum() / fit.n
    assert_allclose(fit.effects()["estimate"], fit.terms["estimate"] * mean, rtol=1e-6)


@pytest.mark.parametrize("change", [COUNT * 1e-14, COUNT * 1e12, pl.col("x") + 1e6 * pl.col("h")])
def test_units_and_variation_between_groups_change_no_estimate(panel, change):
    found, wanted = (poisson("x | g + h", own) for own in (panel.with_columns(change), panel))
    assert found.estimates == pytest.approx(wanted.estimates, rel=1e-8)


@pytest.mark.parametrize(
    ("marker", "scale", "named"),
    [
        (SOME_ZEROS, 1, "of s is"),
        (SOME_ZEROS, 10**7, "of s is"),
        (SOME_ZEROS * pl.col("time") ** 4, 1, "of s is"),
        (SOME_ZEROS + 0.3 * pl.col("g"), 1, "of s is"),
        (SOME_ZEROS + pl.col("x"), 1, "of x and s are"),
    ],
)
def test_a_term_that_marks_only_zeros_is_refused_by_name(panel, marker, scale, named):
    with pytest.raises(sw.InputError, match=f"{named} infinite.*separation"):
        poisson("x + s | g + h", panel.with_columns(COUNT * scale, s=marker))


def test_a_wild_value_beside_a_zero_is_no_separation(panel):
    row = panel.with_row_index().filter(COUNT == 0, COUNT.sum().over("g") > 0)["index"][0]
    wild = panel.with_columns(x=pl.when(row == ROW).then(-1e6).otherwise("x"))
    wanted = poisson("x | g", panel.filter(row != ROW)).estimates
    assert poisson("x | g", wild).estimates == pytest.approx(wanted, rel=1e-8)


def test_rows_that_two_factors_together_drive_to_zero_are_left_out(dummies):
    """A zero bounds its effects' sum only from above, so it must lie on a cycle of such bounds."""
    random, rows = np.random.default_rng(0), 450
    g, (x, z) = np.arange(rows) // 3, random.normal(size=(2, rows))
    h = rows + np.where(random.random(rows) < 0.12, random.integers(0, 30, rows), g // 5)
    count = random.poisson(np.exp(0.4 * x + np.sin(g) - 0.7))
    ends = np.append(g, h[count > 0]), np.append(h, g[count > 0])
    graph = coo_array((np.ones(len(ends[0])), ends), (2 * rows, 2 * rows))
    parts = connected_components(graph, connection="strong")[1]
    table = pl.DataFrame({"g": g, "h": h, "x": x, "z": z, "count": count})
    fit, kept = poisson("x + z | g + h", table), table.filter(parts[g] == parts[h])
    wanted = sm.GLM(kept["count"].to_numpy(), dummies(kept, "g + h"), sm.families.Poisson()).fit()
    assert "the mean that the absorbed effects give is zero" in " ".join(str(fit.summary()).split())
    assert (fit.n, fit.df_residual) == (len(kept), wanted.df_resid)
    assert fit.deviance == pytest.approx(wanted.deviance)
    assert_allclose(fit.terms["estimate"], wanted.params[:2], rtol=1e-6)

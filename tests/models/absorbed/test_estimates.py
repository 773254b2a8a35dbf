"""Absorbed effects give what dummy columns give, and what R's fixest prints."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import slopewise as sw
from slopewise.models.absorbed import links, shrinkage

FACTORS = ["g", "g + h", "g + split", "g + h + k", "g + h:k", "g + region", "region + split + g"]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("factors", FACTORS)
def test_the_fit_is_that_of_dummy_columns(panel, dummies, factors, weights):
    fit = sw.fit(f"y ~ x + z | {factors}", panel, weights=weights)
    y, columns = panel["y"].to_numpy(), dummies(panel, factors)
    w = panel["w"].to_numpy() if weights else 1.0
    full, bare = sm.WLS(y, columns, w).fit(), sm.WLS(y, columns[:, 2:], w).fit()
    assert_allclose(fit.terms["estimate"], full.params[:2], rtol=1e-10)
    assert_allclose(fit.terms["std_error"], full.bse[:2], rtol=1e-10)
    figures = fit.to_dict()
    wanted = {
        "df_residual": full.df_resid,
        "r_squared": full.rsquared,
        "adj_r_squared": full.rsquared_adj,
        "within_r_squared": 1 - full.ssr / bare.ssr,
        "aic": full.aic + 2,  # statsmodels does not count the variance
    }
    assert {name: figures[name] for name in wanted} == pytest.approx(wanted, rel=1e-10)
    assert_allclose(fit.predict(panel)["prediction"], full.fittedvalues, atol=1e-6)


def test_rows_with_a_gap_in_a_predictor_or_a_group_are_left_out(panel, dummies):
    row = pl.int_range(pl.len())
    table = panel.with_columns(x=pl.when(row % 17 > 0).then("x"), h=pl.when(row % 13 > 0).then("h"))
    fit, whole = sw.fit("y ~ x + z | g + h", table), table.drop_nulls()
    wanted = sm.OLS(whole["y"].to_numpy(), dummies(whole, "g + h")).fit()
    assert fit.n == len(whole)
    assert_allclose(fit.terms["std_error"], wanted.bse[:2], rtol=1e-10)


def test_singletons_and_unlinked_sets_are_counted(panel):
    fit = sw.fit("y ~ x | g + split", panel, weights="w")
    lone = int((panel["g"].value_counts()["count"] == 1).sum())
    assert fit.to_dict()["absorbed"][0] == {"group": "g", "groups": 45, "singletons": lone}
    assert "3 sets that no row links" in " ".join(str(fit.summary()).split())


def test_past_the_limit_for_an_exact_rank_the_df_are_too_low_and_say_so(panel, monkeypatch):
    table = panel.with_columns(cohort=pl.col("h") - pl.col("k"))
    exact = sw.fit("y ~ x | cohort + h + k", table).to_dict()["df_residual"]
    assert exact == 400 - 1 - (11 + 8 + 4 - 3)  # the three also share a trend
    monkeypatch.setattr(links, "MOST_EXACT_LEVELS", 0)
    fit = sw.fit("y ~ x | cohort + h + k", table)
    assert fit.to_dict()["df_residual"] == exact - 1
    assert "a few too low" in " ".join(str(fit.summary()).split())


def test_experience_is_aliased_by_person_and_year_together(public):
    formula = "lwage ~ union + married + expersq + educ + exper | nr + year"
    fit = sw.fit(formula, public("wooldridge", "wagepan"), checks=False)
    assert fit.estimates["union"] == pytest.approx(0.0800018553492, rel=1e-9)  # fixest
    assert fit.estimates["educ"] is None and fit.estimates["exper"] is None
    assert "educ is aliased and undefined: it never varies within a group" in fit.undefined[0]
    assert "sum of such parts" in fit.undefined[1]


def test_a_column_that_differs_from_another_only_between_groups_names_it(panel):
    fit = sw.fit("y ~ x + v | g", panel.with_columns(v=2 * pl.col("x") + pl.col("g")))
    assert "within groups it is a combination of x" in fit.undefined[0]


@pytest.mark.parametrize(
    ("factors", "options", "reference"),
    [
        ("g + h", {"se": "hc1"}, {"cov_type": "HC1"}),
        ("g", {"se": "hc3"}, {"cov_type": "HC3"}),
        ("g + h", {"se": "hac", "lags": 3}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}),
    ],
)
def test_robust_errors_are_those_of_dummy_columns(panel, dummies, factors, options, reference):
    table = panel.filter(pl.len().over("g") > 1)
    wanted = sm.OLS(table["y"].to_numpy(), dummies(table, factors)).fit(**reference)
    fit = sw.fit(f"y ~ x + z | {factors}", table, **options)
    assert_allclose(fit.terms["std_error"], wanted.bse[:2], rtol=1e-8)


# From feols(fixef.rm = "none", ssc = ssc(G.df = "conventional")).
@pytest.mark.parametrize(
    ("factors", "cluster", "error"),
    [
        ("g + h", "g", 0.0432403053299),
        ("g + h", "region", 0.0516441733116),
        ("g + h", "site", 0.0443813419643),
        ("g + h", "g,h", 0.0493518052703),
        ("g + split", "g", 0.0442421136381),
        ("g + region:k + h", "region", 0.0496362482126),
    ],
)
def test_cr1_counts_coefficients_as_fixest_does(panel, factors, cluster, error):
    fit = sw.fit(f"y ~ x + z | {factors}", panel, se="cr1", cluster=cluster)
    assert fit.terms["std_error"][0] == pytest.approx(error, rel=1e-8)


def test_cr2_by_the_absorbed_factor_is_that_of_dummy_columns(panel):
    table = panel.filter(pl.len().over("g") > 1)
    fit, wanted = (sw.fit(f, table, cluster="g") for f in ("y ~ x | g", "y ~ x + factor(g)"))
    assert fit.terms.row(0)[1:] == pytest.approx(wanted.terms.row(1)[1:], rel=1e-8)


@pytest.mark.parametrize("options", [{"cluster": "site"}, {"se": "hac"}])
def test_errors_are_not_too_small_where_clusters_or_time_cut_across_pairs(options):
    """The noise is independent, so classical errors are right. Demeaning alone halves the rest."""
    random, rows, ratios = np.random.default_rng(4), 4000, []
    for _ in range(6):
        x, y = random.normal(size=(2, rows))
        g, site = random.permutation(rows) // 2, random.integers(0, 200, rows)
        table = {"x": x, "y": y, "g": g, "site": site}
        robust, plain = (sw.fit("y ~ x | g", table, checks=False, **o) for o in (options, {}))
        ratios.append((robust.terms["std_error"][0] / plain.terms["std_error"][0]) ** 2)
    assert np.mean(ratios) == pytest.approx(1, abs=0.17)  # three standard errors of 100 cosines


def test_that_allowance_is_the_same_in_several_passes(panel, monkeypatch):
    once = sw.fit("y ~ x | g + h", panel, cluster="site").covariance
    monkeypatch.setattr(shrinkage, "CELLS_A_PASS", 150)
    assert_allclose(sw.fit("y ~ x | g + h", panel, cluster="site").covariance, once, rtol=1e-12)


def test_tests_and_nested_models_are_those_of_dummy_columns(panel, dummies):
    wanted = sm.OLS(panel["y"].to_numpy(), dummies(panel, "g + h")).fit()
    small, large = (sw.fit(f"y ~ {terms} | g + h", panel) for terms in ("x", "x + z"))
    assert large.test("x = 1").p_value == pytest.approx(float(wanted.t_test("x1 = 1").pvalue))
    assert sw.anova(small, large).table["f"][1] == pytest.approx(wanted.tvalues[1] ** 2)

"""The textbook figures, against statsmodels, SciPy and their definitions."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from samples import mixed_table
from scipy import stats
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson

import slopewise as sw
from slopewise.checks.shapiro_wilk import shapiro_wilk
from slopewise.engine.summaries.base import Batch
from slopewise.formula.observations import Observations
from slopewise.models.linear.durbin_watson import lower_tail


def figures(test):
    return test["statistic"], test["p_value"]


@pytest.mark.parametrize("rows", [3, 4, 5, 6, 11, 12, 50, 1000, 5000])
@pytest.mark.parametrize("draw", ["normal", "exponential"])
def test_shapiro_wilk_is_scipys(rows, draw):
    values = getattr(np.random.default_rng(rows), draw)(size=rows)
    w, p_value = shapiro_wilk(values)
    # SciPy's normal scores are good to seven digits, and p magnifies the error in W.
    assert w == pytest.approx(stats.shapiro(values).statistic, rel=1e-8)
    assert p_value == pytest.approx(stats.shapiro(values).pvalue, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [90, 70_000])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x * a + z"])
def test_the_tests_are_statsmodels(formula, rows):
    data = mixed_table(rows)
    ours, peer = sw.fit(formula, data).check().classical, smf.ols(formula, data.to_pandas()).fit()
    reset = linear_reset(peer, power=3, use_f=True)
    assert ours["durbin_watson"]["statistic"] == pytest.approx(durbin_watson(peer.resid), 1e-9)
    wanted = het_breuschpagan(peer.resid, peer.model.exog)[:2]
    assert figures(ours["breusch_pagan"]) == pytest.approx(wanted, rel=1e-7)
    assert figures(ours["reset"]) == pytest.approx((reset.fvalue, reset.pvalue), rel=1e-7)
    if rows <= 5000:
        assert figures(ours["shapiro_wilk"]) == pytest.approx(stats.shapiro(peer.resid), rel=1e-5)
    else:
        assert ours["shapiro_wilk"]["note"] == "on a sample of 5,000 rows"


@pytest.mark.parametrize("formula", ["y ~ x + a", "y ~ 0 + x + z"])
def test_with_weights_they_are_of_the_weighted_residuals(formula):
    data = mixed_table().to_pandas()
    ours = sw.fit(formula, data, weights="w").check().classical
    peer = smf.wls(formula, data, weights=data.w).fit()
    wider = np.column_stack([peer.model.exog, peer.fittedvalues**2, peer.fittedvalues**3])
    reset = sm.WLS(data.y, wider, weights=data.w).fit().compare_f_test(peer)
    pagan = het_breuschpagan(peer.wresid, sm.add_constant(peer.model.exog))
    assert ours["durbin_watson"]["statistic"] == pytest.approx(durbin_watson(peer.wresid), 1e-9)
    assert figures(ours["breusch_pagan"]) == pytest.approx(pagan[:2], rel=1e-9)
    assert figures(ours["reset"]) == pytest.approx(reset[:2], rel=1e-8)


@pytest.mark.parametrize("rows", [8, 40, 300])
def test_the_durbin_watson_p_value_is_the_simulated_one(rows):
    columns = np.column_stack([np.ones(rows), np.arange(rows)])
    basis = np.linalg.qr(columns)[0]
    errors = np.random.default_rng(0).normal(size=(rows, 20_000))
    simulated = durbin_watson(errors - basis @ (basis.T @ errors))
    for share in 0.02, 0.3, 0.9:
        noise = 4 * (share * (1 - share) / 20_000) ** 0.5
        assert lower_tail(np.quantile(simulated, share), basis) == pytest.approx(share, abs=noise)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [90, 30_000])
@pytest.mark.parametrize("weights", [None, "w"])
def test_lack_of_fit_compares_with_a_mean_for_each_setting(rows, weights):
    data = mixed_table(rows).with_columns(pl.col("x").round()).to_pandas()
    ours = sw.fit("y ~ x + b", data, weights=weights).check().classical["lack_of_fit"]
    line, means = (
        smf.wls(formula, data, weights=data.w if weights else 1.0).fit()
        for formula in ("y ~ x + b", "y ~ 0 + C(x):b")
    )
    f, p_value, df = means.compare_f_test(line)
    assert figures(ours) == pytest.approx((f, p_value), rel=1e-8)
    assert ours["df"] == [df, means.df_resid]


def test_an_undefined_test_gives_the_reason():
    classical = sw.fit("y ~ b", mixed_table()).check().classical
    assert classical["reset"]["statistic"] is None
    assert classical["reset"]["note"] == "the fitted values are too few to curve"
    assert classical["lack_of_fit"]["note"] == "the model has a coefficient for each setting"
    lack = sw.fit("y ~ x", mixed_table()).check().classical["lack_of_fit"]
    assert lack["note"] == "no two rows have the same predictors"


def test_variance_inflation_is_statsmodels(public):
    data = public("datasets", "longley").drop("rownames")
    columns = data.drop("Employed").to_numpy()
    columns = sm.add_constant(columns - columns.mean(axis=0))
    ours = [term["vif"] for term in sw.fit("Employed ~ .", data).check().classical["vif"]]
    assert ours == pytest.approx([variance_inflation_factor(columns, k) for k in range(1, 7)], 1e-8)


def test_a_factors_inflation_is_fox_and_monettes_ratio_of_determinants():
    data, formula = mixed_table(), "y ~ x + a + x:a"
    columns = Observations(
        sw.fit(formula, data)._model.design, Batch(data, range(len(data)))
    ).columns.dense()[:, 1:]
    correlations = np.corrcoef(columns.T)

    def determinant(places):
        return np.linalg.det(correlations[np.ix_(places, places)])

    wanted = [
        determinant(own) * determinant(sorted({*range(5)} - {*own})) / determinant(range(5))
        for own in ([0], [1, 2], [3, 4])
    ]
    ours = sw.fit(formula, data).check().classical["vif"]
    assert [term["vif"] for term in ours] == pytest.approx(wanted, rel=1e-9)
    assert [term["df"] for term in ours] == [1, 2, 2]

"""Estimates, errors and tests of each family, against statsmodels and against figures from R."""

import math

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import outcomes_table
from scipy import optimize, stats

import slopewise as sw

TABLE = outcomes_table()
ORDER = ["Intercept", "x", "z", "g[T.b]", "g[T.c]"]
links = sm.families.links
PEERS = {
    ("yes", "binomial", "logit"): lambda: sm.families.Binomial(),
    ("yes", "binomial", "probit"): lambda: sm.families.Binomial(links.Probit()),
    ("yes", "binomial", "cloglog"): lambda: sm.families.Binomial(links.CLogLog()),
    ("count", "poisson", "log"): lambda: sm.families.Poisson(),
    ("count", "poisson", "sqrt"): lambda: sm.families.Poisson(links.Sqrt()),
    ("amount", "gamma", "log"): lambda: sm.families.Gamma(links.Log()),
    ("amount", "gamma", "identity"): lambda: sm.families.Gamma(links.Identity()),
    ("amount", "gamma", "inverse"): lambda: sm.families.Gamma(),
}
pytestmark = pytest.mark.filterwarnings("ignore:The .* link function does not respect")


def peer(formula, family, data=TABLE, fitting=None, **options):
    model = smf.glm(formula, data.to_pandas(), family=family, **options)
    return model.fit(tol=1e-13, tol_criterion="params", maxiter=500, **(fitting or {}))


def agree(ours, theirs, order=ORDER):
    assert_allclose(ours.terms["estimate"], theirs.params[order], rtol=1e-9)
    assert_allclose(ours.covariance, theirs.cov_params().loc[order, order], rtol=1e-7)


@pytest.mark.parametrize(("response", "family", "link"), PEERS)
def test_a_family_and_link_match_statsmodels(response, family, link):
    formula = f"{response} ~ x + z + g"
    ours = sw.fit(formula, TABLE, family=family, link=link)
    theirs = peer(formula, PEERS[response, family, link]())
    agree(ours, theirs)
    assert ours.deviance == pytest.approx(theirs.deviance, rel=1e-10)
    assert ours.dispersion == pytest.approx(theirs.scale, rel=1e-7)
    assert ours.to_dict()["null_deviance"] == pytest.approx(theirs.null_deviance, rel=1e-8)
    t = theirs.tvalues[ORDER].abs()
    tails = stats.t.sf(t, theirs.df_resid) if family == "gamma" else stats.norm.sf(t)
    assert_allclose(ours.terms["p_value"], 2 * tails, rtol=1e-5)
    rows = ours.rows()
    assert_allclose(rows["leverage"], theirs.get_hat_matrix_diag(observed=False), rtol=1e-6)
    assert_allclose(rows["deviance_residual"], theirs.resid_deviance, rtol=1e-6)
    assert_allclose(rows["pearson_residual"], theirs.resid_pearson, rtol=1e-6)
    assert_allclose(rows["residual"], theirs.resid_response, rtol=1e-6)
    if family != "gamma":
        assert ours.aic == pytest.approx(theirs.aic, rel=1e-10)


def test_a_two_by_two_table_gives_the_odds_ratio_and_woolfs_error():
    table = {"exposed": [1, 1, 0, 0], "ill": [1, 0, 1, 0], "people": [30, 70, 10, 90]}
    fit = sw.fit("ill ~ exposed", table, family="binomial", weights="people")
    error = math.sqrt(1 / 30 + 1 / 70 + 1 / 10 + 1 / 90)
    ratio = fit.ratios.row(1, named=True)
    assert ratio["ratio"] == pytest.approx(27 / 7, rel=1e-13)
    assert ratio["low"] == pytest.approx(27 / 7 * math.exp(-stats.norm.ppf(0.975) * error))
    said = " ".join(str(fit).split())
    assert "3.86 times the odds of ill" in said and "from 10% to 30%" in said
    risk = sw.fit("ill ~ exposed", table, family="binomial", link="log", weights="people")
    assert risk.ratios["ratio"].to_list() == pytest.approx([0.1, 3.0], rel=1e-10)


def test_trials_weighted_shares_and_single_rows_are_one_model():
    table = TABLE.with_columns(
        share=pl.col("wins") / pl.col("n"), losses=pl.col("n") - pl.col("wins")
    )
    by_trials = sw.fit("wins ~ x + z + g", table, family="binomial", trials="n")
    theirs = peer("wins + losses ~ x + z + g", sm.families.Binomial(), table)
    agree(by_trials, theirs)
    assert by_trials.aic == pytest.approx(theirs.aic, rel=1e-10)
    by_weight = sw.fit("share ~ x + z + g", table, family="binomial", weights="n")
    agree(by_weight, theirs)
    assert by_weight.aic == pytest.approx(theirs.aic, rel=1e-10)
    single = table.with_columns(at=pl.int_ranges("n")).explode("at")
    single = single.with_columns(won=pl.col("at") < pl.col("wins"))
    one_by_one = sw.fit("won ~ x + z + g", single, family="binomial")
    agree(one_by_one, theirs)
    assert by_trials.log_loss == pytest.approx(one_by_one.log_loss, rel=1e-8)


def test_a_share_with_no_trials_gets_robust_errors_and_no_aic():
    table = TABLE.with_columns(share=pl.col("wins") / pl.col("n"))
    ours = sw.fit("share ~ x", table, family="binomial")
    theirs = peer("share ~ x", sm.families.Binomial(), table)
    x, slack = theirs.model.exog, 1 - theirs.get_hat_matrix_diag()
    pulls = x * (theirs.resid_response.to_numpy() / slack)[:, None] @ theirs.cov_params().to_numpy()
    assert_allclose(ours.covariance, pulls.T @ pulls, rtol=1e-7)
    assert ours.aic is None and "share with no trials" in " ".join(ours.undefined)


def test_exposure_is_an_offset_and_a_row_with_none_is_counted_out():
    theirs = peer("count ~ x + z + g", sm.families.Poisson(), exposure=TABLE["n"])
    agree(sw.fit("count ~ x + z + g + offset(log(n))", TABLE, family="poisson"), theirs)
    empty = TABLE[:2].with_columns(n=pl.lit(0, pl.Int64), count=pl.lit(0, pl.Int64))
    table = pl.concat([empty, TABLE]).select("count", "x", "z", "g", "n")
    ours = sw.fit("count ~ .", table, family="poisson", exposure="n")
    agree(ours, theirs)
    assert ours.rows_dropped == 2 and "n is zero in 2" in " ".join(str(ours).split())
    assert ours.to_dict()["null_deviance"] == pytest.approx(theirs.null_deviance, rel=1e-8)


def test_an_offset_needs_no_flag_beside_classes():
    ours = sw.fit("answer ~ x + offset(z / 2)", TABLE)
    theirs = peer("yes ~ x", sm.families.Binomial(), offset=TABLE["z"].to_numpy() / 2)
    agree(ours, theirs, ORDER[:2])
    assert (ours.family, ours.classes) == ("binomial", ["no", "yes"])


def test_the_negative_binomial_is_the_joint_maximum():
    ours = sw.fit("spread ~ x + z + g", TABLE, family="negative-binomial")
    theirs = smf.negativebinomial("spread ~ x + z + g", TABLE.to_pandas())
    theirs = theirs.fit(method="newton", tol=1e-13, disp=False)
    assert ours.theta == pytest.approx(1 / theirs.params["alpha"], rel=1e-7)
    assert ours.aic == pytest.approx(theirs.aic, rel=1e-11)
    agree(ours, peer("spread ~ x + z + g", sm.families.NegativeBinomial(alpha=1 / ours.theta)))


def test_counts_with_no_extra_scatter_have_an_infinite_theta():
    table = {"y": [3, 4, 3, 4, 7, 8, 7, 8], "x": [0, 0, 0, 0, 1, 1, 1, 1]}
    fit = sw.fit("y ~ x", table, family="negative-binomial")
    assert fit.theta is None and "Theta is infinite" in fit.undefined[0]
    assert fit.ratios["ratio"].to_list() == pytest.approx([3.5, 15 / 7], rel=1e-12)


def test_several_classes_match_statsmodels():
    ours = sw.fit("kind ~ x + z + g", TABLE)
    coded = TABLE.with_columns(code=pl.col("kind").rank("dense") - 1).to_pandas()
    theirs = smf.mnlogit("code ~ x + z + g", coded).fit(tol=1e-13, disp=False)
    assert ours.terms["outcome"].to_list() == ["second"] * 5 + ["third"] * 5
    assert_allclose(ours.terms["estimate"], theirs.params.loc[ORDER].T.stack(), rtol=1e-9)
    assert_allclose(ours.terms["std_error"], theirs.bse.loc[ORDER].T.stack(), rtol=1e-7)
    assert ours.aic == pytest.approx(theirs.aic) and "g: b [third]" in ours.estimates
    assert_allclose(ours.predict().select("^p_.*$"), theirs.predict(), rtol=1e-8)
    groups = {"cov_type": "cluster", "cov_kwds": {"groups": coded["n"], "use_correction": False}}
    robust = theirs.model.fit(tol=1e-13, disp=False, **groups).bse.loc[ORDER].T.stack()
    count, rows = coded["n"].nunique(), 2 * len(coded)
    correction = math.sqrt(count / (count - 1) * (rows - 1) / (rows - 10))
    clustered = sw.fit("kind ~ x + z + g", TABLE, cluster="n", se="cr1")
    assert_allclose(clustered.terms["std_error"], robust * correction, rtol=1e-7)
    by_code = sw.fit("code ~ x + z + g", coded, family="multinomial")
    assert_allclose(by_code.terms["estimate"], ours.terms["estimate"])


def test_clustered_errors_match_statsmodels():
    groups = {"cov_type": "cluster", "cov_kwds": {"groups": TABLE["n"].to_numpy()}}
    theirs = peer("spread ~ x + z + g", sm.families.Poisson(), fitting=groups)
    agree(sw.fit("spread ~ x + z + g", TABLE, family="poisson", cluster="n", se="cr1"), theirs)


def test_terms_and_nested_models_are_tested_by_the_likelihood_ratio():
    def deviance(side):
        return peer(f"yes ~ {side}", sm.families.Binomial()).deviance

    fit = sw.fit("answer ~ x * g + z", TABLE, against="answer ~ x")
    whole, plain = deviance("x * g + z"), deviance("x + g + z")
    drops = [deviance("g + z") - plain, deviance("x + z") - plain, deviance("x * g") - whole]
    tests = fit.term_tests
    assert tests["df"].to_list() == [1, 2, 1, 2] and {*tests["test"]} == {"likelihood ratio"}
    assert_allclose(tests["chi_square"], [*drops, plain - whole], rtol=1e-7)
    assert_allclose(tests["p_value"], stats.chi2.sf(tests["chi_square"], tests["df"]))
    nested = sw.anova(sw.fit("answer ~ x", TABLE), fit)
    assert (nested.df, nested.chi_square) == (5, pytest.approx(deviance("x") - whole))
    assert fit.to_dict()["against"] == nested.to_dict() and "χ² =" in str(nested)


def test_under_robust_errors_nested_models_get_walds_test():
    small, large = (sw.fit(f"kind ~ {side}", TABLE, se="hc3") for side in ("x", "x + z"))
    places = [2, 5]
    values = large.terms["estimate"].to_numpy()[places]
    wanted = values @ np.linalg.solve(large.covariance[np.ix_(places, places)], values)
    assert sw.anova(small, large).chi_square == pytest.approx(wanted)
    assert large.term_tests["chi_square"][1] == pytest.approx(wanted)
    assert large.test("z [second] = 0, z [third] = 0").chi_square == pytest.approx(wanted)


@pytest.mark.parametrize(
    "other", [{"family": "negative-binomial"}, {"family": "poisson", "exposure": "n"}, {}], ids=str
)
def test_models_of_other_families_or_offsets_are_not_nested(other):
    with pytest.raises(sw.InputError, match="not nested"):
        sw.anova(
            sw.fit("count ~ x", TABLE, **other), sw.fit("count ~ x + z", TABLE, family="poisson")
        )


def test_firths_estimates_of_a_table_add_a_half_to_each_cell():
    table = {"g": ["a", "b"], "wins": [0, 7], "n": [9, 10]}
    fit = sw.fit("wins ~ 0 + g", table, family="binomial", trials="n", firth=True)
    assert fit.ratios["ratio"].to_list() == pytest.approx([0.5 / 9.5, 7.5 / 3.5], rel=1e-9)
    rates = sw.fit("wins ~ 0 + g", table, family="poisson", exposure="n", firth=True)
    assert rates.ratios["ratio"].to_list() == pytest.approx([0.5 / 9, 7.5 / 10], rel=1e-9)
    classes = sw.fit("y ~ g", {"y": [*"ppqppqr"], "g": [*"aaabbbb"]}, firth=True).predict(at="g=a")
    assert classes.select("^p_.*$").row(0) == pytest.approx((5 / 9, 3 / 9, 1 / 9), rel=1e-8)


def test_firths_estimates_maximise_jeffreys_posterior():
    x = np.column_stack([np.ones(12), np.arange(12.0), np.arange(12) % 3])
    y = np.arange(12) > 6

    def loss(b):
        p = 1 / (1 + np.exp(-x @ b))
        penalty = np.linalg.slogdet(x.T * (p * (1 - p)) @ x)[1] / 2
        return -np.log(np.where(y, p, 1 - p)).sum() - penalty

    wanted = optimize.minimize(loss, np.zeros(3), method="BFGS", jac="3-point", tol=1e-10).x
    fit = sw.fit("y ~ a + b", {"y": y, "a": x[:, 1], "b": x[:, 2]}, family="binomial", firth=True)
    assert_allclose(fit.terms["estimate"], wanted, rtol=1e-6)


def test_insurance_claims_are_a_quarter_higher_in_the_fourth_district(public):
    table = public("MASS", "Insurance")
    fit = sw.fit("Claims ~ factor(District)", table, family="poisson", exposure="Holders")
    totals = table.group_by("District").agg(pl.col("Claims", "Holders").sum()).sort("District")
    rates = (totals["Claims"] / totals["Holders"]).to_numpy()
    assert_allclose(fit.ratios["ratio"], [rates[0], *rates[1:] / rates[0]], rtol=1e-12)
    assert "1.25 times the rate of Claims" in " ".join(fit.to_dict()["meanings"])


LOG_CHANCES = {
    "logit": lambda linear, y: -np.logaddexp(0, np.where(y, -linear, linear)),
    "probit": lambda linear, y: stats.norm.logcdf(np.where(y, linear, -linear)),
    "cloglog": lambda linear, y: np.where(y, np.log(-np.expm1(-np.exp(linear))), -np.exp(linear)),
}


@pytest.mark.parametrize(("link", "wild"), [("logit", 1000), ("probit", 50), ("cloglog", 9)])
def test_a_row_far_on_the_wrong_side_counts_in_full(link, wild):
    random = np.random.default_rng(1)
    x = random.normal(size=40_000)
    y = random.random(len(x)) < np.exp(LOG_CHANCES[link](x, True))
    x[5], y[5] = wild, False
    fit = sw.fit("y ~ x", {"x": x, "y": y}, family="binomial", link=link)

    def deviance(b):
        return -2 * LOG_CHANCES[link](b[0] + b[1] * x, y).sum()

    found = np.array([*fit.estimates.values()])
    wanted = optimize.minimize(deviance, found + 0.01, jac="3-point").x
    assert fit.rows()["fitted"][5] == 1 and fit.deviance == pytest.approx(
        deviance(found), rel=1e-12
    )
    assert_allclose(found, wanted, atol=1e-6)
    assert fit.check()["influence"].rows == [6]


def test_a_coefficient_of_several_outcomes_is_named_with_one():
    fit = sw.fit("kind ~ g", TABLE)
    assert fit.test("gb [third] = 0").p_value == pytest.approx(fit.terms["p_value"][4])
    with pytest.raises(sw.InputError, match=r"gb \[second\]"):
        fit.test("gb = 0")

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import linear_cut_at, mixed_table, outcomes_table

import slopewise as sw
from slopewise.inference.effects import average_effects, every_change

DATA, OUTCOMES = mixed_table(120), outcomes_table()
FIGURES = ("estimate", "std_error")


def flat(result):
    return " ".join(str(result).split())


def combined(fit, rows):
    rows = np.array(rows, float)
    return np.array(
        [rows @ fit.terms["estimate"], np.sqrt(np.diag(rows @ fit.covariance @ rows.T))]
    ).T


def test_plain_terms_are_their_coefficients():
    fit = sw.fit("y ~ x + a + log(z + 5)", DATA, se="hc3")
    assert fit.effects()["name"].to_list() == ["x", "alo", "amid", "z"]
    assert_allclose(fit.effects()[FIGURES][:3], fit.terms[FIGURES][1:4], rtol=1e-13)
    for formula in ("y ~ 0 + a + x", "I(y / 1000 + 1e6) ~ a + x"):
        expected = sw.fit("y ~ a + x", DATA).terms[FIGURES][1:]
        assert_allclose(sw.fit(formula, DATA).effects()[FIGURES], expected, rtol=1e-9)


def test_squares_logs_and_interactions_by_their_derivatives():
    data = DATA.with_columns(w=pl.col("w") ** 12)  # some are a millionth of the range
    fit = sw.fit("y ~ x + I(x^2) + log(w) + b + x:b", data)
    x, q = data["x"].mean(), (data["b"] == "q").mean()
    rows = [[0, 1, 2 * x, 0, 0, q], [0, 0, 0, (1 / data["w"]).mean(), 0, 0], [0, 0, 0, 0, 1, x]]
    assert_allclose(fit.effects()[FIGURES], combined(fit, rows), rtol=1e-8)


def test_the_spelling_of_a_curve_and_its_origin_change_nothing():
    shifted = DATA.with_columns(x=pl.col("x") + 2000, y=pl.col("y") + 1e8)
    one = sw.fit("y ~ poly(x, 2) * b", DATA).effects()
    other = sw.fit("y ~ b * (x + I(x^2))", shifted).effects().reverse()
    assert_allclose(one[FIGURES], other[FIGURES], rtol=1e-6)


@pytest.mark.parametrize(
    ("response", "options", "peer"),
    [
        ("yes", {"family": "binomial"}, smf.logit),
        ("yes", {"family": "binomial", "link": "probit"}, smf.probit),
        ("count", {"family": "poisson"}, smf.poisson),
    ],
)
def test_links_match_statsmodels(response, options, peer):
    data = OUTCOMES.with_columns(b=pl.col("g") == "b")
    theirs = peer(f"{response} ~ b + x + z", data.to_pandas()).fit(disp=0, tol=1e-12)
    ours, margins = (
        sw.fit(f"{response} ~ b + x + z", data, **options),
        theirs.get_margeff(dummy=True),
    )
    assert_allclose(ours.effects()["estimate"], margins.margeff, rtol=1e-7)
    if "link" not in options:  # with a probit, its covariance is from the observed information
        assert_allclose(ours.effects()["std_error"], margins.margeff_se, rtol=1e-6)


def test_classes_match_statsmodels():
    data = OUTCOMES.with_columns(code=pl.col("kind").rank("dense").cast(int)).to_pandas()
    theirs = smf.mnlogit("code ~ x + z", data).fit(disp=0, tol=1e-12).get_margeff()
    ours = sw.fit("kind ~ x + z", data).effects()
    assert ours["outcome"][:3].to_list() == ["first", "second", "third"]
    assert_allclose(
        ours[FIGURES], np.array([theirs.margeff.ravel(), theirs.margeff_se.ravel()]).T, 1e-6
    )


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("log(amount) ~ x * z", {}),
        ("sqrt(amount) ~ x + z", {}),
        ("I(1 / (amount + 9)) ~ x + z", {}),
        ("amount ~ x + z", {"family": "gamma", "link": "inverse"}),
        ("count ~ x + z", {"family": "poisson", "exposure": "n"}),
        ("count ~ x + offset(x / 3)", {"family": "poisson"}),
    ],
)
def test_an_effect_is_the_mean_slope_of_the_predictions(formula, options):
    fit = sw.fit(formula, OUTCOMES, checks=False, **options)
    up, down = (
        fit.predict(OUTCOMES.with_columns(pl.col("x") + d))["prediction"] for d in (1e-4, -1e-4)
    )
    assert fit.effects()["estimate"][0] == pytest.approx((up - down).mean() / 2e-4, rel=1e-7)


def test_the_error_after_a_log_is_by_the_delta_method():
    fit, x = sw.fit("log(y) ~ x", DATA), DATA["x"].to_numpy()
    first, slope = fit.terms["estimate"]
    median = np.exp(first + slope * x)
    gradient = np.array([slope * median.mean(), np.mean(median * (1 + slope * x))])
    assert fit.effects()["std_error"][0] ** 2 == pytest.approx(gradient @ fit.covariance @ gradient)


def test_partitions_change_nothing():
    models = (linear_cut_at("log(y) ~ a * sqrt(x)", DATA, cuts) for cuts in ([], [0, 1, 50, 119]))
    assert_allclose(*(average_effects(m, every_change(m.design))[FIGURES] for m in models), 1e-8)


@pytest.mark.parametrize(
    ("formula", "words"),
    [("y ~ z + sqrt(zero)", "no finite slope"), ("y ~ z + x + twice", "aliased")],
)
def test_an_undefined_effect_says_why_and_the_others_stand(formula, words):
    effects = sw.fit(
        formula, DATA.with_columns(zero=pl.col("x") // 2, twice=2 * pl.col("x"))
    ).effects()
    assert effects["estimate"].is_null().to_list() == [False, *[True] * (effects.height - 1)]
    assert words in effects["note"][1]


def test_a_model_with_no_predictor_has_none():
    fit = sw.fit("y ~ 1", DATA, effects=True)
    assert fit.effects().is_empty() and "The model has no predictor" in flat(fit)


def test_the_summary_gives_the_average_where_a_coefficient_would_mislead():
    fit = sw.fit("y ~ x * b + z", DATA)
    slope = fit.effects()["estimate"][0]
    assert f"each extra unit of x goes with a change in the mean of y of +{slope:.3g}" in flat(fit)
    assert "Where b is p" not in flat(fit) and "Where b is p" in flat(fit.summary(full=True))
    assert "Averaged" not in flat(sw.fit("log(y) ~ log(x) + a", DATA))

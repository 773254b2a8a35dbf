"""CR2 and the cosine estimator against their definitions, written with whole n × n matrices."""

import json

import numpy as np
import polars as pl
import pytest
import scipy.linalg
import scipy.signal
import scipy.stats
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from robust_tables import model, table
from samples import outcomes_table

import slopewise as sw
from slopewise.inference.basis import Basis
from slopewise.inference.errors import bias_reduction, clusters, cosines, grouping

DATA = table(300).with_columns(y=pl.col("y") + pl.col("firm").rank("dense").sin())
HOLDING = {"cr2": {"cluster": "firm"}, "two ways": {"cluster": "firm,g"}, "hac": {"se": "hac"}}


def whole(formula, data, weighted=False):
    """The weighted columns and residuals, the roots of the weights, and (X′X)⁻¹X′."""
    frame = data.to_pandas()
    fit = smf.wls(formula, frame, weights=frame["w"] if weighted else 1.0).fit()
    x = fit.model.wexog
    return (
        x,
        np.asarray(fit.wresid),
        np.sqrt(fit.model.weights) * np.ones(len(x)),
        np.linalg.pinv(x),
    )


def power(matrix, exponent):
    sizes, vectors = np.linalg.eigh(matrix)
    return vectors * np.where(sizes > 1e-9, sizes, np.inf) ** exponent @ vectors.T


def satterthwaite(scores, covariance):
    inner = scores.T @ covariance @ scores
    return np.trace(inner) ** 2 / np.sum(inner**2)


def cr2_by_definition(x, e, shift, pulls, labels):
    same = np.equal.outer(labels, labels)
    free = np.eye(len(x)) - x @ np.linalg.pinv(x)
    adjusted = pulls @ power(free * same, -0.5)
    pairs = same & ~np.eye(len(x), dtype=bool)
    shifts = np.outer(shift, shift)
    shared = max(np.sum(np.outer(e, e) * shifts * pairs) / (np.sum(shifts**2 * pairs) or 1), 0)
    own = max(np.mean(e**2) - shared * np.mean(shift**2), 0)
    working = own * np.eye(len(x)) + shared * shifts * same
    members = np.equal.outer(labels, np.unique(labels))
    df = [satterthwaite(free @ (row[:, None] * members), working) for row in adjusted]
    return (adjusted * e) @ same @ (adjusted * e).T, np.array(df)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("formula", ["y ~ g + x * z", "y ~ 0 + g + x", "y ~ 1"])
@pytest.mark.parametrize("levels", [4, 50])
def test_cr2_and_its_df_follow_their_definitions(formula, levels, weighted):
    data = table(400, levels).with_columns(y=pl.col("y") + pl.col("firm").rank("dense").sin())
    ours = model(formula, data, cluster="firm", weights="w" if weighted else None)
    assert Basis.of(ours.design, ours.solution).sparse == (levels == 50 and "g" in formula)
    covariance, df = cr2_by_definition(*whole(formula, data, weighted), data["firm"].to_numpy())
    assert_allclose(ours.estimates.covariance, covariance, rtol=1e-7, atol=1e-12)
    assert_allclose(ours.terms["df"], df, rtol=1e-8)
    p = 2 * scipy.stats.t.sf(abs(ours.estimates.values) / np.sqrt(np.diag(covariance)), df)
    assert_allclose(ours.terms["p_value"], p, rtol=1e-7)


def test_a_combination_gets_its_own_df():
    result = sw.fit("y ~ g + x", DATA, cluster="firm").test("gL001 = gL002")
    x, e, shift, pulls = whole("y ~ g + x", DATA)
    variance, df = cr2_by_definition(x, e, shift, pulls[[1]] - pulls[[2]], DATA["firm"].to_numpy())
    assert_allclose([result.std_error**2, result.df_residual], [variance[0, 0], df[0]], rtol=1e-9)
    assert result.p_value == pytest.approx(result.restrictions["p_value"][0])


@pytest.mark.parametrize(("arms", "size"), [(4, 3), (10, 5)])
def test_a_trial_of_many_arms_has_the_df_of_hotellings_test(arms, size):
    """In a balanced trial, Pustejovsky and Tipton's df have a closed form."""
    cluster = np.arange(arms * size * 4) // 4
    y = np.random.default_rng(0).normal(size=len(cluster))
    fit = sw.fit("y ~ factor(arm)", {"y": y, "c": cluster, "arm": cluster % arms}, cluster="c")
    df = (size - 1) * arms**2 / (2 * (arms - 1)) - (arms - 1) + 1
    assert fit.to_dict()["term_tests"][0]["denominator"] == pytest.approx(df)
    assert fit.test([*fit.terms["name"][1:]]).df_residual == pytest.approx(df)


def test_a_generalised_fit_takes_cr2_of_its_working_rows():
    data = outcomes_table()
    ours = sw.fit("count ~ x + g", data, family="poisson", cluster="n")
    theirs = smf.poisson("count ~ x + C(g)", data.to_pandas()).fit(disp=0, tol=1e-12)
    root = np.sqrt(theirs.predict())
    x = (theirs.model.exog * root[:, None])[:, [0, 3, 1, 2]]
    e = (data["count"].to_numpy() - root**2) / root
    covariance, df = cr2_by_definition(x, e, root, np.linalg.pinv(x), data["n"].to_numpy())
    assert_allclose(ours.covariance, covariance, rtol=1e-6)
    assert_allclose(ours.terms["df"], df, rtol=1e-6)


def test_two_classes_get_the_same_cr2_as_a_multinomial():
    families = ("binomial", "multinomial")
    fits = (sw.fit("answer ~ x + g", outcomes_table(), family=f, cluster="n") for f in families)
    assert_allclose(*(fit.terms.select("std_error", "df") for fit in fits), rtol=1e-6)


def test_light_clusters_barely_move_the_df(monkeypatch):
    data = table(1200).with_columns(firm=pl.col("time") // 4)
    ours = model("y ~ x + z", data, cluster="firm")
    monkeypatch.setattr(bias_reduction, "MOST_HEAVY", 10)
    few = model("y ~ x + z", data, cluster="firm")
    covariance, df = cr2_by_definition(*whole("y ~ x + z", data), data["firm"].to_numpy())
    for fit in (ours, few):
        assert_allclose(fit.estimates.covariance, covariance, rtol=1e-8)
        assert_allclose(fit.terms["df"], df, rtol=0.03)


def test_the_series_for_tiny_clusters_is_exact():
    data = table(6000).with_columns(firm=pl.col("time"))
    theirs = smf.ols("y ~ x", data.to_pandas()).fit(cov_type="HC2")
    assert_allclose(
        model("y ~ x", data, cluster="firm").estimates.std_errors, theirs.bse, rtol=1e-11
    )


@pytest.mark.parametrize("levels", [4, 60])
@pytest.mark.parametrize("size", [3, 700])
def test_shortened_clusters_in_several_passes_change_nothing(monkeypatch, levels, size):
    data = table(6000, levels).with_columns(firm=pl.col("time") // size, g=pl.col("g").sort())
    data = data.with_columns(pl.col("g").shuffle(1)) if size == 3 else data
    plain = model("y ~ g + x", data, cluster="firm")
    monkeypatch.setattr(clusters, "CELLS_A_PASS", 3000)
    monkeypatch.setattr(grouping, "_CELLS_A_STACK", 500)
    ours = model("y ~ g + x", data, cluster="firm", cuts=range(100, 6000, 450))
    figures = (fit.terms.select("std_error", "df").to_numpy() for fit in (ours, plain))
    assert_allclose(*figures, rtol=1e-8)


def test_clusters_too_many_for_cr2_get_cr1_unless_it_was_asked_for(monkeypatch):
    data = table(6000).with_columns(firm=pl.col("time") // 20)
    monkeypatch.setattr(clusters, "CELLS_A_PASS", 40)
    monkeypatch.setattr(clusters, "MOST_PASSES", 50)
    assert (
        "CR1, t on 299 df; these are too many"
        in model("y ~ x", data, cluster="firm").sandwich.description
    )
    with pytest.raises(sw.InputError, match=r'limit is about.*se="cr1"'):
        model("y ~ x", data, "cr2", cluster="firm")


def test_what_rests_on_one_cluster_is_undefined_and_the_rest_stands():
    data = DATA.with_columns(treated=pl.col("firm") == "firm 3")
    fit = sw.fit("y ~ x + treated", data, cluster="firm")
    assert fit.terms["std_error"].is_null().to_list() == [False, False, True]
    assert "rests on one cluster of firm" in fit.undefined[-1] and fit.f is None
    assert fit.test("treatedTRUE").p_value is None
    ends = fit.predict(at=["x=0,treated=TRUE", "x=0,treated=FALSE"])["mean_low"]
    assert ends.is_null().to_list() == [True, False]


def test_a_slope_within_clusters_stands_beside_their_own_intercepts():
    ours = model("y ~ x + firm", DATA, cluster="firm")
    covariance, df = cr2_by_definition(*whole("y ~ x + firm", DATA), DATA["firm"].to_numpy())
    assert_allclose(ours.terms.select("std_error", "df")[1], [[covariance[-1, -1] ** 0.5, df[-1]]])
    assert ours.terms["std_error"].null_count() == ours.terms.height - 1


def test_two_ways_in_the_textbook_form_match_statsmodels():
    frame = DATA.with_columns(year=pl.col("time") % 15).to_pandas()
    groups = np.column_stack([frame["firm"].factorize()[0], frame["year"]])
    theirs = smf.ols("y ~ x + z", frame).fit(cov_type="cluster", cov_kwds={"groups": groups})
    for cluster in ("firm,year", ["firm", "year"], "firm, year"):
        fit = sw.fit("y ~ x + z", frame, cluster=cluster, se="cr1")
        assert_allclose(fit.terms["std_error"], theirs.bse, rtol=1e-9)
    assert fit.to_dict()["terms"][1]["df"] == 14


def test_two_ways_are_no_surer_than_either_and_nested_ones_are_the_coarser():
    data = DATA.with_columns(year=pl.col("time") % 15, plant=pl.col("firm") + pl.col("g"))
    errors = {
        way: sw.fit("y ~ x", data, cluster=way).terms["std_error"]
        for way in ("firm", "year", "firm,year")
    }
    assert (errors["firm,year"] >= errors["firm"] * (1 - 1e-12)).all()
    assert (errors["firm,year"] >= errors["year"] * (1 - 1e-12)).all()
    assert_allclose(sw.fit("y ~ x", data, cluster="firm,plant").terms["std_error"], errors["firm"])


def test_two_ways_beside_their_own_intercepts_are_the_largest_of_three():
    firm, year = np.divmod(np.arange(240), 12)
    data = table(240).with_columns(firm=firm, year=year)
    parts = whole("y ~ x + z + C(firm) + C(year)", data)
    one, other, both = (
        np.diag(cr2_by_definition(*parts, way)[0])[-2:] for way in (firm, year, np.arange(240))
    )
    fit = sw.fit("y ~ x + z + C(firm) + C(year)", data, cluster="firm,year")
    assert_allclose(np.diag(fit.covariance)[1:3], np.max([one, other, one + other - both], axis=0))


def test_a_reference_level_of_two_clusters_does_not_widen_the_others_predictions():
    data = DATA.with_columns(arm=pl.when(pl.col("firm") <= "firm 1").then(0).otherwise(1))
    fit = sw.fit("y ~ factor(arm)", data, cluster="firm")
    means, rows = fit.means("arm").means, fit.predict({"arm": [0, 1]})
    assert_allclose(rows["mean_high"] - rows["mean_low"], means["high"] - means["low"], rtol=0.15)


def test_an_f_on_less_than_one_df_is_undefined():
    assert sw.fit("y ~ x + z + w", DATA, cluster="h").f is None


def test_a_name_that_holds_a_comma_is_one_column():
    fit = sw.fit("y ~ x", DATA.rename({"firm": "firm, city"}), cluster="firm, city")
    assert_allclose(fit.covariance, sw.fit("y ~ x", DATA, cluster="firm").covariance)


def cosines_by_definition(x, e, pulls, stretches):
    n, terms = len(x), min(int(0.4 * len(x) ** (2 / 3)), stretches // 2)
    rho = e[1:] @ e[:-1] / (e @ e)
    correlation = scipy.linalg.toeplitz((rho + (1 + 3 * rho) / n) ** np.arange(n))
    places = np.arange(n) * stretches // n
    middles = np.bincount(places, np.arange(n) + 0.5) / np.bincount(places)
    waves = np.cos(np.pi * np.outer(middles[places] / n, range(1, terms + 1))) * np.sqrt(2 / terms)
    q = np.linalg.qr(x)[0]
    free = np.eye(n) - q @ q.T
    half = power(q.T @ (waves @ waves.T * (free @ correlation @ free)) @ q, -0.5)
    root = np.linalg.inv(half)
    pulls = (
        pulls
        @ q
        @ half
        @ power(np.linalg.inv(root @ q.T @ correlation @ q @ root), -0.5)
        @ half
        @ q.T
    )
    df = [satterthwaite(free @ (row[:, None] * waves), correlation) for row in pulls]
    return (pulls * e) @ waves @ waves.T @ (pulls * e).T, df


@pytest.mark.parametrize("stretches", [300, 37])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_cosine_estimator_follows_its_definition(monkeypatch, stretches, weighted):
    monkeypatch.setattr(cosines, "MOST_STRETCHES", stretches)
    data = DATA.with_columns(y=pl.col("y").ewm_mean(alpha=0.3), t=pl.int_range(300))
    weights, cuts = "w" if weighted else None, [1, 2, 50, 53, 299]
    ours = model("y ~ g + x + t", data, "hac", weights=weights, cuts=cuts)
    x, e, _, pulls = whole("y ~ g + x + t", data, weighted)
    covariance, df = cosines_by_definition(x, e, pulls, stretches)
    assert_allclose(ours.estimates.covariance, covariance, rtol=1e-7)
    assert_allclose(ours.terms["df"], df, rtol=1e-8)


def test_one_row_of_a_series_has_no_error_and_the_rest_stands():
    fit = sw.fit("y ~ x + strike", DATA.with_columns(strike=pl.int_range(300) == 40), se="hac")
    assert fit.terms["std_error"].is_null().to_list() == [False, False, True]
    assert "too short a run of rows" in fit.undefined[-1]


@pytest.mark.parametrize("kind", HOLDING)
def test_row_order_units_gaps_and_partitions_change_nothing(kind):
    options = {**HOLDING[kind], "order": "time"}
    gaps = pl.concat([DATA, DATA[:40].with_columns(x=None)], how="vertical_relaxed")
    other = gaps.sample(fraction=1, shuffle=True, seed=3).with_columns(
        y=pl.col("y") * 1e90, x=pl.col("x") * 1e-9 + 1e-6, w=pl.col("w") * 1e12
    )
    one = model("y ~ x + z", DATA, weights="w", **options)
    two = model("y ~ x + z", other, weights="w", cuts=[1, 2, 90, 339], **options)
    assert_allclose(*(fit.terms.select("t", "df")[1:] for fit in (one, two)), rtol=1e-7)


@pytest.mark.parametrize("kind", HOLDING)
def test_a_saved_model_keeps_each_df(kind, tmp_path):
    data = DATA.with_columns(lone=pl.int_range(300) == 7)
    fit = sw.fit("y ~ poly(x, 2) + z + lone", data, save=tmp_path / "model.json", **HOLDING[kind])
    saved = sw.load(tmp_path / "model.json")
    assert saved.terms.equals(fit.terms) and saved.term_tests.equals(fit.term_tests)
    assert saved.predict(data[:9]).equals(fit.predict(data[:9]))
    assert saved.test("z").p_value == pytest.approx(fit.terms["p_value"][3], rel=1e-9)
    assert "firm 3" not in json.dumps(json.loads((tmp_path / "model.json").read_text()))


@pytest.mark.slow
@pytest.mark.parametrize("design", ["five clusters", "two treated", "trend"])
def test_intervals_hold_where_the_textbook_forms_fail(design):
    random, runs, held = np.random.default_rng(5), 300, np.zeros(2)
    for _ in range(runs):
        if design == "trend":
            y = scipy.signal.lfilter([1], [1, -0.8], random.normal(size=150))[50:]
            data, forms = {"x": np.arange(100), "y": y}, [{"se": "hac"}, {"se": "hac", "lags": 4}]
        else:
            count = 5 if design == "five clusters" else 50
            g = np.repeat(np.arange(count), 10)
            x = random.normal(size=count)[g] if count == 5 else (g < 2) * 1.0
            data = {"x": x, "y": random.normal(size=count)[g] + random.normal(size=len(g)), "g": g}
            forms = [{"cluster": "g"}, {"cluster": "g", "se": "cr1"}]
        held += [sw.fit("y ~ x", data, **form).terms["p_value"][1] > 0.05 for form in forms]
    assert held[0] / runs > 0.92 and held[1] / runs < 0.88

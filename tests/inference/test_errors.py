from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import scipy.stats
import statsmodels.formula.api as smf
import sympy
from numpy.testing import assert_allclose
from robust_tables import model, table

import slopewise as sw
from slopewise import InputError
from slopewise.inference.basis import Basis
from slopewise.inference.errors import clusters

KINDS = {
    "hc1": {"se": "hc1"},
    "hc3": {"se": "hc3"},
    "hac": {"se": "hac", "lags": 7, "order": "time"},
    "cluster": {"cluster": "firm", "se": "cr1"},
}


def peer(formula, data, kind, weighted=False):
    frame = data.sort("time").to_pandas()
    settings = {
        "hc1": {},
        "hc3": {},
        "hac": {"maxlags": 7},
        "cluster": {"groups": frame["firm"].factorize()[0]},
    }[kind]
    regression = smf.wls(formula, frame, weights=frame["w"] if weighted else 1.0)
    return regression.fit(cov_type=kind, cov_kwds=settings, use_t=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("levels", [4, 60])
def test_errors_tests_and_intervals_match_statsmodels(kind, weighted, levels):
    data = table(400, levels)
    ours = model("y ~ g + x * z", data, weights="w" if weighted else None, **KINDS[kind])
    theirs = peer("y ~ g + x * z", data, kind, weighted)
    assert Basis.of(ours.design, ours.solution).sparse == (levels == 60)
    assert_allclose(ours.estimates.std_errors, theirs.bse, rtol=1e-9)
    assert_allclose(ours.terms["p_value"], theirs.pvalues, rtol=1e-9)
    assert_allclose(ours.terms.select("low", "high"), theirs.conf_int(), rtol=1e-9)
    if levels == 4:
        assert_allclose(ours.estimates.overall[2:4], [theirs.fvalue, theirs.f_pvalue], rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("formula", ["y ~ 0 + g + x", "y ~ g + g:x"])
def test_long_factors_without_an_intercept_or_with_slopes(kind, formula):
    data = table(600, 40)
    ours = model(formula, data, **KINDS[kind])
    assert_allclose(ours.estimates.std_errors, peer(formula, data, kind).bse, rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("levels", [4, 60])
def test_partitions_shorter_than_the_lag_change_nothing(kind, levels):
    data = table(400, levels).with_columns(z=pl.when(pl.col("time") > 3).then("z"))
    whole = model("y ~ g + x + z", data, **KINDS[kind])
    cut = model("y ~ g + x + z", data, cuts=[1, 3, 6, 8, 9, 100, 107, 115, 398], **KINDS[kind])
    assert_allclose(cut.estimates.std_errors, whole.estimates.std_errors, rtol=1e-11)


@pytest.mark.parametrize("kind", KINDS)
def test_gaps_zero_weights_and_aliased_terms_are_as_if_absent(kind):
    data = table().with_columns(
        x=pl.when(pl.col("time") % 11 > 0).then("x"),
        w=pl.when(pl.col("firm") != "firm 3").then("w").otherwise(0.0),
    )
    ours = model("y ~ x + I(2*x) + z", data, weights="w", **KINDS[kind])
    theirs = peer("y ~ x + z", data.drop_nulls().filter(pl.col("w") > 0), kind, weighted=True)
    assert_allclose(ours.terms["p_value"].drop_nulls(), theirs.pvalues, rtol=1e-9)


def test_a_row_with_no_cluster_is_left_out_and_counted():
    data = table().with_columns(firm=pl.when(pl.col("time") > 4).then("firm"))
    ours = model("y ~ x", data, "cr1", cluster="firm")
    assert ours.left_out.gaps == {"firm": 5}
    assert_allclose(
        ours.estimates.std_errors, peer("y ~ x", data.drop_nulls(), "cluster").bse, rtol=1e-9
    )


@pytest.mark.parametrize("kind", KINDS)
def test_an_ill_conditioned_design_keeps_its_digits(kind):
    rows = 24
    x = [10**5 + step for step in range(rows)]
    y = [(step * step * 7) % 13 for step in range(rows)]
    design = sympy.Matrix([[value**power for power in range(4)] for value in x])
    shares = (design.T * design).inv() * design.T
    hat = design * shares
    residuals = sympy.Matrix(y) - hat * sympy.Matrix(y)
    together = {
        "hc1": lambda i, j: int(i == j) * Fraction(24, 20),
        "hc3": lambda i, j: int(i == j) / (1 - hat[i, i]) ** 2,
        "hac": lambda i, j: max(0, 1 - Fraction(abs(i - j), 8)),
        "cluster": lambda i, j: (i % 6 == j % 6) * Fraction(6, 5) * Fraction(23, 20),
    }[kind]
    middle = sympy.Matrix(
        rows, rows, lambda i, j: together(int(i), int(j)) * residuals[i] * residuals[j]
    )
    exact = [float(value) ** 0.5 for value in (shares * middle * shares.T).diagonal()]
    data = {"x": x, "y": y, "time": x, "firm": [step % 6 for step in range(rows)]}
    ours = model("y ~ x + I(x^2) + I(x^3)", data, **KINDS[kind])
    assert_allclose(ours.estimates.std_errors, exact, rtol=1e-10)


@pytest.mark.parametrize("levels", [4, 60])
def test_clusters_past_the_memory_of_one_pass_take_several(monkeypatch, levels):
    data = table(6000, levels).with_columns(firm=pl.col("time") // 3)
    monkeypatch.setattr(clusters, "CELLS_A_PASS", 4000)
    ours = model("y ~ g + x", data, "cr1", cluster="firm", cuts=[1000, 2000, 2500])
    assert ours.estimates.df == 1999
    assert_allclose(ours.estimates.std_errors, peer("y ~ g + x", data, "cluster").bse, rtol=1e-9)
    monkeypatch.setattr(clusters, "CELLS_A_PASS", 100)
    with pytest.raises(InputError, match=r"'firm' has about [12],\d\d\d clusters.*limit"):
        model("y ~ g + x", data, "cr1", cluster="firm")


def test_no_lags_gives_whites_errors():
    theirs = smf.ols("y ~ x", table().to_pandas()).fit(cov_type="HC0")
    assert_allclose(
        model("y ~ x", table(), "hac", 0, cuts=[9]).estimates.std_errors, theirs.bse, rtol=1e-9
    )


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + lone", {"se": "hc3"}, "row 8 has leverage 1"),
        ("y ~ x", {"cluster": "same"}, "same is the same in every row"),
        ("y ~ g", {"cluster": "g"}, "fits each cluster of g on its own"),
    ],
)
def test_undefined_errors_come_with_the_reason(formula, options, words):
    ours = model(formula, table().with_columns(lone=np.arange(240) == 7, same=1), **options)
    assert ours.terms["estimate"].null_count() == 0
    assert ours.terms["std_error"].is_null().all() and ours.terms["p_value"].is_null().all()
    assert np.isnan(ours.statistics().f)
    assert words in ours.undefined()[0]


@pytest.mark.parametrize("kind", KINDS)
def test_no_residual_degrees_of_freedom(kind):
    assert (
        model("y ~ x", table(2), **{**KINDS[kind], "lags": None}).terms["std_error"].is_null().all()
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"se": "hc9"}, "classical, hc1, hc3, cr1, cr2 or hac"),
        ({"se": "cr1"}, "Name the column with cluster="),
        ({"cluster": "firm,g,time"}, "one column or two"),
        ({"cluster": "firm,frim"}, "frim"),
        ({"lags": 3}, 'Add se="hac"'),
        ({"se": "hc3", "lags": 3}, 'Add se="hac"'),
        ({"se": "hc3", "cluster": "firm"}, "Give one of them"),
        ({"se": "hac", "lags": -1}, "from 0 to 10,000"),
        ({"se": "hac", "lags": 2.5}, "whole number"),
        ({"se": "hac", "lags": 10**9}, "from 0 to 10,000"),
        ({"se": "hac", "lags": 240}, "240 rows"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(InputError, match=words):
        model("y ~ x", table(), **options)


def test_an_error_that_is_only_rounding_is_undefined():
    panel = table(240, 6).sort("g").with_columns(x=pl.int_range(240) % 40)
    ours = model("y ~ x + g", panel, "cr1", cluster="g")
    assert ours.terms["p_value"].is_null().to_list() == [False, False, *[True] * 5]
    assert "g: L001" in ours.undefined()[-1]


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_keeps_its_errors_in_intervals_and_tests(kind, tmp_path):
    data = table()
    sw.fit("y ~ g + x", data, weights="w", save=tmp_path / "model.json", **KINDS[kind])
    saved, theirs = sw.load(tmp_path / "model.json"), peer("y ~ g + x", data, kind, weighted=True)
    means = theirs.get_prediction(data[:9].to_pandas(), weights=1.0)
    margin = scipy.stats.t.ppf(0.975, 24 if kind == "cluster" else 235) * means.se_mean
    assert_allclose(saved.predict(data[:9])["mean_high"], means.predicted_mean + margin, rtol=1e-9)
    joint = theirs.f_test(np.eye(5)[1:4]).pvalue
    assert saved.term_tests["p_value"][0] == pytest.approx(joint, rel=1e-9)
    assert saved.test("gL001, gL002, gL003").p_value == pytest.approx(joint, rel=1e-9)

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
import sympy
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from robust_tables import model, table
from statsmodels.stats.anova import anova_lm

from slopewise import InputError
from slopewise.api.hypotheses import HypothesisTest
from slopewise.inference.hypotheses import term_tests

DATA = table()
MODEL = model("y ~ g + x + z", DATA)


def sse_and_rank(formula, data):
    peer = smf.ols(formula, data.to_pandas())
    estimates, _, rank, _ = np.linalg.lstsq(peer.exog, peer.endog)
    return np.sum((peer.endog - peer.exog @ estimates) ** 2), rank


@pytest.mark.parametrize("formula", ["y ~ g + x + z", "y ~ g * h * x + z", "y ~ 0 + x + z"])
@pytest.mark.parametrize(("se", "weights"), [(None, None), (None, "w"), ("hc3", None)])
def test_type_two_matches_statsmodels(formula, se, weights):
    ours = term_tests(model(formula, DATA, se, weights=weights))
    fit = smf.wls(formula, DATA.to_pandas(), weights=DATA["w"].to_numpy() if weights else 1.0).fit()
    theirs = anova_lm(fit, typ=2, robust=se).loc[ours["term"].to_list()]
    assert_allclose(ours.select("df", "f", "p_value"), theirs[["df", "F", "PR(>F)"]], rtol=1e-9)
    if se is None:
        assert_allclose(ours["sum_sq"], theirs["sum_sq"], rtol=1e-9)


@pytest.mark.parametrize(
    "terms",
    [
        ["g", "h", "g:h"],  # with an empty cell
        ["x", "z", "total", "h"],
        ["region", "g", "x"],
        ["g", "region", "constant", "x", "region:x"],
    ],
)
def test_type_two_with_aliased_terms_is_the_drop_in_the_sum_of_squares(terms):
    data = DATA.filter((pl.col("g") != "L001") | (pl.col("h") != "a")).with_columns(
        total=pl.col("x") + 3 * pl.col("z"), region=pl.col("g") > "L001", constant=7.0
    )
    ours = term_tests(model("y ~ " + " + ".join(terms), data))
    for term, df, squares, f, *_ in ours.rows():
        others = [other for other in terms if not set(term.split(":")) <= set(other.split(":"))]
        without, including = (
            sse_and_rank("y ~ " + " + ".join(held), data) for held in (others, [*others, term])
        )
        assert df == including[1] - without[1]
        if df:
            assert squares == pytest.approx(without[0] - including[0], rel=1e-9)
        else:
            assert f is None


def test_type_two_keeps_its_digits_for_raw_powers():
    x, z = list(range(1000, 1030)), [(step * 5) % 7 for step in range(30)]
    y = sympy.Matrix([(step * step * 7) % 13 for step in range(30)])

    def sse(degree):
        design = sympy.Matrix(
            [[*(a**k for k in range(degree + 1)), b] for a, b in zip(x, z, strict=True)]
        )
        return (y.T * y - y.T * design * (design.T * design).solve(design.T * y))[0]

    data = {"x": x, "z": z, "y": [int(value) for value in y]}
    tests = term_tests(model("y ~ poly(x, 5, raw=TRUE) + z", data))
    assert tests["sum_sq"][0] == pytest.approx(float(sse(0) - sse(5)), rel=1e-10)


@pytest.mark.parametrize(
    ("text", "matrix", "targets"),
    [
        ("x = z", [[0, 0, 0, 0, 1, -1]], [0]),
        ("z", [[0, 0, 0, 0, 0, 1]], [0]),
        ("1 == x", [[0, 0, 0, 0, 1, 0]], [1]),
        ("2x − z/4 + 1 = 3*(gL001 - .5)", [[0, -3, 0, 0, 2, -0.25]], [-2.5]),
        ("(Intercept) + 5 * `x` = 7; Z = 1e0", [[1, 0, 0, 0, 5, 0], [0, 0, 0, 0, 0, 1]], [7, 1]),
        ("gL001 = gL002 = gL003", [[0, 1, -1, 0, 0, 0], [0, 0, 1, -1, 0, 0]], [0, 0]),
        (["x = 1, z = 1", "x = z"], [[0, 0, 0, 0, 1, 0], [0, 0, 0, 0, 0, 1]], [1, 1]),
    ],
)
@pytest.mark.parametrize("cluster", [None, "firm"])
def test_restrictions_match_statsmodels(text, matrix, targets, cluster):
    ours = HypothesisTest(model("y ~ g + x + z", DATA, cluster and "cr1", cluster=cluster), text)
    groups = {"groups": DATA["firm"].rank("dense").to_numpy().astype(int)}
    errors = {"cov_type": "cluster", "cov_kwds": groups} if cluster else {}
    fit = smf.ols("y ~ g + x + z", DATA.to_pandas()).fit(use_t=True, **errors)
    hypothesis = (np.array(matrix), np.array(targets))
    joint, each = fit.f_test(hypothesis), fit.t_test(hypothesis)
    assert (ours.df, ours.df_residual) == (joint.df_num, joint.df_denom)
    assert_allclose([ours.f, ours.p_value], [joint.fvalue, joint.pvalue], rtol=1e-9)
    assert_allclose(ours.restrictions["t"], each.tvalue.ravel(), rtol=1e-9)
    assert_allclose(ours.restrictions.select("low", "high"), each.conf_int(), rtol=1e-9)
    assert json.loads(json.dumps(ours.to_dict(), allow_nan=False))["f"] == ours.f


def test_every_printed_name_can_be_tested_bare_or_in_backticks():
    levels = ["A-2", "A", "a, b", "a = b", "<5 g", "Very Good", "Very", "B+", "(0,1]", "(none)"]
    data = DATA.rename({"z": "dose (mg)"}).with_columns(k=np.resize(levels, 240))
    ours = model("y ~ k * `dose (mg)` + poly(x, 2) + I(w - 1) + log(w)", data)
    for name, t in ours.terms.select("name", "t").rows():
        for text in (f"{name} = 0", f"2*{name}", "`{}`=0".format(name.replace("`", ""))):
            assert HypothesisTest(ours, text).t == pytest.approx(t, rel=1e-9), text
    found = HypothesisTest(ours, "kA - 2 = 0, kA-2 = 0, poly(x,2)1 = I(w-1)").restrictions
    assert found["combination"].to_list() == ["kA", "kA-2", "poly(x, 2)1 - I(w - 1)"]


def test_only_what_the_data_determine_can_be_tested():
    data = DATA.with_columns(total=pl.col("x") + pl.col("z"), five=5.0)
    aliased, plain = model("y ~ x + z + total + five", data), model("y ~ x + z", data)
    for text, same in [
        ("x = z", "x = z"),
        ("x + total = 1", "x = 1"),
        ("Intercept + 5*five = 2", "Intercept = 2"),
    ]:
        assert HypothesisTest(aliased, text).f == pytest.approx(HypothesisTest(plain, same).f)
    for text in ("x = 1", "total"):
        with pytest.raises(InputError, match="x, z and total are collinear"):
            HypothesisTest(aliased, text)
    with pytest.raises(InputError, match="Refit without five"):
        HypothesisTest(aliased, "(Intercept) = 2")


def test_more_restrictions_than_clusters_have_no_f():
    result = HypothesisTest(model("y ~ g + x", DATA, cluster="h"), "gL001 = gL002 = gL003 = 0")
    assert result.f is None and result.p_value is None
    assert "too few clusters" in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "Expected a coefficient"),
        ("x =", "Expected a coefficient"),
        ("x = zz", "'zz' is not one of the coefficients. Did you mean z"),
        ("g = 0", "a term whose coefficients are gL001, gL002 and gL003"),
        ("gL000 = gL001", "reference level"),
        ("x * z = 0", "must be linear"),
        ("x / z = 2", "must be linear"),
        ("x / 0 = 2", "divides by zero"),
        ("x > z", "equalities"),
        ("x = x", "says nothing"),
        ("x = 1, z = 2, x = z", "contradicts"),
        ("x = 1e999", "too large"),
        ("x = 1e300 * 1e300", "between 1e-100 and 1e100"),
        ("(" * 99 + "x", "nests more than"),
        ("x+" * 30_000, "limit is 50,000"),
        ("print('x')", "not one of the coefficients"),
        (3, "A hypothesis is text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(text, words):
    with pytest.raises(InputError, match=words):
        HypothesisTest(MODEL, text)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"xz+-*/=,()` 02.e:", "gL001", "1e-99"]), max_size=10))
def test_any_text_gives_a_test_or_a_message(pieces):
    try:
        assert 0 <= HypothesisTest(MODEL, "".join(pieces)).p_value <= 1
    except InputError as error:
        assert str(error)

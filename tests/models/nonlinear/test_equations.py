"""The user's own equation, against SciPy and against answers that are known."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import slopewise as sw
from slopewise.formula.arithmetic import ELEMENTWISE
from slopewise.formula.grammar import parse_expression
from slopewise.models.nonlinear.equation import Equation
from slopewise.numeric.double_double import DoubleDouble

SATURATING = "y ~ top * x / (k + x)"


def saturating(x, top, k):
    return top * x / (k + x)


def table(rows=24, seed=1, noise=0.15):
    random = np.random.default_rng(seed)
    x = np.resize([0.1, 0.3, 0.7, 1.5, 3, 6], rows)
    y = saturating(x, 3, 1.2) + random.normal(0, noise, rows)
    return pl.DataFrame(
        {"x": x, "y": y, "w": random.uniform(0.5, 2, rows), "g": np.resize([*"ab"], rows)}
    )


def fit(formula=SATURATING, data=None, **options):
    return sw.fit(formula, table() if data is None else data, method="nonlinear", **options)


def by_scipy(data, weights=None, **options):
    x, y = data["x"].to_numpy(), data["y"].to_numpy()
    root = np.ones(len(x)) if weights is None else np.sqrt(weights)
    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "jac": "cs"}
    return optimize.least_squares(
        lambda b: root * (saturating(x, *b) - y), [2, 1], **tight, **options
    )


@pytest.mark.parametrize("weights", [None, "w"])
def test_estimates_errors_and_bands_are_scipys(weights):
    data = table()
    ours, theirs = fit(weights=weights), by_scipy(data, weights and data["w"].to_numpy())
    variance = 2 * theirs.cost / 22
    covariance = variance * np.linalg.inv(theirs.jac.T @ theirs.jac)
    assert_allclose([*ours.estimates.values()], theirs.x, rtol=1e-7)
    assert_allclose(ours.covariance, covariance, rtol=1e-6)
    assert (ours.df_residual, ours.sigma) == (22, pytest.approx(variance**0.5))
    (top, k), (row,) = theirs.x, ours.predict({"x": [2.0], "w": [1.0]}).to_dicts()
    slopes, t = np.array([2 / (k + 2), -2 * top / (k + 2) ** 2]), stats.t.ppf(0.975, 22)
    assert row["mean_high"] - row["prediction"] == pytest.approx(
        t * (slopes @ covariance @ slopes) ** 0.5
    )
    assert row["high"] - row["prediction"] == pytest.approx(
        t * (slopes @ covariance @ slopes + variance) ** 0.5
    )


def test_robust_errors_are_the_sandwich_of_the_slopes():
    theirs = by_scipy(table())
    pull = np.linalg.pinv(theirs.jac)
    scaled = theirs.fun / (1 - np.einsum("nk,kn->n", theirs.jac, pull))
    ours = fit(se="hc3")
    assert_allclose(ours.covariance, (pull * scaled**2) @ pull.T, rtol=1e-6)
    margins = stats.t.ppf(0.975, 22) * ours.terms["std_error"]
    assert_allclose(ours.terms["high"] - ours.terms["estimate"], margins)


@pytest.mark.parametrize("level", [0.95, 0.8])
def test_an_interval_ends_where_the_profile_meets_its_threshold(level):
    data = table(8, noise=0.3)
    ours, (x, y) = fit(data=data, level=level), data["x", "y"].to_numpy().T
    threshold = ours.sse * (1 + stats.f.ppf(level, 1, 6) / 6)
    (top, *tops), (k, *ks) = ours.terms["estimate", "low", "high"].rows()
    for end in ks:
        assert np.linalg.lstsq(saturating(x, 1, end)[:, None], y)[1][0] == pytest.approx(
            threshold, rel=2e-4
        )
    for end in tops:
        least = optimize.least_squares(lambda b, end=end: saturating(x, end, b[0]) - y, [k])
        assert 2 * least.cost == pytest.approx(threshold, rel=2e-4)
    assert tops[1] - top > 1.1 * (top - tops[0]) and "lopsided for top and k" in " ".join(
        str(ours).split()
    )


def test_a_linear_equation_is_least_squares():
    ours, theirs = fit("y ~ a + b * x + c * x^2"), sw.fit("y ~ x + I(x^2)", table())
    assert_allclose(ours.terms.drop("name"), theirs.terms.drop("name"), rtol=1e-6)
    for name in ("r_squared", "adj_r_squared", "aic", "bic", "sigma"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name))
    assert_allclose(ours.rows(), theirs.rows(), rtol=1e-7)
    assert ours.to_dict()["lack_of_fit"]["statistic"] == pytest.approx(
        theirs.to_dict()["classical"]["lack_of_fit"]["statistic"]
    )


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(a * x / b)" for name in ELEMENTWISE),
        *("abs(a - x) * b", "x^a - b^x + (a + x)^b", "-a / (b + x) / a^2", "pmin(a * x, b, 0.5)"),
        *("pmax(x - a, 0) * b", "(x - a) * (x > a & !(x > b))"),
    ],
)
def test_derivatives_agree_with_differences(text):
    x, point = np.linspace(0.11, 1.23, 9), np.array([0.62, 1.07])
    curve = Equation(parse_expression(text), ("a", "b")).on({"x": DoubleDouble(x)}, 9)
    steps = 1e-6 * np.eye(2)
    differences = (curve(point + steps, ())[0] - curve(point - steps, ())[0]) / 2e-6
    assert_allclose(curve(point[None], (0, 1))[1][0], differences, rtol=1e-7, atol=1e-9)


HARD = {
    "a * exp(b / (x + c))": (
        lambda x, a, b, c: a * np.exp(b / (x + c)),
        [0.007, 5900, 330],
        50,
        125,
    ),
    "a * exp(-k * x) + b * exp(-m * x) + c * exp(-n * x)": (
        lambda x, *b: sum(size * np.exp(-rate * x) for size, rate in np.reshape(b, (3, 2))),
        *([0.2, 1, 0.8, 3.5, 1.5, 6], 0, 1.2),
    ),
    "a / (1 + exp(b - c * x))": (
        lambda x, a, b, c: a / (1 + np.exp(b - c * x)),
        [440, 42.7, 0.0216],
        1790,
        2000,
    ),
    "a + b * sin(2 * pi * x / p) + c * cos(2 * pi * x / p)": (
        lambda x, a, b, p, c: a + b * np.sin(2 * np.pi * x / p) + c * np.cos(2 * np.pi * x / p),
        *([5, 1, 17.3, 2], 0.37, 140),
    ),
    "a * exp(-((x - m) / s)^2) + b * exp(-k * x)": (
        lambda x, a, m, s, b, k: a * np.exp(-(((x - m) / s) ** 2)) + b * np.exp(-k * x),
        *([3, 620, 25, 9, 0.004], 0, 900),
    ),
    "(a + b * x) / (1 + c * x + d * x^2)": (
        lambda x, a, b, c, d: (a + b * x) / (1 + c * x + d * x * x),
        *([2, 0.3, -0.01, 2e-4], 0, 200),
    ),
    "a + b * x + d * (x - c) * (x > c)": (
        lambda x, a, b, d, c: a + b * x + d * np.maximum(x - c, 0),
        [1, 2, -3, 6.3],
        0,
        10,
    ),
}


@pytest.mark.parametrize("text", HARD)
def test_with_no_start_it_recovers_exact_data_to_nine_digits(text):
    curve, values, *ends = HARD[text]
    x = np.linspace(*ends, 60)
    ours = fit(f"y ~ {text}", {"x": x, "y": curve(x, *values)})
    assert_allclose([*ours.estimates.values()], values, rtol=1e-9)


@pytest.mark.parametrize(("across", "up"), [(1e-9, 1e12), (1e7, 1e-8)])
def test_units_change_nothing(across, up):
    scaled = fit(data=table().with_columns(pl.col("x") * across, pl.col("y") * up))
    figures = ["estimate", "std_error", "low", "high"]
    assert_allclose(
        scaled.terms[figures].to_numpy() / [[up], [across]], fit().terms[figures], rtol=1e-4
    )
    assert_allclose(
        scaled.terms["estimate"].to_numpy() / [up, across], fit().terms["estimate"], rtol=1e-8
    )


def test_a_start_orders_the_terms_and_a_bad_one_is_overruled_aloud():
    wanted = fit().estimates
    near, far, broken = (fit(start=start) for start in ({"k": 1, "top": 2}, "k=-2,top=1", "k=-3"))
    for each in (near, far, broken):
        assert [*each.estimates] == ["k", "top"] and each.estimates == pytest.approx(wanted)
    assert near.to_dict()["start_note"] is None
    assert "better minimum" in " ".join(str(far).split()) and "undefined at" in str(broken)


def test_a_start_chooses_between_equal_minima_and_without_one_that_is_said():
    x = np.linspace(0, 5, 30)
    data = {"x": x, "y": 2 * np.exp(-3 * x) + np.exp(-0.3 * x) + 1e-3 * np.sin(40 * x)}
    text = "y ~ a * exp(-k * x) + b * exp(-m * x)"
    assert fit(text, data, start="k=9,m=1").estimates["k"] == pytest.approx(3, rel=0.01)
    assert fit(text, data, start="k=1,m=9").estimates["k"] == pytest.approx(0.3, rel=0.01)
    assert "k and m can trade values" in str(fit(text, data))


@pytest.mark.parametrize(
    ("bounds", "box"),
    [("top<2.5", (-np.inf, [2.5, np.inf])), ({"k": (1.6, 9)}, ([-np.inf, 1.6], np.inf))],
)
def test_a_bound_gives_the_best_fit_within_it(bounds, box):
    (x, y), ours = table()["x", "y"].to_numpy().T, fit(bounds=bounds)
    theirs = optimize.least_squares(
        lambda b: saturating(x, *b) - y, [2, 2], bounds=box, ftol=1e-15, xtol=1e-15, gtol=1e-15
    )
    assert_allclose([*ours.estimates.values()], theirs.x, rtol=1e-6)
    assert ours.sse == pytest.approx(2 * theirs.cost) and "stopped at a bound" in str(ours)
    assert ours.terms["low"][1] == 1.6 or ours.terms["high"][0] == 2.5
    assert fit(bounds="0<k<50").estimates == pytest.approx(fit().estimates)


def test_a_held_parameter_is_its_number():
    ours, theirs = fit(hold={"k": 1.2}), sw.fit("y ~ 0 + I(x / (1.2 + x))", table())
    assert_allclose(ours.terms.drop("name"), theirs.terms.drop("name"), rtol=1e-6)
    assert "k held at 1.2" in str(ours) and ours.to_dict()["held"] == {"k": 1.2}


def test_a_large_table_is_finished_on_all_its_rows(tmp_path):
    x, errors = pl.col("x") * pl.col("w"), pl.col("y") - saturating(pl.col("x"), 3, 1.2)
    data = table(30_000, noise=1.0).with_columns(x, y=saturating(x, 3, 1.2) + errors)
    for number, part in enumerate(data.iter_slices(7_001)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    ours, cut = fit(data=data), fit(data=str(tmp_path / "*.parquet"))
    assert_allclose([*ours.estimates.values()], by_scipy(data).x, rtol=1e-7)
    assert_allclose(cut.terms.drop("name"), ours.terms.drop("name"), rtol=1e-8)
    (x, y), low = data["x", "y"].to_numpy().T, ours.terms["low"][1]
    rise = np.linalg.lstsq(saturating(x, 1, low)[:, None], y)[1][0] - ours.sse
    assert rise / ours.sigma**2 == pytest.approx(stats.chi2.ppf(0.95, 1), rel=0.01)


def test_a_group_too_rare_for_the_sample_is_still_fitted():
    data = table(40_000).with_columns(
        g=pl.when(pl.int_range(40_000).is_in([7, 9])).then(pl.lit("rare")).otherwise("g")
    )
    data = data.with_columns(y=pl.col("y") + 5 * (pl.col("g") == "rare"))
    found = fit(SATURATING + ' + d * (g == "rare")', data).estimates
    assert found == pytest.approx({"top": 3, "k": 1.2, "d": 5}, rel=0.05)


def test_a_logged_response_is_predicted_in_its_own_units():
    data = table(noise=0.02)
    ours = fit("log(y) ~ log(top * x / (k + x))", data)
    (row,) = ours.predict({"x": [2]}).to_dicts()
    assert (
        row["prediction"] == pytest.approx(saturating(2, **ours.estimates))
        and row["mean"] > row["median"]
    )


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ a * dsoe / (k + dose)", {}, "'dsoe' is no column. Did you mean 'dose'"),
        ("y ~ a * Dose / (k + Dose)", {}, "Did you mean 'dose'"),
        ("y ~ a * temp + b", {}, "Did you mean 'temperature'"),
        ("y ~ a * b * x", {}, "a and b cannot be told apart"),
        ("y ~ a * exp(b + c * x)", {}, "a and b cannot be told apart"),
        ("y ~ a + b * (x > c)", {}, "c cannot be estimated: it only places a jump"),
        ("y ~ " + " + ".join(f"b{k} * x^{k}" for k in range(7)), {}, "7 parameters .* 6 distinct"),
        ("y ~ " + " + ".join(f"b{k} * x^{k}" for k in range(21)), {}, "limits are 20"),
        ("y ~ a * log(b * (x - 0.1))", {}, "In row 1, .* log of zero"),
        ("y ~ a * x", {"hold": "a=1"}, "nothing is left"),
        ("y ~ x", {}, "has no parameter"),
        ("y ~ a * b", {}, "names no column"),
        ("y ~ a * y", {}, "both sides"),
        ("g ~ a * x", {}, "holds categories"),
        ("one ~ a * exp(k * x)", {}, "same in every row"),
        ("line ~ a * (1 - exp(-k * x))", {"bounds": "k>0"}, "did not converge.*pin down a and k"),
        (SATURATING, {"start": "tpo=1"}, "'tpo', which is none .* Did you mean 'top'"),
        (SATURATING, {"start": "1,2"}, "names with numbers"),
        (SATURATING, {"start": "k=1,k=2"}, "twice"),
        (SATURATING, {"start": "k=-1", "bounds": "k>0"}, "outside its bounds"),
        (SATURATING, {"bounds": "3<k<1"}, "no room"),
        (SATURATING, {"bounds": "k=1"}, "limits such as"),
        (SATURATING, {"against": "y ~ a * x"}, "an equation has none"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(formula, options, words):
    x = pl.col("x")
    data = table().with_columns(dose=x, temperature=x, one=1.0, line=x + 0.1 * x**2)
    with pytest.raises(sw.InputError, match=words):
        fit(formula, data, **options)


def test_usual_names_and_declared_ones_are_parameters():
    data = table().rename({"x": "t", "w": "stop"})
    assert [*fit("y ~ a * (1 - exp(-(t - t0) / T))", data).estimates] == ["a", "t0", "T"]
    assert [*fit("y ~ top * t / (stop + t)", data, start="top, stop").estimates] == ["top", "stop"]


def test_an_equation_with_no_method_is_pointed_to_it():
    with pytest.raises(sw.InputError, match='add method="nonlinear"'):
        sw.fit(SATURATING, table())

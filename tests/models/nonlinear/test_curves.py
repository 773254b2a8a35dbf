"""The named curves: that they are found, what is said of them, and reading them backwards."""

import json
import math

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from random_curves import random_curve
from scipy import optimize, stats

import slopewise as sw
from slopewise.models.nonlinear.curves import CURVES

DOSES = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 3)


def four(x, bottom, top, ec50, hill):
    with np.errstate(divide="ignore"):
        return bottom + (top - bottom) / (1 + (ec50 / np.asarray(x, float)) ** hill)


def plate(hill=1.2, ec50=3.0, noise=0.02, seed=2):
    y = four(DOSES, 0.1, 2, ec50, hill) + np.random.default_rng(seed).normal(0, noise, len(DOSES))
    return pl.DataFrame({"x": DOSES, "y": y})


def said(result):
    return " ".join(str(result).split())


X = np.linspace(0, 8, 17)
EXACT = {
    "michaelis-menten": (5 * X / (2 + X), {"vmax": 5, "km": 2}),
    "4pl": (four(X, 1, 9, 2, -1.5), {"bottom": 1, "top": 9, "ec50": 2, "hill": -1.5}),
    "logistic": (7 / (1 + np.exp(-1.1 * (X - 3))), {"top": 7, "rate": 1.1, "midpoint": 3}),
    "gompertz": (7 * np.exp(-np.exp(0.8 * (X - 3))), {"top": 7, "rate": -0.8, "inflection": 3}),
    "exponential": (4 * np.exp(-0.3 * X), {"initial": 4, "rate": -0.3}),
    "asymptotic": (9 - 6 * np.exp(-0.5 * X), {"plateau": 9, "initial": 3, "rate": 0.5}),
    "power": (3 * X**0.75, {"scale": 3, "exponent": 0.75}),
    "gaussian": (-2 * np.exp(-((X - 5) ** 2) / 4.5), {"height": -2, "centre": 5, "sd": 1.5}),
}


@pytest.mark.parametrize("name", EXACT)
def test_each_has_its_fields_parameters(name):
    y, wanted = EXACT[name]
    fit = sw.fit("y ~ x", {"x": X, "y": y}, curve=name)
    assert [*fit.estimates] == [*wanted] and fit.estimates == pytest.approx(wanted, rel=1e-9)
    assert (
        fit.method == "nonlinear" and all(fit.to_dict()["meanings"]) and "exact" in fit.undefined[0]
    )


@pytest.mark.parametrize("power", [1.4, -1.4])
@pytest.mark.parametrize("rise", [2, -2])
def test_five_parameters_cover_a_long_tail_at_either_end(power, rise):
    with np.errstate(divide="ignore"):
        y = 3 + rise / (1 + (DOSES / 4) ** power) ** 0.5
    fit = sw.fit("y ~ x", {"x": DOSES, "y": y}, curve="5pl")
    found = fit.estimates
    assert (found["bottom"], found["top"]) == pytest.approx(sorted([3, 3 + rise]))
    assert found["hill"] == pytest.approx(-power * np.sign(rise)) and found[
        "asymmetry"
    ] == pytest.approx(0.5)
    assert fit.predict({"x": [found["ec50"]]})["prediction"][0] == pytest.approx(3 + rise / 2)


@pytest.mark.parametrize("name", CURVES)
def test_each_is_found_at_random_parameters_and_scales(name):
    for seed in range(25):
        data, squares = random_curve(name, seed)
        assert sw.fit("y ~ x", data, curve=name).sse <= squares


@pytest.mark.parametrize("hill", [1.2, -1.2])
def test_a_dose_of_zero_is_fitted_rising_or_falling(hill):
    data = plate(hill)
    fit = sw.fit("y ~ x", data, curve="4pl")
    values, covariance = optimize.curve_fit(
        four, DOSES, data["y"], [0, 2, 3, hill], xtol=1e-14, ftol=1e-14
    )
    assert_allclose([*fit.estimates.values()], values, rtol=1e-6)
    assert_allclose(fit.covariance, covariance, rtol=1e-4)
    assert ("IC50" in str(fit)) == (hill < 0) and len(str(fit).splitlines()) <= 50


def test_lack_of_fit_is_against_the_replicates():
    data = plate()
    fit = sw.fit("y ~ x", data, curve="michaelis-menten")
    pure = data.select(((pl.col("y") - pl.col("y").mean().over("x")) ** 2).sum()).item()
    f = (fit.sse - pure) / 6 / (pure / 16)
    test = fit.to_dict()["lack_of_fit"]
    assert (test["statistic"], test["p_value"]) == pytest.approx((f, stats.f.sf(f, 6, 16)))
    assert fit.check()["linearity"].status != "ok" and "Lack of fit" in str(fit)


def test_a_wrong_curve_is_offered_the_right_one():
    fit = sw.fit("y ~ x", plate(hill=2.5), curve="michaelis-menten")
    assert fit.remedies()[0].options == {"curve": "4pl"}


def test_the_half_life_takes_the_rates_interval():
    y = 4 * np.exp(-0.3 * X) + 0.1 * np.sin(9 * X)
    fit = sw.fit("y ~ x", {"x": X, "y": y}, curve="exponential")
    rates = np.array(fit.terms["estimate", "low", "high"].row(1))
    assert_allclose([*fit.derived["half_life"].values()], -math.log(2) / rates)
    assert "half-life is 2.3" in said(fit)


def test_growth_over_dates_starts_from_the_first():
    days = np.arange("2024-01-01", "2024-02-10", dtype="datetime64[D]")
    fit = sw.fit("n ~ day", {"day": days, "n": 5 * 2 ** (np.arange(40) / 4)}, curve="exponential")
    assert fit.estimates["initial"] == pytest.approx(5) and "2024-01-01" in str(fit)
    assert fit.derived["doubling_time"]["estimate"] == pytest.approx(4)


def test_a_plateau_that_is_not_reached_is_said_to_be_loose(tmp_path):
    fit = sw.fit("y ~ x", plate(ec50=250, noise=0.01), curve="4pl", save=tmp_path / "m.json")
    finding = fit.check()["parameters"]
    assert finding.status == "problem" and finding.along == ["top", "ec50"]
    assert "No plateau" in finding.message and "or more" in str(fit)
    for each in (fit, sw.load(tmp_path / "m.json")):
        assert each.terms["high"].is_null().to_list() == [False, True, True, False]
        assert "cannot pin down top and ec50" in each.undefined[0]
    json.dumps(fit.to_dict(), allow_nan=False)
    assert sw.fit("y ~ x", plate(), curve="4pl").check()["parameters"].status == "ok"


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        (
            "I(x + x^2) ~ x",
            {"curve": "michaelis-menten"},
            "did not converge.*vmax and km.*no plateau",
        ),
        ("y ~ I(x - 1)", {"curve": "4pl"}, r"Row 1: .* is -1.* I\(10\^"),
        ("y ~ x + I(x^2)", {"curve": "4pl"}, "one numeric predictor"),
        ("y ~ x", {"curve": "3pl"}, "must be michaelis-menten, 4pl"),
        ("y ~ x", {"curve": "4pl", "hold": "ec50=0"}, "above zero"),
        ("y ~ x", {"curve": "4pl", "family": "gamma"}, "Give one of them"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(sw.InputError, match=words):
        sw.fit(formula, plate(), **options)


@pytest.mark.parametrize("hill", [1.2, -1.2])
@pytest.mark.parametrize("hold", [False, True])
def test_calibration_inverts_the_curve_and_stops_at_its_plateaus(hill, hold, tmp_path):
    held = {"hill": np.sign(hill)} if hold else {}
    fit = sw.fit("y ~ x", plate(hill), curve="4pl", hold=held, save=tmp_path / "m.json")
    found, readings = fit.estimates | held, np.array([0.5, 1.5, -0.2, 2.4])
    result = sw.calibrate(tmp_path / "m.json", {"y": readings})
    odds = (found["top"] - readings[:2]) / (readings[:2] - found["bottom"])
    assert_allclose(result.rows["estimate"][:2], found["ec50"] * odds ** (-1 / found["hill"]))
    assert result.rows["estimate"][2:].is_null().all()
    assert all("never gives this reading" in note for note in result.rows["note"][2:])
    edges = fit.predict({"x": result.rows["low"][:2]})["high" if hill > 0 else "low"]
    assert_allclose(edges, readings[:2])
    moved = np.ptp(four([0, result.detection_limit], **found))
    assert moved == pytest.approx(3.3 * fit.sigma)
    assert fit.calibrate({"y": [1.0]}).recovery.filter(known=3)["recovery"][0] == pytest.approx(
        100, abs=5
    )


def test_a_negative_dose_has_no_prediction():
    (row,) = sw.fit("y ~ x", plate(), curve="michaelis-menten").predict({"x": [-1]}).to_dicts()
    assert row["prediction"] is None and "undefined" in row["note"]


@pytest.mark.slow
def test_doses_are_drawn_by_their_logs_with_a_place_for_zero():
    (axes,) = sw.fit("y ~ x", plate(), curve="4pl").plot().axes
    zero, *decades = axes.transData.transform([(x, 1) for x in (0, 0.1, 1, 10, 100)])[:, 0]
    assert axes.bbox.x0 < zero < decades[0] and np.ptp(np.diff(decades)) < 1e-6
    assert 0 in axes.get_xticks()


def test_compare_scores_a_curve_as_refitting_by_hand_would():
    data, test = plate(), plate(seed=5)
    result = sw.compare("y ~ x", data, test=test, curve=["4pl", "gaussian"], knn=False)
    (ours,) = result.candidates.filter(name="y ~ x by 4pl").to_dicts()
    errors = sw.fit("y ~ x", data, curve="4pl").predict(test)["prediction"] - test["y"]
    assert ours["test_mse"] == pytest.approx((errors**2).mean()) and ours["flexibility"] == 4
    assert result.to_dict()["command"].endswith('curve="4pl")')


def test_compare_sets_aside_a_curve_that_does_not_converge():
    result = sw.compare("I(x + x^2) ~ x", plate(), curve="michaelis-menten", knn=False, degree=1)
    assert "did not converge" in result.notes[0]


def test_a_table_of_models_has_a_row_for_each_parameter():
    fits = [sw.fit("y ~ x", plate(), curve=name) for name in ("4pl", "michaelis-menten")]
    text = str(sw.table(fits))
    assert (
        all(name in text for name in ("bottom", "ec50", "vmax", "km")) and "Intercept" not in text
    )


def test_standards_that_share_a_name_are_averaged_only_at_one_value():
    wells = {
        "name": ["std"] * 4 + ["p"] * 2,
        "x": [1, 1, 3, 3, None, None],
        "y": [0.5, 0.6, 1, 1.1, 0.7, 0.8],
    }
    rows = sw.fit("y ~ x", plate(), curve="4pl").calibrate(wells, sample="name").rows
    assert_allclose(rows["reading"], np.repeat([0.55, 1.05, 0.75], 2))


def test_a_profile_that_never_crosses_has_no_end():
    x = np.repeat(np.geomspace(0.01, 100, 7), 2)
    y = np.array([-19, 14, 9, -6, 18, 15, 38, 34, 79, 60, 90, 85, 107, 99.0])
    fit = sw.fit("y ~ x", {"x": x, "y": y}, curve="4pl")
    # As the top recedes, the curve becomes a power.
    far = optimize.least_squares(lambda b: b[0] + b[1] * x ** b[2] - y, [-100, 100, 0.1])
    assert 2 * far.cost < fit.sse * (1 + stats.f.ppf(0.95, 1, 10) / 10)
    assert fit.terms["high"][1] is None


@pytest.mark.parametrize("controls", [20_000, 120_000])
def test_a_few_doses_among_many_controls_are_not_lost(controls):
    x = np.append(np.resize([0, 100.0], controls), DOSES)
    y = four(x, 0.1, 2, 3, 1.2) + np.random.default_rng(1).normal(0, 0.02, len(x))
    assert sw.fit("y ~ x", {"x": x, "y": y}, curve="4pl").estimates["ec50"] == pytest.approx(
        3, rel=0.05
    )


@pytest.mark.parametrize("rows", [50_000, 400_000])
def test_only_all_the_rows_overrule_a_start(rows):
    random = np.random.default_rng(2)
    x = random.uniform(0, 1000, rows)
    mean = 5 * np.exp(-(((x - 650.4) / (2500 / rows)) ** 2) / 2)
    y, start = mean + random.normal(0, 0.3, rows), {"height": 5, "centre": 650.4, "sd": 2500 / rows}
    fit = sw.fit("y ~ x", {"x": x, "y": y}, curve="gaussian", start=start)
    assert fit.sse <= np.sum((y - mean) ** 2) and fit.to_dict()["start_note"] is None

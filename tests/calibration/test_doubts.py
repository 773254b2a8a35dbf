"""What gets no number, what gets a flag, and the limits and recovery that go with a curve."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

import slopewise as sw

X = np.repeat([1.0, 2, 4, 6, 8, 10], 2)
NOISE = np.random.default_rng(0).normal(size=12)


def calibrated(formula, y, readings, x=X, weights=None, **options):
    fit = sw.fit(formula, {"x": x, "y": y, "w": np.ones(len(x))}, weights=weights, checks=False)
    return sw.calibrate(fit, readings if isinstance(readings, dict) else {"y": readings}, **options)


def said(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(
    ("formula", "x", "y", "reason"),
    [
        ("y ~ x", X, 5 + NOISE, "too flat"),
        ("y ~ x", X, np.full(12, 0.1), "is flat"),
        ("y ~ x", np.full(12, 3.0), 5 + NOISE, "do not determine"),
        ("y ~ x + x^2", X // 6, X // 6 + NOISE / 99, "do not determine"),
        (
            "y ~ x + x^2",
            X,
            (X - 4.25) ** 2,
            "not monotone: it turns among the standards, near x = 4.25,",
        ),
        ("y ~ x + x^2", X, (X - 9.99) ** 2, "near x = 9.99,"),
        ("y ~ poly(x, 3)", X, (X - 5) ** 3 - 3 * X, "near x = 4 and 6,"),
        ("y ~ poly(log(x), 2)", 10**X, (X - 2) ** 2, "near x = 100,"),
        ("y ~ poly(log(x), 3)", 10**X, (X - 3) ** 3 - 3 * X, "near x = 100 and 10000,"),
        ("y ~ I(1/(x - 5))", X, 1 / (X - 5), "standards"),
    ],
)
def test_a_flat_or_turning_curve_is_explained_and_gives_no_number(formula, x, y, reason):
    result = calibrated(formula, y, [float(np.mean(y))], x)
    row = result.rows.row(0, named=True)
    assert row["estimate"] is row["low"] is row["high"] is result.detection_limit is None
    assert reason in row["note"]
    assert reason in said(result)


@pytest.mark.parametrize(
    ("formula", "truth"), [("y ~ x^2", np.square), ("y ~ x + x^2 + x^3", lambda x: (x - 5) ** 3)]
)
def test_a_curve_that_only_pauses_is_still_monotone(formula, truth):
    x = np.arange(11.0)
    rows = calibrated(formula, truth(x), truth(np.array([0.5, 7])), x).rows
    assert rows["estimate"].to_list() == pytest.approx([0.5, 7], rel=1e-12)


@pytest.mark.parametrize("slope", [2, -2])
def test_readings_out_of_range_keep_their_number_and_are_flagged(slope):
    rows = calibrated("y ~ x", slope * X, slope * np.array([0.5, 1, 10, 12])).rows
    assert rows["estimate"].to_list() == pytest.approx([0.5, 1, 10, 12], rel=1e-14)
    assert rows["low"].to_list() == rows["high"].to_list() == rows["estimate"].to_list()
    assert rows["extrapolated"].to_list() == [True, False, False, True]
    assert "below the lowest" in rows["note"][0]
    assert "above the highest" in rows["note"][3]


def test_near_a_turn_the_bound_is_open_and_past_it_there_is_no_estimate():
    y = 144 - (X - 12) ** 2 + NOISE
    a, b, c = np.polyfit(X, y, 2)
    top = c - b * b / (4 * a)
    near, past = calibrated("y ~ x + x^2", y, [top - 0.5, top + 0.5]).rows.to_dicts()
    assert near["estimate"] == pytest.approx(-b / (2 * a) - (0.5 / -a) ** 0.5, rel=1e-9)
    assert (near["low"] < near["estimate"], near["high"]) == (True, None)
    assert "no upper bound" in near["note"]
    assert (past["estimate"], past["extrapolated"]) == (None, True)
    assert f"never gives this reading, as it turns at x = {-b / (2 * a):.4g}" in past["note"]


def test_near_an_asymptote_the_bound_is_open():
    near, past = calibrated("y ~ I(1/x)", 10 - 8 / X + NOISE / 5, [9.9, 11]).rows.to_dicts()
    assert (near["low"] > 5, near["high"]) == (True, None)
    assert "however far" in near["note"]
    assert past["estimate"] is None
    assert "levels off" in past["note"]


def test_an_interval_stops_at_the_edge_of_the_curves_domain():
    near, past = calibrated("y ~ sqrt(x)", 5 * np.sqrt(X) + NOISE / 2, [0.7, -3]).rows.to_dicts()
    assert 0 == near["low"] < near["estimate"] < near["high"]
    assert past["estimate"] is None
    assert "ends at x = 0" in past["note"]


def test_standards_that_span_decades_still_flag_the_low_end():
    rows = calibrated("y ~ log10(x)", X, [0.9, 1, 10, 999], 10**X).rows
    assert rows["extrapolated"].to_list() == [True, False, False, True]
    assert "has not reached this reading" in rows["note"][3]


def test_a_log_curve_reaches_far_below_the_standards():
    rows = calibrated("y ~ log10(x)", np.log10(X), [-30.0, 12.0]).rows
    assert rows["estimate"].to_list() == pytest.approx([1e-30, 1e12], rel=1e-9, abs=0)


def test_two_standards_give_an_estimate_but_no_interval():
    row = calibrated("y ~ x", [1.0, 5.0], [2.0], [0.0, 8.0]).rows.row(0, named=True)
    assert (row["estimate"], row["low"]) == (2, None)
    assert "no degrees of freedom" in row["note"]


def test_one_standard_fixes_a_line_through_the_origin():
    rows = calibrated("y ~ 0 + x", [19.0, 20.0, 21.0], [5.0], [10.0] * 3).rows
    assert rows["estimate"][0] == pytest.approx(2.5, rel=1e-14)


def test_a_row_that_cannot_be_used_says_why_and_spares_the_others():
    rows = calibrated("log(y) ~ x", np.exp(X + NOISE / 9), [-1.0, None, np.inf, 50.0]).rows
    assert rows["estimate"].is_null().to_list() == [True, True, True, False]
    for note, words in zip(rows["note"], ["negative number", "missing", "infinite"], strict=False):
        assert words in note


@pytest.mark.parametrize(
    ("weights", "new", "words"),
    [
        ("w", {"y": [9.0]}, "add the column 'w'"),
        ("w", {"y": [9.0], "w": [0.0]}, "positive weight"),
        ("1/(x + w)", {"y": [9.0], "w": [5.0]}, "a function of x times"),
    ],
)
def test_without_the_readings_weight_there_is_no_interval(weights, new, words):
    row = calibrated("y ~ x", 2 * X + NOISE / 9, new, weights=weights).rows.row(0, named=True)
    assert (row["estimate"], row["low"], row["high"]) == (pytest.approx(4.5, abs=0.1), None, None)
    assert words in row["note"]


def test_replicates_that_disagree_are_flagged():
    new = {"y": [9.0, 9.1, 9.0, 12.0], "vial": [1, 1, 2, 2]}
    notes = calibrated("y ~ x", 2 * X + NOISE / 9, new, sample="vial").rows["note"]
    assert [note is not None and "replicates differ" in note for note in notes] == [0, 0, 1, 1]


@pytest.mark.parametrize("slope", [2, -2])
def test_a_lines_limits_are_those_of_ich_q2(slope):
    y = 1 + slope * X + NOISE / 2
    peer = sm.OLS(y, sm.add_constant(X)).fit()
    unit = peer.scale**0.5 / abs(peer.params[1])
    result = calibrated("y ~ x", y, peer.params[0] + peer.params[1] * unit * np.array([3, 9, 11]))
    limits = result.detection_limit, result.quantification_limit
    assert limits == pytest.approx((3.3 * unit, 10 * unit), rel=1e-9)
    assert result.rows["below_detection"].to_list() == [True, False, False]
    assert result.rows["below_quantification"].to_list() == [True, True, False]
    assert "ICH Q2" in said(result)


@pytest.mark.parametrize(
    ("weights", "weight", "at", "words"),
    [
        ("1/x^2", lambda x, y: x**-2, 3.0, "reading of the lowest standard"),
        ("1/y^2", lambda x, y: y**-2, 3.0, "reading of the lowest standard"),
        ("1/(2 + x)", lambda x, y: 1 / (2 + x), 0.0, "reading of a blank"),
    ],
)
def test_weighted_limits_rest_on_the_scatter_at_the_low_end(weights, weight, at, words):
    x = 3 * X
    y = 1 + 2 * x + 0.05 * x * NOISE
    peer = sm.WLS(y, sm.add_constant(x), weight(x, y)).fit()
    spread = (peer.scale / weight(at, peer.params @ [1, at])) ** 0.5
    result = calibrated("y ~ x", y, [9.0], x, weights)
    assert result.detection_limit == pytest.approx(3.3 * spread / peer.params[1], rel=1e-9)
    assert words in said(result)


def test_a_curves_limit_is_where_it_has_left_the_blank():
    y = 1 + 3 * X - 0.1 * X**2 + NOISE / 2
    (a, b, _), (sse,), *_ = np.polyfit(X, y, 2, full=True)
    expected = min(np.roots([a, b, -10 * (sse / 9) ** 0.5]))
    result = calibrated("y ~ x + x^2", y, [9.0])
    assert result.quantification_limit == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("formula", "x", "weights", "reason"),
    [
        ("y ~ log(x)", X, None, "no reading for a blank"),
        ("y ~ x", X - 5, None, "not an amount"),
        ("y ~ x", X, "w", "depends on w"),
    ],
)
def test_limits_that_mean_nothing_are_undefined(formula, x, weights, reason):
    result = calibrated(formula, 2 * X + NOISE / 9, [9.0], x, weights)
    assert result.detection_limit is result.rows["below_detection"][0] is None
    assert reason in said(result)


def test_a_live_fit_recovers_its_own_standards():
    x = X - 1
    y = 1 + 2 * x + NOISE / 9
    line = stats.linregress(x, y)
    found = ((y - line.intercept) / line.slope).reshape(6, 2)
    result = calibrated("y ~ x", y, [9.0], x)
    recovery, means = result.recovery, found.mean(axis=1)
    assert recovery["found"].to_numpy() == pytest.approx(means, rel=1e-9)
    assert recovery["recovery"][0] is None
    assert recovery["recovery"][1:].to_numpy() == pytest.approx(100 * means[1:] / x[2::2], rel=1e-9)
    cv = 100 * stats.variation(found[1:], axis=1, ddof=1)
    assert recovery["cv"][1:].to_numpy() == pytest.approx(cv, rel=1e-9)
    assert "Every level comes back" in said(result)


def test_poor_recovery_at_the_low_end_suggests_weights():
    x = np.array([1.0, 10, 100, 1000])
    text = said(calibrated("y ~ x", x * [1.02, 0.97, 1.06, 0.96], [9.0], x))
    assert "At x = 1 and 10 it is not within 15%" in text
    assert '"1/x^2"' in text

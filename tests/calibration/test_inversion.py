"""Estimates and intervals against Fieller's closed form, statsmodels' band and R's."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats

import slopewise as sw

X = np.repeat([1.0, 2, 4, 6, 8, 10], 2)
NOISE = np.random.default_rng(0).normal(size=12)


def close(expected, rel=1e-9):
    return pytest.approx(np.array(expected, dtype=float), rel=rel, abs=0)


def figures(fit, table, **options):
    return sw.calibrate(fit, table, **options).rows.select("estimate", "low", "high").to_numpy()


def fieller(x, y, reading, level=0.95, m=1):
    line, n, sxx = stats.linregress(x, y), len(x), np.var(x) * len(x)
    t = stats.t.ppf((1 + level) / 2, n - 2)
    g, shift = (t * line.stderr / line.slope) ** 2, (reading - y.mean()) / line.slope
    half = np.sqrt(g * (shift**2 + (1 - g) * sxx * (1 / m + 1 / n)))
    return x.mean() + np.array([shift, (shift - half) / (1 - g), (shift + half) / (1 - g)])


@pytest.mark.parametrize(("slope", "noise"), [(2, 0.3), (-2, 0.3), (1, 3.2), (1e-6, 1e-11)])
@pytest.mark.parametrize(("level", "m"), [(0.95, 1), (0.8, 4)])
def test_a_line_gives_fiellers_interval(slope, noise, level, m):
    y = slope * (X + 3) + noise * NOISE
    readings = slope * np.array([-500, 0, 4.5, 9, 13, 1e6])
    ours = figures(sw.fit("y ~ x", {"x": X, "y": y}), {"y": readings}, level=level, replicates=m)
    assert ours == close([fieller(X, y, reading, level, m) for reading in readings])


def test_a_slope_that_is_only_just_significant_gives_a_vast_interval():
    y = X + 3 * NOISE
    level = 1 - stats.linregress(X, y).pvalue * 1.001
    ours = figures(sw.fit("y ~ x", {"x": X, "y": y}), {"y": [9.0]}, level=level)
    assert ours[0, 2] > 1000
    assert ours[0] == close(fieller(X, y, 9.0, level), 1e-8)


def by_root_finding(peer, reading, bracket, weight=lambda x: 1.0, **others):
    def band(x, side):
        new = pd.DataFrame({"x": [x], **others})
        found = peer.get_prediction(new, weights=np.array([weight(x)]))
        return [found.predicted_mean[0], *found.conf_int(obs=True)[0]][side] - reading

    roots = [optimize.brentq(band, *bracket, args=(side,), xtol=1e-13) for side in range(3)]
    return [roots[0], *sorted(roots[1:])]


SHAPES = [
    # Our formula, the peer's, the true curve, and the response on the model's scale.
    ("y ~ x + x^2", "y ~ x + I(x**2)", lambda x: 1 + 3 * x - 0.1 * x**2, float),
    ("y ~ poly(x, 3)", "y ~ x + I(x**2) + I(x**3)", lambda x: 90 - 3 * x - 0.05 * x**3, float),
    ("y ~ log10(x)", "y ~ np.log10(x)", lambda x: 40 - 9 * np.log(x), float),
    ("y ~ sqrt(x)", "y ~ np.sqrt(x)", lambda x: 9 * np.sqrt(x), float),
    ("y ~ 0 + x", "y ~ 0 + x", lambda x: 3 * x, float),
    ("log(y) ~ log(x)", "np.log(y) ~ np.log(x)", lambda x: 5 * x**0.8, np.log),
    ("sqrt(y) ~ scale(x)", "np.sqrt(y) ~ x", lambda x: (2 + x) ** 2, np.sqrt),
    ("I(1/y) ~ I(1/x)", "I(1/y) ~ I(1/x)", lambda x: 50 * x / (4 + x), np.reciprocal),
]


@pytest.mark.slow
@pytest.mark.parametrize("power", [0, 2])
@pytest.mark.parametrize(("ours", "theirs", "truth", "scaled"), SHAPES, ids=[s[0] for s in SHAPES])
def test_curves_invert_the_band_of_statsmodels(ours, theirs, truth, scaled, power):
    table = pd.DataFrame({"x": X, "y": truth(X) + 0.03 * NOISE * X ** (power / 2)})
    fit = sw.fit(ours, table, weights=f"1/x^{power}" if power else None)
    peer = smf.wls(theirs, table, weights=X**-power).fit()
    readings = truth(np.array([0.7, 7.0]))
    expected = [by_root_finding(peer, scaled(y), (0.2, 11), lambda x: x**-power) for y in readings]
    assert figures(fit, {"y": readings}) == close(expected)


@pytest.mark.parametrize(
    ("weights", "weight"),
    [
        ("w", lambda x, y, w: w),
        ("1/y^2", lambda x, y, w: y**-2),
        ("1/x", lambda x, y, w: 1 / x),
        ("w/x^2", lambda x, y, w: w / x**2),
    ],
)
def test_weights_follow_x_and_take_the_rest_from_the_readings_row(weights, weight):
    table = pd.DataFrame({"x": X, "y": 1 + 2 * X + 0.05 * X * NOISE, "w": np.arange(1.0, 13)})
    peer = smf.wls("y ~ x", table, weights=weight(X, table.y, table.w)).fit()
    expected = by_root_finding(peer, 9.0, (0.2, 20), lambda x: weight(x, 9.0, 3.0))
    fit = sw.fit("y ~ x", table, weights=weights)
    assert figures(fit, {"y": [9.0], "w": [3.0]})[0] == close(expected)


@pytest.mark.parametrize("formula", ["y ~ x + batch", "y ~ x * batch"])
def test_each_row_is_read_off_the_curve_of_its_own_batch(formula):
    batch = np.tile(["a", "b"], 6)
    table = pd.DataFrame({"x": X, "batch": batch, "y": (2 + (batch == "b") / 9) * X + NOISE / 9})
    peer = smf.wls(formula, table).fit()
    new = {"y": [9.0, 9.0, 5.0, 5.0, 5.0], "batch": ["b", "a", "b", "c", None]}
    rows = sw.calibrate(sw.fit(formula, table), new).rows
    expected = [
        by_root_finding(peer, new["y"][i], (0, 11), batch=[new["batch"][i]]) for i in range(3)
    ]
    assert rows.select("estimate", "low", "high").to_numpy()[:3] == close(expected)
    assert rows["estimate"][3:].to_list() == [None, None]
    assert rows["note"][3:].to_list() == [
        "the fit saw no level 'c' of 'batch'",
        "'batch' is missing",
    ]


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_agrees_with_r_on_formaldehyde(tmp_path):
    script = """
        write.csv(Formaldehyde, "f.csv", row.names = FALSE)
        m <- lm(optden ~ carb + I(carb^2), Formaldehyde, weights = 1 / carb)
        band <- function(x, k) predict(m, data.frame(carb = x), interval = "p", weights = 1 / x)[k]
        root <- function(k) uniroot(function(x) band(x, k) - 0.5, c(0.1, 0.9), tol = 1e-14)$root
        cat(sprintf("%.17g", sapply(c(1, 3, 2), root)))
    """
    said = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, check=True)
    fit = sw.fit("optden ~ carb + carb^2", tmp_path / "f.csv", weights="1/carb")
    assert figures(fit, {"optden": [0.5]})[0] == close(said.stdout.split())


@pytest.mark.slow
def test_on_noisy_curves_the_interval_holds_every_standard_value_that_fits():
    random, grid, checked = np.random.default_rng(5), np.linspace(1, 10, 2000), 0
    for _ in range(25):
        table = pd.DataFrame({"x": X, "y": 3 * X + random.normal(0, random.uniform(1, 5), 12)})
        peer = smf.ols("y ~ x + I(x**2) + I(x**3)", table).fit()
        band = peer.get_prediction(pd.DataFrame({"x": grid})).conf_int(obs=True)
        readings = random.uniform(-5, 40, 8)
        found = figures(sw.fit("y ~ poly(x, 3)", table, checks=False), {"y": readings})
        for reading, (estimate, *ends) in zip(readings, found, strict=True):
            if not np.isnan(estimate):
                fits = grid[(band[:, 0] <= reading) & (reading <= band[:, 1])]
                assert not ((fits < ends[0]) | (fits > ends[1])).any()
                for end in filter(np.isfinite, ends):
                    edges = peer.get_prediction(pd.DataFrame({"x": [end]})).conf_int(obs=True)
                    assert np.abs(edges - reading).min() < 1e-9
                    checked += 1
    assert checked > 100


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (0, 2.0**-80), (0, 2.0**70), (0, -1)])
def test_the_origin_and_units_of_x_change_nothing(offset, unit):
    y, readings = 1 + 3 * X - 0.1 * X**2 + NOISE / 9, {"y": [2.0, 12.0, 21.5]}
    plain = figures(sw.fit("y ~ x + x^2", {"x": X, "y": y}), readings)
    moved = figures(sw.fit("y ~ x + x^2", {"x": offset + unit * X, "y": y}), readings)
    back = ((moved - offset) / unit)[:, [0, 1, 2] if unit > 0 else [0, 2, 1]]
    assert back == pytest.approx(plain, rel=1e-9, abs=2 * np.spacing(offset))


def test_a_long_table_keeps_its_order():
    y, readings = 3 + 2 * X + 0.3 * NOISE, np.random.default_rng(0).uniform(0, 30, 70_000)
    ours = figures(sw.fit("y ~ x", {"x": X, "y": y}), {"y": readings})
    assert ours.shape == (70_000, 3)
    assert ours[::999] == close([fieller(X, y, reading) for reading in readings[::999]])


def test_replicates_are_averaged_and_narrow_the_band():
    y = 3 + 2 * X + 0.3 * NOISE
    new = {"y": [9.1, 15.0, 8.8, None, 9.4, 12.0, 13.0], "vial": [*"ABAAA", None, None]}
    rows = sw.calibrate(sw.fit("y ~ x", {"x": X, "y": y}), new, sample="vial").rows
    assert rows["replicates"].to_list() == [3, 1, 3, None, 3, 1, 1]
    ours = rows.select("estimate", "low", "high").to_numpy()
    assert ours[[0, 2, 4]] == close([fieller(X, y, 9.1, m=3)] * 3)
    assert ours[[1, 5, 6]] == close([fieller(X, y, reading) for reading in (15, 12, 13)])
    assert rows["note"].to_list() == [None, None, None, "'y' is missing", None, None, None]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "weights", "truth", "spread"),
    [
        ("y ~ x", None, lambda x: 2 * x, np.ones_like),
        ("y ~ x + x^2", "1/x^2", lambda x: 3 * x - 0.05 * x**2, lambda x: x / 12),
    ],
)
def test_intervals_cover_as_often_as_they_say(formula, weights, truth, spread):
    random, covered = np.random.default_rng(0), []
    for _ in range(80):
        table = {"x": X, "y": random.normal(truth(X), spread(X))}
        x = np.repeat(random.uniform(1, 9, 40), 2)
        new = {"y": random.normal(truth(x), spread(x)), "vial": np.arange(80) // 2}
        fit = sw.fit(formula, table, weights=weights, checks=False)
        _, low, high = figures(fit, new, sample="vial", level=0.8).T
        covered.append(np.mean((low <= x) & (x <= high)))
    assert np.mean(covered) == pytest.approx(0.8, abs=3 * stats.sem(covered))

"""What the charts are drawn from, against statsmodels, NumPy and the fit's own predictions."""

from functools import reduce

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings, strategies as st
from samples import linear_cut_at, mixed_table

import slopewise as sw
from slopewise.report.picture import measures
from slopewise.report.picture.clouds import View, gather
from slopewise.report.picture.curves import curve_at
from slopewise.report.picture.grid import Grid
from slopewise.report.picture.overview import overview_of
from slopewise.report.picture.trend import trend


def surveyed(formula, data, **options):
    return overview_of(sw.fit(formula, data, checks=False, **options)._model)


def cloud_of(survey, across, up, **options):
    view = View(across, up)
    return gather(survey, [view], **options).clouds[view]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e100, 1e100), min_size=1, max_size=20), st.integers(1, 5))
def test_a_grid_is_the_histogram_of_its_edges_however_the_rows_are_cut(values, pieces):
    x = np.where(np.abs(values) < 1e-100, 0.0, values)  # the sizes that a fit accepts
    whole = Grid.of([x, -x], [16, 7])
    parts = [Grid.of([part, -part], [16, 7]) for part in np.array_split(x, pieces)]
    merged = reduce(Grid.merge, parts)
    assert merged.spans == whole.spans and np.array_equal(merged.counts, whole.counts)
    assert whole.counts.shape[0] <= 16 and whole.counts.shape[1] <= 7
    expected = np.histogram(x, whole.spans[0].edges)[0]
    assert whole.counts.sum(axis=1).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("log(y) ~ poly(x, 3) + a", {"level": 0.8}),
        ("1/y ~ log(x) * a", {"se": "hc3"}),
        ("sqrt(y) ~ x + z + a", {"weights": "1/x^2"}),
    ],
)
def test_the_curve_and_bands_are_the_fits_predictions(formula, options):
    data = mixed_table(91)
    fit, x = sw.fit(formula, data, checks=False, **options), np.array([1.5, 4.0, 8.0])
    curve = curve_at(overview_of(fit._model), {"x": x})
    held = {"z": data["z"].median(), "a": data["a"].mode()[0]}
    told = fit.predict(pl.DataFrame({"x": x, **held}))
    expected = told.select("prediction", "mean_low", "mean_high", "low", "high").to_numpy().T
    np.testing.assert_allclose([curve.fit, *curve.mean_band, *curve.new_band], expected, 1e-12)


def test_an_empty_cell_of_an_interaction_is_left_blank():
    data = mixed_table().filter((pl.col("a") != "hi") | (pl.col("b") != "q"))
    at = {"a": np.array([0.0, 1.0, 2.0]), "b": np.ones(3)}
    means = [data.filter(a=level, b="q")["y"].mean() for level in ("lo", "mid")]
    np.testing.assert_allclose(curve_at(surveyed("y ~ a * b", data), at).fit, [np.nan, *means])


def test_added_variable_points_are_the_residuals_of_two_other_regressions():
    data = mixed_table()
    survey = surveyed("y ~ x + z + a", data, weights="w")
    spots = cloud_of(survey, *measures.added_variable(survey, 1)).spots
    table = data.to_pandas()
    across, up = (smf.wls(f"{name} ~ z + a", table, weights=table.w).fit().resid for name in "xy")
    np.testing.assert_allclose([spots.x, spots.y], [across, up], atol=1e-11)


def test_adjusted_rows_are_moved_to_the_held_values():
    data = mixed_table(91)
    survey = surveyed("log(y) ~ log(x) + z + u", data)
    spots = cloud_of(survey, measures.predictor(survey, "x"), measures.adjusted(survey, "x")).spots
    table = data.to_pandas()
    slopes = smf.ols("np.log(y) ~ np.log(x) + z + u", table).fit().params
    moved = sum(slopes[name] * (table[name].median() - table[name]) for name in "zu")
    np.testing.assert_allclose(spots.y, table.y * np.exp(moved), 1e-11)


def test_predictors_rank_by_what_the_fit_loses_without_them():
    table = mixed_table().to_pandas()
    names = ["u", "b", "z", "a", "x"]
    without = {n: smf.ols("y ~ " + "+".join(set(names) - {n}), table).fit().ssr for n in names}
    ranked = surveyed("y ~ " + "+".join(names), table).ranked
    assert ranked == sorted(names, key=without.get, reverse=True)


def test_a_large_table_is_counted_whole_and_its_extremes_are_exact_however_it_is_cut():
    data, found = mixed_table(6000), []
    for cuts in ([], [1, 1, 2500, 5999]):
        survey = overview_of(linear_cut_at("y ~ x + a", data, cuts))
        up = measures.adjusted(survey, "a")
        found.append(cloud_of(survey, measures.predictor(survey, "a"), up, named=[77]))
    whole, cut = found
    assert whole.rows == 6000 and np.array_equal(whole.grid.counts, cut.grid.counts)
    influence = smf.ols("y ~ x + a", data.to_pandas()).fit().get_influence()
    sizes = abs(influence.resid_studentized_internal), influence.cooks_distance[0]
    expected = sorted({77, *(row + 1 for size in sizes for row in np.argsort(size)[-3:])})
    assert whole.marked.numbers.tolist() == cut.marked.numbers.tolist() == expected


@pytest.mark.parametrize("rows", [400, 30_000])
def test_the_trend_follows_a_curve_in_the_residuals(rows):
    x = np.linspace(-1, 1, rows)
    y = x**2 + np.random.default_rng(2).normal(0, 0.05, rows)
    survey = surveyed("y ~ x", {"x": x, "y": y})
    at, heights = trend(
        cloud_of(survey, measures.predictor(survey, "x"), measures.residual(survey))
    )
    np.testing.assert_allclose(heights, at**2 - 1 / 3, atol=0.06)

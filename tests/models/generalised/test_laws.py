"""Units, aliasing, the start and the way that rows are read change nothing."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import outcomes_table

import slopewise as sw
from slopewise.fitting import least_squares
from slopewise.models.generalised import maximum, outcomes
from slopewise.models.generalised.climbing import Climb

TABLE = outcomes_table()
FAMILIES = {
    "yes": {"family": "binomial"},
    "wins": {"family": "binomial", "trials": "n", "link": "probit"},
    "count": {"family": "poisson", "exposure": "n"},
    "spread": {"family": "negative-binomial"},
    "amount": {"family": "gamma"},
    "kind": {},
}
each_family = pytest.mark.parametrize("name", FAMILIES)


def fitted(name, side, table, **more):
    return sw.fit(f"{name} ~ {side}", table, **FAMILIES[name], **more)


def same(ours, theirs, rtol=1e-7):
    assert_allclose(ours.terms["estimate"], theirs.terms["estimate"], rtol=rtol / 100)
    assert_allclose(ours.terms["std_error"], theirs.terms["std_error"], rtol=rtol)
    assert ours.deviance == pytest.approx(theirs.deviance, rel=1e-8)


@each_family
def test_a_predictors_units_and_origin_change_no_test(name):
    moved = TABLE.with_columns(x=pl.col("x") * 1e-30, z=pl.col("z") + 1e6)
    ours, theirs = (fitted(name, "x + z + g", table).terms for table in (moved, TABLE))
    slopes = pl.col("name") != "(Intercept)"
    assert_allclose(ours.filter(slopes)["t"], theirs.filter(slopes)["t"], rtol=1e-7)


@pytest.mark.parametrize("link", ["log", "inverse", "identity"])
def test_an_amounts_units_change_no_test(link):
    ours, theirs = (
        sw.fit(f"I(amount * {unit}) ~ x + g", TABLE, family="gamma", link=link).terms["t"][1:]
        for unit in ("1e12", "1")
    )
    assert_allclose(ours, theirs, rtol=1e-7)


@each_family
def test_an_aliased_column_is_undefined_and_harms_nothing(name):
    fit, plain = fitted(name, "x + I(3 * x) + z", TABLE), fitted(name, "x + z", TABLE)
    assert_allclose(fit.terms.drop_nulls()["t"], plain.terms["t"], rtol=1e-7)
    assert "aliased" in fit.undefined[0] and fit.aic == pytest.approx(plain.aic)
    assert "separation" not in [finding.check for finding in fit.check().problems]


def test_raw_powers_of_years_fit_as_orthogonal_ones_do():
    table = TABLE.with_columns(year=2000 + 20 * pl.col("x"))
    raw, neat = (fitted("count", f"poly(year, 4, raw={raw})", table) for raw in ("TRUE", "FALSE"))
    assert raw.deviance == pytest.approx(neat.deviance, rel=1e-8)
    assert raw.terms["t"][-1] == pytest.approx(neat.terms["t"][-1], rel=1e-6)


@pytest.mark.parametrize("name", ["yes", "count", "spread", "kind"])
def test_a_weight_counts_as_so_many_rows(name):
    table = TABLE.with_columns(times=pl.col("n") % 3 + 1)
    repeated = table.with_columns(at=pl.int_ranges("times")).explode("at")
    weighted, plain = fitted(name, "x + g", table, weights="times"), fitted(name, "x + g", repeated)
    same(weighted, plain)
    assert weighted.aic == pytest.approx(plain.aic)


@each_family
@pytest.mark.parametrize("way", ["warm", "streamed", "compiled"])
def test_a_large_tables_shortcuts_give_the_plain_fit(name, way, monkeypatch, tmp_path):
    table = outcomes_table(20_000, 5).sort("x").with_columns(pl.col("g").cast(pl.Enum([*"abcd"])))
    table[17, "z"] = None
    with monkeypatch.context() as cold:
        cold.setattr(maximum, "STRIDE", 10**9)
        plain = fitted(name, "x + z * g", table)
    if way == "streamed":
        monkeypatch.setattr(outcomes, "HELD_CELLS", 0)
        table.write_parquet(table := tmp_path / "t.parquet")
    if way == "compiled":
        monkeypatch.setattr(least_squares, "COMPILED_CELLS", 0)
    same(fitted(name, "x + z * g", table), plain, 1e-6)


def test_a_large_fit_takes_one_pass_of_cross_products_after_the_first(monkeypatch):
    rows, step = [], Climb.step

    def counted(self, *arguments, **options):
        found = step(self, *arguments, **options)
        rows.append(found.products.rows)
        return found

    monkeypatch.setattr(Climb, "step", counted)
    fit = fitted("yes", "x + z + g", table := outcomes_table(100_000, 6))
    assert rows.count(100_000) == 1
    assert abs(table["x"].to_numpy() @ fit.rows()["residual"].to_numpy()) < 1e-8


def test_quantile_residuals_are_seeded_and_normal_under_a_sound_model():
    table = outcomes_table(4000, 8)
    for name in ("yes", "spread", "amount"):
        first, again = (fitted(name, "x + z + g", table).rows()["quantile_residual"] for _ in "12")
        assert first.equals(again)
        shares = [np.mean(first.to_numpy() < edge) for edge in (-1.645, 0, 1.645)]
        assert shares == pytest.approx([0.05, 0.5, 0.95], abs=0.02)

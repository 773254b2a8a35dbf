"""Separation is found exactly, and what it leaves finite is right."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import outcomes_table

import slopewise as sw

TABLE = outcomes_table()


def without_events(name, level, table=TABLE):
    return table.with_columns(pl.when(pl.col("g") == level).then(0).otherwise(name).alias(name))


def separation(fit):
    return fit.check()["separation"]


@pytest.mark.parametrize(
    ("name", "family"), [("yes", "binomial"), ("count", "poisson"), ("spread", "negative-binomial")]
)
def test_a_level_with_no_events_is_named_and_the_rest_are_those_of_the_other_rows(name, family):
    table = without_events(name, "b")
    fit = sw.fit(f"{name} ~ x + g", table, family=family)
    rest = sw.fit(f"{name} ~ x + g", table.filter(pl.col("g") != "b"), family=family)
    assert fit.estimates["gb"] is None and fit.n == 240
    assert_allclose(fit.terms.drop("name").drop_nulls(), rest.terms.drop("name"), rtol=1e-6)
    assert fit.deviance == pytest.approx(rest.deviance)
    assert [finding.check for finding in fit.check().problems] == ["separation"]
    assert f"{name} is always 0 where g is b" in separation(fit).message
    found = fit.predict({"x": [0.0, 0.0], "g": ["b", "c"]})
    assert (
        found["prediction"][0] == 0
        and found["mean_high"][0] is None
        and "limit" in found["note"][0]
    )
    assert found["mean_high"][1] == pytest.approx(rest.predict(at="x=0,g=c")["mean_high"][0])


def test_a_separated_reference_level_leaves_only_differences_between_the_others():
    table = without_events("yes", "a")
    fit = sw.fit("yes ~ x + g", table, family="binomial")
    rest = sw.fit("yes ~ x + g", table.filter(pl.col("g") != "a"), family="binomial")
    assert [name for name, value in fit.estimates.items() if value is not None] == ["x"]
    assert fit.test("gc = gb").p_value == pytest.approx(rest.terms["p_value"][2])
    with pytest.raises(sw.InputError, match="infinite"):
        fit.test("gc = 0")


def test_the_remedy_is_firths_method_and_it_works():
    table = without_events("yes", "b")
    remedy = sw.fit("yes ~ x + g", table, family="binomial").remedies()[0]
    assert remedy.options == {"firth": True} and remedy.mends == ["separation"]
    mended = sw.fit(remedy.formula, table, family="binomial", **remedy.options)
    assert -8 < mended.estimates["gb"] < -3 and not mended.check().problems


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_complete_separation_has_no_estimates_and_names_its_predictor(link, tmp_path):
    table = TABLE.with_columns(y=pl.col("z") > 1.2)
    fit = sw.fit("y ~ x + z", table, family="binomial", link=link, save=tmp_path / "m.json")
    assert {*fit.estimates.values()} == {None} and fit.deviance == 0
    assert "z" in separation(fit).along and "without fail in every row" in separation(fit).message
    assert (
        sw.load(tmp_path / "m.json").predict(table)["prediction"].to_list() == table["y"].to_list()
    )
    json.dumps(fit.to_dict(), allow_nan=False)


def test_a_new_row_in_the_gap_has_no_prediction():
    fit = sw.fit("y ~ x", {"x": [1, 2, 3, 7, 8, 9], "y": [*"aaabbb"]})
    assert fit.predict({"x": [0, 5.5, 7]})["prediction"].to_list() == [0, None, 1]


def test_rows_tied_on_the_boundary_keep_their_own_chance():
    fit = sw.fit("y ~ x", {"x": [1, 2, 5, 5, 5, 5, 8, 9], "y": [*"aaabbbbb"]})
    assert "in 4 of 8 rows" in separation(fit).message
    assert fit.predict()["prediction"].to_list() == pytest.approx([0, 0, *[0.75] * 4, 1, 1])


@pytest.mark.parametrize("overlap", [1e-2, 1e-6])
def test_a_slight_overlap_gives_a_large_estimate_and_no_separation(overlap):
    x = np.array([-3, -2, -1, -overlap, overlap, 1, 2, 3])
    y = np.array([0, 0, 0, 1, 0, 1, 1, 1])
    fit = sw.fit("y ~ x", {"x": x, "y": y}, family="binomial")
    assert separation(fit).status == "ok" and fit.estimates["x"] > 4
    assert abs(x @ fit.rows()["residual"].to_numpy()) < 1e-9 * overlap


def test_a_wild_value_on_the_right_side_is_not_separation():
    wild = pl.concat([TABLE, TABLE.filter(yes=1)[:1].with_columns(x=1e9)])
    fit, plain = (sw.fit("yes ~ x", table, family="binomial") for table in (wild, TABLE))
    assert_allclose(fit.terms["estimate"], plain.terms["estimate"], rtol=1e-7)
    assert_allclose(fit.terms["std_error"], plain.terms["std_error"], rtol=1e-6)


def test_one_rare_level_is_found_among_many_rows():
    table = outcomes_table(60_000, 7).with_row_index()
    rare = pl.col("index").is_in([11, 30_001, 59_000])
    table = table.with_columns(g=pl.when(rare).then(pl.lit("rare")).otherwise("g"))
    fit = sw.fit("yes ~ x + g", without_events("yes", "rare", table), family="binomial")
    rest = sw.fit("yes ~ x + g", table.filter(~rare), family="binomial")
    assert_allclose(fit.terms["estimate"][:-1], rest.terms["estimate"], rtol=1e-9)
    assert "where g is rare" in separation(fit).message


def test_a_class_that_a_level_never_has_leaves_the_other_chances_exact():
    table = TABLE.filter((pl.col("g") != "c") | (pl.col("kind") != "second"))
    fit = sw.fit("kind ~ g", table)
    assert [name for name, value in fit.estimates.items() if value is None] == ["g: c [second]"]
    assert "kind is never second where g is c" in separation(fit).message
    counts = [table.filter(g="c", kind=name).height for name in fit.classes]
    chances = fit.predict(at="g=c").select("^p_.*$").row(0)
    assert chances == pytest.approx(np.array(counts) / sum(counts), abs=1e-12)


def test_iris_setosa_is_separated_and_the_other_two_are_told_apart(public):
    iris = public("datasets", "iris")
    fit = sw.fit("Species ~ Petal.Length + Petal.Width", iris)
    pair = sw.fit("Species ~ Petal.Length + Petal.Width", iris[50:])
    assert separation(fit).status == "problem" and fit.deviance == pytest.approx(pair.deviance)
    assert_allclose(fit.predict()["p_virginica"][50:], pair.predict()["prediction"], rtol=1e-6)


def test_a_fit_that_does_not_converge_is_an_error():
    table = {"x": [0, 1, 2, 3, 4, 5], "y": [0, 0, 0, 2, 5, 9]}
    with pytest.raises(sw.InputError, match=r"did not converge.*edge of its range"):
        sw.fit("y ~ x", table, family="poisson", link="identity")


@pytest.mark.parametrize("seed", range(4))
def test_noise_beside_the_separating_predictor_is_not_blamed(seed):
    table = dict(zip("xabc", np.random.default_rng(seed).normal(size=(4, 100)), strict=True))
    fit = sw.fit("y ~ a + x + b + c", {**table, "y": table["x"] > 0}, family="binomial")
    assert separation(fit).along == ["x"] and separation(fit).message.startswith("x predicts y")


def test_the_cells_of_an_interaction_are_named(public):
    fit = sw.fit("Survived ~ Class * Age + Sex", public("datasets", "Titanic"), weights="Freq")
    wanted = "Survived is always Yes where Class and Age are (1st, Child) or (2nd, Child), so"
    assert separation(fit).message.startswith(wanted)

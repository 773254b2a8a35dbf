import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import slopewise as sw
from slopewise.cli import commands
from slopewise.models.mixed import sums

SIMULATION = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "mixed_coverage.py"))


def trial(groups=30, size=6, seed=2):
    random = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(groups), size), random.normal(size=groups * size)
    y = x + 2 * random.normal(size=groups)[g] + random.normal(size=len(g))
    return pl.DataFrame({"y": y, "x": x, "g": g, "h": random.integers(5, size=len(g))})


def finding(fit, name):
    return next(one for one in fit.to_dict()["findings"] if one["check"] == name)


def test_a_new_group_gets_the_average_and_a_wider_interval():
    fit = sw.fit("y ~ x + (1 | g)", trial())
    known, new, unnamed = fit.predict({"x": [1.0] * 3, "g": [4, 99, None]}).to_dicts()
    average, effect = sum(fit.estimates.values()), fit.group_effects["estimate"][4]
    assert known["prediction"] == pytest.approx(average + effect) and known["note"] is None
    assert new["prediction"] == pytest.approx(average) and "new group of 'g'" in new["note"]
    assert unnamed == new == fit.predict({"x": [1.0]}).row(0, named=True)
    spread = (fit.sigma**2 + fit.variances["variance"][0]) ** 0.5
    assert 1.96 < (new["high"] - average) / spread < 2.2
    assert 1.96 < (known["high"] - known["prediction"]) / fit.sigma < 2.2


def test_a_saved_model_keeps_slopes_and_several_groupings(tmp_path):
    table = trial().with_columns(z=pl.col("x").reverse())
    fit = sw.fit("y ~ x + (z | g) + (1 | h)", table, save=tmp_path / "m.json")
    loaded, new = sw.load(tmp_path / "m.json"), table[::7].with_columns(pl.col("g") * 2)
    assert loaded.predict(new).equals(fit.predict(new))
    assert loaded.group_effects.equals(fit.group_effects) and loaded.terms.equals(fit.terms)


def test_a_row_with_no_group_is_left_out_and_counted():
    table = trial().with_columns(g=pl.when(pl.int_range(180) > 2).then("g"))
    fit, wanted = (sw.fit("y ~ x + (1 | g)", own) for own in (table, table[3:]))
    assert (fit.n, fit.rows_dropped) == (177, 3) and "g is missing" in " ".join(str(fit).split())
    assert_allclose(fit.terms["std_error"], wanted.terms["std_error"])


def test_a_group_far_from_the_others_is_named():
    table = trial().with_columns(pl.col("y") + 15 * (pl.col("g") == 7))
    found = finding(sw.fit("y ~ x + (1 | g)", table), "group_effects")
    assert found["status"] == "problem" and "g '7'" in found["message"]
    assert finding(sw.fit("y ~ x + (1 | g)", trial()), "group_effects")["status"] == "ok"


def test_a_group_that_sways_a_slope_is_named():
    own = pl.col("g") == 7
    table = trial().with_columns(x=pl.col("x") * (1 + 4 * own))
    found = finding(sw.fit("y ~ x + (1 | g)", table), "group_influence")
    assert found["status"] == "problem" and "g '7'" in found["message"]
    assert finding(sw.fit("y ~ x + (1 | g)", trial()), "group_influence")["status"] == "ok"


def test_the_chart_has_a_point_for_each_group(tmp_path):
    fit = sw.fit("y ~ x + (1 | g)", trial(), report=tmp_path / "r.html")
    (axes,) = fit.plot("groups").axes
    order = fit.group_effects.sort("estimate")["level"].to_list()
    assert [label.get_text() for label in axes.get_yticklabels()] == order
    assert (
        "how far each group of g lies" in (tmp_path / "r.html").read_text(encoding="utf-8").lower()
    )


def test_a_factor_of_too_many_levels_points_to_groups():
    table = trial(2500, 2).with_columns(pl.format("p{}", "g").alias("g"))
    with pytest.raises(sw.InputError, match=r"(?s)\(1 \| g\).*\| g.*by="):
        sw.fit("y ~ x + g", table)


def test_compare_tells_known_groups_from_new_ones():
    def error(**folds):
        options = {"with_": "y ~ x + (1 | g)", "knn": False, "degree": 1}
        found = sw.compare("y ~ x", trial(), **options, **folds).candidates
        return found.filter(method="mixed")["test_mse"].item()

    assert error() < 1.6 < 3 < error(group="g")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["y ~ x + (1 | row)"], "a group for each of the 60 rows"),
        (["y ~ x + (1 | one)"], "only one group"),
        (["y ~ x + (x + h | g)"], "60 rows cannot carry"),
        (["y ~ x + factor(g) + (1 | g)"], "nothing is left for a random one"),
        (["y ~ x + (I(twin > 90) | g)"], "a column that varies within groups"),
        (["y ~ x + (0 + x + I(2 * x) | g)"], "repeats no other"),
        (["y ~ x:factor(h) + (1 | g) + (0 + x | h)"], "of 'h' its own x"),
        (["y ~ x + (1 | g) + (1 | twin)"], "the same groups"),
        (["y ~ x + (1 | g) + (x | g)"], "twice"),
        (["y ~ x + (1 | g) | h"], "not both"),
        (["y ~ x * (1 | g)"], "added on its own"),
        (["copied ~ 1 + (1 | g)"], "no scatter left within"),
        (["h ~ x + (1 | g)", "--family", "poisson"], "--cluster"),
        (["y ~ x + (1 | g)", "--se", "hc3"], "do not apply"),
        (["y ~ x + (1 | g)", "--method", "knn"], "default method"),
        (["y ~ x", "--method", "mixed"], "needs a random effect"),
    ],
)
def test_bad_input_ends_with_its_cause(arguments, cause, tmp_path):
    more = {"one": 1, "twin": 99 - pl.col("g"), "copied": pl.col("y").first().over("g")}
    trial(20, 3).with_row_index("row").with_columns(**more).write_csv(tmp_path / "t.csv")
    result = CliRunner().invoke(
        commands, ["fit", arguments[0], str(tmp_path / "t.csv"), *arguments[1:]]
    )
    assert result.exit_code == 2 and cause in " ".join(result.stderr.split())


def test_too_many_crossed_effects_are_refused(monkeypatch):
    monkeypatch.setattr(sums, "MOST_LINKED", 4)
    with pytest.raises(sw.InputError, match="'h' has 5 random effects that crossing ties"):
        sw.fit("y ~ x + (1 | g) + (1 | h)", trial())
    assert sw.fit("y ~ x + (1 | g/h)", trial()).n == 180


def test_calibration_is_refused():
    with pytest.raises(sw.InputError, match="a curve for each group"):
        sw.fit("y ~ x + (1 | g)", trial()).calibrate({"y": [1.0]})


@pytest.mark.slow
@pytest.mark.parametrize("groups", [8, 50])
def test_intervals_cover(groups):
    """A short run of the simulation, with room for its noise."""
    found = SIMULATION["rates"]("intercepts", groups, 400, checked=False)
    assert all(0.91 < rate < 0.98 for rate in found.values()), found


def test_a_crossed_groups_sway_is_what_leaving_it_out_does():
    formula, own = "y ~ x + treated + (1 | g) + (1 | h)", pl.col("h") == 2
    table = trial().with_columns(treated=pl.col("g") % 2)
    assert finding(sw.fit(formula, table), "group_influence")["status"] == "ok"
    table = table.with_columns(x=pl.col("x") * (1 + 2 * own))
    message = finding(sw.fit(formula, table), "group_influence")["message"]
    without = sw.fit(formula, table.filter(~own)).estimates["x"]
    assert "h '2'" in message and float(message.split()[-2]) == pytest.approx(without, abs=5e-4)


@pytest.mark.parametrize("part", ["+ (1 | g)", "| time + g"])
def test_an_order_runs_within_each_group(part):
    walk = np.random.default_rng(1).normal(size=(30, 6)).cumsum(axis=1).ravel()
    table = trial().with_columns(pl.col("y") + 5 * walk, time=np.arange(180) % 6)
    shuffled = table.sample(fraction=1, shuffle=True, seed=1)
    wanted = finding(sw.fit(f"y ~ x {part}", table), "independence")
    found = finding(sw.fit(f"y ~ x {part}", shuffled, order="time"), "independence")
    assert found["status"] == "problem" and found["size"] == pytest.approx(wanted["size"])


def test_a_missing_random_slope_is_offered():
    slopes = np.repeat(np.random.default_rng(1).normal(size=30), 6)
    table = trial().with_columns(t=np.arange(180) % 6)
    fit = sw.fit("y ~ t + (1 | g)", table.with_columns(y=table["y"] + table["t"] * (2 * slopes)))
    assert fit.to_dict()["remedies"][0]["formula"] == "y ~ t + (t | g)"


def test_the_unit_of_the_weights_changes_no_interval():
    def predicted(w):
        fit = sw.fit("y ~ x + (1 | g)", trial(6).with_columns(w=w), weights="w")
        return fit.predict({"x": [1.0, 1.0], "g": [1, 99], "w": [w, w]}).select("low", "high")

    assert_allclose(predicted(1000.0), predicted(1.0), rtol=1e-6)


def test_a_typed_group_is_known_by_its_number():
    fit = sw.fit("y ~ x + (1 | g)", trial())
    found = fit.predict(at=["x=1,g=3", "x=1,g=3.0", "x=1"])["prediction"]
    assert found[0] == found[1] != found[2]

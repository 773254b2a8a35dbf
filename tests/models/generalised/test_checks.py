"""Each fault gets one finding and a command that mends it, and bad input gets its row."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from samples import outcomes_table

import slopewise as sw
from slopewise.cli import commands

TABLE = outcomes_table(400)
X, RANDOM = TABLE["x"].to_numpy(), np.random.default_rng
MEAN = np.exp(1.5 + X / 2)


def problems(fit):
    return [finding.check for finding in fit.check().problems]


def mended(fit, table, **options):
    remedy = fit.remedies()[0]
    return sw.fit(remedy.formula, table, **options | remedy.options)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "family"), [("yes", "binomial"), ("count", "poisson")])
def test_a_sound_model_of_200_rows_seldom_raises_an_alarm(name, family):
    fits = (
        sw.fit(f"{name} ~ x + z + g", outcomes_table(200, s), family=family) for s in range(200)
    )
    assert sum(bool(problems(fit)) for fit in fits) <= 6


@pytest.mark.slow
def test_threefold_overdispersion_is_found():
    def found(seed):
        y = RANDOM(seed).poisson(RANDOM(seed + 999).gamma(MEAN[:200] / 2, 2))
        return "dispersion" in problems(sw.fit("y ~ x", {"x": X[:200], "y": y}, family="poisson"))

    assert sum(map(found, range(60))) >= 57


def test_overdispersion_is_sized_and_mended_by_the_negative_binomial():
    fit = sw.fit("spread ~ x + z + g", TABLE, family="poisson")
    squares = (fit.rows()["pearson_residual"] ** 2).sum()
    assert problems(fit) == ["dispersion"]
    assert fit.check()["dispersion"].size == pytest.approx(squares / 395)
    assert [remedy.options for remedy in fit.remedies()] == [
        {"family": "negative-binomial"},
        {"se": "hc3"},
    ]
    assert not problems(mended(fit, TABLE))
    assert sw.fit(fit.formula, TABLE, family="poisson", se="hc3").check()["dispersion"].allowed_for


def test_overdispersed_trials_get_robust_errors():
    table = TABLE.with_columns(wins=RANDOM(1).binomial(TABLE["n"], RANDOM(2).beta(2, 2, 400)))
    fit = sw.fit("wins ~ x", table, family="binomial", trials="n")
    assert problems(fit) == ["dispersion"] and fit.remedies()[0].options == {"se": "hc3"}


def test_excess_zeros_are_told_from_plain_overdispersion():
    y = RANDOM(1).poisson(MEAN) * (RANDOM(2).random(400) > 0.3)
    fit = sw.fit("y ~ x", {"x": X, "y": y}, family="poisson")
    assert problems(fit) == ["dispersion"] and "excess zeros" in fit.check()["dispersion"].message
    assert "whether it is zero" in " ".join(fit.remedies().advice)
    plain = sw.fit("spread ~ x", TABLE, family="poisson")
    assert "zeros" not in plain.check()["dispersion"].message


def test_a_curve_is_the_one_cause_of_the_scatter_that_it_brings():
    table = {"x": X, "n": TABLE["n"], "y": RANDOM(1).poisson(TABLE["n"] * np.exp(X - 2 * X * X))}
    fit = sw.fit("y ~ x + offset(log(n))", table, family="poisson")
    assert problems(fit) == ["linearity"] and fit.check()["dispersion"].behind_curve
    better = mended(fit, table, family="poisson")
    assert not problems(better) and better.estimates["I(x^2)"] == pytest.approx(-2, abs=0.2)


def test_a_curve_in_one_class_is_found():
    logs = np.array([0 * X, X, 4 * X * X - 1.5]) + RANDOM(1).gumbel(size=(3, 400))
    table = {"x": X, "y": np.array([*"abc"])[logs.argmax(axis=0)]}
    fit = sw.fit("y ~ x", table)
    assert problems(fit) == ["linearity"] and not problems(mended(fit, table))


def test_one_wild_count_is_blamed_on_its_row_and_not_on_the_family():
    table = TABLE.clone()
    table[41, "count"] = 90
    fit = sw.fit("count ~ x + z + g", table, family="poisson")
    assert problems(fit) == ["influence"] and fit.check()["influence"].rows == [42]


def test_repeated_patients_get_clustered_errors():
    patient = np.arange(400) // 8
    chance = 1 / (1 + np.exp(-X - 2 * RANDOM(1).normal(size=50)[patient]))
    table = {"x": X, "patient": patient, "y": RANDOM(2).binomial(1, chance)}
    fit = sw.fit("y ~ x", table, family="binomial")
    assert problems(fit) == ["independence"] and fit.remedies()[0].options == {"cluster": "patient"}


def test_a_gamma_whose_dispersion_changes_is_found_by_its_quantile_residuals():
    shape = np.exp(2 + 2 * X)
    fit = sw.fit("y ~ x", {"x": X, "y": RANDOM(1).gamma(shape, MEAN / shape)}, family="gamma")
    assert problems(fit) == ["dispersion"] and fit.check()["dispersion"].along == ["x"]


def test_few_events_and_collinear_predictors_are_problems():
    table = TABLE.with_columns(y=pl.Series(np.arange(400) % 50 == 7), twin=X + TABLE["z"] / 20)
    fit = sw.fit("y ~ x + z + n", table, family="binomial")
    assert problems(fit) == ["events"] and fit.check()["events"].size == pytest.approx(8 / 3)
    assert fit.remedies()[0].options == {"firth": True}
    assert problems(sw.fit("answer ~ x + twin", table)) == ["collinearity"]


@pytest.mark.parametrize(
    ("formula", "flags", "change", "words"),
    [
        ("count ~ x", "--family poisson", {"count": -2}, ["Row 4", "'count' is -2", "negative"]),
        (
            "wins ~ x",
            "--family binomial --trials n",
            {"wins": 31, "n": 30},
            ["Row 4", "31", "30 trials"],
        ),
        ("wins ~ x", "--family binomial --trials n", {"n": -3}, ["Row 4", "'n' is -3"]),
        ("z ~ x", "--family binomial --trials n", {}, ["Row 1", "count of successes", "--weights"]),
        (
            "count ~ x",
            "--family poisson --exposure n",
            {"n": 0, "count": 2},
            ["Row 4", "exposure 'n' of zero"],
        ),
        (
            "count ~ x + offset(log(n))",
            "--family poisson",
            {"n": 0},
            ["Row 4", "offset", "log of zero"],
        ),
        (
            "yes ~ x",
            "--family binomial",
            {"yes": 2},
            ["Row 4", "'yes' is 2", "--trials", "factor(yes)"],
        ),
        ("amount ~ x", "--family gamma", {"amount": 0.0}, ["Row 4", "positive"]),
        ("amount ~ x", "--family negative-binomial", {}, ["Row 1", "whole counts"]),
        ("I(0 * yes) ~ x", "--family binomial", {}, ["0 in every row", "one class"]),
        ("I(0 * yes) ~ x", "--family poisson", {}, ["0 in every row"]),
        ("same ~ x", "", {}, ["'same'", "'no' in every row", "one class"]),
        ("many ~ x", "", {}, ["'many' has 300 classes", "limit of 50", "Merge"]),
        ("kind ~ x", "--family binomial", {}, ["3 classes", "'first'"]),
        ("answer ~ x", "--family poisson", {}, ["2 classes"]),
        ("count ~ x", "--exposure n", {}, ["--family poisson"]),
        ("yes ~ x", "--family binomial --exposure n", {}, ["--exposure needs --family poisson"]),
        (
            "count ~ x",
            "--family poisson --link probit",
            {},
            ["--link must be log, sqrt or identity"],
        ),
        ("amount ~ x", "--family gamma --firth", {}, ["--firth needs"]),
        ("count ~ x - offset(z)", "--family poisson", {}, ["An offset is added"]),
        ("count ~ x + log(offset(z))", "--family poisson", {}, ["whole term"]),
        ("yes ~ x", "--family binomial --method knn", {}, ["--family belongs to"]),
    ],
)
def test_bad_input_exits_with_the_row_and_the_mend(formula, flags, change, words, tmp_path):
    table = TABLE.with_columns(
        same=pl.lit("no"), many=pl.Series([f"k{k % 300}" for k in range(400)])
    )
    for name, value in change.items():
        table[3, name] = value
    table.write_csv(tmp_path / "t.csv")
    done = CliRunner().invoke(commands, ["fit", formula, str(tmp_path / "t.csv"), *flags.split()])
    assert done.exit_code == 2 and [word for word in words if word not in done.stderr] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("answer ~ x + g", {}, ["Odds ratio", "Calibration", "Quantile residual"]),
        (
            "spread ~ x + z",
            {"family": "poisson", "exposure": "n"},
            ["per unit of n", "Before and after"],
        ),
        ("kind ~ x + g", {}, ["fitted chance", "Calibration"]),
        ("split ~ x + z", {"family": "binomial"}, ["without fail", "firth"]),
        ("yes ~ x", {}, ["Logistic regression", "After"]),
    ],
)
def test_the_report_shows_what_suits_the_family(formula, options, words, tmp_path):
    table = TABLE.with_columns(split=pl.col("x") > 0)
    sw.fit(formula, table, report=tmp_path / "r.html", **options)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert [word for word in words if word not in page] == [] and "for a new row<" not in page


def test_a_table_of_frequencies_is_checked_as_its_cases_are():
    cells = TABLE.group_by("spread", "g").len("cases").sort("g", "spread")
    tallied = sw.fit("spread ~ g", cells, family="poisson", weights="cases")
    plain = sw.fit("spread ~ g", TABLE, family="poisson")
    assert problems(tallied) == ["dispersion"] and tallied.to_dict()["survival"] is None
    assert tallied.check()["dispersion"].size == pytest.approx(plain.check()["dispersion"].size)
    assert [remedy.options for remedy in tallied.remedies()] == [{"family": "negative-binomial"}]
    assert tallied.predict(at="g=a")["high"][0] == plain.predict(at="g=a")["high"][0]
    with pytest.raises(sw.InputError, match="table of frequencies"):
        sw.compare("spread ~ g", cells, family="poisson", weights="cases")


def test_poisson_for_the_risk_of_a_common_outcome_gets_robust_errors():
    assert sw.fit("yes ~ x", TABLE, family="poisson").remedies()[0].options == {"se": "hc3"}


def test_a_stray_cell_does_not_make_a_third_class():
    table = TABLE.clone()
    table[9, "answer"] = "?"
    with pytest.raises(sw.InputError, match=r"Row 10: 'answer' is '\?'.*missing='\?'"):
        sw.fit("answer ~ x", table)
    assert sw.fit("answer ~ x", table, missing="?").family == "binomial"
    assert sw.fit("answer ~ x", table, family="multinomial").classes == ["?", "no", "yes"]


def test_a_wild_predictor_is_blamed_only_if_its_row_disagrees():
    for answer, blamed in (("yes", []), ("no", [401])):
        table = pl.concat([TABLE, TABLE[:1].with_columns(x=500.0, answer=pl.lit(answer))])
        finding = sw.fit("answer ~ x", table).check()["influence"]
        assert finding.rows == blamed and (finding.status == "problem") == bool(blamed)

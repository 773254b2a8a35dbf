"""The flags that a user would guess."""

import json

import polars as pl
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from samples import mixed_table

import slopewise as sw
from slopewise.cli import commands

DATA = mixed_table()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.write_csv("t.csv")
    return lambda *words: CliRunner().invoke(commands, words)


def test_at_predicts_typed_rows(run):
    run("fit", "y ~ x + a", "t.csv", "--save", "m.json")
    done = run("predict", "m.json", "--at", "x=3, a=mid", "--at", "A=lo,x=4.5", "--json")
    wanted = (
        smf.ols("y ~ x + a", DATA.to_pandas()).fit().predict({"x": [3, 4.5], "a": ["mid", "lo"]})
    )
    assert [row["prediction"] for row in json.loads(done.stdout)["rows"]] == pytest.approx(wanted)
    assert "read the text" not in done.stderr


def test_at_reads_dates_and_levels_that_look_like_numbers():
    data = {
        "y": [1.0, 3, 2, 5, 4, 7],
        "g": [1, 2] * 3,
        "day": [f"2024-01-0{d}" for d in range(1, 7)],
    }
    fit = sw.fit("y ~ day + factor(g)", data)
    assert fit.predict(at="day=2024-01-04,g=2").equals(fit.predict()[3])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--at", "x=3"], "--at gives no value for 'a'. Write --at 'x=VALUE,a=VALUE'."),
        (["--at", "x=3,a=lo,q=1"], "'q', which is not a predictor"),
        (["--at", "x=3,x=4"], "'x' twice"),
        (["--at", "3"], "needs a name before each value"),
        (["--at", "x=three,a=lo"], "'three'"),
        (["--at", "x=3,a=lo", "t.csv"], "not both"),
        ([], "Give a table of new ones, or --at."),
    ],
)
def test_a_bad_point_is_explained(run, words, message):
    run("fit", "y ~ x + a", "t.csv", "--save", "m.json")
    done = run("predict", "m.json", *words)
    assert done.exit_code == 2 and message in done.stderr


def test_each_hypothesis_is_tested(run):
    words = "fit", "y ~ x + z", "t.csv", "--test", "x = z", "--test", "x = 0, z = 0"
    theirs = smf.ols("y ~ x + z", DATA.to_pandas()).fit()
    found = json.loads(run(*words, "--json").stdout)["tests"]
    assert [test["f"] for test in found] == pytest.approx(
        [theirs.f_test("x = z").fvalue, theirs.fvalue]
    )
    assert "Test of x = z" in run(*words).stdout


@pytest.mark.parametrize(("formula", "against"), [("y ~ x + z", "y ~ x"), ("y ~ x", "y ~ x + z")])
def test_against_uses_the_rows_that_both_models_have(run, formula, against):
    gappy = DATA.with_columns(z=pl.when(pl.col("u") < 1).then("z"))
    gappy.write_csv("gappy.csv")
    found = json.loads(run("fit", formula, "gappy.csv", "--against", against, "--json").stdout)
    small, large = (
        smf.ols(f, gappy.drop_nulls().to_pandas()).fit() for f in ("y ~ x", "y ~ x + z")
    )
    assert found["against"]["f"] == pytest.approx(large.compare_f_test(small)[0])
    assert (found["against"]["n"], found["n"]) == (large.nobs, large.nobs if "z" in formula else 90)


def test_full_gives_what_the_brief_summary_leaves_out(run):
    brief, full = (run("fit", "y ~ x + a", "t.csv", *flag).stdout for flag in ([], ["--full"]))
    for part in ("Analysis of variance", "Each term as a whole", "Durbin-Watson", "AIC"):
        assert part in full and part not in brief
    assert "--full gives more" in brief


def test_a_shell_is_told_of_flags(run):
    assert "Add --se hac, or leave --lags out" in run("fit", "y ~ x", "t.csv", "--lags", "2").stderr
    with pytest.raises(sw.InputError, match='Add se="hac", or leave lags= out'):
        sw.fit("y ~ x", "t.csv", lags=2)


def test_rs_and_numpys_spellings_are_understood():
    ours = sw.fit("np.log(y) ~ np.sqrt(x) + as.factor(b)", DATA).estimates
    assert [*ours] == ["(Intercept)", "sqrt(x)", "as.factor(b)q"]
    assert [*ours.values()] == [*sw.fit("log(y) ~ sqrt(x) + b", DATA).estimates.values()]


@pytest.mark.parametrize(
    ("formula", "named"),
    [
        ("Surv(y, x == 1) ~ z", "Surv()"),
        ("y ~ a + Error(b/a)", "Error()"),
        ("cbind(y, x) ~ z", "cbind()"),
    ],
)
def test_what_is_not_supported_is_named_as_such(run, formula, named):
    done = run("fit", formula, "t.csv")
    assert f"{named} is not supported" in done.stderr and "backticks" not in done.stderr


def test_the_column_whose_gaps_empty_a_factor_is_named():
    # z has more gaps in all, but it is u's that take the other level away.
    data = DATA.with_columns(
        u=pl.when(pl.col("b") == "p").then("u"),
        z=pl.when((pl.col("b") == "q") | (pl.col("x") > 7)).then("z"),
    ).filter((pl.col("b") == "p") | (pl.col("x") < 3))
    with pytest.raises(sw.InputError, match=r"'b' has only the level 'p'.* gaps in 'u'"):
        sw.fit("y ~ z + u + b", data)


@pytest.mark.parametrize(
    "flags", ["--level 0.9 --level=0.8", "--checks --no-checks", "--se hc3 --se hac"]
)
def test_a_repeated_flag_is_refused(run, flags):
    result = run("fit", "y ~ x", "t.csv", *flags.split())
    assert result.exit_code == 2 and "is given 2 times" in result.stderr


def test_a_second_cluster_adds_to_the_first(run):
    twice = run("fit", "y ~ x", "t.csv", "--cluster", "a", "--cluster", "b", "--json", "--json")
    assert twice.stdout == run("fit", "y ~ x", "t.csv", "--cluster", "a,b", "--json").stdout
    assert twice.stdout != run("fit", "y ~ x", "t.csv", "--cluster", "b", "--json").stdout

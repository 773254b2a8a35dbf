"""`slopewise correlate` as a user meets it: flags, messages and the report."""

import json

import numpy as np
import polars as pl
import pytest
from browser import opened
from click.testing import CliRunner

import slopewise as sw
from slopewise.cli import commands

TABLE = """\
name,"mass, kg",top speed,mass,wheels
a,10,31,5,4
b,12,29,7,4
c,17,25,6,4
d,21,,9,4
e,25,20,8,4
f,28,14,9,4
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, text=TABLE):
        (tmp_path / "t.csv").write_text(text)
        return CliRunner().invoke(commands, ["correlate", "t.csv", *words], catch_exceptions=False)

    return run


def test_json_has_the_fixed_keys_and_names_what_was_skipped(run):
    result = json.loads(run("--json").stdout)
    assert result["skipped"] == ["name"]
    assert [*result["pairs"][0]][:8] == ["x", "y", "n", "covariance", "r", "low", "high", "p_value"]
    assert [pair["n"] for pair in result["pairs"]] == [5, 6, 6, 5, 5, 6]


def test_the_summary_says_strength_direction_gaps_and_reasons(run):
    said = " ".join(run().stdout.split())
    assert "very strong negative correlation" in said
    assert "top speed tends to fall as mass, kg rises" in said
    assert "left out: 'name'" in said
    assert "For 3 pairs, r is undefined: wheels is constant" in said
    said = " ".join(run("--columns", "mass,top speed", "--level", "0.99").stdout.split())
    assert "n = 5 of 6 rows" in said
    assert "could be chance" in said


@pytest.mark.parametrize(
    ("words", "columns"),
    [
        (["--columns", "mass, kg,top speed"], ["mass, kg", "top speed"]),
        (["--columns", "Top Speed, mass,"], ["top speed", "mass"]),
        (["--columns", "mass,`mass, kg`"], ["mass", "mass, kg"]),
        (["--columns", "mass, kg", "--columns", "mass,wheels"], ["mass, kg", "mass", "wheels"]),
    ],
)
def test_names_may_hold_commas_and_spaces(run, words, columns):
    assert json.loads(run("--json", *words).stdout)["columns"] == columns


@pytest.mark.parametrize(
    ("words", "text", "message"),
    [
        (["--columns", "mass, kg,wheel"], TABLE, "'wheels'"),
        (["--columns", "mass"], TABLE, "at least two"),
        (["--columns", "mass,mass"], TABLE, "named twice"),
        (["--columns", "mass,name"], TABLE, "'name'"),
        (["--level", "95"], TABLE, "between 0 and 1"),
        (["--report", "t.csv"], TABLE, "is an input"),
        ([], "x,g\n1,a\n2,b\n", "only 'x' holds numbers"),
        ([], "x,y\n1,2\n2,inf\n3,5\n", "Row 2: 'y' is infinite"),
        ([], "x,y\n1,2\n2,3\n3e200,5\n", "Row 3: 'x' is 3e+200"),
        ([], "x,y\n1e-200,2\n2e-200,3\n", "'x' is too small"),
        ([], TABLE.replace("17", "heavy"), "'heavy'"),
        ([], "x,y\n", "rows"),
    ],
)
def test_bad_input_is_named(run, words, text, message):
    result = run(*words, text=text)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_too_many_columns_are_refused():
    with pytest.raises(sw.InputError, match="501 columns are more than the limit of 500"):
        sw.correlate({f"c{i}": [1.0, 2.0] for i in range(501)})


def test_reading_flags_apply(run):
    text = "x;y\n1,5;2\n2,5;-99\n3,5;6\n4,5;8\n"
    pair = json.loads(run("--json", "--missing", "-99", text=text).stdout)["pairs"][0]
    assert (pair["n"], pair["r"]) == (3, 1)


def test_dates_and_truths_count_when_named(run):
    text = "day,wet,y\n2024-01-01,true,1\n2024-01-03,false,5\n2024-01-04,false,7\n"
    pairs = json.loads(run("--json", "--columns", "y,day,wet", text=text).stdout)["pairs"]
    assert [pair["covariance"] for pair in pairs[:2]] == pytest.approx([14 / 3, -5 / 3])


@pytest.mark.slow
def test_the_report_is_small_offline_and_keeps_names_as_text(tmp_path):
    random = np.random.default_rng(0)
    names = ["<script>alert(1)</script>", "$x_1$", *(f"c{i}" for i in range(58))]
    values = random.normal(size=(60, 210)) + random.normal(size=210)
    values[1], values[2], values[3] = values[0] ** 2, 7.0, np.nan
    sw.correlate(pl.DataFrame(dict(zip(names, values, strict=True))), report=tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 2_000_000
    with opened(tmp_path / "r.html") as visit:
        assert visit.page.locator("figure svg").count() == 2
        assert visit.page.locator("script").count() == 0
        assert "$x_1$" in visit.page.locator("figure svg").first.text_content()
        assert "8 of the 60 columns" in visit.page.inner_text("body")
    assert visit.errors == visit.requests == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "table",
    [
        {"x": [1, 2, 3, 4], "y": [1, 3, 2, 5]},
        {"x": [1e15, 1e15 + 1, 1e15 + 2], "y": [0.0, 0.0, 0.0]},
        {"x": [1.0, None], "y": [None, 2.0]},
    ],
)
def test_a_lone_pair_is_drawn_whatever_it_holds(tmp_path, table):
    sw.correlate(table, report=tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text().count("<figure>") == 3

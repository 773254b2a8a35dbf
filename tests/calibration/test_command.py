"""`slopewise calibrate` as a user meets it: saved models, flags, files and messages."""

import json
from pathlib import Path

import polars as pl
import pytest
from browser import opened
from click.testing import CliRunner

import slopewise as sw
from slopewise.cli import commands

STANDARDS = "x,y,z,g\n1,3.1,5,a\n2,4.9,3,b\n3,7.2,8,a\n4,8.8,1,b\n5,11.1,2,a\n6,12.9,7,b\n"
READINGS = "vial,y\n01,6\n1,9\n01,6.2\n<b>C</b>,NA\n=D,40\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("standards.csv").write_text(STANDARDS)

    def run(*words, formula="y ~ x", text=READINGS):
        sw.fit(formula, "standards.csv", level=0.9, checks=False, save="m.json")
        Path("t.csv").write_text(text)
        words = ["calibrate", "m.json", "t.csv", *words]
        return CliRunner().invoke(commands, words, catch_exceptions=False)

    return run


def test_a_saved_model_gives_what_the_live_fit_does(run):
    result = json.loads(run("--json", "--sample", "vial", "--standards", "standards.csv").stdout)
    live = sw.fit("y ~ x", "standards.csv", level=0.9).calibrate("t.csv", sample="vial")
    assert result == live.to_dict()
    assert result["level"] == 0.9
    assert [row["replicates"] for row in result["rows"]] == [2, 1, 2, None, 1]
    assert len(result["recovery"]) == 6


def test_the_summary_shows_each_sample_once_with_its_flags(run):
    said = run("--sample", "vial").stdout
    assert [line.split()[0] for line in said.splitlines() if " 01 " in line] == ["1"]
    assert "Row 5: out of range: above the highest standard." in said
    assert "--standards" in said


def test_known_values_beside_the_readings_give_recovery(run):
    result = json.loads(run("--json", text="x,y\n2,5.2\n,9\n").stdout)
    checked, unknown = result["rows"]
    assert checked["recovery"] == pytest.approx(50 * checked["estimate"])
    assert (unknown["recovery"], unknown["estimate"] > 0) == (None, True)
    assert [level["known"] for level in result["recovery"]] == [2]


@pytest.mark.parametrize("cell", ["", "unknown"])
def test_a_column_for_x_need_not_hold_numbers(run, cell):
    result = json.loads(run("--json", text=f"x,y\n{cell},6\n{cell},9\n").stdout)
    assert [row["estimate"] for row in result["rows"]] == pytest.approx([2.49, 4.01], abs=0.01)
    assert result["recovery"] is None


def test_out_writes_the_results_beside_the_input(run):
    run("--out", "o.csv")
    written = pl.read_csv("o.csv", schema_overrides={"vial": pl.String})
    assert written.columns[:5] == ["vial", "y", "estimate", "low", "high"]
    assert written["vial"].to_list() == ["01", "1", "01", "<b>C</b>", "'=D"]
    assert written["high"].to_list() == sw.calibrate("m.json", "t.csv").rows["high"].to_list()


def test_a_typed_file_keeps_numbers_as_numbers(run):
    run("--out", "o.parquet")
    assert pl.read_parquet("o.parquet")["y"].to_list() == [6, 9, 6.2, None, 40]


def test_a_converged_descent_calibrates_as_least_squares_does(run):
    sw.fit("y ~ x", "standards.csv", method="descent", save="descent.json")
    wanted = sw.calibrate(sw.fit("y ~ x", "standards.csv"), {"y": [6.0]}).rows
    assert sw.calibrate("descent.json", {"y": [6.0]}).rows.equals(wanted)


@pytest.mark.parametrize(
    "options", [{"method": "knn"}, {"method": "descent", "rate": 0.01, "max_steps": 2}]
)
def test_a_model_with_no_band_is_refused(run, options):
    with pytest.raises(sw.InputError, match=r"Calibration cannot be had.* intervals"):
        sw.calibrate(sw.fit("y ~ x", "standards.csv", **options), {"y": [6.0]})


def test_reading_flags_apply(run):
    rows = json.loads(run("--json", "--missing", "-9", text="id;Y\n1;6,0\n2;-9\n").stdout)["rows"]
    assert [row["reading"] for row in rows] == [6, None]


@pytest.mark.parametrize(
    ("words", "formula", "message"),
    [
        ([], "y ~ x + z", "2 numeric predictors ('x' and 'z')"),
        ([], "y ~ g", "no numeric predictor"),
        ([], "I(y/x) ~ x", "which is the unknown"),
        ([], "y ~ x + g", "no column 'g'"),
        ([], "z ~ x", "no column 'z'"),
        (["--sample", "tube"], "y ~ x", "no column 'tube'"),
        (["--standards", "t.csv"], "y ~ x", "no column 'x'"),
        (["--replicates", "0"], "y ~ x", "from 1 to"),
        (["--level", "95"], "y ~ x", "between 0 and 1"),
        (["--out", "t.csv"], "y ~ x", "is an input"),
        (["--report", "m.json"], "y ~ x", "is an input"),
        (["--standards", "standards.csv", "--out", "standards.csv"], "y ~ x", "is an input"),
    ],
)
def test_bad_input_is_named(run, words, formula, message):
    result = run(*words, formula=formula)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_word_among_the_readings_is_named(run):
    result = run(text="y\n5\n6\n7\nsaturated\n8\n")
    assert result.exit_code == 2
    assert "'saturated'" in result.stderr


@pytest.mark.slow
def test_the_report_draws_each_curve_and_keeps_names_as_text(run):
    text = "vial,g,y\n<b>C</b>,a,6\nB,b,9\n"
    words = ["--sample", "vial", "--standards", "standards.csv", "--report", "r.html"]
    run(*words, formula="y ~ x + g", text=text)
    with opened("r.html") as visit:
        assert visit.page.locator("figure svg").count() == 2
        assert "<b>C</b>" in visit.page.inner_text("body")
    assert visit.errors == visit.requests == []


@pytest.mark.parametrize(("command", "key"), [("calibrate", "estimate"), ("predict", "prediction")])
def test_a_row_of_empty_cells_keeps_its_place(run, command, key):
    run(text="x,y\n1,3\n,\n3,7\n")
    done = CliRunner().invoke(commands, [command, "m.json", "t.csv", "--json"])
    assert [row[key] is None for row in json.loads(done.stdout)["rows"]] == [False, True, False]


def test_a_reading_with_no_weight_is_told_both_mends(run):
    row = sw.calibrate(sw.fit("y ~ x", "standards.csv", weights="z"), {"y": [6.0]}).rows
    assert row["low"][0] is None
    assert "add the column 'z'" in row["note"][0]
    assert 'weights "1/x^2"' in row["note"][0]

"""Numbers that stand for a gap, and labels that look like numbers."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from reading import Elsewhere, read, refusal, select

import slopewise as sw
from slopewise.cli import commands
from slopewise.numeric.kernels import Kernel
from slopewise.tables.base import Role

SMALL = [1.5, 4.25, 2.0, 3.75, 0.5, 2.5]


@pytest.mark.slow
@pytest.mark.parametrize(
    "code", [-999, 9999, -9.99, 99, -99.9, 999.9, -9999, -32768, -888, -999.25, -6999]
)
@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.String])
def test_a_code_far_outside_its_column(code, dtype):
    data = {"x": pl.Series([*SMALL, code], dtype=pl.Float64).cast(dtype)}
    message = refusal(data)
    assert all(word in message for word in ("row 7", f"--missing {code:g}", "--not-missing"))
    assert read(data, missing=code)["x"][-1] is None
    assert read(data, not_missing=code)["x"][-1] == pytest.approx(code)


@pytest.mark.parametrize(
    "values",
    [
        [849, 1200, 650, 999, 720],
        [850, 600, 999, 700, 520],
        [950, 955, 960, 949, 999],
        [0.99, 1.49, 1.99, 0.79, 9.99],
        [18, 35, 64, 22, 99],
        [-250, 120, -999, 800, 40],
        [-9, 3, 12, 20, 31],
        [1, 2, 3, 4, 5, 1000],
        [1, 2, 3, 4, 5, 98],
        [1, 999],
        [0.9, 1, 10, 999],
    ],
)
def test_a_like_number_is_data(values):
    assert read({"x": values})["x"] == values


@pytest.mark.parametrize(
    "values",
    [[52_000, 18_000, -999, 240_000], [1.9, 2.9, 3.9, 4.9, 9999], [6001, 6020, 6007, 6011, 9999]],
)
def test_a_code_that_a_plain_rule_would_miss(values):
    assert "999 in row" in refusal({"x": values})


def test_every_code_is_named():
    data = {"x": [1, 2, 5, 3, 98, 4, 99, 99]}
    assert "--missing 98 --missing 99" in refusal(data)
    assert "--missing 98 " in refusal(data, missing=99)
    assert read(data, missing=[98, 99])["x"].count(None) == 3
    assert read(data, role=Role.CATEGORY) == data
    assert "both" in refusal(data, missing=99, not_missing=99)


@pytest.mark.slow
@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet, None])
def test_one_code_late_in_a_large_table(write, as_if_large, tmp_path):
    data = pl.DataFrame({"x": np.resize(SMALL, 5000)})
    data[4500, "x"] = -999
    write and write(data, tmp_path / "table")
    assert "row 4,501" in refusal(tmp_path / "table" if write else data, run=Elsewhere())


@pytest.mark.parametrize("method", ["least-squares", "descent", "knn"])
def test_a_model_reads_new_rows_as_it_read_its_own(method, saved, tmp_path):
    rows = "".join(f"{k}.000;0{k}/02/2024;{2 * k + k % 2}\n" for k in range(1, 9))
    flags = {"missing": 7, "decimal": ",", "date_format": "%d/%m/%Y"}
    table = saved(f"x;day;y\n{rows}7;01/03/2024;5\n")
    fit = sw.fit("y ~ x", table, method=method, save=tmp_path / "model.json", **flags)
    new = saved("x;k\n2.500;1\n7;1\n", "new.csv")
    wanted = fit.predict({"x": [2500]})["prediction"][0]
    for model in (fit, sw.load(tmp_path / "model.json")):
        assert model.predict(new)["prediction"].to_list() == [wanted, None]
        for anew in ({"missing": []}, {"missing": 8}, {"not_missing": 7}):
            assert model.predict(new, **anew)["prediction"].null_count() == 0
    said = CliRunner().invoke(commands, ["predict", str(tmp_path / "model.json"), str(new)])
    assert "'x' is missing" in said.stdout


def test_a_model_keeps_the_order_of_its_dates(tmp_path):
    data = {"day": ["01/02/24", "02/02/24", "05/02/24"], "y": [1, 2, 5]}
    sw.fit("y ~ day", data, date_format="%d/%m/%y", save=tmp_path / "model.json")
    found = sw.predict(tmp_path / "model.json", {"day": ["01/03/24"]})
    assert found["prediction"][0] == pytest.approx(30)


@pytest.mark.parametrize("labels", [("1.1", "1.10"), ("01", "001"), ("100", "1E2"), ("7", "07")])
def test_labels_that_are_one_number(labels, saved):
    cells = [*labels, "2"] * 2
    path = saved("g,y\n" + "".join(f"{g},{y}\n" for y, g in enumerate(cells, 11)))
    message = refusal(path, ["g"], Role.CATEGORY)
    assert all(word in message for word in (*labels, "--similar-levels keep"))
    assert read(path, ["g"], Role.CATEGORY, similar_levels="keep")["g"] == cells
    assert len({*read(path, ["g"], Role.CATEGORY, similar_levels="merge")["g"]}) == 2
    assert read(pd.DataFrame({"g": cells}), role=Role.CATEGORY)["g"] == cells


def test_labels_too_many_to_compare_stay_apart(saved, monkeypatch):
    monkeypatch.setattr("slopewise.tables.evidence.MOST_LEVELS", 5)
    cells = [f"1.{plot}" for plot in range(1, 12)]
    assert read(saved("\n".join(["g", *cells])), role=Role.CATEGORY)["g"] == cells


@pytest.mark.slow
@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_points_that_may_be_for_thousands(separator, saved, as_if_large):
    for small in (1, 900):
        cells = ["339"] * small + ["2.652", "14.100"] + ["339"] * (small - 1)
        path = saved(f"x{separator}y\n" + "".join(f"{x}{separator}5\n" for x in cells))
        assert all(word in refusal(path, ["x"]) for word in ("'2.652'", "--decimal"))
        assert read(path, ["x"], decimal=",")["x"][small - 1 : small + 2] == [339, 2652, 14100]
        assert read(path, ["x"], decimal=".")["x"][small - 1 : small + 2] == [339, 2.652, 14.1]
    for other in ("2.65", "0.652", "1339"):
        path = saved(
            f"x{separator}y\n" + "".join(f"{x}{separator}5\n" for x in (339, 2.652, other))
        )
        assert read(path, ["x"])["x"][1] == 2.652


@pytest.mark.parametrize("flags", [{}, {"date_format": "%d/%m/%y"}])
def test_two_digit_years(flags):
    births = ["25/06/55", "16/06/94", "13/06/03"]
    assert [day.year for day in read({"x": births}, **flags)["x"]] == [1955, 1994, 2003]
    older = {"x": ["25/06/49", *births]}
    assert "2049 or 1949" in refusal(older, **flags) or date.today().year >= 2049
    assert read(older, last_year=2010, **flags)["x"][0] == date(1949, 6, 25)
    assert read({"x": ["25/06/70"]}, last_year=2080, **flags)["x"] == [date(2070, 6, 25)]


@pytest.mark.parametrize("first", [1_700_000_000_000_000_001, 1_700_000_000_000_001])
@pytest.mark.parametrize("form", ["frame", "text", "csv", "csv with a gap", "json lines"])
def test_long_whole_numbers_are_exact(first, form, saved):
    steps, y = [0, 1, 2, 3, 5], [1.0, 2.5, 5.5, 7.0, 11.0]
    frame = pl.DataFrame({"t": [first + step for step in steps], "y": y})
    data = {
        "frame": lambda: frame,
        "text": lambda: frame.cast(pl.String),
        "csv": lambda: saved(frame.write_csv()),
        "csv with a gap": lambda: saved(frame.write_csv() + "NA,3\n"),
        "json lines": lambda: saved(frame.write_ndjson()),
    }[form]()
    fit, line = sw.fit("y ~ t", data), np.polyfit(steps, y, 1)
    assert fit.terms["estimate"][1] == pytest.approx(line[0], rel=1e-12)
    assert fit.predict({"t": [first + 4]})["prediction"][0] == pytest.approx(np.polyval(line, 4))
    assert fit.to_dict()["findings"]


def test_whole_numbers_too_long_to_hold(saved):
    assert "digits" in refusal(saved("t\n" + "".join(f"{10**22 + k}\n" for k in range(4))))


def test_values_with_units():
    assert "factor(x)" in refusal({"x": ["1.5 kg", "2.25 kg", "900 g", "3 kg"]})
    doses = {"x": ["10 mg", "20 mg"] * 3}
    assert "as levels, not numbers" in select(doses).notes[0]
    assert select(doses, role=Role.CATEGORY).notes == ()


def test_clock_times_count_in_days(saved):
    path = saved("t,k\n0:04:16,1\n1 days 12:00:00,2\n-6:00:00.0,3\nNA,4\n")
    assert read(path)["t"] == [256 / 86_400, 1.5, -0.25, None]
    assert read(path, ["t"], Role.CATEGORY)["t"][0] == "0:04:16"
    assert "other units" in refusal(saved("t,k\n0:04:16,1\n5,2\n"))


@pytest.mark.parametrize("form", ["{}Q{}", "{}-Q{}", "{} q{}", "Q{1} {0}"])
def test_quarters(form):
    cells = [form.format(2019, 1), form.format(2018, 4)]
    days = [date(2019, 1, 1), date(2018, 10, 1)]
    assert read({"x": cells})["x"] == days
    assert read({"x": cells * 2}, role=Role.QUANTITY)["x"] == days * 2
    assert read({"x": cells * 2})["x"] == cells * 2
    assert read({"x": cells}, role=Role.CATEGORY)["x"] == cells


@pytest.mark.slow
@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ z + x:z", "x ~ g * z", "y ~ abs(x) + z"])
@pytest.mark.parametrize("gap", [False, True])
def test_a_large_frame_is_screened_with_its_fit(formula, gap, as_if_large, monkeypatch):
    monkeypatch.setattr("slopewise.tables.screening.MOST_CELLS_AT_ONCE", 0)
    monkeypatch.setattr("slopewise.tables.totals.FIRST_ROWS", 64)
    monkeypatch.setattr("slopewise.tables.parts.PARTITION_CELLS", 4000)
    monkeypatch.setattr(
        "slopewise.fitting.least_squares.quickest_kernel", lambda _: Kernel.COMPILED
    )
    values = np.random.default_rng(0).uniform(1, 9, (3000, 3)).round(3)
    data = pl.DataFrame(values, [*"xyz"]).with_columns(g=pl.Series([*"ab"] * 1500))
    data[2222, "z"] = None if gap else 5.0
    assert sw.fit(formula, pl.concat([data, data.sum()]), checks=False).n == 3000 - gap
    with pytest.raises(sw.InputError, match=r"Row 2,001 .* adds up"):
        sw.fit(formula, pl.concat([data[:2000], data[:2000].sum(), data[2000:]]))
    data[2222, "x"] = -999.0
    with pytest.raises(sw.InputError, match="-999 in row 2,223"):
        sw.fit(formula, data)


@pytest.mark.parametrize("method", ["least-squares", "descent"])
def test_readings_are_read_as_the_standards_were(method):
    standards = {"x": [1, 2, 3, 4, 5], "y": [2.1, 3.9, 6.2, 7.8, 0]}
    fit = sw.fit("y ~ x", standards, method=method, missing=0)
    assert fit.calibrate({"y": [5, 0]}).rows["estimate"].is_null().to_list() == [False, True]


def test_serial_dates_are_numbers_with_a_note(saved, book):
    sheet = book(Data=[["Date", "salary"], [45320, 45320], [45351, 45351]])
    for path in (saved("Date,salary\n45320,45320\n45351,45351\n"), sheet):
        assert "spreadsheet's dates" in select(path, ["Date"]).notes[0]
        assert select(path, ["salary"]).notes == ()

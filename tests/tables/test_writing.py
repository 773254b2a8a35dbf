import csv
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from slopewise import InputError
from slopewise.tables import writing
from slopewise.tables.writing import check_writable, write_table

TEXTS = ["=1+1", "+cmd", "-a", "@SUM(A1)", " =2", "007", "-5", "<r><t>x</t></r>", None]
FRAME = pl.DataFrame({"=name": TEXTS, "x": [-1.5] * 8 + [float("nan")]})


def test_csv_keeps_formulas_inert_and_numbers_as_they_are(tmp_path):
    write_table(tmp_path / "out.csv", [FRAME[:4], FRAME[4:]])
    with open(tmp_path / "out.csv", newline="") as file:
        names, numbers = zip(*csv.reader(file), strict=True)
    assert names == ("'=name", *("'" + text for text in TEXTS[:5]), *TEXTS[5:8], "")
    assert numbers == ("x", *["-1.5"] * 8, "")


def test_workbook_stores_text_as_text(tmp_path):
    write_table(tmp_path / "out.xlsx", [FRAME[:4], FRAME[4:8]])
    names, numbers = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [cell.value for cell in names] == ["=name", *TEXTS[:8]]
    assert {cell.data_type for cell in names} == {"s"}
    assert [cell.value for cell in numbers[1:]] == [-1.5] * 8


def test_workbook_keeps_what_a_cell_cannot_hold_as_text(tmp_path):
    row = {"id": 2**60, "old": date(1850, 1, 2), "new": date(2020, 1, 2), "list": [1, 2]}
    write_table(tmp_path / "out.xlsx", [pl.DataFrame([row])])
    _, cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert cells == (str(2**60), "1850-01-02", datetime(2020, 1, 2), "[1, 2]")


def test_parquet_holds_every_frame_in_order(tmp_path):
    write_table(tmp_path / "out.PARQUET", (FRAME[i : i + 2] for i in range(0, 9, 2)))
    assert_frame_equal(pl.read_parquet(tmp_path / "out.PARQUET"), FRAME)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
@pytest.mark.parametrize("failure", [InputError, KeyboardInterrupt])
def test_a_failure_midway_leaves_the_old_file(tmp_path, suffix, failure):
    def frames():
        yield FRAME
        raise failure("midway")

    target = tmp_path / f"out.{suffix}"
    target.write_text("old")
    with pytest.raises(failure, match="midway"):
        write_table(target, frames())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_sheet_refuses_too_many_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "SHEET_ROWS", 10)
    with pytest.raises(InputError, match=r"at most 10 rows.*\.parquet"):
        write_table(tmp_path / "out.xlsx", [FRAME, FRAME])
    assert not list(tmp_path.iterdir())


def test_bad_targets_are_refused_before_any_work(tmp_path):
    (source := tmp_path / "in.csv").write_text("x\n1\n")
    with pytest.raises(InputError, match=r"\.xlsx"):
        check_writable(tmp_path / "out.doc")
    with pytest.raises(InputError, match="overwritten"):
        check_writable(source, [source])

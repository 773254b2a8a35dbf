"""What workbooks, Parquet, SPSS and Stata files hold besides plain cells."""

from datetime import date, datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter
import xlwt
from reading import Elsewhere, cells, read, refusal, select

import slopewise as sw
from slopewise.tables.base import Role


@pytest.mark.parametrize("in_1904", [False, True])
def test_times_and_durations(in_1904, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.epoch = datetime(1904, 1, 1) if in_1904 else workbook.epoch
    workbook.active.append(["clock", "elapsed", "whole", "born"])
    for clock, elapsed, whole in [(time(6), 1.5, 2), ("NA", None, 90), (time(0), 70.25, 4000)]:
        born = date(1904, 3, 5) + timedelta(whole)
        workbook.active.append([clock, elapsed and timedelta(elapsed), timedelta(whole), born])
    workbook.save(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx") == {
        "clock": [0.25, None, 0],
        "elapsed": [1.5, None, 70.25],
        "whole": [2, 90, 4000],
        "born": [date(1904, 3, 5) + timedelta(days) for days in (2, 90, 4000)],
    }


def test_formulas_that_were_never_calculated(tmp_path, book):
    def written(calculated):
        with xlsxwriter.Workbook(tmp_path / "zeros.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_row("B2", ["x", "y"])
            for x in range(4):
                sheet.write(x + 2, 1, x)
                sheet.write_formula(x + 2, 2, f"=2*B{x + 3}", None, 2 * x * calculated)
        return tmp_path / "zeros.xlsx"

    assert read(written(True))["y"] == [0, 2, 4, 6]
    blank = book(Data=[[], ["x", "y"], *([x, f"=2*A{x + 3}"] for x in range(4))])
    for path in (written(False), blank):
        assert "row 3 that was never calculated" in refusal(path)
        assert read(path, ["x"]) == {"x": [0, 1, 2, 3]}
    assert read(book(Data=[["g", "x"], ["a", 1], ["b", 5], ["Total", "=B2+B3"]]))["x"] == [1, 5]


def test_new_kinds_of_error_and_hidden_rows(book):
    path = book(Data=[["x", "y"], [1, 2], [3, "#SPILL!"], [5, 7]])
    workbook = openpyxl.load_workbook(path)
    workbook["Data"]["B3"].data_type = "e"
    workbook["Data"].row_dimensions[4].hidden = True
    workbook.save(path)
    source = select(path)
    assert cells(source) == {"x": [1, 3, 5], "y": [2, None, 7]}
    assert source.notes == ("read 1 hidden row like any other",)


def test_notes_straight_below_a_sheets_table(book):
    rows = [["tag", "x", "y"], ["a", 1, 2], ["b", 3, 5], ["c", 4, 9]]
    notes = [["Weighed"], [None, "on the old", "scale"], [None, None, "see log"]]
    assert read(book(Data=rows + notes), "xy") == {"x": [1, 3, 4], "y": [2, 5, 9]}


def test_an_old_workbook_that_declares_a_code_page(tmp_path, saved):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Data")
    for row, town in enumerate(["town", "Łódź", "Süd"]):
        sheet.write(row, 0, town)
    workbook.save(tmp_path / "old.xls")
    unicode, data = b"\x42\0\2\0\xb0\4", (tmp_path / "old.xls").read_bytes()
    assert unicode in data
    assert read(saved(data.replace(unicode, b"\x42\0\2\0\xe4\4"))) == {"town": ["Łódź", "Süd"]}


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_the_stored_order_of_levels(ordered, write, tmp_path, as_if_large):
    levels, values = ["low", "mid", "high"], ["high", "mid", None, "low"] * 30
    write(pd.DataFrame({"g": pd.Categorical(values, levels, ordered)}), tmp_path / "table")
    source = select(tmp_path / "table", run=Elsewhere())
    assert (source.schema["g"], cells(source)["g"]) == (pl.Enum(levels), values)


def test_a_dictionary_means_an_order_unless_polars_wrote_it(tmp_path):
    as_r_does = pa.DictionaryArray.from_arrays([1, 0], ["z", "a"])
    pq.write_table(pa.table({"g": as_r_does}), tmp_path / "tibble")
    assert select(tmp_path / "tibble").schema["g"] == pl.Enum(["z", "a"])
    pl.DataFrame({"g": ["b", "a"]}, {"g": pl.Categorical}).write_parquet(tmp_path / "table")
    assert select(tmp_path / "table").schema["g"] == pl.String


def test_a_time_stamp_with_an_offset(tmp_path):
    table = pa.table({"x": [1.5], "at": pa.array([3600], pa.timestamp("s", "+05:30"))})
    pq.write_table(table, tmp_path / "table")
    with pa.ipc.new_stream(tmp_path / "stream", table.schema) as stream:
        stream.write(table)
    for data in (tmp_path / "table", tmp_path / "stream", table):
        assert read(data, ["x"]) == {"x": [1.5]}
        assert read(data)["at"][0].replace(tzinfo=None) == datetime(1970, 1, 1, 1)


@pytest.fixture(params=[pyreadstat.write_sav, pyreadstat.write_dta])
def labelled(request, tmp_path):
    def save(columns, **labels):
        request.param(pd.DataFrame(columns), str(tmp_path / "file"), variable_value_labels=labels)
        return tmp_path / "file"

    return save


def test_codes_that_share_a_label(labelled):
    path = labelled({"town": [2, 1, 3]}, town={1: "Newport", 2: "Ely", 3: "Newport"})
    assert read(path)["town"] == ["Ely", "Newport (1)", "Newport (3)"]


def test_a_labelled_scale_is_a_number_where_one_is_needed(labelled):
    scale = {1: "never", 2: "seldom", 3: "often", 4: "always", 9: "don't know"}
    use, hours = [1, 2, 2, 4, 3, 4], [1.5, 2, 4, 7, 5, 9]
    path = labelled({"use": use, "hours": hours}, use=scale)
    for formula, x, y in [("use ~ hours", hours, use), ("hours ~ I(use)", use, hours)]:
        assert sw.fit(formula, path).terms["estimate"][1] == pytest.approx(np.polyfit(x, y, 1)[0])
    assert sw.fit("hours ~ use", path).terms["name"][1] == "useseldom"
    assert sw.fit("use ~ hours", path, method="knn", k=1).predict(path)["prediction"][0] == "never"
    path = labelled({"use": [*use, 9]}, use=scale)
    assert "--missing 9" in refusal(path, role=Role.NUMBER)
    assert read(path, role=Role.NUMBER, missing=9)["use"] == [*use, None]
    assert read(path, role=Role.NUMBER, not_missing=9)["use"] == [*use, 9]


@pytest.mark.parametrize("form", ["TIME8", "DTIME11"])
def test_spss_durations_past_a_day(form, tmp_path):
    frame = pd.DataFrame({"t": [21_600.0, 129_600.0, None]})
    pyreadstat.write_sav(frame, str(tmp_path / "a.sav"), variable_format={"t": form})
    assert read(tmp_path / "a.sav")["t"] == [0.25, 1.5, None]


def test_series_are_paired_by_their_index():
    x = pd.Series([1.0, 2, 3], [*"abc"])
    assert read({"x": x, "y": 10 * x[::-1]}) == {"x": [1, 2, 3], "y": [10, 20, 30]}
    assert read({"x": x, "y": x[1:]}) == {"x": [1, 2, 3], "y": [None, 2, 3]}
    assert "different indexes" in refusal({"x": x, "y": x[::-1], "z": [1, 2, 3]})
    assert "different indexes" in refusal({"x": x, "y": x.set_axis([*"aab"])})


def test_times_and_hidden_rows_of_an_ods(tmp_path):
    from odf.opendocument import OpenDocumentSpreadsheet
    from odf.table import Table, TableCell, TableRow
    from odf.text import P

    document, table, header = OpenDocumentSpreadsheet(), Table(name="Data"), TableRow()
    header.addElement(name := TableCell(valuetype="string"))
    name.addElement(P(text="t"))
    table.addElement(header)
    for hours, visibility in [(6, "visible"), (36, "collapse")]:
        table.addElement(row := TableRow(visibility=visibility))
        row.addElement(TableCell(valuetype="time", timevalue=f"PT{hours:02}H00M00S"))
    document.spreadsheet.addElement(table)
    document.save(tmp_path / "book.ods")
    source = select(tmp_path / "book.ods")
    assert cells(source) == {"t": [0.25, 1.5]} and "hidden rows" in source.notes[0]


@pytest.mark.parametrize("hidden", [False, True])
def test_hidden_rows_of_an_old_workbook(hidden, tmp_path):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Data")
    for row, cell in enumerate(["x", 1, 2]):
        sheet.write(row, 0, cell)
    sheet.row(2).hidden = hidden
    workbook.save(tmp_path / "old.xls")
    assert len(select(tmp_path / "old.xls").notes) == hidden


def test_a_stream_keeps_the_levels_that_polars_wrote(tmp_path):
    types = {"g": pl.Enum(["z", "a"]), "h": pl.Categorical}
    pl.DataFrame({"g": ["a", "z"], "h": ["q", "b"]}, types).write_ipc_stream(tmp_path / "stream")
    source = select(tmp_path / "stream")
    assert dict(source.schema) == {"g": types["g"], "h": pl.String}
    assert cells(source) == {"g": ["a", "z"], "h": ["q", "b"]}

"""Finding the table in a file, and the file by its name."""

from datetime import date, time, timedelta

import openpyxl
import pytest
from reading import read, refusal, select

from slopewise.tables.base import Role
from slopewise.tables.opening import open_new_rows, open_table


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n5", {"x": [5]}),
        ("x\n5\n\n6\n\n\n", {"x": [5, None, 6]}),
        ('x\n\n5\n""\n', {"x": [None, 5, None]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("dose (mg)\n5\n", {"dose (mg)": [5]}),
        ("zone\nNew York\nLos Angeles\n", {"zone": ["New York", "Los Angeles"]}),
        ("zone\nm\nTotal\n", {"zone": ["m", "Total"]}),
        ("seen\n31 Jan 2024\n", {"seen": [date(2024, 1, 31)]}),
        ("x,g\n5,a\n", {"x": [5], "g": ["a"]}),
        ("x,g\n,a\n5,\n", {"x": [None, 5], "g": ["a", None]}),
        ("x,y\nNA,NA\n1,2\n", {"x": [None, 1], "y": [None, 2]}),
        ("x,y\n", {"x": [], "y": []}),
        (",x\n0,5\n1,6\n", {"x": [5, 6]}),
        (",x\na,5\nb,6\n", {"column_1": ["a", "b"], "x": [5, 6]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Operator,Ann\n\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Operator,Ann\nDate,2024-01-01\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("Lamp,UV\n" + "Slit,1\n" * 8 + "\nx,y\n" + "1,2\n" * 12, {"x": [1] * 12, "y": [2] * 12}),
        ("Title\n" * 9 + "x,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x,y\nbushels,furlongs\n1,2\n", {"x": [1], "y": [2]}),
        ("x,y\n1,2\n3,4\nMeans of three, dry weight\n", {"x": [1, 3], "y": [2, 4]}),
        ("x,y\n1,2\n3,4\n5,6\n\n9,12\n", {"x": [1, 3, 5], "y": [2, 4, 6]}),
        ("x y\n1 2\n3 4\n\nSource: lab notes of May\n", {"x": [1, 3], "y": [2, 4]}),
        ("g\ty\nlong\t1\nb\t\t2\n", {"g": ["long", "b"], "y": [1, 2]}),
        ("x, m;y, g\n1,5;2,5\n2,5;3,5\n", {"x, m": [1.5, 2.5], "y, g": [2.5, 3.5]}),
        ("   x (m)  y\n0      5  6\n1      7  8\n", {"x (m)": [5, 7], "y": [6, 8]}),
        ("Trial of May\nx y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ("x,tags\n1,a;b;c\n2,a;b;c\n", {"x": [1, 2], "tags": ["a;b;c"] * 2}),
        ("a,b\n" + "u,v\n" * 9 + "Source: May 2024\n", {"a": ["u"] * 9, "b": ["v"] * 9}),
        ("Sales\nshop,2023,2024\na,1.5,2\n", {"shop": ["a"], "2023": [1.5], "2024": [2]}),
        ("Survey\na,b,c\nyes,no,no\n", {"a": ["yes"], "b": ["no"], "c": ["no"]}),
        ("x,y\n1,2\n# recalibrated\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ('x,g\n1,5" nail\n2,6" nail\n', {"x": [1, 2], "g": ['5" nail', '6" nail']}),
        ('"dose\n(mg)",g\n1,"a\nb"\n', {"dose (mg)": [1], "g": ["a\nb"]}),
        ("g,y\nx^2,1\nb,2\n", {"g": ["x^2", "b"], "y": [1, 2]}),
    ],
)
def test_small_and_odd_tables(text, expected, saved):
    assert read(saved(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "g,y\nTotal,5\nPartial,3\nPartial,2\nTotal,10\n",
        "g,y\nBP,5\nShell,9\nEni,2\nTotal,7\n",
        "g,y\nBP,5\nShell,9\nEni,2\nTotal Energies,70\n",
        "g,y\nAnn,5\nBob,9\nEve,2\nMax,9\n",
        "g,y\nGood,5\nPoor,1\nGood,6\nAverage,2\n",
        "x,y\n1,2\n2,4\n3,6\n6,12\n",
        "g,y\n#1,5\n#2,9\n#3,2\n#4,7\n",
        "g,y\na,5\nb,9\nc,2\nd,\n",
    ],
)
def test_a_last_row_of_data_is_kept(text, saved):
    assert select(saved(text)).rows == 4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ["is empty"]),
        (" \n,,\n", ["is empty"]),
        ("x,y\n1,2\n3\n5,6\n", ["Row 2 (line 3)", "ragged", "1 cell,"]),
        ("x,y\n1,2\n5,6\n3", ["Row 3 (line 4)", "ragged"]),
        ("Title\n\nx,y\n1,2\n\n3,4,5\n5,6\n7,8\n", ["Row 2 (line 6)", "'3,4,5'", "--separator"]),
        ("x,y,note\n1,2,\n3,4,5,\n5,6,\n", ["Row 2", "ragged"]),
        ("x,y\n1,2,5\n2,4,5\n3,6,5\n", ["Row 1", "ragged"]),
        ('x,y\n1,2\n"3,4\n5,6\n', ["Row 2", "never closed"]),
        ('x,g\n1,"a\n2,b\n3,"c\n4,d\n', ["Row 1", "stray quote"]),
        ('x,g\n1,a\n2,"\n3,"\n', ["Row 2", "stray quote"]),
        ("x,y,x\n1,2,3\n", ["'x'", "more than once"]),
        ("g,y\na,<0.05\nb,2\nc,3\n", ["'<0.05' in row 1"]),
        ("g,y\na,m\nb,2\nc,3\n", ["'m' in row 1"]),
        ("x,y\nND,ND\n1,2\n3,4\n", ["'ND' in row 1"]),
        ("g,y\na,1\na,3\nSubtotal,4\nb,5\nb,7\n", ["Row 3", "'Subtotal'"]),
        ('{"x": 1}\n{"x": 2\n', ["Row 2", "JSON"]),
        ('[{"x": 1}]', ["JSON Lines"]),
        ("<html><table>", ["web page"]),
        (bytes(range(256)), ["not text"]),
        (b"\x1f\x8b\x08\0\0\0", ["Cannot read"]),
        (b"PK\3\4 cut short", ["Cannot read"]),
        (b"PAR1\x15 cut short", ["Cannot read"]),
    ],
)
def test_refusals(text, words, saved):
    message = refusal(saved(text))
    assert [word for word in words if word not in message] == []


def test_flags_settle_the_shape(saved):
    assert read(saved("a,b\n\n1,2\n3,4\n"), header_row=3) == {"1": [3], "2": [4]}
    assert read(saved("a:b\n1,5:2\n"), separator=":") == {"a": [1.5], "b": [2]}
    assert read(saved("a b\nu v\n"), separator="space") == {"a": ["u"], "b": ["v"]}


def test_the_columns_choose_between_two_likely_headers(saved):
    path = saved("Details,Values\nx,y\n1,2\n3,4\n")
    assert read(path, ["x"]) == {"x": [1, 3]}
    assert read(path, ["Values"]) == {"Values": [2, 4]}


def test_names(saved):
    path = saved("x,X,x2,x2,Dose\n1,2,3,4,5\n")
    assert read(path, ["X", "dose"]) == {"X": [2], "Dose": [5]}
    assert "Did you mean 'Dose'?" in refusal(path, ["dosage"])
    assert list(read(path, role=Role.AS_IS)) == ["x", "X", "x2", "x2 (2)", "Dose"]
    assert read(saved("µ\n1\n"), ["\udcc2\udcb5"]) == {"µ": [1]}
    assert "'ab' or 'AB'" in refusal(saved("ab,AB\n1,2\n"), ["Ab"])


def test_paths(tmp_path, saved):
    first, second = saved("x,y\n1,2\n", "a[1].csv"), saved("x,z\n3O,4\n5,6\n", "a1.csv")
    assert read(first) == {"x": [1], "y": [2]}
    assert "given twice" in refusal([second, tmp_path / "*.csv"])
    assert "no column 'y' in" in refusal([first, second], ["y"])
    assert f"row 1 of '{second}'" in refusal([first, second], ["x"])
    assert read([first, second], ["y"], Role.AS_IS) == {"y": ["2", None, None]}
    assert "is a folder" in refusal(tmp_path)
    assert "No file matches" in refusal(tmp_path / "*.tsv")
    assert "There is no file" in refusal(tmp_path / "b.csv")
    assert "only local files" in refusal("file:///table.csv")
    assert "There is no example" in refusal("example:nothing")
    table = open_table("example:advertising")
    assert open_table(table) is table
    assert select(table).rows == 10


def test_new_rows_keep_a_row_of_empty_cells(book, saved):
    rows = [["x", "g"], [2, "a"], [None, None], [3, "b"]]
    for path in (book(Data=rows), saved("x,g\n2,a\n,\n\n3,b\n,\nSource: a lab,\n")):
        assert read(open_new_rows(path)) == {"x": [2, None, 3], "g": ["a", None, "b"]}
        assert read(path) == {"x": [2, 3], "g": ["a", "b"]}


def test_the_columns_choose_the_sheet(book):
    a, b = [["x", "y"], [1, 2]], [["x", "z"], [3, 4]]
    path = book(Notes=[["Read me"], ["Nothing here"]], A=a, B=b, Hidden=a)
    assert read(path, ["x", "y"]) == {"x": [1], "y": [2]}
    assert select(path, ["z"]).notes == ("read sheet 'B'",)
    assert all(word in refusal(path, ["x"]) for word in ("'A' and 'B'", "--sheet"))
    assert read(path, ["x"], sheet="b") == read(path, ["x"], sheet=4) == {"x": [3]}
    assert "no sheet 'C'" in refusal(path, sheet="C")
    table = open_table(path)
    table.resolve("z")
    assert table.names == ["x", "z"]
    select(table, ["z"])
    assert table.names == ["x", "z"]


def test_cells_of_a_workbook(book):
    rows = [
        ["small", "mixed", "id", "k", "flag"],
        [1.25e-12, "1.234", "007", 1, True],
        ["#DIV/0!", 1.234, "010", 2, False],
        [1 / 3, "2.000,5", 12, 3, True],
    ]
    path = book(Data=rows)
    assert read(path, ["small", "mixed", "flag"]) == {
        "small": [1.25e-12, None, 1 / 3],
        "mixed": [1234, 1.234, 2000.5],
        "flag": [True, False, True],
    }
    copied = read(path, ["id", "k"], Role.AS_IS)
    assert [list(map(str, cells)) for cells in copied.values()] == [["007", "010", "12"], [*"123"]]
    assert "'3O' in row 2" in refusal(book(Data=[["x"], [1], ["3O"], [2]]))


def test_times_and_durations_of_a_workbook_count_in_days(book):
    days = [0.25, 1.5, 58.5, 70.5]
    rows = [[time(3 * at), timedelta(days=n)] for at, n in enumerate(days)]
    found = read(book(Data=[["clock", "elapsed"], *rows]))
    assert found == {"clock": [0, 0.125, 0.25, 0.375], "elapsed": days}


def test_dates_that_a_spreadsheet_half_converted(book):
    path = book(Data=[["seen"], [date(2024, 11, 1)], [date(2024, 12, 1)], ["13/01/2024"]])
    assert "swapped day and month" in refusal(path)


def test_a_stray_cell_far_out_is_refused_before_it_fills_the_memory(book):
    path = book(Data=[["x"], [1]])
    workbook = openpyxl.load_workbook(path)
    workbook["Data"]["XFD1048576"] = 1
    workbook.save(path)
    assert "30,000,000 cells" in refusal(path)


def test_value_labels(tmp_path):
    import pandas as pd
    import pyreadstat

    labels = {"grade": {1: "low", 2: "high"}, "pay": {999: "refused"}}
    frame = pd.DataFrame({"grade": [2, 1, None], "pay": [30, 999, 40]})
    pyreadstat.write_sav(frame, str(tmp_path / "a.sav"), variable_value_labels=labels)
    source = select(tmp_path / "a.sav")
    assert source.schema["grade"].categories.to_list() == ["low", "high"]
    assert "999 for 'refused'" in source.notes[0]
    expected = {"grade": ["high", "low", None], "pay": [30, None, 40]}
    assert read(tmp_path / "a.sav", missing=999) == expected

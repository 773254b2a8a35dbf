"""Text as instruments, archives and statistical programs print it."""

import pytest
from reading import Elsewhere, cells, read, refusal, select

from slopewise.tables import text

X, Y = [14.1, 7.25, 3.0, 12.8], [25.15, 15.5, 7.62, 22.0]
TABLE = {"x": X, "y": Y}


def rows(form, *more):
    return "".join(form.format(*cells) + "\n" for cells in zip(X, Y, *more, strict=True))


CSV, SPACED = rows("{},{}"), rows("{:6.2f}{:7.2f}")
SITES = ["North Bay", "Elm", "Old Mill Road", "Ash"]
LAYOUTS = {
    "questions and ids": 'id,x,y\nID,How far?,How long?\n"{""a"":1}","{""a"":2}",{3}\n'
    + rows("r{2},{0},{1}", range(4)),
    "numbered questions": "x,y\n1. How far is it?,2. How long does it take?\n" + CSV,
    "abbreviated names": "% a\n% x, y, Five-year Unc.\n" + rows("{:6}{:7} 0.1"),
    "field formats": "# gauge\nsite\tx\ty\n5s\t14n\t14n\n" + rows("A\t{}\t{}"),
    "types and units": "x,y\nfloat,float\nm,kg\n" + CSV,
    "notes below": "x,y\n" + CSV + "weighed,twice\n,see the log\n",
    "long comment block": '# a "quote, and more\n' * 900 + "x,y\n" + CSV,
    "percent comment": "% Record\n%\n% x, y\n\n" + SPACED,
    "comment over columns": "# Taken at noon\n#    x      y\n#\n" + SPACED,
    "comment with the separator": "# Taken at noon\n#\n# x,y\n" + CSV,
    "comment then header": "# one,two\nx,y\n" + CSV,
    "row names": '"x","y"\n' + rows('"{2}",{0},{1}', [3, 7, 8, 12]),
    "bare row names": "x,y\n" + rows("{2},{0},{1}", [1, 2, 3, 4]),
    "second table": "x,y\n" + CSV + "\nAnnual\nyear,a,b\n2001,3,4\n2002,5,6\n",
    "second table as wide": "x,y\n" + CSV + "\na,b\n3,4\n5,6\n",
    "table below another": "year,a,b\n" + "2001,3,4\n" * 9 + "\nMonthly\nx,y\n" + CSV,
    "spaces in a cell": "     x      y site          k\n" + rows("{:6}{:7} {:13} A", SITES),
    "cells that touch": "     x      y   a   b\n" + rows("{:6}{:7}  20{:>4}", ["****", 3, 4, 5]),
    "a blank cell": "  k     x      y\n" + rows("{2:>3}{0:6}{1:7}", [1, "", 3, 4]),
    "a blank cell and spaces": "  k     x      y site\n"
    + rows("{2:>3}{0:6}{1:7} {3}", ["", 2, 3, 4], SITES),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_table_is_found(layout, saved):
    assert read(saved(LAYOUTS[layout]), "xy") == TABLE


@pytest.mark.parametrize(
    "content",
    [CSV, SPACED, rows("{} {}"), "# Dips at noon\n" + SPACED, "Trial\n\n" + CSV, rows("{};{};a")],
)
def test_no_header(content, saved):
    source = select(saved(content), ["column_1", "column_2"])
    assert cells(source) == {"column_1": X, "column_2": Y}
    assert any("no header" in note for note in source.notes)


def test_whole_numbers_may_be_names_or_a_first_row(saved):
    path = saved("a,400,410\nb,1,2\nc,3,4\n")
    assert read(path, ["400"]) == {"400": [1, 3]}
    assert read(path, ["column_2"]) == {"column_2": [400, 1, 3]}


@pytest.mark.parametrize(
    "comment",
    ["#        date   level of dips", "# water level by date", "#  k      water level  date"],
)
def test_prose_is_no_header(comment, saved):
    path = saved(f"{comment}\n" + rows(" 2019    1 {:9.3f} {:9.2f}"))
    assert "--header-row" in refusal(path, ["level", "date"])
    assert read(path, ["column_3"]) == {"column_3": X}


@pytest.mark.parametrize("header", ["#id,y", "% cover,y", "#,y"])
def test_a_name_that_starts_like_a_comment(header, saved):
    assert list(read(saved(f"{header}\n{CSV}"))) == header.split(",")


@pytest.mark.parametrize("copies", [2, 300])
@pytest.mark.parametrize(
    "page",
    ["x,y\n" + CSV, "x,y\nm,kg\n" + CSV + "\n", "        upper\n     x      y\n" + SPACED + "\n"],
)
def test_a_header_that_repeats(page, copies, saved, as_if_large):
    source = select(saved(page * copies))
    assert cells(source) == {"x": X * copies, "y": Y * copies}
    assert "repeated header" in source.notes[-1]


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize("title", ["Annual", "Annual,"])
def test_two_tables_with_the_same_columns(copies, title, saved, book, as_if_large, monkeypatch):
    monkeypatch.setattr("slopewise.tables.workbooks._SAMPLE_CELLS", 10)
    content = f"x,y\n{CSV * copies}\n{title}\nx,y\n1,2\n3,5\n"
    sheet = [
        [float(c) if c[:1].isdigit() else c for c in row.split(",")] for row in content.split("\n")
    ]
    for path in (saved(content), book(Data=sheet)):
        assert f"line {4 * copies + 4:,}" in refusal(path) and "--header-row" in refusal(path)
        assert read(path, header_row=1) == {"x": X * copies, "y": Y * copies}
        assert read(path, header_row=4 * copies + 4) == {"x": [1, 3], "y": [2, 5]}


@pytest.mark.parametrize("row", ["ND,BDL", "<1,<2", "3O,4O", "OVRFLW,OVRFLW"])
def test_a_row_of_readings_is_no_row_of_labels(row, saved):
    for content in (f"x,y\n{row}\n{CSV}", f"x,y\n{CSV}{row}\n", f"x,y\n{CSV}\n{row}\n{CSV}"):
        assert row.split(",")[0] in refusal(saved(content))


def test_cells_that_touch_are_no_number(saved):
    content = "     x   a   b\n" + rows("{0:6}  20{2:>4}", [1234, 3, 4, 5])
    assert "'20|1234' in row 1" in refusal(saved(content), ["b"])


@pytest.mark.parametrize("run", [None, Elsewhere()])
def test_the_encoding_is_told_from_the_first_accent(run, saved, as_if_large, monkeypatch):
    import chardet

    asked, detect = [], chardet.detect
    monkeypatch.setattr(chardet, "detect", lambda *a, **k: asked.append(1) or detect(*a, **k))
    start = b"g,y\n" + b"Nord,1\n" * text.SAMPLE_BYTES
    source = select(saved(start + "Süd,2\n".encode("cp1252") * 400), run=run)
    assert len(asked) == 1 or run
    assert cells(source)["g"][-1] == "Süd" and source.notes == ("read the text as Windows-1252",)
    mixed = start + "Süd,2\n".encode() * 400 + "Süd,2\n".encode("cp1252")
    assert "--encoding" in refusal(saved(mixed), run=run)


@pytest.mark.parametrize("row", ["alpha,1,10,7", '"alpha",1,10,7', "1,1.5,10.1,7"])
def test_a_name_too_few_does_not_shift_the_columns(row, saved):
    later = row.replace("alpha", "beta") if "alpha" in row else "2" + row[1:]
    assert "ragged" in refusal(saved(f"id,x,y\n{row}\n{later}\n"))


def test_a_row_of_gaps_below_a_blank_row_starts_no_table(saved):
    rows = "N,a,1,10,\nN,b,2,12,\n,,,,\nS,c,,,flooded\nS,d,5,21,\n"
    assert read(saved("site,plot,x,y,note\n" + rows), "y") == {"y": [10, 12, None, 21]}


@pytest.mark.parametrize("header", ["ID,X,Y", "treated,x,y"])
def test_a_second_table_that_shares_the_columns(header, saved):
    assert "--header-row" in refusal(saved(f"id,x,y\n1,2,3\n2,4,9\n\n{header}\n3,5,7\n"), "xy")


@pytest.mark.parametrize("labels", [SITES, ["ab", "cd", "cd", "ef"], [2001, 2002, 2003, 2004]])
def test_row_labels_to_the_left_of_the_names(labels, saved):
    content = f"{'x':>19}{'y':>7}\n" + rows("{2:<13}{0:6}{1:7}", labels)
    assert read(saved(content), "xy") == TABLE


def test_spaces_in_a_cell_of_the_last_row(saved):
    notes = ["", "lost in the field", "ok", "lost in the field"]
    content = "id     x      y              note z\n" + rows("S0{:6}{:7} {:>17} 4", notes)
    assert read(saved(content), "xy") == TABLE


def test_a_first_row_with_gaps_and_no_header(saved):
    assert read(saved("1,10,NA,NA,NA\n2,12,1,1,2\n3,15,2,2,4\n"), ["column_1"]) == {
        "column_1": [1, 2, 3]
    }


def test_words_under_the_first_name_are_no_row_labels(saved):
    for sites in (["North Bay", "South Bay"] * 2, ["Plot 1", "Plot 2"] * 2):
        content = f"{'site':>9}{'x':>7}\n" + rows("{2:>9}{0:7}", sites)
        assert read(saved(content)) == {"site": sites, "x": X}


@pytest.mark.parametrize(
    "content",
    [
        "site     x     y\n" + rows("{2:<8} {0:<5} {1}", ["New York"] * 3 + ["All"]),
        "id     x     y              note z\n"
        + rows("S0 {0:5} {1:5} {2:>17} 4", ["lost in the field", "", "ok", "lost in the field"]),
    ],
)
def test_one_space_between_words_and_numbers(content, saved):
    assert read(saved(content), "xy") == TABLE


@pytest.mark.parametrize("shift", range(3))
def test_a_sample_that_ends_inside_a_letter(shift, saved, as_if_large):
    content = f"g{'g' * shift},y\n" + f"{'東京' * 40},1\n" * 20
    assert {*read(saved(content))["g" * (shift + 1)]} == {"東京" * 40}

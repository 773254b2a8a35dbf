"""What goes into the page, and what is refused. No browser is needed."""

import json
import re
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import slopewise as sw
from slopewise.cli import commands
from slopewise.engine.threads import Threads
from slopewise.fitting.frame import model_frame
from slopewise.tables.opening import open_table
from slopewise.teaching.explorer.rows import choose_rows

SMALL = {
    "x": [1.0, 2, 3, 4, 5, 6],
    "y": [2.0, 1, 5, 4, 9, 7],
    "zone": ["a", "b", "c", "a", "b", "c"],
    "same": [0.3] * 6,
}


def tables_in(html):
    return json.loads(re.search(r'id="tables">(.*?)</script>', html)[1])


def drawn(formula, data, **options):
    (table,) = tables_in(sw.explore(formula, data, **options).html)
    return table


def columns_of(table):
    return {column["name"]: column["values"] for column in table["predictors"]}


def run(*arguments):
    return CliRunner().invoke(commands, ["explore", *map(str, arguments)])


def test_with_no_table_it_shows_the_examples(tmp_path):
    result = run("--out", tmp_path / "page.html")
    assert (result.exit_code, result.stdout) == (0, "")
    tables = tables_in((tmp_path / "page.html").read_text("utf-8"))
    assert [len(table["rows"]) for table in tables] == [10, 5, 10, 10]


def test_the_command_reads_several_files_and_counts_the_rows_left_out(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,other\n1,2,\n2,,1\n3,5,1\n")
    (tmp_path / "b.csv").write_text("x,y,other\n,4,1\n5,9,1\n")
    result = run("y ~ x", tmp_path / "a.csv", tmp_path / "b.csv", "--out", tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text("utf-8")
    assert tables_in(html)[0]["rows"] == [1, 3, 5]
    assert "3 rows; 2 more left out." in html
    assert "2 of 5 rows were left out (rows 2 and 4): y is missing in 1 and x" in result.stderr


def test_an_input_is_never_overwritten(tmp_path):
    table = tmp_path / "table.csv"
    pl.DataFrame(SMALL).write_csv(table)
    before = table.read_bytes()
    assert run("y ~ x", table, "--out", table).exit_code == 2
    with pytest.raises(sw.InputError, match="is an input"):
        sw.explore("y ~ x", table).save(table)
    assert table.read_bytes() == before


@pytest.mark.parametrize(
    ("formula", "data", "options", "message"),
    [
        ("y ~ x", None, {}, "both a formula and a table"),
        (None, SMALL, {}, "both a formula and a table"),
        (None, None, {"sheet": "one"}, "no option 'sheet'"),
        ("y ~ x", SMALL, {"seed": -1}, "seed '-1'"),
        ("y ~ x", SMALL, {"seed": 0.5}, "whole number"),
        ("y ~ x", {"x": range(8), "y": [*"abcdefgg"]}, {}, "7 classes, past the limit of 6. Merge"),
        ("y ~ x", {"x": [1, 2], "y": ["a", "a"]}, {}, "one class alone"),
        ("y ~ x", {"x": [1, 2], "y": [True, True]}, {}, "'y' is the same in every row"),
        ("zone ~ 1", SMALL, {}, "needs a predictor"),
        ("y ~ 1", SMALL, {}, "needs a predictor"),
        ("y ~ same", SMALL, {}, "'same' is the same in every row"),
        ("same ~ x", SMALL, {}, "response 'same' is the same in every row"),
        ("y ~ x", {"x": [0.3, 0.1 + 0.2], "y": [1, 2]}, {}, "'x' is the same in every row"),
        ("y ~ log(x - 2)", SMALL, {}, "Row 1"),
        ("y ~ x", {"x": [1, None], "y": [1, 2]}, {}, "Only one row"),
        ("y ~ x", {"x": [1, None], "y": [None, 2]}, {}, "No rows are left"),
        ("y ~ x", {"x": [-1e308, 1e308], "y": [1, 2]}, {}, "'x' is too large"),
        ("y ~ x", {"x": [1, 2], "y": [1e-200, 0.0]}, {}, "'y' is too small"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_the_old_page(
    tmp_path, formula, data, options, message
):
    out = tmp_path / "page.html"
    out.write_text("old")
    with pytest.raises(sw.InputError, match=message):
        sw.explore(formula, data, out, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_terms_become_columns_with_numbers_before_categories():
    explorer = sw.explore("log(y) ~ zone + x + x^2 + same + x:zone", SMALL)
    (table,) = tables_in(explorer.html)
    assert table["response"]["values"] == pytest.approx(np.log(SMALL["y"]), rel=1e-15)
    assert list(columns_of(table).values()) == [
        [1, 2, 3, 4, 5, 6],
        [1, 4, 9, 16, 25, 36],
        [0, 1, 0, 0, 1, 0],
        [0, 0, 1, 0, 0, 1],
        [0, 2, 0, 0, 5, 0],
        [0, 0, 3, 0, 0, 6],
    ]
    assert list(columns_of(table))[-1] == "[zone = c] × x"
    for said in ("Not drawn: 'same'", "7 predictor columns", "[zone = b] is 1"):
        assert said in " ".join(explorer.notes)


def views_in(html):
    return re.findall(r'role="tab" id="(\w+)-tab"', html)


@pytest.mark.parametrize(
    ("response", "cells", "classes", "codes"),
    [
        ("y", ["yes", "no", "no", "yes"], ["no", "yes"], [1, 0, 0, 1]),
        ("y", [True, False, False, True], ["FALSE", "TRUE"], [1, 0, 0, 1]),
        ("y", [1, 0, 0, 1], ["0", "1"], [1, 0, 0, 1]),
        ("factor(y)", [7, 2, 3, 7], ["2", "3", "7"], [2, 0, 1, 2]),
        ("I(y)", [1, 0, 0, 1], [], [1, 0, 0, 1]),
        ("y", [1, 2, 2, 1], [], [1, 2, 2, 1]),
    ],
)
def test_classes_get_the_boundary_and_numbers_the_other_views(response, cells, classes, codes):
    html = sw.explore(f"{response} ~ x", {"x": [1, 2, 3, 4], "y": cells}).html
    (table,) = tables_in(html)
    assert (table["classes"], table["response"]["values"]) == (classes, codes)
    numeric = ["line", "descent", "flexibility", "patterns", "plane"]
    assert views_in(html) == (["boundary"] if classes else numeric)


def test_the_notes_on_classes_say_what_is_not_the_formula():
    explorer = sw.explore("won ~ x + y + x:y - 1", SMALL | {"won": [0, 1] * 3})
    for said in ("write I(won)", "two of the 3 predictor columns", "logistic map fits one"):
        assert said in " ".join(explorer.notes)
    assert "line is fitted" not in " ".join(explorer.notes)


def test_a_class_that_the_sample_misses_is_named():
    x = np.arange(50_000)
    explorer = sw.explore("y ~ x", {"x": x, "y": np.where(x, np.where(x % 2, "c", "a"), "b")})
    (table,) = tables_in(explorer.html)
    assert table["classes"] == ["a", "c"]
    assert table["response"]["values"] == [(row - 1) % 2 for row in table["rows"]]
    assert "Not drawn, since the sample has no such row: 'b'." in explorer.notes
    with pytest.raises(sw.InputError, match=r"is 'a' in all 500 rows of the sample.*another seed"):
        sw.explore("y ~ x", {"x": x, "y": np.where(x, "a", "b")})
    # One count outside the sample shows that its 0 and 1 are numbers.
    assert drawn("y ~ x", {"x": x, "y": np.where(x, x % 2, 2)})["classes"] == []


def test_dates_count_in_days():
    table = drawn("y ~ day", {"day": [date(1970, 1, 2), date(1971, 1, 1)], "y": [1, 2]})
    assert columns_of(table) == {"day": [1, 365]}
    assert table["predictors"][0]["date"]


def test_columns_past_the_limit_are_named():
    noise = np.random.default_rng(1).normal(size=(23, 30))
    explorer = sw.explore("x0 ~ .", {f"x{j}": column for j, column in enumerate(noise)})
    assert len(tables_in(explorer.html)[0]["predictors"]) == 20
    assert "Not drawn, since the page holds 20 columns: 'x21' and 'x22'." in explorer.notes


@pytest.fixture(scope="module")
def large():
    x = np.arange(1.0, 200_001)
    return pl.DataFrame({"x": x, "y": np.where(x % 10 == 0, np.nan, x % 7)})


def test_a_large_table_is_a_stated_even_sample_of_its_complete_rows(large):
    explorer = sw.explore("y ~ x", large, seed=3)
    (table,) = tables_in(explorer.html)
    rows = table["rows"]
    assert len(set(rows)) == 500
    assert columns_of(table)["x"] == rows == sorted(rows)
    assert table["response"]["values"] == [row % 7 for row in rows]
    assert all(row % 10 for row in rows)
    # Kolmogorov's bound at the 0.1% level.
    assert np.abs(np.array(rows) / 200_000 - np.arange(500) / 500).max() < 1.95 / 500**0.5
    assert "A sample of 500 of 180,000 rows; 20,000 more left out." in explorer.html
    assert "(seed 3)" in explorer.notes[1]
    assert sw.explore("y ~ x", large, seed=3).html == explorer.html
    assert len(set(drawn("y ~ x", large, seed=4)["rows"]) & set(rows)) < 10


def test_partitions_do_not_change_the_sample(large):
    def frame_of(part):
        return model_frame("y ~ x", open_table(part), Threads())

    whole = frame_of(large)
    pieces = (frame_of(part).source.partitions for part in large.iter_slices(33_333))
    cut = replace(whole, source=replace(whole.source, partitions=sum(pieces, ())))
    assert choose_rows(cut, 0) == choose_rows(whole, 0)


def test_a_bad_row_is_refused_even_outside_the_sample(large):
    assert 1 not in drawn("y ~ x", large)["rows"]
    with pytest.raises(sw.InputError, match="Row 1:"):
        sw.explore("y ~ log(x - 1)", large)


def test_the_page_holds_no_other_column_and_no_path(tmp_path):
    path = tmp_path / "private.csv"
    pl.DataFrame(SMALL | {"patient": ["Zebedee"] * 6}).write_csv(path)
    assert not re.search("Zebedee|patient|private", sw.explore("y ~ x", path).html)

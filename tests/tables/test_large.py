"""Tables of many partitions: late surprises, temporary files and other machines."""

import errno
import gc
import gzip
import json
import pickle
import tempfile
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from reading import Elsewhere, cells, read, refusal, select, shipped

from slopewise.engine.threads import Threads
from slopewise.errors import InputError
from slopewise.tables import blocks
from slopewise.tables.base import Role
from slopewise.tables.opening import open_table

pytestmark = pytest.mark.usefixtures("as_if_large")
ROWS = 1200
EVERYWHERE = pytest.mark.parametrize("run", [Threads(), Elsewhere()], ids=["here", "elsewhere"])


def long_table(usual, odd=None, at=1000, separator=","):
    values = [odd if row == at and odd is not None else usual for row in range(1, ROWS + 1)]
    return f"k{separator}x\n" + "".join(f"{k}{separator}{x}\n" for k, x in enumerate(values, 1))


@pytest.mark.slow
@EVERYWHERE
@pytest.mark.parametrize("at", [1, 1000])
@pytest.mark.parametrize(
    ("usual", "odd", "expected", "how"),
    [
        ("1", "2.5", (1, 2.5), {}),
        ("1", "n/a", (1, None), {}),
        ("", "2.5", (None, 2.5), {}),
        ("", "late", (None, "late"), {}),
        ("nan", "late", ("nan", "late"), {}),
        ("1", "2,5", (1, 2.5), {"separator": ";"}),
        ("1.234", "2,5", (1234, 2.5), {"separator": ";"}),
        ("1.234", '"1.234,5"', (1234, 1234.5), {}),
        ('"1,234"', "2.5", (1234, 2.5), {}),
        ("01/02/2024", "13/02/2024", (date(2024, 2, 1), date(2024, 2, 13)), {}),
        ("Nord", "Süd", ("Nord", "Süd"), {}),
        ("Nord", "Süd", ("Nord", "Süd"), {"encoding": "cp1252"}),
        ("a", '5" nail', ("a", '5" nail'), {}),
        ('"a\n1,b\n""c"""', "d", ('a\n1,b\n"c"', "d"), {}),
        ('"a\nb"', '5" nail', ("a\nb", '5" nail'), {}),
        ("a", '"' + "1,b\n" * 500 + 'c"', ("a", "1,b\n" * 500 + "c"), {}),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_late_cell_is_read_as_an_early_one(usual, odd, expected, how, at, run, saved):
    text = long_table(usual, odd, at, how.get("separator", ","))
    source = select(saved(text.encode(how.get("encoding", "utf-8"))), run=run)
    assert len(source.partitions) > 4
    found = cells(shipped(source) if run.remote else source)
    assert found["k"] == list(range(1, ROWS + 1))
    assert found["x"] == [expected[row == at] for row in found["k"]]


@pytest.mark.slow
@EVERYWHERE
@pytest.mark.parametrize(
    ("usual", "odd", "words"),
    [
        ("1", "3O", "'3O' in row 1,000"),
        ("1", "5%", "'5%' in row 1,000"),
        ("1", "1,2", "Row 1,000 (line 1,001)"),
        ("1", "1\n7", "Row 1,001 (line 1,002)"),
        ("1", "1,2\n7", "Row 1,000 (line 1,001)"),
        ('"a\nb"', "1,2", "Row 1,000 (line 2,000)"),
        ("a", '"b', "Row 1,000 (line 1,001)"),
        ("low", "Low", "'Low' (1 row)"),
    ],
)
def test_a_late_fault_is_refused_with_its_row(usual, odd, words, run, saved):
    path = saved(long_table(usual, odd))
    assert words in refusal(path, run=run)
    if words.startswith("Row"):
        assert words in refusal(path, ["k"], run=run)


def test_a_late_word_makes_levels_of_the_numbers_as_they_are_spelled(saved):
    assert {*read(saved(long_table("01", "none")), role=Role.CATEGORY)["x"]} == {"01", "none"}


def test_many_identifiers(monkeypatch):
    monkeypatch.setattr("slopewise.tables.evidence.MOST_LEVELS", 20)
    names = [f"u{k}" for k in range(64)]
    data = {"x": [names[0], "", "7", " u3 ", *names[4:]]}
    assert read(data, role=Role.CATEGORY)["x"] == [names[0], None, "7", *names[3:]]
    assert "'u0' in row 1" in refusal(data, role=Role.NUMBER)


def test_blank_rows_and_a_footer(saved):
    source = select(saved(long_table("2", "2\n\n,") + "Total,2400\n\nSource: lab\n" + ",\n" * 2000))
    assert cells(source)["x"] == [2] * ROWS
    assert len(source.notes) == 3


def test_an_outlier_in_the_last_row_is_data(saved):
    assert read(saved(long_table("2") + "9e9,9e9\n"))["x"][-1] == 9e9


def test_a_late_key_in_json_lines(saved):
    rows = [{"k": k, "odd": [k] if k % 2 else "a"} for k in range(200)]
    path = saved("\n".join(map(json.dumps, [*rows, {"k": float("nan"), "x": 0.1}])))
    assert read(path, ["k", "x"]) == {"k": [*range(200), None], "x": [None] * 200 + [0.1]}


def test_text_is_parsed_once(saved, monkeypatch):
    table = open_table(saved(long_table("a")))
    first = table.select({"k": Role.ANY, "x": Role.ANY}, Threads())
    monkeypatch.delattr(blocks.Lines, "load")
    assert cells(table.select({"k": Role.NUMBER}, Threads()))["k"] == cells(first)["k"]


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    return tmp_path / "temporary"


def test_temporary_files_are_private_and_go_with_the_table(saved, temporary):
    source = select(saved(gzip.compress(long_table("a").encode())))
    assert [folder.stat().st_mode & 0o077 for folder in temporary.iterdir()] == [0, 0]
    assert cells(source)["x"] == ["a"] * ROWS
    del source
    refusal(saved(long_table("1", "3O")))
    gc.collect()
    assert list(temporary.iterdir()) == []


def test_a_full_disk(saved, temporary, monkeypatch):
    path, opening = saved(long_table("1")), Path.open

    def full(self, mode):
        if "w" in mode:
            raise OSError(errno.ENOSPC, "No space left on device")
        return opening(self, mode)

    monkeypatch.setattr(Path, "open", full)
    assert "No space left on device. Free some space, or set TMPDIR" in refusal(path)


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet])
def test_a_file_that_changes_between_passes(write, tmp_path):
    write(pl.DataFrame({"x": range(300)}), tmp_path / "table")
    source = select(tmp_path / "table")
    source.check_unchanged()
    write(pl.DataFrame({"x": range(301)}), tmp_path / "table")
    with pytest.raises(InputError, match="has changed"):
        source.check_unchanged()
    with pytest.raises(InputError, match="has changed"):
        cells(shipped(source))


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet])
def test_rows_that_were_kept_outlast_their_file(write, tmp_path):
    write(pl.DataFrame({"x": [1, 2]}), tmp_path / "table")
    source = select(tmp_path / "table")
    assert cells(source) == {"x": [1, 2]}
    write(pl.DataFrame({"x": [3, 4, 5]}), tmp_path / "table")
    assert cells(source) == {"x": [1, 2]}


def test_partitions_are_small_recipes_that_work_from_any_folder(tmp_path, monkeypatch):
    frame = pl.DataFrame({"k": range(ROWS), "x": ["a", "b"] * (ROWS // 2)})
    frame.write_csv(tmp_path / "a.csv")
    frame.write_parquet(tmp_path / "b.parquet", row_group_size=100)
    monkeypatch.chdir(tmp_path)
    source = select(["a.csv", "b.parquet"], run=Elsewhere())
    monkeypatch.chdir(tmp_path.parent)
    assert max(len(pickle.dumps(partition)) for partition in source.partitions) < 2000
    assert cells(shipped(source)) == pl.concat([frame, frame]).to_dict(as_series=False)


def test_the_rows_of_a_stream_travel_with_their_partition(saved):
    table = pl.DataFrame({"x": range(ROWS)})
    for data in (table.write_csv().encode(), table.to_pandas().to_parquet()):
        copy = shipped(select(saved(gzip.compress(data)), run=Elsewhere()))
        gc.collect()
        assert cells(copy)["x"] == list(range(ROWS))


def test_dask_frames():
    import dask.dataframe as dd
    from distributed import Client

    from slopewise.engine.cluster import Cluster
    from slopewise.engine.fold import each_partition

    expected = {"x": [*range(0, 80, 2)], "g": ["a"] * 39 + ["late"], "c": ["2"] * 39 + ["1"]}
    whole = pd.DataFrame(expected).assign(x=range(40), typo=["1"] * 34 + ["3O"] * 6)
    frame = dd.from_pandas(whole, npartitions=4).astype({"c": "category"})
    frame["x"] *= 2
    assert read(frame, expected) == expected
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with Client(
        host="127.0.0.1",
        protocol="tcp://",
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        scheduler_kwargs=quiet,
    ) as client:
        run = Cluster(client)
        source = select(frame, expected, run=run)
        parts = each_partition(source, lambda batch: batch.frame, run, "")
        assert pl.concat(parts).to_dict(as_series=False) == expected
        assert "'3O' in row 35" in refusal(frame, run=run)

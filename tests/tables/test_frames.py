"""Data that is already in memory."""

import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reading import cells, read, refusal, select

from slopewise.tables import frames
from slopewise.tables.base import Role

NOON = datetime(2024, 1, 2, 12)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2.5, None], [1, 2.5, None]),
        ([1, "2.5", float("nan"), pd.NA], [1, 2.5, None, None]),
        ([2**70, 1], [2.0**70, 1]),
        ([True, None], [True, None]),
        (["a", float("nan"), "NA"], ["a", None, "NA"]),
        ([Fraction(1, 4), Decimal("0.5"), np.int8(3)], [0.25, 0.5, 3]),
        ([date(2024, 1, 1), NOON], [datetime(2024, 1, 1), NOON]),
        ([timedelta(hours=36)], [1.5]),
        ([None, None], [None, None]),
        (range(2), [0, 1]),
        (np.ma.masked_array([1, 2], [False, True]), [1, None]),
        (np.array([[1.5], [2]], ">f8"), [1.5, 2]),
        (np.array([1.5], np.float16), [1.5]),
        (np.array([1.5], np.longdouble), [1.5]),
        (np.array([b"a"]), ["a"]),
        (np.array([NOON, "NaT"], "M8[s]"), [NOON, None]),
        (np.arange(4.0)[::-2], [3, 1]),
        (pd.Series([1, None], dtype="Int64"), [1, None]),
        (pd.Series([True, None], dtype="boolean"), [True, None]),
        (pd.Series(["a", None], dtype="string[python]"), ["a", None]),
        (pd.Series([NOON], dtype="M8[ns, UTC]"), [NOON.replace(tzinfo=UTC)]),
        (pd.period_range("2024-01", periods=1, freq="M"), [datetime(2024, 1, 1)]),
        (pd.arrays.SparseArray([0.0, 1.5]), [0, 1.5]),
        (pl.Series([Decimal("1.25")]), [1.25]),
        (pl.Series(["2", "1"], dtype=pl.Categorical), ["2", "1"]),
    ],
)
def test_columns(values, expected):
    assert read({"x": values})["x"] == expected


@pytest.mark.parametrize(
    ("values", "word"),
    [
        ([[1], [2]], "one number"),
        (pl.Series([{"a": 1}, {"a": 2}]), "one number"),
        (np.array([1j, 2]), "complex"),
        ([1, "3O"], "'3O' in row 2"),
        (pl.Series([b"a", b"b"]), "Binary"),
    ],
)
def test_an_unusable_column_fails_only_if_used(values, word):
    assert word in refusal({"x": values, "y": [1, 2]})
    assert read({"x": values, "y": [1, 2]}, ["y"]) == {"y": [1, 2]}


def test_a_single_value_stands_for_every_row():
    assert read({"x": np.float64(2), "g": "a"}) == {"x": [2], "g": ["a"]}
    assert read({"g": "a", "x": [1, 2]}) == {"g": ["a", "a"], "x": [1, 2]}


def test_what_is_no_table():
    assert "'x' has 2 values but 'y' has 1" in refusal({"x": [1, 2], "y": [1]})
    assert "not a list" in refusal({"x": {5, 6}})
    assert "shape (2, 2)" in refusal({"x": np.eye(2)})
    for data in (np.eye(2), 5, None, pl.Series([1]), pd.Series([1])):
        assert "no named columns" in refusal(data)


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(["b", None, "z"], ["z", "b"]),
        pl.Series(["b", None, "z"], dtype=pl.Enum(["z", "b"])),
        pa.DictionaryArray.from_arrays([1, None, 0], ["z", "b"], ordered=True),
    ],
)
def test_a_declared_order_holds(values):
    source = select({"g": values})
    assert (source.schema["g"], cells(source)["g"]) == (pl.Enum(["z", "b"]), ["b", None, "z"])
    assert "categories" in refusal({"g": values}, role=Role.NUMBER)


def test_numbers_as_levels():
    data = {"x": [4.0, float("nan"), 2.5, -0.0]}
    assert read(data, role=Role.TEXT)["x"] == ["4", None, "2.5", "0"]
    assert read({"x": pd.Categorical([4.0, 6.0])})["x"] == ["4", "6"]


def test_single_precision_stays_single():
    assert select(pd.DataFrame({"x": np.float32([0.1])})).schema["x"] == pl.Float32


@pytest.mark.parametrize("wrap", [dict, lambda data: pd.DataFrame(data, copy=False)])
def test_small_data_is_copied_and_large_data_is_not(wrap, as_if_large, monkeypatch):
    values = np.arange(300.0)
    source = select(wrap({"x": values}))
    values[0] = 7
    assert cells(source)["x"][0] == 0
    monkeypatch.setattr(frames, "MOST_COPIED_CELLS", 100)
    partitions = select(wrap({"x": values})).partitions
    assert len(partitions) == 8
    assert all(np.shares_memory(part.read()["x"].to_numpy(), values) for part in partitions)


def test_pandas_needs_no_pyarrow_and_a_plain_file_no_other_library(saved):
    script = f"""
import sys
sys.modules["pyarrow"] = None
from slopewise.engine.threads import Threads
from slopewise.tables.base import Role
from slopewise.tables.opening import open_table
def rows(data):
    source = open_table(data).select(dict.fromkeys("xg", Role.ANY), Threads())
    return source.partitions[0].read().rows()
assert rows({str(saved("x,g" + chr(10) + "1,a"))!r}) == [(1, "a")]
assert not {{"pandas", "chardet", "clevercsv", "fastexcel", "narwhals"}} & sys.modules.keys()
import pandas
assert rows(pandas.DataFrame({{"x": [1, 2], "g": ["a", None]}})) == [(1, "a"), (2, None)]
"""
    subprocess.run([sys.executable, "-c", script], check=True)

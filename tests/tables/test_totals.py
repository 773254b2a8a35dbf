"""In any size and format, no total is fitted, and no row of data is taken for one."""

from itertools import chain, count

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reading import Elsewhere, read, refusal, select

import slopewise as sw
from slopewise.tables import totals
from slopewise.tables.opening import open_new_rows

SIZES = pytest.mark.parametrize("rows", [12, 700])


@pytest.fixture(autouse=True)
def long_at_700_rows(as_if_large, monkeypatch):
    monkeypatch.setattr(totals, "FIRST_ROWS", 64)
    monkeypatch.setattr("slopewise.tables.parts.PARTITION_CELLS", 512)


def write_sav(frame, path):
    import pyreadstat

    pyreadstat.write_sav(frame.to_pandas(), str(path))


WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "decimal commas": lambda frame, path: frame.write_csv(path, separator=";", decimal_comma=True),
    "parquet": lambda frame, path: frame.write_parquet(path, row_group_size=100),
    "arrow": pl.DataFrame.write_ipc,
    "json lines": pl.DataFrame.write_ndjson,
    "xlsx": lambda frame, path: frame.to_pandas().to_excel(path, index=False),
    "sav": write_sav,
}
FRAMES = {
    "polars": lambda frame: frame,
    "lazy": pl.DataFrame.lazy,
    "pandas": pl.DataFrame.to_pandas,
    "pyarrow": pl.DataFrame.to_arrow,
    "lists": lambda frame: frame.to_dict(as_series=False),
    "dask": lambda frame: __import__("dask.dataframe").dataframe.from_pandas(frame.to_pandas(), 3),
}


@pytest.fixture(params=[*WRITERS, *FRAMES])
def given(request, tmp_path):
    def give(frame):
        if request.param in FRAMES:
            return FRAMES[request.param](frame)
        WRITERS[request.param](frame, tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return give


def shops(rows, seed=0, centre=50):
    chance = np.random.default_rng(seed)
    x, y = (centre + chance.uniform(-40, 40, (2, rows))).round(2)
    return pl.DataFrame({"shop": [f"s{row}" for row in range(rows)], "x": x, "y": y})


def summary(frame, label, how="sum"):
    figures = {name: [round(getattr(frame[name], how)(), 2)] for name in "xy"}
    return pl.DataFrame({"shop": pl.Series([label], dtype=pl.String), **figures})


@pytest.mark.slow
@SIZES
@pytest.mark.parametrize(
    "below",
    [[("Total", "sum")], [(None, "sum")], [("World", "sum")], [("Total", "sum"), ("Mean", "mean")]],
    ids=str,
)
def test_totals_below_the_table_are_skipped(rows, below, given):
    data = shops(rows)
    source = select(given(pl.concat([data, *(summary(data, *row) for row in below)])), ["x", "y"])
    assert pl.concat(part.read() for part in source.partitions).equals(data.drop("shop"))
    assert sum("below the table" in note for note in source.notes) == len(below)


@pytest.mark.slow
@SIZES
@pytest.mark.parametrize("label", ["Subtotal", "East total"])
def test_subtotals_are_refused(rows, label, given):
    east, west = shops(rows), shops(rows + 30, 1)
    parts = [east, summary(east, label), west, summary(west, "West total")]
    whole = pl.concat([*parts, summary(pl.concat([east, west]), "Grand total")])
    message = refusal(given(whole), ["x", "y"])
    assert f"Row {rows + 1} " in message and label in message


def test_a_lone_subtotal_of_a_few_late_rows(given, monkeypatch):
    monkeypatch.setattr("slopewise.tables.text.BLOCK_BYTES", 9000)
    data = shops(700)
    whole = pl.concat([data[:600], summary(data[588:600], "Subtotal"), data[600:]])
    assert "Row 601 " in refusal(given(whole), ["x", "y"], run=Elsewhere())


@pytest.mark.slow
@SIZES
def test_a_total_above_its_parts(rows, given):
    data = shops(rows)
    assert "below it" in refusal(given(pl.concat([summary(data, "World"), data])), ["x", "y"])


@SIZES
def test_a_total_of_figures_that_were_rounded_afterwards(rows, saved):
    x, y = np.random.default_rng(3).uniform(10, 90, (2, rows))
    lines = [f"{a:.1f},{b:.1f}\n" for a, b in [*zip(x, y, strict=True), (x.sum(), y.sum())]]
    assert select(saved("x,y\n" + "".join(lines))).rows == rows


def test_a_total_of_gains_and_losses(saved):
    data = shops(40, centre=0)
    assert select(saved(pl.concat([data, summary(data, None)]).drop("shop").write_csv())).rows == 40


def test_a_total_in_the_index_of_a_frame():
    frame = pd.DataFrame({"x": [1, 2, 3, 5], "y": [4, 3, 2, 1]}, index=[*"abcd"])
    frame.loc["Total"] = frame.sum()
    fit = sw.fit("y ~ x", frame)
    assert fit.terms["estimate"][1] == pytest.approx(-26 / 35)
    assert fit.predict(frame).height == 5


def test_each_file_has_its_own_total(tmp_path):
    for seed in range(2):
        data = shops(9, seed)
        pl.concat([data, summary(data, "Total")]).write_parquet(tmp_path / f"{seed}.parquet")
    assert read(tmp_path / "*", ["x"])["x"] == [*shops(9)["x"], *shops(9, 1)["x"]]


@pytest.mark.slow
def test_no_row_of_data_is_taken_for_a_total():
    chance = np.random.default_rng(0)
    kinds = [
        lambda rows: chance.integers(0, 4, rows),
        lambda rows: chance.integers(-9, 10, rows),
        lambda rows: np.sort(chance.lognormal(3, 2, rows)).round(),
        lambda rows: np.where(chance.random(rows) < 0.1, 1234.567, 0),
        lambda rows: np.arange(rows),
        lambda rows: np.float32(chance.normal(size=rows).round(1)),
        lambda rows: 100 / 2.0 ** np.arange(rows)[::-1],
    ]
    for _ in range(600):
        rows = int(chance.choice([4, 6, 10, 30, 200]))
        data = {name: kinds[chance.integers(len(kinds))](rows) for name in "xy"}
        assert select(data).rows == rows


@pytest.mark.slow
@SIZES
def test_a_grand_total_among_the_rows(rows, given):
    data, place = shops(rows), rows * 2 // 3
    whole = pl.concat([data[:place], summary(data, "Total"), data[place:]])
    assert f"Row {place + 1} " in refusal(given(whole), ["x", "y"])


@pytest.mark.parametrize("label", ["North", "All", None])
@pytest.mark.parametrize("leads", [True, False])
@pytest.mark.parametrize("first", [0, 300])
def test_subtotals_of_small_groups(label, leads, first):
    groups = [
        [part, summary(part, label)][:: -1 if leads else 1] for part in shops(90).iter_slices(3)
    ]
    whole = pl.concat([shops(first, 1).cast({"shop": pl.String}), *chain(*groups)])
    assert "adds up" in refusal(whole, ["x", "y"])


def test_a_total_that_only_an_unused_column_bears_out(given, saved):
    rates = {"g": [*"abc", "Total"], "n": [100, 900, 100, 1100], "x": [1.2, 2.2, 3.1, 2.19]}
    assert read(given(pl.DataFrame(rates)), ["x"]) == {"x": [1.2, 2.2, 3.1]}
    assert "Row 1 " in refusal(saved(pl.DataFrame(rates).reverse().write_csv()), ["x"])


@pytest.mark.slow
@SIZES
def test_a_deviation_below_the_table(rows, given):
    data = shops(rows)
    assert select(given(pl.concat([data, summary(data, "SD", "std")])), ["x", "y"]).rows == rows


@pytest.mark.parametrize(
    "last",
    [
        "SE,7,1\nN,3,4",
        "Max,2,3\nMin,8,5",
        "N,4,",
        "All,12,1",
        "All,12,5\nd,1,1",
        "TotalEnergies,12,4\nd,1,1",
    ],
)
def test_names_that_look_like_statistics(last, saved):
    source = select(saved(f"g,x,y\na,1,2\nb,5,9\nc,6,7\n{last}\n"))
    assert source.rows == 4 + last.count("\n")


def test_a_new_row_below_a_gap_is_no_total(saved):
    assert select(open_new_rows(saved("x\n10\n20\n30\n45\n\n105\n"))).rows == 6


def test_a_leading_total_of_which_some_parts_are_withheld():
    data = {
        "g": ["Total", *"abcd"],
        "x": [1220, 120, 220, 310, 440],
        "y": [2600, 310, 530, 690, 920],
    }
    assert "Row 1 " in refusal(data)


def test_plain_noise_is_not_added_up(monkeypatch):
    monkeypatch.setattr(totals, "FIRST_ROWS", 4096)
    monkeypatch.setattr("slopewise.tables.parts.PARTITION_CELLS", 1 << 23)
    monkeypatch.delattr("slopewise.tables.screening._tally")
    for seed in range(30):
        values = np.random.default_rng(seed).normal(size=(50_000, 6))
        assert select(pl.DataFrame(values)).rows == 50_000


def test_a_grand_total_of_gains_that_later_losses_undo():
    gains = shops(700).with_columns(pl.col("x", "y") * pl.Series([1] * 400 + [-1] * 300))
    assert "Row 101 " in refusal(pl.concat([gains[:100], summary(gains, "Total"), gains[100:]]))


def test_a_query_whose_rows_move_loses_none_to_a_label():
    data = shops(4)
    whole, runs = pl.concat([data, summary(data, "Total"), summary(data, "Mean", "mean")]), count()
    query = whole.lazy().map_batches(
        lambda rows: rows if next(runs) else rows.reverse(),
        projection_pushdown=False,
        slice_pushdown=False,
    )
    assert "Row 2 of the table adds up the rows below it" in refusal(query, ["x", "y"])

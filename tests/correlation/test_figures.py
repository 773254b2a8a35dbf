"""Correlations against SciPy, R and exact fractions, and the laws that they keep."""

import json
import math
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, permutations
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import slopewise as sw
from slopewise.correlation import figures as correlation
from slopewise.correlation.figures import NumericTable, correlations
from slopewise.correlation.pairs import pairs_of
from slopewise.engine.threads import Threads
from slopewise.tables.base import Source


def close(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0)


def gappy_table(rows=120, seed=0):
    """Complete columns, columns with their own gaps, two that share gaps, and ties."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(7, rows)) + random.normal(size=rows)
    values[[1, 4]] = np.round(values[[1, 4]])
    values[2:5][random.random((3, rows)) < 0.2] = np.nan
    values[6, np.isnan(values[2])] = np.nan
    return dict(zip("abcdefg", values, strict=True))


def complete(table, pair):
    x, y = (np.asarray(table[pair[name]], dtype=float) for name in "xy")
    keep = ~np.isnan(x + y)
    return x[keep], y[keep]


def only_pair(x, y, **options):
    return sw.correlate({"x": x, "y": y}, **options).pairs.row(0, named=True)


def pairs_cut_at(table, cuts):
    frame = pl.DataFrame(table)
    parts = [frame[a:b] for a, b in pairwise([0, *cuts, frame.height])]
    held = tuple(SimpleNamespace(rows=p.height, read=lambda p=p: p) for p in parts)
    numbers = NumericTable(
        frame.columns, replace(Source(frame.schema, ()), partitions=held), Threads()
    )
    return pairs_of(numbers, correlations(numbers), 0.95)


@pytest.mark.parametrize("level", [0.95, 0.8])
def test_every_pair_agrees_with_scipy_on_its_own_complete_rows(level):
    table = gappy_table()
    pairs = sw.correlate(table, level=level).pairs
    assert pairs.height == 21
    for pair in pairs.iter_rows(named=True):
        x, y = complete(table, pair)
        pearson, spearman = stats.pearsonr(x, y), stats.spearmanr(x, y)
        assert pair["n"] == pair["spearman_n"] == len(x)
        assert pair["covariance"] == close(np.cov(x, y)[0, 1])
        assert (pair["r"], pair["p_value"]) == close(tuple(pearson))
        assert (pair["low"], pair["high"]) == close(tuple(pearson.confidence_interval(level)))
        assert (pair["spearman"], pair["spearman_p_value"]) == close(tuple(spearman))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_agrees_with_r_on_air_quality(tmp_path):
    script = """
        write.csv(airquality, "air.csv", row.names = FALSE)
        p <- cor.test(airquality$Ozone, airquality$Solar.R)
        s <- cor.test(airquality$Ozone, airquality$Solar.R, method = "spearman", exact = FALSE)
        v <- cov(airquality, use = "pairwise")[1, 2]
        cat(sprintf("%.17g", c(v, p$estimate, p$conf.int, p$p.value, s$estimate, s$p.value)))
    """
    said = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, check=True)
    names = ["covariance", "r", "low", "high", "p_value", "spearman", "spearman_p_value"]
    ours = sw.correlate(tmp_path / "air.csv").pairs.select(names).row(0)
    assert ours == close(tuple(map(float, said.stdout.split())))


def exact(x, y):
    x, y = [*map(Fraction, x)], [*map(Fraction, y)]
    dx, dy = ([v - sum(c) / len(c) for v in c] for c in (x, y))
    sxy, sxx, syy = (sum(map(Fraction.__mul__, a, b)) for a, b in ((dx, dy), (dx, dx), (dy, dy)))
    return float(sxy / (len(x) - 1)), math.copysign(math.sqrt(sxy**2 / (sxx * syy)), sxy)


@pytest.mark.parametrize("cuts", [[], [1, 2, 30, 30, 77]])
def test_huge_offsets_cost_no_digits(cuts):
    table = gappy_table(80)
    table["a"] += 1e15
    table["c"] -= 1e12
    table["d"] = table["d"] * 1e-60 + 1e-50
    # Most of f lies far from the rows that it shares with c.
    table["c"][:60], table["f"][:60] = np.nan, 1e14
    for pair in pairs_cut_at(table, cuts).iter_rows(named=True):
        assert (pair["covariance"], pair["r"]) == close(exact(*complete(table, pair)), 1e-12)


@pytest.mark.parametrize("most_cells", [10**6, 700])
def test_partitions_change_nothing(monkeypatch, most_cells):
    monkeypatch.setattr(correlation, "MOST_RANKED_CELLS", most_cells)
    table = gappy_table(300)
    table["a"][200], table["f"][17] = 60.0, 1e9
    whole, cut = pairs_cut_at(table, []), pairs_cut_at(table, [0, 1, 17, 18, 150, 299])
    assert {18, 201} <= set(whole["lone_row"])
    assert_frame_equal(cut, whole, rel_tol=1e-9, abs_tol=0)


def test_a_column_that_is_constant_in_a_pair_stays_so_across_partitions():
    x, y = [0.1, 3.3, 7.7, 0.1, -9.1, -4.3, 0.1, 1e9, 2e9], [1.0, None, None] * 2 + [5, None, None]
    pair = pairs_cut_at({"x": x, "y": y}, [3, 6]).row(0, named=True)
    assert (pair["n"], pair["covariance"], pair["r"]) == (3, 0, None)


def test_row_order_and_units_change_nothing():
    table, order = gappy_table(), np.random.default_rng(1).permutation(120)
    moved = {name: 1e7 + 1024 * column[order] for name, column in table.items()}
    figures = ["n", "r", "low", "high", "p_value", "spearman"]
    before, after = (sw.correlate(t).pairs.select(figures).to_numpy() for t in (table, moved))
    assert after == close(before)


def test_past_the_limit_only_spearman_is_of_a_sample(monkeypatch):
    monkeypatch.setattr(correlation, "MOST_RANKED_CELLS", 4000)
    x, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    result = sw.correlate({"x": np.sort(x), "y": np.sort(x) + noise})
    pair = result.pairs.row(0, named=True)
    assert pair["n"] == 20_000
    assert pair["r"] == close(stats.pearsonr(np.sort(x), np.sort(x) + noise)[0])
    assert pair["spearman_n"] == pytest.approx(2000, abs=150)
    assert pair["spearman"] == pytest.approx(6 / np.pi * np.arcsin(0.5**0.5 / 2), abs=0.04)
    assert result.to_dict()["spearman_sampled"]
    assert f"random sample of {pair['spearman_n']:,} rows" in " ".join(str(result).split())


def test_a_pair_gets_both_lines_and_their_slopes_follow_from_r():
    table = gappy_table()
    result = sw.correlate(table, "a,c")
    (x, y), r = complete(table, {"x": "a", "y": "c"}), result.pairs["r"][0]
    for line, peer in zip(
        result.lines, (stats.linregress(x, y), stats.linregress(y, x)), strict=True
    ):
        assert (line["intercept"], line["slope"]) == close((peer.intercept, peer.slope))
        assert line["slope"] == close(r * line["sd_response"] / line["sd_predictor"])
    assert [line["response"] for line in result.lines] == ["c", "a"]
    assert sw.correlate(table).lines == []


def test_matrices_agree_with_pandas():
    table = gappy_table()
    result, frame = sw.correlate(table), pl.DataFrame(table).to_pandas()
    assert result.matrix().to_numpy() == close(frame.corr().to_numpy())
    assert result.matrix("spearman").to_numpy() == close(frame.corr("spearman").to_numpy())
    assert result.matrix("covariance").to_numpy() == close(frame.cov().to_numpy())
    assert result.matrix("n")["c"][2] == frame["c"].count()


@pytest.mark.parametrize("slope", [0.1, -3.7])
def test_a_perfect_line_is_exactly_one(slope):
    x = np.random.default_rng(0).normal(size=5000)
    pair = only_pair(x, slope * x + 0.3)
    assert [pair[k] for k in ("r", "low", "high", "spearman")] == [np.sign(slope)] * 4
    assert (pair["p_value"], pair["warning"]) == (0, None)


@pytest.mark.parametrize(
    ("x", "y", "defined", "reason"),
    [
        ([0.1] * 7, [1, 4, 2, 8, 5, 7, 3], ["covariance"], "x is constant"),
        (
            [0.1, 0.1, 0.1, 5, 6, 7, 8],
            [1, 2, 4, *[None] * 4],
            ["covariance"],
            "constant in the rows",
        ),
        ([1, 2, None], [None, 5, 6], [], "only one row"),
        ([1.0, None], [None, 2.0], [], "no row"),
        ([1, 2], [5, 3], ["covariance", "r", "spearman"], "two rows"),
        ([1, 2, 3], [5, 3, 4], ["covariance", "r", "p_value", "spearman"], "at least 4 rows"),
    ],
)
def test_an_undefined_figure_is_null_with_its_reason(x, y, defined, reason):
    result = sw.correlate({"x": x, "y": y})
    pair = json.loads(json.dumps(result.to_dict(), allow_nan=False))["pairs"][0]
    figures = ["covariance", "r", "low", "high", "p_value", "spearman"]
    assert [name for name in figures if pair[name] is not None] == defined
    assert reason in pair["note"]
    assert reason in " ".join(str(result).split())
    assert "constant" not in reason or pair["covariance"] == 0


@pytest.mark.slow
def test_a_cluster_gives_what_one_machine_does(tmp_path):
    distributed = pytest.importorskip("distributed")
    table = gappy_table(900)
    table["a"][-1] = 1e9
    frame = pl.DataFrame(table)
    for at, part in enumerate(frame.iter_slices(250)):
        part.write_parquet(tmp_path / f"{at}.parquet")
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", scheduler_kwargs=quiet
    ) as cluster:
        remote = sw.correlate(str(tmp_path / "*.parquet"), scheduler=cluster.scheduler_address)
    assert remote.pairs["lone_row"][0] == 900
    assert_frame_equal(remote.pairs, sw.correlate(frame).pairs, rel_tol=1e-9, abs_tol=0)


@pytest.mark.parametrize(
    "y", [[1, 2, 3, 4], [2, 1, 4, 3, 5], [1, 1, 2, 3, 3, 5], [7, 5, 6, 3, 4, 1, 2]], ids=str
)
def test_spearmans_p_is_exact_on_few_rows(y):
    x = [1, *range(1 + (len(y) != 6), len(y) + (len(y) != 6))]
    a, b = (stats.rankdata(column) - (len(y) + 1) / 2 for column in (x, y))
    reached = [abs(a @ order) >= abs(a @ b) for order in permutations(b)]
    pair = sw.correlate({"x": [*x, 9], "y": [*y, None]}).pairs.row(0, named=True)
    assert pair["spearman_p_value"] == close(np.mean(reached))


def test_spearmans_p_is_never_zero_for_ranks_that_agree():
    halves = [0] * 6 + [1] * 6
    for x, wanted in [(list(range(12)), 2 / math.factorial(12)), (halves, 2 / math.comb(12, 6))]:
        found = sw.correlate({"x": x, "y": np.exp(x)}).pairs["spearman_p_value"][0]
        assert found == pytest.approx(wanted, rel=1e-12, abs=0)

"""A cluster gives one machine's answers."""

import json
import os
import socket
from contextlib import nullcontext
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster
from samples import LOOPBACK, mixed_table

import slopewise as sw
from slopewise.cli import commands
from slopewise.engine import cluster
from slopewise.tables import text

FORMULA = "y ~ x * b + a + z"


@pytest.fixture(scope="module")
def rows():
    """With uneven spread, gaps, an outlier, and a level that only the last part has."""
    data = mixed_table(6_000).with_row_index("time")
    data[[10, 4_000], "z"] = None
    data[3_000, "x"], data[3_000, "y"] = 300.0, 1.0
    return data.with_columns(a=pl.when(pl.col("time") > 5_900).then(pl.lit("late")).otherwise("a"))


@pytest.fixture
def parts(rows, tmp_path):
    for index, part in enumerate(rows.iter_slices(1_000)):
        part.write_parquet(tmp_path / f"part-{index}.parquet")
    return str(tmp_path / "part-*.parquet")


@pytest.mark.slow
def test_fit_findings_and_predictions_equal_one_machines(client, parts):
    here, there = sw.fit(FORMULA, parts), sw.fit(FORMULA, parts, client=client)
    assert "alate" in there.terms["name"] and there.check().problems
    assert there.to_dict() == here.to_dict()
    assert there.predict(parts, client=client).equals(here.predict(parts))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"se": "hac", "order": "time"},
        {"cluster": "a", "weights": "w"},
        {"cluster": "a,b", "means": "a", "effects": True},
        {"method": "knn", "k": 3},
        {"method": "descent"},
    ],
)
def test_every_kind_of_fit_runs_there(client, parts, options):
    here, there = (
        sw.fit(FORMULA, parts, checks=False, client=c, **options) for c in (None, client)
    )
    assert there.to_dict() == here.to_dict()


@pytest.mark.slow
def test_the_commands_take_an_address(client, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(text, "BLOCK_BYTES", 1 << 17)
    rows.write_csv("rows.csv")
    for command in (["fit", FORMULA, "--report", "fit.html"], ["correlate"], ["compare", "y ~ x"]):
        here, there = (
            CliRunner().invoke(commands, [*command, "rows.csv", "--json", *where])
            for where in ([], ["--scheduler", client.scheduler.address])
        )
        assert there.exit_code == 0, there.output
        # A command to paste keeps the address.
        found = json.loads(there.stdout.replace(f" --scheduler {client.scheduler.address}", ""))
        wanted = json.loads(here.stdout)
        assert found == wanted


@pytest.mark.slow
@pytest.mark.parametrize("persisted", [False, True])
def test_a_dask_dataframe_is_data(client, rows, persisted):
    frame = dd.from_pandas(rows.to_pandas(), npartitions=5)
    with client.as_current():
        frame = client.persist(frame) if persisted else frame
        there = sw.fit(FORMULA, frame.assign(x=frame["x"] * 1))
    assert there._model.frame.run.remote
    here = sw.fit(FORMULA, rows)
    np.testing.assert_allclose(there.terms.drop("name"), here.terms.drop("name"), rtol=1e-12)
    assert [f.status for f in there.check()] == [f.status for f in here.check()]


def test_a_workers_bad_cell_gives_the_usual_message(client, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1 << 17)
    for cell, words in [("3O", r"(?s)(?=.*'3O')(?=.*5,?001)"), ("0", r"Row 5001: log\(x\)")]:
        spoilt = rows.with_columns(pl.col("x").cast(pl.String))
        spoilt[5_000, "x"] = cell
        spoilt.write_csv(tmp_path / "rows.csv")
        with pytest.raises(sw.InputError, match=words):
            sw.fit("y ~ log(x)", tmp_path / "rows.csv", client=client)


@pytest.mark.slow
@pytest.mark.parametrize("dying", ["Fitting", "Surveying"])
def test_a_worker_killed_mid_run_changes_nothing(client, parts, tmp_path, monkeypatch, dying):
    ordinary, mark = cluster.Cluster.__call__, str(tmp_path / "died")

    def run(self, function, items, label):
        def fatal(numbered):
            if numbered[0] == 3 and not os.path.exists(mark):
                Path(mark).touch()
                os._exit(1)
            return function(numbered[1])

        if label.startswith(dying):
            return ordinary(self, fatal, list(enumerate(items)), label)
        return ordinary(self, function, items, label)

    monkeypatch.setattr(cluster.Cluster, "__call__", run)
    assert sw.fit(FORMULA, parts, client=client).to_dict() == sw.fit(FORMULA, parts).to_dict()
    assert os.path.exists(mark)


def test_an_unreachable_scheduler_gives_a_clear_message(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECTION_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        command = ["fit", "sales ~ spend", "example:advertising", "--scheduler", address]
        result = CliRunner().invoke(commands, command)
    assert (
        result.exit_code == 2 and f"Cannot reach a Dask scheduler at '{address}'" in result.stderr
    )


@pytest.mark.slow
@pytest.mark.parametrize("where", ["current", "given", "here"])
@pytest.mark.parametrize("change", ["merge", "sort"])
def test_a_dask_frame_that_was_shuffled(client, rows, where, change):
    table = rows.select("time", "x", "y").to_pandas()
    left, right = (dd.from_pandas(table[["time", name]], npartitions=4) for name in "xy")
    frame = left.merge(right, "inner", "time", broadcast=False)
    frame = frame if change == "merge" else dd.from_pandas(table, 4).sort_values("x")
    default = Client(client.scheduler.address) if where == "current" else nullcontext()
    with default:
        fit = sw.fit("y ~ x", frame, client=client if where == "given" else None)
        assert sorted(fit.rows()["residual"]) == pytest.approx(
            sorted(sw.fit("y ~ x", table).rows()["residual"])
        )


def test_an_adaptive_cluster_starts_and_a_closed_one_is_named(parts):
    with LocalCluster(n_workers=0, processes=False, protocol="tcp://", **LOOPBACK) as local:
        local.adapt(minimum=0, maximum=1, interval="100ms", wait_count=600)
        with Client(local, set_as_default=False) as own:
            fit = sw.fit("y ~ x", parts, client=own)
    assert fit.n == 6_000
    for use in (fit.check, lambda: sw.fit("y ~ x", parts, client=own)):
        with pytest.raises(sw.InputError, match="client is closed"):
            use()


def test_a_worker_of_another_version_is_refused(client, parts, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "9.9")
    with pytest.raises(sw.InputError, match=f"worker has slopewise {sw.__version__}.*9.9"):
        sw.fit("y ~ x", parts, client=client)

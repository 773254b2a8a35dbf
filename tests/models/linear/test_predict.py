import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from samples import mixed_table

import slopewise as sw
from slopewise.cli import commands

BANDS = ["prediction", "mean_low", "mean_high", "low", "high"]


def peer_bands(peer, new, **options):
    frame = peer.get_prediction(new.to_pandas(), **options).summary_frame()
    return frame.drop(columns="mean_se").to_numpy()


def test_a_weighted_fits_interval_uses_the_new_rows_weight():
    data, new = mixed_table(), mixed_table(9, seed=2)
    peer = smf.wls("y ~ x * a", data.to_pandas(), weights=data["w"].to_numpy()).fit()
    fit = sw.fit("y ~ x * a", data, weights="w")
    wanted = peer_bands(peer, new, weights=new["w"].to_numpy())
    np.testing.assert_allclose(fit.predict(new).select(BANDS), wanted, rtol=1e-10)
    unweighted = fit.predict(new.drop("w"))
    assert unweighted["low"].is_null().all() and "weight" in unweighted["note"][0]
    np.testing.assert_allclose(unweighted["mean_low"], wanted[:, 1], rtol=1e-10)


@pytest.mark.parametrize(
    ("response", "forward", "back", "tolerance"),
    [
        ("log(y)", np.log, np.exp, 1e-10),
        ("log10(y + 2)", lambda y: np.log10(y + 2), lambda v: 10**v - 2, 1e-10),
        ("sqrt(y)", np.sqrt, np.square, 1e-10),
        # The residuals are kept as three moments a bin, which is exact only up to a cube.
        ("I(1/y)", np.reciprocal, np.reciprocal, 1e-6),
        ("I(y^2)", np.square, np.sqrt, 1e-6),
    ],
)
def test_a_transformed_response_comes_back_in_its_own_units(response, forward, back, tolerance):
    data, new = mixed_table(), pl.DataFrame({"x": [6.0, 6.5]})
    peer = smf.ols("v ~ x", data.with_columns(v=forward(data["y"].to_numpy())).to_pandas()).fit()
    found, on_scale = sw.fit(f"{response} ~ x", data).predict(new), peer_bands(peer, new)
    np.testing.assert_allclose(found["fitted"], on_scale[:, 0], rtol=1e-10)
    np.testing.assert_allclose(found["median"], back(on_scale[:, 0]), rtol=1e-10)
    np.testing.assert_allclose(
        found.select("low", "high"), np.sort(back(on_scale[:, 3:])), rtol=1e-9
    )
    smeared = back(on_scale[:, :1] + peer.resid.to_numpy()).mean(axis=1)
    np.testing.assert_allclose(found["mean"], smeared, rtol=tolerance)


def test_what_a_formula_learned_is_frozen():
    data = mixed_table()
    fit = sw.fit("y ~ poly(x, 3) + scale(z) + I(u - mean(u)) + a", data)
    one = fit.predict(data[7])
    assert one["prediction"][0] == pytest.approx(fit.rows()["fitted"][7], rel=1e-13)


def test_hidden_extrapolation_is_flagged():
    random = np.random.default_rng(0)
    x = np.linspace(0, 10, 50)
    data = {"x": x, "z": x + random.normal(0, 0.2, 50), "y": random.normal(x)}
    fit = sw.fit("y ~ x + z", data)
    assert fit.predict({"x": [5, 1, 12], "z": [5, 9, 12]})["extrapolated"].to_list() == [
        False,
        True,
        True,
    ]
    assert not fit.predict(data)["extrapolated"].any()


def test_a_row_that_cannot_be_determined_is_null_with_a_note():
    data = mixed_table().filter((pl.col("a") != "lo") | (pl.col("b") != "q"))
    new = {"a": ["hi", "new", "lo", "hi", "hi"], "b": list("qqqqq"), "x": [2, 2, 2, None, 0]}
    found = sw.fit("y ~ a * b + log(x)", data).predict(new)
    assert found["prediction"].is_null().to_list() == [False, True, True, True, True]
    for note, words in zip(
        found["note"][1:], ["'new'", "aliased", "missing", "log of zero"], strict=True
    ):
        assert words in note


def test_a_table_with_no_rows_gives_no_predictions():
    data = mixed_table()
    assert sw.fit("log(y) ~ x + a", data).predict(data.clear()).height == 0


def test_out_writes_the_input_beside_the_predictions_and_never_over_it(tmp_path):
    model, new, out = (str(tmp_path / name) for name in ("model.json", "new.csv", "out.csv"))
    sw.fit("sales ~ spend", "example:advertising", save=model)
    (tmp_path / "new.csv").write_text("code,spend,low\n007,50,a\n008,,b\n")
    shown = CliRunner().invoke(commands, ["predict", model, new, "--out", out, "--json"])
    rows = json.loads(shown.stdout)["rows"]
    written = pl.read_csv(out, schema_overrides={"code": pl.String})
    assert written.select("code", "low_input").rows() == [("007", "a"), ("008", "b")]
    assert written["prediction"].to_list() == [row["prediction"] for row in rows]
    assert rows[0]["prediction"] == pytest.approx(828.1269 + 50 * 10.78676, rel=1e-6)
    refused = CliRunner().invoke(commands, ["predict", model, new, "--out", new])
    assert refused.exit_code == 2 and "overwritten" in refused.stderr


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_fit_outlives_its_file_but_notices_the_change(kind, tmp_path):
    data, path = mixed_table(), tmp_path / f"rows.{kind}"
    getattr(data, f"write_{kind}")(path)
    fit = sw.fit("y ~ x", path)
    getattr(mixed_table(50, seed=9), f"write_{kind}")(path)
    assert fit.predict(data).equals(sw.fit("y ~ x", data).predict(data))
    for second_pass in (fit.check, fit.rows):
        with pytest.raises(sw.InputError, match="has changed"):
            second_pass()


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        ([0.5, 2.0], ["0.50", "2"]),
        ([4, 6], ["4", "6.0"]),
        ([False, True], ["false", "TRUE"]),
        ([False, True], ["0", "1"]),
        ([" a", "b "], ["a", "b"]),
    ],
)
def test_a_level_is_known_however_another_file_spells_it(levels, cells, declared, tmp_path):
    data = pd.DataFrame({"y": [1.0, 10.0, 3.0, 12.0], "g": levels * 2})
    fit = sw.fit("y ~ factor(g)", data.astype({"g": "category"}) if declared else data)
    (new := tmp_path / "new.csv").write_text("\n".join(["g", *cells, "other"]) + "\n")
    assert fit.predict(new)["prediction"].to_list() == pytest.approx([2, 11, None])
    assert fit.predict(data.astype({"g": "category"}))["prediction"][:2].to_list() == [2, 11]


def test_levels_that_only_look_alike_stay_apart():
    data = {"y": [1.0, 10.0, 3.0, 12.0], "g": ["1.10", "North"] * 2}
    rows = sw.fit("y ~ factor(g)", data).predict({"g": ["1.1", "north"]})
    assert rows["prediction"].to_list() == [None, None]
    assert rows["note"][1] == "the fit saw no level 'north' of 'g' (it saw 'North')"


def test_a_table_in_the_models_place_is_named_as_the_fault(tmp_path):
    sw.fit("y ~ x", mixed_table(), save=tmp_path / "model.json")
    mixed_table().write_csv(tmp_path / "new.csv")
    swapped = ["predict", str(tmp_path / "new.csv"), str(tmp_path / "model.json")]
    assert "not a saved model" in CliRunner().invoke(commands, swapped).stderr

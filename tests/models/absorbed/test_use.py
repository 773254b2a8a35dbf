"""Predictions, saved models, reports and refusals."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import slopewise as sw

KINDS = [("y", {}), ("count", {"family": "poisson"})]


def test_intervals_with_one_factor_are_those_of_dummy_columns(panel, dummies):
    wanted = sm.OLS(panel["y"].to_numpy(), dummies(panel, "g")).fit().get_prediction()
    found = sw.fit("y ~ x + z | g", panel).predict(panel)
    assert_allclose(found.select("mean_low", "mean_high"), wanted.conf_int(), atol=1e-10)
    assert_allclose(found.select("low", "high"), wanted.conf_int(obs=True), atol=1e-10)


def test_an_unseen_group_has_no_prediction_and_a_reason(panel):
    fit = sw.fit("y ~ x | g + h", panel)
    found = fit.predict({"x": [1.0, 1.0], "g": [3, 77], "h": [2, 2]})
    assert found["prediction"][1] is None and "no effect for this group of 'g'" in found["note"][1]
    assert fit.predict(at="x=1,g=3,h=2")["prediction"][0] == pytest.approx(found["prediction"][0])


@pytest.mark.parametrize("factors", ["g + split", "g + half + h", "cohort + h + k", "g + h + k"])
def test_a_row_is_predicted_only_if_its_effects_have_a_determined_sum(panel, factors):
    table = panel.with_columns(half=pl.col("h") // 4, cohort=pl.col("h") - pl.col("k"))
    names = factors.split(" + ")
    new = table.with_columns(pl.col(names[-1]).shuffle(1))
    both = pl.concat([table, new]).select(names).to_dummies().to_numpy().astype(float)
    seen, asked = np.split(both, 2)
    is_determined = np.abs(asked - asked @ np.linalg.pinv(seen, 1e-10) @ seen).max(axis=1) < 1e-8
    found = sw.fit(f"y ~ x | {factors}", table).predict(new)
    assert found["prediction"].is_not_null().to_list() == is_determined.tolist()
    assert all("no chain" in note for note in found["note"].filter(~is_determined))


@pytest.mark.parametrize(("response", "options"), KINDS)
@pytest.mark.parametrize("factors", ["g + split", "g + region + h:k"])
def test_a_saved_model_answers_alike(panel, tmp_path, response, options, factors):
    fit = sw.fit(f"{response} ~ x + f | {factors}", panel, cluster="site", **options)
    fit.save(tmp_path / "model.json")
    loaded, new = sw.load(tmp_path / "model.json"), panel.with_columns(pl.col("g").shuffle(1))
    assert_frame_equal(loaded.predict(new), fit.predict(new))
    for name in ("terms", "absorbed", "absorbed_df", "within_r_squared", "r_squared", "aic"):
        assert loaded.to_dict()[name] == fit.to_dict()[name]


@pytest.mark.parametrize(("response", "options"), KINDS)
def test_row_order_and_several_files_change_nothing(panel, tmp_path, response, options):
    paths = [tmp_path / f"{part}.csv" for part in range(4)]
    for path, part in zip(paths, panel.sort("h", "x").iter_slices(100), strict=True):
        part.write_csv(path)
    formula = f"{response} ~ x + f | g + h"
    found, wanted = (sw.fit(formula, own, cluster="site", **options) for own in (paths, panel))
    assert_frame_equal(found.terms, wanted.terms, rel_tol=1e-7, abs_tol=0)


@pytest.mark.parametrize(("response", "options"), KINDS)
def test_the_report_names_the_groups_and_offers_nothing_that_is_refused(
    panel, tmp_path, response, options
):
    page = tmp_path / "page.html"
    fit = sw.fit(f"{response} ~ x + f | g + h", panel, effects=True, report=page, **options)
    assert "and h (8 groups)" in page.read_text(encoding="utf-8")
    assert "means" not in str(fit.summary())


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x | row", {}, "'row' has a group for each of the 400 rows"),
        ("y ~ x | nought", {}, "'nought' has only one group"),
        ("y ~ 1 | g", {}, "Nothing is left to estimate"),
        ("y ~ region | g", {"cluster": "g"}, "region never varies within a group of g"),
        ("count ~ region | g + h", {"family": "poisson"}, "region never varies"),
        ("nought ~ x | g", {"family": "poisson"}, "'nought' is 0 in every row used"),
        ("y ~ x | g", {"family": "poisson"}, "a count cannot be negative"),
        ("y ~ x | g", {"family": "gamma"}, "but not for 'gamma'"),
        ("f ~ x | g", {}, "Absorbed effects are offered for"),
        ("y ~ x + f | g", {"means": "f"}, "Adjusted means need an intercept"),
        ("y ~ x + z | g + h", {"against": "y ~ x | g"}, "absorb different effects"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(panel, formula, options, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.fit(formula, panel.with_row_index("row").with_columns(nought=0), **options)

"""Predictions, their intervals, and how well held-out rows are classified."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from samples import outcomes_table
from scipy import stats
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

import slopewise as sw
from slopewise.inference.classification import Classification
from slopewise.models.generalised import held_out

TABLE, NEW = outcomes_table(), outcomes_table(4000, 9)


def test_a_chance_comes_with_its_class_and_an_interval_inside_zero_to_one():
    new = NEW[:50].with_columns(pl.col("x") * 6)
    ours = sw.fit("answer ~ x + g", TABLE).predict(new)
    theirs = smf.glm("yes ~ x + g", TABLE.to_pandas(), family=sm.families.Binomial()).fit(tol=1e-13)
    wanted = theirs.get_prediction(new.to_pandas()).summary_frame().drop(columns="mean_se")
    assert_allclose(ours["prediction", "mean_low", "mean_high"], wanted, rtol=1e-6)
    assert ours["class"].to_list() == np.where(wanted["mean"] > 0.5, "yes", "no").tolist()
    assert ours["low"].is_null().all() and ours["extrapolated"].any()


def test_a_count_is_for_the_rows_own_exposure():
    fit = sw.fit("count ~ x", TABLE, family="poisson", exposure="n")
    found = fit.predict({"x": [0.0] * 5, "n": [1, 500, 0, None, -1]})
    rate = np.exp(fit.estimates["(Intercept)"])
    assert found["prediction"][:3].to_list() == pytest.approx([rate, 500 * rate, 0])
    assert found["prediction"][3:].is_null().all() and not found["extrapolated"].any()
    assert "'n' is missing" in found["note"][3] and "negative" in found["note"][4]
    with pytest.raises(sw.InputError, match="no value for 'n'"):
        fit.predict(at="x=0")


def test_with_many_rows_a_counts_interval_is_the_familys_own():
    fit = sw.fit("spread ~ x + z + g", NEW, family="negative-binomial")
    found = fit.predict(NEW[:200])
    law = stats.nbinom(fit.theta, fit.theta / (fit.theta + found["prediction"].to_numpy()))
    assert np.mean(found["high"].to_numpy() == law.ppf(0.975)) > 0.95
    assert np.mean(found["low"].to_numpy() == law.ppf(0.025)) > 0.95


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("count", "poisson"),
        ("spread", "poisson"),
        ("spread", "negative-binomial"),
        ("amount", "gamma"),
    ],
)
def test_new_rows_fall_inside_their_intervals(name, family):
    found = sw.fit(f"{name} ~ x + z + g", TABLE, family=family).predict(NEW)
    covered = NEW[name].is_between(found["low"], found["high"]).mean()
    assert 0.93 < covered < (0.97 if family == "gamma" else 0.99) and found["low"].min() >= 0


def test_with_one_factor_a_classs_interval_is_that_of_its_share():
    found = sw.fit("kind ~ g", TABLE).predict(at="g=b")
    hits, rows = TABLE.filter(g="b", kind="first").height, TABLE.filter(g="b").height
    margin = stats.norm.ppf(0.975) * np.sqrt(1 / hits + 1 / (rows - hits))
    odds = hits / (rows - hits) * np.exp([0, -margin, margin])
    assert_allclose(found["p_first", "low_first", "high_first"].row(0), odds / (1 + odds))


def test_the_figures_of_a_classification_match_scikit_learn():
    random = np.random.default_rng(0)
    chance, weights = random.integers(1, 20, 500) / 20, random.uniform(0.5, 2, 500)
    truth = random.binomial(1, chance)
    found = Classification.of(["a", "b"], truth, np.array([1 - chance, chance]), weights)
    assert found.auc == pytest.approx(roc_auc_score(truth, chance, sample_weight=weights))
    assert found.log_loss == pytest.approx(log_loss(truth, chance, sample_weight=weights))
    counts = confusion_matrix(truth, chance > 0.5, sample_weight=weights)
    assert_allclose(found.confusion, counts)
    figures = found.to_dict()
    assert [figures["specificity"], figures["sensitivity"]] == pytest.approx(
        np.diag(counts) / counts.sum(1)
    )
    bins = pl.DataFrame(figures["calibration"])
    assert (bins["observed"] * bins["weight"]).sum() == pytest.approx(weights @ truth)
    assert (bins["observed"] - bins["predicted"]).abs().max() < 0.2


@pytest.mark.parametrize("name", ["answer", "kind"])
def test_held_out_log_loss_is_near_that_of_refitting_without_each_row(name):
    table, formula, losses = TABLE[:70], f"{name} ~ x + z + g", []
    for at, own in enumerate(table[name]):
        found = sw.fit(formula, pl.concat([table[:at], table[at + 1 :]]), checks=False).predict(
            table[at]
        )
        chance = found["p_" + own if name == "kind" else "prediction"][0]
        losses.append(-np.log(1 - chance if own == "no" else chance))
    fit = sw.fit(formula, table)
    optimism = np.mean(losses) - fit.deviance / 2 / 70
    assert fit.log_loss == pytest.approx(np.mean(losses), abs=optimism / 10)


def test_noise_has_no_held_out_auc_to_speak_of():
    held, trained = [], []
    for seed in range(20):
        random = np.random.default_rng(seed)
        table = {f"x{k}": random.normal(size=120) for k in range(12)} | {"y": np.arange(120) % 2}
        fit = sw.fit("y ~ .", table, family="binomial", checks=False)
        held.append(fit.auc)
        trained.append(roc_auc_score(table["y"], fit.rows()["fitted"]))
    assert np.mean(held) == pytest.approx(0.5, abs=0.04) and np.mean(trained) > 0.65


def test_one_binary_predictor_keeps_the_auc_of_its_table():
    table = {"x": [1, 1, 0, 0], "y": [1, 0, 1, 0], "people": [30, 70, 10, 90]}
    fit = sw.fit("y ~ x", table, family="binomial", weights="people")
    assert fit.auc == pytest.approx((30 / 40 + 90 / 160) / 2)


def test_a_sample_keeps_a_rare_class_whole(public, monkeypatch):
    table = public("ISLR", "Default")
    whole = sw.fit("default ~ balance", table).classification
    monkeypatch.setattr(held_out, "MOST_ROWS", 2000)
    drawn = sw.fit("default ~ balance", table).classification
    assert drawn["sampled"] and drawn["sensitivity"] == whole["sensitivity"] == 100 / 333
    assert drawn["auc"] == pytest.approx(whole["auc"], abs=0.01)
    assert whole["baseline_accuracy"] == pytest.approx(0.9667)


@pytest.mark.parametrize("codes", [(0, 1), (1, 2)])
def test_least_squares_on_two_values_points_to_the_binomial(codes, tmp_path):
    table = TABLE.with_columns(y=pl.col("yes") + codes[0])
    fit = sw.fit("y ~ x", table, save=tmp_path / "m.json")
    assert 'family="binomial"' in str(fit).splitlines()[5]
    assert [finding.check for finding in fit.check().problems] == ["response"]
    remedy = fit.remedies()[0]
    mended = sw.fit(remedy.formula, table, **remedy.options)
    assert mended.estimates == pytest.approx(sw.fit("answer ~ x", table).estimates)
    for model in (sw.load(tmp_path / "m.json"), sw.fit("y ~ x", table, checks=False)):
        found = model.predict({"x": [0.0, 20.0]})
        assert found["low"].is_null().all() and not found["mean_low"].has_nulls()
        assert found["note"][0] is None and "outside {} to {}".format(*codes) in found["note"][1]


def test_a_log_link_gives_no_chance_above_one(public):
    fit = sw.fit(
        "low ~ age + lwt + smoke + ht", public("MASS", "birthwt"), family="binomial", link="log"
    )
    assert fit.log_loss is None and "passes 1" in " ".join(fit.undefined)
    found = fit.predict(at="age=14,lwt=80,smoke=1,ht=1")
    assert found["prediction"][0] is None and "out of range" in found["note"][0]

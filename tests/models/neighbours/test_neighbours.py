"""Nearest neighbours, against a slow version in exact fractions and against scikit-learn."""

import json
import tracemalloc
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from samples import frame_cut_at, mixed_table
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import slopewise as sw
from slopewise.models.neighbours import search as neighbours_search
from slopewise.models.neighbours.averaging import Neighbours
from slopewise.models.neighbours.kind import NeighboursKind
from slopewise.models.neighbours.model import NeighboursModel
from slopewise.models.neighbours.search import Points


def knn(formula, data, **options):
    return sw.fit(formula, data, method="knn", **options)


def shared_mean(squares, y, weights, k, by_distance):
    """The rule as the manual states it, for exact squared distances."""
    edge = np.sort(squares)[k - 1]
    nearer, tied = squares < edge, squares == edge
    shares = (nearer + tied * (k - nearer.sum()) / tied.sum()) * weights
    if by_distance:
        hits = squares == 0
        shares = shares * (hits if hits.any() else squares.astype(float) ** -0.5)
    return shares @ y / shares.sum()


def exact_squares(numbers, codes):
    """A function from a point to its squared distances, in proportion and as whole numbers."""
    rows = len(numbers)
    variances = [Fraction(int(rows * (x @ x) - x.sum() ** 2), rows * (rows - 1)) for x in numbers.T]
    unit = int(np.prod([v.numerator for v in variances], dtype=object))
    units = np.array([int(unit / v) for v in variances], dtype=object)

    def squares(at, levels):
        mismatches = (codes != levels).sum(axis=1).astype(object)
        return ((numbers - at) ** 2 * units).sum(axis=1) + 2 * unit * mismatches

    return squares


@pytest.mark.slow
@pytest.mark.parametrize("by_distance", [False, True])
@pytest.mark.parametrize("trees", [False, True])
@pytest.mark.parametrize(
    ("spans", "levels"),
    [
        ((400,), ()),
        ((4, 4), ()),
        ((20, 20), ()),
        ((9, 5), (2, 3)),
        ((6,), (40, 5)),
        ((30,), (3, 3, 4, 3, 3)),
        ((), (30, 20, 2)),
        ((), (3, 3, 2, 4, 3, 3, 3, 3)),
    ],
)
def test_every_search_shares_ties_as_exact_arithmetic_does(
    monkeypatch, spans, levels, trees, by_distance
):
    monkeypatch.setattr(neighbours_search, "_FEWEST_PAIRS_FOR_TREES", 0 if trees else 10**12)
    monkeypatch.setattr(neighbours_search, "_TREE_COST", 0.5)
    monkeypatch.setattr(neighbours_search, "CELLS", 4000)
    random, rows, ks = np.random.default_rng(len(spans) + sum(levels)), 700, [1, 2, 5, 7]

    def drawn(sizes):
        return (random.random((rows + 40, len(sizes))) * np.array(sizes)).astype(np.intp)

    numbers, codes = drawn(spans), drawn(levels)
    y, weights = random.normal(size=rows), random.uniform(0.5, 2, rows)
    # Tenths about an offset have no exact binary form, so ties survive only if rounding is allowed.
    points = Points(1000.3 + numbers / 10, codes)
    model = Neighbours(points[:rows], levels, y, 0, weights, by_distance)
    squares = exact_squares(numbers[:rows], codes[:rows])
    wanted = [
        [shared_mean(found, y, weights, k, by_distance) for k in ks]
        for found in map(squares, numbers[rows:], codes[rows:])
    ]
    np.testing.assert_allclose(model.estimates(points[rows:], ks)[0], wanted, atol=1e-9)
    own = np.full((2, rows, len(ks)), np.nan)
    for some, fitted, left_out in model.own_estimates(ks):
        own[:, some] = fitted[0], left_out[0]
    assert np.isfinite(own).all()
    for row in range(0, rows, 23):
        found, others = squares(numbers[row], codes[row]), np.arange(rows) != row
        wanted = [
            [shared_mean(found[some], y[some], weights[some], k, by_distance) for k in ks]
            for some in (slice(None), others)
        ]
        np.testing.assert_allclose(own[:, row], wanted, atol=1e-9)


def test_rows_tied_at_the_last_place_share_it():
    data = {"x": [0.4, 0.5, 0.6, 0.9], "y": [20, 50, 110, 500]}
    assert knn("y ~ x", data, k=2).predict({"x": [0.5]})["prediction"][0] == pytest.approx(57.5)
    single = pl.DataFrame(data).cast({"x": pl.Float32})
    assert knn("y ~ x", single, k=2).predict(single[1])["prediction"][0] == pytest.approx(57.5)


@pytest.mark.parametrize("averaging", ["uniform", "distance"])
@pytest.mark.parametrize("width", [3, 14])
def test_predictions_match_scikit_learn_on_standardised_columns(averaging, width):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, width)) * np.geomspace(1e-3, 1e3, width)
    y, table = random.normal(size=2000), pl.DataFrame(x)
    z = x / x[:2000].std(axis=0)
    peer = KNeighborsRegressor(7, weights=averaging, algorithm="kd_tree").fit(z[:2000], y)
    fit = knn("y ~ .", table[:2000].with_columns(y=y), k=7, averaging=averaging)
    np.testing.assert_allclose(
        fit.predict(table[2000:])["prediction"], peer.predict(z[2000:]), atol=1e-10
    )


@pytest.mark.parametrize("width", [1, 12])
def test_tight_clusters_far_from_the_centre_keep_their_true_neighbours(width):
    random = np.random.default_rng(1)
    x = random.normal(size=(900, width)) + 1e5 * random.integers(3, size=(900, 1))
    y, table = random.normal(size=800), pl.DataFrame(x)
    squares = (((x[800:, None] - x[:800]) / x[:800].std(axis=0)) ** 2).sum(axis=2)
    found = knn("y ~ .", table[:800].with_columns(y=y), k=3).predict(table[800:])
    np.testing.assert_allclose(found["prediction"], y[squares.argsort()[:, :3]].mean(axis=1))


def test_k_is_chosen_by_leave_one_out():
    table = mixed_table(40)
    z, y = table.select(pl.col("x", "z") / pl.col("x", "z").std()).to_numpy(), table["y"].to_numpy()
    others = KNeighborsRegressor().fit(z, y).kneighbors(n_neighbors=39)[1]
    errors = [np.mean((y[others[:, :k]].mean(axis=1) - y) ** 2) for k in range(1, 40)]
    fit = knn("y ~ x + z", table)
    np.testing.assert_allclose(fit.errors["loo_mse"], errors)
    assert (fit.k, fit.loo_mse) == (np.argmin(errors) + 1, pytest.approx(min(errors)))
    assert knn("y ~ x + z", table, max_k=2).errors["k"].to_list() == [1, 2]
    np.testing.assert_allclose(fit.rows()["left_out"], y[others[:, : fit.k]].mean(axis=1))


def test_classes_get_probabilities_accuracy_and_a_confusion_matrix():
    table, new = mixed_table(), mixed_table(30, seed=2)
    z, later = (
        t.select("x", "y").to_numpy() / table.select("x", "y").std().row(0) for t in (table, new)
    )
    peer, fit = KNeighborsClassifier(5).fit(z, table["a"]), knn("a ~ x + y", table, k=5)
    found = fit.predict(new)
    np.testing.assert_allclose(found.select("p_hi", "p_lo", "p_mid"), peer.predict_proba(later))
    assert found["prediction"].to_list() == peer.predict(later).tolist()
    second, first = np.sort(peer.predict_proba(later))[:, 1:].T
    assert found["note"].str.contains("tied").to_list() == (first == second).tolist()
    votes = cross_val_predict(peer, z, table["a"].to_numpy(), cv=LeaveOneOut())
    assert fit.accuracy == pytest.approx(np.mean(votes == table["a"].to_numpy()))
    assert fit.confusion.tolist() == confusion_matrix(table["a"], votes).tolist()
    assert "rows by true class" in str(fit)


def test_true_and_false_and_factors_of_numbers_are_classes():
    data = {
        "x": [1, 2, 3, 7, 8, 9],
        "sick": [False] * 3 + [True] * 3,
        "code": [4, 4, 4, 10, 10, 10],
    }
    assert knn("sick ~ x", data).predict({"x": [2, 8]})["prediction"].to_list() == ["FALSE", "TRUE"]
    assert knn("factor(code) ~ x", data).classes == ["4", "10"]


def test_row_order_units_and_partitions_change_nothing():
    random = np.random.default_rng(3)
    table = mixed_table(300).with_columns(pl.col("x", "z").round(0))
    fit = knn("y ~ x + z + a", table)
    wanted = fit.predict(table)["prediction"]
    rescaled = table.with_columns(x=pl.col("x") * 0.1 + 1e6, z=pl.col("z") * 2.54e-9)
    other = knn("y ~ x + z + a", rescaled[random.permutation(300)])
    assert other.k == fit.k
    np.testing.assert_allclose(other.predict(rescaled)["prediction"], wanted, rtol=1e-12)
    frame = frame_cut_at("y ~ x + z + a", table, [1, 1, 77])
    cut = NeighboursModel.fit(NeighboursKind(), frame)
    assert cut.trial.left_out.tolist() == fit.errors["loo_mse"].to_list()


def test_a_constant_column_and_repeats_of_a_variable_add_no_distance():
    table = mixed_table().with_columns(c=0.3)
    wanted = knn("y ~ x + z", table, k=4).predict(table)["prediction"]
    found = knn("y ~ poly(x, 3) * z + x + c", table, k=4).predict(table.with_columns(c=9.0))
    np.testing.assert_allclose(found["prediction"], wanted)


@pytest.mark.slow
@pytest.mark.parametrize("formula", ["y ~ same", "y ~ i + j", "y ~ a + b + c", "y ~ i + a"])
def test_heavy_ties_take_little_memory(formula):
    random, rows = np.random.default_rng(0), 100_000
    table = pl.DataFrame(
        {"y": random.normal(size=rows), "same": np.ones(rows)}
        | {name: random.integers(5, size=rows) for name in "ij"}
        | {name: random.integers(60, size=rows) for name in "abc"}
    ).with_columns(("level " + pl.col(name).cast(pl.String)).alias(name) for name in "abc")
    tracemalloc.start()
    fit = knn(formula, table)
    found = fit.predict(table)["prediction"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    if formula in ("y ~ same", "y ~ i + j"):
        means = table.select(pl.col("y").mean().over(formula[4:].split(" + ")))["y"]
        np.testing.assert_allclose(found, means, atol=1e-12)


def test_predictions_come_back_in_the_responses_units_with_every_key():
    data = {"x": [1, 2, 3, 4], "g": ["a", "a", "a", "b"], "y": [1, 100, 5, 7]}
    new = {"x": [1.4, 9, None, 1], "g": ["a", "b", "a", "new"]}
    found = knn("log(y) ~ x + g", data, k=2).predict(new)
    assert found.row(0, named=True) == {
        "prediction": pytest.approx(10),
        **dict.fromkeys(("low", "high", "mean_low", "mean_high")),
        "fitted": pytest.approx(np.log(10)),
        "extrapolated": False,
        "note": "nearest neighbours give no intervals",
    }
    assert found["extrapolated"].to_list() == [False, True, None, None]
    assert found["note"][2:].to_list() == ["'x' is missing", "the fit saw no level 'new' of 'g'"]
    assert knn("g ~ x", data, k=1).predict({"x": [None, None]})["prediction"].null_count() == 2


@pytest.mark.parametrize("formula", ["log(y) ~ scale(x) + a", "a ~ x + b", "y ~ a"])
def test_a_saved_model_predicts_alike_and_says_that_it_holds_rows(tmp_path, caplog, formula):
    table, path = mixed_table(), tmp_path / "model.json"
    fit = knn(formula, table, weights="w", averaging="distance", save=path)
    assert "holds its training rows" in caplog.text
    assert "holds 90 training rows" in json.loads(path.read_text())["notice"]
    loaded = sw.load(path)
    assert loaded.predict(mixed_table(seed=5)).equals(fit.predict(mixed_table(seed=5)))
    assert (str(loaded), loaded.to_dict()) == (str(fit), fit.to_dict())


def test_a_table_past_the_limit_is_sampled_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr("slopewise.models.neighbours.fitted.MOST_ROWS", 200)
    table = mixed_table(2000)
    fit = knn("y ~ x", table)
    assert 150 < fit.n < 250
    assert f"sample of {fit.n} of the 2,000" in " ".join(str(fit).split())
    assert "random sample" in caplog.text
    cut = NeighboursModel.fit(NeighboursKind(k=3), frame_cut_at("y ~ x", table, [700]))
    assert cut.numbers.tolist() == fit.rows()["row"].to_list()


def test_k_may_be_every_row():
    fit = knn("y ~ x", {"x": [1, 2, 4], "y": [3, 6, 12]}, k=3)
    assert (fit.predict({"x": [0]})["prediction"][0], fit.loo_mse) == (7, None)
    assert "no row can be left out" in " ".join(str(fit).split())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"k": 91}, "k is 91, but there are only 90 training rows"),
        ("y ~ x", {"k": 0}, "k= must be a whole number"),
        ("y ~ x", {"k": 2.5}, "not '2.5'"),
        ("y ~ x", {"k": 3, "max_k": 9}, "Give one of them"),
        ("y ~ x", {"averaging": "nearest"}, "uniform or distance"),
        ("y ~ 1", {}, "need a predictor"),
        ("I(y * 1e200) ~ x", {}, "Change its units"),
        ("y ~ log(u)", {}, "log of a negative number"),
    ],
)
def test_bad_input_is_explained(formula, options, message):
    with pytest.raises(sw.InputError, match=message):
        knn(formula, mixed_table(), **options)


def test_how_well_it_classifies_matches_scikit_learn_on_the_default_table(public):
    table = public("ISLR", "Default")
    fit, y = knn("default ~ balance + income", table, k=9), (table["default"] == "Yes").to_numpy()
    x = table.select("balance", "income").to_numpy()
    # With no query, each row's neighbours are among the others.
    votes = y[KNeighborsClassifier(9).fit(x / x.std(axis=0), y).kneighbors()[1]].sum(axis=1)
    (kept, raised), (missed, found) = confusion_matrix(y, votes > 4)
    assert fit.auc == pytest.approx(roc_auc_score(y, votes))
    assert fit.log_loss == pytest.approx(log_loss(y, (votes + y.mean()) / 10))
    figures = fit.classification
    assert figures["sensitivity"] == pytest.approx(found / (found + missed))
    assert figures["specificity"] == pytest.approx(kept / (kept + raised))
    assert figures["baseline_accuracy"] == pytest.approx(0.9667)
    curve = fit.plot("calibration").axes[0].lines[0]
    assert curve.get_ydata()[0] == pytest.approx(y[votes == 0].mean())

"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from samples import mixed_table
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import slopewise as sw
from slopewise.sklearn import (
    DescentRegressor,
    LinearRegressor,
    LogisticClassifier,
    NeighborsRegressor,
)

TABLE = mixed_table()
X, Y, W = TABLE.select("x", "z").to_numpy(), TABLE["y"].to_numpy(), TABLE["w"].to_numpy()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The classes are separated")
@pytest.mark.parametrize(
    "estimator",
    [
        LinearRegressor(),
        DescentRegressor(),
        NeighborsRegressor(),
        NeighborsRegressor(3),
        LogisticClassifier(),
        LogisticClassifier(firth=True),
    ],
    ids=repr,
)
def test_every_check_of_scikit_learns_passes(estimator, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or one check skips itself
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 45
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] != "passed"] == []


@pytest.mark.parametrize("kind", [LinearRegressor, DescentRegressor])
@pytest.mark.parametrize("intercept", [True, False])
def test_coefficients_match_scikit_learns(kind, intercept):
    ours = kind(fit_intercept=intercept).fit(X, Y, W)
    peer = LinearRegression(fit_intercept=intercept).fit(X, Y, W)
    np.testing.assert_allclose([ours.intercept_, *ours.coef_], [peer.intercept_, *peer.coef_], 1e-9)


@pytest.mark.parametrize("labels", [["no", "yes"], [*range(20, -4, -2)]], ids=len)
@pytest.mark.parametrize("intercept", [True, False])
def test_the_classifier_matches_scikit_learns_without_a_penalty(labels, intercept):
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(400, 2)), random.uniform(0.5, 2, 400)
    scores = x @ random.normal(0, 0.5, (2, len(labels))) + random.gumbel(size=(400, len(labels)))
    y = np.array(labels)[scores.argmax(axis=1)]
    ours = LogisticClassifier(fit_intercept=intercept).fit(x, y, weights)
    peer = LogisticRegression(C=np.inf, fit_intercept=intercept, solver="newton-cg", tol=1e-12)
    peer.fit(x, y, weights)
    assert not ours.separated_ and (ours.predict(x) == peer.predict(x)).all()
    for name in ("classes_", "coef_", "intercept_"):
        assert getattr(ours, name) == pytest.approx(getattr(peer, name), abs=1e-7)
    for name in ("predict_proba", "decision_function"):
        assert getattr(ours, name)(x) == pytest.approx(getattr(peer, name)(x), abs=1e-7)


def test_separated_classes_fall_to_firths_method():
    x, y = np.repeat([[0], [1]], [4, 6], axis=0), ["a"] * 4 + ["b"] * 6
    with pytest.warns(ConvergenceWarning, match="separated"):
        fallen = LogisticClassifier().fit(x, y)
    for ours in (fallen, LogisticClassifier(firth=True).fit(x, y)):
        # In a two-by-two table the method adds a half to each cell.
        assert ours.predict_proba([[0], [1]])[:, 1] == pytest.approx([0.5 / 5, 6.5 / 7])
        assert ours.separated_


def test_a_class_of_no_weight_is_left_out():
    y = np.arange(len(X)) % 3
    ours = LogisticClassifier().fit(X, y, y != 1)
    assert ours.classes_.tolist() == [0, 2]
    assert ours.coef_ == pytest.approx(LogisticClassifier().fit(X[y != 1], y[y != 1]).coef_)


def test_neighbours_match_the_library():
    fit, ours = sw.fit("y ~ x + z", TABLE, method="knn"), NeighborsRegressor().fit(X, Y)
    assert ours.k_ == fit.k
    np.testing.assert_allclose(ours.predict(X), fit.predict(TABLE)["prediction"])


def test_they_work_in_a_pipeline_and_a_grid_search():
    y = X[:, 0] ** 2 + 0.01 * Y
    for kind in (LinearRegressor, DescentRegressor):
        pipeline = make_pipeline(PolynomialFeatures(), kind())
        search = GridSearchCV(pipeline, {"polynomialfeatures__degree": [1, 2]}, cv=3).fit(X, y)
        assert search.best_params_ == {"polynomialfeatures__degree": 2}
    assert GridSearchCV(NeighborsRegressor(), {"k": [2, 50]}).fit(X, y).best_params_ == {"k": 2}


def test_a_descent_that_stops_short_warns():
    with pytest.warns(ConvergenceWarning, match="After 2 steps"):
        assert not DescentRegressor(max_steps=2).fit(X, Y).converged_


@pytest.mark.parametrize("mixed", [False, True])
def test_single_precision_decides_what_is_collinear(mixed):
    chance = np.random.default_rng(0)
    celsius = chance.uniform(-5, 30, 200)
    X = np.float32([celsius, 1.8 * celsius + 32]).T
    y = 3 * celsius + chance.normal(size=200)
    model = LinearRegressor().fit(pd.DataFrame(X).astype({0: float}) if mixed else X, y)
    assert model.coef_ == pytest.approx([np.polyfit(X[:, 0].astype(float), y, 1)[0], 0])


def test_an_estimator_takes_every_row_and_number_as_data():
    x, y = [1.25, 2.5, 3.75, 4.5, 12], [2.25, -999, 5.5, 7.75, -983.5]
    assert LinearRegressor().fit(np.c_[x], y).coef_ == pytest.approx(np.polyfit(x, y, 1)[:1])

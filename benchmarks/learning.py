"""Cross-validation and nearest neighbours beside scikit-learn, in the same run.

Usage: python benchmarks/learning.py [--quick]

Each line is wall time with each library's defaults, and the answers are checked to agree.
--quick uses a tenth of the rows. GridSearchCV runs once; all else is the best of three.
"""

import sys

import numpy as np
import polars as pl
from in_memory import best, table
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

import slopewise as sw

SCORING = "neg_mean_squared_error"


def wave(rows, width, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, width))
    y = np.sin(3 * x).sum(axis=1) + random.normal(0, 0.5, rows)
    return x, y, pl.DataFrame(x).with_columns(y=y)


def race(work, target, ours, theirs, their_repeats=3):
    """Print the times, and give both answers."""
    answers = {}
    mine = best(lambda: answers.update(ours=ours()), 3)
    peer = best(lambda: answers.update(theirs=theirs()), their_repeats)
    print(f"{work:48}{mine:10.3f}{peer:14.3f}{peer / mine:9.1f}×{target:>8}", flush=True)
    return answers["ours"], answers["theirs"]


def cross_validation(rows):
    frame = table(rows, 10)
    x, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
    ours, theirs = race(
        f"10-fold CV of one linear model, {rows:,} × 10",
        "20×",
        lambda: sw.compare("y ~ .", frame, degree=1, knn=False).best.test_mse,
        lambda: -cross_val_score(LinearRegression(), x, y, cv=10, scoring=SCORING).mean(),
    )
    assert abs(ours / theirs - 1) < 1e-3


def choosing_k(rows):
    x, y, frame = wave(rows, 3, 0)
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": range(1, 51)}, scoring=SCORING)
    ours, theirs = race(
        f"Choosing k from 1 to 50, {rows:,} × 3",
        "10×",
        lambda: sw.fit("y ~ .", frame, method="knn").k,
        lambda: search.fit(x, y).best_params_["n_neighbors"],
        their_repeats=1,
    )
    errors = -search.cv_results_["mean_test_score"]
    assert errors[ours - 1] < 1.02 * errors[theirs - 1]


def predicting(rows, width, k):
    (x, y, frame), (new, _, later) = wave(rows, width, 0), wave(rows, width, 1)
    fit, spreads = sw.fit("y ~ .", frame, method="knn", k=k), x.std(axis=0)
    peer = KNeighborsRegressor(k).fit(x / spreads, y)
    ours, theirs = race(
        f"Predicting {rows:,} rows × {width}, k = {k}",
        "1×",
        lambda: fit.predict(later)["prediction"],
        lambda: peer.predict(new / spreads),
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


if __name__ == "__main__":
    shrink = 10 if "--quick" in sys.argv else 1
    print(f"{'Seconds':48}{'slopewise':>10}{'scikit-learn':>14}{'Faster':>10}{'Target':>8}")
    cross_validation(1_000_000 // shrink)
    predicting(100_000 // shrink, 3, 5)
    predicting(100_000 // shrink, 3, 50)
    predicting(20_000 // shrink, 10, 5)
    predicting(20_000 // shrink, 30, 5)
    choosing_k(100_000 // shrink)

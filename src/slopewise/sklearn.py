"""The three regressors as scikit-learn estimators, for `Pipeline`, `GridSearchCV` and the like."""

import warnings
from typing import Any, Self

import numpy as np

from slopewise.engine.threads import Threads
from slopewise.figures import attributes
from slopewise.fitting.frame import model_frame
from slopewise.fitting.solution import Solution
from slopewise.models.descent.descending import descend
from slopewise.models.descent.kind import DescentKind
from slopewise.models.descent.words import outcome
from slopewise.models.linear.kind import LeastSquaresKind
from slopewise.models.linear.model import LinearModel
from slopewise.models.neighbours.averaging import Neighbours
from slopewise.models.neighbours.kind import NeighboursKind
from slopewise.models.neighbours.search import Points
from slopewise.numeric.double_double import Floats
from slopewise.tables.opening import open_arrays

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'slopewise.sklearn needs scikit-learn. Install the extra: pip install ".[sklearn]"'
    ) from error

__all__ = ["DescentRegressor", "LinearRegressor", "NeighborsRegressor"]

_FLOATS = (np.float64, np.float32)


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def _training(self, X: Any, y: Any, rows: int = 1) -> tuple[Floats, Floats]:
        """Single precision stays single: its coarser rounding decides what is collinear."""
        X, y = validate_data(self, X, y, dtype=_FLOATS, y_numeric=True, ensure_min_samples=rows)
        return X, y if y.dtype in _FLOATS else y.astype(np.float64)

    def _new(self, X: Any) -> Floats:
        check_is_fitted(self)
        checked: Floats = validate_data(self, X, dtype=np.float64, reset=False)
        return checked


class _Coefficients(_Regressor):
    fit_intercept: bool

    def _least_squares(self, X: Any, y: Any, sample_weight: Any) -> LinearModel:
        types = list(getattr(X, "dtypes", ()))  # of a frame, whose columns may differ
        X, y = self._training(X, y)
        singles = {place for place, dtype in enumerate(types) if str(dtype).lower() == "float32"}
        table = {f"x{at}": x.astype(np.float32) if at in singles else x for at, x in enumerate(X.T)}
        formula = f"y ~ {' + '.join(table)}{'' if self.fit_intercept else ' - 1'}"
        weights = None
        if sample_weight is not None:
            given = check_array(
                np.atleast_1d(np.asarray(sample_weight)), ensure_2d=False, dtype=np.float64
            )
            table[weights := "sample_weight"] = np.broadcast_to(given, y.shape).copy()
        frame = model_frame(formula, open_arrays({**table, "y": y}), Threads(), weights=weights)
        return LinearModel.fit(LeastSquaresKind(), frame)

    def _keep(self, solution: Solution) -> None:
        estimates, first = np.nan_to_num(solution.estimates), int(solution.intercept)
        self.intercept_ = float(estimates[0]) if first else 0.0
        self.coef_, self.aliased_ = estimates[first:], solution.aliased[first:]

    def predict(self, X: Any) -> Floats:
        predictions: Floats = self._new(X) @ self.coef_ + self.intercept_
        return predictions


class LinearRegressor(_Coefficients):
    """Least squares. Of collinear columns the later is `aliased_`, and its `coef_` is 0."""

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._keep(self._least_squares(X, y, sample_weight).solution)
        return self


class DescentRegressor(_Coefficients):
    """Gradient descent, which needs no scaler before it. The options are those of `sw.fit`.

    If it stops short, `converged_` is false and it gives a ConvergenceWarning.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        rate: float | None = None,
        batch_size: int | None = None,
        max_steps: int | None = None,
        scale: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.fit_intercept, self.rate, self.batch_size = fit_intercept, rate, batch_size
        self.max_steps, self.scale, self.random_state = max_steps, scale, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        steps = attributes(self, "rate", "batch_size", "max_steps", "scale")
        kind = DescentKind(seed=seed, **steps)
        descent = descend(self._least_squares(X, y, sample_weight), kind)
        self._keep(descent.solution)
        self.converged_, self.n_iter_ = descent.converged, int(descent.steps[-1])
        self.rate_, self.steps_, self.losses_ = descent.rate, descent.steps, descent.losses
        if not descent.converged:
            warnings.warn(outcome(descent).text, ConvergenceWarning, stacklevel=2)
        return self


class NeighborsRegressor(_Regressor):
    """k nearest neighbours on standardised columns, with ties shared.

    With no `k`, leave-one-out chooses `k_` from 1 to `max_k`. `averaging` is "uniform" or
    "distance".
    """

    def __init__(
        self, k: int | None = None, *, max_k: int = 50, averaging: str = "uniform"
    ) -> None:
        self.k, self.max_k, self.averaging = k, max_k, averaging

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._training(X, y, rows=1 if self.k == 1 else 2)
        max_k = self.max_k if self.k is None else None
        ks = NeighboursKind(k=self.k, max_k=max_k, averaging=self.averaging).ks(len(y))
        by_distance = self.averaging == "distance"
        points = _points(X.astype(np.float64))
        self.neighbors_ = Neighbours(points, (), y.astype(np.float64), by_distance=by_distance)
        self.k_ = self.neighbors_.trial(ks).best if self.k is None else ks[0]
        return self

    def predict(self, X: Any) -> Floats:
        points = _points(self._new(X))
        return self.neighbors_.estimates(points, [self.k_])[0, :, 0]


def _points(X: Floats) -> Points:
    return Points(X, np.zeros((len(X), 0), dtype=np.intp))

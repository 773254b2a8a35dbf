"""The models as scikit-learn estimators, for `Pipeline`, `GridSearchCV` and the like."""

import warnings
from typing import Any, Self

import numpy as np
import scipy

from slopewise.engine.threads import Threads
from slopewise.errors import InputError
from slopewise.figures import attributes
from slopewise.fitting.frame import ModelFrame, model_frame
from slopewise.fitting.registry import fitted_by
from slopewise.fitting.solution import Solution
from slopewise.models.descent.descending import descend
from slopewise.models.descent.kind import DescentKind
from slopewise.models.descent.words import outcome
from slopewise.models.generalised.kind import GeneralisedKind
from slopewise.models.generalised.model import Generalised
from slopewise.models.linear.kind import LeastSquaresKind
from slopewise.models.linear.model import LinearModel
from slopewise.models.neighbours.averaging import Neighbours
from slopewise.models.neighbours.kind import NeighboursKind
from slopewise.models.neighbours.search import Points
from slopewise.numeric.double_double import Floats
from slopewise.tables.opening import open_arrays

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'slopewise.sklearn needs scikit-learn. Install the extra: pip install ".[sklearn]"'
    ) from error

__all__ = ["DescentRegressor", "LinearRegressor", "LogisticClassifier", "NeighborsRegressor"]

_FLOATS = (np.float64, np.float32)
_SEPARATED = (
    "The classes are separated, so some maximum-likelihood estimates are infinite. These are by "
    "Firth's method instead. Give firth=True to ask for that."
)


def _singles(X: Any) -> set[int]:
    """The columns of a frame that are in single precision, which validation would hide."""
    types = getattr(X, "dtypes", ())
    return {place for place, dtype in enumerate(types) if str(dtype).lower() == "float32"}


def _weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    given = check_array(np.atleast_1d(np.asarray(sample_weight)), ensure_2d=False, dtype=np.float64)
    return np.broadcast_to(given, (rows,)).copy()


def _frame(
    X: Floats,
    y: Any,
    weights: Floats | None,
    singles: set[int],
    intercept: bool,
    response: str = "y",
) -> ModelFrame:
    table = {f"x{at}": x.astype(np.float32) if at in singles else x for at, x in enumerate(X.T)}
    formula = f"{response} ~ {' + '.join(table)}{'' if intercept else ' - 1'}"
    table |= {"y": y} if weights is None else {"y": y, "sample_weight": weights}
    named = None if weights is None else "sample_weight"
    return model_frame(formula, open_arrays(table), Threads(), weights=named)


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def _new(self, X: Any) -> Floats:
        check_is_fitted(self)
        checked: Floats = validate_data(self, X, dtype=np.float64, reset=False)
        return checked


class _Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    def _training(self, X: Any, y: Any, rows: int = 1) -> tuple[Floats, Floats]:
        """Single precision stays single: its coarser rounding decides what is collinear."""
        X, y = validate_data(self, X, y, dtype=_FLOATS, y_numeric=True, ensure_min_samples=rows)
        return X, y if y.dtype in _FLOATS else y.astype(np.float64)


class _Coefficients(_Regressor):
    fit_intercept: bool

    def _least_squares(self, X: Any, y: Any, sample_weight: Any) -> LinearModel:
        singles, (X, y) = _singles(X), self._training(X, y)
        frame = _frame(X, y, _weights(sample_weight, len(y)), singles, self.fit_intercept)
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


class LogisticClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Logistic regression of two or more classes by maximum likelihood, with no penalty.

    Separated classes have no maximum. It then uses Firth's method, gives a ConvergenceWarning and
    sets `separated_`. With `firth` it always uses that method, and gives no warning. As in
    scikit-learn, `coef_` has one row for two classes, and otherwise a row for each that sum to 0.
    """

    def __init__(self, *, fit_intercept: bool = True, firth: bool = False) -> None:
        self.fit_intercept, self.firth = fit_intercept, firth

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        singles, (X, y) = _singles(X), validate_data(self, X, y, dtype=_FLOATS)
        check_classification_targets(y)
        weights = _weights(sample_weight, len(y))
        classes, codes = np.unique(y, return_inverse=True)
        if weights is not None and weights.any():  # a row of no weight is left out, class and all
            classes = classes[np.unique(codes[weights != 0])]
        if len(classes) < 2:
            raise InputError("y has only one class, so there is nothing to tell apart. Add rows.")
        frame = _frame(X, codes, weights, singles, self.fit_intercept, "factor(y)")
        model = _logistic(frame, firth=False)
        self.classes_, self.separated_ = classes, model.is_separated
        if self.separated_ and not self.firth:
            warnings.warn(_SEPARATED, ConvergenceWarning, stacklevel=2)
        if self.separated_ or self.firth:
            model = _logistic(frame, firth=True)
        estimates = np.nan_to_num(model.solution.estimates).reshape(len(classes) - 1, -1)
        if len(classes) > 2:
            estimates = np.pad(estimates, [(1, 0), (0, 0)])
            estimates -= estimates.mean(axis=0)
        first = int(self.fit_intercept)
        self.intercept_ = estimates[:, 0] if first else np.zeros(len(estimates))
        self.coef_, self.aliased_ = estimates[:, first:], model.design_solution.aliased[first:]
        return self

    def decision_function(self, X: Any) -> Floats:
        """For two classes, the log odds of the second. For more, a score for each."""
        scores: Floats = self._new(X) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_log_proba(self, X: Any) -> Floats:
        scores = self.decision_function(X)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        return np.asarray(scipy.special.log_softmax(scores, axis=1))

    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Any:
        places = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[places]


def _logistic(frame: ModelFrame, firth: bool) -> Generalised:
    model = fitted_by(GeneralisedKind(firth=firth), frame)
    assert isinstance(model, Generalised)
    return model


def _points(X: Floats) -> Points:
    return Points(X, np.zeros((len(X), 0), dtype=np.intp))

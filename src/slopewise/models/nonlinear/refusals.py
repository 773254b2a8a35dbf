"""Why an equation cannot be fitted to these rows, and what to do about it."""

import numpy as np

from slopewise.errors import InputError, quoted
from slopewise.figures import counted, figure, listed
from slopewise.fitting.solution import Solution
from slopewise.formula.arithmetic import why_undefined
from slopewise.formula.expressions import with_columns
from slopewise.formula.observations import Observations
from slopewise.models.nonlinear.equation import Equation
from slopewise.models.nonlinear.kind import NonlinearKind
from slopewise.models.nonlinear.posing import X, curve_of, inputs, predictor
from slopewise.models.nonlinear.refining import Problem
from slopewise.models.nonlinear.sample import Sample
from slopewise.models.nonlinear.starts import Sizes
from slopewise.numeric.double_double import DoubleDouble, Flags, Floats

_SINGULAR = 1e-11
_TRIES = 200


def check_settings(problem: Problem, sample: Sample) -> None:
    names, settings = problem.equation.parameters, len(problem.response)
    columns = sample.rows.design.formula.predictors
    if settings < len(names):
        raise InputError(
            f"The equation has {len(names)} parameters ({listed(names, 20)}), but the rows have "
            f"only {counted(settings, 'distinct value')} of {listed(columns)}. Measure at more "
            "values, or fix some parameters with --hold."
        )


def undefined_error(
    kind: NonlinearKind, equation: Equation, rows: Observations, point: Floats
) -> InputError:
    """Names the row at which the most values fail."""
    signs = np.random.default_rng(0).choice([1.0, -1.0], (_TRIES, len(point)), p=[0.7, 0.3])
    points = np.vstack(
        [np.ones(len(point)), signs * np.geomspace(1e-3, 1e3, _TRIES)[:, None], point]
    )
    failing = ~np.isfinite(equation.on(inputs(kind, rows), len(rows))(points, ())[0])
    row = int(failing.sum(axis=0).argmax())
    if not failing[:, row].any():
        return InputError(
            "The equation's values are too large to square. Change the units of the columns."
        )
    tried = points[failing[:, row].argmax()]
    cells = {name: column[row] for name, column in rows.values.items()}
    cells |= {
        name: DoubleDouble.of(value) for name, value in zip(equation.parameters, tried, strict=True)
    }
    node = with_columns(equation.expression, lambda c: predictor(rows.design) if c.name == X else c)
    cause = why_undefined(node, cells, rows.design.constants)[0]
    return InputError(
        f"The equation is undefined on these rows for all the values that were tried. In row "
        f"{rows.numbers[row]}, {cause}. Change the equation, or leave such rows out with --where."
    )


def upside_down(problem: Problem, points: Floats) -> Floats:
    own = dict(zip(problem.equation.parameters, points.T, strict=True))
    is_named = X in problem.values and {"top", "bottom"} <= own.keys()
    return np.asarray(
        own["top"] < own["bottom"] if is_named else np.zeros(points.shape[:-1]), float
    )


def _tied(slopes: Floats) -> Flags:
    """The parameters whose slopes are zero, or a combination of the others'."""
    sizes = np.abs(slopes).max(axis=1, keepdims=True)
    directions, lengths, _ = np.linalg.svd(
        slopes / np.where(sizes > 0, sizes, 1.0), full_matrices=False
    )
    return np.asarray(
        np.linalg.norm(directions[:, lengths <= _SINGULAR * lengths[0]], axis=1) > 1e-4
    )


def _always_tied(problem: Problem) -> list[str]:
    """Those that are so at any values, by the form of the equation."""
    points = problem.moved(np.abs(Sizes(problem).drawn(_TRIES, np.random.default_rng(0))))
    residuals, slopes = problem.linearised(points, [*range(points.shape[1])])
    usable = np.isfinite(residuals).all(axis=1) & np.isfinite(slopes).all(axis=(1, 2))
    ties = [*map(_tied, slopes[usable])]
    return [*np.compress(min(ties, key=np.sum), problem.equation.parameters)] if ties else []


def is_exact_at_any_value(problem: Problem, solution: Solution, point: Floats) -> bool:
    """With no scatter there is no profile to show that a parameter is loose."""
    if not solution.is_exact:
        return False
    doubts = np.linalg.norm(solution.root, axis=1) * problem.rounding**0.5
    return bool(
        (doubts > 1e-3 * np.maximum(np.abs(point), Sizes(problem).typical))[problem.sought].any()
    )


def unconverged_error(kind: NonlinearKind, problem: Problem, point: Floats) -> InputError:
    names, curve = problem.equation.parameters, curve_of(kind)
    if tied := [] if curve else _always_tied(problem):
        if steps := [name for name in tied if problem.equation.is_threshold(name)]:
            return InputError(
                f"{steps[0]} cannot be estimated: it only places a jump, and the search follows "
                f"slopes. Fix it with --hold, or write a steep curve such as "
                f"tanh(r * (x - {steps[0]}))."
            )
        what = f"{listed(tied)} cannot be told apart: only a combination of them changes"
        if len(tied) == 1:
            what = f"{tied[0]} cannot be estimated: a small change in it never changes"
        return InputError(
            f"{what} the fitted values of these rows. Rewrite the equation with fewer parameters, "
            f"or fix one, as in --hold '{tied[-1]}=1'."
        )
    squares, root = problem.curvature(problem.moved(point))
    scatter = np.sqrt((squares + problem.rounding) / len(problem.response))
    doubts = scatter * np.linalg.norm(root, axis=1) / np.where(problem.logged, 1.0, np.abs(point))
    doubts = np.nan_to_num(doubts, nan=np.inf)
    if upside_down(problem, point):
        names = tuple({"top": "bottom", "bottom": "top"}.get(name, name) for name in names)
        point = point * np.where(np.isin(names, "hill"), -1, 1)
    loose = np.flatnonzero(doubts >= min(100, doubts.max()))
    which = listed([names[at] for at in loose])
    reached = listed([f"{names[at]} = {figure(point[at], 3)}" for at in loose])
    cause = "The rows may cover too little of the curve, or the equation may have a part to spare"
    if curve is not None:
        cause = "The rows may reach no plateau, or have none on the steep part of the curve"
    other = f", try --curve {quoted(curve.kin[-1])}" if curve and curve.kin else ""
    return InputError(
        f"The fit did not converge: the data cannot pin down {which}, "
        f"and the search ran off to {reached} without finding a minimum. {cause}. Measure over a "
        f"wider range{other}, or fix a parameter that you know with --hold."
    )

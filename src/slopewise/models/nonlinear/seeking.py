"""The best minimum of the rows in hand: from a curve's grid or from draws, and from the hint."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from slopewise.models.nonlinear import search
from slopewise.models.nonlinear.kind import NonlinearKind
from slopewise.models.nonlinear.posing import Form, X, curve_of, equation_of, forms_of
from slopewise.models.nonlinear.refining import Problem, Tried
from slopewise.models.nonlinear.refusals import check_settings, undefined_error, upside_down
from slopewise.models.nonlinear.sample import Sample
from slopewise.models.nonlinear.starts import Sizes, grid
from slopewise.numeric.double_double import Floats


@dataclass(frozen=True, eq=False)
class Minimum:
    form: Form
    problem: Problem
    point: Floats  # as the parameters stand
    squares: float
    # How many times as large the squares are where the hint leads, if that is another minimum.
    start_ratio: float | None = None
    twins: tuple[str, ...] = ()  # two parameters that can trade values, if no hint chose between


def seek(kind: NonlinearKind, sample: Sample) -> Minimum:
    found: list[Minimum] = []
    for form in forms_of(kind, sample.rows):
        problem = sample.problem(kind, equation_of(kind, sample.rows.design, form))
        check_settings(problem, sample)
        if not found or kind.hold or kind.bounds:
            found.append(_of_form(kind, form, problem))
        elif upside_down(problem, found[0].point):  # it is this form's curve, the right way up
            turned = found[0].point * np.where(np.isin(problem.equation.parameters, "hill"), -1, 1)
            point = _as_they_stand(problem, search.screened(problem, turned[None]))
            found = [replace(found[0], form=form, problem=problem, point=point)]
    best = min(
        found, key=lambda m: m.squares * (1 + 10 * search.TIE * upside_down(m.problem, m.point))
    )
    if best.squares == np.inf:
        raise undefined_error(kind, best.problem.equation, sample.rows, best.point)
    return best


def _of_form(kind: NonlinearKind, form: Form, problem: Problem) -> Minimum:
    names, curve, hinted = problem.equation.parameters, curve_of(kind), None
    start = np.array([kind.starts.get(name, np.nan) for name in names])
    has_hint = not np.isnan(start[problem.sought]).all()
    if curve is None:
        sizes = Sizes(problem)
        fill, dislike = (
            sizes.drawn(100, np.random.default_rng(kind.seed)),
            partial(_oddness, problem, sizes.typical),
        )
    else:
        roles = [curve.parameters[name].role for name in names]
        fill, dislike = (
            grid(roles, problem.values[X].high, problem.response),
            partial(upside_down, problem),
        )
    if has_hint:
        hinted = search.from_start(problem, start, fill)
    tried = (
        search.from_draws(problem, kind.seed, hinted)
        if curve is None
        else search.from_grid(problem, fill)
    )
    best, ratio = search.polished(problem, tried), None
    if hinted is not None and search.is_no_worse(problem, hinted.squares, best.squares):
        is_tie = search.is_no_worse(problem, best.squares, hinted.squares)
        both = hinted.beside(best)
        nearer = is_tie and _distance(start, problem.natural(both.points)).argmin()
        best = best if nearer else hinted
    elif hinted is not None:
        ratio = float(hinted.squares[0] / (best.squares[0] + problem.rounding))
    if curve is None and has_hint:
        dislike = partial(_distance, start)
    best, swaps = search.tidied(problem, best, dislike)
    twins = () if has_hint or not swaps else tuple(names[place] for place in swaps[0])
    return Minimum(
        form, problem, _as_they_stand(problem, best), float(best.squares[0]), ratio, twins
    )


def _as_they_stand(problem: Problem, best: Tried) -> Floats:
    """One that is at a bound is exactly there, whatever its log did."""
    low, high = best.points[0] == problem.limits
    return np.where(
        low, problem.bounds[0], np.where(high, problem.bounds[1], problem.natural(best.points[0]))
    )


def _oddness(problem: Problem, typical: Floats, points: Floats) -> Floats:
    """Positive values are wanted most, and then like parameters in ascending order."""
    logs = np.log(np.abs(points / typical) + 1e-300)[:, problem.sought]
    order = logs @ -np.arange(logs.shape[1])
    return np.asarray(np.sum(points[:, problem.sought] < 0, axis=1) + 1e-6 * order)


def _distance(start: Floats, points: Floats) -> Floats:
    known = np.abs(start) > 0
    ratios = points[:, known] / start[known]
    return np.asarray(np.sum(np.log(np.abs(ratios) + 1e-300) ** 2 + 1e3 * (ratios < 0), axis=1))


def near(kind: NonlinearKind, sample: Sample, form: Form, point: Floats) -> Minimum:
    """The minimum to which a known point leads."""
    problem = sample.problem(kind, equation_of(kind, sample.rows.design, form))
    check_settings(problem, sample)
    best = search.from_start(problem, point, point[None])
    return Minimum(form, problem, _as_they_stand(problem, best), float(best.squares[0]))

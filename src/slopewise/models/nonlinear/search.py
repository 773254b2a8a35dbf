"""The search for the least squares of the rows in hand. It is seeded, and its work is bounded."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations, compress
from typing import TypeAlias

import numpy as np

from slopewise.models.nonlinear.refining import Problem, Tried
from slopewise.models.nonlinear.starts import Sizes
from slopewise.numeric.double_double import DoubleDouble, Flags, Floats

SCREENED_ROWS = 250
TIE = 1e-7  # the share by which sums of squares may differ, and be the same minimum
_DRAWS, _REFINED, _FINALISTS = 800, 20, 4
_MOST_ROUNDS = 15
_CELLS_AT_ONCE = 1 << 18
_ROUGH, _CLOSE = 1e-9, 1e-15

# Of points as the parameters stand: how little each is wanted among equal minima.
Dislike: TypeAlias = Callable[[Floats], Floats]


def few_rows(problem: Problem) -> Problem:
    """Along one predictor, the means of runs of settings; else an even spread. Ends are kept."""
    if (rows := len(problem.response)) <= SCREENED_ROWS:
        return problem
    even = np.linspace(0, rows - 1, SCREENED_ROWS).round().astype(np.intp)
    columns = [column.high for column in problem.values.values()]
    if len(columns) > 1 or rows < 4 * SCREENED_ROWS:
        ends = [end(x) for x in (*columns, problem.response) for end in (np.argmin, np.argmax)]
        return problem.take(np.union1d(even, ends))
    # Runs are short both in rows and in x, so that a long tail is not averaged into one.
    along, weights = columns[0], problem.root_weights**2
    steps = np.searchsorted(along, np.linspace(along[0], along[-1], SCREENED_ROWS // 2))
    starts = np.unique(np.concatenate([[1, rows - 1], even[::2], steps]))
    totals, x, y = np.add.reduceat(
        [weights, weights * along, weights * problem.response], starts, 1
    )
    values = dict.fromkeys(problem.values, DoubleDouble(x / totals))
    return replace(problem, values=values, response=y / totals, root_weights=np.sqrt(totals))


def screened(problem: Problem, natural: Floats) -> Tried:
    cells = len(natural) * len(problem.response) * (1 + len(problem.equation.linear))
    pieces = np.array_split(problem.moved(natural), min(len(natural), 1 + cells // _CELLS_AT_ONCE))
    return Tried(*map(np.concatenate, zip(*map(problem.settled, pieces), strict=True)))


def from_grid(problem: Problem, natural: Floats) -> Tried:
    few = few_rows(problem)
    return few.refined(screened(few, natural).best(_FINALISTS, apart=1e-4), 12, _ROUGH)


def from_draws(problem: Problem, seed: int, known: Tried | None) -> Tried:
    """Rounds of draws. After the first, most keep part of a good point and draw the rest again."""
    few, random, idle = few_rows(problem), np.random.default_rng(seed), 0
    sizes, sought = Sizes(few), int(problem.sought.sum())
    found = known and few.settled(known.points)
    for turn in range(_MOST_ROUNDS):
        natural = sizes.drawn(_DRAWS if sought else 1, random, found and _misses(few, found))
        if turn and found is not None:
            parents = few.natural(found.points)[
                random.integers(len(found.points), size=len(natural))
            ]
            ranks = np.where(problem.sought, random.random(natural.shape), 2).argsort().argsort()
            natural = np.where(
                ranks <= random.integers(sought, size=(len(natural), 1)), natural, parents
            )
        tried = screened(few, natural).best(len(natural) // 2 + 1, apart=1e-6)
        # The best few, and a spread of the others, which may lie in other valleys.
        chosen = np.unique(np.geomspace(1, len(tried.points), _REFINED + 4).astype(np.intp) - 1)
        tried = few.refined(Tried(tried.points[chosen], tried.squares[chosen]), 15, _ROUGH)
        tried = few.refined(tried.best(2 * _FINALISTS, apart=TIE), 40, _ROUGH)
        is_gain = (
            found is None or tried.squares.min() < found.squares.min() * (1 - 1e-4) - few.rounding
        )
        found = (found.beside(tried) if found else tried).best(_FINALISTS, apart=TIE)
        idle = 0 if is_gain else idle + 1
        if idle >= sought:
            break
    assert found is not None
    return found


def _misses(problem: Problem, found: Tried) -> Floats | None:
    """Half of a row's chance follows how far the best fit misses it: a peak may be wanted there."""
    squares = problem.linearised(found.points[:1], [])[0][0] ** 2
    return (squares / squares.sum() + 1 / len(squares)) / 2 if 0 < squares.sum() < np.inf else None


def from_start(problem: Problem, start: Floats, fill: Floats) -> Tried:
    """`fill` has points that stand in wherever `start` is NaN."""
    points = np.unique(
        np.where(np.isnan(start) & problem.sought, fill, np.nan_to_num(start)), axis=0
    )
    best = screened(few_rows(problem), points).best(1) if len(points) > 1 else None
    tried = screened(problem, problem.natural(best.points) if best else points)
    return polished(problem, problem.refined(tried, 50, _ROUGH))


def polished(problem: Problem, tried: Tried) -> Tried:
    """The best of these, on all the rows in hand."""
    tried = problem.settled(tried.best(_FINALISTS, apart=TIE).points)
    if len(problem.response) > SCREENED_ROWS:
        tried = problem.refined(tried, 10, _ROUGH)
    return problem.refined(tried.best(1), 200, _CLOSE, damping=1e-6)


def is_no_worse(problem: Problem, squares: Floats, best: Floats) -> Flags:
    return np.asarray(np.sqrt(squares) <= np.sqrt(best) * (1 + TIE) + problem.rounding**0.5)


def _forms(problem: Problem, best: Tried) -> tuple[list[tuple[int, ...]], Tried]:
    """The point, and any with signs turned or two values swapped that is the same curve.

    Each comes with the places that were swapped.
    """
    sought = np.flatnonzero(problem.sought & ~problem.logged).tolist()
    pairs, point = [*combinations(sought, 2)], best.points[0]
    turned = [(), *combinations(sought, 1), *pairs]
    forms = np.tile(point, (len(turned) + len(pairs), 1))
    for form, places in zip(forms, turned, strict=False):
        form[[*places]] *= -1
    for form, (first, second) in zip(forms[len(turned) :], pairs, strict=True):
        form[[first, second]] = point[[second, first]]
    tried = screened(problem, problem.natural(forms))
    same = is_no_worse(problem, tried.squares, best.squares)
    same[0] = True
    swaps: list[tuple[int, ...]] = [*[()] * len(turned), *pairs]
    return [*compress(swaps, same)], Tried(tried.points[same], tried.squares[same])


def tidied(problem: Problem, best: Tried, dislike: Dislike) -> tuple[Tried, list[tuple[int, ...]]]:
    """The form of the minimum that is most wanted, and the pairs that can trade values in it."""
    for _ in range(1 + int(problem.sought.sum()) ** 2):
        swaps, forms = _forms(problem, best)
        if not (at := int(dislike(problem.natural(forms.points)).argmin())):
            break
        best = Tried(forms.points[[at]], forms.squares[[at]])
    return best, [*filter(None, swaps)]

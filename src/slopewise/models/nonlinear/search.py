"""The search for the least squares of the rows in hand. It is seeded, and its work is bounded."""

from collections.abc import Callable
from itertools import combinations
from typing import TypeAlias

import numpy as np

from slopewise.models.nonlinear.refining import Problem, Tried
from slopewise.models.nonlinear.starts import Sizes
from slopewise.numeric.double_double import Floats

SCREENED_ROWS = 250
TIE = 1e-7  # the share by which sums of squares may differ, and be the same minimum
_DRAWS, _REFINED, _FINALISTS = 800, 20, 4
_MOST_ROUNDS = 15
_CELLS_AT_ONCE = 1 << 18
_ROUGH, _CLOSE = 1e-9, 1e-15

# Of points as the parameters stand: how little each is wanted among equal minima.
Dislike: TypeAlias = Callable[[Floats], Floats]


def few_rows(problem: Problem) -> Problem:
    """Spread evenly through the settings, which are in order, and with each column's ends."""
    if (rows := len(problem.response)) <= SCREENED_ROWS:
        return problem
    even = np.linspace(0, rows - 1, SCREENED_ROWS).round().astype(np.intp)
    columns = [*(column.high for column in problem.values.values()), problem.response]
    return problem.take(
        np.union1d(even, [end(x) for x in columns for end in (np.argmin, np.argmax)])
    )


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
    few = few_rows(problem)
    tried = screened(few, np.where(np.isnan(start), fill, start)).best(1)
    return polished(problem, few.refined(tried, 200, _ROUGH))


def polished(problem: Problem, tried: Tried) -> Tried:
    """The best of these, on all the rows in hand."""
    tried = problem.settled(tried.best(_FINALISTS, apart=TIE).points)
    if len(problem.response) > SCREENED_ROWS:
        tried = problem.refined(tried, 10, _ROUGH)
    return problem.refined(tried.best(1), 200, _CLOSE, damping=1e-6)


def is_no_worse(problem: Problem, squares: Floats, best: Floats) -> Floats:
    return np.asarray(np.sqrt(squares) <= np.sqrt(best) * (1 + TIE) + problem.rounding**0.5)


def tidied(problem: Problem, best: Tried, dislike: Dislike) -> Tried:
    """Of the same curve with signs turned or like parts swapped, the form that is most wanted."""
    sought = np.flatnonzero(problem.sought & ~problem.logged)
    for _ in range(len(sought) ** 2):
        forms = [best.points[0]]
        for places in [*combinations(sought, 1), *combinations(sought, 2)]:
            for own in (-forms[0][[*places]], forms[0][[*places[::-1]]])[: len(places)]:
                forms.append(forms[0].copy())
                forms[-1][[*places]] = own
        tried = screened(problem, problem.natural(np.array(forms)))
        same = is_no_worse(problem, tried.squares, best.squares)
        if not (at := int(np.where(same, dislike(problem.natural(tried.points)), np.inf).argmin())):
            break
        best = Tried(tried.points[[at]], tried.squares[[at]])
    return best

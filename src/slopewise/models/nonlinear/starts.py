"""Where the search starts: a grid for a named curve, and otherwise draws of a likely size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slopewise.formula.expressions import (
    EXTREMES,
    Call,
    Chain,
    Column,
    Expression,
    Negation,
    Number,
    bare,
    children,
    is_condition,
    literal,
)
from slopewise.models.nonlinear.curves import Role
from slopewise.models.nonlinear.refining import Problem
from slopewise.numeric.double_double import Floats

_PLACES, _STEEPNESSES = 13, 5
_BLIND_SHARE = 0.15  # of draws, which pay no heed to the predictors' units


def grid(roles: Sequence[Role], x: Floats, response: Floats) -> Floats:
    """(starts, parameters), as the parameters stand."""
    is_logged = "dose" in roles or "slope" in roles
    along = np.unique(np.log(x[x > 0]) if is_logged else x)
    along = along if len(along) > 1 else np.append(along, [0.0, 1.0])
    span, finest = float(np.ptp(along)), float(np.diff(np.unique(along)).min())
    places = np.linspace(0, len(along) - 1, min(_PLACES, 2 * len(along) - 1))
    places = np.append(
        np.interp(places, range(len(along)), along), [along[0] - span / 2, along[-1] + span / 2]
    )
    # A slope alone is cheap to try closely.
    count = _STEEPNESSES * (1 if {"place", "dose"} & {*roles} else 4)
    steep = (
        np.geomspace(0.1 if count > _STEEPNESSES else 1.5, min(3 * span / finest, 300), count)
        / span
    )
    choices = {
        "level": [0.0],
        "place": np.append(places, x[np.abs(response).argmax()]),
        "dose": np.exp(places) if is_logged else [],
        "rate": np.append(steep, -steep),
        "slope": np.append(steep, -steep),
        "width": 1 / steep,
        "shape": [0.4, 2.5],
    }
    return np.stack(np.meshgrid(*(choices[role] for role in roles)), -1).reshape(-1, len(roles))


@dataclass(frozen=True, eq=False)
class Sizes:
    """Each parameter's units, from the rules that a sum's parts are alike and an exponent has none.

    A size is a vector of powers: of the parameters, the columns, the response, and e.
    """

    problem: Problem

    @cached_property
    def _names(self) -> list[str]:
        return [*self.problem.equation.parameters, *self.problem.values, "\0response", "\0e"]

    def _unit(self, name: str) -> Floats:
        return np.equal(range(len(self._names)), self._names.index(name)).astype(np.float64)

    def _of(self, node: Expression, rules: list[Floats]) -> Floats:
        node, none = bare(node), np.zeros(len(self._names))
        if isinstance(node, Column):
            return self._unit(node.name)
        if isinstance(node, Number):
            return self._unit("\0e") * math.log(node.value or 1.0)
        if not self.problem.equation.is_free(node) and (is_condition(node) or not children(node)):
            return none
        sizes = [self._of(child, rules) for child in children(node)]
        match node:
            case Chain((_, exponent), ("^",)):
                rules += [sizes[1]] if (power := literal(exponent)) is None else []
                return sizes[0] * (1.0 if power is None else power)
            case Chain(_, signs) if signs[0] in "*/":
                return np.asarray(
                    [1.0, *(1.0 if sign == "*" else -1.0 for sign in signs)] @ np.array(sizes)
                )
            case Call("sqrt"):
                return sizes[0] / 2
            case Call(function) if function not in ("abs", *EXTREMES):
                rules += [] if function.startswith("log") else [sizes[0]]
                return none
            case Negation():
                return sizes[0]
        sizes = [
            s for s, child in zip(sizes, children(node), strict=True) if literal(child) != 0
        ] or [none]
        rules += [size - sizes[0] for size in sizes[1:]]
        return none if is_condition(node) else sizes[0]

    @cached_property
    def powers(self) -> Floats:
        """(parameters, columns + 2)."""
        rules: list[Floats] = []
        rules.append(self._of(self.problem.equation.expression, rules) - self._unit("\0response"))
        own, others = np.split(np.array(rules), [len(self.problem.equation.parameters)], axis=1)
        return np.asarray(-np.linalg.pinv(own, 1e-9) @ others).round(9)

    @cached_property
    def _cells(self) -> Floats:
        return np.array(
            [*(column.high for column in self.problem.values.values()), self.problem.response]
        )

    @cached_property
    def typical(self) -> Floats:
        spans = np.ptp(self._cells, axis=1)
        return np.asarray(
            np.exp(self.powers @ np.append(np.log(np.where(spans > 0, spans, 1.0)), 1.0))
        )

    def drawn(
        self, count: int, random: np.random.Generator, chances: Floats | None = None
    ) -> Floats:
        """A column's size is one of its values, part of its range, or about its extent.

        `chances` are those of each row's values.
        """
        cells, shape = self._cells, (count, len(self.powers))
        way = random.choice(3, shape, p=[0.4, 0.4, 0.2])
        own = cells.T[random.choice(cells.shape[1], shape, p=chances)]
        parts = np.ptp(cells, axis=1) * 10 ** random.uniform(-2.5, 1, (*shape, 1))
        extents = np.abs(cells).max(axis=1) * 10 ** random.uniform(-1.5, 1.5, (*shape, 1))
        sizes = np.choose(way[..., None], [own, parts, extents])
        sizes[sizes == 0] = 1.0
        chosen = random.integers(len(cells) - 1, size=(*shape, 1)) == range(len(cells))
        blind = random.integers(-1, 2, sizes.shape) * chosen
        powers = np.where(random.random((*shape, 1)) < _BLIND_SHARE, blind, self.powers[:, :-1])
        powers[..., -1] = self.powers[:, -2]
        logs = np.sum(powers * np.log(np.abs(sizes)), axis=-1) + self.powers[:, -1]
        logs += random.normal(0, 1.5, shape) * ~powers[..., :-1].any(axis=-1)
        signs = np.prod(np.where(np.abs(powers) == 1, np.sign(sizes), 1.0), axis=-1)
        points = np.exp(logs) * signs * random.choice([1, -1], shape, p=[0.7, 0.3])
        return _within(points, self.problem.bounds, random)


def _within(points: Floats, bounds: Floats, random: np.random.Generator) -> Floats:
    low, high = bounds
    inside = np.where(low > -np.inf, low + np.abs(points), high - np.abs(points))
    inside = np.where(high - low < np.inf, low + (high - low) * random.random(points.shape), inside)
    return np.where((points < low) | (points > high), inside, points)

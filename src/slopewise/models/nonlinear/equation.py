"""An equation's values and exact derivatives, for many sets of parameters at once."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from slopewise.formula.arithmetic import ELEMENTWISE, Values, evaluate, truth
from slopewise.formula.expressions import (
    EXTREMES,
    Call,
    Chain,
    Column,
    Expression,
    Negation,
    bare,
    children,
    columns_of,
    is_condition,
    walk,
)
from slopewise.numeric.double_double import Floats

# A value, and its derivatives by the places of the parameters that it depends on.
Dual: TypeAlias = tuple[Any, dict[int, Any]]
_Node: TypeAlias = Callable[[Sequence[Dual]], Dual]

# From the argument and the value.
_SLOPES: dict[str, Callable[[Any, Any], Any]] = {
    "log": lambda x, _: 1 / x,
    "log2": lambda x, _: 1 / (x * math.log(2)),
    "log10": lambda x, _: 1 / (x * math.log(10)),
    "log1p": lambda x, _: 1 / (1 + x),
    "exp": lambda _, value: value,
    "sqrt": lambda _, value: 0.5 / value,
    "sin": lambda x, _: np.cos(x),
    "cos": lambda x, _: -np.sin(x),
    "tan": lambda _, value: 1 + value * value,
    "atan": lambda x, _: 1 / (1 + x * x),
    "tanh": lambda x, _: np.cosh(x) ** -2,
    "abs": lambda x, _: np.sign(x),
}


def _times(slopes: dict[int, Any], multiple: Any) -> dict[int, Any]:
    return slopes and {place: slope * multiple for place, slope in slopes.items()}


def _sum(left: dict[int, Any], right: dict[int, Any]) -> dict[int, Any]:
    if not (left and right):
        return left or right
    return left | {at: slope + left[at] if at in left else slope for at, slope in right.items()}


def _operate(sign: str, left: Dual, right: Dual) -> Dual:
    (a, da), (b, db) = left, right
    if sign == "+":
        return a + b, _sum(da, db)
    if sign == "-":
        return a - b, _sum(da, _times(db, -1.0))
    if sign == "*":
        return a * b, _sum(_times(da, b), _times(db, a))
    if sign == "/":
        value = a / b
        return value, _sum(da and _times(da, 1 / b), db and _times(db, -value / b))
    if sign == "^":
        value = a**b
        return value, _sum(
            da and _times(da, b * a ** (b - 1)), db and _times(db, value * np.log(a))
        )
    if sign in EXTREMES:
        value = (np.minimum if sign == "pmin" else np.maximum)(a, b)
        return value, _sum(_times(da, value == a), _times(db, value != a))
    return truth(sign, a, b), {}


def _apply(function: str, inner: _Node, point: Sequence[Dual]) -> Dual:
    x, slopes = inner(point)
    if function == "!":
        return truth("==", x, np.zeros(())), {}
    value = np.abs(x) if function == "abs" else ELEMENTWISE[function](x)
    return value, slopes and _times(slopes, _SLOPES[function](x, value))


@dataclass(frozen=True)
class Equation:
    """Plain doubles, in which 1/0 is infinite: so a curve has its limit at a dose of zero."""

    expression: Expression
    parameters: tuple[str, ...]

    def on(
        self, values: Values, rows: int
    ) -> Callable[[Floats, Sequence[int]], tuple[Floats, Floats]]:
        """A function of points, (sets, parameters), and of the places whose slopes are wanted.

        It gives values, (sets, rows), and slopes, (sets, places, rows).
        """
        with np.errstate(all="ignore"):
            return partial(_evaluated, self._compiled(self.expression, values), rows)

    def _compiled(self, node: Expression, values: Values) -> _Node:
        node, is_fixed = bare(node), not self.is_free(node)
        if isinstance(node, Column) and not is_fixed:
            place = self.parameters.index(node.name)
            return lambda point: point[place]
        if is_fixed and (is_condition(node) or not children(node)):
            cells = evaluate(node, values, {}).high
            return lambda _: (cells, {})
        first, *rest = (self._compiled(child, values) for child in children(node))
        whole: _Node
        if isinstance(node, Negation):
            whole = partial(_chained, first, [("*", lambda _: (-1.0, {}))])
        elif isinstance(node, Chain):
            whole = partial(_chained, first, [*zip(node.operators, rest, strict=True)])
        else:
            assert isinstance(node, Call)
            steps = [(node.function, operand) for operand in rest]  # of pmin or pmax
            whole = (
                partial(_chained, first, steps) if rest else partial(_apply, node.function, first)
            )
        return partial(lambda known, _: known, whole(())) if is_fixed else whole

    def is_free(self, node: Expression, names: Collection[str] | None = None) -> bool:
        return not {*(self.parameters if names is None else names)}.isdisjoint(columns_of(node))

    def is_threshold(self, name: str) -> bool:
        return any(
            is_condition(part) and self.is_free(part, [name]) for part in walk(self.expression)
        )

    @cached_property
    def has_kinks(self) -> bool:
        """Whether the sum of squares may have corners, where its slope is not zero at a minimum."""
        return any(
            self.is_free(part)
            and (
                is_condition(part)
                or (isinstance(part, Call) and part.function in ("abs", *EXTREMES))
            )
            for part in walk(self.expression)
        )

    @cached_property
    def linear(self) -> list[int]:
        """The places of the most parameters in which it is linear, given the rest."""
        alone = [name for name in self.parameters if _degree(self.expression, {name}) <= 1]

        def gathered(order: Sequence[str]) -> set[str]:
            found: set[str] = set()
            for name in order:
                found |= {name} if _degree(self.expression, {*found, name}) <= 1 else set()
            return found

        best = gathered(alone)
        if len(best) < len(alone):
            best = max((gathered(alone[at:] + alone[:at]) for at in range(len(alone))), key=len)
        return [place for place, name in enumerate(self.parameters) if name in best]


def _chained(first: _Node, rest: Sequence[tuple[str, _Node]], point: Sequence[Dual]) -> Dual:
    result = first(point)
    for sign, operand in rest:
        result = _operate(sign, result, operand(point))
    return result


def _evaluated(
    whole: _Node, rows: int, points: Floats, wanted: Sequence[int]
) -> tuple[Floats, Floats]:
    point = [(own[:, None], {at: 1.0} if at in wanted else {}) for at, own in enumerate(points.T)]
    values, slopes = np.empty((len(points), rows)), np.empty((len(points), len(wanted), rows))
    with np.errstate(all="ignore"):
        values[...], found = whole(point)
    for at, place in enumerate(wanted):
        slopes[:, at] = found.get(place, 0.0)
    # Such as 0 × log 0, where the value has reached a limit that no parameter moves.
    if not (finite := np.isfinite(slopes)).all():
        slopes[~finite] = 0.0
    return values, slopes


def _degree(node: Expression, names: Collection[str]) -> int:
    """In these names together: 0, 1, or more for anything that is not linear."""
    if isinstance(node := bare(node), Column):
        return int(node.name in names)
    degrees = [_degree(child, names) for child in children(node)]
    if isinstance(node, Negation) or (isinstance(node, Chain) and node.operators[0] in "+-"):
        return max(degrees)
    if isinstance(node, Chain) and node.operators[0] in "*/":
        signs = ("*", *node.operators)
        return sum(d if sign == "*" else 2 * d for sign, d in zip(signs, degrees, strict=True))
    return 2 * any(degrees)

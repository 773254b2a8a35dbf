"""Splines, seasons, steps and broken lines, told by their shape. It takes no rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise

import numpy as np

from slopewise.document.charts.scale import Scale, written
from slopewise.figures import capitalised, digits_to_tell_apart, figure, listed, percent, roughly
from slopewise.fitting.parametric import Parametric
from slopewise.formula.arithmetic import evaluate
from slopewise.formula.expressions import (
    COMPARISONS,
    EXTREMES,
    Call,
    Chain,
    Column,
    Expression,
    children,
    walk,
)
from slopewise.formula.layout import Part
from slopewise.inference.effects import stands_alone
from slopewise.inference.words import phrase_of_test
from slopewise.numeric.double_double import DoubleDouble, Floats

_STEPS = 1000
_SLIGHT = 0.05  # of the whole rise and fall, below which a turn goes untold
_MOST_MOVES = 5


def is_told_by_shape(part: Part) -> bool:
    return part.variable.expansion is not None and part.variable.expansion.is_shape


def shape_sentences(model: Parametric) -> dict[int, str]:
    """By the place of each coefficient that a sentence stands in for."""
    groups: dict[tuple[str, float | None, str | None], list[int]] = {}
    for place, coefficient in enumerate(model.estimates.coefficients):
        names = {name for part in coefficient.parts for name in part.variable.columns}
        if len(names) == 1 and (name := min(names)) not in model.design.column_levels:
            cycles = [p.variable.expansion.cycle for p in coefficient.parts if p.variable.expansion]
            cycle = next(filter(None, cycles), None)
            if not (cycle and coefficient.parts[1:]):
                groups.setdefault((name, cycle, coefficient.outcome), []).append(place)
    found: dict[int, str] = {}
    parts = {at: model.estimates.coefficients[at].parts for own in groups.values() for at in own}
    for (name, cycle, _), places in groups.items():
        if any(is_told_by_shape(part) for at in places for part in parts[at]):
            # A plain step beside a spline is told on its own.
            steps = [at for at in places if all(part.variable.is_condition for part in parts[at])]
            places = places if any(parts[at][1:] for at in places) else sorted({*places} - {*steps})
        if said := _Shape(model, name, cycle, places).sentence():
            found |= dict.fromkeys(places, said)
    return _crossed(model) | found


def _crossed(model: Parametric) -> dict[int, str]:
    """Of each interaction that holds a spline or a season."""
    coefficients, terms = model.estimates.coefficients, defaultdict[str, list[int]](list)
    for place, coefficient in enumerate(coefficients):
        if coefficient.parts[1:] and any(map(is_told_by_shape, coefficient.parts)):
            terms[coefficient.term].append(place)
    found: dict[int, str] = {}
    for places in terms.values():
        curve, *others = sorted(coefficients[places[0]].parts, key=is_told_by_shape, reverse=True)
        along, by = listed(curve.variable.columns), listed([part.variable.title for part in others])
        said = f"The curve along {along} may differ with {by}{_tested(model, places)}."
        found |= dict.fromkeys(places, said)
    return found


def _tested(model: Parametric, places: Sequence[int]) -> str:
    estimates = model.estimates
    kept = [at for at in places if not np.isnan(estimates.values[at])]
    if not kept or (kept == estimates.slopes and model.assumes_normal):
        return ""  # the model's own F is that test
    test = estimates.wald_of_zero(kept)
    return "" if np.isnan(test.f) else f" ({phrase_of_test(model, test)})"


def _switches(node: Expression) -> Iterator[tuple[Expression, Expression]]:
    """Pairs at whose meeting it may jump or bend."""
    for part in walk(node):
        if (isinstance(part, Chain) and part.operators[0] in COMPARISONS) or (
            isinstance(part, Call) and part.function in EXTREMES
        ):
            yield from combinations(children(part), 2)


def _crossings(sides: Callable[[Floats], Floats], x: Floats, zooms: int = 5) -> Iterator[float]:
    for at in np.flatnonzero(np.diff(sides(x) >= 0))[:_MOST_MOVES]:
        closer = np.linspace(x[at], x[at + 1], _STEPS)
        yield next(_crossings(sides, closer, zooms - 1), x[at + 1]) if zooms else x[at + 1]


@dataclass(frozen=True, eq=False)
class _Shape:
    """What some coefficients add to the fit, along their one column."""

    model: Parametric
    name: str
    cycle: float | None
    places: Sequence[int]

    @property
    def parts(self) -> list[Part]:
        return [part for at in self.places for part in self.model.estimates.coefficients[at].parts]

    @property
    def subject(self) -> str:
        outcome = self.model.estimates.coefficients[self.places[0]].outcome
        if outcome is None:
            return self.model.scale_name
        return f"log odds of {outcome} against {self.model.classes[0]}"

    def multiples(self, x: Floats) -> Floats:
        """(x, all the coefficients)."""
        design, values = self.model.design, {self.name: DoubleDouble(x)}
        variables = dict.fromkeys(part.variable for part in self.parts)
        columns = {own: design.evaluate(own, values, len(x)) for own in variables}
        matrix = np.zeros((len(x), len(self.model.estimates.values)))
        for at in self.places:
            parts = self.model.estimates.coefficients[at].parts
            matrix[:, at] = np.prod([columns[p.variable][p.column - 1].high for p in parts], axis=0)
        return matrix

    def heights(self, x: Floats) -> Floats:
        return self.multiples(x) @ np.nan_to_num(self.model.estimates.values)

    def at(self, x: float, least: int = 3) -> str:
        low, high = self.model.ranges[self.name]
        if self.model.design.kinds[self.name] == "date":
            return written(Scale(self.name, "date"), round(x) if high - low > 10 else x)
        return figure(x, digits_to_tell_apart(low, high, least - 1) + 1)

    def sentence(self) -> str:
        """Empty for terms that their coefficients tell well enough."""
        model, parts = self.model, self.parts
        is_smooth = any(map(is_told_by_shape, parts))
        switches = [pair for part in parts for pair in _switches(part.variable.expression)]
        is_one_step = parts[0].variable.is_condition and stands_alone(model.design, self.name)
        if not (is_smooth or switches) or is_one_step or model.is_separated:
            return ""
        x = np.linspace(*model.ranges[self.name], _STEPS + 1)
        if not np.isfinite(self.heights(x)).all():
            return ""
        said = self.season(x[0]) if self.cycle else "" if is_smooth else self.pieces(switches, x)
        said = said or self.course(x) + _tested(self.model, self.places)
        # Factors that the sentence has named are at their baseline.
        if (partners := model.design.partners(self.name)) and not all(
            f"{p} = " in said for p in partners
        ):
            return f"With {listed(partners, 3)} at the baseline, {said}."
        return f"{capitalised(said)}."

    def season(self, start: float) -> str:
        if self.cycle is None or not isinstance(self.parts[0].variable.expression, Column):
            return ""
        is_date = self.model.design.kinds[self.name] == "date"
        x = np.linspace(0, self.cycle, _STEPS, endpoint=False) + (start if is_date else 0.0)
        heights = self.heights(x)
        top, bottom = (
            self.at(x[at]) if is_date else figure(x[at], 3)
            for at in (heights.argmax(), heights.argmin())
        )
        cycle = f"{figure(self.cycle, 6)} {'days' if is_date else f'in {self.name}'}"
        size, at = figure(roughly(float(np.ptp(heights)))), "as on" if is_date else "at"
        return (
            f"in each cycle of {cycle}, the fitted {self.subject} swings by {size}, between a peak "
            f"{at} {top} and a low {at} {bottom}{_tested(self.model, self.places)}"
        )

    def in_own_units(self, heights: Floats) -> Floats | None:
        """With the other numbers at their means, and factors at their references."""
        model, centre = self.model, self.model.geometry.solution.centre[:-1].copy()
        if not (model.is_linear and model.design.formula.intercept):
            return None
        centre[0], centre[self.places] = 1.0, 0.0
        found = model.in_own_units(heights + centre @ np.nan_to_num(model.estimates.values))
        return found if np.isfinite(found).all() else None

    def others(self) -> str:
        """Where `in_own_units` holds them."""
        coefficients, held = self.model.estimates.coefficients, {}
        for at in sorted({*range(len(coefficients))} - {*self.places}):
            for part in coefficients[at].parts:
                name = part.variable.columns[0]
                held[
                    f"{name} = {part.reference}"
                    if part.reference
                    else "the other terms at their means"
                ] = 0
        return (
            f", with {listed(sorted(held, key=lambda text: ' = ' not in text), 3)}" if held else ""
        )

    def course(self, x: Floats) -> str:
        subject, heights = self.subject, self.heights(x)
        if (own := self.in_own_units(heights)) is not None:
            subject, heights = self.model.predicted, own
        digits, turns = digits_to_tell_apart(heights.min(), heights.max()), _turns(heights)

        def height(at: int) -> str:
            return figure(roughly(heights[at] - (heights[0] if own is None else 0), digits), digits)

        if len(turns) > _MOST_MOVES + 1:
            turns = sorted({0, int(heights.argmin()), int(heights.argmax()), len(x) - 1})
            subject += ", among many smaller turns"
        moves = [
            f"{'rises' if heights[stop] > heights[start] else 'falls'} to {height(stop)}"
            + ("" if stop == turns[-1] else f" near {self.at(x[stop])}")
            for start, stop in pairwise(turns)
        ]
        start = "taken as 0 at first" if own is None else f"at first {height(0)}"
        typical = "" if own is None else self.others()
        span = f"{self.name} goes from {self.at(x[0], 4)} to {self.at(x[-1], 4)}"
        return f"as {span}, the fitted {subject}, {start}, {listed(moves)}{typical}"

    def gap(self, pair: tuple[Expression, Expression], x: Floats) -> Floats:
        values, constants = {self.name: DoubleDouble(x)}, self.model.design.constants
        return np.broadcast_to(evaluate(Chain(pair, ("-",)), values, constants).high, len(x))

    def pieces(self, switches: Sequence[tuple[Expression, Expression]], x: Floats) -> str:
        """Empty unless it is a few straight ones."""
        span = x[-1] - x[0]
        breaks = {at for pair in switches for at in _crossings(partial(self.gap, pair), x)}
        edges = np.array([x[0], *sorted(breaks), x[-1]])
        edges = edges[np.append(True, np.diff(edges) > 1e-9 * span)]
        if not 2 < len(edges) <= _MOST_MOVES + 1:
            return ""
        starts, slopes, stops = [], [], []
        for low, high in pairwise(edges):
            first, middle, last = self.multiples(low + (high - low) * np.array([0.25, 0.5, 0.75]))
            if not np.allclose(
                first + last, 2 * middle, rtol=1e-9, atol=1e-9 * np.abs(last - first).max()
            ):
                return ""
            starts.append(2 * first - middle)
            stops.append(2 * last - middle)
            slopes.append(2 * (last - first) / (high - low))
        names, said = [self.at(edge, 6) for edge in edges[1:-1]], []
        for at, slope in enumerate(slopes):
            if at and not np.allclose(
                starts[at], stops[at - 1], rtol=1e-7, atol=1e-7 * np.abs(slope).max() * span
            ):
                said.append(f"jumps there by {self.amount(starts[at] - stops[at - 1])}")
            reach = f"up to {names[at]}" if at < len(names) else "from there on"
            said.append(
                f"has a slope of {self.amount(slope)} {reach}"
                if slope.any()
                else f"is level {reach}"
            )
        intervals = (
            f"; in brackets are {percent(self.model.level, 6)} intervals"
            if "(" in "".join(said)
            else ""
        )
        return f"along {self.name}, the fitted {self.subject} {listed(said, 12)}{intervals}"

    def amount(self, multiples: Floats) -> str:
        estimates = self.model.estimates
        test = estimates.t_tests(*estimates.contrasts(multiples[None]))
        value, low, high = (float(test[key][0]) for key in ("estimate", "low", "high"))
        digits = digits_to_tell_apart(low, high)
        ends = f" ({figure(low, digits)} to {figure(high, digits)})" if low < high else ""
        return figure(value, digits) + ends


def _turns(heights: Floats) -> list[int]:
    """The places of the ends, and of the peaks and lows that are more than slight."""
    moving = np.flatnonzero(np.diff(heights))
    rising = np.diff(heights)[moving] > 0
    turns = [0, *moving[1:][rising[1:] != rising[:-1]].tolist(), len(heights) - 1]
    while len(turns) > 2:
        moves = np.abs(np.diff(heights[turns]))
        if moves[at := int(moves.argmin())] > _SLIGHT * np.ptp(heights):
            break
        turns = [
            t for k, t in enumerate(turns) if k not in (at, at + 1) or k in (0, len(turns) - 1)
        ]
    return turns

"""From the options and the formula to the equation that is fitted."""

import math
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.formula.arithmetic import Values
from slopewise.formula.design import Design, Predictors
from slopewise.formula.expressions import (
    Chain,
    Column,
    Expression,
    Group,
    Negation,
    Number,
    bare,
    columns_of,
    walk,
    with_columns,
)
from slopewise.formula.grammar import parse_expression, parse_sides
from slopewise.formula.observations import Observations
from slopewise.formula.terms import bound
from slopewise.models.nonlinear.curves import CURVES, POSITIVE, Curve
from slopewise.models.nonlinear.equation import Equation
from slopewise.models.nonlinear.kind import NonlinearKind
from slopewise.numeric.double_double import DoubleDouble, Flags, Floats

MOST_PARAMETERS = 20
MOST_PARTS = 500  # names, numbers and operations
_FAR = 10  # ranges of x, beyond which zero is no origin for it
X = "\0x"  # stands for a named curve's predictor, which may share a name with a parameter


@dataclass(frozen=True)
class Form:
    """Which equation, given the kind and the design. A saved file holds it."""

    is_mirrored: bool = False
    origin: float = 0.0


def curve_of(kind: NonlinearKind) -> Curve | None:
    return CURVES[kind.curve] if kind.curve else None


def number(value: float) -> Expression:
    return Group(Negation(Number(-value))) if value < 0 else Number(value)


def written(kind: NonlinearKind, design: Design, form: Form) -> Expression:
    """With the names of all its parameters, held or not."""
    if (curve := curve_of(kind)) is None:
        right, free = parse_sides(design.formula.text)[1], kind.needs.parameters or ()
        known = {name: name for name in (*design.formula.predictors, *free)}
        return bound(right, known.get, str)
    x: Expression = Column(X)
    if form.origin:
        x = Group(Chain((x, Number(abs(form.origin))), ("-" if form.origin > 0 else "+",)))
    node = parse_expression(curve.mirrored if form.is_mirrored else curve.equation)
    return with_columns(node, lambda column: x if column.name == "x" else column)


def inputs(kind: NonlinearKind, rows: Predictors) -> Values:
    """What the equation is evaluated on. Below a dose of zero there is no curve."""
    if (curve := curve_of(kind)) is None:
        return rows.values
    x = rows.columns.numeric[0].high + 0.0
    return {X: DoubleDouble(np.where(x < 0, np.nan, x) if curve.is_dose else x)}


def predictor(design: Design) -> Expression:
    """A named curve's, as it stands in the equation."""
    node = bare(design.numeric[0].expression)
    return Group(node) if isinstance(node, Chain | Negation) else node


def equation_of(kind: NonlinearKind, design: Design, form: Form) -> Equation:
    node, held, curve = written(kind, design, form), kind.held, curve_of(kind)
    names = (
        [*curve.parameters]
        if curve
        else [n for n in columns_of(node) if n not in design.formula.predictors]
    )
    for flag, given in (
        ("--start", [*kind.starts]),
        ("--hold", [*held]),
        ("--bounds", [*kind.limits]),
    ):
        if stray := [name for name in given if name not in names]:
            near = get_close_matches(stray[0].lower(), names, 1)
            mend = f"Did you mean {quoted(near[0])}?" if near else f"They are {listed(names, 20)}."
            raise InputError(
                f"{flag} names {quoted(stray[0])}, which is none of the parameters. {mend}"
            )
    free = tuple(name for name in dict.fromkeys([*kind.starts, *names]) if name not in held)
    if not free:
        raise InputError("--hold fixes every parameter, so nothing is left to fit. Free one.")
    if len(free) > MOST_PARAMETERS or len([*walk(node)]) > MOST_PARTS:
        raise InputError(
            f"The equation has {len(free):,} parameters and {len([*walk(node)]):,} parts. The "
            f"limits are {MOST_PARAMETERS} and {MOST_PARTS}. Hold some with --hold, or simplify it."
        )
    return Equation(
        with_columns(node, lambda c: number(held[c.name]) if c.name in held else c), free
    )


def bounds_of(kind: NonlinearKind, equation: Equation) -> tuple[Flags, Floats]:
    """Which parameters must be positive, and (2, parameters) of bounds."""
    curve, names = curve_of(kind), equation.parameters
    limits = {**(curve.limits if curve else {}), **kind.limits}
    low, high = np.transpose([limits.get(name, (-math.inf, math.inf)) for name in names])
    positive = (
        [name for name, own in curve.parameters.items() if own.role in POSITIVE] if curve else []
    )
    values = {**{name: ends[1] for name, ends in limits.items()}, **kind.starts, **kind.held}
    if wrong := [name for name in positive if values.get(name, 1) <= 0]:
        raise InputError(
            f"{quoted(wrong[0])} must be above zero in this curve. Give it a positive value."
        )
    logged = np.isin(names, positive)
    return logged, np.array([np.where(logged, low.clip(0), low), high])


def check_design(kind: NonlinearKind, design: Design) -> None:
    formula = design.formula
    if design.is_factor(formula.response):
        raise InputError(
            f"The response {quoted(formula.response.columns[0])} holds categories, and a curve "
            "needs numbers. For the chance of an outcome, drop the method and the curve."
        )
    parts = formula.variables
    is_one = len(parts) == 1 and not (design.factors or parts[0].expansion or parts[0].is_condition)
    if kind.curve and not (is_one and parts[0].columns and formula.intercept):
        raise InputError(
            f"--curve takes one numeric predictor, as in y ~ dose, not "
            f"{quoted(formula.text, 120)}. For one group's curve use --where. For more predictors, "
            "drop --curve and write the equation, with --method nonlinear."
        )


def forms_of(kind: NonlinearKind, rows: Observations) -> list[Form]:
    """Those to try. `rows` hold the ends of each predictor."""
    if (curve := curve_of(kind)) is None:
        return [Form()]
    x, name = rows.columns.numeric[0].high, rows.design.numeric[0].title
    low, high = float(x.min()), float(x.max())
    if curve.is_dose and low < 0:
        raise InputError(
            f"Row {rows.numbers[x.argmin()]}: {quoted(name)} is {low:.15g}, and the {curve.title} "
            f"curve needs an amount of 0 or more. Correct it or, if it is a log, write "
            f"I(10^{predictor(rows.design)})."
        )
    is_far = rows.design.has_dates or min(abs(low), abs(high)) > _FAR * (high - low)
    origin = low if curve.has_origin and is_far else 0.0
    return [Form(mirrored, origin) for mirrored in (False, True)[: 1 + bool(curve.mirrored)]]

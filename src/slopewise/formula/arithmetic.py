"""Evaluates expressions on columns, in double-double, and says why a value is undefined."""

import unicodedata
from collections.abc import Callable, Mapping
from functools import reduce
from operator import eq, ge, gt, le, lt, ne
from typing import TypeAlias

import numpy as np

from slopewise.errors import quoted
from slopewise.formula import expressions
from slopewise.formula.cells import Words, number_of
from slopewise.numeric.double_double import DoubleDouble, Floats

Values: TypeAlias = Mapping[str, DoubleDouble]
# What the formula learned from the data, by the text of the call: "mean(x)", "poly(x, 2)".
Constants: TypeAlias = Mapping[str, tuple[float, ...]]

ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    name: getattr(np, name.replace("atan", "arctan"))
    for name in (
        "log",
        "log2",
        "log10",
        "log1p",
        "exp",
        "sqrt",
        "sin",
        "cos",
        "tan",
        "atan",
        "tanh",
    )
}
_RELATIONS = dict(zip(expressions.COMPARISONS, (le, ge, eq, ne, lt, gt), strict=True))
LEARNED = {"mean": ("mean",), "sd": ("mean", "sd"), "center": ("mean",), "scale": ("mean", "sd")}
HIGHEST_EXACT_POWER = 64


def evaluate(node: expressions.Expression, values: Values, constants: Constants) -> DoubleDouble:
    """An array, or a scalar if no column varies it. An undefined value is NaN or infinite."""
    if isinstance(node, expressions.Column):
        return values[node.name]
    with np.errstate(all="ignore"):
        match node:
            case expressions.Number(value):
                return DoubleDouble.of(value)
            case expressions.Text(text):
                return DoubleDouble.of(number_of(text))
            case expressions.Group(inner) | expressions.Call("I", inner):
                return evaluate(inner, values, constants)
            case expressions.Negation(inner):
                return -evaluate(inner, values, constants)
            case expressions.Chain((left, right), ("==",) | ("!=",) as signs) if (
                alike := _same_words(left, right, values)
            ) is not None:
                return DoubleDouble(alike if signs == ("==",) else 1 - alike)
            case expressions.Call("!", inner):
                return DoubleDouble(
                    truth("==", evaluate(inner, values, constants).high, np.zeros(()))
                )
            case expressions.Call("pmin" | "pmax" as function):
                each = (evaluate(part, values, constants) for part in expressions.children(node))
                return reduce(lambda a, b: _extreme(function, a, b), each)
            case expressions.Chain(operands, operators):
                result = evaluate(operands[0], values, constants)
                for sign, operand in zip(operators, operands[1:], strict=True):
                    result = _operate(sign, result, evaluate(operand, values, constants))
                return result
            case expressions.Call("mean" | "sd"):
                return DoubleDouble.of(constants[str(node)][0])
            case expressions.Call(function, inner):
                return _apply(function, inner, evaluate(inner, values, constants), constants)
    raise AssertionError(f"{node} is not arithmetic")


def truth(sign: str, left: Floats, right: Floats) -> Floats:
    """1 or 0, or NaN if it is not known. As in R, false & unknown is false."""
    unknown = np.where(np.isnan(left) | np.isnan(right), np.nan, 0.0)
    if sign == "&":
        return np.where((left == 0) | (right == 0), 0.0, 1 + unknown)
    if sign == "|":
        return np.where((np.abs(left) > 0) | (np.abs(right) > 0), 1.0, unknown)
    return np.asarray(_RELATIONS[sign](_as_typed(left, right), _as_typed(right, left)) + unknown)


def _as_typed(cells: Floats, typed: Floats) -> Floats:
    """A float32 column holds 0.1 as 0.100000001, which must not count as more than 0.1."""
    if np.ndim(typed) or typed % 1 == 0 or float(str(np.float32(typed))) != typed:
        return cells
    return np.where(cells == float(np.float32(typed)), typed, cells)


def _same_words(
    left: expressions.Expression, right: expressions.Expression, values: Values
) -> Floats | None:
    """None unless one of them is a text column."""
    sides = [expressions.bare(left), expressions.bare(right)]
    cells = [values[side.name] if isinstance(side, expressions.Column) else None for side in sides]
    for own, other, node in zip(cells, cells[::-1], sides[::-1], strict=True):
        if not isinstance(own, Words):
            continue
        if isinstance(other, Words):
            alike = own.cells == other.cells
        elif isinstance(node, expressions.Text):
            alike = own.cells == unicodedata.normalize("NFC", node.value)
        else:  # labels such as "1", as a categorical column has them
            alike = own.cells.cast(float, strict=False).fill_null(np.inf) == expressions.literal(
                node
            )
        return np.asarray(alike.cast(float).to_numpy() + own.high)
    return None


def _extreme(function: str, left: DoubleDouble, right: DoubleDouble) -> DoubleDouble:
    high = (np.minimum if function == "pmin" else np.maximum)(left.high, right.high)
    return DoubleDouble(high, np.where(high == left.high, left.rest, right.rest))


def _operate(sign: str, left: DoubleDouble, right: DoubleDouble) -> DoubleDouble:
    if sign not in ("+", "-", "*", "/", "^"):
        return DoubleDouble(truth(sign, left.high, right.high))
    if sign in "+-":
        return left + right if sign == "+" else left - right
    if sign in "*/":
        return left * right if sign == "*" else left / right
    power = right.high
    if power.ndim == 0 and float(power).is_integer() and 0 < abs(power) <= HIGHEST_EXACT_POWER:
        return left ** int(power)
    # An undefined operand stays undefined, although 2^-inf would be 0.
    return DoubleDouble(np.where(np.isfinite(left.high + power), left.high**power, np.nan))


def _apply(
    function: str, inner: expressions.Expression, x: DoubleDouble, constants: Constants
) -> DoubleDouble:
    if function == "abs":
        return x.scaled(np.sign(x.high))
    if function in ("center", "scale"):
        x = x - constants[f"mean({inner})"][0]
        return x / constants[f"sd({inner})"][0] if function == "scale" else x
    # An undefined argument stays undefined, although exp(-inf) would be 0.
    return DoubleDouble(np.where(np.isfinite(x.high), ELEMENTWISE[function](x.high), np.nan))


def why_undefined(
    node: expressions.Expression, row: Values, constants: Constants
) -> tuple[str, str]:
    """The cause and the mend, for one row in which `node` is not a finite number."""
    failing = next(
        (part for part in expressions.walk(node) if _undefined(part, row, constants)), node
    )
    names = [
        n for n in expressions.columns_of(failing) if n in row and not isinstance(row[n], Words)
    ]
    cells = [f"{quoted(name)} is {float(row[name].high):.15g}" for name in names]
    where = f" when {' and '.join(cells[:4])}" if cells else ""
    if isinstance(failing, expressions.Column):
        return f"{quoted(failing.name)} is infinite ({float(row[failing.name].high)})", (
            "Correct the cell, or empty it to leave the row out."
        )
    cause, mend = "is too large or divides by zero", "Correct the cell or change the formula."
    if isinstance(failing, expressions.Call) and failing.function in ELEMENTWISE:
        argument = float(evaluate(failing.inner, row, constants).high)
        if failing.function.startswith("log"):
            zero = argument == (-1 if failing.function == "log1p" else 0)
            cause = f"takes the log of {'zero' if zero else 'a negative number'}"
            if argument == 0:
                mend = f"Use log1p({failing.inner}) or sqrt({failing.inner}), or correct the cell."
        else:
            cause = "takes the root of a negative number" if argument < 0 else "is too large"
    elif isinstance(failing, expressions.Call) and failing.function == "scale":
        if not constants[f"sd({failing.inner})"][0]:
            return f"{failing} divides by zero, as {failing.inner} never varies", "Leave it out."
    elif isinstance(failing, expressions.Chain) and failing.operators == ("^",):
        base = float(evaluate(failing.operands[0], row, constants).high)
        cause = "is too large or not a real number" if base < 0 else cause
    return f"{failing} {cause}{where}", mend


def _undefined(node: expressions.Expression, row: Values, constants: Constants) -> bool:
    is_text = isinstance(node, expressions.Text)
    return not (is_text or np.isfinite(evaluate(node, row, constants).high).all())

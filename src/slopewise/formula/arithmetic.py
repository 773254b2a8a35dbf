"""Evaluates expressions on columns, in double-double, and says why a value is undefined."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from slopewise.errors import quoted
from slopewise.formula import expressions
from slopewise.numeric.double_double import DoubleDouble, Floats

Values: TypeAlias = Mapping[str, DoubleDouble]
# What the formula learned from the data, by the text of the call: "mean(x)", "poly(x, 2)".
Constants: TypeAlias = Mapping[str, tuple[float, ...]]

_ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    name: getattr(np, name)
    for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "sin", "cos")
}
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
            case expressions.Group(inner) | expressions.Call("I", inner):
                return evaluate(inner, values, constants)
            case expressions.Negation(inner):
                return -evaluate(inner, values, constants)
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


def _operate(sign: str, left: DoubleDouble, right: DoubleDouble) -> DoubleDouble:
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
    return DoubleDouble(np.where(np.isfinite(x.high), _ELEMENTWISE[function](x.high), np.nan))


def why_undefined(
    node: expressions.Expression, row: Values, constants: Constants
) -> tuple[str, str]:
    """The cause and the mend, for one row in which `node` is not a finite number."""
    failing = next(
        (part for part in expressions.walk(node) if _undefined(part, row, constants)), node
    )
    names = [name for name in expressions.columns_of(failing) if name in row]
    cells = [f"{quoted(name)} is {float(row[name].high):.15g}" for name in names]
    where = f" when {' and '.join(cells[:4])}" if cells else ""
    if isinstance(failing, expressions.Column):
        return f"{quoted(failing.name)} is infinite ({float(row[failing.name].high)})", (
            "Correct the cell, or empty it to leave the row out."
        )
    cause, mend = "is too large or divides by zero", "Correct the cell or change the formula."
    if isinstance(failing, expressions.Call) and failing.function in _ELEMENTWISE:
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
    return not np.isfinite(evaluate(node, row, constants).high)

"""A formula's variables in fractions, wherever its arithmetic allows that."""

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import polars as pl

from slopewise.errors import InputError
from slopewise.formula.cells import numbers_of
from slopewise.formula.design import Design
from slopewise.formula.expressions import Call, Chain, Column, Expression, Group, Negation, Number
from slopewise.formula.layout import Part
from slopewise.formula.observations import why_unusable
from slopewise.formula.variables import Variable
from slopewise.numeric.double_double import DoubleDouble
from slopewise.teaching.elimination import Matrix, Vector
from slopewise.teaching.exact import decimal, mean

# About 150 digits. The sums of a column such as 1/x would otherwise lengthen with every row.
MOST_BITS = 500

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


class _NoFraction(ArithmeticError):
    """The value is irrational, or too long to be worth keeping exact."""


def as_typed(column: pl.Series) -> Vector:
    """The shortest decimal that gives a stored number is the one that was typed."""
    if column.dtype.is_integer() or column.dtype.is_decimal():
        return tuple(map(Fraction, column))
    values = column.to_numpy() if column.dtype == pl.Float32 else numbers_of(column)
    return tuple(Fraction(str(value)) for value in values)


@dataclass(frozen=True)
class Cells:
    """The table's columns. The first `observed` rows are the data, and any others are new."""

    design: Design
    columns: Mapping[str, Vector]
    observed: int

    def evaluate(self, variable: Variable) -> tuple[Matrix, bool]:
        """The variable's columns, and whether they are exact."""
        if not variable.expansion and isinstance(variable.expression, Column):
            return (self.columns[variable.columns[0]],), True
        if variable.is_condition:
            return self._rounded(variable), True
        powers = [Part(variable, column=at + 1).power or 0 for at in range(variable.width)]
        if not all(powers):
            return self._rounded(variable), False
        try:
            x = self._exactly(variable.expression)
            return tuple(_short(_operate("^", x, self._filled(Fraction(d)))) for d in powers), True
        except (_NoFraction, ZeroDivisionError):
            return self._rounded(variable), False

    @property
    def _rows(self) -> int:
        return max(map(len, self.columns.values()), default=self.observed)

    def _filled(self, value: Fraction) -> Vector:
        return (value,) * self._rows

    def _exactly(self, node: Expression) -> Vector:
        match node:
            case Column(name):
                return self.columns[name]
            case Number(value, name=""):
                return self._filled(Fraction(repr(value)))
            case Group(inner) | Call("I", inner):
                return self._exactly(inner)
            case Negation(inner):
                return tuple(-value for value in self._exactly(inner))
            case Call("abs", inner):
                return tuple(map(abs, self._exactly(inner)))
            case Chain(operands, signs):
                result = self._exactly(operands[0])
                for sign, operand in zip(signs, operands[1:], strict=True):
                    result = _short(_operate(sign, result, self._exactly(operand)))
                return result
            # A mean may also count rows that were left out for a gap in some other column.
            case Call("mean" | "center" as function, inner) if (
                self.design.constants[f"mean({inner})"][1] == self.observed
            ):
                x = self._exactly(inner)
                centre = self._filled(mean(x[: self.observed]))
                return centre if function == "mean" else _operate("-", x, centre)
        raise _NoFraction

    def _rounded(self, variable: Variable) -> Matrix:
        """The very values that `fit` uses."""
        values = {n: DoubleDouble(np.array(self.columns[n], dtype=float)) for n in variable.columns}
        columns = self.design.evaluate(variable, values, self._rows)
        for column in columns:
            if len(undefined := np.flatnonzero(~np.isfinite(column.high))):
                cause, _ = why_unusable(self.design, [variable], values, int(undefined[0]))
                raise InputError(f"{cause}. Use another value, or change the formula.")
        return tuple(map(_decimals, columns))


def _decimals(column: DoubleDouble) -> Vector:
    if column.low is None:
        return as_typed(pl.Series(column.high))
    pairs = zip(column.high, column.low, strict=True)
    return tuple(Fraction(decimal(Fraction(high) + Fraction(low))) for high, low in pairs)


def _operate(sign: str, left: Vector, right: Vector) -> Vector:
    return tuple(map(_OPERATIONS.get(sign, _power), left, right))


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    bits = max(abs(base.numerator), base.denominator).bit_length() - 1
    if exponent.denominator != 1 or bits * abs(exponent) > MOST_BITS:
        raise _NoFraction
    return base**exponent.numerator


def _short(column: Vector) -> Vector:
    common = 1
    for value in column:
        common = math.lcm(common, value.denominator)
        if max(common, abs(value.numerator)).bit_length() > MOST_BITS:
            raise _NoFraction
    return column

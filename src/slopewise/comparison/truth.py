"""A table whose response is a known curve, for a simulation."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from slopewise.comparison.resampling import MOST_ROWS
from slopewise.engine.fold import read_whole
from slopewise.errors import InputError, quoted
from slopewise.formula.arithmetic import evaluate
from slopewise.formula.cells import gaps_of, kind_of, numbers_of
from slopewise.formula.design import values_of
from slopewise.formula.expressions import Column, Dot, columns_of, walk
from slopewise.formula.grammar import parse_expression, parse_sides
from slopewise.formula.terms import bound, on_table
from slopewise.formula.variables import plain_arithmetic
from slopewise.tables.base import Role, Run, Table


def with_truth(
    formulas: Sequence[str], table: Table, run: Run, truth: str | Callable[..., Any]
) -> pl.DataFrame:
    """The predictors, and the true curve under the response's name; null where they have a gap."""
    sides = [parse_sides(formula) for formula in formulas]
    response = sides[0][0]
    if not isinstance(response, Column) or any(left != response for left, _ in sides):
        raise InputError(
            "A simulation adds noise to the response itself, so give every formula the same plain "
            "name on its left, such as y."
        )
    rights = [bound(right, table.find, table.resolve) for _, right in sides]
    used, curve = _curve(truth, table)
    names = [name for right in rights for name in columns_of(right)]
    if any(isinstance(part, Dot) for right in rights for part in walk(right)):
        names = [name for name in table.names if name != table.find(response.name)]
    roles = dict.fromkeys(names or table.names[:1], Role.ANY)
    source = table.select(
        roles | dict.fromkeys(used, Role.NUMBER if isinstance(truth, str) else Role.ANY), run
    )
    if source.rows > MOST_ROWS:
        raise InputError(
            f"A simulation refits every model many times, and {source.rows:,} rows are past the "
            f"limit of {MOST_ROWS:,}. Give it fewer."
        )
    frame = read_whole(source, run)
    values, known = np.full(frame.height, np.nan), np.ones(frame.height, dtype=bool)
    for gaps in (gaps_of(frame[name]) for name in used):
        known &= True if gaps is None else ~gaps
    found = curve(frame.filter(known))
    try:
        values[known] = found
    except (TypeError, ValueError) as error:
        raise InputError("truth must give one number for each row.") from error
    if len(wrong := np.flatnonzero(known & ~np.isfinite(values))):
        raise InputError(f"Row {wrong[0] + 1}: truth is not a finite number. Change it or the row.")
    name = table.find(response.name) or response.name
    return frame.with_columns(pl.Series(name, values, nan_to_null=True))


def _curve(
    truth: str | Callable[..., Any], table: Table
) -> tuple[list[str], Callable[[pl.DataFrame], Any]]:
    """The columns that it uses, and the curve as a function of a frame."""
    if isinstance(truth, str):
        node = plain_arithmetic(on_table(parse_expression(truth), truth, table), truth, "truth")
        used = columns_of(node)
        return used, lambda frame: evaluate(node, values_of(frame, used), {}).high
    if not callable(truth):
        raise InputError(
            f'truth is arithmetic such as "sin(6 * x)" or a function, not {quoted(truth)}.'
        )
    wanted = [p.name for p in inspect.signature(truth).parameters.values() if p.default is p.empty]
    # With one column there is no doubt what a lone parameter means, whatever it is called.
    lone = len(wanted) == len(table.names) == 1
    used = list(table.names) if lone else [table.resolve(name) for name in wanted]

    def cells(column: pl.Series) -> Any:
        return column.to_numpy() if kind_of(column.dtype) == "text" else numbers_of(column)

    return used, lambda frame: truth(*(cells(frame[name]) for name in used))

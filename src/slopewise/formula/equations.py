"""A formula whose right side is arithmetic, in which the names that are no column are unknown."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher

from slopewise.errors import InputError, printable, quoted
from slopewise.formula.expressions import (
    Call,
    Chain,
    Column,
    Expression,
    children,
    columns_of,
    is_condition,
    spelled,
    syntax_error,
    walk,
)
from slopewise.formula.grammar import parse_sides
from slopewise.formula.terms import CONSTANTS, Formula, on_table, read_response
from slopewise.formula.variables import Variable, plain_arithmetic, variable
from slopewise.tables.base import Table

_ALIKE = 0.75
_SHORTEST_STEM = 4  # letters, from which a name that begins a column's may stand for it


def read_equation(text: str, table: Table, declared: Collection[str]) -> Formula:
    """Its terms are what it takes from a row: its columns, and the conditions on those alone."""
    left, right = parse_sides(text)
    response, names = read_response(left, text, table), columns_of(right)
    unknown = [n for n in names if n in declared or n not in (*table.names, *CONSTANTS)]
    for part in walk(right):
        if isinstance(part, Column) and part.name in unknown and part.name not in declared:
            _query(part, text, [n for n in table.names if n not in response.columns], names)
    right = plain_arithmetic(on_table(right, text, table, unknown), text, "An equation")
    parts = {part.label: part for part in _inputs(right, text, unknown)}.values()
    formula = Formula(f"{response.label} ~ {right}", response, tuple((p,) for p in parts), True)
    if both := [name for name in formula.predictors if name in response.columns]:
        raise InputError(
            f"{quoted(both[0])} is on both sides of the ~. If it is a parameter on the right, "
            "give that another name."
        )
    if not unknown or not parts:
        lacking = "names no column of the table" if unknown else "has no parameter"
        raise InputError(
            f"The equation {quoted(right, 120)} {lacking}. Write both, as in "
            "y ~ top * x / (k + x), or name a ready-made one with --curve."
        )
    return formula


def _inputs(node: Expression, text: str, unknown: Collection[str]) -> list[Variable]:
    names = columns_of(node)
    if isinstance(node, Chain) and is_condition(node) and names and not {*names} & {*unknown}:
        return [variable(Call("I", node), text)]
    if isinstance(node, Column):
        return [] if node.name in unknown else [Variable(str(node), "number", node)]
    return [found for child in children(node) for found in _inputs(child, text, unknown)]


def _query(node: Column, text: str, columns: Collection[str], used: Collection[str]) -> None:
    """Fitting a slip as a parameter would give a plausible answer to another question."""
    for column in columns:
        if (
            column in text
            and node.name in column
            and not column.isidentifier()
            and column not in used
        ):
            cause = f"{quoted(column)} has signs in its name, so write {spelled(column)}."
            raise syntax_error(text, text.index(column), printable(cause))
    if near := next((c for c in columns if _is_nearly(node.name, c, c in used)), None):
        cause = (
            f"{quoted(node.name)} is no column. Did you mean {quoted(near)}? If it is a parameter, "
            f"say so with --start {quoted(node.name)}."
        )
        raise syntax_error(text, node.at, cause)


def _is_nearly(name: str, column: str, is_used: bool) -> bool:
    mine, theirs = name.casefold(), column.casefold()
    if mine == theirs:  # T may well be a parameter beside t
        return not is_used or len(name) > 1
    if mine.endswith("0") and mine.rstrip("0123456789_") == theirs.rstrip("0123456789_"):
        return False  # x0 and dose50 are usual names
    if re.sub(r"\d+", "0", mine) == re.sub(r"\d+", "0", theirs) or mine == theirs + theirs[-1:]:
        return True
    if not is_used and len(mine) >= _SHORTEST_STEM and theirs.startswith(mine):
        return True
    return (
        abs(len(mine) - len(theirs)) <= 1 and SequenceMatcher(None, mine, theirs).ratio() >= _ALIKE
    )

"""Comparisons against the table: how their columns are read, their mistakes, and `--where`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial

import numpy as np
import polars as pl

from slopewise.engine.summaries.base import Batch, Several, Sums
from slopewise.engine.summaries.left_out import NAMED_ROWS, LeftOut
from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.formula.arithmetic import evaluate
from slopewise.formula.cells import ColumnKind, gaps_of, number_of
from slopewise.formula.design import values_of
from slopewise.formula.expressions import (
    Chain,
    Column,
    Expression,
    Text,
    columns_of,
    comparisons,
    is_condition,
    literal,
    walk,
)
from slopewise.formula.grammar import NUMBER, parse_expression
from slopewise.formula.learning import MOST_LEVELS, Fold
from slopewise.formula.terms import on_table
from slopewise.formula.variables import Variable, plain_arithmetic
from slopewise.numeric.double_double import Flags, Floats
from slopewise.tables.base import Role, Table


def matched_roles(node: Expression) -> dict[str, Role]:
    """Of the columns that are only tested for being equal to something, and so may hold text."""
    roles, uses = {}, Counter(part.name for part in walk(node) if isinstance(part, Column))
    for side, sign, other in comparisons(node):
        is_plain = isinstance(other, Column | Text) or literal(other) is not None
        if isinstance(side, Column) and sign in ("==", "!=") and is_plain:
            uses[side.name] -= 1
            roles[side.name] = Role.CATEGORY if isinstance(other, Text) else Role.ANY
    return {name: role for name, role in roles.items() if not uses[name]}


def check_comparisons(
    nodes: Iterable[Expression], kinds: Mapping[str, ColumnKind], fold: Fold
) -> None:
    """Refuse one that can never hold. It would pass for a result, and is mostly a slip."""
    words = []
    for side, _, other in (each for node in nodes for each in comparisons(node)):
        if isinstance(side, Column):
            _check_kinds(side.name, other, kinds)
            if kinds[side.name] == "text" and not isinstance(other, Column):
                words.append((side, other))
    if not words:
        return
    counts, *seen = fold(partial(_matches, words)).parts
    for (side, other), count, values in zip(words, counts.total, seen, strict=True):
        if not count:
            raise _absent(side.name, other, values.names)


def _check_kinds(name: str, other: Expression, kinds: Mapping[str, ColumnKind]) -> None:
    kind, mend = kinds[name], ""
    if isinstance(other, Column):
        if (kind == "text") != (kinds[other.name] == "text"):
            mend = "Only one of them holds text."
    elif kind == "date" and not columns_of(other):
        is_date = isinstance(other, Text) and not NUMBER.fullmatch(other.value)
        if not is_date or math.isnan(evaluate(other, {}, {}).high):
            mend = 'It holds dates, so write one in quotes, year first, as in "2024-03-01".'
    elif kind != "text" and isinstance(other, Text):
        is_number = NUMBER.fullmatch(other.value.removeprefix("-")) or other.value.isalpha()
        if not (is_number and math.isfinite(number_of(other.value))):
            mend = f"It holds {'TRUE and FALSE' if kind == 'boolean' else 'numbers'}."
    if mend:
        raise InputError(f"{quoted(name)} cannot be compared with {quoted(other)}. {mend}")


@dataclass(frozen=True, eq=False)
class _Seen:
    names: list[str]

    def merge(self, other: _Seen) -> _Seen:
        return _Seen(sorted({*self.names, *other.names})[:MOST_LEVELS])


def _matches(
    words: Sequence[tuple[Column, Expression]], batch: Batch
) -> Several[Sums, *tuple[_Seen, ...]]:
    counts = np.array([holds(Chain(pair, ("==",)), batch).sum() for pair in words])
    cells = (batch.frame[side.name].cast(pl.String).drop_nulls() for side, _ in words)
    seen = (_Seen(each.unique().sort().head(MOST_LEVELS).to_list()) for each in cells)
    return Several(Sums(counts), *seen)


def _absent(name: str, other: Expression, values: Sequence[str]) -> InputError:
    wanted = other.value if isinstance(other, Text) else str(other)
    keys = {value.casefold(): value for value in values}
    mend = f"It has {listed([*map(quoted, values)], 8) or 'no values'}."
    if near := get_close_matches(wanted.casefold(), keys, 1, 0.8):
        mend = f"Did you mean {quoted(keys[near[0]])}?"
    return InputError(f"No row of {quoted(name)} is {quoted(wanted)}. {mend}")


def read_where(text: str, table: Table) -> Variable:
    if not isinstance(text, str):
        raise InputError("""--where takes a condition as text, such as 'dose > 0 & arm == "a"'.""")
    name = table.find(text)
    node = Column(name) if name else on_table(parse_expression(text), text, table)
    return Variable(str(node), "number", plain_arithmetic(node, text, "--where"))


def check_where(where: Variable, kinds: Mapping[str, ColumnKind]) -> None:
    node = where.expression
    if not (is_condition(node) or (isinstance(node, Column) and kinds[node.name] == "boolean")):
        raise InputError(
            f"--where needs a condition, and {quoted(node)} is not true or false. Compare it with "
            "a value, using ==, !=, <, <=, > or >=."
        )


def _truths(condition: Expression, batch: Batch) -> Floats:
    found = evaluate(condition, values_of(batch.frame, columns_of(condition)), {}).high
    return np.broadcast_to(found, len(batch))


def holds(condition: Expression, batch: Batch) -> Flags:
    """Where a gap leaves it unknown, it does not."""
    return np.asarray(_truths(condition, batch) == 1)


def unmet(where: Variable, batch: Batch) -> LeftOut:
    """A row for which it is unknown is counted under its gaps, if it has any."""
    truths = _truths(where.expression, batch)
    rows, gaps, has_gap = batch.numbers[truths != 1], {}, np.zeros(len(batch), dtype=bool)
    for name in where.columns:
        if (own := gaps_of(batch.frame[name])) is not None and (
            own := own & np.isnan(truths)
        ).any():
            gaps[name], has_gap = int(own.sum()), has_gap | own
    failing = len(rows) - int(has_gap.sum())
    first = tuple(rows[:NAMED_ROWS].tolist())
    return LeftOut(
        len(rows), gaps, first_rows=first, unmet={where.label: failing} if failing else {}
    )

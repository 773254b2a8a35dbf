"""Gauss-Jordan elimination in fractions, with a record of each row operation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from slopewise.teaching.exact import dot

Vector: TypeAlias = tuple[Fraction, ...]
Matrix: TypeAlias = tuple[Vector, ...]


def transposed(matrix: Sequence[Sequence[Fraction]]) -> Matrix:
    return tuple(zip(*matrix, strict=True))


def product(left: Matrix, right: Matrix) -> Matrix:
    columns = transposed(right)
    return tuple(tuple(dot(row, column) for column in columns) for row in left)


def identity(size: int) -> Matrix:
    return tuple(tuple(Fraction(i == j) for j in range(size)) for i in range(size))


@dataclass(frozen=True)
class Step:
    """Work on the pivot in `row` and `column`, and the matrix that it leaves."""

    row: int
    column: int
    after: Matrix


@dataclass(frozen=True)
class Swap(Step):
    other: int


@dataclass(frozen=True)
class Divide(Step):
    pivot: Fraction


@dataclass(frozen=True)
class Clear(Step):
    """From each of the other rows, its multiple of the pivot's row is subtracted."""

    multiples: dict[int, Fraction]


@dataclass(frozen=True)
class Elimination:
    """The reduction of [A | B]. Pivots are sought in A, which has `unknowns` columns."""

    start: Matrix
    unknowns: int
    steps: tuple[Swap | Divide | Clear, ...]
    pivots: tuple[int, ...]

    @property
    def reduced(self) -> Matrix:
        return self.steps[-1].after if self.steps else self.start

    @property
    def rank(self) -> int:
        return len(self.pivots)

    @property
    def free(self) -> list[int]:
        return [column for column in range(self.unknowns) if column not in self.pivots]

    @property
    def determinant(self) -> Fraction:
        """Of a square A."""
        swaps = sum(isinstance(step, Swap) for step in self.steps)
        pivots = [step.pivot for step in self.steps if isinstance(step, Divide)]
        return math.prod(pivots, start=Fraction(0 if self.free else -1 if swaps % 2 else 1))

    @property
    def is_positive_definite(self) -> bool:
        """Of a symmetric A: every pivot was in its place, and above zero."""
        turned = any(isinstance(step, Divide) and step.pivot < 0 for step in self.steps)
        return not (self.free or turned or any(isinstance(step, Swap) for step in self.steps))

    @property
    def contradiction(self) -> int | None:
        """A row that has come to say 0 = something else, if there is one."""
        return next(
            (row for row in range(self.rank, len(self.start)) if any(self.reduced[row])), None
        )

    def recipe(self, column: int) -> Vector:
        """How much of each column of A makes this column of [A | B], using only pivot columns."""
        amounts = {pivot: self.reduced[row][column] for row, pivot in enumerate(self.pivots)}
        return tuple(amounts.get(index, Fraction()) for index in range(self.unknowns))

    def null_space(self) -> Matrix:
        """One solution of Ax = 0 for each free unknown."""
        return tuple(
            tuple((index == free) - amount for index, amount in enumerate(self.recipe(free)))
            for free in self.free
        )


def eliminate(left: Matrix, right: Matrix = ()) -> Elimination:
    start = tuple(a + b for a, b in zip(left, right, strict=True)) if right else left
    rows = list(start)
    steps: list[Swap | Divide | Clear] = []
    pivots: list[int] = []
    for column in range(len(left[0])):
        top = len(pivots)
        found = next((row for row in range(top, len(rows)) if rows[row][column]), None)
        if found is None:
            continue
        pivots.append(column)
        if found != top:
            rows[top], rows[found] = rows[found], rows[top]
            steps.append(Swap(top, column, tuple(rows), found))
        if (pivot := rows[top][column]) != 1:
            rows[top] = tuple(entry / pivot for entry in rows[top])
            steps.append(Divide(top, column, tuple(rows), pivot))
        multiples = {at: row[column] for at, row in enumerate(rows) if at != top and row[column]}
        for at, multiple in multiples.items():
            rows[at] = tuple(a - multiple * b for a, b in zip(rows[at], rows[top], strict=True))
        if multiples:
            steps.append(Clear(top, column, tuple(rows), multiples))
    return Elimination(start, len(left[0]), tuple(steps), tuple(pivots))

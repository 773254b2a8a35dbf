"""The matrix problems of a first course, each solved exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from slopewise.errors import InputError, quoted
from slopewise.figures import counted, listed
from slopewise.teaching.elimination import (
    Elimination,
    Matrix,
    eliminate,
    identity,
    product,
    transposed,
)
from slopewise.teaching.operands import check_size, read_matrix


@dataclass(frozen=True)
class Product:
    left: Matrix
    right: Matrix
    result: Matrix


@dataclass(frozen=True)
class Transpose:
    matrix: Matrix
    result: Matrix


@dataclass(frozen=True)
class Inverse:
    matrix: Matrix
    elimination: Elimination

    @property
    def result(self) -> Matrix | None:
        inverse = tuple(row[len(self.matrix) :] for row in self.elimination.reduced)
        return None if self.elimination.free else inverse


@dataclass(frozen=True)
class Rank:
    elimination: Elimination

    @property
    def result(self) -> int:
        return self.elimination.rank


@dataclass(frozen=True)
class Independence:
    """The vectors are the columns of the matrix that is reduced."""

    elimination: Elimination

    @property
    def result(self) -> bool:
        return not self.elimination.free


@dataclass(frozen=True)
class System:
    matrix: Matrix
    right: Matrix
    elimination: Elimination

    @property
    def solutions(self) -> Literal["none", "one", "many"]:
        if self.elimination.contradiction is not None:
            return "none"
        return "many" if self.elimination.free else "one"

    @property
    def particular(self) -> Matrix | None:
        """As a column, the solution in which every free unknown is 0."""
        return None if self.solutions == "none" else transposed([self.elimination.recipe(-1)])

    @property
    def result(self) -> Matrix | None:
        return self.particular if self.solutions == "one" else None


Problem: TypeAlias = Product | Transpose | Inverse | Rank | Independence | System

OPERANDS = {
    "multiply": ("A", "B"),
    "transpose": ("A",),
    "inverse": ("A",),
    "rank": ("A",),
    "independent": ("the vectors",),
    "solve": ("A", "b"),
}


def work_matrix(operation: str, operands: Sequence[Any]) -> Problem:
    if operation not in OPERANDS:
        raise InputError(
            f"There is no operation {quoted(operation)}. Use {listed([*OPERANDS], word='or')}."
        )
    if operation == "independent" and operands:
        return Independence(eliminate(transposed(_vectors(operands))))
    names = OPERANDS[operation]
    if len(operands) != len(names):
        raise InputError(
            f"{operation} takes {listed(names)}, but was given "
            f'{counted(len(operands), "operand")}. Put each matrix in quotes, as in "4 -5; -2 3".'
        )
    a, *others = map(read_matrix, operands, names)
    match operation:
        case "multiply":
            return _multiply(a, *others)
        case "transpose":
            return Transpose(a, transposed(a))
        case "inverse":
            return _invert(a)
        case "rank":
            return Rank(eliminate(a))
        case _:
            return _solve(a, *others)


def shape(matrix: Matrix) -> str:
    return f"{len(matrix)} × {len(matrix[0])}"


def _vectors(operands: Sequence[Any]) -> Matrix:
    """One operand has a vector in each row. Of several, each is one vector."""
    if len(operands) == 1:
        return read_matrix(operands[0], "The list of vectors")
    check_size(len(operands), 1, "The list of vectors")
    vectors = []
    for number, operand in enumerate(operands, 1):
        matrix = read_matrix(operand, f"Vector {number}")
        if len(matrix) > 1 and len(matrix[0]) > 1:
            raise InputError(
                f"Vector {number} is a {shape(matrix)} matrix. Give each vector by itself, "
                "or all of them as the rows of one matrix."
            )
        vectors.append(tuple(entry for row in matrix for entry in row))
        if len(vectors[-1]) != len(vectors[0]):
            raise InputError(
                f"Vector 1 has length {len(vectors[0])} but vector {number} has length "
                f"{len(vectors[-1])}. Only vectors of one length can be added together."
            )
    return tuple(vectors)


def _multiply(a: Matrix, b: Matrix) -> Product:
    if len(a[0]) != len(b):
        mend = "Check the semicolons, which end the rows."
        if len(b[0]) == len(a):
            mend = "The other order, BA, does exist."
        if len(b[0]) == len(a[0]):
            mend = 'A times the transpose of B does exist; a column is typed as "1; 2".'
        raise InputError(
            f"A is {shape(a)} and B is {shape(b)}, so AB does not exist. Each entry of AB pairs a "
            f"row of A with a column of B, but A has {counted(len(a[0]), 'column')} and B has "
            f"{counted(len(b), 'row')}. {mend}"
        )
    return Product(a, b, product(a, b))


def _invert(a: Matrix) -> Inverse:
    if len(a) != len(a[0]):
        raise InputError(
            f"A is {shape(a)}, and only a square matrix can have an inverse. "
            "To solve Ax = b with this A, use solve."
        )
    return Inverse(a, eliminate(a, identity(len(a))))


def _solve(a: Matrix, b: Matrix) -> System:
    column = transposed(b) if len(b) == 1 else b
    if len(column) != len(a) or len(column[0]) != 1:
        raise InputError(
            f"A has {counted(len(a), 'row')}, one for each equation, but b is {shape(b)}. "
            "Give b one number for each equation."
        )
    return System(a, column, eliminate(a, column))

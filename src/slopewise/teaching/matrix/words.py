"""The working for each matrix problem."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product as pairs
from typing import assert_never

from slopewise.document.blocks import Block, Document, Heading, Maths, Paragraph
from slopewise.document.maths import Bracketed, Grid, Math, subscript
from slopewise.figures import counted, listed
from slopewise.teaching.elimination import Divide, Elimination, Matrix, Swap, product, transposed
from slopewise.teaching.elimination_words import row_operations
from slopewise.teaching.matrix.problems import (
    Independence,
    Inverse,
    Problem,
    Product,
    Rank,
    System,
    Transpose,
    shape,
)
from slopewise.teaching.notation import (
    as_decimal,
    chain,
    equals,
    grid,
    is_rounded,
    stacked,
    sum_line,
    terms,
)

MOST_ENTRIES = 25


def matrix_document(problem: Problem) -> Document:
    match problem:
        case Product():
            return Document("The product AB", [*_product(problem)])
        case Transpose():
            return Document("The transpose of A", [*_transpose(problem)])
        case Inverse():
            return Document("The inverse of A", [*_inverse(problem)])
        case Rank():
            return Document("The rank of A", [*_rank(problem.elimination)])
        case Independence():
            return Document("Linear independence", [*_independence(problem.elimination)])
        case System():
            return Document("Solving Ax = b", [*_system(problem)])
    assert_never(problem)


def _named(letter: str, index: int) -> str:
    return letter + subscript(index + 1)


def _answer(name: str, matrix: Matrix) -> Iterator[Block]:
    """In fractions and, where they differ, in decimals."""
    yield chain(name, grid(matrix), Grid([[*map(as_decimal, row)] for row in matrix]))
    if is_rounded(grid(matrix)):
        yield Paragraph("The exact fractions are unwieldy; --json gives them in full.")


def _times(factors: Sequence[Fraction]) -> Math:
    written = [Bracketed(stacked(v)) if v < 0 or v.denominator > 1 else stacked(v) for v in factors]
    return [written[0], [["·", one] for one in written[1:]]]


def _product(problem: Product) -> Iterator[Block]:
    a, b = problem.left, problem.right
    yield chain("A", grid(a))
    yield chain("B", grid(b))
    yield Paragraph(
        f"A is {shape(a)} and B is {shape(b)}. The inner sizes agree, so AB exists and is "
        f"{shape(problem.result)}."
    )
    yield Heading("Row by column")
    yield Paragraph(
        "For the entry cᵢⱼ of AB, go along row i of A and down column j of B, multiply the pairs, "
        "and add."
    )
    places = [*pairs(range(len(a)), range(len(b[0])))]
    for i, j in places[:MOST_ENTRIES]:
        first, *rest = (_times([x, row[j]]) for x, row in zip(a[i], b, strict=True))
        name = f"c_{i + 1},{j + 1}" if max(i, j) > 8 else _named(_named("c", i), j)
        line = sum_line(name, [first, *(["+ ", term] for term in rest)])
        yield Maths([*line.pieces, equals(stacked(problem.result[i][j]))])
    if len(places) > MOST_ENTRIES:
        yield Paragraph(f"The rest of the {len(places)} entries are found in the same way.")
    yield Heading("Answer")
    yield from _answer("AB", problem.result)


def _transpose(problem: Transpose) -> Iterator[Block]:
    yield chain("A", grid(problem.matrix))
    yield Paragraph(
        "Each row becomes a column: the entry in row i, column j moves to row j, column i. "
        f"A is {shape(problem.matrix)}, so its transpose A′ (also written Aᵀ) is "
        f"{shape(problem.result)}."
    )
    yield Heading("Answer")
    yield from _answer("A′", problem.result)
    if problem.result == problem.matrix:
        yield Paragraph("A equals its transpose, so it is symmetric.")


def _dependences(elimination: Elimination, letter: str) -> Iterator[Maths]:
    for free in elimination.free:
        amounts = enumerate(elimination.recipe(free))
        yield sum_line(_named(letter, free), terms((v, _named(letter, at)) for at, v in amounts))


def _inverse(problem: Inverse) -> Iterator[Block]:
    elimination = problem.elimination
    yield chain("A", grid(problem.matrix))
    yield Heading("Elimination")
    yield Paragraph(
        "Write the identity matrix I beside A. The row operations that turn A into I turn I into "
        "the inverse."
    )
    yield from row_operations(elimination)
    yield Heading("Answer")
    if problem.result is None:
        yield Paragraph(
            "A is singular: it has no inverse. The left half has a row of zeros, so it can never "
            f"become I. The rank of A is {elimination.rank}, short of {elimination.unknowns}, and "
            "its determinant is 0. The cause is a dependence among its columns:"
        )
        yield from _dependences(elimination, "a")
        yield Paragraph("So A sends a vector other than 0 to 0, and nothing can undo that:")
        null = transposed(elimination.null_space()[:1])
        yield chain([grid(problem.matrix), grid(null)], grid(product(problem.matrix, null)))
        return
    yield from _answer("A⁻¹", problem.result)
    yield Paragraph("Check, by multiplying back:")
    yield chain("AA⁻¹", grid(product(problem.matrix, problem.result)))
    yield Paragraph(
        "The determinant is the product of the numbers that we divided by, with −1 for each swap:"
    )
    scalings = [step for step in elimination.steps if isinstance(step, Divide | Swap)]
    factors = [step.pivot if isinstance(step, Divide) else Fraction(-1) for step in scalings]
    yield chain("det(A)", *[_times(factors)] if factors[1:] else [], result=elimination.determinant)


def _rank(elimination: Elimination) -> Iterator[Block]:
    yield Paragraph(
        "The rank is the greatest number of independent rows, or equally of columns. Row "
        "operations do not change it, so reduce A and count the pivots."
    )
    yield Heading("Elimination")
    yield from row_operations(elimination)
    yield Heading("Answer")
    yield chain("rank(A)", result=elimination.rank)
    most = min(len(elimination.start), elimination.unknowns)
    places = listed([column + 1 for column in elimination.pivots], most)
    found = {0: "There is no pivot", 1: f"The only pivot is in column {places}"}
    yield Paragraph(
        f"{found.get(elimination.rank, f'The pivots are in columns {places}')}. "
        f"A {shape(elimination.start)} matrix has rank at most {most}, so A "
        f"{'has' if elimination.rank == most else 'does not have'} full rank."
    )
    if elimination.free:
        yield Paragraph("Each column without a pivot can be made from those before it:")
        yield from _dependences(elimination, "a")


def _independence(elimination: Elimination) -> Iterator[Block]:
    vectors = transposed(elimination.start)
    for index, vector in enumerate(grid(vectors).rows):
        yield chain(
            _named("x", index), ["(", vector[0], [[", ", entry] for entry in vector[1:]], ")"]
        )
    yield Paragraph(
        "Vectors are independent if the only way to combine them into 0 is to take none of each:"
    )
    combination = terms(
        (Fraction(1), _named("c", at) + _named("x", at)) for at in range(len(vectors))
    )
    yield Maths([*combination, "= 0"])
    yield Heading("Elimination")
    yield Paragraph("To solve for the amounts c, stand the vectors up as columns and reduce.")
    yield from row_operations(elimination)
    yield Heading("Answer")
    if not elimination.free:
        yield Paragraph("Independent: every column has a pivot, which forces every c to be 0.")
        return
    yield Paragraph(
        f"Dependent: there {'is' if elimination.rank == 1 else 'are'} only "
        f"{counted(elimination.rank, 'pivot')} for {counted(len(vectors), 'vector')}. A column "
        "without a pivot lists how much of each pivot's vector makes its own:"
    )
    yield from _dependences(elimination, "x")
    if len(vectors) > len(vectors[0]):
        yield Paragraph(
            f"This was bound to happen: of vectors of length {len(vectors[0])}, at most "
            f"{len(vectors[0])} can be independent."
        )


def _system(problem: System) -> Iterator[Block]:
    elimination = problem.elimination
    for *row, right in elimination.start:
        left = terms((amount, _named("x", at)) for at, amount in enumerate(row))
        yield Maths([*left, equals(stacked(right))])
    yield Heading("Elimination")
    yield Paragraph(
        "Write b beside A. Row operations change the equations but not their solutions."
    )
    yield from row_operations(elimination)
    yield Heading("Answer")
    if (impossible := elimination.contradiction) is not None:
        yield Paragraph(
            f"There is no solution: the equations contradict each other. Row {impossible + 1} now "
            "says what no x can make true:"
        )
        yield Maths(["0", ["= ", stacked(elimination.reduced[impossible][-1])]])
    elif problem.result is None:
        yield from _many_solutions(elimination)
    else:
        yield Paragraph("There is exactly one solution, since every unknown has a pivot.")
        for at, (value,) in enumerate(problem.result):
            yield chain(_named("x", at), result=value)
        yield Paragraph("Check, by putting it back:")
        found = product(problem.matrix, problem.result)
        yield chain("Ax", [grid(problem.matrix), grid(problem.result)], grid(found), "b")


def _many_solutions(elimination: Elimination) -> Iterator[Block]:
    free = [_named("x", column) for column in elimination.free]
    yield Paragraph(
        "There are infinitely many solutions. No row is a contradiction, but there is no pivot "
        f"for {listed(free, len(free))}, which may take any value. The rows fix the rest:"
    )
    particular, directions = elimination.recipe(-1), elimination.null_space()
    for pivot in elimination.pivots:
        varying = [
            (direction[pivot], name) for direction, name in zip(directions, free, strict=True)
        ]
        yield sum_line(_named("x", pivot), terms([(particular[pivot], ""), *varying]))
    columns = [grid(transposed([vector])) for vector in (particular, *directions)]
    varied: list[Math] = [
        ["+ ", name, column] for name, column in zip(free, columns[1:], strict=True)
    ]
    yield sum_line("x", [columns[0], *varied])

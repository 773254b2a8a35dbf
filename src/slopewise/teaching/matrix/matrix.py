"""Matrix problems, with the working."""

from functools import partial
from typing import Any

from slopewise.teaching.matrix.problems import Independence, Inverse, System, work_matrix
from slopewise.teaching.matrix.words import matrix_document
from slopewise.teaching.working import Working


def matrix(operation: str, *operands: Any) -> Working:
    """Work out a product, transpose, inverse, rank, test of independence or Ax = b.

    `operation` is multiply, transpose, inverse, rank, independent or solve. `operands` are text
    such as "4 -5; -2 3", nested lists or an array. The answer is in `.result`, in fractions; it
    is None for a singular matrix, or a system without exactly one solution.
    """
    problem = work_matrix(operation, operands)
    values: dict[str, Any] = {"result": problem.result}
    if isinstance(problem, Inverse | Independence | System):
        values["rank"] = problem.elimination.rank
        values["null_space"] = problem.elimination.null_space()
    if isinstance(problem, Inverse):
        values["determinant"] = problem.elimination.determinant
    if isinstance(problem, System):
        values |= {"solutions": problem.solutions, "particular": problem.particular}
    return Working(partial(matrix_document, problem), values)

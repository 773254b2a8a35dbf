"""Reads a matrix as people type it, or from nested lists."""

import re
from collections.abc import Iterable
from typing import Any

from slopewise.errors import InputError, quoted
from slopewise.figures import counted
from slopewise.teaching.elimination import Matrix
from slopewise.teaching.exact import exact, normalised

LARGEST = 20
_EXAMPLE = 'Put spaces between entries and semicolons between rows, as in "4 -5; -2 3".'


def read_matrix(operand: Any, name: str) -> Matrix:
    """From "1 2; 3 4", "[[1, 2], [3, 4]]", "(1, 2), (3, 4)", lists or an array."""
    rows = _typed_rows(operand, name) if isinstance(operand, str) else _listed_rows(operand)
    if not rows or not rows[0]:
        raise InputError(f"{name} is empty. {_EXAMPLE}")
    check_size(len(rows), max(map(len, rows)), name)
    matrix = tuple(
        tuple(exact(cell, f"In {name}, row {i}, entry {j}") for j, cell in enumerate(row, 1))
        for i, row in enumerate(rows, 1)
    )
    for number, row in enumerate(matrix, 1):
        if len(row) != len(matrix[0]):
            raise InputError(
                f"In {name}, row 1 has {counted(len(matrix[0]), 'entry', 'entries')} but row "
                f"{number} has {len(row)}, and all rows must be as long. {_EXAMPLE}"
            )
    return matrix


def listed_values(given: Any, between: str) -> list[Any]:
    """From one value, a list, or text in which the pattern `between` separates them."""
    return re.split(between, given.strip()) if isinstance(given, str) else _items(given)


def check_size(rows: int, columns: int, name: str) -> None:
    if max(rows, columns) > LARGEST:
        raise InputError(
            f"{name} is {rows} × {columns}, and the working is shown only up to "
            f"{LARGEST} × {LARGEST}. For a larger matrix use numpy.linalg."
        )


def _typed_rows(text: str, name: str) -> list[list[Any]]:
    rows = []
    for line in re.split(r"[;\r\n]|[\])]\s*,?\s*[\[(]", normalised(text)):
        row = " / ".join(line.split("/")).strip(" \t,[]()")
        row = " ".join(row.split()).replace(" / ", "/")
        if re.search(r"\d,\d", row) and re.search(r"[^,] [^,]", row):
            raise InputError(
                f"In {name}, {quoted(row)} has both commas and spaces between digits, so a comma "
                "may be a decimal mark. Write decimals with a point, and no thousands marks."
            )
        if row:
            rows.append(re.split(" ?, ?| ", row))
    return rows


def _listed_rows(operand: Any) -> list[list[Any]]:
    # A data frame iterates by columns, and its array by rows.
    items = _items(operand.to_numpy() if hasattr(operand, "to_numpy") else operand)
    return [_items(item) for item in items] if any(map(_is_list, items)) else [items]


def _is_list(value: Any) -> bool:
    return (
        isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0
    )


def _items(value: Any) -> list[Any]:
    return list(value) if _is_list(value) else [value]

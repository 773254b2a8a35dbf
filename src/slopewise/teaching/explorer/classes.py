"""Tells a response of classes from one of numbers, and codes the classes that the page draws."""

import numpy as np

from slopewise.errors import InputError, printable, quoted
from slopewise.figures import listed
from slopewise.formula.design import Design
from slopewise.formula.learning import many_classes_error
from slopewise.formula.observations import Observations
from slopewise.numeric.double_double import Floats

MOST_CLASSES = 6  # more colours and markers could not be told apart


def count_amounts(rows: Observations) -> int:
    """The rows whose response is neither 0 nor 1."""
    return int(np.isin(rows.response.high, (0, 1), invert=True).sum())


def classes_of(design: Design, amounts: int) -> tuple[str, ...]:
    """None for a response of numbers. `amounts` is counted over the whole table."""
    response = design.formula.response
    if len(design.classes) > MOST_CLASSES:
        raise many_classes_error(response.columns[0], f"{len(design.classes):,}", MOST_CLASSES)
    is_binary = response.kind == "column" and not amounts
    return design.classes or (("0", "1") if is_binary else ())


def drawn_classes(
    design: Design, classes: tuple[str, ...], codes: Floats
) -> tuple[list[str], Floats, list[str]]:
    """The classes that the drawn rows hold, each row's place among them, and notes on them."""
    present, places = np.unique(codes.astype(np.intp), return_inverse=True)
    notes = []
    if absent := [quoted(name) for code, name in enumerate(classes) if code not in present]:
        notes.append(f"Not drawn, since the sample has no such row: {listed(absent)}.")
    if not design.is_factor(response := design.formula.response):
        notes.append(
            f"The response is taken for two classes, {listed(classes)}. To draw lines through it "
            f"as a number, write I({printable(response.label)}) before the ~."
        )
    return [printable(classes[code]) for code in present], places.astype(np.float64), notes


def rare_classes_error(response: str, commonest: str, rows: int) -> InputError:
    return InputError(
        f"The response {response} is {quoted(commonest)} in all {rows:,} rows of the sample, since "
        "other classes are so rare. Try another --seed, or give a table with fewer such rows."
    )

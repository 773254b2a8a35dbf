"""Saved models: versioned JSON that holds only text and numbers, sealed with a checksum."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import InputError, quoted
from slopewise.files import PathLike, write_text
from slopewise.forking import check_not_forked
from slopewise.formula.design import Design
from slopewise.formula.grammar import parse_expression
from slopewise.formula.terms import Formula, bound
from slopewise.formula.variables import Variable, arithmetic, variable
from slopewise.numeric.double_double import Floats

FORMAT = "slopewise model"
VERSION = 2

Stored: TypeAlias = dict[str, Any]
Model = TypeVar("Model")


def _from_version_1(stored: Stored) -> Stored:
    """It kept no reading flags, and its two-digit years ran from 1969 to 2068."""
    return {**stored, "reading": {"last_year": 2068}}


_MIGRATIONS = [_from_version_1]


def write_model(path: PathLike, stored: Stored, inputs: Iterable[PathLike]) -> None:
    body = {"format": FORMAT, "version": VERSION, **stored}
    text = json.dumps(body, allow_nan=False)
    entries = {**body, "checksum": _checksum(text)}.items()
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries]
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n", inputs)


def _checksum(text: str | bytes) -> str:
    """Of the values alone, so that a tool may re-indent the file or write 1.0 as 1."""
    values = json.loads(text, parse_int=lambda digits: float(digits) + 0.0, parse_float=_unsigned)
    values.pop("checksum", None)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _unsigned(digits: str) -> float:
    return float(digits) + 0.0  # -0.0 becomes 0.0


def read_model(path: PathLike, restore: Callable[[Stored], Model]) -> Model:
    check_not_forked()
    name, again = quoted(os.fspath(path), 200), "Save it again with slopewise fit --save."
    try:
        with Path(path).expanduser().open("rb") as file:
            # A table given in the model's place may be huge.
            start = file.read(64)
            text = start + file.read() if b"{" in start else b""
        stored = json.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read the model {name}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is not a saved model. {again}") from error
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError(f"{name} is not a saved model. Make one with slopewise fit --save.")
    version = stored.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{name} was saved by a newer slopewise, in format version {version}; this one reads "
            f"up to version {VERSION}. Upgrade slopewise."
        )
    if version not in range(1, VERSION + 1) or stored.get("checksum") != _checksum(text):
        raise InputError(f"{name} is damaged: it has changed since it was saved. {again}")
    try:
        for migrate in _MIGRATIONS[int(stored["version"]) - 1 :]:
            stored = migrate(stored)
        return restore(stored)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{name} is damaged: a part is missing or malformed. {again}") from error


def store_array(values: Floats | float) -> Any:
    """Nested lists, with null for what JSON lacks."""
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]


def restore_array(stored: Any, *shape: int) -> Floats:
    return np.array(stored, dtype=np.float64).reshape(shape)


def store_design(design: Design) -> Stored:
    formula = design.formula
    return {
        "formula": formula.text,
        "response": formula.response.label,
        "terms": [[part.label for part in term] for term in formula.terms],
        "intercept": formula.intercept,
        "weights": design.weights and design.weights.label,
        # Pairs, since the order of the columns and of the factors is part of the design.
        "columns": list(design.kinds.items()),
        "levels": list(design.levels.items()),
        "constants": dict(design.constants),
    }


def restore_design(stored: Stored) -> Design:
    kinds = dict(stored["columns"])
    names = {name: name for name in kinds}

    def part(label: str) -> Variable:
        return variable(bound(parse_expression(label), names.get, names.__getitem__), label)

    terms = tuple(tuple(map(part, term)) for term in stored["terms"])
    formula = Formula(stored["formula"], part(stored["response"]), terms, stored["intercept"])
    weights = None
    if (label := stored["weights"]) is not None:
        weights = Variable(label, "number", arithmetic(part(label).expression, label))
    levels = {label: tuple(map(str, found)) for label, found in stored["levels"]}
    constants = {call: tuple(map(float, values)) for call, values in stored["constants"].items()}
    return Design(formula, kinds, weights, levels, constants)


def store_left_out(left_out: LeftOut, vanished: Mapping[str, Iterable[str]]) -> Stored:
    lost = {column: list(levels) for column, levels in vanished.items()}
    return {**vars(left_out), "gaps": dict(left_out.gaps), "vanished": lost}


def restore_left_out(stored: Stored) -> tuple[LeftOut, dict[str, list[str]]]:
    rows = tuple(stored["first_rows"])
    return LeftOut(stored["rows"], stored["gaps"], stored["zero_weight"], rows), stored["vanished"]

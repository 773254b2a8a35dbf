"""Which kind of value a column holds, whatever strays there are."""

import re
from dataclasses import replace

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.figures import counted, listed
from slopewise.tables.base import Role
from slopewise.tables.conversion import Conversion
from slopewise.tables.evidence import NUMBER_FORMS, Evidence
from slopewise.tables.options import Options
from slopewise.tables.parts import Part
from slopewise.tables.settling.column import Column, cell
from slopewise.tables.settling.dates import as_date
from slopewise.tables.settling.levels import (
    doubt_measurements,
    holds_labels,
    keeps_spellings,
    level_type,
    merges_of,
)
from slopewise.tables.settling.numbers import as_number, as_scale, codes_of, number_type

_KEYS = {
    "number": (*NUMBER_FORMS, "number", "stored", "parsed .", "parsed ,"),
    "date": ("date", "instant"),
    "boolean": ("boolean", "logical"),
    "text": ("word", "category", "unusable"),
}
_PLURALS = {"number": "numbers", "date": "dates", "boolean": "true or false", "text": "text"}


def main_kind(found: Evidence) -> str:
    """What the column is meant to hold, whatever strays there are."""
    counts = {kind: found.count(*keys) for kind, keys in _KEYS.items()}
    words = counts.pop("text")
    kind = max(counts, key=counts.__getitem__)
    if not words:
        return kind
    if not counts[kind] or kind == "boolean" or found.count("category", "unusable"):
        return kind if counts[kind] > 20 * words else "text"
    if counts[kind] >= words or found.count("bound"):
        return kind
    # Many readings may be one word, such as "ND", but then the numbers vary and the words do not.
    levels = found.levels or {}
    numeric = sum(bool(re.fullmatch(r"[-+]?[\d.,]+|\d+([-/.])\d+\1\d+", text)) for text in levels)
    return kind if 2 * numeric > len(levels) or found.count("number", "instant") else "text"


def needs_spelling(found: Evidence, options: Options) -> bool:
    """Whether the numbers that the text reader took for plain may have meant something else."""
    if not found.count("parsed .", "parsed ,"):
        return False
    others = found.count("word", "date", "boolean", "category")
    # A few typos among many numbers are refused as they are, without reading the file again.
    typos = found.count(*_KEYS["number"]) > 100 * others and not options.missing
    return (
        any(key.startswith("sign ") for key in found.seen)
        or bool(found.count("parsed .") and found.count("comma", "grouped"))
        or bool(found.count("parsed ,") and found.count("point"))
        or bool(others and not typos)
    )


def copy_of(found: Evidence, options: Options) -> Conversion:
    dtypes = [dtype for dtype in found.dtypes if dtype != pl.Null]
    if len(dtypes) > 1 and all(dtype.is_numeric() for dtype in dtypes):
        dtypes = [number_type(dtypes)]
    alone = len(dtypes) == 1 and dtypes[0] != pl.Object
    return Conversion("copy", dtypes[0] if alone else pl.String(), options)


def conversions(column: Column) -> list[Conversion]:
    _check_readable(column)
    wants_numbers = column.role in (Role.NUMBER, Role.QUANTITY)
    if wants_numbers and all(codes_of(column, part) for part, _ in column.parts):
        return [as_scale(column, *pair) for pair in column.parts]
    kind = "text" if holds_labels(column) else main_kind(column.found)
    if kind == "text" and column.role is Role.NUMBER:
        _refuse_strays(column, "number")
    if kind != "text":
        try:
            _refuse_strays(column, kind)
            settle = {"number": as_number, "date": as_date, "boolean": _boolean}
            settled = [settle[kind](column, part, own) for part, own in column.parts]
        except InputError:
            if column.role is not Role.CATEGORY:
                raise
            column.notes.clear()
        else:
            if not (kind == "number" and keeps_spellings(column, settled)):
                return settled
            column.notes.clear()
    if column.role in (Role.ANY, Role.QUANTITY):
        doubt_measurements(column)
    dtype, merges = level_type(column), merges_of(column)
    return [
        replace(column.conversion("text", dtype, *pair), merges=merges) for pair in column.parts
    ]


def _check_readable(column: Column) -> None:
    if column.found.count("unusable"):
        raise column.refusal(
            f"is of type {listed(column.found.dtypes)}. "
            "Give it one number, date or level in each row."
        )


def _refuse_strays(column: Column, kind: str) -> None:
    others = [key for other, keys in _KEYS.items() if other != kind for key in keys]
    if not (count := column.found.count(*others)):
        return
    stray = column.found.first(*others)
    if not stray.value:
        held = "categories" if column.found.count("category") else listed(column.found.dtypes)
        raise column.refusal(
            f"holds {held}{stray.where}, where {_PLURALS[kind]} are needed. "
            "Convert it, or use it as a factor."
        )
    if not column.found.count(*_KEYS[kind]):
        raise column.refusal(
            f"holds text, such as {cell(stray)}, where numbers are needed. "
            "Use it as a factor, or correct its cells."
        )
    more = f" ({counted(count, 'such cell')} in all)" if count > 1 else ""
    mends = ["Correct the cell", f"give --missing {quoted(stray.value)} if it marks a gap"]
    if kind == "date":
        mends.append("give the dates' spelling with --date-format")
    if column.role is not Role.NUMBER:
        mends.append(column.as_factor())
    raise column.refusal(
        f"holds {_PLURALS[kind]}, but also {cell(stray)}{more}. {', or '.join(mends)}."
    )


def _boolean(column: Column, part: Part, own: Evidence) -> Conversion:
    return column.conversion("boolean", pl.Boolean(), part, own)

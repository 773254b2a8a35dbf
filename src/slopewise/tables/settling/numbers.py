"""A column of numbers: its decimal mark, signs and exactness, or a labelled scale's codes."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import polars as pl

from slopewise.errors import quoted
from slopewise.tables.conversion import Conversion
from slopewise.tables.evidence import NUMBER_FORMS, Evidence
from slopewise.tables.numerals import CLOCK_SIGN
from slopewise.tables.parts import Part
from slopewise.tables.settling.column import Column, cell

_DATED, _SERIALS = re.compile("(?i)dat[eu]|day|time|fecha"), (20_000, 55_000)  # 1954 to 2050


def as_number(column: Column, part: Part, own: Evidence) -> Conversion:
    dtypes = column.found.dtypes
    if any(dtype in (pl.Duration, pl.Time) for dtype in dtypes):
        column.notes.append("counted {} in days")
    low, high = column.found.ends or (0, 0)
    if _DATED.search(column.name) and _SERIALS[0] < low <= high < _SERIALS[1]:
        column.notes.append("read {} as numbers, though they look like a spreadsheet's dates")
    if not column.found.count(*NUMBER_FORMS):
        if own.count("parsed ,") and not column.options.decimal:
            column.notes.append("read decimal commas")
        return column.conversion(
            "number", number_type(dtypes) if dtypes else pl.Float64(), part, own
        )
    _check_signs(column)
    mark = _mark(column, part, own)
    if part.typed and own.count(*NUMBER_FORMS):
        column.notes.append("read the text in {} as numbers")
    if own.count("bracketed"):
        if not column.found.count("unbracketed", "stored", "number", "parsed .", "parsed ,"):
            raise column.refusal(
                f"has only cells such as {cell(own.seen['bracketed'])}, which could be labels "
                "or negative numbers. Use it as a factor, or put the minus signs in front."
            )
        column.notes.append("read (1) or 1- as -1 in {}")
    if not column.options.decimal and mark == "," and own.count("comma", "grouped", "dotted"):
        column.notes.append("read decimal commas")
    if not column.options.decimal and own.count("grouped" if mark == "." else "dotted"):
        column.notes.append(f"read 1{',' if mark == '.' else '.'}234 as 1234 in {{}}")
    return replace(column.conversion("number", _text_type(column), part, own), mark=mark)


def _text_type(column: Column) -> pl.DataType:
    """Long whole numbers, such as nanoseconds, stay exact."""
    found = column.found
    if not found.count("long"):
        return pl.Float64()
    fractional = any(not dtype.is_integer() for dtype in found.dtypes)
    if not (fractional or found.count("inexact", "point", "comma", "dotted", "grouped")):
        return pl.Int64()
    if len(levels := found.levels or ()) > 1 and len({text[:10] for text in levels}) == 1:
        raise column.refusal(
            f"has numbers such as {cell(found.seen['long'])}, which differ only past the "
            "digits that can be held. Subtract a constant from them."
        )
    return pl.Float64()


def _check_signs(column: Column) -> None:
    signs = [key for key in column.found.seen if key.startswith("sign ")]
    if not signs:
        return
    if unlike := [key for key in (*signs[1:], "unsigned") if key in column.found.seen]:
        raise column.refusal(
            f"has {cell(column.found.seen[signs[0]])} but {cell(column.found.seen[unlike[0]])}, "
            "which may be in other units. Give every cell the same sign, or none."
        )
    if signs == ["sign %"] and column.found.count("number", "stored"):
        raise column.refusal(
            f"has {cell(column.found.seen[signs[0]])} as text among stored numbers, where 5% "
            "is 0.05. Store every cell as a number."
        )
    sign = signs[0].removeprefix("sign ")
    column.notes.append(
        "counted {} in days" if sign == CLOCK_SIGN else f"read 5{sign} as 5 in {{}}"
    )


def _mark(column: Column, part: Part, own: Evidence) -> str:
    if given := column.options.decimal:
        if wrong := own.seen.get("comma" if given == "." else "point"):
            raise column.refusal(
                f"has {cell(wrong)}, which is no number with --decimal {quoted(given)}. "
                "Correct the cell or the flag."
            )
        return given
    if own.count("point") and own.count("comma"):
        raise column.refusal(
            f"has both {cell(own.seen['point'])} and {cell(own.seen['comma'])}. "
            "Write every cell with the same decimal mark."
        )
    if own.count("point", "comma") or not own.count("dotted", "grouped"):
        return "," if own.count("comma") else "."
    proven = column.marks(part) or proven_by(column.found)
    if not (own.count("dotted") and own.count("grouped")):
        # A stray list such as "1,2" in another column must not multiply this one by 1,000.
        if own.count("dotted") and (part.points or "." in proven):
            return "."
        if len(proven) == 1:
            return min(proven)
        if own.count("dotted") and not (part.semicolons or _may_be_thousands(own)):
            return "."
    doubt = own.first("grouped" if own.count("grouped") else "dotted")
    raise column.refusal(
        f"has {cell(doubt)}, where the mark could be for decimals or for thousands. "
        "Say which mark is for decimals with --decimal . or --decimal ,"
    )


def codes_of(column: Column, part: Part) -> Mapping[str, str]:
    return part.codes(part.names.find(column.name) or column.name)


def as_scale(column: Column, part: Part, own: Evidence) -> Conversion:
    """A code that stands off from 1, 2, 3 is likely "don't know", and no point of the scale."""
    codes, options = codes_of(column, part), column.options
    gaps = options.numbers(options.missing)
    scale = [(float(code), label) for label, code in codes.items() if label not in options.missing]
    scale = sorted(point for point in scale if point[0] not in gaps)
    steps = [high - low for (low, _), (high, _) in pairwise(scale)]
    if steps.count(1) > len(steps) / 2 - 1 and 1 in steps and max(steps) > 1:
        wide = steps.index(max(steps))
        odd = scale[: wide + 1] if 2 * wide + 2 < len(scale) else scale[wide + 1 :]
        for code, label in odd:
            if code not in options.numbers(options.not_missing):
                raise column.refusal(
                    f"has the code {code:g} for {quoted(label)}, apart from its scale. Give "
                    f"--missing {code:g} if it marks a gap, or else --not-missing {code:g}."
                )
    ends = " to ".join(f"{code:g} for {quoted(label)}" for code, label in scale[:: len(steps) or 1])
    column.notes.append(f"read the codes of {{}} as numbers, from {ends}")
    return replace(column.conversion("number", pl.Float64(), part, own), merges=codes)


def number_type(dtypes: Sequence[pl.DataType]) -> pl.DataType:
    if all(dtype in (pl.Float32, pl.Float16) for dtype in dtypes):
        return pl.Float32()
    if all(dtype.is_integer() for dtype in dtypes):
        with suppress(pl.exceptions.PolarsError):
            frames = [pl.DataFrame(schema={"": dtype}) for dtype in dtypes]
            return pl.concat(frames, how="vertical_relaxed").dtypes[0] if dtypes[1:] else dtypes[0]
    return pl.Float64()


def _may_be_thousands(found: Evidence) -> bool:
    """2.652 beside 339: whoever wrote three decimals each time would have written 339.000."""
    beside = found.count("hundreds", "parsed .") or (
        found.count("tens") and found.count("dotted") > 2
    )
    return bool(beside and not found.count("thousands"))


def proven_by(found: Evidence) -> set[str]:
    return {mark for mark, form in ((".", "point"), (",", "comma")) if found.count(form)}

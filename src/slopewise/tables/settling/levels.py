"""A column of levels: which spellings are one level, and whether levels are meant at all."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import polars as pl

from slopewise.errors import quoted
from slopewise.figures import counted
from slopewise.tables.base import Role
from slopewise.tables.conversion import Conversion
from slopewise.tables.evidence import cleaned
from slopewise.tables.names import folded
from slopewise.tables.numerals import UNITS
from slopewise.tables.settling.column import Column, cell

_MOST_NUMBERED_LEVELS = 12


def holds_labels(column: Column) -> bool:
    """Whether cells that could be read as numbers or dates are meant as they are spelled."""
    count = column.found.count
    if column.role is Role.CATEGORY:
        # With too many to compare, the spellings that could collide are kept apart.
        padded = column.found.levels is None and count("padded")
        return bool(padded or count("long", "clock", "quarter"))
    recurs = len(column.found.levels or ()) < count("quarter")
    return column.role is Role.TEXT or (column.role is Role.ANY and recurs)


def keeps_spellings(column: Column, settled: Sequence[Conversion]) -> bool:
    """Plots 1.1 and 1.10 are one number but two labels. 4.0 is only how programs write 4."""
    choice, levels = column.options.similar_levels, column.found.levels
    if column.role is not Role.CATEGORY or not levels or choice == "merge":
        return False
    first: dict[float, str] = {}
    for (part, own), conversion in zip(column.parts, settled, strict=True):
        spellings = pl.Series(list(own.levels or ()), dtype=pl.String)
        for text, value in zip(spellings, conversion(spellings), strict=True):
            plain = re.sub("[.,]0$", "", text) if not part.typed else text
            plain = plain.replace(conversion.mark, ".")
            if value is None or (other := first.setdefault(value, plain)) == plain:
                continue
            if choice == "keep" or all(part.typed for part, _ in column.parts):
                return True
            raise column.refusal(
                f"has both {quoted(other)} and {quoted(text)}, which are one number but two "
                "labels. Give --similar-levels keep if they differ, or merge if they do not."
            )
    return False


def doubt_measurements(column: Column) -> None:
    """Values such as "12 kg" or "9:30" are hardly meant as levels, unless a few recur."""
    levels = column.found.levels or {}
    if column.found.count("quarter"):
        column.notes.append("read the quarters in {} as levels, since they recur")
    if len(levels) < 2 or column.found.count("category") or not column.found.count("word"):
        return
    shapes = {re.sub(r"-?[\d.,:]*\d", "0", level) for level in islice(levels, 100)}
    in_units = all(re.fullmatch(rf"0(?: ?(?:{UNITS}))?", shape[:40]) for shape in shapes)
    if not (in_units or (len(shapes) == 1 and re.fullmatch(r"\W*0\D*", min(shapes)))):
        return
    example, rows = column.found.first("word"), sum(levels.values())
    if len(levels) > _MOST_NUMBERED_LEVELS or (in_units and 2 * len(levels) > rows + 1):
        raise column.refusal(
            f"holds {len(levels):,} values such as {cell(example)}. "
            f"Write them as plain numbers, or {column.as_factor()}."
        )
    column.notes.append(f"read {{}} as levels, not numbers, since it holds {quoted(example.value)}")


def level_type(column: Column) -> pl.DataType:
    """An order of levels holds if every part declares one."""
    declared = [dtype for dtype in column.found.dtypes if isinstance(dtype, pl.Enum)]
    if column.role is Role.TEXT or not declared or declared != column.found.dtypes:
        return pl.String()
    if column.found.levels != {}:
        return pl.String()
    levels = cleaned(pl.concat([dtype.categories for dtype in declared]))
    return pl.Enum(levels.unique(maintain_order=True))


def merges_of(column: Column) -> dict[str, str]:
    choice, levels = column.options.similar_levels, column.found.levels
    if choice == "keep" or not levels:
        return {}
    groups: dict[str, list[str]] = {}
    for level in sorted(levels, key=lambda level: (-levels[level], level)):
        groups.setdefault(_likeness(level), []).append(level)
    merges = {level: group[0] for group in groups.values() for level in group[1:]}
    if not merges:
        return {}
    rare, usual = next(iter(merges.items()))
    if choice == "merge":
        column.notes.append(f"merged {counted(len(merges), 'spelling')} of a level in {{}}")
        return merges
    if column.role is Role.TEXT:
        column.notes.append("kept apart similar levels in {}")
        return {}
    raise column.refusal(
        f"has the similar levels {quoted(usual)} ({counted(levels[usual], 'row')}) and "
        f"{quoted(rare)} ({counted(levels[rare], 'row')}). Give --similar-levels merge if "
        "they are one level, or --similar-levels keep if they differ."
    )


def _likeness(level: str) -> str:
    # Where files in two encodings were joined, Süd is also there as SÃ¼d.
    with suppress(UnicodeError):
        level = level.encode("cp1252").decode()
    return folded(level).replace("–", "-").rstrip(".,;:!?。 ") or level

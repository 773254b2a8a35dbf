"""What a column's cells look like: a small summary that merges across pieces."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, cast

import polars as pl

from slopewise.numeric.double_double import Ends
from slopewise.tables import dates, numerals
from slopewise.tables.options import Options
from slopewise.tables.parts import MIXED

MOST_LEVELS = 10_000  # with more spellings than this, a column is not searched for similar ones

NUMBER_FORMS = ("whole", "point", "comma", "dotted", "grouped", "clock")
NO_ENDS = (math.inf, -math.inf)
_CACHED_CELLS = 1 << 18  # so that the second end costs no second trip to memory

_UNSEEN = dict.fromkeys("\0\x1a\u200b\ufeff", "") | dict.fromkeys("\xa0\u202f\u2009\u2007", " ")
_FEW_CELLS = 5_000
_PLAIN_WORD = re.compile(r"(?!inf)[a-z]+(?:[ _.-][a-z]+)*", re.IGNORECASE | re.ASCII)
_NUMBERED = re.compile(r"(?!inf)([a-z]+)[ _-]?[0-9]+", re.IGNORECASE | re.ASCII)
_NO_WORDS = {"na", "true", "false", *numerals.GAPS}
_EXACT_WHOLE = r"^(?:0|-?[1-9][0-9]{0,14})$"
_EXACT_NUMBER = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?$"


@dataclass(frozen=True)
class Seen:
    """How many cells are of some kind, and the first of them."""

    count: int
    row: int = 0
    value: str = ""
    where: str = ""


@dataclass
class Evidence:
    """`seen` has a key for each kind of cell, such as "word", and each trait, such as "timed"."""

    seen: dict[str, Seen] = field(default_factory=dict)
    dtypes: list[pl.DataType] = field(default_factory=list)  # of the cells that came typed
    levels: dict[str, int] | None = field(default_factory=dict)  # None if there are too many
    spans: dict[str, tuple[datetime, datetime]] = field(default_factory=dict)  # by date order
    ends: Ends | None = NO_ENDS  # None unless all the numbers came typed

    def count(self, *keys: str) -> int:
        return sum(self.seen[key].count for key in keys if key in self.seen)

    def first(self, *keys: str) -> Seen:
        found = [self.seen[key] for key in keys if key in self.seen]
        return min(found, key=lambda seen: (not seen.value, seen.row))

    def add(self, later: "Evidence", rows_before: int = 0, where: str = "") -> None:
        for key, seen in later.seen.items():
            placed = replace(seen, row=seen.row + rows_before, where=seen.where or where)
            self.seen[key] = replace(self.seen.get(key, placed), count=self.count(key) + seen.count)
        self.dtypes += [dtype for dtype in later.dtypes if dtype not in self.dtypes]
        if self.levels is None or later.levels is None or len(self.levels) > MOST_LEVELS:
            self.levels = None
        else:
            for level, count in later.levels.items():
                self.levels[level] = self.levels.get(level, 0) + count
        self.ends = self.ends and later.ends and widest([self.ends, later.ends])
        for order, span in later.spans.items():
            ends = span + self.spans.get(order, span)
            self.spans[order] = (min(ends), max(ends))

    def tally(self, key: str, cells: pl.DataFrame, chosen: pl.Series) -> pl.DataFrame:
        """Count the chosen cells under `key`, and return the others."""
        if not chosen.any():
            return cells
        found, first = cells["len"].filter(chosen), cells.row(chosen.arg_true()[0], named=True)
        self.seen[key] = Seen(int(found.sum()), first["row"], first["text"])
        return cells.filter(~chosen.fill_null(False))


def ends_of(column: pl.Series) -> Ends:
    if len(column) > _CACHED_CELLS:
        starts = range(0, len(column), _CACHED_CELLS)
        return widest(ends_of(column.slice(start, _CACHED_CELLS)) for start in starts)
    low, high = cast(Ends, (column.min(), column.max()))
    return NO_ENDS if low is None or math.isnan(low) else (float(low), float(high))


def widest(ends: Iterable[Ends]) -> Ends:
    lows, highs = zip(NO_ENDS, *ends, strict=True)
    return min(lows), max(highs)


def cleaned(text: pl.Series) -> pl.Series:
    if text.str.contains("[^ -~]").any():
        text = text.str.replace_many(_UNSEEN).str.normalize("NFC")
    return text.str.strip_chars()


def blanks(options: Options, typed: bool) -> list[str]:
    """The spellings that are missing in any column."""
    return ["", *options.missing, *([] if typed else ["NA", *numerals.SPREADSHEET_ERRORS])]


def of_type(dtype: pl.DataType, count: int = 1, parsed_mark: str = "") -> Evidence:
    """For cells that need no interpreting."""
    if not count or dtype == pl.Null:
        return Evidence()
    if isinstance(dtype, pl.Enum):
        kind = "category"
    elif dtype.is_numeric() or dtype in (pl.Duration, pl.Time):
        kind = f"parsed {parsed_mark}" if parsed_mark else "number"
    elif dtype.is_temporal():
        kind = "instant"
    else:
        kind = "logical" if dtype == pl.Boolean else "unusable"
    return Evidence({kind: Seen(count)}, [dtype])


def needs_reading(dtype: pl.DataType | None) -> bool:
    return dtype is None or dtype in (pl.String, pl.Categorical, MIXED)


def examine(column: pl.Series, options: Options, typed: bool, parsed_mark: str) -> Evidence:
    if not needs_reading(column.dtype):
        ends = ends_of(column) if column.dtype.is_numeric() else None
        return replace(of_type(column.dtype, column.count(), parsed_mark), ends=ends)
    plain = column.dtype == pl.String and not (options.date_format or options.missing)
    if plain and (words := _few_words(column)) is not None:
        return words
    if plain and (instants := dates.standard(column)) is not None:
        row = instants.is_not_null().arg_true()[0]
        seen = Seen(instants.count(), row + 1, column[row])
        timed = (instants != instants.dt.truncate("1d")).any()
        return Evidence(dict.fromkeys(["date", "timed"] if timed else ["date"], seen))
    if (identifiers := _identifiers(column, options, typed)) is not None:
        return identifiers
    found, keys = Evidence(ends=None), {"raw": column}
    if column.dtype == MIXED:
        keys = {"raw": column.struct["text"], "stored": column.struct["number"].is_not_null()}
    groups = pl.LazyFrame(keys).with_row_index("row", 1).group_by(*keys)
    tallies = groups.agg(pl.len().cast(pl.Int64), pl.col("row").min()).drop_nulls()
    cells = tallies.sort("row").cast({"raw": pl.String}).collect()
    cells = cells.with_columns(text=cleaned(cells["raw"]))
    found.tally("untidy", cells, cells["raw"] != cells["text"])
    cells = found.tally("blank", cells, cells["text"].is_in(blanks(options, typed)))
    if cells.height > MOST_LEVELS:
        found.levels = None
    else:
        counts: dict[str, int] = {}
        for level, count in zip(cells["text"].to_list(), cells["len"].to_list(), strict=True):
            counts[level] = counts.get(level, 0) + count
        found.levels = counts
    if column.dtype == MIXED:
        found.dtypes.append(pl.Float64())
        cells = found.tally("stored", cells, cells["stored"])
    if column.dtype == pl.Categorical:
        found.tally("category", cells, cells["text"].is_not_null())
    else:
        _classify(found, cells, options)
    return found


def _is_word(cell: str) -> bool:
    """Plainly, as are "low dose" and "site 3", but not "May 3", "Q1" or "USD 3"."""
    if found := _NUMBERED.fullmatch(cell):
        return found[1].lower() not in ("q", *dates.months()) and not numerals.is_sign(found[1])
    return bool(_PLAIN_WORD.fullmatch(cell)) and cell.lower() not in _NO_WORDS


def _few_words(column: pl.Series) -> Evidence | None:
    """A short column of plain words needs no query, whose start-up is most of a small fit."""
    if len(column) > _FEW_CELLS:
        return None
    cells = column.to_list()
    counts = Counter(cells)
    del counts[None]
    if not counts or not all(map(_is_word, counts)):
        return None
    first = next(iter(counts))
    seen = Seen(counts.total(), cells.index(first) + 1, first)
    return Evidence({"word": seen}, levels=dict(counts), ends=None)


def _identifiers(column: pl.Series, options: Options, typed: bool) -> Evidence | None:
    """So many different words are text whatever is among them, and need not be told apart."""
    if column.dtype != pl.String or len(column) <= MOST_LEVELS:
        return None
    if int(column.approx_n_unique() or 0) <= MOST_LEVELS:  # type: ignore[arg-type]
        return None
    some = examine(column.gather_every(1 + len(column) * 10 // MOST_LEVELS), options, typed, "")
    if some.seen.keys() - {"blank", "untidy"} != {"word"}:
        return None
    text = cleaned(column)
    cells = pl.DataFrame({"text": text}).with_row_index("row", 1).with_columns(len=1)
    found, blank = Evidence(levels=None, ends=None), text.is_in(blanks(options, typed))
    found.tally("untidy", cells, blank | (text != column))
    found.tally("word", cells, ~blank)
    return found


def _classify(found: Evidence, cells: pl.DataFrame, options: Options) -> None:
    cells = cells.with_columns(lower=cells["text"].str.to_lowercase())
    cells = found.tally("gap", cells, cells["lower"].is_in(numerals.GAPS))
    cells = found.tally("boolean", cells, cells["lower"].is_in(["true", "false"]))
    if cells["lower"].str.contains("[0-9０-９]|^[-+]?inf").any():
        if options.dates_like_numbers:
            dated = dates.formatted(cells["text"], options).is_not_null()
            if 2 * dated.sum() > cells.height:
                cells = _dates(found, cells, options)
        cells = _numbers(found, cells)
        if cells.height:
            cells = _dates(found, cells, options)
        found.tally("bound", cells, cells["text"].str.contains("^[<>≤≥]=? ?[-+]?[.,]?[0-9]"))
    found.tally("word", cells, cells["text"].is_not_null())


def _numbers(found: Evidence, cells: pl.DataFrame) -> pl.DataFrame:
    cells = cells.hstack(numerals.forms(cells["text"]))
    if (numbers := cells.drop_nulls("form")).is_empty():
        return cells
    text, signs = numbers["text"], numbers["sign"]
    for form in numbers["form"].unique():
        found.tally(form, numbers, numbers["form"] == form)
    for sign in signs.drop_nulls().unique(maintain_order=True):
        found.tally(f"sign {sign}", numbers, signs == sign)
    found.tally("unsigned", numbers, signs.is_null() & text.str.contains("[1-9]"))
    found.tally("unbracketed", numbers, ~text.str.contains(r"^\([0-9]+\)$|^[0-9]+-$"))
    found.tally("long", numbers, text.str.contains(f"^{numerals.LONG}$"))
    if "long" in found.seen:
        found.tally("inexact", numbers, text.cast(pl.Int64, strict=False).is_null())
    found.tally("padded", numbers, text.str.contains(r"^-?0[0-9]|[.,][0-9]+0$|[+eE]"))
    if "dotted" in found.seen or "whole" in found.seen:
        for digits, key in (("2", "tens"), ("3", "hundreds"), ("4,", "thousands")):
            found.tally(key, numbers, text.str.contains(f"^-?[0-9]{{{digits}}}$"))
    found.tally("bracketed", numbers, text.str.contains(r"\(|-$"))
    return cells.filter(cells["form"].is_null())


def _dates(found: Evidence, cells: pl.DataFrame, options: Options) -> pl.DataFrame:
    read = dates.readings(cells["text"], options)
    dmy, mdy, ymd = (read[order] for order in dates.ORDERS)
    some = dmy.fill_null(mdy).fill_null(ymd)
    dated = some.is_not_null()
    if not dated.any():
        return cells
    for order in dates.ORDERS:
        found.tally(f"not {order}", cells, dated & read[order].is_null())
        ends: Sequence[Any] = (read[order].min(), read[order].max())
        if ends[0] is not None:
            found.spans[order] = (ends[0], ends[1])
    short = "%y" in (options.date_format or "") or ~cells["text"].str.contains("^[^:]*[0-9]{4}")
    found.tally("short year", cells, dated & short)
    found.tally("quarter", cells, dated & cells["lower"].str.contains("q[1-4]"))
    fixed = (dmy == mdy) & (dmy == ymd)
    found.tally("either", cells, dmy != mdy)
    found.tally("ordered", cells, dated & dmy.ne_missing(mdy))
    found.tally("fixed", cells, fixed)
    found.tally("fixed past 12", cells, fixed & (some.dt.day() > 12))
    found.tally("timed", cells, some != some.dt.truncate("1d"))
    return found.tally("date", cells, dated)


def examine_copy(column: pl.Series, numbers_too: bool) -> Evidence:
    """For a column that is only copied: its type, or the type that would lose nothing of it."""
    if column.dtype == MIXED:
        return Evidence(dtypes=[pl.String()])
    if column.dtype != pl.String or not numbers_too:
        return Evidence(dtypes=[column.dtype])
    text = column.filter(~column.is_in(["", "NA"]))
    if text.is_empty():
        return Evidence()
    if text.str.contains(_EXACT_WHOLE).all():
        return Evidence(dtypes=[pl.Int64()])
    return Evidence(
        dtypes=[pl.Float64() if text.str.contains(_EXACT_NUMBER).all() else pl.String()]
    )

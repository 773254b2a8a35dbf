"""From the evidence of all its cells to what a column holds, or to a refusal."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice, pairwise

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.figures import counted, listed
from slopewise.sources import dates
from slopewise.sources.base import Role
from slopewise.sources.conversion import Conversion
from slopewise.sources.evidence import NUMBER_FORMS, Evidence, Seen, cleaned
from slopewise.sources.names import folded
from slopewise.sources.numerals import CLOCK_SIGN, UNITS
from slopewise.sources.options import Options
from slopewise.sources.parts import Part

_KEYS = {
    "number": (*NUMBER_FORMS, "number", "stored", "parsed .", "parsed ,"),
    "date": ("date", "instant"),
    "boolean": ("boolean", "logical"),
    "text": ("word", "category", "unusable"),
}
_MOST_NUMBERED_LEVELS = 12
_MOST_YEARS_AHEAD = 10
_DATED, _SERIALS = re.compile("(?i)dat[eu]|day|time|fecha"), (20_000, 55_000)  # 1954 to 2050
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
        dtypes = [_number_type(dtypes)]
    alone = len(dtypes) == 1 and dtypes[0] != pl.Object
    return Conversion("copy", dtypes[0] if alone else pl.String(), options)


def _number_type(dtypes: Sequence[pl.DataType]) -> pl.DataType:
    if all(dtype in (pl.Float32, pl.Float16) for dtype in dtypes):
        return pl.Float32()
    if all(dtype.is_integer() for dtype in dtypes):
        with suppress(pl.exceptions.PolarsError):
            frames = [pl.DataFrame(schema={"": dtype}) for dtype in dtypes]
            return (
                dtypes[0]
                if len(dtypes) == 1
                else pl.concat(frames, how="vertical_relaxed").dtypes[0]
            )
    return pl.Float64()


def _cell(seen: Seen) -> str:
    return f"{quoted(seen.value)} in row {seen.row:,}{seen.where}"


@dataclass
class Column:
    """Settles one column. Each part may have its own decimal mark and order of dates."""

    name: str
    role: Role
    options: Options
    found: Evidence  # in all parts
    parts: Sequence[tuple[Part, Evidence]]
    marks: Callable[[Part], set[str]]  # the decimal marks that other columns prove
    notes: list[str] = field(default_factory=list)  # each with {} for the column's name

    def conversions(self) -> list[Conversion]:
        self._check_readable()
        wants_numbers = self.role in (Role.NUMBER, Role.QUANTITY)
        if wants_numbers and all(self._codes(part) for part, _ in self.parts):
            return [self._scale(*pair) for pair in self.parts]
        kind = "text" if self._holds_labels() else main_kind(self.found)
        if kind == "text" and self.role is Role.NUMBER:
            self._refuse_strays("number")
        if kind != "text":
            try:
                self._refuse_strays(kind)
                settle = {"number": self._number, "date": self._date, "boolean": self._boolean}
                settled = [settle[kind](part, own) for part, own in self.parts]
            except InputError:
                if self.role is not Role.CATEGORY:
                    raise
                self.notes.clear()
            else:
                if not (kind == "number" and self._keeps_spellings(settled)):
                    return settled
                self.notes.clear()
        if self.role in (Role.ANY, Role.QUANTITY):
            self._doubt_measurements()
        dtype, merges = self._level_type(), self._merges()
        return [replace(self._as("text", dtype, *pair), merges=merges) for pair in self.parts]

    def _holds_labels(self) -> bool:
        """Whether cells that could be read as numbers or dates are meant as they are spelled."""
        count = self.found.count
        if self.role is Role.CATEGORY:
            # With too many to compare, the spellings that could collide are kept apart.
            padded = self.found.levels is None and count("padded")
            return bool(padded or count("long", "clock", "quarter"))
        recurs = len(self.found.levels or ()) < count("quarter")
        return self.role is Role.TEXT or (self.role is Role.ANY and recurs)

    def _keeps_spellings(self, settled: Sequence[Conversion]) -> bool:
        """Plots 1.1 and 1.10 are one number but two labels. 4.0 is only how programs write 4."""
        choice, levels = self.options.similar_levels, self.found.levels
        if self.role is not Role.CATEGORY or not levels or choice == "merge":
            return False
        first: dict[float, str] = {}
        for (part, own), conversion in zip(self.parts, settled, strict=True):
            spellings = pl.Series(list(own.levels or ()), dtype=pl.String)
            for text, value in zip(spellings, conversion(spellings), strict=True):
                plain = re.sub("[.,]0$", "", text) if not part.typed else text
                plain = plain.replace(conversion.mark, ".")
                if value is None or (other := first.setdefault(value, plain)) == plain:
                    continue
                if choice == "keep" or all(part.typed for part, _ in self.parts):
                    return True
                raise self._refusal(
                    f"has both {quoted(other)} and {quoted(text)}, which are one number but two "
                    "labels. Give --similar-levels keep if they differ, or merge if they do not."
                )
        return False

    def _codes(self, part: Part) -> Mapping[str, str]:
        return part.codes(part.names.find(self.name) or self.name)

    def _scale(self, part: Part, own: Evidence) -> Conversion:
        """A code that stands off from 1, 2, 3 is likely "don't know", and no point of the scale."""
        codes, options = self._codes(part), self.options
        gaps = options.numbers(options.missing)
        scale = [
            (float(code), label) for label, code in codes.items() if label not in options.missing
        ]
        scale = sorted(point for point in scale if point[0] not in gaps)
        steps = [high - low for (low, _), (high, _) in pairwise(scale)]
        if steps.count(1) > len(steps) / 2 - 1 and 1 in steps and max(steps) > 1:
            wide = steps.index(max(steps))
            odd = scale[: wide + 1] if 2 * wide + 2 < len(scale) else scale[wide + 1 :]
            for code, label in odd:
                if code not in options.numbers(options.not_missing):
                    raise self._refusal(
                        f"has the code {code:g} for {quoted(label)}, apart from its scale. Give "
                        f"--missing {code:g} if it marks a gap, or else --not-missing {code:g}."
                    )
        ends = " to ".join(
            f"{code:g} for {quoted(label)}" for code, label in scale[:: len(steps) or 1]
        )
        self.notes.append(f"read the codes of {{}} as numbers, from {ends}")
        return replace(self._as("number", pl.Float64(), part, own), merges=codes)

    def _as(self, kind: str, dtype: pl.DataType, part: Part, own: Evidence) -> Conversion:
        untidy = bool(own.count("untidy", "blank"))
        return Conversion(kind, dtype, self.options, part.typed, untidy)  # type: ignore[arg-type]

    def _refusal(self, text: str) -> InputError:
        return InputError(f"Column {quoted(self.name)} {text}")

    def _check_readable(self) -> None:
        if self.found.count("unusable"):
            raise self._refusal(
                f"is of type {listed(self.found.dtypes)}. "
                "Give it one number, date or level in each row."
            )

    def _refuse_strays(self, kind: str) -> None:
        others = [key for other, keys in _KEYS.items() if other != kind for key in keys]
        if not (count := self.found.count(*others)):
            return
        stray = self.found.first(*others)
        if not stray.value:
            held = "categories" if self.found.count("category") else listed(self.found.dtypes)
            raise self._refusal(
                f"holds {held}{stray.where}, where {_PLURALS[kind]} are needed. "
                "Convert it, or use it as a factor."
            )
        if not self.found.count(*_KEYS[kind]):
            raise self._refusal(
                f"holds text, such as {_cell(stray)}, where numbers are needed. "
                "Use it as a factor, or correct its cells."
            )
        more = f" ({counted(count, 'such cell')} in all)" if count > 1 else ""
        mends = ["Correct the cell", f"give --missing {quoted(stray.value)} if it marks a gap"]
        if kind == "date":
            mends.append("give the dates' spelling with --date-format")
        if self.role is not Role.NUMBER:
            mends.append(self._as_factor())
        raise self._refusal(
            f"holds {_PLURALS[kind]}, but also {_cell(stray)}{more}. {', or '.join(mends)}."
        )

    def _doubt_measurements(self) -> None:
        """Values such as "12 kg" or "9:30" are hardly meant as levels, unless a few recur."""
        levels = self.found.levels or {}
        if self.found.count("quarter"):
            self.notes.append("read the quarters in {} as levels, since they recur")
        if len(levels) < 2 or self.found.count("category") or not self.found.count("word"):
            return
        shapes = {re.sub(r"-?[\d.,:]*\d", "0", level) for level in islice(levels, 100)}
        in_units = all(re.fullmatch(rf"0(?: ?(?:{UNITS}))?", shape[:40]) for shape in shapes)
        if not (in_units or (len(shapes) == 1 and re.fullmatch(r"\W*0\D*", min(shapes)))):
            return
        example, rows = self.found.first("word"), sum(levels.values())
        if len(levels) > _MOST_NUMBERED_LEVELS or (in_units and 2 * len(levels) > rows + 1):
            raise self._refusal(
                f"holds {len(levels):,} values such as {_cell(example)}. "
                f"Write them as plain numbers, or {self._as_factor()}."
            )
        self.notes.append(
            f"read {{}} as levels, not numbers, since it holds {quoted(example.value)}"
        )

    def _as_factor(self) -> str:
        name = self.name if self.name.isidentifier() else f"`{self.name}`"
        return f"write factor({quoted(name)[1:-1]}) if the values are categories"

    def _boolean(self, part: Part, own: Evidence) -> Conversion:
        return self._as("boolean", pl.Boolean(), part, own)

    def _number(self, part: Part, own: Evidence) -> Conversion:
        dtypes = self.found.dtypes
        if any(dtype in (pl.Duration, pl.Time) for dtype in dtypes):
            self.notes.append("counted {} in days")
        low, high = self.found.ends or (0, 0)
        if _DATED.search(self.name) and _SERIALS[0] < low <= high < _SERIALS[1]:
            self.notes.append("read {} as numbers, though they look like a spreadsheet's dates")
        if not self.found.count(*NUMBER_FORMS):
            if own.count("parsed ,") and not self.options.decimal:
                self.notes.append("read decimal commas")
            return self._as("number", _number_type(dtypes) if dtypes else pl.Float64(), part, own)
        self._check_signs()
        mark = self._mark(part, own)
        if part.typed and own.count(*NUMBER_FORMS):
            self.notes.append("read the text in {} as numbers")
        if own.count("bracketed"):
            if not self.found.count("unbracketed", "stored", "number", "parsed .", "parsed ,"):
                raise self._refusal(
                    f"has only cells such as {_cell(own.seen['bracketed'])}, which could be labels "
                    "or negative numbers. Use it as a factor, or put the minus signs in front."
                )
            self.notes.append("read (1) or 1- as -1 in {}")
        if not self.options.decimal and mark == "," and own.count("comma", "grouped", "dotted"):
            self.notes.append("read decimal commas")
        if not self.options.decimal and own.count("grouped" if mark == "." else "dotted"):
            self.notes.append(f"read 1{',' if mark == '.' else '.'}234 as 1234 in {{}}")
        return replace(self._as("number", self._text_type(), part, own), mark=mark)

    def _text_type(self) -> pl.DataType:
        """Long whole numbers, such as nanoseconds, stay exact."""
        found = self.found
        if not found.count("long"):
            return pl.Float64()
        fractional = any(not dtype.is_integer() for dtype in found.dtypes)
        if not (fractional or found.count("inexact", "point", "comma", "dotted", "grouped")):
            return pl.Int64()
        if len(levels := found.levels or ()) > 1 and len({text[:10] for text in levels}) == 1:
            raise self._refusal(
                f"has numbers such as {_cell(found.seen['long'])}, which differ only past the "
                "digits that can be held. Subtract a constant from them."
            )
        return pl.Float64()

    def _check_signs(self) -> None:
        signs = [key for key in self.found.seen if key.startswith("sign ")]
        if not signs:
            return
        if unlike := [key for key in (*signs[1:], "unsigned") if key in self.found.seen]:
            raise self._refusal(
                f"has {_cell(self.found.seen[signs[0]])} but {_cell(self.found.seen[unlike[0]])}, "
                "which may be in other units. Give every cell the same sign, or none."
            )
        if signs == ["sign %"] and self.found.count("number", "stored"):
            raise self._refusal(
                f"has {_cell(self.found.seen[signs[0]])} as text among stored numbers, where 5% "
                "is 0.05. Store every cell as a number."
            )
        sign = signs[0].removeprefix("sign ")
        self.notes.append(
            "counted {} in days" if sign == CLOCK_SIGN else f"read 5{sign} as 5 in {{}}"
        )

    def _mark(self, part: Part, own: Evidence) -> str:
        if given := self.options.decimal:
            if wrong := own.seen.get("comma" if given == "." else "point"):
                raise self._refusal(
                    f"has {_cell(wrong)}, which is no number with --decimal {quoted(given)}. "
                    "Correct the cell or the flag."
                )
            return given
        if own.count("point") and own.count("comma"):
            raise self._refusal(
                f"has both {_cell(own.seen['point'])} and {_cell(own.seen['comma'])}. "
                "Write every cell with the same decimal mark."
            )
        if own.count("point", "comma") or not own.count("dotted", "grouped"):
            return "," if own.count("comma") else "."
        proven = self.marks(part) or proven_by(self.found)
        if not (own.count("dotted") and own.count("grouped")):
            # A stray list such as "1,2" in another column must not multiply this one by 1,000.
            if own.count("dotted") and (part.points or "." in proven):
                return "."
            if len(proven) == 1:
                return min(proven)
            if own.count("dotted") and not (part.semicolons or _may_be_thousands(own)):
                return "."
        doubt = own.first("grouped" if own.count("grouped") else "dotted")
        raise self._refusal(
            f"has {_cell(doubt)}, where the mark could be for decimals or for thousands. "
            "Say which mark is for decimals with --decimal . or --decimal ,"
        )

    def _date(self, part: Part, own: Evidence) -> Conversion:
        dtypes = self.found.dtypes
        if len(dtypes) == 1 and not self.found.count("date"):
            return self._as("date", dtypes[0], part, own)
        timed = self.found.count("timed") or any(dtype != pl.Date for dtype in dtypes)
        order = self._order(own)
        if own.count("ordered"):
            self.notes.append(f"read the dates in {{}} {dates.ORDERS[order]}")
        if own.count("short year") and not self.options.last_year:
            self._check_century(own.seen["short year"], *own.spans[order])
        if own.count("quarter"):
            self.notes.append("read the quarters in {} as their first days")
        if part.sheet and own.count("ordered") and own.count("fixed") > 1:
            self._check_half_converted(own)
        dtype = dates.INSTANT if timed else pl.Date()
        return replace(self._as("date", dtype, part, own), order=order)

    def _check_century(self, seen: Seen, first: datetime, last: datetime) -> None:
        """A date to come may be a plan. Far ahead, or beside the 1900s, it is as likely a birth."""
        year = datetime.now().year
        if last.year > (year if first.year < 2000 else year + _MOST_YEARS_AHEAD):
            raise self._refusal(
                f"has two-digit years, such as {_cell(seen)}, and {last:%y} could be {last.year} "
                f"or {last.year - 100}. Give the latest year that they can mean, as in "
                f"--last-year {year} for dates in the past."
            )
        if first.year < 2000:
            self.notes.append(f"read the years in {{}} as {first.year} to {last.year}")

    def _order(self, own: Evidence) -> str:
        orders = _orders(own)
        if not orders:
            raise self._refusal(
                f"has both {_cell(own.seen['not mdy'])} and {_cell(own.seen['not dmy'])}, which "
                "no one order of day and month fits. Correct the cell, or give --date-format."
            )
        if len(orders) > 1 and own.count("either") and len(_orders(self.found)) == 1:
            orders = _orders(self.found)
        if "ymd" in orders[1:]:
            # 24/01/15 is nearly always day first, unless that scatters the dates over more years.
            spans = {order: last - first for order, (first, last) in own.spans.items()}
            if spans and spans["ymd"] < spans[orders[0]]:
                raise self._ambiguous(own.seen["date"], orders[0], "ymd")
        if orders[:2] == ["dmy", "mdy"] and own.count("either"):
            raise self._ambiguous(own.seen["either"], "dmy", "mdy")
        return orders[0]

    def _ambiguous(self, seen: Seen, *orders: str) -> InputError:
        between = (re.findall("[-/. ]", seen.value) or "/")[0]
        year = "Y" if re.search("[0-9]{4}", seen.value.split(":")[0]) else "y"
        formats = [between.join(f"%{c}" for c in order.replace("y", year)) for order in orders]
        return self._refusal(
            f"has dates such as {_cell(seen)}, which read both "
            f"{listed([dates.ORDERS[order] for order in orders])}. Say which with "
            f"{listed([f'--date-format {quoted(text)}' for text in formats], word='or')}."
        )

    def _check_half_converted(self, own: Evidence) -> None:
        """A spreadsheet set to the other order converts the dates that it can, wrongly."""
        if not own.count("fixed past 12", "either"):
            raise self._refusal(
                f"has stored dates up to the 12th of a month and text for the rest, such as "
                f"{_cell(own.seen['ordered'])}. The spreadsheet may have swapped day and month. "
                "Check the stored dates, then give --date-format for the others."
            )

    def _level_type(self) -> pl.DataType:
        """An order of levels holds if every part declares one."""
        declared = [dtype for dtype in self.found.dtypes if isinstance(dtype, pl.Enum)]
        if self.role is Role.TEXT or not declared or declared != self.found.dtypes:
            return pl.String()
        if self.found.levels != {}:
            return pl.String()
        levels = cleaned(pl.concat([dtype.categories for dtype in declared]))
        return pl.Enum(levels.unique(maintain_order=True))

    def _merges(self) -> dict[str, str]:
        choice, levels = self.options.similar_levels, self.found.levels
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
            self.notes.append(f"merged {counted(len(merges), 'spelling')} of a level in {{}}")
            return merges
        if self.role is Role.TEXT:
            self.notes.append("kept apart similar levels in {}")
            return {}
        raise self._refusal(
            f"has the similar levels {quoted(usual)} ({counted(levels[usual], 'row')}) and "
            f"{quoted(rare)} ({counted(levels[rare], 'row')}). Give --similar-levels merge if "
            "they are one level, or --similar-levels keep if they differ."
        )


def _may_be_thousands(found: Evidence) -> bool:
    """2.652 beside 339: whoever wrote three decimals each time would have written 339.000."""
    beside = found.count("hundreds", "parsed .") or (
        found.count("tens") and found.count("dotted") > 2
    )
    return bool(beside and not found.count("thousands"))


def proven_by(found: Evidence) -> set[str]:
    return {mark for mark, form in ((".", "point"), (",", "comma")) if found.count(form)}


def _orders(found: Evidence) -> list[str]:
    return [order for order in dates.ORDERS if not found.count(f"not {order}")]


def _likeness(level: str) -> str:
    # Where files in two encodings were joined, Süd is also there as SÃ¼d.
    with suppress(UnicodeError):
        level = level.encode("cp1252").decode()
    return folded(level).replace("–", "-").rstrip(".,;:!?。 ") or level

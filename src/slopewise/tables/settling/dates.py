"""A column of dates: its order of day and month, and its century."""

import re
from dataclasses import replace
from datetime import datetime

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.tables import dates
from slopewise.tables.conversion import Conversion
from slopewise.tables.evidence import Evidence, Seen
from slopewise.tables.parts import Part
from slopewise.tables.settling.column import Column, cell

_MOST_YEARS_AHEAD = 10


def as_date(column: Column, part: Part, own: Evidence) -> Conversion:
    dtypes = column.found.dtypes
    if len(dtypes) == 1 and not column.found.count("date"):
        return column.conversion("date", dtypes[0], part, own)
    timed = column.found.count("timed") or any(dtype != pl.Date for dtype in dtypes)
    order = _order(column, own)
    if own.count("ordered"):
        column.notes.append(f"read the dates in {{}} {dates.ORDERS[order]}")
    if own.count("short year") and not column.options.last_year:
        _check_century(column, own.seen["short year"], *own.spans[order])
    if own.count("quarter"):
        column.notes.append("read the quarters in {} as their first days")
    if part.sheet and own.count("ordered") and own.count("fixed") > 1:
        _check_half_converted(column, own)
    dtype = dates.INSTANT if timed else pl.Date()
    return replace(column.conversion("date", dtype, part, own), order=order)


def _check_century(column: Column, seen: Seen, first: datetime, last: datetime) -> None:
    """A date to come may be a plan. Far ahead, or beside the 1900s, it is as likely a birth."""
    year = datetime.now().year
    if last.year > (year if first.year < 2000 else year + _MOST_YEARS_AHEAD):
        raise column.refusal(
            f"has two-digit years, such as {cell(seen)}, and {last:%y} could be {last.year} "
            f"or {last.year - 100}. Give the latest year that they can mean, as in "
            f"--last-year {year} for dates in the past."
        )
    if first.year < 2000:
        column.notes.append(f"read the years in {{}} as {first.year} to {last.year}")


def _order(column: Column, own: Evidence) -> str:
    orders = _orders(own)
    if not orders:
        raise column.refusal(
            f"has both {cell(own.seen['not mdy'])} and {cell(own.seen['not dmy'])}, which "
            "no one order of day and month fits. Correct the cell, or give --date-format."
        )
    if len(orders) > 1 and own.count("either") and len(_orders(column.found)) == 1:
        orders = _orders(column.found)
    if "ymd" in orders[1:]:
        # 24/01/15 is nearly always day first, unless that scatters the dates over more years.
        spans = {order: last - first for order, (first, last) in own.spans.items()}
        if spans and spans["ymd"] < spans[orders[0]]:
            raise _ambiguous(column, own.seen["date"], orders[0], "ymd")
    if orders[:2] == ["dmy", "mdy"] and own.count("either"):
        raise _ambiguous(column, own.seen["either"], "dmy", "mdy")
    return orders[0]


def _ambiguous(column: Column, seen: Seen, *orders: str) -> InputError:
    between = (re.findall("[-/. ]", seen.value) or "/")[0]
    year = "Y" if re.search("[0-9]{4}", seen.value.split(":")[0]) else "y"
    formats = [between.join(f"%{c}" for c in order.replace("y", year)) for order in orders]
    return column.refusal(
        f"has dates such as {cell(seen)}, which read both "
        f"{listed([dates.ORDERS[order] for order in orders])}. Say which with "
        f"{listed([f'--date-format {quoted(text)}' for text in formats], word='or')}."
    )


def _check_half_converted(column: Column, own: Evidence) -> None:
    """A spreadsheet set to the other order converts the dates that it can, wrongly."""
    if not own.count("fixed past 12", "either"):
        raise column.refusal(
            f"has stored dates up to the 12th of a month and text for the rest, such as "
            f"{cell(own.seen['ordered'])}. The spreadsheet may have swapped day and month. "
            "Check the stored dates, then give --date-format for the others."
        )


def _orders(found: Evidence) -> list[str]:
    return [order for order in dates.ORDERS if not found.count(f"not {order}")]

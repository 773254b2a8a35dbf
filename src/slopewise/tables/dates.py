"""Dates in any usual spelling, read in each order of day, month and year that they allow."""

import re
from dataclasses import replace
from functools import cache
from typing import TypeVar

import polars as pl

from slopewise.tables.options import Options

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
INSTANT = pl.Datetime("us")
LAST_YEAR = 2049  # that two digits mean, unless --last-year says otherwise

Years = TypeVar("Years", pl.Series, pl.Expr)

_QUARTERS = {"q1": "-01", "q2": "-04", "q3": "-07", "q4": "-10"}
_LANGUAGES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
)
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?)?$"
_FIELD = "[0-9]{1,4}|[a-zäéû]{3,10}"
_BETWEEN = "(?:st|nd|rd|th)?(?: de | of |[-/年月]|[.,]-? ?| )"
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"(?P<a>{_FIELD}){_BETWEEN}(?P<b>{_FIELD})(?:{_BETWEEN}(?P<c>[0-9]{{1,4}})[.日]?)?"
    r"(?:(?:t|,? +| at |:)(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9](?:[.,][0-9]+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<east>[-+])(?P<hours>[01][0-9]):?(?P<minutes>[0-5][0-9])?)?)?$"
)


@cache
def months() -> dict[str, int]:
    named = [(name, n) for names in _LANGUAGES for n, name in enumerate(names.split(), 1)]
    found = {name[:length]: n for name, n in named for length in (3, 4, None)}
    del found["jui"]
    return found


def order_of(date_format: str) -> str | None:
    letters = {"d": "d", "e": "d", "m": "m", "b": "m", "B": "m", "y": "y", "Y": "y"}
    order = "".join(letters.get(code, "") for code in re.findall("%-?(.)", date_format))
    return order if order in ORDERS else None


def formatted(text: pl.Series, options: Options) -> pl.Series:
    instants = text.str.to_datetime(options.date_format, time_unit="us", strict=False)
    instants = instants.dt.replace_time_zone(None)
    if "%y" not in str(options.date_format):
        return instants
    year = instants.dt.year().cast(pl.Int64)
    moved = _in_century(year, options.last_year or LAST_YEAR) - year
    return instants.dt.offset_by(moved.cast(pl.String) + "y")


def _in_century(year: Years, last: int) -> Years:
    return last - (last - year) % 100


def readings(text: pl.Series, options: Options) -> pl.DataFrame:
    """A column of instants for each of ORDERS, null where a cell cannot be read in that order."""
    if date_format := options.date_format:
        given = formatted(text, options)
        # %Y takes "24" for a year of the first century.
        given = given.set(given.dt.year() < 100, None)
        if given.null_count() > text.null_count():
            usual = readings(text, replace(options, date_format=None))
            given = given.fill_null(usual[order_of(date_format) or "ymd"])
        return pl.DataFrame(dict.fromkeys(ORDERS, given))
    if (instants := standard(text)) is not None:
        return pl.DataFrame(dict.fromkeys(ORDERS, instants))
    spaced = text.str.to_lowercase().str.replace("^([0-9]{1,2})([a-z]{3})([0-9])", "$1 $2 $3")
    if spaced.str.contains("q[1-4]").any():
        either = r"^(?:([0-9]{4})[-/:. ]?(q[1-4])|(q[1-4])[-/ ]?([0-9]{4}))$"
        spaced = spaced.str.replace(either, "${1}${4}${2}${3}").str.replace_many(_QUARTERS)
    if not spaced.str.contains(_DATE).any():
        return pl.DataFrame(schema=dict.fromkeys(ORDERS, INSTANT)).clear(len(text))
    fields = spaced.str.extract_groups(_DATE).struct.unnest()
    fields = fields.with_columns(
        *(part for order in ORDERS for part in _parts(order)), time=_time()
    )
    return fields.select(_instant(order, options.last_year or LAST_YEAR) for order in ORDERS)


def standard(text: pl.Series) -> pl.Series | None:
    """The instants, if every cell is a date in the one ISO form, which is quick to read."""
    cells = text.drop_nulls()
    if cells.is_empty() or not re.match(_ISO, cells[0]) or not cells.str.contains(_ISO).all():
        return None
    form = f"%Y-%m-%d{cells[0][10]}%H:%M:%S%.f" if cells[0][10:] else "%Y-%m-%d"
    instants = text.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return instants if instants.count() == len(cells) else None


@cache
def _parts(order: str) -> list[pl.Expr]:
    """Which field is the year, the month and the day. A cell's own layout may overrule `order`."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    first = pl.lit("1")
    usual = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}[order]
    layouts = [
        (c.is_null() & _has(a, "[12][0-9]{3}") & _has(b, "..+"), (a, b, first)),
        (c.is_null() & _has(b, "[12][0-9]{3}") & _has(a, "..+"), (b, a, first)),
        (_has(a, "[0-9]{4}"), (a, b, c)),
        (_has(a, "[^0-9]+"), (c, a, b)),
        (_has(b, "[^0-9]+") & pl.lit(order == "mdy"), (c, b, a)),
    ]

    def part(at: int) -> pl.Expr:
        found = (pl.when(test).then(parts[at].fill_null("")) for test, parts in layouts)
        return pl.coalesce(*found, usual[at])

    return [part(at).alias(order + unit) for at, unit in enumerate("ymd")]


@cache
def _instant(order: str, last_year: int) -> pl.Expr:
    year, month, day = (pl.col(order + unit) for unit in "ymd")
    full = _in_century(year.cast(pl.Int64, strict=False), last_year).cast(pl.String)
    year = pl.when(_has(year, "..")).then(full).when(_has(year, "[12]...")).then(year)
    month = month.replace({name: str(number) for name, number in months().items()})
    spelled = pl.concat_str(year, month, day, separator="-")
    midnight = spelled.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    return (midnight + pl.col("time")).alias(order)


def _has(field: pl.Expr, pattern: str) -> pl.Expr:
    return field.str.contains(f"^{pattern}$")


@cache
def _time() -> pl.Expr:
    """Since midnight, in UTC where an offset is given."""
    hour, minute, second, hours, minutes = (
        pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    offset = (60 * hours + minutes) * pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    seconds = 60 * (60 * hour + minute - offset) + second
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))

"""Numbers as people write them: 1.203,25 €, (40), −3, 12 %."""

import re
from collections.abc import Iterable

import polars as pl

_ERRORS = "N/A NV DIV/0! VALUE! REF! NAME? NUM! NULL! SPILL! CALC! ERROR! WERT! BEZUG! ZAHL!"
SPREADSHEET_ERRORS = [f"#{error}" for error in _ERRORS.split()]

# In lower case. These are gaps among numbers, and levels among words.
GAPS = ["na", "nan", "-nan", "n/a", "n.a.", "<na>", "nat", "null", "\\n", "."]
GAPS += ["-", "--", "–", "—", "−", *(error.lower() for error in SPREADSHEET_ERRORS)]

_PLAIN = dict(zip("−–‐‑－＋．％’０１２３４５６７８９", "-----+.%'0123456789", strict=True))
_SIGN = r"[%‰]|(?:US|AU|CA|NZ|HK|[ACRS])?[$¢-¥₠-⃀]|EUR|USD|GBP|CHF|JPY|SEK|NOK|DKK|kr\.?|zł|Kč"
_SIGNED = rf"^([-+(]? ?)(?:{_SIGN}) ?| ?(?:{_SIGN})(\)?)$"
_AS_TEXT = r"""^="(.*)"$|^'([^']*)'?$"""  # how exports keep a spreadsheet from converting a cell
_FORTRAN = r"(\.[0-9]+)[dD]([-+][0-9]+)$"
_UNIT = (
    r"(?:[kMGcdmµμunp]?(?:m|g|s|[lL]|mol|M|N|Pa|J|W|Wh|V|A|Ah|Hz|Ω|S|B|bar|cal|eV|rad|IU|U|T|F)"
    r"|(?:sec|min|hr?|hour|d|day|week|wk|month|yr|year|inch|lb|ton|tonne|mile|unit|count)s?"
    r"|(?:kilo|centi|milli|micro)?(?:gram|metre|meter|litre|liter|second|volt|watt|ohm)s?"
    r"|minutes|dollars|euros|pounds|inches|feet|degrees|percent|ft|in|oz|mi|ha|t|gal|mph|mpg|rpm"
    r"|hp|psi|ppm|ppb|mmHg|bpm|cc|atm|deg ?[CF]?|[°º] ?[CF]?|℃|K|C|a\.?u\.?|AU|USD|EUR|GBP|CHF"
    r"|k?[$€£¥%‰])(?:\^?-?[1-3]|⁻?[¹²³])?"
)
UNITS = rf"{_UNIT}(?:(?: ?[/·*] ?| per | ){_UNIT}){{0,4}}"


def _grammar(decimal: str, thousands: str) -> str:
    lead = "[1-9][0-9]{0,2}"
    groups = [rf"{lead}(?:{mark}[0-9]{{3}})+" for mark in (thousands, "[ ']")]
    lakhs = ["[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] if thousands == "," else []
    whole = "|".join(["[0-9]+", *groups, *lakhs])
    return rf"^[-+]?(?:(?:{whole})(?:{decimal}[0-9]*)?|{decimal}[0-9]+)(?:[eE][-+]?[0-9]+)?$"


_GRAMMAR = {".": _grammar(r"\.", ","), ",": _grammar(",", r"\.")}
_CLOCK = r"^(-?)(?:([0-9]+) days? )?([0-9]+):([0-5][0-9]):([0-5][0-9](?:[.,][0-9]+)?)$"
CLOCK_SIGN = "h:mm:ss"
LONG = "-?[0-9]{15,}"  # as doubles, such whole numbers could run together
_INFINITY = r"^[-+]?(?i:inf|infinity)$"


def is_sign(text: str) -> bool:
    return re.fullmatch(_SIGN, text) is not None


def _bare(text: pl.Series) -> pl.Series:
    """Without a currency or percent sign, and with any minus in front."""
    if not text.str.contains("[^-+.,0-9eE]|-$").any():
        return text
    bare = text.str.replace_many(_PLAIN).str.replace(_AS_TEXT, "${1}${2}")
    bare = bare.str.replace(_SIGNED, "${1}${2}").str.replace(_FORTRAN, "${1}e${2}")
    return bare.str.replace(r"^\((.*)\)$|^(.*[0-9])-$|^- (.*)", "-${1}${2}${3}")


def forms(text: pl.Series) -> pl.DataFrame:
    """Each cell's sign and form, which is null if it is no number.

    "point" and "comma" prove that decimal mark. "dotted" (1.234) and "grouped" (1,234) read
    both ways, and "whole" reads the same either way.
    """
    point, comma = (pl.col("bare").str.contains(_GRAMMAR[mark]) for mark in ".,")
    clock = pl.col("text").str.contains(_CLOCK)
    form = (
        pl.when(point & comma & pl.col("bare").str.contains(".", literal=True))
        .then(pl.lit("dotted"))
        .when(point & comma & pl.col("bare").str.contains(",", literal=True))
        .then(pl.lit("grouped"))
        .when((point & comma) | pl.col("bare").str.contains(_INFINITY))
        .then(pl.lit("whole"))
        .when(point | comma)
        .then(pl.when(point).then(pl.lit("point")).otherwise(pl.lit("comma")))
        .when(clock)
        .then(pl.lit("clock"))
    )
    sign = pl.col("text").str.replace("％", "%", literal=True).str.extract(_SIGN, 0)
    sign = pl.when(clock).then(pl.lit(CLOCK_SIGN)).otherwise(sign)
    return pl.DataFrame({"text": text, "bare": _bare(text)}).select(form=form, sign=sign)


def numbers(text: pl.Series, mark: str, dtype: pl.DataType) -> pl.Series:
    """Null for what is no number. Times count in days."""
    changes = {",": ""} if mark == "." else {".": "", ",": "."}
    plain = _bare(text).str.replace_many({" ": "", "'": "", **changes})
    values = plain.cast(dtype, strict=False)
    if values.null_count() == text.null_count() or not text.str.contains(_CLOCK).any():
        return values
    minus, *fields = text.str.extract_groups(_CLOCK).struct.unnest()
    whole, hours, minutes, seconds = (f.str.replace(",", ".").cast(pl.Float64) for f in fields)
    days = whole.fill_null(0) + (3600 * hours + 60 * minutes + seconds) / 86_400
    return values.fill_null(days * (1 - 2 * minus.str.len_chars().cast(pl.Float64)))


def proven_marks(columns: Iterable[Iterable[str]]) -> set[str]:
    """The decimal marks that some column of numbers cannot be read without."""
    proven = set()
    for column in columns:
        cells = {" ".join(cell.strip(" $€£%()−").split()) for cell in column}
        cells = {cell for cell in cells if cell and cell.lower() not in GAPS}
        fitting = [mark for mark in ".," if all(re.match(_GRAMMAR[mark], c) for c in cells)]
        if len(fitting) == 1:
            proven.add(fitting[0])
    return proven

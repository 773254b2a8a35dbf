"""Documents as ASCII LaTeX that pdflatex compiles with its standard packages alone."""

import re
import unicodedata
from collections.abc import Sequence
from typing import assert_never

from slopewise.document import blocks as d
from slopewise.document.maths import BAR, HAT, SUBSCRIPTS, SUPERSCRIPTS
from slopewise.document.render.layout import (
    GAP,
    STATUS_WORDS,
    Column,
    table_parts,
    width,
    with_minus_signs,
)
from slopewise.document.render.tex import SIGNS, tex
from slopewise.errors import printable

# How many digits, each half an em wide, fit across the page.
TABLE_ROOM = 86
_MOST_SHRINKING = 1.2  # of a table that is to be read across, before it is split

PACKAGES = "amsmath,array,booktabs,graphicx,longtable"
_PREAMBLE = rf"""\documentclass[11pt]{{article}}
\usepackage[margin=25mm]{{geometry}}
\IfFileExists{{lmodern.sty}}{{\usepackage[T1]{{fontenc}}\usepackage{{lmodern}}}}{{}}
\usepackage{{{PACKAGES}}}
\setlength{{\parindent}}{{0pt}}
\setlength{{\parskip}}{{1.5ex}}
\raggedright
"""
_DEFINITIONS = rf"""% Needs \usepackage{{{PACKAGES}}}
% A line of working breaks between its pieces; a piece wider than the page is shrunk to fit.
\providecommand{{\working}}[1]{{\par{{\raggedright\leftskip=1.5em \hangindent=2em \lineskiplimit=1ex
  \lineskip=1.5ex \noindent #1\par}}\smallskip}}
\providecommand{{\piece}}[1]{{\sbox0{{$\displaystyle #1$}}%
  \ifdim\wd0>0.9\linewidth \resizebox{{0.9\linewidth}}{{!}}{{\usebox0}}\else\usebox0\fi}}"""

_MARKS = (
    {mark: rf"\ensuremath{{{{{sign.strip()}}}}}" for mark, sign in SIGNS.items()}
    | {mark: rf"\ensuremath{{{{}}_{{{SIGNS.get(low, low)}}}}}" for mark, low in SUBSCRIPTS.items()}
    | {mark: rf"\ensuremath{{{{}}^{{{SIGNS.get(up, up)}}}}}" for mark, up in SUPERSCRIPTS.items()}
    | {mark: "\\" + mark for mark in "#$%&_{}"}
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο\xa0\u202f‘’", "ABEZHIKMNOPTXo~~`'", strict=True))
    | {
        mark: rf"{{\{name}}}"
        for mark, name in zip(
            "\\^<>|ßæÆœŒøØłŁı£€°§©‰•¿¡",
            "textbackslash textasciicircum textless textgreater textbar ss ae AE oe OE o O l L i "  # noqa: SIM905
            "pounds texteuro textdegree S copyright textperthousand textbullet textquestiondown "
            "textexclamdown".split(),
            strict=True,
        )
    }
    | {"“": "``", "”": "''", "–": "--", "—": "---", "`": r"\`{}", '"': r"\texttt{\char34}"}
    # After \\ or \item, a bare bracket or star would be read as an option.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0326\u0327"
_ACCENTS = dict(zip(_COMBINING, "`'^~=u.\"rHvdcc", strict=True))


def write(document: d.Document) -> str:
    title = [d.Heading(document.title, 1)] if document.title else []
    return f"{_DEFINITIONS}\n\n{_stacked([*title, *document.blocks])}\n"


def enclose(fragment: str, title: str) -> str:
    return f"{_PREAMBLE}\\begin{{document}}\n{fragment}\\end{{document}}\n"


def escaped(text: str) -> str:
    """A character that pdflatex has no type for is written as its code, such as [U+4E2D]."""
    letters = re.findall(r".[\u0300-\u036f]*", unicodedata.normalize("NFC", printable(text)))
    written = "".join(map(_letter, letters))
    # TeX would join these pairs into a dash or a quotation mark.
    return written if "--" not in text and ",," not in text else re.sub("([-,])", r"\1{}", written)


def _letter(letter: str) -> str:
    if letter in _MARKS or letter.isascii():
        return _MARKS.get(letter, letter)
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if accents in ([BAR], [HAT]) and base in "xyβσμρ":
        accent = "bar" if accents == [BAR] else "hat"
        return rf"\ensuremath{{\{accent}{{{SIGNS.get(base, base)}}}}}"
    if accents and base.isalpha() and (base.isascii() or base in _MARKS):
        written = _MARKS.get(base, base)
        for accent in accents:
            if accent in _ACCENTS and base.isascii():
                written = f"\\{_ACCENTS[accent]}{{{written}}}"
        return written
    if (plain := unicodedata.normalize("NFKC", letter)) != letter:
        return escaped(plain.replace("\u2044", "/"))
    return "".join(rf"{{[}}U+{ord(mark):04X}{{]}}\allowbreak{{}}" for mark in letter)


def _stacked(blocks: Sequence[d.Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def _block(block: d.Block) -> str:
    match block:
        case d.Heading():
            return f"\\{'sub' * min(block.level - 1, 2)}section*{{{escaped(block.text)}}}"
        case d.Paragraph():
            return escaped(block.text)
        case d.Bullets():
            items = "".join(f"\\item {escaped(item)}\n" for item in block.items)
            return items and f"\\begin{{itemize}}\n{items}\\end{{itemize}}"
        case d.Table():
            room = TABLE_ROOM * (_MOST_SHRINKING if block.rules else 1)
            parts = [_table(block, each) for each in table_parts(block, int(room), _measure)]
            caption = block.caption and escaped(block.caption) + "\\par\\nopagebreak\n"
            return caption + "\n\n".join(parts)
        case d.Equation():
            return "\\working{" + "\n".join(map(escaped, block.pieces)) + "}"
        case d.Maths():
            pieces = (
                tex(piece, lambda text: rf"\text{{{escaped(text)}}}") for piece in block.pieces
            )
            return "\\working{\\piece{" + "}%\n  \\allowbreak\\piece{{}".join(pieces) + "}}"
        case d.Code():
            return "\n".join(
                rf"\working{{\ttfamily {escaped(line)}}}".replace(_MARKS["~"], r"\textasciitilde{}")
                for line in block.text.split("\n")
            )
        case d.Verdict():
            status = STATUS_WORDS[block.status]
            return rf"\textbf{{{status}: {escaped(block.title)}}}\quad {escaped(block.text)}"
        case d.Chart():
            return escaped(block.description)
        case d.Beside():
            return _stacked([inner for column in block.columns for inner in column])
    assert_never(block)


def _table(table: d.Table, columns: Sequence[Column]) -> str:
    layout = "".join(map(_column_type, columns))
    lines = zip(*(column.cells for column in columns), strict=True)
    header, *rows = (" & ".join(map(_cell, line)) + r" \\" for line in lines)
    for at, cells in enumerate(table.rows[1:]):
        rows[at] += "" if cells[0] else "*"  # no page breaks before a row that continues it
    if table.totals:
        rows.insert(-1, r"\midrule")
    for at in sorted(table.rules, reverse=True):
        rows.insert(at, r"\midrule")
    # Only a long table may break across pages. One in parts stays whole if it can.
    long = len(rows) > (48 if table.rules else 15)
    kind = "longtable" if long else "tabular"
    opening = rf"\begin{{{kind}}}{'[l]' if long else ''}{{{layout}}}"
    wide = sum(column.width + GAP for column in columns) - GAP
    size = "small" if wide <= TABLE_ROOM else "scriptsize"
    start = rf"{{\{size}\setlength{{\tabcolsep}}{{0.5em}}", opening
    head = rf"\toprule {header} \midrule" + (r"\endhead" if long else "")
    return "\n".join([*start, head, *rows, r"\bottomrule", rf"\end{{{kind}}}\par}}\smallskip"])


def _measure(text: str) -> int:
    """About how many digits wide `text` is: capitals are wider, and codes wider still."""
    return width(text) + sum(map(str.isupper, text)) // 2 + 9 * escaped(text).count("U+")


def _cell(text: str) -> str:
    return escaped(with_minus_signs(text))


def _column_type(column: Column) -> str:
    if not column.wraps:
        return column.align
    ragged = {"l": "raggedright", "c": "centering", "r": "raggedleft"}[column.align]
    return rf">{{\{ragged}\arraybackslash}}p{{{column.width / 2}em}}"

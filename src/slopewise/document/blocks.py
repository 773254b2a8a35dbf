"""A result as data: headings, prose, tables, maths and charts, for any renderer to write out.

Every `str` here is plain text and is escaped by the renderer, so users' text stays text.
Signs such as x̄, b₁, R², Σ and ≤ may stand in any text: every format can write them.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

from slopewise.document.maths import Math


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """`align` has a letter for each column: l, c or r. By default all but the first are right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str = ""
    caption: str = ""
    totals: Sequence[str] = ()  # a last row, under a rule
    glued: Container[int] = ()  # columns that a narrow page must not part from the one before
    rules: Sequence[int] = ()  # the rows that start a new part

    def without(self, columns: Container[int]) -> Self:
        kept = [at for at in range(len(self.header)) if at not in columns]
        header, totals, *rows = (
            [row[at] for at in kept if row] for row in [self.header, self.totals, *self.rows]
        )
        align = "".join(self.align[at] for at in kept if self.align)
        return replace(self, header=header, rows=rows, align=align, totals=totals)


@dataclass(frozen=True)
class Equation:
    """A long plain-text equation, which may break only between its pieces."""

    pieces: Sequence[str]


@dataclass(frozen=True)
class Maths:
    """A typeset line, which may break between its pieces: a left side, then "= ...", "= ..."."""

    pieces: Sequence[Math]


@dataclass(frozen=True)
class Code:
    """A command to paste: never wrapped in a terminal."""

    text: str


@dataclass(frozen=True)
class Verdict:
    """A statement under a status, which is shown in words and never by colour alone."""

    status: Literal["ok", "problem", "unclear", "skipped"]
    title: str
    text: str


@dataclass(frozen=True)
class Chart:
    """Inline SVG that we drew. Formats without pictures show the description."""

    svg: str
    description: str


@dataclass(frozen=True)
class Beside:
    """Blocks side by side where the page is wide enough, otherwise one after another."""

    columns: Sequence[Sequence["Block"]]


Block: TypeAlias = (
    Heading | Paragraph | Bullets | Table | Equation | Maths | Code | Verdict | Chart | Beside
)


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]

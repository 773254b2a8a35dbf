"""The evidence on one column, as each way of settling it sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.tables.base import Role
from slopewise.tables.conversion import Conversion
from slopewise.tables.evidence import Evidence, Seen
from slopewise.tables.options import Options
from slopewise.tables.parts import Part


def cell(seen: Seen) -> str:
    return f"{quoted(seen.value)} in row {seen.row:,}{seen.where}"


@dataclass
class Column:
    """Each part may have its own decimal mark and order of dates."""

    name: str
    role: Role
    options: Options
    found: Evidence  # in all parts
    parts: Sequence[tuple[Part, Evidence]]
    marks: Callable[[Part], set[str]]  # the decimal marks that other columns prove
    notes: list[str] = field(default_factory=list)  # each with {} for the column's name

    def conversion(self, kind: str, dtype: pl.DataType, part: Part, own: Evidence) -> Conversion:
        untidy = bool(own.count("untidy", "blank"))
        return Conversion(kind, dtype, self.options, part.typed, untidy)  # type: ignore[arg-type]

    def refusal(self, text: str) -> InputError:
        return InputError(f"Column {quoted(self.name)} {text}")

    def as_factor(self) -> str:
        name = self.name if self.name.isidentifier() else f"`{self.name}`"
        return f"write factor({quoted(name)[1:-1]}) if the values are categories"

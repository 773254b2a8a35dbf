"""Stata and SPSS files, with their value labels."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.tables.conversion import as_rows, spelled
from slopewise.tables.frames import InMemory, series
from slopewise.tables.names import Names
from slopewise.tables.parts import Row, reading
from slopewise.tables.storage import File

MOST_CELLS = 200_000_000


class Labelled(InMemory):
    in_memory = False

    def __init__(self, file: File, stata: bool, encoding: str | None) -> None:
        super().__init__()
        try:
            import pyreadstat
        except ImportError:
            raise InputError(
                f'{file.label} needs pyreadstat. Install the extra: pip install ".[stata-spss]"'
            ) from None
        self._file, self.label, self._encoding = file, file.label, encoding
        self._reader = pyreadstat.read_dta if stata else pyreadstat.read_sav
        self._about = self._read(metadataonly=True)[1]
        self.names, self._notes = Names(self._about.column_names), list[str]()
        self.notes, self._codes = self._notes, dict[str, dict[str, str]]()
        if (self._about.number_rows or 0) * len(self.names.places) > MOST_CELLS:
            raise InputError(f"{file.label} has over {MOST_CELLS:,} cells. Save it as CSV.")
        self.height = len(self.column(self._about.column_names[0])) if self.names.places else 0

    def _read(self, **choice: Any) -> Any:
        self._file.check()
        with reading(self.label):
            path = str(self._file.path)
            return self._reader(path, encoding=self._encoding, output_format="dict", **choice)

    def rows(self, start: int, stop: int, height: int) -> list[Row]:
        cells = self._read(
            row_offset=start, row_limit=stop - start, disable_datetime_conversion=True
        )
        labels = self._about.variable_value_labels
        return as_rows([labels.get(n, {}).get(v, v) for v in cells[0][n]] for n in cells[0])

    def codes(self, name: str) -> Mapping[str, str]:
        self.column(name)
        return self._codes.get(name, {})

    def convert(self, place: int) -> pl.Series:
        name = self._about.column_names[place]
        # SPSS stores times as seconds. Converted to times of day, they would wrap at 24 hours.
        timed = re.match("[DM]?TIME", self._about.original_variable_types[name] or "") is not None
        values = series(self._read(usecols=[name], disable_datetime_conversion=timed)[0][name])
        if timed:
            return (values.cast(pl.Float64) * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
        if self._about.readstat_variable_types[name] == "float" and values.dtype == pl.Float64:
            values = values.cast(pl.Float32)
        if not (labels := self._about.variable_value_labels.get(name)):
            return values
        # Stata's codes for kinds of missing value are letters.
        codes = sorted(c for c in labels if isinstance(c, str) == (values.dtype == pl.String))
        text, spellings = spelled(values), spelled(series(codes))
        present = {*text.unique()}
        named = {c: labels[code] for c, code in zip(spellings, codes, strict=True) if c in present}
        uses = Counter(labels[code] for code in codes)
        named = {c: f"{label} ({c})" if uses[label] > 1 else label for c, label in named.items()}
        if present <= {*named, "", None}:
            if values.dtype.is_numeric():
                self._codes[name] = {label: code for code, label in named.items()}
            levels = pl.Enum(list(dict.fromkeys(named.values())))
            return text.replace_strict(named, default=None, return_dtype=pl.String).cast(levels)
        if used := list(named):
            self._notes.append(
                f"read the codes of {quoted(name)}, since only some have labels, such as "
                f"{used[-1]} for {quoted(named[used[-1]])}"
            )
        return values

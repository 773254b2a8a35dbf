"""Stata and SPSS files, with their value labels."""

from typing import Any

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.sources.conversion import spelled
from slopewise.sources.frames import InMemory, series
from slopewise.sources.names import Names
from slopewise.sources.parts import reading
from slopewise.sources.storage import File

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
        self.notes = self._notes
        if (self._about.number_rows or 0) * len(self.names.places) > MOST_CELLS:
            raise InputError(f"{file.label} has over {MOST_CELLS:,} cells. Save it as CSV.")
        self.height = len(self.column(self._about.column_names[0])) if self.names.places else 0

    def _read(self, **choice: Any) -> Any:
        self._file.check()
        with reading(self.label):
            path = str(self._file.path)
            return self._reader(path, encoding=self._encoding, output_format="dict", **choice)

    def convert(self, place: int) -> pl.Series:
        name = self._about.column_names[place]
        values = series(self._read(usecols=[name])[0][name])
        if self._about.readstat_variable_types[name] == "float" and values.dtype == pl.Float64:
            values = values.cast(pl.Float32)
        if not (labels := self._about.variable_value_labels.get(name)):
            return values
        # Stata's codes for kinds of missing value are letters.
        codes = sorted(c for c in labels if isinstance(c, str) == (values.dtype == pl.String))
        named = dict(zip(spelled(series(codes)), (labels[code] for code in codes), strict=True))
        text = spelled(values)
        if text.is_in([*named, ""]).all():
            levels = pl.Enum(list(dict.fromkeys(named.values())))
            return text.replace_strict(named, default=None, return_dtype=pl.String).cast(levels)
        if used := [code for code in named if code in text]:
            self._notes.append(
                f"read the codes of {quoted(name)}, since only some have labels, such as "
                f"{used[-1]} for {quoted(named[used[-1]])}"
            )
        return values

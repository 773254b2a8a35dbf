"""From measured responses back to x, with a fitted calibration curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from slopewise.calibration.estimates import Calibrator, recoveries
from slopewise.calibration.readings import readings_of, select_readings
from slopewise.calibration.words import calibration_document, curve_facts, limits_definition
from slopewise.document.blocks import Document
from slopewise.document.shown import Reported, reported
from slopewise.engine.choice import run_on
from slopewise.engine.copying import write_beside
from slopewise.engine.fold import read_whole
from slopewise.engine.summaries.base import Sums
from slopewise.errors import InputError, announce, quoted
from slopewise.files import PathLike, check_page
from slopewise.fitting.model import Model
from slopewise.fitting.parametric import parametric_for
from slopewise.fitting.residuals import Residuals
from slopewise.options import check_level, whole
from slopewise.tables.base import ReadOptions, Table
from slopewise.tables.opening import Data, open_new_rows, open_table
from slopewise.tables.writing import check_writable

MOST_STANDARDS = 100_000  # of a fit's own rows, for which recovery is worked out unasked
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Reported):
    """`rows` has one row for each reading, and `recovery` one for each value of the standards."""

    rows: pl.DataFrame
    _standards: pl.DataFrame | None
    _calibrator: Calibrator
    inputs: Sequence[Path]

    @cached_property
    def recovery(self) -> pl.DataFrame | None:
        """None if the standards' rows are not at hand."""
        levels = None if self._standards is None else recoveries(self._standards)
        return levels if levels is not None and levels.height else None

    @property
    def curves(self) -> list[dict[str, Any]]:
        """Each curve's factor levels, its limits, and its flaw if it cannot be read backwards."""
        return [curve_facts(*pair) for pair in self._calibrator.curves]

    @property
    def detection_limit(self) -> float | None:
        """None if it is undefined, or if there are several `curves`."""
        return self._limit("detection_limit")

    @property
    def quantification_limit(self) -> float | None:
        """As `detection_limit`."""
        return self._limit("quantification_limit")

    def _limit(self, name: str) -> float | None:
        curves = self.curves
        limit: float | None = curves[0][name] if len(curves) == 1 else None
        return limit

    def document(self) -> Document:
        return calibration_document(self._calibrator, self.rows, self.recovery)

    def page(self) -> Document:
        from slopewise.calibration.charts import calibration_charts

        charts = calibration_charts(self._calibrator, self.rows, self._standards)
        return calibration_document(self._calibrator, self.rows, self.recovery, *charts)

    def overview(self) -> dict[str, Any]:
        """All of `to_dict` but the rows."""
        calibrator = self._calibrator
        return {
            "formula": calibrator.design.formula.text,
            "x": calibrator.name,
            "level": calibrator.level,
            "range": list(calibrator.standards),
            "detection_limit": self.detection_limit,
            "quantification_limit": self.quantification_limit,
            "limits_definition": limits_definition(calibrator),
            "curves": self.curves,
            "recovery": None if self.recovery is None else self.recovery.to_dicts(),
        }

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {**self.overview(), "rows": self.rows.to_dicts()}


def calibrate(
    model: Model,
    inputs: Sequence[Path],
    data: Data,
    *,
    sample: str | None = None,
    replicates: int = 1,
    standards: Data = None,
    level: float | None = None,
    out: PathLike | None = None,
    report: PathLike | None = None,
    **reading: Unpack[ReadOptions],
) -> Calibration:
    level = model.kind.level if level is None else check_level(level)
    calibrator = Calibrator.of(parametric_for("Calibration", model), level)
    replicates = whole(replicates, "--replicates", 1, 10**9)
    table = open_new_rows(data, **reading)
    known = None if standards is None else open_table(standards, **reading)
    inputs = [*inputs, *table.paths, *(known.paths if known else ())]
    if out is not None:
        check_writable(out, inputs)
    check_page(report, inputs)
    sample = None if sample is None else table.resolve(sample)
    frame, samples = _read(calibrator, table, sample, needs_known=False)
    rows = _rows(calibrator, frame, samples, replicates)
    recovered: pl.DataFrame | None
    if known is not None:
        recovered = _rows(calibrator, _read(calibrator, known, None, needs_known=True)[0])
    elif "known" in rows and rows["known"].count():
        recovered = rows if samples is None else _rows(calibrator, frame)
    else:
        recovered = _own_standards(calibrator)
    if out is not None:
        # The table's own columns already hold these.
        results = rows.drop("sample", "known", "curve", strict=False)
        write_beside(out, table, run_on(), [results], inputs)
    return reported(Calibration(rows, recovered, calibrator, inputs), report)


def _read(
    calibrator: Calibrator, table: Table, sample: str | None, needs_known: bool
) -> tuple[pl.DataFrame, pl.Series | None]:
    """The columns under the model's names, and the samples' names."""
    design, run, x = calibrator.design, run_on(), calibrator.name
    known = needs_known or table.find(x) is not None
    try:
        source, names = select_readings(design, table, run, sample, known)
    except InputError:
        if needs_known or not known:
            raise
        # Where x is what is wanted, its column may well hold "?" or "unknown".
        source, names = select_readings(design, table, run, sample, False)
        announce([f"{quoted(x)} holds words, so it is not taken as known values (see --missing)"])
    announce(source.notes)
    cells = read_whole(source, run)
    frame = pl.DataFrame([cells[theirs].alias(ours) for ours, theirs in names.items()])
    return frame, None if sample is None else cells[sample]


def _rows(
    calibrator: Calibrator, frame: pl.DataFrame, samples: pl.Series | None = None, each: int = 1
) -> pl.DataFrame:
    # Replicates may lie anywhere in the table, but lone readings can go a piece at a time.
    in_pieces = samples is None and frame.height > _ROWS_AT_ONCE
    return pl.concat(
        calibrator.rows(readings_of(calibrator.design, piece, calibrator.standards, samples), each)
        for piece in (frame.iter_slices(_ROWS_AT_ONCE) if in_pieces else [frame])
    )


def _own_standards(calibrator: Calibrator) -> pl.DataFrame | None:
    """None for a saved model, which holds no rows."""
    model = calibrator.model
    if model.training is None or model.n > MOST_STANDARDS:
        return None
    return _rows(calibrator, pl.concat(model.fold(_held, "Reading the standards").total))


def _held(rows: Residuals) -> Sums:
    return Sums([rows.observations.batch.frame])

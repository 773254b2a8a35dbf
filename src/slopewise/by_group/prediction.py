"""Each new row, predicted by its own group's model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from slopewise.by_group.models import GroupModels
from slopewise.engine.fold import each_partition
from slopewise.engine.summaries.base import Batch
from slopewise.errors import quoted
from slopewise.fitting.model import Model
from slopewise.fitting.new_rows import new_source
from slopewise.fitting.prediction import Predictions, predicted_rows
from slopewise.formula.cells import gaps_of, level_names
from slopewise.numeric.double_double import Integers
from slopewise.tables.base import Role, Run, Table

_FIRST, _LAST = ("prediction", "class"), ("fitted", "extrapolated", "note")


@dataclass(frozen=True)
class GroupPredictions(Predictions):
    """Its `model` is one group's, which speaks for the columns of them all."""

    models: GroupModels

    def __iter__(self) -> Iterator[pl.DataFrame]:
        none = Batch(pl.DataFrame(schema=self.source.schema), range(1, 1))
        task = partial(_predicted, self.models, self.level, _blank(self.models, self.level, none))
        return each_partition(self.source, task, self.run, "Predicting")


def group_predictions(models: GroupModels, table: Table, run: Run, level: float) -> Predictions:
    """The `models` are standalone."""
    role = Role.TEXT if models.is_text else Role.CATEGORY
    source = new_source(models.first.design, table, run, {models.by: role})
    speakers = [*models.single.values()]
    if models.together is not None:
        speakers.insert(0, models.together.model(int(np.argmax(models.settled))))
    speaker = max(speakers, key=partial(_says, level))
    return GroupPredictions(table, source, run, speaker, level, models)


def _says(level: float, model: Model) -> tuple[bool, int]:
    return model.predicts_classes, len("".join(model.prediction_guide(level)))


def _blank(models: GroupModels, level: float, none: Batch) -> pl.DataFrame:
    """No rows, and every column that any group gives."""
    parts = [predicted_rows(model, level, none) for model in models.single.values()]
    if models.together is not None:
        parts.insert(0, models.together.predicted(level, none, np.zeros(0, np.intp)))
    blank = pl.concat(parts, how="diagonal_relaxed")
    if blank["prediction"].dtype == pl.String:
        blank = blank.drop("class", strict=False)
    ranks = {name: (name in _LAST) - (name in _FIRST) for name in blank.columns}
    return pl.DataFrame([blank[name] for name in sorted(ranks, key=ranks.__getitem__)])


def _predicted(
    models: GroupModels, level: float, blank: pl.DataFrame, batch: Batch
) -> pl.DataFrame:
    codes = models.groups.codes(batch.frame)
    has_model = np.isin(codes, [*models.single])
    is_settled = np.append(models.settled, False)[codes]
    places = [np.flatnonzero(~has_model & ~is_settled)]
    notes = _why_not(models, batch.take(places[0]), codes[places[0]])
    parts = [pl.DataFrame({"note": pl.Series(notes, dtype=pl.String)})]
    if models.together is not None:
        places.append(own := np.flatnonzero(is_settled))
        parts.append(models.together.predicted(level, batch.take(own), codes[own]))
    rest = np.flatnonzero(has_model)
    rest = rest[np.argsort(codes[rest], kind="stable")]
    present, starts = np.unique(codes[rest], return_index=True)
    for code, own in zip(present.tolist(), np.split(rest, starts)[1:], strict=True):
        part = predicted_rows(models.single[code], level, batch.take(own))
        places.append(own)
        parts.append(_as_classes(part) if blank["prediction"].dtype == pl.String else part)
    return pl.concat([blank, *parts], how="diagonal")[np.argsort(np.concatenate(places))]


def _as_classes(part: pl.DataFrame) -> pl.DataFrame:
    """A group that saw only two of the classes predicts a chance, where the others name one."""
    if "class" not in part:
        return part
    return part.select(pl.col("class").alias("prediction"), "extrapolated", "note")


def _why_not(models: GroupModels, batch: Batch, codes: Integers) -> list[str]:
    cells, column = batch.frame[models.by], quoted(models.by)
    gaps = gaps_of(cells)
    present = np.arange(len(batch)) if gaps is None else np.flatnonzero(~gaps)
    notes = [f"{column} is missing"] * len(batch)
    for at, name in zip(present.tolist(), level_names(cells.gather(present)), strict=True):
        group = f"group {quoted(name)} of {column}"
        notes[at] = f"the fit saw no {group}" if codes[at] < 0 else f"the {group} has no fit"
    return notes

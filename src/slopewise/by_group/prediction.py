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

_LAST = ("fitted", "extrapolated", "note")
_GUIDE_TO_CLASSES = (
    "prediction is the likeliest class. Each p_ column is that class's chance, and any low_ to "
    "high_ its interval. They are undefined for a class that the row's group never had."
)


@dataclass(frozen=True)
class GroupPredictions(Predictions):
    """Its `model` is one group's, which speaks for the columns of them all."""

    models: GroupModels

    @property
    def guide(self) -> list[str]:
        return [_GUIDE_TO_CLASSES] if self.models.differ_in_classes else super().guide

    def __iter__(self) -> Iterator[pl.DataFrame]:
        none = Batch(pl.DataFrame(schema=self.source.schema), range(1, 1))
        task = partial(_predicted, self.models, self.level, _blank(self.models, self.level, none))
        return each_partition(self.source, task, self.run, "Predicting")


def group_predictions(
    models: GroupModels, table: Table, run: Run, level: float, is_typed: bool
) -> Predictions:
    """The `models` are standalone. A row that `is_typed` gives its group by name."""
    role = Role.TEXT if models.is_text or is_typed else Role.CATEGORY
    source = new_source(models.first.design, table, run, {models.by: role})
    speakers = [*models.single.values()]
    if models.together is not None:
        speakers.insert(0, models.together.model(int(np.argmax(models.settled))))
    speaker = max(speakers, key=partial(_says, level))
    return GroupPredictions(table, source, run, speaker, level, models)


def _says(level: float, model: Model) -> int:
    return len("".join(model.prediction_guide(level)))


def _blank(models: GroupModels, level: float, none: Batch) -> pl.DataFrame:
    """No rows, and every column that any group gives."""
    parts = [_of_group(models, code, level, none) for code in models.single]
    if models.together is not None:
        parts.insert(0, models.together.predicted(level, none, np.zeros(0, np.intp)))
    blank = pl.concat(parts, how="diagonal")
    return pl.DataFrame(sorted(blank, key=lambda column: column.name in _LAST))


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
        part = _of_group(models, code, level, batch.take(own))
        if "spread_low" in blank and "spread_low" not in part:  # this group's spread is even
            part = part.with_columns(spread_low="low", spread_high="high")
        places.append(own)
        parts.append(part)
    return pl.concat([blank, *parts], how="diagonal")[np.argsort(np.concatenate(places))]


def _of_group(models: GroupModels, code: int, level: float, batch: Batch) -> pl.DataFrame:
    """A lone chance would be of one class here and another there, so each is then named."""
    model = models.single[code]
    part = predicted_rows(model, level, batch)
    if not models.differ_in_classes or "class" not in part:
        return part
    (first, second), named = model.classes, {"prediction": part["class"]}
    for prefix, own, opposite in (
        ("p", "prediction", "prediction"),
        ("low", "mean_low", "mean_high"),
        ("high", "mean_high", "mean_low"),
    ):
        named |= {f"{prefix}_{first}": 1 - part[opposite], f"{prefix}_{second}": part[own]}
    return pl.DataFrame(named).hstack(part["extrapolated", "note"])


def _why_not(models: GroupModels, batch: Batch, codes: Integers) -> list[str]:
    cells, column = batch.frame[models.by], quoted(models.by)
    gaps = gaps_of(cells)
    present = np.arange(len(batch)) if gaps is None else np.flatnonzero(~gaps)
    notes = [f"{column} is missing"] * len(batch)
    for at, name in zip(present.tolist(), level_names(cells.gather(present)), strict=True):
        group = f"group {quoted(name)} of {column}"
        notes[at] = f"the fit saw no {group}" if codes[at] < 0 else f"the {group} has no fit"
    return notes

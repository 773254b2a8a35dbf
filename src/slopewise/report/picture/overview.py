"""The first pass: the predictors' ranges and typical values, and which of them matter most."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.engine.summaries.reach import Reach
from slopewise.engine.summaries.sample import sample_of
from slopewise.engine.summaries.top_rows import TopRows
from slopewise.fitting.frame import batch_rows
from slopewise.fitting.residuals import Residuals
from slopewise.formula.expressions import Call, Column, bare
from slopewise.formula.observations import observe
from slopewise.formula.variables import Variable
from slopewise.models.linear.model import LinearModel
from slopewise.models.linear.prediction import Predictor, reach_of
from slopewise.numeric.double_double import Floats, Integers

MOST_POINTS = 1000  # a larger table is drawn as a density
_WIDE_RATIO = 20  # a logged column that spans less reads better on a plain axis


@dataclass(frozen=True)
class Scale:
    """An axis. Dates count days since 1970, and levels stand at 0, 1, 2 and so on."""

    name: str
    kind: Literal["plain", "log", "date", "levels"] = "plain"
    levels: tuple[str, ...] = ()
    note: str = ""  # follows the name, and is kept when that is shortened

    def flattened(self, values: Floats) -> Floats:
        """Coordinates in which equal steps look equal."""
        return np.log10(values) if self.kind == "log" else values

    def restored(self, flat: Floats) -> Floats:
        return 10**flat if self.kind == "log" else flat

    def steps(self, low: float, high: float, count: int) -> Floats:
        """Values that look evenly spaced."""
        return np.asarray((np.geomspace if self.kind == "log" else np.linspace)(low, high, count))


@dataclass(frozen=True, eq=False)
class Survey:
    """A predictor is a column of the table, whatever the formula makes of it."""

    model: LinearModel
    predictor: Predictor
    sample: Residuals  # all the rows, if there are no more than MOST_POINTS
    counts: Mapping[str, Integers]  # of each level, by the factor's label
    squares: Mapping[str, Floats]  # the sum of squared weighted residuals, likewise

    @property
    def is_dense(self) -> bool:
        return self.model.solution.rows > MOST_POINTS

    @property
    def ranges(self) -> Mapping[str, tuple[float, float]]:
        return self.predictor.reach.ranges

    @cached_property
    def factors(self) -> dict[str, Variable]:
        """By column."""
        return {factor.columns[0]: factor for factor in self.model.design.factors}

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """The estimated coefficients that each predictor has a part in."""
        places: dict[str, list[int]] = {}
        for place in np.flatnonzero(~self.model.solution.aliased).tolist():
            parts = self.model.design.coefficients[place].parts
            for name in dict.fromkeys(name for part in parts for name in part.variable.columns):
                places.setdefault(name, []).append(place)
        return places

    @cached_property
    def ranked(self) -> list[str]:
        """The predictors that are not wholly aliased, by how much the fit would lose without."""
        return sorted(self.places, key=lambda name: -self._loss(self.places[name]))

    def _loss(self, places: Sequence[int]) -> float:
        root = self.model.solution.root[places]
        lengths = np.linalg.norm(root, axis=1)
        t = self.model.solution.estimates[places] / lengths
        return float(np.sum(np.linalg.lstsq(root / lengths[:, None], t)[0] ** 2))

    def partners(self, name: str) -> list[str]:
        """The other predictors that share a term with this one, and so change its effect."""
        coefficients = [self.model.design.coefficients[place] for place in self.places[name]]
        columns = [
            column for c in coefficients for part in c.parts for column in part.variable.columns
        ]
        return [column for column in dict.fromkeys(columns) if column != name]

    def leading(self, most: int) -> list[str]:
        """The most important predictors, in the formula's order."""
        return [name for name in self.model.design.formula.predictors if name in self.ranked[:most]]

    @cached_property
    def typical(self) -> dict[str, float]:
        """Each predictor's median in the sample, or the place of its commonest level."""
        values = self.sample.observations.values
        names = self.model.design.numeric_columns
        # The lower median is a value that occurs, so every term is defined at it.
        middle = (len(self.sample.observations) - 1) // 2
        medians = {name: float(np.sort(values[name].high)[middle]) for name in names}
        modes = {name: float(self.counts[f.label].argmax()) for name, f in self.factors.items()}
        return medians | modes

    def scale(self, name: str) -> Scale:
        design = self.model.design
        if name in self.factors:
            return Scale(name, "levels", design.levels[self.factors[name].label])
        return self._numeric_scale(name, [v for v in design.numeric if name in v.columns])

    @cached_property
    def response_scale(self) -> Scale:
        """The response's own units, where the way back to them is known."""
        response, back = self.model.design.formula.response, self.predictor.back
        return (
            Scale(response.label) if back is None else self._numeric_scale(back.column, [response])
        )

    def _numeric_scale(self, name: str, uses: Sequence[Variable]) -> Scale:
        if self.model.design.kinds[name] == "date":
            return Scale(name, "date")
        low, high = self.ranges[name]
        wide = 0 < _WIDE_RATIO * low <= high < math.inf
        return Scale(name, "log" if wide and all(map(_is_log, uses)) else "plain")

    def in_own_units(self, values: Floats) -> Floats:
        """NaN for a value on the model's scale that no response could give."""
        back = self.predictor.back
        return values if back is None else np.where(back.reaches(values), back(values), np.nan)


def _is_log(variable: Variable) -> bool:
    match bare(variable.expression):
        case Call("log" | "log2" | "log10", inner):
            return isinstance(bare(inner), Column)
    return False


def _first_look(rows: Residuals) -> Several[Reach, TopRows, Sums]:
    observations, levels = rows.observations, rows.observations.design.levels
    tallies = [
        [np.bincount(codes, weights, len(levels[label])) for weights in (None, rows.weighted**2)]
        for label, codes in observations.codes.items()
    ]
    sample = sample_of(observations.batch, MOST_POINTS, rows.solution.rows)
    return Several(reach_of(rows), sample, Sums(np.hstack([np.zeros((2, 0)), *tallies])))


def rows_a_batch(model: LinearModel) -> int:
    """A factor's levels seldom become dense columns here, so they count for little."""
    layout = model.design.layout
    return batch_rows(max(len(layout.strands) + 1, layout.width // 4))


def survey_of(model: LinearModel) -> Survey:
    reach, sample, tallies = model.fold(
        _first_look, "Surveying the rows", rows_a_batch(model)
    ).parts
    labels = [factor.label for factor in model.design.factors]
    ends = np.cumsum([len(model.design.levels[label]) for label in labels], dtype=np.intp)
    counts, squares = (dict(zip(labels, np.split(t, ends), strict=False)) for t in tallies.total)
    rows = Residuals(observe(model.design, sample.batch), model.solution)
    return Survey(model, Predictor(model, reach, None), rows, counts, squares)

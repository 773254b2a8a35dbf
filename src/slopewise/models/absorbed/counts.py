"""Poisson regression with absorbed effects, by reweighting the same two passes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, Self

import numpy as np
import scipy

from slopewise.engine.fold import fold
from slopewise.engine.summaries.base import Batch, Several, Sums
from slopewise.engine.summaries.left_out import NAMED_ROWS, LeftOut
from slopewise.engine.views import filtered
from slopewise.errors import InputError, quoted
from slopewise.figures import figure
from slopewise.fitting.estimates import Estimates
from slopewise.fitting.finding import Finding, status_of
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.model import Statistics
from slopewise.fitting.newton import descend
from slopewise.fitting.residuals import Residuals
from slopewise.formula.back_transform import BackTransform, back_transform
from slopewise.formula.expressions import Call, Column
from slopewise.formula.groups import Groups
from slopewise.formula.observations import Observations
from slopewise.inference.errors.choice import with_errors
from slopewise.models.absorbed import words
from slopewise.models.absorbed.model import AbsorbedModel
from slopewise.models.absorbed.rows import Within
from slopewise.models.absorbed.sweeping import Swept, groups_of, plain_columns, sweep
from slopewise.models.linear.meaning import Writer, meanings
from slopewise.numeric.double_double import Flags, Floats

MOST_STEPS = 100
_LEAST_MEAN = 1e-12  # of a weight, so that rows which the effects drive to zero keep their groups
_DISPERSION = 1.25  # from which it matters


def _linear(groups: Sequence[Groups], point: Floats, rows: Observations) -> Floats:
    """A point is the coefficients, and then each factor's effects. No offset is added."""
    columns = plain_columns(rows)
    slopes, *effects = np.split(point, np.cumsum([len(columns), *map(len, groups[:-1])]))
    parts = [
        *(b * x for b, x in zip(slopes, columns, strict=True)),
        *(e[g.of(rows)] for e, g in zip(effects, groups, strict=True)),
    ]
    return np.asarray(sum(parts))


def _means(linear: Floats, rows: Observations) -> Floats:
    with np.errstate(over="ignore"):
        return np.maximum(
            np.exp(linear if rows.offset is None else linear + rows.offset), _LEAST_MEAN
        )


def _working(
    groups: Sequence[Groups], point: Floats | None, rows: Observations
) -> tuple[Floats, Floats]:
    y, offset = rows.response.high, 0.0 if rows.offset is None else rows.offset
    linear = np.log(y + 0.2) - offset if point is None else _linear(groups, point, rows)
    mean = _means(linear, rows)
    return linear + (y - mean) / mean, mean * rows.weights_or_ones


def _figures(groups: Sequence[Groups], point: Floats, rows: Observations) -> Sums:
    y, mean = rows.response.high, _means(_linear(groups, point, rows), rows)
    with np.errstate(all="ignore"):
        deviance = 2 * (scipy.special.xlogy(y, y / mean) - y + mean)
        density = y * np.log(mean) - mean - scipy.special.gammaln(y + 1)
        return Sums(np.array([deviance, density, (y - mean) ** 2 / mean]) @ rows.weights_or_ones)


def _point_of(swept: Swept) -> Floats:
    slopes = np.nan_to_num(swept.sums.solution.estimates)
    return np.concatenate(
        [slopes, *(np.append(-slopes, 1.0) @ own.effects for own in swept.factors)]
    )


@dataclass(frozen=True, eq=False)
class _Step:
    frame: ModelFrame
    groups: Sequence[Groups]
    point: Floats

    @cached_property
    def figures(self) -> Floats:
        return np.asarray(
            self.frame.fold(partial(_figures, self.groups, self.point), "Fitting").total
        )

    @property
    def loss(self) -> float:
        return float(self.figures[0])

    @cached_property
    def swept(self) -> Swept:
        return sweep(self.frame, self.groups, partial(_working, self.groups, self.point))

    @property
    def change(self) -> Floats:
        return _point_of(self.swept) - self.point

    @property
    def is_last(self) -> bool:
        """Whether the step would explain next to nothing of Pearson's χ²."""
        return bool(
            self.figures[2] - self.swept.sums.solution.remainders[-1]
            < 1e-11 * (self.figures[2] + 1)
        )


def _totals(groups: Sequence[Groups], rows: Observations) -> Any:
    y, offset = rows.response.high, rows.offset
    if (wrong := (y < 0) | (False if offset is None else ~np.isfinite(offset))).any():
        row, name = int(wrong.argmax()), quoted(rows.design.formula.response.title)
        cause = (
            f"{name} is {y[row]:.15g}, and a count cannot be negative"
            if y[row] < 0
            else "the exposure is not positive, or the offset is not finite"
        )
        raise InputError(f"Row {rows.numbers[row]}: {cause}. Correct the cell, or empty it.")
    return Several(*(Sums(np.bincount(own.of(rows), y, len(own))) for own in groups))


def _has_events(pairs: Sequence[tuple[Groups, Flags]], batch: Batch) -> Flags:
    """A row with a gap in its group is left out for that."""
    idle = [np.append(empty, False)[own.codes(batch.frame)] for own, empty in pairs]
    return np.asarray(~np.any(idle, axis=0))


def _idle(pairs: Sequence[tuple[Groups, Flags]], name: str, batch: Batch) -> LeftOut:
    rows = batch.numbers[~_has_events(pairs, batch)]
    return LeftOut(len(rows), first_rows=tuple(rows[:NAMED_ROWS].tolist()), empty={name: len(rows)})


def _with_events(frame: ModelFrame) -> tuple[ModelFrame, list[Groups]]:
    """Less the groups that have none, whose effects would be minus infinity."""
    groups = groups_of(frame)
    totals = frame.fold(partial(_totals, groups), "Counting events").parts
    pairs = [(own, each.total == 0) for own, each in zip(groups, totals, strict=True)]
    if not any(empty.any() for _, empty in pairs):
        return frame, groups
    name = f"a whole group's {frame.design.formula.response.title}"
    lost = fold(frame.source, partial(_idle, pairs, name), frame.run, "Choosing rows")
    source = filtered(frame.source, partial(_has_events, pairs), frame.run)
    frame = replace(frame, source=source, unmet=frame.unmet.merge(lost))
    return frame, groups_of(frame)


def _refuse_separation(frame: ModelFrame, last: _Step) -> None:
    """A coefficient that still moves, though that gains nothing, is on its way to infinity."""
    solution, coefficients = last.swept.sums.solution, frame.design.coefficients
    changes, values = np.abs(last.change[: len(coefficients)]), np.abs(solution.estimates)
    errors = np.linalg.norm(solution.root, axis=1)
    if (
        running := np.flatnonzero(
            (changes > 1e-2 * values) & (errors > 100 * values) & (changes > 1e-8 * errors)
        )
    ).size:
        raise InputError(
            f"The estimate of {coefficients[running[0]].label} is infinite: it marks rows whose "
            "counts are all zero (separation). Leave out that term, or those rows with --where."
        )


@dataclass(frozen=True, eq=False)
class _Counts(Within):
    @cached_property
    def fitted(self) -> Floats:
        return _means(self.in_groups, self.observations)

    @cached_property
    def weights(self) -> Floats:
        return self.fitted * self.observations.weights_or_ones

    @cached_property
    def residual(self) -> Floats:
        return self.observations.response.high / self.fitted - 1

    @property
    def scale(self) -> float:
        return 1.0

    @property
    def departure(self) -> Floats:
        return np.log((self.observed + 0.5) / (self.fitted + 0.5))

    def figures(self) -> dict[str, Floats]:
        return super().figures() | {"residual": self.observed - self.fitted}


class _InPercent(Writer):
    @property
    def rate(self) -> float:
        return 1.0

    @property
    def response(self) -> str:
        return f"expected {self.design.formula.response.title}"


class AbsorbedCounts(AbsorbedModel):
    assumes_normal = False

    @classmethod
    def fit(cls, kind: Any, frame: ModelFrame) -> Self:
        frame, groups = _with_events(frame)
        start = _point_of(sweep(frame, groups, partial(_working, groups, None)))
        steps = (step for _, step in descend(partial(_Step, frame, groups), start, 0 * start))
        if (
            last := next((step for step in islice(steps, MOST_STEPS) if step.is_last), None)
        ) is None:
            raise InputError(
                "The fit did not converge. Look for a wild value, or absorb fewer factors."
            )
        _refuse_separation(frame, last)
        model = cls._of(kind, frame, last.swept)
        figures = _Step(frame, groups, _point_of(last.swept)).figures
        return with_errors(replace(model, found=replace(model.found, figures=figures.tolist())))

    def working(self, rows: Observations) -> Residuals:
        return _Counts(rows, self.solution, self.factors, self.found.means)

    @cached_property
    def estimates(self) -> Estimates:
        return replace(super().estimates, scale=1.0, known_scale=True)

    @property
    def squares(self) -> float:
        return self.found.figures[2]

    @cached_property
    def back(self) -> BackTransform | None:
        name = self.design.formula.response.title
        return back_transform(Call("log", Column(name)), {}, {name: (1.0, 1.0)})

    average, ratio_name = "mean", "rate ratio"

    @property
    def scale_name(self) -> str:
        return f"log of {self.design.formula.response.title}"

    def statistics(self) -> Statistics:
        (deviance, density, _), count = self.found.figures, self.n - self.solution.df_residual
        criteria = {"aic": 2 * count - 2 * density, "bic": math.log(self.n) * count - 2 * density}
        return Statistics(df_residual=self.solution.df_residual, deviance=deviance, **criteria)

    def figures(self) -> dict[str, Any]:
        return super().figures() | {"family": "poisson"}

    def meanings(self, places: Sequence[int]) -> list[str]:
        return meanings(self, places, _InPercent)

    def own_findings(self, rows: Residuals, kept: Flags, left: float) -> list[Finding]:
        """Pearson's χ², against the spread that it has for such means."""
        df, used = (
            self.solution.df_residual,
            kept & (rows.taken < 1 if rows.taken is not None else True),
        )
        ratio = self.squares * left / df
        p_value = float(
            scipy.special.ndtr((1 - ratio) / np.sqrt((2 + np.mean(1 / rows.fitted[used])) / df))
        )
        status = status_of(p_value, ratio > _DISPERSION, df)
        message = f"The counts vary {figure(ratio, 2)} times as much as the Poisson allows."
        finding = Finding(
            "dispersion",
            status,
            words.overdispersed(ratio, p_value) if status == "problem" else message,
        )
        return [finding.measured(("Pearson's χ²", self.squares), p_value, ("dispersion", ratio))]

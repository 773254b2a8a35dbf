"""Poisson regression with absorbed effects, by reweighting the same sweep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress, islice
from typing import Any, Self

import numpy as np
import scipy

from slopewise.engine.fold import fold
from slopewise.engine.summaries.base import Batch, Several, Sums
from slopewise.engine.summaries.left_out import NAMED_ROWS, LeftOut
from slopewise.engine.views import filtered
from slopewise.errors import InputError, quoted
from slopewise.figures import figure, listed
from slopewise.fitting.estimates import Estimates
from slopewise.fitting.finding import Finding, status_of
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.least_squares import LARGEST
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
from slopewise.models.absorbed.sweeping import (
    Factor,
    Swept,
    groups_of,
    left_of,
    plain_columns,
    sweep,
)
from slopewise.models.linear.meaning import Writer, meanings
from slopewise.numeric.double_double import Flags, Floats, Integers

MOST_STEPS = 100
_LEAST_MEAN = 1e-30  # so that a row's weight stays positive
# Moves of a row's log mean in one step. A row on its way to zero falls by 1 or more at every step.
_STILL, _FALLING = 1e-4, 0.1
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
class _Moves:
    """What a step does to the rows' log means."""

    largest: float  # among rows with events
    rise: float  # the greatest, among the others
    by_slopes: Flags  # the coefficients that make some of those fall
    by_effects: Integers  # the numbers of the rows that the effects alone make fall

    def merge(self, other: "_Moves") -> "_Moves":
        return _Moves(
            max(self.largest, other.largest),
            max(self.rise, other.rise),
            self.by_slopes | other.by_slopes,
            np.append(self.by_effects, other.by_effects),
        )

    @property
    def separates(self) -> bool:
        """Whether the effects lower rows of zeros and move no other, and so could for ever."""
        return len(self.by_effects) > 0 and max(self.largest, self.rise) < _STILL


def _moves(factors: Sequence[Factor], point: Floats, change: Floats, rows: Observations) -> _Moves:
    groups, is_zero = [factor.groups for factor in factors], rows.response.high == 0
    moves = _linear(groups, change, rows)
    # A wild value can leave a row's mean at nothing, where the least change moves it far.
    is_live = _means(_linear(groups, point, rows), rows) > _LEAST_MEAN
    falling = is_zero & (moves < -_FALLING)
    codes = [own.of(rows)[falling] for own in groups]
    left = np.array(left_of([x[falling] for x in plain_columns(rows)], factors, codes))
    by_slopes = np.abs(left * change[: len(left), None]) > _FALLING / 10
    return _Moves(
        float(np.abs(moves[~is_zero]).max(initial=0)),
        float(moves[is_zero & is_live].max(initial=0)),
        np.asarray(by_slopes[:, is_live[falling]].any(axis=1)),
        rows.numbers[falling][~by_slopes.any(axis=0)],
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

    @cached_property
    def moves(self) -> _Moves:
        return self.frame.fold(
            partial(_moves, self.swept.factors, self.point, self.change), "Fitting"
        )

    def gains_less_than(self, share: float) -> bool:
        """Of Pearson's χ², which for a perfect fit has a floor in the response's units."""
        solution, squares = self.swept.sums.solution, self.figures[2]
        return bool(squares - solution.remainders[-1] < share * (squares + 1e-6 * solution.weight))

    @property
    def is_last(self) -> bool:
        return self.gains_less_than(1e-11) and self.moves.largest < _STILL

    @property
    def separates(self) -> bool:
        return self.gains_less_than(1e-3) and self.moves.separates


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
    title = frame.design.formula.response.title
    if pairs[0][1].all():
        raise InputError(
            f"{quoted(title)} is 0 in every row used, so there is no rate to estimate. Add rows "
            "with events, or choose another response."
        )
    name = f"a whole group's {title}"
    lost = fold(frame.source, partial(_idle, pairs, name), frame.run, "Choosing rows")
    source = filtered(frame.source, partial(_has_events, pairs), frame.run)
    frame = replace(frame, source=source, unmet=frame.unmet.merge(lost))
    return frame, groups_of(frame)


def _converged(frame: ModelFrame, groups: Sequence[Groups]) -> _Step:
    """On all but the rows that several factors' effects together drive to zero."""
    start = _point_of(sweep(frame, groups, partial(_working, groups, None)))
    steps = (step for _, step in descend(partial(_Step, frame, groups), start, 0 * start))
    for step in islice(steps, MOST_STEPS):
        if groups[1:] and step.separates:
            rows = np.sort(step.moves.by_effects)
            cause = {"the mean that the absorbed effects give": len(rows)}
            lost = LeftOut(len(rows), first_rows=tuple(rows[:NAMED_ROWS].tolist()), empty=cause)
            return _converged(replace(frame.without(rows), unmet=frame.unmet.merge(lost)), groups)
        if step.is_last:
            return step
    raise InputError("The fit did not converge. Look for a wild value, or absorb fewer factors.")


def _refuse_separation(last: _Step) -> None:
    """A coefficient that still lowers some rows, though that gains nothing, has no finite value."""
    coefficients = compress(last.frame.design.coefficients, last.moves.by_slopes)
    if labels := [own.label for own in coefficients]:
        subject = (
            f"estimates of {listed(labels)} are infinite: together they mark"
            if labels[1:]
            else f"estimate of {labels[0]} is infinite: it marks"
        )
        raise InputError(
            f"The {subject} rows whose counts are all zero (separation). Leave out such a term, "
            "or those rows with --where."
        )


def _in_one_group(model: AbsorbedModel, rows: Observations) -> Sums:
    with np.errstate(all="ignore"):
        means = np.exp(model.fitted(rows)) * rows.weights_or_ones
        observed = rows.response.high @ rows.weights_or_ones
        return Sums(np.array([observed, means.sum(), *(x @ means for x in plain_columns(rows))]))


def _average_group(model: AbsorbedModel) -> Floats:
    """The centre of the one group in which all the rows would give the observed total.

    A slope averaged there is the slope averaged over the rows in their own groups.
    """
    sums = model.frame.fold(partial(_in_one_group, model.without_rows), "Averaging groups").total
    before, slopes = model.found.means, np.nan_to_num(model.solution.estimates)
    with np.errstate(all="ignore"):
        centre = sums[2:] / sums[1]
        means = np.append(
            centre, before[-1] + np.log(sums[0] / sums[1]) + slopes @ (centre - before[:-1])
        )
    return means if np.isfinite(means).all() else before


@dataclass(frozen=True, eq=False)
class _Counts(Within):
    @cached_property
    def fitted(self) -> Floats:
        """Finite even for a wild row that the fit has not seen."""
        return np.minimum(_means(self.in_groups, self.observations), LARGEST)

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
        last = _converged(*_with_events(frame))
        _refuse_separation(last)
        model = cls._of(kind, last.frame, last.swept)
        figures = replace(last, point=_point_of(last.swept)).figures
        found = replace(model.found, means=_average_group(model), figures=figures.tolist())
        return with_errors(replace(model, found=found))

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

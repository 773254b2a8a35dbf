"""Refuses a response that its family cannot give, and sums up one that it can."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from slopewise.engine.summaries.base import Several, Sums
from slopewise.errors import InputError, quoted
from slopewise.figures import counted, listed
from slopewise.fitting.frame import ModelFrame
from slopewise.formula.arithmetic import why_undefined
from slopewise.formula.cells import numbers_of
from slopewise.formula.design import Design, values_of
from slopewise.formula.learning import one_outcome_error
from slopewise.formula.observations import Observations
from slopewise.models.generalised.outcomes import Outcomes, trials_of
from slopewise.numeric.double_double import Flags, Floats

# Classes of so few rows, or so small a share, are strays if together they are under the last share.
_FEW_STRAYS, _STRAY_SHARE, _ALL_STRAYS = 2, 0.001, 0.05
_ROUNDING = 1e-9
_ROUNDED_SHARE = 1e-3  # R's allowance, for a share that was written with few digits


@dataclass(frozen=True, eq=False)
class Response:
    totals: Floats  # the weight of each class; or of failures and successes, or of rows and events
    exposure: float  # the weighted sum of exp(offset)
    lightest: float  # weight
    whole: bool  # every value is a count, or 0 or 1
    whole_by_weight: bool  # every value is a share or rate, of as many units as its weight
    binary: bool
    tallied: bool  # every weight is a whole number, and so a count of rows

    def merge(self, other: Response) -> Response:
        return Response(
            self.totals + other.totals,
            self.exposure + other.exposure,
            min(self.lightest, other.lightest),
            self.whole and other.whole,
            self.whole_by_weight and other.whole_by_weight,
            self.binary and other.binary,
            self.tallied and other.tallied,
        )


def check_response(family: str, rows: Observations) -> None:
    _check_sizes(rows)
    if not rows.design.is_factor(rows.design.formula.response):
        _check_range(family, rows)


def response_of(family: str, design: Design, outcomes: Outcomes) -> Response:
    y, weights, offset = outcomes.y, outcomes.weights, outcomes.offset
    weight, events = len(y) if weights is None else weights.sum(), outcomes.weighed(y).sum()
    totals: Floats = np.array([weight - events * (family == "binomial"), events])
    if family == "multinomial":
        totals = np.bincount(y.astype(np.intp), weights, len(design.classes)).astype(float)
    exposure = weight if offset is None else outcomes.weighed(np.exp(offset.clip(max=700))).sum()
    binary = family == "binomial" and bool(((y == 0) | (y == 1)).all())
    whole = binary or bool(design.trials) or not _fractional(y).any()
    by_weight = weights is not None and not _fractional(y * weights, _ROUNDED_SHARE).any()
    tallied = weights is not None and not _fractional(weights).any()
    by_weight &= tallied or family != "binomial"
    lightest = 1.0 if weights is None else weights.min(initial=np.inf)
    return Response(totals, float(exposure), float(lightest), whole, by_weight, binary, tallied)


def refuse_constant(family: str, design: Design, response: Response) -> None:
    name = design.formula.response.title
    if family == "binomial" and not response.totals.all():
        seen = int(response.totals[1] > 0)
        full = f"equal to {quoted(design.trials)}" if design.trials else "1"
        raise one_outcome_error(name, (design.classes or ("0", full))[seen])
    if family == "multinomial" and not response.totals.all():  # in some of the table's rows
        absent = quoted(design.classes[int(response.totals.argmin())])
        raise InputError(f"None of the rows used has the class {absent} of {quoted(name)}.")
    if family != "multinomial" and not response.totals[1]:
        raise InputError(
            f"The response {quoted(name)} is 0 in every row used, so there is no rate to model. "
            "Add rows that have events, or choose another response."
        )


def _fractional(values: Floats, allowed: float = _ROUNDING) -> Flags:
    return np.asarray(np.abs(values - np.rint(values)) > allowed)


def _refuse(rows: Observations, wrong: Flags, values: Floats, name: str, why: str) -> None:
    if wrong.any():
        at = int(np.argmax(wrong))
        raise InputError(f"Row {rows.numbers[at]}: {quoted(name)} is {values[at]:.15g}, {why}")


def _check_sizes(rows: Observations) -> None:
    design, y = rows.design, rows.response.high
    response = design.formula.response.title
    if (name := design.exposure or design.trials) is not None:
        sizes = numbers_of(rows.batch.frame[name])
        what = "an exposure" if design.exposure else "a number of trials"
        wrong = ~((sizes >= 0) & (sizes < np.inf))
        _refuse(rows, wrong, sizes, name, f"which cannot be {what}. Correct it, or leave it empty.")
        if design.exposure:
            why = f"in an exposure {quoted(name)} of zero. Correct one of them, or drop the row."
            _refuse(rows, sizes == 0, y, response, why)
        else:
            why = "and trials are counted in whole numbers. Correct it, or use --weights."
            _refuse(rows, _fractional(sizes), sizes, name, why)
    if rows.offset is not None and not (finite := np.isfinite(rows.offset)).all():
        at = int(np.argmin(finite))
        cells = values_of(rows.batch.frame[at], design.offset_columns)
        part = next(
            p for p in design.offsets if not np.isfinite(design.evaluate(p, cells, 1)[0].high)
        )
        cause = why_undefined(part.expression, {n: v[0] for n, v in cells.items()}, {})[0]
        raise InputError(
            f"Row {rows.numbers[at]}: in the offset, {cause}. Correct or drop the row."
        )


def _check_range(family: str, rows: Observations) -> None:
    y, name = rows.response.high, rows.design.formula.response.title
    if family == "gamma":
        why = "and --family gamma needs positive amounts. With zeros, use --family poisson."
        _refuse(rows, y <= 0, y, name, why)
    elif family == "binomial" and not rows.design.trials:
        why = (
            "and --family binomial needs 0 or 1, or a share between them. For successes out of a "
            f"total add --trials; for two codes write factor({rows.design.formula.response.label})."
        )
        _refuse(rows, (y < 0) | (y > 1), y, name, why)
    else:
        why = "and a count cannot be negative. Correct it or, for a gap, name it in --missing."
        _refuse(rows, y < 0, y, name, why)
    if family == "negative-binomial":
        why = "and --family negative-binomial needs whole counts. Use --family poisson for amounts."
        _refuse(rows, _fractional(y), y, name, why)
    if (trials := trials_of(rows)) is not None:
        total = quoted(rows.design.trials)
        size = trials[np.argmax(y > trials)] if len(y) else 0
        why = f"more successes than the {size:.15g} trials in {total}. Correct one of them."
        _refuse(rows, y > trials, y, name, why)
        why = f"and --trials needs a count of successes. For a share, give {total} to --weights."
        _refuse(rows, _fractional(y), y, name, why)


def refuse_strays(frame: ModelFrame) -> None:
    """A few cells such as "?" or "yse" must not turn yes or no into a model of several classes."""
    design = frame.design
    counts, firsts = frame.fold(_class_rows, "Counting classes").parts
    rare = counts.total <= max(_FEW_STRAYS, _STRAY_SHARE * counts.total.sum())
    if np.sum(~rare) != 2 or counts.total[rare].sum() > _ALL_STRAYS * counts.total.sum():
        return
    row, place = min(pair for pair in firsts.total if rare[pair[1]])
    usual = listed([quoted(design.classes[at]) for at in np.flatnonzero(~rare)], word="or")
    stray, count = quoted(design.classes[place]), int(counts.total[rare].sum())
    raise InputError(
        f"Row {row}: {quoted(design.formula.response.title)} is {stray}, but it is {usual} in all "
        f"but {counted(count, 'row')}. Correct those or, for a gap, add --missing {stray}. "
        "If it is a class of its own, use --family multinomial."
    )


def _class_rows(rows: Observations) -> Several[Sums, Sums]:
    """How many rows each class has, and a list of their first."""
    codes = rows.response.high.astype(np.intp)
    places, firsts = np.unique(codes, return_index=True)
    found = [*zip(rows.numbers[firsts].tolist(), places.tolist(), strict=True)]
    return Several(Sums(np.bincount(codes, minlength=len(rows.design.classes))), Sums(found))

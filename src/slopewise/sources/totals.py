"""Rows that sum up other rows. They are found by their figures, so in any format and size."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.numeric.double_double import Floats
from slopewise.sources.footer import TOTAL, is_hollow, is_statistic, label_of, skipped
from slopewise.sources.parts import Row

FIRST_ROWS = 4096  # here any row may be a subtotal; later, only one that holds a column's peak

_SUBTOTAL = re.compile(
    r"(?i)total|summe\b|gesamt|\b(?:sum|suma|totaal|ergebnis)\b|[合小][计計]|итого"
)
_AVERAGE = re.compile(r"(?i)\b(?:mean|average|avg|mittelwert|durchschnitt|moyenne)\b")
_NEAR = 2e-3  # a total of figures that were rounded afterwards misses their sum by less
_TELLING_DIGITS = 6  # so many do not agree by chance


def agreement(value: float, figure: float, drift: float = 0.0) -> int:
    """The digits of `value`, if it is `figure` rounded, give or take `drift` in the last place."""
    mantissa, power = f"{abs(value):.5e}".split("e")  # single precision has no more
    digits = len(mantissa.replace(".", "").rstrip("0"))
    unit, miss = 10.0 ** min(int(power) + 1 - digits, 0), abs(float(value) - float(figure))
    if miss <= min(0.5001 * unit, abs(value) / 20) + 1e-6 * abs(value):
        return digits
    return min(digits, 3) if miss <= min(drift * unit, _NEAR * abs(value)) else 0


@dataclass(frozen=True)
class Claim:
    """That the row `at` sums up the rows from `start`. Arrays run over the columns."""

    at: int
    start: int
    values: Floats  # NaN for a gap
    sums: Floats
    counts: Floats
    peaks: Floats  # the largest size among those rows

    def including(self, rows: "Claim") -> "Claim":
        """With the other claim's rows too."""
        sums, peaks = self.sums + rows.sums, np.maximum(self.peaks, rows.peaks)
        return replace(self, sums=sums, counts=self.counts + rows.counts, peaks=peaks)

    @property
    def own_row(self) -> "Claim":
        filled = np.nan_to_num(self.values, posinf=0, neginf=0)
        return replace(self, sums=filled, counts=np.isfinite(self.values) * 1.0, peaks=abs(filled))

    @cached_property
    def _stated(self) -> list[int]:
        """A zero below zeros says nothing."""
        return [
            at for at, v in enumerate(self.values) if math.isfinite(v) and (v or self.peaks[at])
        ]

    @cached_property
    def summed(self) -> list[int]:
        """For each figure of the row, the digits that agree with the sum."""
        return [
            agreement(self.values[k], self.sums[k], self.counts[k] ** 0.5) for k in self._stated
        ]

    @cached_property
    def averaged(self) -> list[int]:
        return [
            agreement(self.values[k], self.sums[k] / (self.counts[k] or 1)) for k in self._stated
        ]

    @property
    def is_mean(self) -> bool:
        """A level called Average can well lie at the mean, to a digit or two."""
        return all(self.averaged) and sum(self.averaged) > 4

    @property
    def telling(self) -> int:
        """The digits that agree, but not by a repeat among zeros, doubling or a random walk."""
        sizes = [abs(float(self.values[k])) / float(self.peaks[k] or 1) for k in self._stated]
        least = 0 if sum(map(bool, self.summed)) > 1 else 1
        pairs = zip(self.summed, sizes, strict=True)
        digits = sum(n for n, size in pairs if size > least and round(size, 3) not in (1, 2))
        return digits if self.counts.max() > 2 else 0


@dataclass(frozen=True)
class Tally:
    """Of some consecutive rows."""

    first: Claim  # of the rows below it
    last: Claim
    others: Sequence[Claim]

    @property
    def may_lead(self) -> bool:
        """Whether the first row outweighs the others, as a total above its parts would."""
        first = self.first
        return bool((abs(first.values) > np.maximum(first.peaks, abs(first.sums))).any())

    def merge(self, later: "Tally") -> "Tally":
        rows, these = self.last.at + 1, self.last.including(self.last.own_row)

        def moved(claim: Claim) -> Claim:
            claim = (
                replace(claim, start=claim.start + rows) if claim.start else claim.including(these)
            )
            return replace(claim, at=claim.at + rows)

        first = self.first.including(later.last).including(later.last.own_row)
        return Tally(first, moved(later.last), [*self.others, *map(moved, later.others)])


def tally(frame: Sequence[pl.Series]) -> Tally:
    values = np.array([column.cast(pl.Float64).to_numpy() for column in frame])
    known = np.isfinite(values)
    filled = values if known.all() else np.where(known, values, 0.0)
    sizes, rows = np.abs(filled), values.shape[1]

    def claim(at: int, start: int, stop: int) -> Claim:
        counts = np.array([np.count_nonzero(flags[start:stop]) for flags in known], float)
        sums, peaks = filled[:, start:stop].sum(1), sizes[:, start:stop].max(1, initial=0)
        return Claim(at, start, values[:, at].copy(), sums, counts, peaks)

    with np.errstate(all="ignore"):
        spans = {(at, 0) for at in _openers(filled[:, :FIRST_ROWS])}
        for column, peak in zip(filled, sizes.argmax(1).tolist(), strict=True):
            spans |= {(peak, start) for start in _run_start(column, peak)}
        others = [claim(at, start, at) for at, start in sorted(spans)]
        return Tally(claim(0, 1, rows), claim(rows - 1, 0, rows - 1), others)


def _openers(values: Floats) -> list[int]:
    """The first few rows that are near the sum, or the mean, of all the rows above them."""
    sums, values = values.cumsum(axis=1)[:, :-1], values[:, 1:]
    near, means = _NEAR * np.abs(values), sums / np.arange(1, sums.shape[1] + 1)
    summing = (np.abs(values - sums) < near).any(axis=0)
    averaging = (np.abs(values - means) <= 3 * near).all(axis=0)
    return [int(at) + 1 for hits in (summing, averaging) for at in hits.nonzero()[0][:4]]


def _run_start(column: Floats, at: int) -> list[int]:
    """From where two or more rows add up to row `at`; 0 if they may start in an earlier piece."""
    above, size = column[:at][::-1], abs(column[at])
    sums = above[:FIRST_ROWS].cumsum()
    if at > FIRST_ROWS and np.abs(sums).max() < size:
        sums = above.cumsum()
    misses = np.abs(sums[1:] - column[at])
    if at > 1 and misses.min() <= _NEAR * size:
        return [at - 2 - int(misses.argmin()), 0]
    return [0] if at < FIRST_ROWS or size > 2 * np.abs(above[:FIRST_ROWS]).max() else []


def last_row_note(last: Claim, rows: Sequence[Row], apart: bool) -> str | None:
    """What to say of skipping the last of `rows`, if it sums up the table."""
    label, hollow = (label_of(rows)[1], is_hollow(rows)) if rows else ("", False)
    sums, means = last.summed, last.averaged
    if not sums or last.at < 2:
        return None
    if is_statistic(label):
        exceeds = TOTAL.fullmatch(label) and not (np.abs(last.values) <= last.peaks).any()
        return skipped(label) if any(sums) or all(means) or exceeds else None
    if rows and any(map(is_statistic, rows[-1])):
        return None  # a level that recurs
    whole = all(map(max, sums, means))  # every figure is a sum or a mean
    least = 1 if whole and (hollow or apart) else 3 if whole and last.at > 7 else _TELLING_DIGITS
    if last.telling >= least or (_SUBTOTAL.search(label) and any(sums)):
        what = f"the totals {quoted(label)}" if label else "a row of totals"
        return f"skipped {what} below the table"
    if hollow and not label and all(means) and sum(means) >= _TELLING_DIGITS:
        return "skipped a row of means below the table"
    return None


def is_other_statistic(frame: pl.DataFrame) -> bool:
    """Whether the last row is the median, deviation or an end of every column above it."""
    stated = [column.cast(pl.Float64) for column in frame if column.is_finite()[-1]]
    for name in ("median", "std", "min", "max"):
        digits = [agreement(c[-1], getattr(c[:-1].drop_nans(), name)() or 0) for c in stated]
        if all(digits) and sum(digits) > 4:
            return True
    return False


def refuse_summary(claim: Claim, rows: Sequence[Row], table: str) -> None:
    """`rows` end with that of the claim, and hold no more than it sums up."""
    *above, own = rows or [[]]
    cells = [cell for cell in own if not any(cell in row for row in above)]
    of_all = claim.start == (0 if claim.at else 1)
    if (label := next(filter(_SUBTOTAL.search, cells), "")) and any(claim.summed):
        verb, what = "adds up", "totals and subtotals"
    elif (label := next(filter(_AVERAGE.search, cells), "")) and claim.is_mean:
        verb, what = "averages", "means"
    elif of_all and all(claim.summed) and claim.telling >= _TELLING_DIGITS:
        label, verb, what = label_of([*above, own])[1], "adds up", "totals"
    else:
        return
    raise InputError(
        f"Row {claim.at + 1:,} of {table}{f', {quoted(label)},' if label else ''} {verb} the rows "
        f"{'above' if claim.at else 'below'} it. Delete the {what}, or they would be "
        "fitted as data."
    )

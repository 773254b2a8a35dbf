"""Rows that sum up other rows. They are found by their figures, so in any format and size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.numeric.double_double import Floats
from slopewise.tables import footer
from slopewise.tables.parts import Row

_Span: TypeAlias = tuple[int, int, int | None]  # as a claim starts

FIRST_ROWS = 4096  # here any row may be a subtotal; later, only one that holds a column's peak

STANDS_OUT = 1.75  # times the other values, as even a sum of two nearly does

_NEAR = 2e-3  # a total of figures that were rounded afterwards misses their sum by less
_TELLING_DIGITS = 6  # so many do not agree by chance


def agreement(value: float, figure: float, drift: float = 0.0) -> int:
    """The digits of `value`, if it is `figure` rounded, give or take `drift` in the last place."""
    size, miss = abs(value), abs(value - figure)
    if not miss <= size / 20:
        return 0
    mantissa, power = f"{size:.5e}".split("e")  # single precision has no more
    digits = len(mantissa.replace(".", "").rstrip("0"))
    unit = 10.0 ** min(int(power) + 1 - digits, 0)
    if miss <= 0.5001 * unit + 1e-6 * size:
        return digits
    return min(digits, 3) if miss <= min(drift * unit, _NEAR * size) else 0


@dataclass(frozen=True)
class Claim:
    """That the row `at` sums up the rows from `start` to `stop`. Arrays run over the columns."""

    at: int
    start: int
    stop: int | None  # None for the end of the table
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
    def _stated(self) -> list[list[float]]:
        """The value, sum, count and peak of each column. A zero below zeros says nothing."""
        columns = np.array([self.values, self.sums, self.counts, self.peaks]).T.tolist()
        return [
            column for column in columns if math.isfinite(column[0]) and (column[0] or column[3])
        ]

    @cached_property
    def summed(self) -> list[int]:
        """For each figure of the row, the digits that agree with the sum."""
        return [agreement(value, total, count**0.5) for value, total, count, _ in self._stated]

    @cached_property
    def averaged(self) -> list[int]:
        return [agreement(value, total / (count or 1)) for value, total, count, _ in self._stated]

    @property
    def outweighs(self) -> bool:
        """Whether some figure is about as large as the other rows together, or larger."""
        return bool((abs(self.values) > np.maximum(self.peaks, 0.9 * abs(self.sums))).any())

    @property
    def is_close(self) -> bool:
        """Closer than the best of the thousands of runs beside a peak would come by chance."""
        return self.telling > 3 or sum(map(bool, self.summed)) > 1

    def bears_out(self, label: str) -> bool:
        """Whether its sums are enough for a row with this label to be a total."""
        if footer.is_doubtful(label):
            return self.counts.max() > 1 and sum(self.summed) > (2 if all(self.summed) else 3)
        return any(self.summed)

    @property
    def exceeds(self) -> bool:
        return not (np.abs(self.values) <= self.peaks).any()

    @property
    def is_whole(self) -> bool:
        """Whether it could be a total of which some parts were withheld."""
        return self.stop is None and self.exceeds and self.outweighs

    @property
    def is_mean(self) -> bool:
        """A level called Average can well lie at the mean, to a digit or two."""
        return all(self.averaged) and sum(self.averaged) > 4

    @property
    def telling(self) -> int:
        """The digits that agree, but not by a repeat among zeros, doubling or a random walk."""
        sizes = [abs(value) / (peak or 1) for value, _, _, peak in self._stated]
        least = 0 if sum(map(bool, self.summed)) > 1 else 1
        pairs = zip(self.summed, sizes, strict=True)
        digits = sum(n for n, size in pairs if size > least and round(size, 3) not in (1, 2))
        return digits if self.counts.max() > 2 else 0


@dataclass(frozen=True)
class Tally:
    """Of some consecutive rows."""

    last: Claim
    others: Sequence[Claim]

    @property
    def usual(self) -> Floats:
        """Each column's largest size, apart from one that stands out."""
        peaks = np.fmax(self.last.peaks, np.abs(self.last.values))
        for claim in self.others:
            if claim.stop is None:
                peaks = np.where(peaks / STANDS_OUT > claim.peaks, claim.peaks, peaks)
        return peaks

    def merge(self, later: "Tally") -> "Tally":
        rows = self.last.at + 1
        these, those = (side.last.including(side.last.own_row) for side in (self, later))

        def moved(claim: Claim) -> Claim:
            claim = replace(claim, at=claim.at + rows, stop=claim.stop and claim.stop + rows)
            return (
                replace(claim, start=claim.start + rows) if claim.start else claim.including(these)
            )

        claims = [c.including(those) if c.stop is None else c for c in self.others]
        claims += map(moved, later.others)
        kept = [c for c in claims if c.stop or (np.abs(c.values) > c.peaks).any()]
        return Tally(moved(later.last), kept)


def tally(frame: Sequence[pl.Series]) -> Tally:
    values = np.array([column.cast(pl.Float64).to_numpy() for column in frame])
    known = np.isfinite(values)
    filled = values if known.all() else np.where(known, values, 0.0)
    sizes, last = np.abs(filled), values.shape[1] - 1

    def claim(at: int, start: int, stop: int | None) -> Claim:
        sides = slice(start, at), slice(at + 1, stop)
        sums = np.add(*(filled[:, side].sum(1) for side in sides))
        counts = np.array([sum(np.count_nonzero(k[side]) for side in sides) for k in known], float)
        peaks = np.maximum(*(sizes[:, side].max(1, initial=0) for side in sides))
        return Claim(at, start, stop, values[:, at].copy(), sums, counts, peaks)

    with np.errstate(all="ignore"):
        spans: list[_Span] = [(at, 0, at) for at in _openers(filled[:, :FIRST_ROWS])]
        for column, peak in zip(filled, sizes.argmax(1).tolist(), strict=True):
            spans += _spans(column, peak)
        return Tally(claim(last, 0, last), [claim(*span) for span in dict.fromkeys(spans)])


def _openers(values: Floats) -> list[int]:
    """The first few rows that are near the sum, or the mean, of all the rows above them."""
    sums, values = values.cumsum(axis=1)[:, :-1], values[:, 1:]
    near, means = _NEAR * np.abs(values), sums / np.arange(1, sums.shape[1] + 1)
    summing = (np.abs(values - sums) < near).any(axis=0)
    averaging = (np.abs(values - means) <= 3 * near).all(axis=0)
    return [int(at) + 1 for hits in (summing, averaging) for at in hits.nonzero()[0][:4]]


def _spans(column: Floats, at: int) -> Iterator[_Span]:
    """What the column's peak could sum up: a run on either side, all above it, or all the rest."""
    size = abs(column[at])
    for run, upward in ((column[:at][::-1], True), (column[at + 1 :], False)):
        sums = run[:FIRST_ROWS].cumsum()
        sums = sums if np.abs(sums).max(initial=0) >= size else run.cumsum()
        misses = np.abs(sums[1:] - column[at])
        if len(misses) and misses.min() <= _NEAR * size:
            rows = int(misses.argmin()) + 2
            yield (at, at - rows, at) if upward else (at, at, at + 1 + rows)
    near = np.abs(column[max(0, at - FIRST_ROWS) : at + FIRST_ROWS])
    if len(column) < 100 or np.count_nonzero(near > size / STANDS_OUT) < 3:
        yield from [(at, 0, None), (at, 0, at)][: 1 + bool(at)]


def last_row_note(last: Claim, rows: Sequence[Row], apart: bool) -> str | None:
    """What to say of skipping the last of `rows`, if it sums up the table."""
    label, hollow = (footer.label_of(rows)[1], footer.is_hollow(rows)) if rows else ("", False)
    sums, means = last.summed, last.averaged
    if not sums or last.at < 2:
        return None
    if footer.is_statistic(label):
        averages = all(means) and (footer.MEAN.match(label) or sum(means) > 2)
        exceeds = footer.TOTAL.fullmatch(label) and last.exceeds
        return footer.skipped(label) if last.bears_out(label) or averages or exceeds else None
    if rows and any(map(footer.is_statistic, rows[-1])):
        return None  # a level that recurs
    whole = all(map(max, sums, means))  # every figure is a sum or a mean
    least = _TELLING_DIGITS
    if whole and (hollow or (apart and len(sums) > 1)):
        least = 1
    elif whole and last.at > 7:
        least = 3
    if last.telling >= least or (footer.TOTAL_WORD.search(label) and any(sums)):
        what = f"the totals {quoted(label)}" if label else "a row of totals"
        return f"skipped {what} below the table"
    if hollow and not label and all(means) and sum(means) >= _TELLING_DIGITS:
        return "skipped a row of means below the table"
    return None


def is_other_statistic(frame: pl.DataFrame, least_digits: int) -> bool:
    """Whether the last row is the median, deviation, count or an end of every column above it."""
    stated = [column.cast(pl.Float64) for column in frame if column.is_finite()[-1]]
    for name in ("median", "std", "min", "max", "count"):
        digits = [agreement(c[-1], getattr(c[:-1].drop_nans(), name)() or 0) for c in stated]
        if all(digits) and sum(digits) >= (1 if name == "count" else least_digits):
            return True
    return False


def refuse_summary(claim: Claim, rows: Sequence[Row], table: str) -> None:
    """`rows` end with that of the claim, and hold no more than it sums up."""
    *above, own = rows or [[]]
    cells = [cell for cell in own if not any(cell in row for row in above)]
    # Among many runs one could add up by chance, but hardly in two columns.
    credible = len(claim.summed) > 1 or (claim.start == 0 and claim.stop in (None, claim.at))
    if (label := next(filter(footer.TOTAL_WORD.search, cells), "")) and (
        claim.bears_out(label) or (claim.is_whole and footer.TOTAL.fullmatch(label))
    ):
        verb, what = "adds up", "totals and subtotals"
    elif (label := next(filter(footer.MEAN_WORD.search, cells), "")) and claim.is_mean:
        verb, what = "averages", "means"
    elif credible and all(claim.summed) and claim.telling >= _TELLING_DIGITS:
        label, verb, what = footer.label_of([*above, own])[1], "adds up", "totals"
    else:
        return
    side = "above" if claim.stop == claim.at else "below" if claim.start == claim.at else "around"
    raise summary_error(claim.at, label, table, f"{verb} the rows {side} it", what)


def summary_error(at: int, label: str, table: str, does: str, what: str) -> InputError:
    return InputError(
        f"Row {at + 1:,} of {table}{f', {quoted(label)},' if label else ''} {does}. "
        f"Delete the {what}, or they would be fitted as data."
    )

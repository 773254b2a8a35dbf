"""Numbers such as -999 that stand for a gap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.numeric.double_double import Ends
from slopewise.tables.base import Partition, Run, numbered
from slopewise.tables.evidence import widest
from slopewise.tables.options import Options

_NINES = [float(f"{'9' * whole}.{'9' * more}") for whole in range(1, 11) for more in range(5)]
_RUNS = [float(digit * length) for digit in "78" for length in range(3, 7)]
_LIMITS = [32767, 32768, 65535, 2147483647, 2147483648, 1e20, 9.96921e36, 3.402823e38]
_CODES = {sign * size for size in (*_NINES, *_RUNS, *_LIMITS) for sign in (1, -1)} - {9, 9.9}
_CODES |= {-999.25, -8888.8, -998, -9998, -9997, -1e30, *range(-8999, -999, 1000)}
# Surveys set these beside a code. Alone, they are as likely to be plain outliers.
_COMPANIONS = {sign * (10.0**n - k) for n in range(2, 7) for k in (2, 3, 4) for sign in (1, -1)}
_COMPANIONS |= {-8, -7, -88, -77, 77, 88}
_FEWEST_OTHERS = 4  # or one fewer beside a negative code
_FAR = 3  # times the range of the other values; 1 is enough for a negative or recurring code


def _is_far(code: float, ends: Ends, recurs: bool) -> bool:
    low, high = ends
    if code < 0 <= low and (recurs or code < -100 or code == -9.99):
        return True
    reach = (1 if code < -9 or (recurs and abs(code) > 100) else _FAR) * (high - low)
    gap = max(low - code, code - high)
    return gap > max(reach, abs(code) / (4 if gap > 20 * (high - low) else 2))


@dataclass(frozen=True)
class Spread:
    """A column's codes, and its other values."""

    codes: Mapping[float, tuple[int, int]]  # how often each occurs, and its first row
    others: int
    ends: Ends
    nines: bool  # they end in 9, as prices do

    @staticmethod
    def of(column: pl.Series, sought: Sequence[float], first_row: int = 1) -> "Spread":
        values = (column if column.dtype.is_float() else column.cast(pl.Float64)).to_numpy()
        coded = np.isin(values, np.array(sought, values.dtype))
        others, rows = values[~(coded | np.isnan(values))], np.flatnonzero(coded)
        found = zip(*np.unique(values[rows], return_index=True, return_counts=True), strict=True)
        codes = {_rounded(code): (int(n), first_row + int(rows[at])) for code, at, n in found}
        endings = [f"{value:g}"[-1] == "9" for value in {*others[:50]}]
        ends = float(others.min(initial=np.inf)), float(others.max(initial=-np.inf))
        return Spread(codes, len(others), ends, not endings or 2 * sum(endings) > len(endings) + 1)

    def merge(self, later: "Spread") -> "Spread":
        codes = dict(later.codes)
        for code, (count, row) in self.codes.items():
            codes[code] = count + codes.get(code, (0, 0))[0], row
        ends = widest([self.ends, later.ends])
        return Spread(codes, self.others + later.others, ends, self.nines and later.nines)

    def far_codes(self) -> list[float]:
        return [
            code
            for code, (count, _) in sorted(self.codes.items(), key=lambda item: item[1][1])
            if self.others >= _FEWEST_OTHERS - (code < 0)
            if _is_far(code, self.ends, count > 1)
            and not (self.nines and 0 < code < 20 * self.ends[1])
        ]


def _rounded(value: float) -> float:
    """Single precision holds -9.99 as -9.98999977."""
    return float(value if float(value) in _CODES else f"{value:.7g}")


def _sought(options: Options) -> list[float]:
    return sorted((_CODES | _COMPANIONS) - {*options.numbers(options.not_missing)})


def _spreads(sought: Sequence[float], item: tuple[Partition, int]) -> list[Spread]:
    return [Spread.of(column, sought, item[1]) for column in item[0].read()]


def ends_in_a_code(ends: Ends, first: pl.Series, options: Options) -> bool:
    """Whether it is worth a pass. The `first` rows may already show that the code is not far."""
    found = {code for end in ends if (code := _rounded(end)) in _CODES or code in _COMPANIONS}
    if not found:
        return False
    near = Spread.of(first, _sought(options))
    return not near.others or any(_is_far(code, near.ends, True) for code in found)


def refuse_codes(
    names: Sequence[str], partitions: Sequence[Partition], options: Options, run: Run
) -> None:
    found = run(partial(_spreads, _sought(options)), numbered(partitions), "Reading")
    for name, *spreads in zip(names, *found, strict=True):
        spread: Spread = reduce(Spread.merge, spreads)
        if (far := spread.far_codes()) and (options.missing or _CODES & {*far}):
            (count, row), (low, high) = spread.codes[far[0]], spread.ends
            first, *others = codes = [f"{code:.15g}" for code in far]
            more = f" and {count - 1:,} more" if count > 1 else ""
            also = f", and also {listed(others)}" if others else ""
            gaps = " ".join(f"--missing {code}" for code in codes)
            raise InputError(
                f"Column {quoted(name)} has {first} in row {row:,}{more}{also}, far outside its "
                f"other values, {low:g} to {high:g}. Give {gaps} if that marks a gap, or "
                f"{gaps.replace('--', '--not-')} if it is real."
            )

"""Numbers such as -999 that stand for a gap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate

import polars as pl

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.sources.base import Partition, Run
from slopewise.sources.evidence import ends_of, widest
from slopewise.sources.options import Options
from slopewise.sources.parts import Ends

_NINES = [float(f"{'9' * whole}.{'9' * more}") for whole in range(1, 11) for more in range(5)]
_RUNS = [float(digit * length) for digit in "78" for length in range(3, 7)]
_LIMITS = [32767, 32768, 65535, 2147483647, 2147483648, 9.96921e36]
_CODES = {sign * size for size in (*_NINES, *_RUNS, *_LIMITS) for sign in (1, -1)} - {9, 9.9}
# Surveys set these beside a code. Alone, they are as likely to be plain outliers.
_COMPANIONS = {sign * (10.0**n - k) for n in range(2, 7) for k in (2, 3, 4) for sign in (1, -1)}
_COMPANIONS |= {-8, -7, -88, -77, 77, 88}
_FEWEST_OTHERS = 4
_FAR = 3  # times the range of the other values; 1 is enough for a negative or recurring code


@dataclass(frozen=True)
class _Spread:
    codes: Mapping[float, tuple[int, int]]  # how often each occurs, and its first row
    others: int
    ends: Ends  # of the others
    nines: bool  # they end in 9, as prices do

    def merge(self, later: "_Spread") -> "_Spread":
        codes = dict(later.codes)
        for code, (count, row) in self.codes.items():
            codes[code] = count + codes.get(code, (0, 0))[0], row
        ends = widest([self.ends, later.ends])
        return _Spread(codes, self.others + later.others, ends, self.nines and later.nines)

    def is_far(self, code: float) -> bool:
        (low, high), recurs = self.ends, self.codes[code][0] > 1
        if self.others < _FEWEST_OTHERS or low <= code <= high or (self.nines and code > 0):
            return False
        if code < 0 <= low and (recurs or code < -100 or code == -9.99):
            return True
        nearest = low if code < low else high
        reach = (1 if code < -9 or (recurs and abs(code) > 100) else _FAR) * (high - low)
        return abs(code - nearest) > max(reach, abs(code) / 2)


def _rounded(value: float) -> float:
    """Single precision holds -9.99 as -9.98999977."""
    return value if value in _CODES else float(f"{value:.7g}")


def _spreads(sought: Sequence[float], item: tuple[Partition, int]) -> dict[str, _Spread]:
    spreads = {}
    for column in item[0].read():
        column = (column if column.dtype == pl.Float32 else column.cast(pl.Float64)).fill_nan(None)
        coded = column.is_in(pl.Series(sought).cast(column.dtype).implode())
        rows, others = coded.arg_true(), column.filter(~coded)
        found = pl.DataFrame({"code": column.gather(rows), "row": rows})
        groups = found.group_by("code").agg(pl.len(), pl.col("row").min()).rows()
        codes = {_rounded(code): (count, item[1] + row) for code, count, row in groups}
        endings = [f"{value:g}"[-1] == "9" for value in others.head(50).unique()]
        spreads[column.name] = _Spread(
            codes,
            len(others),
            ends_of(others),
            2 * sum(endings) >= len(endings) + 2 * bool(endings),
        )
    return spreads


def doubtful(ends: Mapping[str, Ends], options: Options) -> list[str]:
    """The columns that end in a code."""
    codes = (_CODES | _COMPANIONS if options.missing else _CODES) - {
        *options.numbers(options.not_missing)
    }
    return [name for name, pair in ends.items() if codes & {*map(_rounded, pair)}]


def refuse_codes(partitions: Sequence[Partition], options: Options, run: Run) -> None:
    sought = sorted((_CODES | _COMPANIONS) - {*options.numbers(options.not_missing)})
    firsts = accumulate((partition.rows for partition in partitions), initial=1)
    found = list(
        run(partial(_spreads, sought), list(zip(partitions, firsts, strict=False)), "Reading")
    )
    for name in found[0]:
        spread = reduce(_Spread.merge, (spreads[name] for spreads in found))
        far = sorted(filter(spread.is_far, spread.codes), key=lambda code: spread.codes[code][1])
        if _CODES & {*far} or (far and options.missing):
            (count, row), (low, high) = spread.codes[far[0]], spread.ends
            codes = [f"{code:.15g}" for code in far]
            mends = (
                " ".join(f"--{f} {code}" for code in codes) for f in ("missing", "not-missing")
            )
            raise InputError(
                f"Column {quoted(name)} has {codes[0]} in row {row:,}"
                f"{f' and {count - 1:,} more' if count > 1 else ''}"
                f"{f', and also {listed(codes[1:])}' if codes[1:] else ''}, far outside its other "
                f"values, {low:g} to {high:g}. Give {next(mends)} if that marks a gap, or "
                f"{next(mends)} if it is real."
            )

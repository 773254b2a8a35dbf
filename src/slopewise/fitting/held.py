"""The rows themselves, for methods that cannot be a fold: all of them, or a seeded sample."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from slopewise.engine.summaries.base import Batch, Sums, joined
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.engine.summaries.sample import is_drawn
from slopewise.errors import InputError, quoted
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.least_squares import LARGEST
from slopewise.formula.learning import no_rows_error
from slopewise.formula.observations import Observations


@dataclass(frozen=True, eq=False)
class Held:
    observations: Observations
    complete: int  # rows in the table, of which these may be a sample


def held_rows(frame: ModelFrame, most: int, seed: int = 0, complete: int | None = None) -> Held:
    """About `most` rows at most, in order. Give the number of `complete` rows if it is known."""
    if complete is None and frame.source.rows > most:
        complete = frame.fold(_counted, "Counting rows").total
    share = most / complete if complete else 1.0
    batches, left_out, count = [], LeftOut(), 0
    for batch, lost, rows in frame.each(partial(_drawn, share, seed), "Holding rows"):
        batches.append(batch)
        left_out, count = left_out.merge(lost), count + rows
    if not count:
        raise no_rows_error(left_out)
    return Held(Observations(frame.design, joined(batches), left_out), count)


def _counted(rows: Observations) -> Sums:
    return Sums(len(rows))


def _drawn(share: float, seed: int, rows: Observations) -> tuple[Batch, LeftOut, int]:
    batch = rows.batch if share >= 1 else rows.batch.filter(is_drawn(rows.numbers, share, seed))
    return batch, rows.left_out, len(rows)


def refuse_huge(rows: Observations) -> None:
    """Errors are squared, and spreads are differences."""
    for name, column in {**rows.values, rows.design.formula.response.label: rows.response}.items():
        row = int(np.argmax(np.abs(column.high)))
        if abs(column.high[row]) > LARGEST:
            raise InputError(
                f"Row {rows.numbers[row]}: {quoted(name)} is {column.high[row]:.6g}, past the "
                f"limit of {LARGEST:g}. Change its units, or correct the cell."
            )

"""Keeps totals and codes for gaps out of the numbers, at little cost to a table that has none.

The first and last rows and each column's ends show where to look. Only then are the rows read.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import islice

import polars as pl

from slopewise.errors import quoted
from slopewise.numeric.double_double import Ends
from slopewise.tables import codes, footer, totals
from slopewise.tables.base import Run
from slopewise.tables.evidence import NO_ENDS, ends_of, widest
from slopewise.tables.options import Options
from slopewise.tables.parts import Row
from slopewise.tables.survey import Rows, Survey
from slopewise.tables.totals import Claim, Tally

MOST_CELLS_AT_ONCE = 1 << 22
_MOST_SUMMED = 6  # columns, which is evidence enough
_MOST_ROWS_FOR_A_MEDIAN = 10_000_000
_ROWS_AT_ONCE = 1 << 18


@dataclass
class Share:
    """One part's rows in a source."""

    known: Survey
    partitions: list[Rows]
    ends: dict[str, Ends | None]  # of each numeric column, where they are known
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return sum(partition.rows for partition in self.partitions)

    def drop_last_row(self) -> None:
        last = self.partitions.pop()
        if last.rows > 1:
            self.partitions.append(replace(last, rows=last.rows - 1, beyond=last.beyond + 1))


def screen(shares: Sequence[Share], options: Options, run: Run) -> None:
    """Take totals off the end of each share. Refuse any others, and codes."""
    shares = [share for share in shares if share.partitions]
    doubtful: dict[str, None] = {}
    for share, head in zip(shares, _glance(shares, run), strict=True):
        # Predictions for a frame must line up with its rows.
        if not (options.gap_rows and share.known.part.in_memory):
            _without_totals(share, totals.tally(head[:_MOST_SUMMED]), run)
        for (name, ends), first in zip(share.ends.items(), head, strict=True):
            # A total that was skipped may have hidden a code at the end.
            if share.notes or (ends and codes.ends_in_a_code(ends, first, options)):
                doubtful[name] = None
    if names := list(doubtful):
        partitions = [rows.only(names) for share in shares for rows in share.partitions]
        codes.refuse_codes(names, partitions, options, run)


def screen_later(
    shares: Sequence[Share], options: Options, run: Run
) -> Callable[[Mapping[str, Ends]], None] | None:
    """Finding the ends of a large frame takes as long as fitting it, and the fit sees them too.

    So only its first and last rows are screened now. What is left can only refuse the table.
    """
    share, *others = shares
    unknown = [name for name, ends in share.ends.items() if ends is None]
    if others or not share.known.part.in_memory or share.rows * len(unknown) < MOST_CELLS_AT_ONCE:
        screen(shares, options, run)
        return None
    last = share.partitions[-1].only(unknown[:_MOST_SUMMED]).read().tail(1)
    share.ends |= dict.fromkeys(unknown, NO_ENDS) | {
        column.name: ends_of(column) for column in last
    }
    screen(shares, options, run)

    def finish(known: Mapping[str, Ends]) -> None:
        if unknown:
            share.ends |= {name: known.get(name) for name in unknown}
            screen(shares, options, run)
            unknown.clear()

    return finish


def _glance(shares: Sequence[Share], run: Run) -> Iterator[list[pl.Series]]:
    """Find the ends that are not known yet, and give the first rows of each share."""
    tasks = []
    for share in shares:
        unknown = [name for name, ends in share.ends.items() if ends is None]
        first, *later = share.partitions
        tasks.append([(first, unknown, list(share.ends))])
        tasks[-1] += [(rows, unknown, []) for rows in later if unknown]
    results = iter(run(_look, [task for own in tasks for task in own], "Reading"))
    for share, own in zip(shares, tasks, strict=True):
        ends, heads = zip(*islice(results, len(own)), strict=True)
        share.ends |= {name: widest(found[name] for found in ends) for name in ends[0]}
        yield heads[0]


def _look(task: tuple[Rows, list[str], list[str]]) -> tuple[dict[str, Ends], list[pl.Series]]:
    rows, unknown, opening = task
    cells = rows.only(opening or unknown).read().to_dict()
    head = [cells[name].head(totals.FIRST_ROWS) for name in opening]
    return {name: ends_of(cells[name]) for name in unknown}, head


def _has_odd_peak(rows: Rows) -> bool:
    """A trend or a long tail stands out too, so the peak's neighbours are tried before all rows."""
    frame, reach = rows.read(), totals.FIRST_ROWS
    for column in frame:
        ends = [at for at in (column.arg_min(), column.arg_max()) if at is not None] or [0]
        peak = max(ends, key=lambda at: abs(column[at] or 0))
        near = totals.tally(frame[max(0, peak - reach) : peak + reach].get_columns())
        if any(
            c.is_close or (c.outweighs and not c.start and c.at == min(peak, reach))
            for c in near.others
        ):
            return True
    return False


def _tally(rows: Rows) -> Tally:
    pieces = rows.read().iter_slices(_ROWS_AT_ONCE)
    return reduce(Tally.merge, (totals.tally(piece.get_columns()) for piece in pieces))


def _without_totals(share: Share, head: Tally, run: Run) -> None:
    known, height, names = share.known, share.rows, list(share.ends)[:_MOST_SUMMED]
    text, table = partial(known.text, height=height, run=run), known.part.label
    tail, apart = text(max(0, height - footer.LAST_ROWS), height), known.part.ends_apart
    if not known.part.typed and footer.is_evident_total(
        top := text(0, min(height, footer.LAST_ROWS))[::-1]
    ):
        raise totals.summary_error(
            0, footer.label_of(top)[1], table, "adds up the rows below it", "totals"
        )

    def tallied() -> Tally:
        partitions = [rows.only(names) for rows in share.partitions]
        tallies: Iterable[Tally] = run(_tally, partitions, "Adding up")
        return reduce(Tally.merge, tallies)

    found: Tally | None = head
    claims: list[Claim] = []
    if height > head.last.at + 1:
        claims = [claim for claim in head.others if claim.stop]
        odd_end = tail and (footer.is_hollow(tail) or any(map(footer.is_statistic, tail[-1])))
        names = names if odd_end else _with_odd_peaks(share, names, head, run)
        found = tallied() if names else None
    while found and (notes := _last_rows_notes(share, found.last, tail, apart, run)):
        share.notes += notes
        for _ in notes:
            share.drop_last_row()
        found, tail, apart = tallied(), tail[: -len(notes)], False
    claims += found.others if found else []
    # Only a row whose figures fit has its label read. That may mean reading its piece again.
    fitting = [c for c in claims if any(c.summed) or c.is_mean or c.is_whole]
    early = sorted((c for c in fitting if c.at < totals.FIRST_ROWS), key=lambda claim: claim.at)
    late = [c for c in fitting if c.at >= totals.FIRST_ROWS and (c.is_close or not c.start)]
    for claim in early + sorted(late, key=lambda claim: (claim.start > 0, -claim.telling))[:2]:
        rows = text(max(claim.start, claim.at - footer.LAST_ROWS), claim.at + 1)
        totals.refuse_summary(claim, rows, table)


def _with_odd_peaks(share: Share, names: Sequence[str], head: Tally, run: Run) -> list[str]:
    """The columns whose ends stand out from the first rows, if any peak looks like a total."""
    standing = []
    for name, usual in zip(names, head.usual.tolist(), strict=True):
        low, high = share.ends[name] or NO_ENDS
        if max(-low, high) / totals.STANDS_OUT > usual:
            standing.append(name)
    partitions = [rows.only(standing) for rows in share.partitions if standing]
    return standing if any([*run(_has_odd_peak, partitions, "Reading")]) else []


def _last_rows_notes(
    share: Share, last: Claim, tail: Sequence[Row], apart: bool, run: Run
) -> list[str]:
    """One for each of the last rows that is not data."""
    if labels := footer.statistics_below(tail, False) if tail else []:
        return [*map(footer.skipped, labels)]
    if note := totals.last_row_note(last, tail, apart):
        return [note]
    label = footer.label_of(tail)[1] if tail else ""
    if footer.STATISTIC.match(label) and share.rows < _MOST_ROWS_FOR_A_MEDIAN:
        partitions = [rows.only(list(share.ends)[:3]) for rows in share.partitions]
        in_a_block = share.notes or (tail[1:] and any(map(footer.is_statistic, tail[-2])))
        if totals.is_other_statistic(
            pl.concat(run(Rows.read, partitions, "Reading")), 3 if in_a_block else 5
        ):
            return [footer.skipped(label)]
    elif footer.is_statistic(label):
        share.notes.append(f"kept the last row, {quoted(label)}, as data")
    return []

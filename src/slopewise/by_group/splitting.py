"""A table, read once and split into the frame of each group."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from slopewise.by_group.views import GroupFrame, Member, OneGroup, Unlisted
from slopewise.engine.fold import each_partition, fold
from slopewise.engine.summaries.base import Batch, Sums, joined
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.engine.views import filtered
from slopewise.errors import InputError, quoted
from slopewise.fitting.frame import ModelFrame, column_roles, model_frame
from slopewise.fitting.needs import Needs
from slopewise.formula.conditions import holds, read_where, unmet
from slopewise.formula.design import Design
from slopewise.formula.groups import Groups
from slopewise.formula.learning import no_rows_error
from slopewise.formula.observations import observe
from slopewise.formula.variables import Variable
from slopewise.numeric.double_double import Flags, Integers
from slopewise.tables.base import Role, Run, Source, Table

MOST_CELLS_HELD = 50_000_000
MOST_GROUPS_REREAD = 200  # past the cells that are held, each group's passes read the whole table


@dataclass(frozen=True, eq=False)
class Apart:
    """Rows in hand, in order of their groups and otherwise as they stood."""

    batch: Batch
    codes: Integers

    @staticmethod
    def of(groups: Groups, batches: list[Batch]) -> Apart:
        whole = joined(batches)
        codes = groups.codes(whole.frame)
        order = np.argsort(codes, kind="stable")
        return Apart(whole.take(order), codes[order])

    def __getitem__(self, code: int) -> Batch:
        return self.batch.slice(*np.searchsorted(self.codes, [code, code + 1]).tolist())


@dataclass(frozen=True, eq=False)
class Split:
    whole: ModelFrame  # of all the groups, with nothing learned
    table: Table
    by: str
    groups: Groups
    ungrouped: LeftOut  # the rows with a gap in that column

    @cached_property
    def sizes(self) -> Integers:
        """The rows of each group, whether or not they are complete."""
        return self._counted(self.whole.source)

    @cached_property
    def sizes_before_where(self) -> Integers:
        return self.sizes if self._condition is None else self._counted(self._condition[1])

    def _counted(self, source: Source) -> Integers:
        task = partial(_sizes, self.groups)
        sizes: Integers = fold(source, task, self.whole.run, "Counting rows").total
        return sizes

    def frames(self, codes: Integers) -> Iterator[ModelFrame]:
        """Of these groups in turn, with nothing learned."""
        wanted = np.isin(np.arange(len(self.groups) + 1), codes)
        width, held = len(self.whole.source.schema) + 1, None
        if not len(codes):
            return
        if self._can_hold_all or self.sizes[codes].sum() * width <= MOST_CELLS_HELD:
            held = self._held(wanted)
        elif len(codes) > MOST_GROUPS_REREAD:
            raise InputError(
                f"{len(codes):,} groups of {quoted(self.by)} must be fitted one at a time, and "
                f"past {MOST_CELLS_HELD // width:,} rows the limit is {MOST_GROUPS_REREAD:,} "
                "groups. Use coarser ones, or fit the table in parts with --where."
            )
        lost = self.unmet(codes)
        for code in codes.tolist():
            yield self._frame(code, held, lost.get(code, LeftOut()))

    def frame(self, code: int) -> ModelFrame:
        """Who asks for one group will often ask for others, so all are held if they can be."""
        if not self._can_hold_all:
            return next(self.frames(np.array([code])))
        return self._frame(code, self._all, self.unmet(np.array([code])).get(code, LeftOut()))

    @property
    def _can_hold_all(self) -> bool:
        source = self.whole.source
        return source.rows * (len(source.schema) + 1) <= MOST_CELLS_HELD

    @cached_property
    def _all(self) -> Apart:
        return self._held(np.arange(len(self.groups) + 1) < len(self.groups))

    def _held(self, wanted: Flags) -> Apart:
        task, whole = partial(_chosen, self.groups, wanted), self.whole
        return Apart.of(self.groups, [*each_partition(whole.source, task, whole.run, "Splitting")])

    def _frame(self, code: int, held: Apart | None, lost: LeftOut) -> ModelFrame:
        whole, member = self.whole, Member(self.groups, code)
        if held is None:
            own = replace(whole, source=filtered(whole.source, member.holds, whole.run))
        else:
            own = whole.holding(held[code])
        table = OneGroup(whole.table, member)
        return GroupFrame(**vars(replace(own, unmet=lost)), own_table=table)

    @cached_property
    def _condition(self) -> tuple[Variable, Source] | None:
        """With the rows before it chose among them."""
        if self.whole.where is None:
            return None
        condition = read_where(self.whole.where, self.table)
        roles = {self.by: Role.CATEGORY, **column_roles([condition])}
        return condition, self.table.select(roles, self.whole.run)

    def unmet(self, codes: Integers) -> dict[int, LeftOut]:
        """The rows of each of these groups that `where` left out, and at -1 all its others."""
        if self._condition is None:
            return {}
        condition, source = self._condition
        task = partial(_unmet, condition, self.groups, codes)
        return fold(source, task, self.whole.run, "Choosing rows").counts


@dataclass(frozen=True, eq=False)
class _Unmet:
    counts: dict[int, LeftOut]

    def merge(self, other: _Unmet) -> _Unmet:
        none, codes = LeftOut(), self.counts.keys() | other.counts.keys()
        return _Unmet({c: self.counts.get(c, none).merge(other.counts.get(c, none)) for c in codes})


def _unmet(condition: Variable, groups: Groups, wanted: Integers, batch: Batch) -> _Unmet:
    failing = batch.filter(~holds(condition.expression, batch))
    is_wanted = np.isin(groups.codes(failing.frame), wanted)
    apart = Apart.of(groups, [failing.filter(is_wanted)])
    counts = {code: unmet(condition, apart[code]) for code in np.unique(apart.codes).tolist()}
    return _Unmet({**counts, -1: unmet(condition, failing.filter(~is_wanted))})


def _sizes(groups: Groups, batch: Batch) -> Sums:
    return Sums(np.bincount(groups.codes(batch.frame) + 1, minlength=len(groups) + 1)[1:])


def _chosen(groups: Groups, wanted: Flags, batch: Batch) -> Batch:
    return batch.filter(wanted[groups.codes(batch.frame)])


def _gaps(design: Design, batch: Batch) -> LeftOut:
    return observe(design, batch).left_out


def split_table(
    formula: str, table: Table, run: Run, by: str, needs: Needs, **columns: Any
) -> Split:
    """`columns` are keywords of `model_frame`."""
    if not isinstance(by, str):
        raise InputError('Put the groups in one column of the table and name it: by="shop".')
    by, needs = table.resolve(by), replace(needs, patient=False)
    listed = Unlisted(table, by)
    frame = model_frame(formula, listed, run, also=[by], needs=needs, learned=False, **columns)
    _refuse_other_uses(frame, by)
    # A group whose every row has a gap is still a group, and is told why it has no fit.
    kinds = dict(frame.design.kinds)
    keys = Design(frame.design.formula, {by: kinds.pop(by)})
    (groups,) = replace(frame, design=keys).groups([[by]])
    ungrouped = fold(frame.source, partial(_gaps, keys), run, "Counting rows")
    if not len(groups):
        raise no_rows_error(frame.unmet.merge(ungrouped))
    if len(groups) == 1:
        raise InputError(
            f"{quoted(by)} has only the group {quoted(groups.names[0])} in the rows used, so there "
            "is nothing to split. Drop --by, or name another column."
        )
    if len(groups) == frame.source.rows - ungrouped.rows:
        raise InputError(
            f"{quoted(by)} has a group for each of its {len(groups):,} rows, and one row is too "
            "few for a fit. Give --by a column whose values repeat."
        )
    whole = replace(frame, design=replace(frame.design, kinds=kinds), also=())
    return Split(whole, table, by, groups, ungrouped)


def _refuse_other_uses(frame: ModelFrame, by: str) -> None:
    design, grouped = frame.design, frame.design.formula.grouped
    uses: dict[str, Sequence[str | None]] = {
        "--exposure": [design.exposure],
        "--trials": [design.trials],
        "the formula": [
            *design.formula.response.columns,
            *design.inputs,
            *grouped.columns,
            *grouped.slopes,
        ],
        "--weights": design.weights.columns if design.weights else [],
        "--cluster": frame.cluster,
        "--order": [frame.order],
    }
    for place, names in uses.items():
        if by in names:
            raise InputError(
                f"{quoted(by)} is the same in every row of a group, so {place} cannot use it with "
                "--by. Leave it out of one or the other."
            )

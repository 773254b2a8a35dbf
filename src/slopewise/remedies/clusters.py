"""Looks through the rest of the table for the groups that make neighbouring rows alike."""

import numpy as np
import polars as pl

from slopewise.checks.independence import SIZE, dependence, leading_predictor
from slopewise.checks.verdict import Checks
from slopewise.engine.fold import read_whole
from slopewise.errors import InputError
from slopewise.fitting.frame import ModelFrame
from slopewise.tables.base import Role

MOST_CELLS = 3_000_000  # of the whole table, which is read again for this
FEWEST_CLUSTERS = 12
_OWN_TIMES = 0.75  # the share of rows with a time of their own, from which they are one series
_MOST_CHANGES = 0.6  # the share of neighbours that may lie in different groups
_MOST_WITHIN = 0.9  # the share of the residuals' variance that groups may leave


def _is_one_series(checks: Checks) -> bool:
    """Each row has its own time, so any groups would be mere stretches of it."""
    rows, order = checks.held.observations.batch.frame, checks.model.frame.order
    if order is None:
        return leading_predictor(checks.held) is not None
    return rows[order].n_unique() > _OWN_TIMES * rows.height


def find_clusters(checks: Checks) -> tuple[ModelFrame, pl.Series] | None:
    """A frame clustered by a column within which all the streaks lie, and that whole column."""
    frame, design, patterns = checks.model.frame, checks.model.design, checks.patterns
    table = frame.table
    names = [name for name in table.names if name not in design.kinds or name == frame.order]
    if patterns is None or patterns.dependence is None or _is_one_series(checks):
        return None
    if not 0 < len(names) * frame.source.rows <= MOST_CELLS:
        return None
    scatter = patterns.fans.evened
    source = table.select(dict.fromkeys(names, Role.AS_IS), frame.run)
    others = read_whole(source, frame.run, "Looking for groups")
    shares = {}
    for column in others[scatter.numbers - 1]:
        if column.dtype.is_nested() or column.dtype == pl.Object or column.has_nulls():
            continue
        changes = column.ne_missing(column.shift()).to_numpy()
        if changes[scatter.linked].mean() > _MOST_CHANGES or column.n_unique() < FEWEST_CLUSTERS:
            continue
        between = dependence(scatter, changes)
        bar = patterns.dependence.rho / 2 + max(changes.sum(), 1) ** -0.5
        if between and between.rho < (SIZE if between.is_problem else bar):
            codes = column.cast(pl.String).rank("dense").to_numpy().astype(np.intp) - 1
            sums, counts = np.bincount(codes, scatter.residual), np.bincount(codes)
            within = scatter.sse - np.sum(sums**2 / counts)
            shares[column.name] = within / (len(codes) - len(counts)) / scatter.sse * len(codes)
    for name in sorted(
        (name for name in shares if shares[name] < _MOST_WITHIN), key=shares.__getitem__
    )[:2]:
        try:
            found = frame.reread(cluster=name)
        except InputError:
            continue
        # A gap in the column would drop rows.
        if checks.model.refit(found).n == checks.model.n:
            return found, others[name]
    return None

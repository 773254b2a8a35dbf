"""Groups rows by the settings of their predictors, for the lack-of-fit test."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from slopewise.fitting.finding import Classic
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.numeric.distributions import f_p_value

MOST_SETTINGS = 20_000


@dataclass(frozen=True, eq=False)
class _Settings:
    """Each setting's total weight and weighted residual; None once there are too many."""

    totals: pl.DataFrame | None

    @staticmethod
    def of(rows: Residuals) -> _Settings:
        observations, weights = rows.observations, rows.observations.weights_or_ones
        names = observations.design.formula.predictors
        keys = {f"key{k}": observations.batch.frame[name] for k, name in enumerate(names)}
        figures = {"key": np.zeros(len(weights)), "weight": weights, "sum": weights * rows.residual}
        return _Settings._grouped(pl.DataFrame({**keys, **figures}))

    @staticmethod
    def _grouped(table: pl.DataFrame) -> _Settings:
        totals = table.group_by(table.columns[:-2], maintain_order=True).sum()
        return _Settings(totals if totals.height <= MOST_SETTINGS else None)

    def merge(self, other: _Settings) -> _Settings:
        if self.totals is None or other.totals is None:
            return _Settings(None)
        return _Settings._grouped(pl.concat([self.totals, other.totals]))


def _settings_of(model: Parametric, held: Residuals) -> tuple[int, float] | None:
    """The number of settings, and the sum of squares of their means about the fit."""
    totals, rows = _Settings.of(held).totals, len(held)
    if totals is not None and rows < model.n:
        # A sample with so few repeats comes from far more settings, so it spares us the pass.
        if rows - totals.height < rows**2 / MOST_SETTINGS / 8:
            return None
        totals = model.fold(_Settings.of, "Grouping repeated rows").totals
    if totals is None:
        return None
    return totals.height, float(np.sum(totals["sum"].to_numpy() ** 2 / totals["weight"].to_numpy()))


def lack_of_fit(model: Parametric, held: Residuals) -> Classic:
    solution = model.solution
    if (settings := _settings_of(model, held)) is None:
        return Classic(note=f"the predictors have over {MOST_SETTINGS:,} settings")
    count, lack = settings
    df_lack, df_pure, pure = count - solution.rank, solution.rows - count, solution.sse - lack
    if not df_pure:
        return Classic(note="no two rows have the same predictors")
    if not df_lack:
        return Classic(note="the model has a coefficient for each setting")
    if pure <= 1e-12 * solution.sse:
        return Classic(note="repeated rows agree exactly")
    f = lack / df_lack / (pure / df_pure)
    return Classic(f, float(f_p_value(f, df_lack, df_pure)), (df_lack, df_pure))

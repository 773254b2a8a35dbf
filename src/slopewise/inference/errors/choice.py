"""The standard errors that a kind asks for."""

from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from slopewise.fitting.estimates import Estimates, Sandwich, unit_rows
from slopewise.fitting.parametric import Parametric
from slopewise.inference.errors.clusters import cr1, cr2
from slopewise.inference.errors.cosines import cosines
from slopewise.inference.errors.newey_west import newey_west
from slopewise.inference.errors.uneven import hc1, hc3, undefined
from slopewise.numeric.double_double import Floats

Fitted = TypeVar("Fitted", bound=Parametric)


def with_errors(model: Fitted) -> Fitted:
    if model.kind.errors == "classical":
        return model
    sandwich = _sandwich(model, unit_rows(model.solution.root[~model.solution.aliased]))
    if not model.solution.df_residual or not (model.assumes_normal or model.squares > 1e-18):
        sandwich = undefined(sandwich, "There are no residuals to measure robust errors from.")
    return replace(model, sandwich=sandwich)


def _sandwich(model: Parametric, directions: Floats) -> Sandwich:
    """Any `own_df` are those of the whitened `directions`."""
    kind = model.kind
    if kind.errors == "hac":
        return (
            cosines(model, directions) if kind.lags is None else newey_west(model, int(kind.lags))
        )
    if kind.errors == "cr2":
        return cr2(model, directions)
    return {"hc1": hc1, "hc3": hc3, "cr1": cr1}[kind.errors](model)


def with_exact_df(model: Parametric) -> Estimates:
    """Its estimates, for questions that are worth another pass over the rows, if it has them."""
    if model.training is None:
        return model.estimates
    return replace(model.estimates, exact_df=partial(_exact_df, model))


def _exact_df(model: Parametric, directions: Floats) -> Floats:
    df = _sandwich(model, directions).own_df
    return np.full(len(directions), np.nan) if df is None else df

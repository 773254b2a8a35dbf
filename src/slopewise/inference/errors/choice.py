"""The standard errors that a kind asks for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from slopewise.cores import sharing_cores
from slopewise.errors import InputError
from slopewise.fitting.estimates import Estimates, Sandwich, unit_rows
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.parametric import Parametric
from slopewise.inference.errors.clusters import cr1, cr2
from slopewise.inference.errors.cosines import cosines
from slopewise.inference.errors.newey_west import newey_west
from slopewise.inference.errors.uneven import hc1, hc3, undefined
from slopewise.numeric.double_double import Floats, Integers

Fitted = TypeVar("Fitted", bound=Parametric)


def with_errors(model: Fitted) -> Fitted:
    if model.kind.errors == "classical":
        return model
    if not model.solution.rank:
        raise InputError(
            "Every term is aliased, so no estimate is left to have a robust error. Add a predictor "
            "that varies, or an intercept."
        )
    roots, owners = unit_rows(model.solution.root[~model.solution.aliased]), model.estimates.owners
    terms = [np.flatnonzero(owners == term) for term in np.flatnonzero(np.bincount(owners) > 1)]
    sandwich = _sandwich(model, np.vstack([roots, np.eye(len(roots))]), terms)
    if sandwich.own_df is not None:
        own, of_axes = np.split(sandwich.own_df, 2)
        gains = None if sandwich.joint_gains is None else sandwich.joint_gains[: len(own)]
        sandwich = replace(sandwich, own_df=own, axis_df=of_axes, joint_gains=gains)
    if not model.solution.df_residual or not (model.assumes_normal or model.squares > 1e-18):
        sandwich = undefined(sandwich, "There are no residuals to measure robust errors from.")
    return replace(model, sandwich=sandwich)


def under_errors(model: Fitted, frame: ModelFrame, **errors: Any) -> Fitted:
    """The same fit with other options for its errors. `frame` holds any clusters."""
    kind = replace(model.kind, **errors)
    if not model.has_classical_errors:  # then only its own fit knows how to scale a sandwich
        return model.fit(kind, frame)
    return with_errors(replace(model, kind=kind, training=frame))


def _sandwich(model: Parametric, directions: Floats, terms: Sequence[Integers] = ()) -> Sandwich:
    """Any `own_df` are those of the whitened `directions`."""
    kind = model.kind
    if kind.errors == "hac":
        return (
            cosines(model, directions) if kind.lags is None else newey_west(model, int(kind.lags))
        )
    if kind.errors == "cr2":
        with sharing_cores(len(model.frame.source.partitions)):
            return cr2(model, directions, terms)
    return {"hc1": hc1, "hc3": hc3, "cr1": cr1}[kind.errors](model)


def with_exact_df(model: Parametric) -> Estimates:
    """Its estimates, for questions that are worth another pass over the rows, if it has them."""
    if model.training is None:
        return model.estimates
    return replace(model.estimates, exact_df=partial(_exact_df, model))


def _exact_df(model: Parametric, directions: Floats) -> Floats:
    df = _sandwich(model, directions).own_df
    return np.full(len(directions), np.nan) if df is None else df

"""Each row's chances had it been left out, by one Newton step from the fit. No refit is needed.

A row of weight w stands for w alike, of which one is left out.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from slopewise.engine.summaries.base import Batch, Sums, joined
from slopewise.engine.summaries.sample import draws, places_drawn
from slopewise.fitting.frame import batch_rows
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.residuals import Residuals
from slopewise.inference.classification import Classification, area_under_curve
from slopewise.models.generalised.likelihood import chances_of, whitened_equations
from slopewise.models.generalised.model import Generalised
from slopewise.models.generalised.outcomes import Outcomes
from slopewise.models.generalised.working import ClassRows, SingleRows
from slopewise.numeric.double_double import Floats

MOST_ROWS, _MOST_CELLS = 100_000, 2_000_000
_MOST_PAIRED = 700  # of each class
_LEAST_SLACK = 0.01  # one step cannot tell what is left where a row alone settles its fit
_SEED = 3


def _shares(model: Generalised) -> Floats:
    """Of each class's rows, that are drawn. A rare class keeps them all."""
    totals, size = model.response.totals, len(model.classes)
    most = min(MOST_ROWS, _MOST_CELLS // (len(model.design.kinds) + size))
    if model.n <= most:
        return np.ones(size)
    return np.asarray(np.minimum(1.0, most / size / (model.n * totals / totals.sum())))


def _drawn_share(shares: Floats, y: Floats) -> Floats:
    return np.interp(y, np.arange(len(shares)), shares)


def _draw(shares: Floats, rows: Residuals) -> Sums:
    batch = rows.observations.batch
    if shares.min() < 1:
        share = _drawn_share(shares, Outcomes.of(rows.observations).y)
        batch = batch.take(np.flatnonzero(draws(rows.numbers, _SEED) < share))
    return Sums([batch])


def held_out_look(model: Parametric) -> Callable[[Residuals], Sums]:
    assert isinstance(model, Generalised)
    return partial(_draw, _shares(model))


def sample_of(model: Generalised) -> Batch:
    return joined(model.seen(held_out_look).total)


def two_classes(model: Generalised) -> Classification | None:
    """None if a row's chance would pass 1, as the log link allows."""
    rows, shares = model.working_on(sample_of(model)), _shares(model)
    assert isinstance(rows, SingleRows)
    y, link, family = rows.outcomes.y, rows.likelihood.link, rows.likelihood.family
    # A row of several trials is an entry for its failures and one for its successes.
    weights = np.array([1 - y, y]) * rows.outcomes.weights_or_ones
    truth, at = np.nonzero(weights)
    weights, linear, distance = weights[truth, at], rows.linear[at], rows.distance[at]
    score, information = family.derivatives(
        link, truth.astype(np.float64), linear, link.means(linear)
    )
    own = np.minimum(weights, 1)
    pulls = own * score / np.maximum(1 - own * information * distance, _LEAST_SLACK)
    left_out, weights = linear - pulls * distance, weights / _drawn_share(shares, y)[at]
    means = link.means(left_out)
    if means.mean.max() > 1:
        return None
    chances = np.array([means.complement, means.mean]).clip(1e-300, 1)
    found = Classification.of(model.classes, truth, chances, weights)

    # Ranking rows that different fits predicted is biased, so each pair is left out together.
    no, yes = (np.flatnonzero(truth == side) for side in (0, 1))
    no, yes = (
        side[places_drawn(rows.numbers[at[side]], _MOST_PAIRED, _SEED + 1)] for side in (no, yes)
    )
    whitened = [model.solution.whiten(rows.columns.take(at[side])) for side in (yes, no)]
    shared = np.subtract.outer(pulls[yes], pulls[no]) * (whitened[0] @ whitened[1].T)
    apart = np.subtract.outer(left_out[yes], left_out[no]) + shared
    fitted = linear.round(9)
    optimism = np.sign(np.subtract.outer(fitted[yes], fitted[no])) - np.sign(apart.round(9))
    mean = weights[yes] @ optimism @ weights[no] / (weights[yes].sum() * weights[no].sum())
    auc = (area_under_curve(fitted, truth == 1, weights) or 0.0) - mean / 2
    return replace(found, auc=float(np.clip(auc, 0, 1)), sampled=bool(shares.min() < 1))


def several_classes(model: Generalised) -> Classification:
    batch, shares = sample_of(model), _shares(model)
    pieces = batch.pieces(batch_rows(len(model.classes) * model.solution.rank // 4 + 1) // 4)
    chances = np.hstack([_left_out(model.working_on(piece)) for piece in pieces])
    rows = Outcomes.of(model.working_on(batch).observations)
    weights = rows.weights_or_ones / _drawn_share(shares, rows.y)
    found = Classification.of(model.classes, rows.y.astype(np.intp), chances, weights)
    return replace(found, auc=None, sampled=bool(shares.min() < 1))


def _left_out(rows: Residuals) -> Floats:
    assert isinstance(rows, ClassRows)
    whitened = whitened_equations(rows.solution, rows.observations.columns).transpose(1, 0, 2)
    own = np.minimum(rows.outcomes.weights_or_ones, 1)[:, None, None]
    spreads, chances = own * whitened @ whitened.mT, rows.chances[1:].T[:, :, None]
    identity = np.eye(len(rows.linear))
    hats = spreads @ (chances * identity - chances * chances.mT)
    high = np.trace(hats, axis1=1, axis2=2) > 1 - _LEAST_SLACK
    hats[high] /= (np.abs(np.linalg.eigvals(hats[high])).max(axis=1) / (1 - _LEAST_SLACK)).clip(1)[
        :, None, None
    ]
    moves = np.linalg.solve(identity - hats, spreads @ rows.gaps[1:].T[:, :, None])
    return chances_of(rows.linear - moves[:, :, 0].T)

"""The interval for a new count or amount."""

import numpy as np
import scipy

from slopewise.fitting.new_rows import NewRows
from slopewise.models.generalised.model import Generalised
from slopewise.numeric.distributions import t_critical
from slopewise.numeric.double_double import Floats


def new_value_ends(
    model: Generalised, rows: NewRows, mean: Floats, low: Floats, high: Floats, level: float
) -> dict[str, Floats]:
    """The family's own quantiles, widened by the doubt that `low` to `high` puts on the mean.

    Counts that scatter more than Poisson's are given that scatter.
    """
    is_count = model.family != "binomial" and model.is_counted and model.response.whole
    if not (is_count or model.family == "gamma"):
        return {}
    critical, tail = t_critical(level, model.estimates.df), (1 - level) / 2
    doubt = ((high - low) / mean / 2 / critical) ** 2
    doubt = np.where(low > 0, np.expm1((np.log(high / low) / 2 / critical) ** 2), doubt)
    if not is_count:
        # The dispersion is estimated too, which widens as t widens z.
        tail = scipy.special.ndtr(-t_critical(level, model.df_residual))
        shape = 1 / ((1 + model.estimates.scale**2 / rows.weights) * (1 + doubt) - 1)
        ends = (
            invert(shape, tail)
            for invert in (scipy.special.gammaincinv, scipy.special.gammainccinv)
        )
        return {name: mean * end / shape for name, end in zip(("low", "high"), ends, strict=True)}
    own: Floats | float = 1 / (model.theta or np.inf)
    if model.family == "poisson" and (df := model.cases - model.rank) > 0:
        own = max(model.pearson / model.design_solution.weight * model.cases / df - 1, 0.0) / mean
    theta = 1 / np.maximum((1 + own) * (1 + doubt) - 1, 1e-9)
    found = {"low": _quantile(mean, theta, tail), "high": _quantile(mean, theta, 1 - tail)}
    return {name: np.where((mean == 0) & (high == 0), 0.0, end) for name, end in found.items()}


def _quantile(mean: Floats, theta: Floats, share: float) -> Floats:
    """Of a negative binomial: the least count whose chance, with all below, reaches `share`."""
    spread = np.sqrt(mean + mean**2 / theta)
    known = np.isfinite(spread) & (mean < 1e15)
    # Cantelli's inequality brackets it.
    low = np.where(known, np.maximum(np.floor(mean - spread * np.sqrt(1 / share)), 0) - 1, 0)
    high = np.where(known, np.ceil(mean + spread * np.sqrt(1 / (1 - share))).clip(max=2.0**52), 0)
    while len(at := np.flatnonzero(high - low > 1)):
        middle = (low[at] + high[at]) // 2
        above = scipy.special.betainc(middle + 1, theta[at], mean[at] / (mean[at] + theta[at]))
        reached = above <= 1 - share
        low[at], high[at] = np.where(reached, low[at], middle), np.where(reached, middle, high[at])
    return np.where(known, high, np.nan)

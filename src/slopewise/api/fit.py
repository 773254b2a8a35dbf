"""A table and a formula in, a fitted model out."""

from typing import Any, Unpack

from slopewise.analysis.robust import check_errors, with_errors
from slopewise.api.inputs import announce, run_on
from slopewise.api.linear import Fit
from slopewise.files import PathLike, check_output
from slopewise.models.frame import model_frame
from slopewise.models.linear import fit_linear
from slopewise.numeric.distributions import check_level
from slopewise.present.request import Request, file_names
from slopewise.sources.base import ReadOptions
from slopewise.sources.opening import Data, open_table


def fit(
    formula: str,
    data: Data,
    *,
    weights: str | None = None,
    order: str | None = None,
    level: float = 0.95,
    se: str | None = None,
    lags: int | None = None,
    cluster: str | None = None,
    checks: bool = True,
    save: PathLike | None = None,
    client: Any = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Fit:
    """Fit `formula`, such as "log(price) ~ area + zone", to files or a frame.

    `weights` is a column or arithmetic such as "1/x^2". `order` names the column that puts the
    rows in time order. `se` is "classical", "hc3" or "hac", and `cluster` names a column of groups
    whose errors may be related. `client` or `scheduler` runs the work on a Dask cluster.
    """
    level = check_level(level)
    check_errors(se, lags, cluster)
    table = open_table(data, **reading)
    if save is not None:
        check_output(save, table.paths)
    run = run_on(client, scheduler)
    frame = model_frame(formula, table, run, weights=weights, order=order, cluster=cluster)
    announce(frame.source.notes)
    options = {"weights": weights, "order": order, "level": None if level == 0.95 else level}
    options |= {"se": se, "lags": lags, "cluster": cluster}
    request = Request(
        "fit", formula, file_names(data), {**options, **reading, "scheduler": scheduler}
    )
    result = Fit(with_errors(fit_linear(frame, level), se, lags), request, table.paths, checks)
    if save is not None:
        result.save(save)
    return result

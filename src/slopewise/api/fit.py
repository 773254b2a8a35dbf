"""A table and a formula in, a fitted model out."""

from typing import TYPE_CHECKING, Any, Literal, overload

from slopewise.api.fitted import Fitted
from slopewise.api.linear import Fit
from slopewise.document.request import Request, file_names
from slopewise.engine.choice import announce, run_on
from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.files import PathLike, check_output, check_page
from slopewise.fitting.frame import model_frame
from slopewise.formula.grammar import parse_sides
from slopewise.inference.sandwiches import check_errors, with_errors
from slopewise.models.linear.model import fit_linear
from slopewise.numeric.distributions import check_level
from slopewise.tables.opening import Data, open_table

if TYPE_CHECKING:
    from slopewise.api.descent import DescentFit
    from slopewise.api.neighbours import NeighboursFit

_ERRORS = ("se", "lags", "cluster")
_METHOD_OPTIONS = {
    "least-squares": _ERRORS,
    "descent": (*_ERRORS, "rate", "batch_size", "max_steps", "start", "scale", "seed"),
    "knn": ("k", "max_k", "averaging"),
}


@overload
def fit(formula: str, data: Data, *, method: Literal["knn"], **options: Any) -> "NeighboursFit": ...
@overload
def fit(
    formula: str, data: Data, *, method: Literal["descent"], **options: Any
) -> "DescentFit": ...
@overload
def fit(
    formula: str, data: Data, *, method: Literal["least-squares"] = ..., **options: Any
) -> Fit: ...


def fit(
    formula: str,
    data: Data,
    *,
    method: str = "least-squares",
    weights: str | None = None,
    order: str | None = None,
    level: float = 0.95,
    checks: bool = True,
    report: PathLike | None = None,
    save: PathLike | None = None,
    client: Any = None,
    scheduler: str | None = None,
    **options: Any,
) -> Fitted:
    """Fit `formula`, such as "log(price) ~ area + zone", to files or a frame.

    `weights` is a column or arithmetic such as "1/x^2". `order` names the column that puts the
    rows in time order. `checks` says whether the summary includes them; they run only when it is
    shown. `client` or `scheduler` runs the work on a Dask cluster. The other options are:

    - for least squares and descent: `se` ("classical", "hc3" or "hac"), `lags`, `cluster`;
    - for method="descent": `rate`, `batch_size`, `max_steps`, `start`, `scale`, `seed`;
    - for method="knn": `k`, `max_k`, `averaging`;
    - for reading: `sheet`, `encoding`, `separator`, `decimal`, `date_format`, `header_row`,
      `missing`, `not_missing`, `last_year`, `similar_levels`.
    """
    level, (own, reading) = check_level(level), _sorted_options(method, options)
    check_errors(own.get("se"), own.get("lags"), own.get("cluster"))
    parse_sides(formula)  # first, since an unquoted formula spills over into the files
    table = open_table(data, **reading)
    asked_for = ((check_page, report), (check_output, save))
    outputs = [check(path, table.paths) for check, path in asked_for if path is not None]
    if len(set(outputs)) < len(outputs):
        raise InputError("The report and the model would overwrite each other. Use two names.")
    asked = {
        "method": None if method == "least-squares" else method,
        "weights": weights,
        "order": order,
        "level": None if level == 0.95 else level,
        "checks": None if checks else False,
    }
    request = Request(
        "fit", formula, file_names(data), asked | own | reading | {"scheduler": scheduler}
    )
    run, cluster = run_on(client, scheduler, data), own.pop("cluster", None)
    is_knn = method == "knn"
    frame = model_frame(
        formula,
        table,
        run,
        weights=weights,
        order=order,
        cluster=cluster,
        classes=is_knn,
        patient=not is_knn,
    )
    announce(frame.source.notes)
    result: Fitted
    if is_knn:
        from slopewise.api.neighbours import fit_neighbours

        result = fit_neighbours(frame, request, table.paths, **own)
    elif method == "descent":
        from slopewise.api.descent import fit_descent

        result = fit_descent(frame, request, table.paths, level=level, checks=checks, **own)
    else:
        model = with_errors(fit_linear(frame, level), own.get("se"), own.get("lags"))
        result = Fit(model, request, table.paths, checks)
    result.remember(reading)
    frame.source.check_unchanged()
    if save is not None:
        result.save(save)
    if report is not None:
        result.report(report)
    return result


def _sorted_options(method: str, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The method's own options, and the rest, which are the reader's."""
    if not isinstance(method, str) or method not in _METHOD_OPTIONS:
        methods = listed(list(_METHOD_OPTIONS), word="or")
        raise InputError(f"There is no method {quoted(method)}. Use {methods}.")
    own, reading = {}, {}
    for name, value in options.items():
        takers = [other for other, names in _METHOD_OPTIONS.items() if name in names]
        if not takers:
            reading[name] = value
        elif value is not None:
            if method not in takers:
                flag = "--" + name.replace("_", "-")
                raise InputError(
                    f"{flag} belongs to --method {takers[0]}. Use that, or drop {flag}."
                )
            own[name] = value
    return own, reading

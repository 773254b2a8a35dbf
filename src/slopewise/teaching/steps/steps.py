"""A regression, with the working."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, Unpack

from slopewise.document.blocks import Document
from slopewise.engine.threads import Threads
from slopewise.errors import InputError, announce, quoted
from slopewise.figures import attributes, counted, listed
from slopewise.fitting.frame import ModelFrame, model_frame
from slopewise.formula.grammar import parse_sides
from slopewise.models.neighbours.kind import AVERAGING
from slopewise.options import check_level, misplaced, one_of, whole
from slopewise.tables.base import ReadOptions
from slopewise.tables.opening import Data, open_table
from slopewise.teaching.elimination import Vector
from slopewise.teaching.exact import Surd, exact
from slopewise.teaching.operands import listed_values
from slopewise.teaching.steps import words
from slopewise.teaching.steps.descent import MOST_UPDATES, descend, gradient
from slopewise.teaching.steps.least_squares import Problem, Solution, Sums, Trial
from slopewise.teaching.steps.neighbours import for_neighbours, search
from slopewise.teaching.steps.point import read_point, with_point
from slopewise.teaching.steps.sample import Sample, check_files, linear_problem, read_sample
from slopewise.teaching.working import Working

_Worked: TypeAlias = tuple[Callable[[], Document], dict[str, Any]]


def steps(
    formula: str,
    data: Data,
    *,
    method: str = "least-squares",
    line: Any = None,
    level: float | None = None,
    start: Any = None,
    rate: Any = None,
    updates: int | None = None,
    k: int | None = None,
    at: Any = None,
    averaging: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Working:
    """Work a regression in exact fractions, on the rows that `fit` would use.

    `formula`, `data` and `reading` are as in `fit`. The other options depend on the `method`:

    - "least-squares": `line` is your own coefficients, as (0, 0.5) or "0,1/2", to score beside
      the best, and `level` is that of the intervals (0.95). The `.result` is the coefficients.
    - "descent": so many `updates` (10) from `start` (zeros) at `rate` (a round, stable one).
      The `.result` is the coefficients after the last.
    - "knn": the `k` (3) rows nearest to `at` (the middle of the data), which is a number or a
      mapping from each predictor to its value. `averaging` is "uniform" or "distance". The
      `.result` is the average, on the scale of the formula's left side.
    """
    methods: dict[str, tuple[Callable[..., _Worked], dict[str, Any]]] = {
        "least-squares": (_least_squares, {"line": line, "level": level}),
        "descent": (_descent, {"start": start, "rate": rate, "updates": updates}),
        "knn": (_neighbours, {"k": k, "at": at, "averaging": averaging}),
    }
    one_of(method, "--method", [*methods])
    for other, (_, options) in methods.items():
        for name, value in options.items():
            if value is not None and other != method:
                raise misplaced(name, [other])
    parse_sides(formula)  # unquoted in a shell, its pieces would be reported as missing files
    table = open_table(data, **reading)
    check_files(table.paths)
    frame = model_frame(formula, table, Threads())
    announce(frame.source.notes)
    sample = read_sample(frame)
    work, options = methods[method]
    document, values = work(frame, sample, **options)
    common = {"formula": frame.design.formula.text, "method": method, "n": len(sample.rows)}
    common["rows_dropped"] = sample.left_out.rows
    return Working(document, common | values, frame.source.paths)


def _least_squares(frame: ModelFrame, sample: Sample, line: Any, level: float | None) -> _Worked:
    problem = linear_problem(frame, sample)
    solution = Solution(problem, check_level(0.95 if level is None else level))
    best = solution.best
    yours = None if line is None else Trial(problem, _coefficients(line, "--line", problem))
    values = {
        "rounded": sample.rounded,
        "result": best.coefficients,
        "terms": [_term(found.name, solution) for found in frame.design.coefficients],
        "df_residual": best.df,
        "sse": best.sse,
        "mse": best.variance,
        "sigma": _root(best.sigma),
        "r_squared": solution.r_squared,
        "xtx": problem.xtx,
        "xty": problem.xty,
        **(_straight(best) if problem.is_line else {}),
        "line": yours and _scores(yours) | {"sigma": _root(yours.sigma)},
    }
    return partial(words.least_squares_document, sample, solution, yours), values


def _term(name: str, solution: Solution) -> dict[str, Any]:
    """Undefined figures are None, and so are all of an aliased term's, as in `fit`."""
    figures: list[Any] = [None] * 6
    if name in solution.problem.names:
        at = solution.problem.names.index(name)
        figures[0] = solution.best.coefficients[at]
        if solution.tests:
            test = solution.tests[at]
            figures[1:] = float(test.error), float(test.t), test.p_value, *test.interval
    keys = "estimate", "std_error", "t", "p_value", "low", "high"
    return {"name": name, **dict(zip(keys, figures, strict=True))}


def _straight(best: Trial) -> dict[str, Any]:
    sums = Sums.of(best.problem)
    derived = "mean_x", "mean_y", "ss_xx", "ss_yy", "ss_xy", "covariance"
    return {
        **dict(zip(("intercept", "slope"), best.coefficients, strict=True)),
        **{f"sum_{name}": getattr(sums, name) for name in ("x", "y", "xx", "yy", "xy")},
        **{name: getattr(sums, name) for name in derived},
        "r": _root(sums.r),
    }


def _scores(trial: Trial) -> dict[str, Any]:
    return attributes(trial, "coefficients", "sse", "cost") | {"half_cost": trial.cost / 2}


def _root(value: Surd | None) -> float | None:
    return None if value is None else float(value)


def _descent(
    frame: ModelFrame, sample: Sample, start: Any, rate: Any, updates: int | None
) -> _Worked:
    problem = linear_problem(frame, sample)
    if rate is not None and (rate := exact(rate, "--rate")) <= 0:
        raise InputError("--rate must be above 0, such as 0.01.")
    count = whole(10 if updates is None else updates, "--updates", 1, MOST_UPDATES)
    origin = _coefficients([0] * len(problem.names) if start is None else start, "--start", problem)
    descent, best = descend(problem, origin, rate, count), Solution(problem).best
    values = {
        "rounded": sample.rounded,
        "result": descent.path[-1].coefficients,
        "names": problem.names,
        "rate": descent.rate,
        "rate_limit": descent.limit,
        "converges": descent.converges,
        "path": [_scores(trial) | {"gradient": gradient(trial)} for trial in descent.path],
        "best": _scores(best),
    }
    return partial(words.descent_document, sample, descent, best), values


def _neighbours(
    frame: ModelFrame, sample: Sample, k: int | None, at: Any, averaging: str | None
) -> _Worked:
    sample, n = for_neighbours(sample), len(sample.rows)
    design = sample.design
    if (k := whole(min(3, n) if k is None else k, "--k")) > n:
        raise InputError(f"--k is {k:,}, but it can be at most {n:,}, the number of rows.")
    by_distance = one_of(averaging or "uniform", "--averaging", AVERAGING) == "distance"
    point = None if at is None else read_point(at, design.formula.predictors)
    sample = with_point(sample, point)
    found, response = search(sample, k, by_distance), design.formula.response.label
    values: dict[str, Any] = {"rounded": sample.rounded + ([] if found.is_exact else ["1/d"])}
    if classes := sample.levels.get(response):
        chances = found.probabilities(classes, design.levels[response])
        values |= {"result": max(chances, key=chances.__getitem__), "probabilities": chances}
    else:
        values["result"] = average = found.average(sample.y)
        own = sample.in_own_units(average)
        values["prediction"] = own[1] if own else float(average)
    neighbours = [
        {"row": sample.rows[row], "distance": _root(Surd(found.squares[row])), "share": share}
        for row, share in found.shares.items()
    ]
    values |= {"k": k, "at": {axis.name: axis.at for axis in found.axes}, "neighbours": neighbours}
    return partial(words.neighbours_document, sample, found, point is not None), values


def _coefficients(given: Any, flag: str, problem: Problem) -> Vector:
    values, names = listed_values(given, r"\s*[,;]\s*|\s+"), problem.names
    if len(values) != len(names):
        raise InputError(
            f"{flag} has {counted(len(values), 'number')}, but needs {len(names)}: for "
            f"{listed([*map(quoted, names)], len(names))}. Put commas between them and write "
            f"decimals with a point, as in {flag} {','.join(['0.5'] * len(names))}."
        )
    return tuple(exact(value, f"In {flag}, number {at}") for at, value in enumerate(values, 1))

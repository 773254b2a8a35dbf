"""A linear model as plain data, with all that prediction needs and no row of the table."""

import numpy as np

from slopewise.engine.summaries.reach import Reach
from slopewise.fitting.solution import Solution
from slopewise.fitting.storage import (
    Stored,
    restore_array,
    restore_design,
    restore_left_out,
    store_array,
    store_design,
    store_left_out,
)
from slopewise.models.linear.model import LinearModel, Sandwich
from slopewise.models.linear.prediction import Predictor, Smearing
from slopewise.models.linear.spread import Effect, Shape, Spread
from slopewise.numeric.distributions import check_level
from slopewise.numeric.double_double import DoubleDouble

_VECTORS = ("centre", "norms", "remainders", "floors", "effects")
_SCALARS = ("weight", "log_weights", "digits")


def store_linear(predictor: Predictor) -> Stored:
    model, smearing, sandwich = predictor.model, predictor.smearing, predictor.model.sandwich
    return {
        # For people to read; loading works from the solution.
        "estimates": model.terms.select("name", "estimate").rows(),
        "design": store_design(model.design),
        "level": model.level,
        "left_out": store_left_out(model.left_out, model.vanished),
        "solution": store_solution(model.solution),
        "sandwich": sandwich and {**vars(sandwich), "middle": store_array(sandwich.middle)},
        "reach": {"ranges": dict(predictor.reach.ranges), "distance": predictor.reach.distance},
        "smearing": smearing
        and {
            "values": store_array(smearing.values),
            "shares": store_array(smearing.shares),
            "offset": smearing.offset,
        },
        "spread": predictor.spread and _store_spread(predictor.spread),
    }


def restore_linear(stored: Stored) -> Predictor:
    design = restore_design(stored["design"])
    size = design.layout.width + 1
    solution = restore_solution(stored["solution"], size, design.formula.intercept)
    if sandwich := stored["sandwich"]:
        middle = restore_array(sandwich["middle"], solution.rank, solution.rank)
        sandwich = Sandwich(**{**sandwich, "middle": middle})
    if smearing := stored["smearing"]:
        values, shares = (restore_array(smearing[key], -1) for key in ("values", "shares"))
        smearing = Smearing(values, shares, smearing["offset"])
    left_out, vanished = restore_left_out(stored["left_out"])
    level = check_level(stored["level"])
    model = LinearModel(design, solution, level, left_out, vanished, sandwich)
    ranges = {name: (float(a), float(b)) for name, (a, b) in stored["reach"]["ranges"].items()}
    spread = stored["spread"] and _restore_spread(stored["spread"])
    return Predictor(model, Reach(ranges, stored["reach"]["distance"]), smearing, spread)


def _store_spread(spread: Spread) -> Stored:
    def effect(one: Effect) -> Stored:
        return {"driver": one.driver, "curve": store_array(np.array([one.knots, one.values]))}

    return {
        "drift": spread.drift and effect(spread.drift),
        "base": spread.base,
        "effects": [*map(effect, spread.effects)],
        "places": store_array(spread.shape.places),
        "reach": spread.shape.reach,
        "quantiles": store_array(spread.shape.quantiles),
    }


def _restore_spread(stored: Stored) -> Spread:
    def effect(one: Stored) -> Effect:
        kind, name = one["driver"]
        return Effect((kind, name), *restore_array(one["curve"], 2, -1))

    places = restore_array(stored["places"], -1)
    shape = Shape(places, stored["reach"], restore_array(stored["quantiles"], len(places), -1))
    drift = stored["drift"] and effect(stored["drift"])
    return Spread(drift, stored["base"], [*map(effect, stored["effects"])], shape)


def store_solution(solution: Solution) -> Stored:
    triangle = solution.combinations[np.tril_indices(len(solution.kept))]
    return {
        "rows": solution.rows,
        "kept": solution.kept.tolist(),
        **{name: store_array(getattr(solution, name)) for name in (*_SCALARS, *_VECTORS)},
        "combinations": store_array(triangle.high),
        "combinations_low": store_array(triangle.rest),
    }


def restore_solution(stored: Stored, size: int, intercept: bool) -> Solution:
    combinations = DoubleDouble.zeros(size, size)
    parts = (restore_array(stored[key], -1) for key in ("combinations", "combinations_low"))
    combinations[np.tril_indices(size)] = DoubleDouble(*parts)
    figures: Stored = {name: float(stored[name]) for name in _SCALARS}
    figures |= {name: restore_array(stored[name], size) for name in _VECTORS}
    kept = restore_array(stored["kept"], size) > 0
    return Solution(stored["rows"], intercept, combinations=combinations, kept=kept, **figures)

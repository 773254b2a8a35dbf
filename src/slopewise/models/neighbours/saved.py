"""A nearest-neighbours model as plain data. Unlike any other, it holds its training rows."""

import base64

import numpy as np

from slopewise.figures import counted
from slopewise.fitting.storage import (
    Stored,
    restore_array,
    restore_design,
    restore_left_out,
    store_array,
    store_design,
    store_left_out,
)
from slopewise.models.neighbours.averaging import Trial
from slopewise.models.neighbours.model import (
    NeighboursModel,
    axes_of,
    classes_of,
    factors_of,
    neighbours_of,
)
from slopewise.models.neighbours.search import Points
from slopewise.numeric.double_double import Floats
from slopewise.options import whole

_LOSSES = ("training", "left_out", "squares")


def holding_sentence(model: NeighboursModel) -> str:
    return (
        f"A saved nearest-neighbours model holds its training rows ({len(model.neighbours):,} "
        "here), so share it only as you would the data."
    )


def _packed(values: Floats) -> str:
    return base64.b64encode(values.astype("<f8").tobytes()).decode()


def _unpacked(text: str, *shape: int) -> Floats:
    return np.frombuffer(base64.b64decode(text), "<f8").reshape(shape)


def store_neighbours(model: NeighboursModel) -> Stored:
    neighbours, trial = model.neighbours, model.trial
    arrays = {
        "row": model.numbers,
        "numbers": neighbours.points.numbers,
        "codes": neighbours.points.codes,
        "response": neighbours.response,
        "weights": neighbours.weights,
    }
    return {
        "notice": f"This file holds {counted(len(neighbours), 'training row')}, as little-endian "
        "doubles in base64. Share it only as you would the data.",
        "design": store_design(model.design),
        "k": model.k,
        "chosen": model.chosen,
        "by_distance": neighbours.by_distance,
        "complete": model.complete,
        "left_out": store_left_out(model.left_out, model.vanished),
        "ranges": dict(model.ranges),
        "trial": {
            "ks": trial.ks.tolist(),
            "rows": trial.rows,
            **{name: store_array(getattr(trial, name)) for name in _LOSSES},
        },
        "training_rows": {name: _packed(v) for name, v in arrays.items() if v is not None},  # type: ignore[arg-type]
    }


def restore_neighbours(stored: Stored) -> NeighboursModel:
    design, arrays, tried = (
        restore_design(stored["design"]),
        stored["training_rows"],
        stored["trial"],
    )
    numbers = _unpacked(arrays["row"], -1).astype(np.intp)
    rows = len(numbers)
    points = Points(
        _unpacked(arrays["numbers"], rows, len(axes_of(design))),
        _unpacked(arrays["codes"], rows, len(factors_of(design))).astype(np.intp),
    )
    neighbours = neighbours_of(
        design,
        points,
        _unpacked(arrays["response"], rows),
        _unpacked(arrays["weights"], rows) if design.weights else None,
        classes=len(classes_of(design)),
        by_distance=bool(stored["by_distance"]),
    )
    losses = (restore_array(tried[name], len(tried["ks"])) for name in _LOSSES)
    return NeighboursModel(
        design,
        neighbours,
        numbers,
        stored["complete"],
        whole(stored["k"], "k", 1, rows),
        stored["chosen"],
        Trial(np.array(tried["ks"]), tried["rows"], *losses),
        {name: (float(low), float(high)) for name, (low, high) in stored["ranges"].items()},
        *restore_left_out(stored["left_out"]),
    )

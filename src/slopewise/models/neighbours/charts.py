"""Nearest neighbours drawn: the fit, and the error against k."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from slopewise.document.charts.axes import set_ticks
from slopewise.document.charts.canvas import BLUE, cloud, drawing, label
from slopewise.document.charts.errors import RING, TEST, TRAINING, identity, k_axis
from slopewise.document.charts.scale import Scale
from slopewise.formula.expressions import Column
from slopewise.models.neighbours.fitted import FittedNeighbours, axes_of
from slopewise.models.neighbours.search import Points


def errors(model: FittedNeighbours) -> tuple[Figure, str]:
    trial = model.trial
    if not model.chosen:
        highest = max(1, min(max(50, 2 * model.k), 500, len(model.neighbours) - 1))
        trial = model.neighbours.trial(sorted({*range(1, highest + 1), model.k}), 10_000)
    ks = trial.ks.tolist()
    with drawing() as figure:
        axes = figure.subplots()
        marked: dict[str, Any] = {"markevery": [at for at, k in enumerate(ks) if k <= 10]}
        axes.plot(ks, trial.left_out, label="Leave-one-out", **TEST, **marked)
        axes.plot(ks, trial.training, label="Training", **TRAINING, **marked)
        axes.plot(model.k, trial.left_out[ks.index(model.k)], label=f"k = {model.k}", **RING)
        k_axis(axes, ks)
        axes.set(xlabel="k (more flexible to the right)", ylabel="Mean squared error")
        if model.classes:
            axes.set(ylabel="Rows in the wrong class")
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside upper left", ncols=3)
    return figure, (
        "Error against k. Training error falls as k does, but only the error on rows left out "
        "tells how well new rows will be predicted."
    )


def fit(model: FittedNeighbours) -> tuple[Figure, str]:
    """The curve along a single number; else each row against its prediction."""
    neighbours, response = model.neighbours, label(model.design.formula.response.label)
    with drawing() as figure:
        axes = figure.subplots()
        if neighbours.points.numbers.shape[1] == 1 and not neighbours.levels and not model.classes:
            x = neighbours.points.numbers[:, 0]
            grid = np.linspace(x.min(), x.max(), 600)
            along = Points(grid[:, None], np.zeros((len(grid), 0), dtype=np.intp))
            cloud(axes, x, neighbours.response)
            axes.plot(grid, neighbours.estimates(along, [model.k])[0, :, 0], color=BLUE)
            axis = axes_of(model.design)[0]
            if isinstance(axis, Column) and model.design.kinds[axis.name] == "date":
                set_ticks(axes.xaxis, Scale(axis.name, "date"), 5)
            axes.set(xlabel=label(str(axis)), ylabel=response)
            return figure, f"The rows, and the prediction from the nearest {model.k}."
        rows, fitted, left_out = model.tried
        fair = model.k < len(neighbours)
        cloud(axes, left_out if fair else fitted, neighbours.response[rows])
        identity(axes, neighbours.response)
        axes.set(xlabel=f"Predicted from {'the other' if fair else 'all'} rows", ylabel=response)
    return figure, "Each row against its prediction. A perfect one would lie on the dashes."

"""A gradient descent drawn: its path on the contours of the cost, and its history."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from slopewise.document.charts import canvas
from slopewise.figures import figure as shown
from slopewise.fitting.parametric import Parametric
from slopewise.models.descent.descending import Descent
from slopewise.models.descent.words import moved

_CONTOURS = 9
_MOST_COEFFICIENTS = 4


def _pair(model: Parametric) -> list[int]:
    """The two slopes that are most tangled, as they make the valley that slows a descent."""
    solution = model.solution
    first = int(solution.intercept and solution.rank > 2)
    root = solution.root[~solution.aliased][first:]
    root = root / np.linalg.norm(root, axis=1, keepdims=True)
    tangle = np.triu(np.abs(root @ root.T) + 1, 1)
    return [first + int(at) for at in np.unravel_index(tangle.argmax(), tangle.shape)]


def contours(descent: Descent, model: Parametric) -> tuple[Figure, str]:
    solution, names = model.solution, [each.label for each in moved(model)]
    pair = _pair(model)
    best, path = solution.estimates[~solution.aliased][pair], descent.estimates[:, pair]
    # J is a quadratic, so each contour is this ellipse, stretched.
    shape = np.linalg.qr(solution.root[~solution.aliased][pair].T).R
    reach = np.linalg.norm(np.linalg.solve(shape.T, (path - best).T), axis=0).max() or 1.0
    turn = np.linspace(0, 2 * np.pi, 361)
    ellipse = np.column_stack([np.cos(turn), np.sin(turn)]) @ shape
    with canvas.drawing() as figure:
        axes = figure.subplots()
        axes.plot(
            *path.T, color=canvas.VERMILION, marker="o", markersize=3.5, lw=1.2, label="Steps"
        )
        axes.plot(*path[0], "s", color=canvas.INK, label="Start")
        axes.plot(*best, "*", color=canvas.BLUE, markersize=13, label="Least squares")
        # Wide enough to show a whole contour, however straight the path.
        near = best + ellipse * reach / 9
        axes.update_datalim(near)
        axes.margins(0.12)
        axes.autoscale_view()
        axes.set_autoscale_on(False)
        for radius in reach * np.array([1 / 27, 1 / 9, *np.arange(1, _CONTOURS) / 4]):
            axes.plot(*(best + radius * ellipse).T, color=canvas.GREY, lw=0.7, zorder=1)
        axes.set(xlabel=canvas.label(names[pair[0]]), ylabel=canvas.label(names[pair[1]]))
        axes.grid(False)
        figure.legend(loc="outside upper left", ncols=3)
    others = ", with the other coefficients at their best" if len(names) > 2 else ""
    return figure, (
        f"The path of the descent over contours of the cost J{others}. J falls from "
        f"{shown(descent.losses[0])} to {shown(descent.losses[-1])}."
    )


def _step_axis(axes: Axes, descent: Descent) -> None:
    if descent.steps[-1] > 200:
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.xaxis.get_major_locator().set_params(numticks=7)  # type: ignore[call-arg]
    axes.set(xlabel="Step", xlim=(0, descent.steps[-1]))


def loss(descent: Descent, model: Parametric) -> tuple[Figure, str]:
    least = model.solution.sse / model.solution.weight
    with canvas.drawing(canvas.LONE) as figure:
        axes = figure.subplots()
        axes.plot(descent.steps, descent.losses, color=canvas.VERMILION, label="J")
        if least:
            axes.axhline(least, color=canvas.SLATE, ls="--", lw=1, label="Least squares")
        if descent.losses[0] > 20 * descent.losses.min() > 0:
            axes.set_yscale("log")
        _step_axis(axes, descent)
        axes.set(ylabel="Mean squared error")
        figure.legend(loc="outside upper left", ncols=2)
    return figure, f"The cost J after each step, beside the least that it can be, {shown(least)}."


def parameters(descent: Descent, model: Parametric) -> tuple[Figure, str]:
    names = [each.label for each in moved(model)][:_MOST_COEFFICIENTS]
    best = model.solution.estimates[~model.solution.aliased]
    with canvas.drawing((canvas.LONE[0], max(canvas.LONE[1], 1.15 * len(names)))) as figure:
        panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        for at, axes in enumerate(panels):
            axes.plot(descent.steps, descent.estimates[:, at], color=canvas.PALETTE[0])
            axes.axhline(best[at], color=canvas.SLATE, ls="--", lw=1)
            axes.set(title=canvas.label(names[at]))
        _step_axis(panels[-1], descent)
    which = (
        "Each coefficient" if len(best) == len(names) else f"The first {len(names)} coefficients"
    )
    return figure, f"{which} after each step. Dashes mark the least-squares values."

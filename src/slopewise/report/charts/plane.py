"""The fitted surface over two numeric predictors."""

from functools import partial
from typing import Any

import numpy as np

from slopewise.document.charts.axes import name_ticks, round_logs, set_ticks
from slopewise.document.charts.canvas import BLUE, GREY, SKY, SLATE, label
from slopewise.document.charts.scale import Scale, written
from slopewise.engine.summaries.sample import places_drawn
from slopewise.numeric.double_double import Floats
from slopewise.report.charts.panels import Panel
from slopewise.report.picture import measures
from slopewise.report.picture.clouds import Picture
from slopewise.report.picture.curves import fitted_at
from slopewise.report.picture.overview import Overview

_MESH = 11
_MOST_ROWS, _MOST_STEMS = 400, 80  # more would hide the surface


def has_plane(overview: Overview) -> bool:
    are_numbers = len(overview.ranked) == 2 and not set(overview.ranked) & set(overview.factors)
    return are_numbers and not overview.model.design.formula.grouped


def plane_panel(overview: Overview) -> Panel:
    rows = overview.model.n
    title = f"A random {_MOST_ROWS} of the {rows:,} rows" if rows > _MOST_ROWS else ""
    across = overview.scale(overview.leading(2)[0])
    return Panel(title, across, overview.response_scale, [], partial(_draw, overview, title), True)


def _draw(overview: Overview, sampled: str, axes: Any, picture: Picture) -> str:
    names, sample = overview.leading(2), overview.sample
    scales = [*map(overview.scale, names), overview.response_scale]
    shown = places_drawn(sample.numbers, _MOST_ROWS)
    cells = [measures.predictor(overview, name) for name in names] + [measures.observed(overview)]
    x, y, z = (cell.scale.flattened(cell.of(sample))[shown] for cell in cells)
    sides = [
        scale.flattened(scale.steps(*overview.model.ranges[name], _MESH))
        for name, scale in zip(names, scales, strict=False)
    ]
    mesh = np.meshgrid(*sides)
    at = {n: s.restored(m.ravel()) for n, s, m in zip(names, scales, mesh, strict=False)}
    heights = _flat_response(overview, fitted_at(overview, at)).reshape(_MESH, _MESH)
    # In a corner with no rows a surface can run far off, and would flatten all the rest.
    room = np.ptp(z) or np.inf
    heights[~((heights > z.min() - room) & (heights < z.max() + room))] = np.nan
    feet = _flat_response(overview, sample.linear_predictor)[shown]
    axes.computed_zorder = False
    if np.isfinite(heights).any():
        colours = {"color": (SKY, 0.3), "edgecolor": (BLUE, 0.6)}
        axes.plot_surface(*mesh, heights, shade=False, linewidth=0.5, zorder=3, **colours)
    above = ~(z < feet)
    for side, layer, face in ((~above, 2, "white"), (above, 4, SLATE)):
        if len(z) <= _MOST_STEMS:
            gaps = np.full(side.sum(), np.nan)
            ends = (x, x), (y, y), (z, feet)
            stems = [np.column_stack([a[side], b[side], gaps]).ravel() for a, b in ends]
            axes.plot(*stems, color=GREY, linewidth=0.8, zorder=layer)
        style = {"markersize": 4.5 if len(z) <= _MOST_STEMS else 3, "markeredgewidth": 0.7}
        axes.plot(x[side], y[side], z[side], "o", color=SLATE, mfc=face, zorder=layer, **style)
    for axis, scale in zip((axes.xaxis, axes.yaxis, axes.zaxis), scales, strict=True):
        _name_axis(axis, scale)
    axes.view_init(elev=20, azim=_azimuth(heights))
    axes.set_box_aspect((4, 4, 3.1))
    return (
        f"The fitted surface of {scales[2].name} over {names[0]} and {names[1]}. Filled points lie "
        f"above it and hollow ones below.{f' {sampled} is drawn.' if sampled else ''}"
    )


def _flat_response(overview: Overview, fitted: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return overview.response_scale.flattened(overview.model.in_own_units(fitted))


def _azimuth(heights: Floats) -> float:
    """Look from the surface's low corner, so that it rises away and is never seen edge on."""
    known = np.nan_to_num(heights - np.nanmean(np.append(heights, 0.0)))
    along_y, along_x = (float(np.diff(known, axis=axis).sum()) for axis in (0, 1))
    corner = {(True, True): -135, (False, True): -45, (False, False): 45, (True, False): 135}
    return corner[along_x >= 0, along_y >= 0] + 10


def _name_axis(axis: Any, scale: Scale) -> None:
    axis.set_pane_color("white")
    axis.set_tick_params(pad=0)
    axis.set_label_text(label(scale.name, 26) + (" (log scale)" if scale.kind == "log" else ""))
    if scale.kind == "log":  # three-dimensional axes are linear, so they hold the logs
        low, high = axis.get_view_interval()
        ticks = round_logs(10**low, 10**high, 5)
        name_ticks(axis, np.log10(ticks).tolist(), [written(scale, tick) for tick in ticks])
    else:
        set_ticks(axis, scale, 4)

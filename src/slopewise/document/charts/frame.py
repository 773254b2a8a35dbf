"""A chart of one pair of axes, with its grid and labels written straight into the SVG.

Matplotlib builds and measures five objects for every tick, which is half the cost of a chart.
A browser aligns text by itself, so here the margins come from counting letters.
"""

import math
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from slopewise.document.blocks import Chart
from slopewise.document.charts.axes import LETTER, ticks_in_view
from slopewise.document.charts.canvas import FAINT, GREY, INK, SLATE, chart

_LETTER = 72 * LETTER  # all lengths here are in points
_TICK_SIZE, _NAME_SIZE = 8.5, 9.5


def framed_chart(figure: Figure, description: str) -> Chart:
    """As `canvas.chart`, but quicker. The figure is of no further use."""
    (axes,) = figure.axes
    width, height = 72 * figure.get_size_inches()
    (xs, across), (ys, up) = ticks_in_view(axes.xaxis), ticks_in_view(axes.yaxis)
    first = axes.xaxis.majorTicks[0].label1
    slant, title = first.get_rotation(), axes.get_title("left")
    longest = [_LETTER * max(map(len, texts), default=0) for texts in (across, up)]
    left = longest[1] + (24 if axes.get_ylabel() else 8)
    if slant:
        left = max(left, _LETTER * len(across[0]) * math.cos(math.radians(slant)))
    right = width - max(9, _LETTER * len(across[-1]) / 2 if across and not slant else 0)
    top = 22 if title or axes.get_legend() else 7
    bottom = height - 33 - longest[0] * math.sin(math.radians(slant))
    figure.set_layout_engine(None)
    figure.set_frameon(False)
    axes.set_position(
        (left / width, 1 - bottom / height, (right - left) / width, (bottom - top) / height)
    )
    axes.set_axis_off()
    axes.set_title("", loc="left")

    x = left + (right - left) * _shares(axes.xaxis, xs)
    y = bottom - (bottom - top) * _shares(axes.yaxis, ys)
    frame = Element("g", {"font-size": str(_TICK_SIZE), "text-anchor": "middle", "fill": SLATE})
    grid = [f"M{left:.1f} {place:.1f}H{right:.1f}" for place in y]
    if axes.xaxis.get_tick_params()["gridOn"]:
        grid += [f"M{place:.1f} {top}V{bottom:.1f}" for place in x]
    for path, colour in (("".join(grid), FAINT), (f"M{left} {top}V{bottom}H{right}", GREY)):
        SubElement(frame, "path", {"stroke-width": ".8"}, d=path, stroke=colour, fill="none")
    for place, text in zip(x, across, strict=True):
        if slant:
            below = bottom + (9 if slant < 90 else 6)
            _write(frame, text, (place + 3, below), "end", slant, first.get_fontsize())
        else:
            _write(frame, text, (place, bottom + 11))
    for place, text in zip(y, up, strict=True):
        _write(frame, text, (left - 4, place + 3), "end")
    names = SubElement(frame, "g", {"font-size": str(_NAME_SIZE)}, fill=INK)
    offset = axes.xaxis.get_major_formatter().get_offset()  # a date axis's year or day
    name = axes.get_xlabel() + (f" ({offset})" if offset else "")
    _write(names, name, ((left + right) / 2, height - 6))
    _write(names, axes.get_ylabel(), (11, (top + bottom) / 2), slant=90)
    _write(names, title, (left, top - 7), "start")
    return chart(figure, description, frame)


def _shares(axis: Axis, values: list[float]) -> np.ndarray:
    """How far along the axis each value lies."""
    low, high, *flat = axis.get_transform().transform(
        np.array([*axis.get_view_interval(), *values])
    )
    return np.asarray((np.array(flat) - low) / (high - low))


def _write(
    parent: Element,
    text: str,
    at: Sequence[float],
    anchor: str = "",
    slant: float = 0,
    size: Any = 0,
) -> None:
    x, y = at
    if not text:
        return
    turned = f"rotate({-slant:g} {x:.1f} {y:.1f})" if slant else ""
    given = {"text-anchor": anchor, "transform": turned, "font-size": size}
    attributes = {name: str(value) for name, value in given.items() if value}
    element = SubElement(parent, "text", attributes, x=f"{x:.1f}", y=f"{y:.1f}")
    element.text = text.replace(r"\$", "$")  # undoes what `label` did for matplotlib

"""How training and test errors are drawn against flexibility."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from slopewise.document.charts.canvas import BLUE, GREY, INK, VERMILION
from slopewise.numeric.double_double import Floats

TRAINING: dict[str, Any] = dict(color=BLUE, marker="s", markersize=4, linestyle="--", linewidth=1.3)
TEST: dict[str, Any] = dict(color=VERMILION, marker="o", markersize=4.5)
RING: dict[str, Any] = dict(marker="o", markersize=13, mfc="none", mec=INK, linestyle="none")


def k_axis(axes: Axes, ks: Sequence[int]) -> None:
    """Flexibility grows to the right, as k falls."""
    axes.set_xscale("log")
    ticks = [k for k in (1, 2, 3, 5, 9, 15, 25, 50, 100, 250, 500) if k in ks]
    ticks = ticks if len(ks) > 11 else list(ks)
    axes.set_xticks(ticks, [str(k) for k in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(max(ks) * 1.25, min(ks) / 1.25)


def identity(axes: Axes, values: Floats) -> None:
    ends = [values.min(), values.max()]
    axes.plot(ends, ends, color=GREY, lw=1, ls="--")

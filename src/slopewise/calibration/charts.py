"""A calibration curve with its band, its standards, and each reading carried across to x."""

import polars as pl

from slopewise.calibration.curve import Curve
from slopewise.calibration.estimates import Calibrator
from slopewise.document.blocks import Block, Chart
from slopewise.document.charts.axes import set_scales, set_ticks
from slopewise.document.charts.canvas import BLUE, VERMILION, chart, drawing, label, points
from slopewise.document.charts.scale import Scale, log_scale
from slopewise.figures import percent

MOST_CURVES, MOST_READINGS, MOST_STANDARDS = 6, 60, 1000
_LOG_SCALE_RATIO = 50  # of the highest standard to the lowest


def calibration_charts(
    calibrator: Calibrator, rows: pl.DataFrame, standards: pl.DataFrame | None
) -> list[Block]:
    """`standards` are rows like `rows`, with their known values."""
    known = rows.clear().with_columns(known=0.0) if standards is None else standards
    curves = [curve for curve, _ in calibrator.curves[:MOST_CURVES]]
    return [_chart(calibrator, curve, _on(curve, rows), _on(curve, known)) for curve in curves]


def _on(curve: Curve, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("curve") == curve.label) if curve.codes else rows


def _chart(calibrator: Calibrator, curve: Curve, rows: pl.DataFrame, known: pl.DataFrame) -> Chart:
    lowest, highest = curve.standards
    floor = curve.model.log_floor(curve.name) or (
        lowest if highest >= _LOG_SCALE_RATIO * lowest else 0
    )
    logged = floor > 0
    across = log_scale(curve.name, lowest, floor) if logged else Scale(curve.name)
    # A reading far out of range would squeeze the standards into a corner.
    room = (highest - lowest) / 2 or abs(highest)
    near = (lowest / 10, highest * 3) if logged else (lowest - room, highest + room)
    found = rows.drop_nulls("estimate").unique(["reading", "estimate"], maintain_order=True)
    drawn = found.filter(pl.col("estimate").is_between(*near)).head(MOST_READINGS)
    at, reading = drawn["estimate"].to_numpy(), drawn["reading"].to_numpy()
    x = across.steps(at.min(initial=lowest), at.max(initial=highest), 200)
    fitted, weights = curve.fitted(x), curve.design.weights
    banded = curve.df and (weights is None or weights.columns == [curve.name])
    known = known.drop_nulls(["known", "reading"])
    known = known.gather_every(known.height // MOST_STANDARDS + 1)
    with drawing() as figure:
        axes = figure.subplots()
        if banded:
            margin = curve.margin(x, 1.0)
            band = f"{percent(calibrator.level, 6)} band for one reading"
            axes.fill_between(
                x, fitted - margin, fitted + margin, color=BLUE, alpha=0.16, lw=0, label=band
            )
        within = (x >= lowest) & (x <= highest)
        axes.plot(x, fitted, ":", color=BLUE, linewidth=1.2)
        axes.plot(x[within], fitted[within], color=BLUE, linewidth=1.2, label="curve")
        if known.height:
            points(axes, known["known"].to_numpy(), known["reading"].to_numpy(), label="standards")
        if logged:
            set_scales(axes, across, Scale(""))
            is_wide = 0 < _LOG_SCALE_RATIO * fitted.min() / 5 <= fitted.max()
            if is_wide and not curve.model.log_floor(curve.name):  # which is an S as it stands
                axes.set_yscale("log")
            set_ticks(axes.xaxis, across, 8)
            axes.yaxis.set_major_formatter("{x:g}")
        if drawn.height:
            points(axes, at, reading, marker="D", color=VERMILION, label="readings")
            axes.set_xlim(axes.get_xlim())
            ends = zip(("low", "high"), axes.get_xlim(), strict=True)
            bounded = drawn.filter(pl.any_horizontal(pl.col("low", "high").is_not_null()))
            low, high = (bounded[name].fill_null(edge).to_numpy() for name, edge in ends)
            axes.hlines(bounded["reading"].to_numpy(), low, high, color=VERMILION, linewidth=1.5)
        axes.set(xlabel=label(curve.name), ylabel=label(curve.design.formula.response.label))
        axes.legend(loc="upper left" if curve.direction > 0 else "lower left")
    said = f"The curve for {curve.label}." if curve.codes else "The calibration curve."
    if drawn.height:
        said += " Each reading stands at its estimate, with a bar for its interval."
    if found.height > drawn.height:
        said += f" {drawn.height:,} of the {found.height:,} estimates are drawn."
    return chart(figure, said)

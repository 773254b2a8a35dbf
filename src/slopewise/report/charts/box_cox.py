"""The Box-Cox profile: how well each power of the response fits."""

from slopewise.document.blocks import Chart
from slopewise.document.charts.axes import name_ticks, set_ticks
from slopewise.document.charts.canvas import BLUE, HALF, SKY, SLATE, drawing
from slopewise.document.charts.frame import framed_chart
from slopewise.document.charts.scale import Scale
from slopewise.figures import percent
from slopewise.remedies.scales import BoxCox

_NAMED = {-2: "−2", -1: "1/y", 0: "log y", 0.5: "√y", 1: "y", 2: "y²"}


def box_cox_chart(profile: BoxCox) -> Chart:
    powers, top = profile.powers, profile.log_likelihoods.max()
    low = powers[0] if profile.low is None else profile.low
    high = powers[-1] if profile.high is None else profile.high
    heights = profile.log_likelihoods - top
    # A far power can fall so low that the peak looks flat; the log and no change must show.
    depth = 1.3 * max(top - profile.cutoff, -heights[(powers >= 0) & (powers <= 1)].min())
    with drawing(HALF) as figure:
        axes = figure.subplots()
        axes.axvspan(low, high, color=(SKY, 0.3), linewidth=0)
        axes.axhline(profile.cutoff - top, color=SLATE, linewidth=0.8, linestyle=(0, (4, 2)))
        axes.plot(powers, heights, color=BLUE)
        axes.plot(profile.best, 0, "o", color=BLUE, markersize=5, clip_on=False)
        name_ticks(axes.xaxis, list(_NAMED), list(_NAMED.values()))
        axes.set(xlim=(powers[0], powers[-1]), ylim=(-2 * depth, 0.15 * depth))
        axes.set(xlabel="Power of the response, y", ylabel="Log-likelihood, from its peak")
        axes.set_title("Box-Cox profile")
        set_ticks(axes.yaxis, Scale(""), 5)
    return framed_chart(
        figure,
        f"The fit's likelihood for each power of the response. It peaks at {profile.best:z.2f}, "
        f"and the shading is the {percent(profile.level, 6)} interval.",
    )

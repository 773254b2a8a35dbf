"""Each level's mean with its interval."""

import numpy as np
from matplotlib.figure import Figure

from slopewise.document.charts.axes import name_ticks, set_ticks
from slopewise.document.charts.canvas import BLUE, FAINT, LONE, SLATE, drawing, label
from slopewise.document.charts.scale import Scale
from slopewise.figures import UNDEFINED, capitalised, percent
from slopewise.inference.means.figures import AdjustedMeans
from slopewise.inference.means.words import subject

MOST_MEANS = 70


def means_figure(found: AdjustedMeans) -> tuple[Figure, str]:
    """One row a mean, so that long names stay readable, with a heading over each group."""
    rows, names = found.means.head(MOST_MEANS).to_dicts(), list[str]()
    places, headings = [], {}
    for at, row in enumerate(rows):
        group = [row.get("outcome"), found.within and f"{found.within}: {row['within']}"]
        if any(group) and not at % len(found.levels):
            headings[len(names)] = label(", ".join(filter(None, group)), 44)
            names.append("")
        places.append(len(names))
        names.append(f"{label(row['level'], 20)} (n = {row['n']:,})")
    up, flagged = np.array(places), np.array([row["note"] is not None for row in rows])
    mean, low, high = np.array(
        [[row[k] for k in ("estimate", "low", "high")] for row in rows], float
    ).T
    with drawing((LONE[0], 0.9 + 0.22 * len(names))) as figure:
        axes = figure.subplots()
        axes.hlines(up, low, high, color=BLUE, linewidth=1.8)
        for chosen, face in ((~flagged, BLUE), (flagged, "white")):
            axes.plot(mean[chosen], up[chosen], "o", color=BLUE, mfc=face, markersize=5.5)
        across = axes.get_yaxis_transform()
        for place, text in (headings | dict.fromkeys(up[np.isnan(mean)], UNDEFINED)).items():
            axes.text(0.02, place, text, size=8.5, va="center", transform=across)
        if found.versus is not None and not headings and found.levels.index(found.versus) < len(up):
            axes.axvline(mean[found.levels.index(found.versus)], color=SLATE, linewidth=0.8)
        name_ticks(axes.yaxis, range(len(names)), names)
        for place in headings:
            axes.axhspan(place - 0.4, place + 0.4, color=FAINT, linewidth=0)
        axes.grid(False, axis="y")
        axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=label(capitalised(subject(found)), 50))
        set_ticks(axes.xaxis, Scale(""), 4)
    which = (
        f"The first {len(rows)} of {found.means.height:,}"
        if found.means.height > len(rows)
        else "The"
    )
    hollow = (
        " A hollow point has a note under the table." if (flagged & ~np.isnan(mean)).any() else ""
    )
    return figure, (
        f"{which} means, with {percent(found.model.level, 6)} intervals. Two levels can differ "
        f"though their intervals overlap, so judge by the differences.{hollow}"
    )

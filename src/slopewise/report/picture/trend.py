"""A smooth line through a cloud, to guide the eye."""

import numpy as np

from slopewise.numeric.double_double import Floats, Integers
from slopewise.report.picture.clouds import Cloud

_FEWEST_ROWS, _FEWEST_VALUES = 10, 5  # with less, a trend is mostly the points joined up
_STEPS = 48


def trend(cloud: Cloud) -> tuple[Floats, Floats] | None:
    """Local straight lines with tricube weights, over the range where the rows are not sparse."""
    assert cloud.view.across is not None
    scale = cloud.view.across.scale
    if cloud.rows < _FEWEST_ROWS:
        return None
    if cloud.grid is None:
        x, place, counts = np.unique(
            scale.flattened(cloud.spots.x), return_inverse=True, return_counts=True
        )
        sums = np.bincount(place, cloud.spots.y)
    else:
        (across, up), counts = cloud.grid.spans, cloud.grid.counts.sum(axis=1)
        x, sums = across.centres[counts > 0], (cloud.grid.counts @ up.centres)[counts > 0]
        counts = counts[counts > 0]
    near = _without_stragglers(x, counts)
    x, sums, counts = x[near], sums[near], counts[near]
    # Fitted values that differ only by rounding are one value.
    if np.sum(np.diff(x) > 1e-9 * np.ptp(x) + 1e-14 * np.abs(x).max()) + 1 < _FEWEST_VALUES:
        return None
    sparse = min(10, cloud.rows // 50)
    ends = x[np.searchsorted(counts.cumsum(), [sparse + 1, counts.sum() - sparse])]
    at = np.linspace(ends[0], ends[1], _STEPS)
    share = 0.75 if cloud.rows < 100 else 0.35 if cloud.rows < 10_000 else 0.15
    width = (ends[1] - ends[0]) or np.ptp(x)
    heights = [_local_line((x - x0) / width, sums / counts, counts, share) for x0 in at]
    return scale.restored(at), np.array(heights)


def _without_stragglers(x: Floats, counts: Integers) -> slice:
    """A few rows beyond a wide gap are no evidence for a line across it."""
    few = max(2, counts.sum() // 20)
    first, last = np.searchsorted(counts.cumsum(), [few + 1, counts.sum() - few])
    while last + 1 < len(x) and x[last + 1] - x[last] <= x[last] - x[first]:
        last += 1
    while first > 0 and x[first] - x[first - 1] <= x[last] - x[first]:
        first -= 1
    return slice(first, last + 1)


def _local_line(x: Floats, y: Floats, counts: Integers, share: float) -> float:
    """The height at x = 0, from about this share of the rows or of the range, if that is more."""
    distances = np.abs(x)
    order = np.argsort(distances)
    needed = np.searchsorted(counts[order].cumsum(), share * counts.sum())
    reach = max(1.05 * distances[order[max(int(needed), 3)]], 0.6 * share)
    weights = counts * np.clip(1 - (distances / reach) ** 3, 0, None) ** 3
    weights = weights / weights.sum()
    centre, mean = weights @ x, weights @ y
    # The small ridge keeps the line level where the nearby rows all share one x.
    slope = weights @ ((x - centre) * y) / (weights @ (x - centre) ** 2 + 1e-3 * reach**2)
    return float(mean - slope * centre)

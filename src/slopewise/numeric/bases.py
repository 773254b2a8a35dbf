"""Columns that span the polynomials, or the natural cubic splines, in one number."""

from collections.abc import Sequence

import numpy as np

from slopewise.numeric.double_double import Floats


def recurrence(x: Floats, first: float, steps: Sequence[float]) -> list[Floats]:
    """Orthogonal polynomials of degree 0, 1, ..., from the steps (a₀, b₁, a₁, b₂, ...)."""
    found, below, link = [np.full_like(x, first)], np.zeros_like(x), 0.0
    with np.errstate(all="ignore"):
        for middle, norm in zip(steps[::2], steps[1::2], strict=True):
            found.append(((x - middle) * found[-1] - link * below) / norm)
            below, link = found[-2], norm
    return found


def on_unit_range(x: Floats, low: float, high: float) -> Floats:
    return (x - (low + high) / 2) / ((high - low) / 2)


def legendre(x: Floats, degree: int) -> list[Floats]:
    """Of degree 0 and up, for x between about -1 and 1."""
    return list(np.polynomial.legendre.legvander(x, degree).T)


def natural_bends(x: Floats, knots: Floats) -> list[Floats]:
    """What a natural cubic spline with these ascending knots adds to a line."""
    if len(knots) < 3:
        return []
    *inner, last = knots

    def bend(knot: float) -> Floats:
        # The difference of two truncated cubes, factored so that far rows lose no digits.
        a, b = np.maximum(x - knot, 0.0), np.maximum(x - last, 0.0)
        bent: Floats = (a * a + a * b + b * b) * np.minimum(a / (last - knot), 1.0)
        return bent

    final = bend(inner[-1])
    return [bend(knot) - final for knot in inner[:-1]]


def natural_spline(x: Floats, knots: Floats) -> list[Floats]:
    """The columns of R's `ns`: B-splines, mixed so as to be straight from the end knots on."""
    from scipy.interpolate import BSpline

    padded, ends = np.pad(knots, 3, mode="edge"), knots[[0, -1]]
    splines = np.eye(len(knots) + 2)[:, 1:]
    bends = BSpline(padded, splines, 3)(ends, 2)
    curves = BSpline(padded, splines @ np.linalg.qr(bends.T, mode="complete")[0][:, 2:], 3)
    within = np.clip(x, *ends)
    columns = curves(within).T.copy()
    if (beyond := x != within).any():
        with np.errstate(invalid="ignore"):
            columns[:, beyond] += curves(within[beyond], 1).T * (x - within)[beyond]
    return [*columns]

"""The distributions of a response about its mean.

`y` is for one unit of a row: a share of its trials, or a count. `sizes` are its units.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy

from slopewise.fitting.links import Link, Means
from slopewise.numeric.double_double import Floats

_LEAST_CURVATURE = 1e-3  # of the expected, where the observed one is lower or negative
_TINY = 1e-300


@dataclass(frozen=True)
class Family:
    canonical: ClassVar[str | None] = None  # the link under which the score is y − mean
    highest: ClassVar[float] = np.inf  # of the mean

    def variance(self, means: Means) -> Floats:
        raise NotImplementedError

    def variance_slope(self, means: Means) -> Floats | float:
        raise NotImplementedError

    def deviances(self, y: Floats, means: Means) -> Floats:
        """NaN if a mean is out of range."""
        raise NotImplementedError

    def log_densities(self, y: Floats, means: Means, sizes: Any) -> Floats:
        raise NotImplementedError

    def tails(self, y: Floats, means: Means, sizes: Any) -> tuple[Floats, Floats]:
        """The chance of less than y, and of more."""
        raise NotImplementedError

    def gaps(self, y: Floats, means: Means) -> Floats:
        return y - means.mean

    def derivatives(
        self, link: Link, y: Floats, linear: Floats, means: Means, expected: bool = True
    ) -> tuple[Floats, Floats]:
        """Each row's score and information. The observed one makes Newton's steps converge fast."""
        gaps = self.gaps(y, means)
        if link.name == self.canonical:
            return gaps, means.slope
        ratio = means.slope / self.variance(means)
        score, information = gaps * ratio, means.slope * ratio
        if expected:
            return score, information
        turning = link.bend(linear, means) - ratio * self.variance_slope(means)
        return score, np.maximum(information - score * turning, _LEAST_CURVATURE * information)


def _y_log(y: Floats, mean: Floats) -> Floats:
    """y log(y / mean), which is 0 where y is."""
    return y * np.log(y / mean + _TINY)


@dataclass(frozen=True)
class Binomial(Family):
    canonical, highest = "logit", 1.0

    binary: bool = False  # y is known to be 0 or 1, which saves a log

    def variance(self, means: Means) -> Floats:
        return means.mean * means.complement

    def variance_slope(self, means: Means) -> Floats:
        return means.complement - means.mean

    def gaps(self, y: Floats, means: Means) -> Floats:
        # Not y − mean, whose rounding to zero would pass for convergence.
        return y * means.complement - (1 - y) * means.mean

    def deviances(self, y: Floats, means: Means) -> Floats:
        rest = means.rest
        if rest is None:
            rest = np.where(means.mean < 1, 1 - means.mean, np.nan)
        if self.binary:
            return -2 * np.log(y * means.mean + (1 - y) * rest)
        return 2 * (_y_log(y, means.mean) + _y_log(1 - y, rest))

    def log_densities(self, y: Floats, means: Means, sizes: Any) -> Floats:
        kernel: Floats = sizes * (y * np.log(means.mean) + (1 - y) * np.log(means.complement))
        if self.binary:
            return kernel
        ways: Floats = -scipy.special.betaln(sizes * y + 1, sizes * (1 - y) + 1) - np.log1p(sizes)
        return kernel + ways

    def tails(self, y: Floats, means: Means, sizes: Any) -> tuple[Floats, Floats]:
        if self.binary and np.isscalar(sizes):
            return y * means.complement, (1 - y) * means.mean
        wins, losses = np.rint(sizes * y), np.rint(sizes * (1 - y))
        below = scipy.special.betainc(losses + 1, wins.clip(1), means.complement)
        above = scipy.special.betainc(wins + 1, losses.clip(1), means.mean)
        return below * (wins > 0), above * (losses > 0)


@dataclass(frozen=True)
class Poisson(Family):
    canonical = "log"

    def variance(self, means: Means) -> Floats:
        return means.mean

    def variance_slope(self, means: Means) -> float:
        return 1.0

    def deviances(self, y: Floats, means: Means) -> Floats:
        return 2 * (_y_log(y, means.mean) - (y - means.mean))

    def log_densities(self, y: Floats, means: Means, sizes: Any) -> Floats:
        count, mean = y * sizes, means.mean * sizes
        return np.asarray(count * np.log(mean) - mean - scipy.special.gammaln(count + 1))

    def tails(self, y: Floats, means: Means, sizes: Any) -> tuple[Floats, Floats]:
        count, mean = np.rint(y * sizes), means.mean * sizes
        below = scipy.special.gammaincc(count.clip(1), mean) * (count > 0)
        return below, scipy.special.gammainc(count + 1, mean)


@dataclass(frozen=True)
class NegativeBinomial(Family):
    """The variance is mean + mean² / theta."""

    theta: float

    def variance(self, means: Means) -> Floats:
        return means.mean * (1 + means.mean / self.theta)

    def variance_slope(self, means: Means) -> Floats:
        return 1 + 2 * means.mean / self.theta

    def deviances(self, y: Floats, means: Means) -> Floats:
        mean, theta = means.mean, self.theta
        return 2 * (_y_log(y, mean) + (y + theta) * np.log1p((mean - y) / (y + theta)))

    def log_densities(self, y: Floats, means: Means, sizes: Any) -> Floats:
        mean, theta = means.mean, self.theta
        ways = -scipy.special.betaln(y + 1, theta) - np.log(y + theta)
        return np.asarray(ways - y * np.log1p(theta / mean) - theta * np.log1p(mean / theta))

    def tails(self, y: Floats, means: Means, sizes: Any) -> tuple[Floats, Floats]:
        total = means.mean + self.theta
        below = scipy.special.betainc(self.theta, y.clip(1), self.theta / total) * (y > 0)
        return np.asarray(below), np.asarray(
            scipy.special.betainc(y + 1, self.theta, means.mean / total)
        )

    def along_theta(self, y: Floats, mean: Floats, weights: Floats) -> Floats:
        """The log-likelihood, up to a constant, and its first two derivatives along log theta."""
        theta, special, counts, tallies = self.theta, scipy.special, y, weights
        if y.max(initial=0) < len(y):  # the gamma functions are slow, and counts repeat
            tallies = np.bincount(y.astype(np.intp), weights).astype(np.float64)
            counts = np.arange(float(len(tallies)))
        total, shrunk = mean + theta, np.log1p(mean / theta)
        ways = special.gammaln(counts + theta) - special.gammaln(theta) - counts * np.log(theta)
        value = tallies @ ways + weights @ (y * np.log(mean) - (y + theta) * shrunk)
        slope = tallies @ (special.digamma(counts + theta) - special.digamma(theta))
        slope += weights @ ((mean - y) / total - shrunk)
        bend = tallies @ (special.zeta(2, counts + theta) - special.zeta(2, theta))
        bend += weights @ (mean / (theta * total) + (y - mean) / total**2)
        return np.array([value, theta * slope, theta * slope + theta**2 * bend])


@dataclass(frozen=True)
class Gamma(Family):
    """The variance is dispersion × mean². Estimates do not depend on the dispersion."""

    dispersion: float = 1.0

    def variance(self, means: Means) -> Floats:
        return means.mean**2

    def variance_slope(self, means: Means) -> Floats:
        return 2 * means.mean

    def deviances(self, y: Floats, means: Means) -> Floats:
        ratio = y / means.mean
        return 2 * (ratio - 1 - np.log(ratio))

    def log_densities(self, y: Floats, means: Means, sizes: Any) -> Floats:
        shape = sizes / self.dispersion
        scaled = shape * y / means.mean
        return np.asarray(
            shape * np.log(scaled) - scaled - np.log(y) - scipy.special.gammaln(shape)
        )

    def tails(self, y: Floats, means: Means, sizes: Any) -> tuple[Floats, Floats]:
        shape = sizes / self.dispersion
        scaled = shape * y / means.mean
        return scipy.special.gammainc(shape, scaled), scipy.special.gammaincc(shape, scaled)

"""The links between a linear predictor and a mean."""

import math
from typing import ClassVar, NamedTuple

import numpy as np
import scipy

from slopewise.numeric.double_double import Floats

FARTHEST = 300.0  # the log of a mean whose square is still a double


class Means(NamedTuple):
    mean: Floats
    slope: Floats  # of the mean, along the linear predictor
    rest: Floats | None = None  # 1 − mean, for a link whose tail a subtraction would lose

    @property
    def complement(self) -> Floats:
        return 1 - self.mean if self.rest is None else self.rest


class Link:
    name: ClassVar[str]
    # The least and greatest mean, which it nears but never meets. None if any mean can be met.
    limits: ClassVar[tuple[float, float] | None] = None
    edges: ClassVar[tuple[float, float]] = (-FARTHEST, FARTHEST)  # past which `means` stand still

    def __call__(self, mean: Floats) -> Floats:
        raise NotImplementedError

    def means(self, linear: Floats) -> Means:
        """Kept just short of the limits, so that logs and ratios of them are finite."""
        raise NotImplementedError

    def mean(self, linear: Floats) -> Floats:
        return self.means(linear).mean

    def bend(self, linear: Floats, means: Means) -> Floats | float:
        """The mean's second derivative over its first."""
        raise NotImplementedError

    def tail(self, linear: Floats) -> Floats:
        """Past an edge: the log of the mean's distance from its limit, and its two derivatives."""
        return np.array([linear, np.ones(len(linear)), np.zeros(len(linear))])

    def inverse(self, linear: Floats) -> Floats:
        """An infinite linear predictor gives the limit itself."""
        with np.errstate(all="ignore"):
            mean = self.mean(linear)
        if self.limits is None:
            return mean
        low, high = self.limits
        return np.where(linear < -FARTHEST, low, np.where(linear > FARTHEST, high, mean))


class Logit(Link):
    name, limits = "logit", (0.0, 1.0)

    def __call__(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def means(self, linear: Floats) -> Means:
        mean = np.exp(np.clip(linear, -FARTHEST, FARTHEST))
        rest = 1 / (mean + 1)
        mean *= rest
        return Means(mean, mean * rest, rest)

    def mean(self, linear: Floats) -> Floats:
        return np.asarray(1 / (np.exp(-linear) + 1))

    def bend(self, linear: Floats, means: Means) -> Floats:
        return means.complement - means.mean


class Probit(Link):
    name, limits, edges = "probit", (0.0, 1.0), (-25.0, 25.0)

    def __call__(self, mean: Floats) -> Floats:
        return scipy.special.ndtri(mean)

    def means(self, linear: Floats) -> Means:
        z = np.clip(linear, *self.edges)
        tail, slope = scipy.special.ndtr(-np.abs(z)), np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
        return Means(np.where(z < 0, tail, 1 - tail), slope, np.where(z < 0, 1 - tail, tail))

    def bend(self, linear: Floats, means: Means) -> Floats:
        return -np.clip(linear, *self.edges)

    def tail(self, linear: Floats) -> Floats:
        size = np.abs(linear)
        hazard = math.sqrt(2 / math.pi) / scipy.special.erfcx(size / math.sqrt(2))
        return np.array([scipy.special.log_ndtr(-size), -np.sign(linear) * hazard, 1 / size**2 - 1])


class Cloglog(Link):
    name, limits, edges = "cloglog", (0.0, 1.0), (-FARTHEST, math.log(FARTHEST))

    def __call__(self, mean: Floats) -> Floats:
        return np.log(-np.log1p(-mean))

    def means(self, linear: Floats) -> Means:
        hazard = np.exp(np.clip(linear, *self.edges))
        rest = np.exp(-hazard)
        return Means(-np.expm1(-hazard), hazard * rest, rest)

    def bend(self, linear: Floats, means: Means) -> Floats:
        return 1 - means.slope / means.complement

    def tail(self, linear: Floats) -> Floats:
        return np.where(linear > 0, -np.exp(linear.clip(max=FARTHEST)), super().tail(linear))


class Log(Link):
    name, limits = "log", (0.0, math.inf)

    def __call__(self, mean: Floats) -> Floats:
        return np.log(mean)

    def means(self, linear: Floats) -> Means:
        mean = np.exp(np.clip(linear, -FARTHEST, FARTHEST))
        return Means(mean, mean)

    def bend(self, linear: Floats, means: Means) -> float:
        return 1.0


class Identity(Link):
    name, edges = "identity", (-math.inf, math.inf)
    power = 1.0  # the mean is the linear predictor to this power

    def __call__(self, mean: Floats) -> Floats:
        return np.asarray(mean ** (1 / self.power))

    def means(self, linear: Floats) -> Means:
        """NaN where the linear predictor is not positive."""
        mean = np.where(linear > 0, linear, np.nan) ** self.power
        return Means(mean, self.power * mean / linear)

    def bend(self, linear: Floats, means: Means) -> Floats:
        return (self.power - 1) / linear


class Sqrt(Identity):
    name, power = "sqrt", 2.0


class Inverse(Identity):
    name, power = "inverse", -1.0


LINKS = {link.name: link() for link in (Logit, Probit, Cloglog, Log, Identity, Sqrt, Inverse)}

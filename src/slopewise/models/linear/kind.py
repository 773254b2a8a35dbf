"""The options of least squares."""

from dataclasses import dataclass

from slopewise.fitting.kind import ParametricKind


@dataclass(frozen=True, kw_only=True)
class LeastSquaresKind(ParametricKind):
    name = "least-squares"
    title = "Least squares"
    model = "slopewise.models.linear.model:LinearModel"
    offers = ("anova",)
    starts_with_least_squares = True

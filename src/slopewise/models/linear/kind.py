"""The options of least squares."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from slopewise.fitting.kind import Kind, Needs, ParametricKind
from slopewise.fitting.registry import BY_FAMILY, kind_named

if TYPE_CHECKING:
    from slopewise.formula.design import Design


@dataclass(frozen=True, kw_only=True)
class LeastSquaresKind(ParametricKind):
    name = "least-squares"
    title = "Least squares"
    model = "slopewise.models.linear.model:LinearModel"
    offers = ("anova",)
    needs = Needs(patient=True)

    def suited_to(self, design: "Design") -> Kind:
        if not design.is_factor(design.formula.response):
            return self
        return kind_named(BY_FAMILY)(**vars(self)).suited_to(design)

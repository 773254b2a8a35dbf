"""The options of least squares."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from slopewise.fitting.kind import Kind, ParametricKind
from slopewise.fitting.needs import Needs, offset_error
from slopewise.fitting.registry import BY_FAMILY, grouped_kind, kind_named

if TYPE_CHECKING:
    from slopewise.fitting.frame import ModelFrame


@dataclass(frozen=True, kw_only=True)
class LeastSquaresKind(ParametricKind):
    name = "least-squares"
    title = "Least squares"
    model = "slopewise.models.linear.model:LinearModel"
    offers = ("anova",)
    needs = Needs(offsets=True, groups=True, patient=True)  # for the kinds that it makes way for

    def suited_to(self, frame: "ModelFrame") -> Kind:
        if frame.design.formula.grouped:
            return grouped_kind(self, frame)
        if frame.design.is_factor(frame.design.formula.response):
            return kind_named(BY_FAMILY)(**vars(self)).suited_to(frame)
        if frame.design.offsets:
            raise offset_error()
        return self

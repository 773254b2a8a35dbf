"""The options of a mixed model. Its random effects are in the formula."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from slopewise.errors import InputError, quoted
from slopewise.fitting.kind import Kind, ParametricKind
from slopewise.fitting.needs import Needs, offset_error

if TYPE_CHECKING:
    from slopewise.fitting.frame import ModelFrame

_NO_FAMILY = (
    "Random effects are not offered with a family, or for a response of classes. Leave them out of "
    "the formula, and allow for the groups with --cluster"
)


@dataclass(frozen=True, kw_only=True)
class MixedKind(ParametricKind):
    name = "mixed"
    title = "Mixed model (REML)"
    model = "slopewise.models.mixed.model:MixedModel"
    offers = ("variances", "group_effects")
    needs = Needs(groups=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.errors != "classical":
            raise InputError(
                "Random effects already allow for the groups, so robust errors do not apply. "
                "Drop --cluster or --se, or drop the random effects."
            )

    @classmethod
    def in_place_of(cls, options: Mapping[str, Any]) -> Kind:
        if options.keys() - {*cls.options(), "level"}:
            raise InputError(f"{_NO_FAMILY}.")
        return cls(**options)

    def suited_to(self, frame: "ModelFrame") -> Kind:
        design = frame.design
        if not (random := design.formula.grouped.random):
            raise InputError("A mixed model needs a random effect. Add one, as in y ~ x + (1 | g).")
        if design.is_factor(design.formula.response):
            raise InputError(f"{_NO_FAMILY} {quoted(random[0].grouping[-1])}.")
        if design.offsets:
            raise offset_error()
        return self

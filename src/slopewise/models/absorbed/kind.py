"""The options of a fit with absorbed effects, which follow a bar in the formula."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from slopewise.errors import InputError, quoted
from slopewise.fitting.kind import Kind, ParametricKind, option
from slopewise.fitting.needs import Needs, offset_error

if TYPE_CHECKING:
    from slopewise.fitting.frame import ModelFrame

_OFFERED = (
    "Absorbed effects are offered for least squares, and for --family poisson with its log link"
)
_MEND = "For a few groups write factor(g), or drop the bar and use --cluster."


@dataclass(frozen=True, kw_only=True)
class AbsorbedKind(ParametricKind):
    name = "absorbed"
    offers = ("absorbed", "within_r_squared", "group_effects")

    family: str | None = option("poisson, or none", type=("poisson",))
    exposure: str | None = option("as for that family", "COL")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.family not in (None, "poisson"):
            raise InputError(f"{_OFFERED}, but not for {quoted(self.family)}. {_MEND}")
        if self.exposure and not self.family:
            raise InputError("--exposure belongs to counts. Add --family poisson.")

    @classmethod
    def in_place_of(cls, options: Mapping[str, Any]) -> Kind:
        given = {name: value for name, value in options.items() if (name, value) != ("link", "log")}
        if others := given.keys() - {*cls.options(), "level"}:
            raise InputError(f"{_OFFERED}, but not with --{min(others)}. {_MEND}")
        return cls(**given)

    @property
    def title(self) -> str:
        return "Poisson regression" if self.family else "Least squares"

    @property
    def model(self) -> str:
        own = "counts:AbsorbedCounts" if self.family else "model:AbsorbedModel"
        return f"slopewise.models.absorbed.{own}"

    @property
    def needs(self) -> Needs:
        return Needs(groups=True, offsets=bool(self.family), exposure=self.exposure)

    def suited_to(self, frame: "ModelFrame") -> Kind:
        design = frame.design
        if not design.formula.grouped.absorbed:
            raise InputError("Name the effects to absorb after a bar, as in y ~ x | firm + year.")
        if design.is_factor(design.formula.response):
            raise InputError(f"{_OFFERED}, but not for a response of classes. {_MEND}")
        if design.offsets and not self.family:
            raise offset_error()
        return self

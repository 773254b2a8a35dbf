"""The named curves: each one's equation in x, and what its parameters mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

# A level enters linearly. The others are sought along x or, for a dose and a slope, along its log.
Role = Literal["level", "place", "rate", "width", "dose", "slope", "shape"]
POSITIVE: tuple[Role, ...] = ("width", "dose", "shape")


class Parameter(NamedTuple):
    role: Role
    meaning: str  # follows "NAME is", with {x}, {y} and {origin} filled in


@dataclass(frozen=True)
class Curve:
    title: str
    equation: str
    parameters: Mapping[str, Parameter]
    is_dose: bool = False  # x is an amount, never below zero
    is_logged: bool = False  # it reads best along the log of x
    has_origin: bool = False  # a parameter is its height where x starts
    mirrored: str = ""  # another equation, with the long tail at the other end
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    kin: tuple[str, ...] = ()  # curves to try when this one does not suit


_DOSE_RESPONSE = {
    "bottom": Parameter("level", "the lower plateau of {y}"),
    "top": Parameter("level", "the upper plateau of {y}"),
    "ec50": Parameter("dose", "the {x} at which {y} is halfway between the plateaus"),
    "hill": Parameter("slope", "the Hill slope, or steepness, of which 1 or -1 is the usual size"),
}
_GROWTH = {
    "top": Parameter("level", "the plateau of {y}, or carrying capacity"),
    "rate": Parameter("rate", "the rate of growth for each unit of {x}"),
}
_INITIAL = Parameter("level", "the {y} where {x} is {origin}")
_UNEVEN = "(1 + (2^(1/asymmetry) - 1) * ({})^hill)^asymmetry"

CURVES = {
    "michaelis-menten": Curve(
        "Michaelis-Menten",
        "vmax * x/(km + x)",
        {
            "vmax": Parameter("level", "the {y} that is approached at saturation (Vmax)"),
            "km": Parameter("dose", "the {x} at which {y} is half of that (Km)"),
        },
        is_dose=True,
        kin=("4pl", "asymptotic", "power"),
    ),
    "4pl": Curve(
        "four-parameter logistic",
        "bottom + (top - bottom)/(1 + (ec50/x)^hill)",
        _DOSE_RESPONSE,
        is_dose=True,
        is_logged=True,
        kin=("5pl", "michaelis-menten"),
    ),
    "5pl": Curve(
        "five-parameter logistic",
        "bottom + (top - bottom)/" + _UNEVEN.format("ec50/x"),
        _DOSE_RESPONSE
        | {
            "asymmetry": Parameter("shape", "1 if the curve nears both plateaus alike, as 4pl does")
        },
        is_dose=True,
        is_logged=True,
        mirrored="top + (bottom - top)/" + _UNEVEN.format("x/ec50"),
        limits={"asymmetry": (0.1, 10.0)},  # beyond which the shape all but stops changing
        kin=("4pl",),
    ),
    "logistic": Curve(
        "logistic",
        "top/(1 + exp(-rate * (x - midpoint)))",
        _GROWTH | {"midpoint": Parameter("place", "the {x} at which {y} is half of its plateau")},
        kin=("gompertz", "exponential"),
    ),
    "gompertz": Curve(
        "Gompertz",
        "top * exp(-exp(-rate * (x - inflection)))",
        _GROWTH
        | {"inflection": Parameter("place", "the {x} of fastest change, at 37% of the plateau")},
        kin=("logistic", "exponential"),
    ),
    "exponential": Curve(
        "exponential",
        "initial * exp(rate * x)",
        {
            "initial": _INITIAL,
            "rate": Parameter("rate", "the relative change for each unit of {x}"),
        },
        has_origin=True,
        kin=("asymptotic", "logistic", "power"),
    ),
    "asymptotic": Curve(
        "asymptotic",
        "plateau + (initial - plateau) * exp(-rate * x)",
        {
            "plateau": Parameter("level", "the {y} at which the curve levels off"),
            "initial": _INITIAL,
            "rate": Parameter(
                "rate", "how fast the gap to the plateau closes, for each unit of {x}"
            ),
        },
        has_origin=True,
        kin=("logistic", "michaelis-menten"),
    ),
    "power": Curve(
        "power",
        "scale * x^exponent",
        {
            "scale": Parameter("level", "the {y} where {x} is 1"),
            "exponent": Parameter(
                "slope", "the change in {y}, in percent, for each 1% rise in {x}"
            ),
        },
        is_dose=True,
        kin=("michaelis-menten", "exponential"),
    ),
    "gaussian": Curve(
        "Gaussian",
        "height * exp(-((x - centre)/sd)^2/2)",
        {
            "height": Parameter("level", "the {y} at the peak"),
            "centre": Parameter("place", "the {x} at the peak"),
            "sd": Parameter("width", "the width of the peak, as a standard deviation"),
        },
    ),
}

"""What a nonlinear fit found, beside its linear problem. A saved file holds it."""

from dataclasses import dataclass, field

from slopewise.fitting.finding import Classic
from slopewise.models.nonlinear.posing import Form
from slopewise.numeric.double_double import Floats


@dataclass(frozen=True, eq=False)
class Found:
    form: Form
    values: Floats
    total: float  # the response's sum of squares about its mean
    extent: tuple[float, float, float]  # of the first predictor: least, least positive, greatest
    start_ratio: float | None  # see `Minimum`
    twins: tuple[str, ...]  # likewise
    is_sampled: bool  # whether the profile's shape comes of a sample
    ends: Floats | None = None  # (2, parameters), from the profile; NaN where there is no bound
    lack_of_fit: Classic = field(default_factory=Classic)

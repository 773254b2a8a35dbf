from dataclasses import dataclass

from slopewise.fitting.kind import ParametricKind, option


@dataclass(frozen=True, kw_only=True)
class CountsKind(ParametricKind):
    name = "counts"
    title = "Quasi-Poisson regression"
    model = "counts.model:CountsModel"

    rounds: int = option("of reweighting", "N", int, default=12)

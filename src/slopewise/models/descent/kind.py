"""The options of gradient descent."""

from collections.abc import Sequence
from dataclasses import dataclass

from slopewise.fitting.kind import ParametricKind, option
from slopewise.fitting.needs import Needs
from slopewise.options import positive, whole

MOST_BATCH_STEPS = 10**18
MOST_ROW_VISITS = 10**9


@dataclass(frozen=True, kw_only=True)
class DescentKind(ParametricKind):
    name = "descent"
    title = "Gradient descent"
    model = "slopewise.models.descent.model:DescentModel"
    offers = ("converged", "steps", "rate", "history", "anova")
    needs = Needs(patient=True)

    rate: float | None = option("the step size; by default chosen", "R", float)
    batch_size: int | None = option("rows a step; by default all", "N", int)
    max_steps: int | None = option("stop after this many steps", "N", int)
    start: str | Sequence[float] | None = option(
        "where to start, as in 1,2; by default at zero", "VALUES"
    )
    scale: bool = option("standardise the columns, as by default", type=bool, default=True)
    seed: int = option("seeds the shuffling of batches", "N", int, default=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        whole(self.seed, "--seed", 0)
        if self.rate is not None:
            positive(self.rate, "--rate")
        size = None if self.batch_size is None else whole(self.batch_size, "--batch-size")
        if self.max_steps is not None:
            most = max(1, MOST_ROW_VISITS // size) if size else MOST_BATCH_STEPS
            whole(self.max_steps, "--max-steps", 1, most)

"""The options of nearest neighbours."""

from dataclasses import dataclass

from slopewise.errors import InputError
from slopewise.figures import counted
from slopewise.fitting.kind import Kind, option
from slopewise.fitting.needs import Needs
from slopewise.options import one_of, whole

AVERAGING = ("uniform", "distance")
HIGHEST_K = 10_000
HIGHEST_K_TRIED = 50


@dataclass(frozen=True, kw_only=True)
class NeighboursKind(Kind):
    name = "knn"
    title = "Nearest neighbours"
    model = "slopewise.models.neighbours.model:NeighboursModel"
    offers = (
        "k",
        "loo_mse",
        "errors",
        "classes",
        "accuracy",
        "confusion",
        "auc",
        "log_loss",
        "classification",
    )
    needs = Needs(classes=True)

    k: int | None = option("neighbours; by default by leave-one-out", "N", int)
    max_k: int | None = option("the largest k to try; by default 50", "N", int)
    averaging: str = option(
        "count neighbours equally, or by 1/distance", None, AVERAGING, "uniform"
    )

    def __post_init__(self) -> None:
        one_of(self.averaging, "--averaging", AVERAGING)
        if self.k is not None and self.max_k is not None:
            raise InputError("--k fixes k and --max-k limits the search for it. Give one of them.")
        if self.k is not None:
            whole(self.k, "--k", 1, HIGHEST_K)
        if self.max_k is not None:
            whole(self.max_k, "--max-k", 1, HIGHEST_K // 10)

    def ks(self, rows: int) -> list[int]:
        """The one that was asked for, or all that leave-one-out is to choose among."""
        if self.k is None and rows < 2:
            raise InputError(
                "Choosing k needs at least 2 rows, and there is 1. Add rows, or give --k 1."
            )
        if self.k is None:
            return list(range(1, min(self.max_k or HIGHEST_K_TRIED, rows - 1) + 1))
        if self.k > rows:
            raise InputError(
                f"k is {self.k:,}, but there {'is' if rows == 1 else 'are'} only "
                f"{counted(rows, 'training row')}. Give a --k of at most {rows:,}, or leave it out "
                "to have it chosen."
            )
        return [int(self.k)]

"""The fit without a few of its rows."""

from dataclasses import dataclass
from functools import cached_property

from slopewise.engine.summaries.base import Batch
from slopewise.fitting.parametric import Parametric


@dataclass(frozen=True, eq=False)
class Influential:
    """Some rows of a fit, and the fit to all the others."""

    model: Parametric
    batch: Batch

    @property
    def rows(self) -> list[int]:
        rows: list[int] = self.batch.numbers.tolist()
        return rows

    @cached_property
    def without(self) -> Parametric | None:
        """None if nothing is left out."""
        return self.model.without(self.batch) if 0 < len(self.batch) < self.model.n else None

"""The fit without a few of its rows."""

from dataclasses import dataclass
from functools import cached_property

from slopewise.engine.summaries.base import Batch
from slopewise.errors import InputError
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
        """None if nothing is left out, or if the other rows have no fit."""
        if not 0 < len(self.batch) < self.model.n:
            return None
        try:
            return self.model.without(self.batch)
        except InputError:
            self.model.frame.source.check_unchanged()
            return None

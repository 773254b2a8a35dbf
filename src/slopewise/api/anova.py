"""Nested models in, an F test out."""

from collections.abc import Sequence
from typing import Any

from slopewise.api.linear import Fit
from slopewise.document.blocks import Document
from slopewise.document.shown import Shown
from slopewise.errors import InputError
from slopewise.inference.hypotheses import why_no_f
from slopewise.inference.nested import nested_tests
from slopewise.inference.words import nested_blocks
from slopewise.models.linear.model import LinearModel


class Anova(Shown):
    """`table` has a row for each model, smallest first, with its test against the one before.

    `f`, `df`, `sum_sq` and `p_value` are those of the last step. An undefined figure is None.
    """

    def __init__(self, models: Sequence[LinearModel]) -> None:
        self._largest = models[-1]
        self.table = nested_tests(models)
        last = self.table.row(-1, named=True)
        self.n, self.df_residual = self._largest.solution.rows, self._largest.df
        self.df: int = last["df"]
        self.sum_sq: float = last["sum_sq"]
        self.f: float | None = last["f"]
        self.p_value: float | None = last["p_value"]
        self.undefined = [why_no_f(self._largest)] if self.table["f"][1:].has_nulls() else []

    def document(self) -> Document:
        return Document("Nested models", nested_blocks(self._largest, self.table))

    def to_dict(self) -> dict[str, Any]:
        names = ("n", "f", "df", "df_residual", "sum_sq", "p_value", "undefined")
        return {**{name: getattr(self, name) for name in names}, "models": self.table.to_dicts()}


def anova(*fits: Fit) -> Anova:
    """Test whether each larger model fits better than the one inside it. Give them in any order.

    They must share their rows, response and weights. Under robust errors the tests are Wald tests.
    """
    for fit in fits:
        if not isinstance(fit, Fit):
            raise InputError(
                "sw.anova takes least-squares fits, as in sw.anova(small, large), not a "
                f"{type(fit).__name__}. To rank other kinds of model, use sw.compare."
            )
    if len(fits) < 2:
        raise InputError(
            "sw.anova compares two or more nested fits. For the terms of one fit, see "
            "fit.term_tests (type II) or fit.anova (sequential)."
        )
    return Anova(sorted((fit.model for fit in fits), key=lambda model: model.solution.rank))

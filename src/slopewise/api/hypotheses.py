"""The result of `fit.test`."""

import math
from collections.abc import Sequence
from typing import Any

from slopewise.document.blocks import Document
from slopewise.document.shown import Shown
from slopewise.inference.hypotheses import linear_test, why_no_f
from slopewise.inference.words import linear_test_blocks
from slopewise.models.linear.model import LinearModel


class HypothesisTest(Shown):
    """An F test of all the restrictions together, on `df` and `df_residual` degrees of freedom.

    `restrictions` has a row for each on its own. Where there is only one, its `estimate`,
    `std_error`, `t`, `low` and `high` are attributes too. An undefined figure is None.
    """

    def __init__(self, model: LinearModel, hypothesis: str | Sequence[str]) -> None:
        self._model, self._test = model, linear_test(model, hypothesis)
        self.restrictions = self._test.restrictions.clone()
        self.hypothesis = ", ".join(self.restrictions["restriction"])
        self.df, self.df_residual = self.restrictions.height, model.df
        defined = not math.isnan(self._test.f)
        self.f = self._test.f if defined else None
        self.p_value = self._test.p_value if defined else None
        self.undefined = [] if defined else [why_no_f(model)]
        only: dict[str, float] = self.restrictions.row(0, named=True) if self.df == 1 else {}
        self.estimate, self.std_error, self.t, self.low, self.high = map(
            only.get, ("estimate", "std_error", "t", "low", "high")
        )

    def document(self) -> Document:
        title = f"Test of {self.hypothesis} in {self._model.design.formula.text}"
        return Document(title, linear_test_blocks(self._model, self._test))

    def to_dict(self) -> dict[str, Any]:
        names = ("hypothesis", "f", "df", "df_residual", "p_value", "undefined")
        return {
            "formula": self._model.design.formula.text,
            **{name: getattr(self, name) for name in names},
            "restrictions": self.restrictions.to_dicts(),
        }

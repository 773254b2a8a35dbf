"""The results of `fit.test` and `anova`."""

import math
from collections.abc import Sequence
from typing import Any

from slopewise.document.blocks import Document
from slopewise.document.shown import Shown
from slopewise.figures import attributes, defined
from slopewise.fitting.kind import ParametricKind
from slopewise.fitting.model import Model
from slopewise.fitting.parametric import Parametric, check_terms, parametric_for
from slopewise.fitting.registry import DEFAULT_METHOD, fitted_by, kind_with
from slopewise.inference.hypotheses import linear_test, why_no_f
from slopewise.inference.nested import nested_tests
from slopewise.inference.words import linear_test_blocks, nested_blocks


def _df_residual(model: Parametric, own: float | None) -> float | None:
    """None where the scale is known, so that the test is χ²."""
    df = own if model.estimates.has_own_df else model.estimates.df
    return df if df is not None and df < math.inf else None


class HypothesisTest(Shown):
    """An F test of all the restrictions together, on `df` and `df_residual` degrees of freedom.

    `restrictions` has a row for each on its own. Where there is only one, its `estimate`,
    `std_error`, `t`, `low` and `high` are attributes too. An undefined figure is None.
    """

    def __init__(self, model: Parametric, hypothesis: str | Sequence[str]) -> None:
        self._model, (self._restrictions, self._test) = model, linear_test(model, hypothesis)
        self.restrictions = self._restrictions.clone()
        self.hypothesis = ", ".join(self.restrictions["restriction"])
        self.df, self.df_residual = self._test.df, _df_residual(model, self._test.denominator)
        self.f, self.p_value = defined(self._test.f), defined(self._test.p_value)
        self.chi_square = (
            defined(self._test.f * self.df) if model.estimates.df == math.inf else None
        )
        self.undefined = [why_no_f(model)] if self.f is None else []
        only: dict[str, float] = self.restrictions.row(0, named=True) if self.df == 1 else {}
        self.estimate, self.std_error, self.t, self.low, self.high = map(
            only.get, ("estimate", "std_error", "t", "low", "high")
        )

    def document(self) -> Document:
        title = f"Test of {self.hypothesis} in {self._model.design.formula.text}"
        return Document(title, linear_test_blocks(self._model, self._restrictions, self._test))

    def to_dict(self) -> dict[str, Any]:
        """The same figures, as plain data."""
        names = ("hypothesis", "f", "chi_square", "df", "df_residual", "p_value", "undefined")
        formula, restrictions = self._model.design.formula.text, self.restrictions.to_dicts()
        return {"formula": formula, **attributes(self, *names), "restrictions": restrictions}


class Anova(Shown):
    """`table` has a row for each model, smallest first, with its test against the one before.

    `f`, `df`, `sum_sq` and `p_value` are those of the last step. An undefined figure is None.
    """

    def __init__(self, models: Sequence[Parametric]) -> None:
        models = sorted(models, key=lambda m: m.geometry.solution.rank + len(m.variance_parts))
        self._largest = models[-1]
        self._tests = nested_tests(models)
        self.table = self._tests.drop("denominator")
        last = self._tests.row(-1, named=True)
        self.n, self.df_residual = self._largest.n, _df_residual(self._largest, last["denominator"])
        self.df: int = last["df"]
        self.sum_sq: float = last["sum_sq"]
        self.f: float | None = last["f"]
        self.chi_square: float | None = last.get("chi_square")
        self.p_value: float | None = last["p_value"]
        self.undefined = [why_no_f(self._largest)] if self.table["f"][1:].has_nulls() else []

    def document(self) -> Document:
        return Document("Nested models", nested_blocks(self._largest, self._tests))

    def to_dict(self) -> dict[str, Any]:
        """The same figures, as plain data."""
        names = ("n", "f", "chi_square", "df", "df_residual", "sum_sq", "p_value", "undefined")
        return {**attributes(self, *names), "models": self._tests.to_dicts()}


def tested_against(model: Model, formula: str) -> Anova:
    """Both are fitted to the rows that are complete for both."""
    own = parametric_for("A test against another formula", model)
    check_terms("A test against another formula", own)
    errors = {name: getattr(own.kind, name) for name in ParametricKind.options()}
    frame = own.frame.reread(rivals=[formula])
    if frame.design.kinds != own.design.kinds:
        own = own.refit(frame, **errors)
    other = frame.with_formula(formula, own.design.weights_label)
    if other.design.formula.grouped.columns == own.design.formula.grouped.columns == []:
        return Anova([own, own.refit(other, **errors)])
    # With groups in either, the formula chooses the kind.
    kind = kind_with(DEFAULT_METHOD, own.level, attributes(own.kind, *own.kind.options()))[0]
    return Anova([own, parametric_for("That test", fitted_by(kind, other))])

"""The result of a least-squares fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from slopewise.api.fitted import Fitted
from slopewise.api.hypotheses import HypothesisTest
from slopewise.document.blocks import Document
from slopewise.document.render import render
from slopewise.document.request import Request
from slopewise.engine.choice import announce
from slopewise.engine.summaries.base import Batch
from slopewise.figures import defined
from slopewise.files import PathLike, check_page, write_page
from slopewise.fitting.storage import Stored
from slopewise.fitting.undefined import reasons
from slopewise.inference.hypotheses import term_tests
from slopewise.models.linear.meaning import meanings
from slopewise.models.linear.model import LinearModel
from slopewise.models.linear.prediction import Predictor, predictor_of
from slopewise.models.linear.saved import restore_linear, store_linear
from slopewise.report.summary import summary_blocks
from slopewise.tables.opening import Data

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from slopewise.api.calibrate import Calibration
    from slopewise.api.diagnosis import Advice, Diagnosis, Findings


class Fit(Fitted):
    """A linear model. A figure that is undefined is None, and `undefined` gives the reasons."""

    def __init__(
        self,
        model: LinearModel,
        request: Request,
        inputs: Sequence[Path] = (),
        checks: bool = False,
    ) -> None:
        self.model, self.request, self.inputs = model, request, inputs
        self.design, self._shows_checks, self._has_predicted = model.design, checks, False

    @staticmethod
    def restored(stored: Stored, inputs: Sequence[Path]) -> Fit:
        predictor = restore_linear(stored)
        fit = Fit(predictor.model, Request("fit", predictor.model.design.formula.text), inputs)
        fit.predictor = predictor
        return fit

    @property
    def terms(self) -> pl.DataFrame:
        """name, estimate, std_error, t, p_value, low and high of each coefficient."""
        return self.model.terms.clone()

    @property
    def anova(self) -> pl.DataFrame:
        """Sequential sums of squares: each term after those before it."""
        return self.model.anova.clone()

    @property
    def term_tests(self) -> pl.DataFrame:
        """Each term as a whole, after all the others that do not contain it (type II)."""
        return term_tests(self.model)

    def test(self, hypothesis: str | Sequence[str]) -> HypothesisTest:
        """Test linear restrictions on the coefficients, such as "a = b"."""
        return HypothesisTest(self.model, hypothesis)

    @property
    def n(self) -> int:
        return self.model.solution.rows

    @property
    def rows_dropped(self) -> int:
        return self.model.left_out.rows

    @property
    def df_residual(self) -> int:
        return self.model.solution.df_residual

    @property
    def sigma(self) -> float | None:
        """The residual standard error."""
        return defined(self.model.solution.sigma)

    @property
    def sse(self) -> float:
        return self.model.solution.sse

    @property
    def mse(self) -> float | None:
        """SSE over the residual degrees of freedom."""
        return defined(self.model.mse)

    @property
    def r_squared(self) -> float | None:
        return defined(self.model.r_squared)

    @property
    def adj_r_squared(self) -> float | None:
        return defined(self.model.adj_r_squared)

    @property
    def f(self) -> float | None:
        return defined(self.model.f)

    @property
    def f_p_value(self) -> float | None:
        return defined(self.model.f_p_value)

    @property
    def aic(self) -> float | None:
        return defined(self.model.aic)

    @property
    def bic(self) -> float | None:
        return defined(self.model.bic)

    @property
    def undefined(self) -> list[str]:
        return reasons(self.model)

    def rows(self) -> pl.DataFrame:
        """row, fitted, residual, leverage, studentised and cooks_distance of each row used."""
        self.model.frame.source.check_unchanged()
        return self.model.rows()

    @cached_property
    def _diagnosis(self) -> Diagnosis:
        from slopewise.api.diagnosis import Diagnosis

        return Diagnosis(self.model, self.request)

    def check(self) -> Findings:
        """Whether to believe the fit: findings with .check, .status, .message and .rows."""
        from slopewise.api.diagnosis import Findings

        self.model.frame.source.check_unchanged()
        return Findings(self._diagnosis.checks)

    def remedies(self) -> Advice:
        """What would mend the problems that the checks found, best first."""
        from slopewise.api.diagnosis import Advice

        self.model.frame.source.check_unchanged()
        return Advice(self._diagnosis.remedies, self.request)

    def report(self, path: PathLike) -> None:
        check_page(path, self.inputs)
        write_page(path, render(self.report_document(), "html"), self.inputs)

    def report_document(self) -> Document:
        from slopewise.report.page import report_document

        self.model.frame.source.check_unchanged()
        if self._shows_checks:
            return self._diagnosis.report()
        notes = self.model.frame.source.notes
        return report_document(self.model, None, None, None, self.request, notes)

    def plot(self, kind: str = "fit") -> Figure:
        """A matplotlib figure. An unknown `kind` is refused with a list of them."""
        from slopewise.report.charts.plots import plot

        return plot(self.model, kind)

    def calibrate(self, data: Data, **options: Any) -> Calibration:
        """From measured responses back to x; see `slopewise.calibrate`."""
        from slopewise.api.calibrate import calibrate

        return calibrate(self, data, **options)

    @cached_property
    def predictor(self) -> Predictor:
        plain = predictor_of(self.model)
        if not self._shows_checks:
            return plain
        from slopewise.models.linear.spread_fitting import with_spread

        what, diagnosis = "Fitting intervals that follow the spread", self._diagnosis
        found = diagnosis.attempt(what, lambda: with_spread(plain, self.model, diagnosis.checks))
        if found is None:
            announce([diagnosis.failures[what].rstrip(".")])
        return found or plain

    def announce_spread(self) -> None:
        """Say, once, why predictions lead with the interval that follows the spread."""
        if not self._has_predicted:
            announce(filter(None, [self.predictor.why_spread()]))
        self._has_predicted = True

    def _predicting(self, level: float | None) -> Callable[[Batch], pl.DataFrame]:
        self.announce_spread()
        return partial(self.predictor.predict, level=level or self.model.level)

    def prediction_guide(self, level: float | None = None) -> list[str]:
        return self.predictor.guide(level or self.model.level)

    def _stored(self) -> Stored:
        return {"method": "least-squares", **store_linear(self.predictor)}

    def document(self) -> Document:
        diagnosis = self._diagnosis.blocks() if self._shows_checks else []
        return Document(self.formula, [*summary_blocks(self.model), *diagnosis])

    def to_dict(self) -> dict[str, Any]:
        model = self.model
        figures = (
            *("formula", "n", "rows_dropped", "df_residual", "sigma", "r_squared"),
            *("adj_r_squared", "f", "f_p_value", "aic", "bic", "sse", "mse"),
        )
        return {
            "method": "least-squares",
            **{name: getattr(self, name) for name in figures},
            "level": model.level,
            "sure_digits": int(model.solution.digits),
            "terms": model.terms.to_dicts(),
            "meanings": [sentence or None for sentence in meanings(model)],
            "anova": model.anova.to_dicts(),
            "term_tests": self.term_tests.to_dicts(),
            "left_out": {
                "missing": dict(model.left_out.gaps),
                "zero_weight": model.left_out.zero_weight,
                "first_rows": list(model.left_out.first_rows),
                "vanished_levels": dict(model.vanished),
            },
            "undefined": self.undefined,
            "findings": [],
            "remedies": [],
            **(self._diagnosis.to_dict() if self._shows_checks else {}),
        }

"""An equation fitted by least squares. At its estimates it is a linear model in its slopes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from slopewise.document.blocks import Block, Equation as Written, Verdict
from slopewise.engine.summaries.base import Batch
from slopewise.figures import figure, prose
from slopewise.fitting.estimates import Estimates
from slopewise.fitting.finding import Classic, Finding, Proposal
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.least_squares import LeastSquares
from slopewise.fitting.model import Statistics, fields_of
from slopewise.fitting.new_rows import NewRows, Predicted
from slopewise.fitting.residuals import Residuals
from slopewise.formula.design import Predictors
from slopewise.formula.expressions import spelled
from slopewise.formula.layout import Coefficient
from slopewise.formula.observations import Observations
from slopewise.formula.rounding import Rounding
from slopewise.inference.errors.choice import with_errors
from slopewise.models.linear.model import LinearModel, LinearState
from slopewise.models.linear.pure_error import lack_of_fit
from slopewise.models.linear.statistics import linear_statistics
from slopewise.models.nonlinear import words
from slopewise.models.nonlinear.equation import Equation
from slopewise.models.nonlinear.estimating import Estimated, estimate, estimate_near
from slopewise.models.nonlinear.finishing import tangent
from slopewise.models.nonlinear.found import Found
from slopewise.models.nonlinear.kind import NonlinearKind
from slopewise.models.nonlinear.posing import check_design, curve_of, equation_of, inputs
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import Floats

_WIDE_RATIO = 20  # doses that span less read better on a plain axis


@dataclass(frozen=True, eq=False)
class NonlinearState(LinearState):
    found: Found


@dataclass(frozen=True, eq=False)
class _CurveResiduals(Residuals):
    model: "NonlinearModel"

    @cached_property
    def _tangent(self) -> tuple[Floats, Columns]:
        return self.model.tangent(self.observations)

    @property
    def columns(self) -> Columns:
        return self._tangent[1]

    @property
    def linear_predictor(self) -> Floats:
        return self._tangent[0]

    @cached_property
    def residual(self) -> Floats:
        if self.solution.is_exact:
            return np.zeros(len(self))
        return self.observations.response.high - self.linear_predictor


@dataclass(frozen=True, eq=False, kw_only=True)
class NonlinearModel(LinearModel):
    State = NonlinearState
    is_linear = has_terms = False

    kind: NonlinearKind
    found: Found
    profile: Callable[[float], Floats | None] | None = None

    @classmethod
    def fit(cls, kind: Any, frame: ModelFrame) -> Self:
        check_design(kind, frame.design)
        with np.errstate(all="ignore"):
            estimated = estimate(kind, frame)
            model = replace(cls._of(kind, frame, estimated), profile=estimated.profile())
        test = lack_of_fit(model, model.working(estimated.sample.rows))
        return with_errors(replace(model, found=replace(model.found, lack_of_fit=test)))

    @classmethod
    def _of(cls, kind: NonlinearKind, frame: ModelFrame, estimated: Estimated) -> Self:
        sample, minimum, last = estimated.sample, estimated.minimum, estimated.last
        x = sample.rows.columns.numeric[0].high
        extent = float(x.min()), float(x[x > 0].min(initial=x.max())), float(x.max())
        ratio = minimum.start_ratio and min(minimum.start_ratio, words.UNDEFINED_START)
        found = Found(
            minimum.form,
            last.point,
            sample.total,
            extent,
            ratio,
            minimum.twins,
            not sample.is_whole,
        )
        rounding = Rounding.of_doubles(len(last.point) + 2)
        sums = LeastSquares(last.products, rounding, last.solution, sample.left_out, last.kernel)
        shared = fields_of(kind, frame, sample.left_out)
        return cls(**shared, solution=last.solution, training_sums=sums, found=found)

    @property
    def _profiled(self) -> Found:
        return replace(self.found, ends=self.profile(self.level) if self.profile else None)

    def without(self, rows: Batch) -> Self:
        """From these estimates, with no search and no profile."""
        frame, found = self.frame.without(rows.numbers), self.found
        kind = replace(self.kind, se=None, lags=None, cluster=None)
        with np.errstate(all="ignore"):
            return self._of(kind, frame, estimate_near(kind, frame, found.form, found.values))

    def state(self) -> NonlinearState:
        return NonlinearState(**vars(super().state()), found=self._profiled)

    @classmethod
    def restore(cls, state: Any, **fields: Any) -> Self:
        count = len(equation_of(fields["kind"], fields["design"], state.found.form).parameters)
        fields |= {
            "solution": state.solution.restored(fields["design"], count),
            "found": state.found,
        }
        own = {"sandwich": state.sandwich, "smearing": state.smearing, "spread": state.spread}
        profile = None if state.found.ends is None else {fields["kind"].level: state.found.ends}.get
        return cls(**fields, **own, known_reach=state.reach, profile=profile)

    @cached_property
    def posed(self) -> Equation:
        return equation_of(self.kind, self.design, self.found.form)

    @cached_property
    def estimates(self) -> Estimates:
        found, solution = self.found, self.solution
        coefficients = [Coefficient(name, name, ()) for name in self.posed.parameters]
        figures = solution.sigma, self.level, self.sandwich
        return Estimates(coefficients, found.values, solution, *figures, profile=self.profile)

    def tangent(self, rows: Predictors) -> tuple[Floats, Columns]:
        return tangent(self.kind, self.posed, self.found.values, rows)

    def fitted(self, rows: Predictors) -> Floats:
        return np.asarray(
            self.posed.on(inputs(self.kind, rows), len(rows))(self.found.values[None], ())[0][0]
        )

    def gradient(self, rows: Predictors) -> Columns:
        return self.tangent(rows)[1]

    def working(self, rows: Observations) -> Residuals:
        return _CurveResiduals(rows, self.solution, self)

    def predict(self, rows: NewRows, level: float) -> Predicted:
        predicted = super().predict(rows, level)
        rows.note(undefined := ~np.isfinite(predicted.fitted), "the equation is undefined here")
        return replace(
            predicted, fitted=np.where(undefined, np.nan, predicted.fitted), unusual=False
        )

    @property
    def lack_of_fit(self) -> Classic:
        return self.found.lack_of_fit

    def log_floor(self, column: str) -> float | None:
        curve, (_, floor, high) = curve_of(self.kind), self.found.extent
        is_plain = self.design.numeric[0].kind == "column" and column in self.design.numeric_columns
        return (
            floor
            if curve and curve.is_logged and is_plain and high >= _WIDE_RATIO * floor
            else None
        )

    def statistics(self) -> Statistics:
        """R² is about the mean, and is negative for a curve that fits worse than that."""
        figures, total = linear_statistics(self.estimates), self.found.total or math.nan
        shares = {
            "r_squared": 1 - figures.sse / total,
            "adj_r_squared": 1 - figures.mse * (self.n - 1) / total,
        }
        return replace(figures, **shares, f=math.nan, f_p_value=math.nan)

    def undefined(self) -> list[str]:
        return words.undefined(self, self._profiled)

    def premises(self) -> list[Finding]:
        return [*super().premises(), words.pinned_down(self, self.kind, self._profiled)]

    def proposals(self, problem: Finding) -> list[Proposal]:
        curve, name = curve_of(self.kind), self.design.formula.response
        if problem.check in ("linearity", "parameters") and curve is not None:
            anew = {
                option: None for option in ("start", "hold", "bounds") if getattr(self.kind, option)
            }
            return [Proposal({"curve": other, **anew}) for other in curve.kin]
        if problem.check != "variance" or self.design.weights or name.kind != "column":
            return []
        usable = [
            n for n in (*self.design.numeric_columns[:1], *name.columns) if self.ranges[n][0] > 0
        ]
        return [
            Proposal({"weights": f"1/{spelled(n)}{power}"}) for n in usable for power in ("^2", "")
        ]

    @property
    def derived(self) -> dict[str, dict[str, float | None]]:
        """Such as half_life, each with its estimate, low and high."""
        return words.derived(self, self.kind)

    def figures(self) -> dict[str, Any]:
        return {
            "curve": self.kind.curve,
            "equation": words.equation_text(self.kind, self.design, self.found),
            "held": self.kind.held,
            "intervals": "wald" if self.sandwich or self.profile is None else "profile",
            "derived": self.derived,
            "lack_of_fit": self.lack_of_fit.to_dict(),
            "start_note": words.start_note(self.found) or None,
        }

    @property
    def aim(self) -> str:
        return words.aim(self.kind)

    def facts(self) -> dict[str, float | str]:
        held = ", ".join(f"{name} = {figure(value)}" for name, value in self.kind.held.items())
        own = {"Curve": self.kind.curve, "Held": held}
        return {name: text for name, text in own.items() if text} | super().facts()

    def verdict(self) -> list[Verdict]:
        return words.verdicts(self, self.kind, self.found)

    def meanings(self, places: Sequence[int]) -> list[str]:
        return words.meanings(self, self.kind, self.found, places)

    def equation(self) -> Written | None:
        return words.equation(self.kind, self.design, self.found)

    def quality(self, full: bool) -> list[str]:
        return words.quality(self, self._profiled, full)

    def strength(self) -> str:
        return prose(words.headline(self, self.kind), super().strength())

    def blocks(self, full: bool) -> list[Block]:
        return []

"""A linear model whose estimates and predictions are those that a descent reached."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from slopewise.document.blocks import Block, Verdict
from slopewise.errors import announce
from slopewise.figures import attributes
from slopewise.fitting.estimates import terms_frame
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.model import Drawing, Model, Statistics, fields_of
from slopewise.fitting.new_rows import NewRows, Predicted
from slopewise.fitting.parametric import parametric_for
from slopewise.fitting.schema import SavedSolution
from slopewise.formula.design import Predictors
from slopewise.models.descent import words
from slopewise.models.descent.descending import Descent, descend
from slopewise.models.descent.kind import DescentKind
from slopewise.models.linear.model import LinearModel, LinearState
from slopewise.models.linear.statistics import sequential_tests
from slopewise.numeric.double_double import Ends, Floats


@dataclass(frozen=True, eq=False)
class SavedDescent:
    solution: SavedSolution
    steps: list[str]  # since a count past 2^53 would not survive every JSON tool
    losses: Floats
    estimates: Floats
    gap: float
    rate: float
    stable_rate: float
    own_rate: bool
    scaled: bool
    batch_size: int | None
    held: int | None


@dataclass(frozen=True, eq=False)
class DescentState(LinearState):
    descent: SavedDescent


@dataclass(frozen=True, eq=False, kw_only=True)
class DescentModel(Model):
    """Once it has converged, all that holds of the least-squares answer holds of it too."""

    State = DescentState

    descent: Descent
    exact: LinearModel

    @classmethod
    def fit(cls, kind: DescentKind, frame: ModelFrame) -> Self:
        exact = LinearModel.fit(kind, frame)
        descent = descend(exact, kind)
        if not descent.converged:
            announce(["gradient descent stopped short of the least-squares answer"])
        return cls(**fields_of(kind, frame, exact.left_out), descent=descent, exact=exact)

    def state(self) -> DescentState:
        descent = self.descent
        plain: Any = vars(descent) | {"solution": SavedSolution.of(descent.solution)}
        plain["steps"] = [*map(str, descent.steps)]
        return DescentState(**vars(self.exact.state()), descent=SavedDescent(**plain))

    @classmethod
    def restore(cls, state: DescentState, **fields: Any) -> Self:
        solution = state.descent.solution.restored(fields["design"])
        plain: Any = vars(state.descent) | {"solution": solution}
        plain["steps"] = np.array([*map(int, state.descent.steps)])
        return cls(**fields, descent=Descent(**plain), exact=LinearModel.restore(state, **fields))

    @property
    def n(self) -> int:
        return self.exact.n

    @property
    def ranges(self) -> Mapping[str, Ends]:
        return self.exact.ranges

    @property
    def parametric(self) -> LinearModel | None:
        return self.exact if self.converged else None

    def fitted(self, rows: Predictors) -> Floats:
        return self.descent.solution.fitted(rows.columns)

    def standalone(self, failed: Collection[str] = ()) -> Self:
        return replace(self, training=None, exact=self.exact.standalone(failed))

    def predict(self, rows: NewRows, level: float) -> Predicted:
        predicted = replace(self.exact, solution=self.descent.solution).predict(rows, level)
        if self.converged:
            return predicted
        rows.note(True, "no intervals: the descent stopped short of least squares")
        more = {name: v if name == "median" else np.nan * v for name, v in predicted.more.items()}
        return replace(predicted, intervals={}, more=more)

    def prediction_guide(self, level: float) -> list[str]:
        return self.exact.prediction_guide(level) if self.converged else self.undefined()

    @property
    def prediction_note(self) -> str:
        return self.exact.prediction_note

    def statistics(self) -> Statistics:
        figures = self.exact.statistics()
        return figures if self.converged else Statistics(df_residual=figures.df_residual)

    def undefined(self) -> list[str]:
        return self.exact.undefined() if self.converged else [words.STOPPED_SHORT]

    @property
    def terms(self) -> pl.DataFrame:
        reached = pl.Series("estimate", self.descent.solution.estimates, nan_to_null=True)
        terms = self.exact.terms
        terms = terms if self.converged else terms_frame(terms["name"].to_list(), {})
        return terms.with_columns(reached)

    def rows(self) -> pl.DataFrame:
        return parametric_for("Each row's figures", self).rows()

    @property
    def anova(self) -> pl.DataFrame:
        return sequential_tests(parametric_for("The analysis of variance", self).estimates)

    @property
    def converged(self) -> bool:
        """Whether every estimate is within 1e-6 of least squares', relative to its size."""
        return self.descent.converged

    @property
    def steps(self) -> int:
        return int(self.descent.steps[-1])

    @property
    def rate(self) -> float:
        return self.descent.rate

    @property
    def history(self) -> pl.DataFrame:
        """step, loss and each coefficient. After step 200, only some of the steps are kept."""
        table: dict[str, Any] = {"step": self.descent.steps, "loss": self.descent.losses}
        names = [coefficient.name for coefficient in words.moved(self.exact)]
        for name, values in zip(names, self.descent.estimates.T, strict=True):
            while name in table:
                name += "_"
            table[name] = values
        return pl.DataFrame(table)

    def figures(self) -> dict[str, Any]:
        names = ("converged", "gap", "rate", "stable_rate", "batch_size", "scaled")
        history, loss = self.history.to_dict(as_series=False), float(self.descent.losses[-1])
        own = {**attributes(self.descent, *names), "steps": self.steps, "loss": loss}
        return {**(self.exact.figures() if self.converged else {}), **own, "history": history}

    def verdict(self) -> list[Verdict]:
        return [words.outcome(self.descent)]

    def blocks(self, full: bool) -> list[Block]:
        exact, descent = self.exact, self.descent
        blocks = exact.blocks(full) if self.converged else words.stopped_blocks(descent, exact)
        return [*blocks, *words.path_blocks(descent, exact, full)]

    def charts(self) -> dict[str, Drawing]:
        from slopewise.models.descent.charts import contours, loss, parameters

        draws = [contours, loss, parameters][self.exact.solution.rank < 2 :]
        return {draw.__name__: partial(draw, self.descent, self.exact) for draw in draws}

"""The contract: what every fitted model can be asked. A kind overrides what it has to say."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeAlias

import polars as pl

from slopewise.document.blocks import Block, Verdict
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import InputError
from slopewise.fitting.estimates import terms_frame
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.kind import Kind
from slopewise.fitting.new_rows import NewRows, Predicted
from slopewise.formula.back_transform import BackTransform, back_transform
from slopewise.formula.design import Design, Predictors
from slopewise.formula.observations import Observations
from slopewise.numeric.double_double import Ends, Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Drawing: TypeAlias = Callable[[], tuple["Figure", str]]  # gives a chart and its caption


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """NaN where undefined, and the model's `undefined` says why."""

    df_residual: float = math.nan
    sigma: float = math.nan
    r_squared: float = math.nan
    adj_r_squared: float = math.nan
    f: float = math.nan
    f_p_value: float = math.nan
    aic: float = math.nan
    bic: float = math.nan
    sse: float = math.nan
    mse: float = math.nan
    deviance: float = math.nan


class Ladder(Protocol):
    """The models of some rows at every setting of one dial, such as k, for the cost of one.

    Fitted values are (settings, rows) or, as chances, (settings, classes, rows).
    """

    def fitted(self, rows: Predictors, settings: Sequence[int]) -> Floats: ...

    def left_out(self, settings: Sequence[int]) -> Floats:
        """Of its own rows, each from the others."""
        ...

    def tuned(self) -> int:
        """The setting that `fit` would choose."""
        ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    State: ClassVar[type]  # a dataclass: the schema of its part of a saved file

    kind: Kind
    design: Design
    left_out: LeftOut
    vanished: Mapping[str, Sequence[str]]  # levels that went with the rows left out, by column
    training: ModelFrame | None = None  # the way back to the rows, which a loaded model lacks
    # The sentence on an average effect, or none, by the place of the coefficient that it stands in
    # for. It takes the rows to work out, so it is kept once it has been wanted, and saved.
    effects_said: dict[int, str] = field(default_factory=dict)

    @classmethod
    @abstractmethod
    def fit(cls, kind: Any, frame: ModelFrame) -> Self: ...

    @abstractmethod
    def state(self) -> Any:
        """Its `State`. Only a `standalone` model is asked."""

    @classmethod
    @abstractmethod
    def restore(cls, state: Any, **fields: Any) -> Self:
        """`fields` are those that every model has."""

    @property
    @abstractmethod
    def n(self) -> int:
        """The rows used."""

    @property
    @abstractmethod
    def ranges(self) -> Mapping[str, Ends]:
        """Of the table's columns that the formula uses as numbers, in those rows."""

    @property
    def complete(self) -> int:
        """The rows that could be used, of which `n` may be a sample."""
        return self.n

    @property
    def flexibility(self) -> float:
        """The coefficients that it is as free as. One that has none is as free as its rows."""
        return self.n if self.parametric is None else self.parametric.flexibility

    @abstractmethod
    def fitted(self, rows: Predictors) -> Floats:
        """On the model's scale or, for classes, the place of each row's class."""

    @property
    def frame(self) -> ModelFrame:
        if self.training is None:
            raise InputError("A saved model holds no rows. Fit it to the table again for this.")
        return self.training

    def record(self) -> None:  # noqa: B027
        """Work out what its saved file holds, but no prediction needs."""

    # Predicting

    @property
    def classes(self) -> list[str]:
        """None for a model of numbers."""
        return []

    @property
    def predicts_classes(self) -> bool:
        """If it has classes and does not, it predicts the chance of the second."""
        return bool(self.classes)

    def chances(self, rows: Predictors) -> Floats:
        """(classes, rows)."""
        raise InputError("This model has no classes to give the chances of.")

    @cached_property
    def back(self) -> BackTransform | None:
        """From the model's scale to the response's own units; None if there is no way."""
        response = self.design.formula.response
        # A plain column has nothing to undo, and finding the ranges can take a pass over the rows.
        ranges = {} if response.kind == "column" else self.ranges
        return back_transform(response.expression, self.design.constants, ranges)

    @property
    def is_transformed(self) -> bool:
        return self.back is not None and not self.back.is_linear

    @property
    def average(self) -> str:
        """What a prediction is, of the responses of such rows."""
        return "median" if self.is_transformed else "mean"

    def in_own_units(self, values: Floats) -> Floats:
        """NaN for a value on the model's scale that no response could give."""
        return values if self.back is None else self.back.where_possible(values)

    def standalone(self, failed: Collection[str] = ()) -> Self:
        """With all that predicting needs, and no way back to the rows: to save, or send to workers.

        `failed` names the checks that found a problem.
        """
        return replace(self, training=None)

    def predict(self, rows: NewRows, level: float) -> Predicted:
        rows.note(True, "this model gives no intervals")
        return Predicted(self.fitted(rows))

    def prediction_guide(self, level: float) -> list[str]:
        """Sentences that explain the columns of its predictions."""
        return []

    @property
    def prediction_note(self) -> str:
        """What the user must hear once, on first predicting."""
        return ""

    @classmethod
    def ladder(cls, rows: Observations, prior: float = 0.0) -> Ladder:
        """With a `prior` it fits the chances of any classes, and no chance or rate is 0.

        That is the say, in rows, that the average of all the rows has in each fit.
        """
        raise InputError("This kind of model has no setting to try over a range.")

    @classmethod
    def together(cls, kind: Any) -> str | None:
        """The `Together` that fits very many groups in one pass, if any, as "module:Class"."""
        return None

    # Figures

    def statistics(self) -> Statistics:
        return Statistics()

    def undefined(self) -> list[str]:
        """Why figures are undefined. If it has no `parametric` part, the last says why not."""
        return ["This model has no coefficients, so errors, tests and checks are undefined."]

    @property
    def terms(self) -> pl.DataFrame:
        return terms_frame([], {})

    def rows(self) -> pl.DataFrame:
        raise InputError("This model has no figures for each row. Use predict() instead.")

    def figures(self) -> dict[str, Any]:
        """Its own keys of the JSON."""
        return {}

    @property
    def parametric(self) -> Model | None:
        """The `Parametric` model on which tests, checks and residual plots work, if any."""
        return None

    # Words and charts

    @property
    def aim(self) -> str:
        """What is modelled, if the formula does not say. It follows "on 20 rows, "."""
        return ""

    def facts(self) -> dict[str, float | str]:
        """The foot of its column in a table of models: how well it fits, and what it absorbed."""
        figures = self.statistics()
        if math.isnan(figures.deviance):
            name = "R²" if self.design.formula.intercept else "R² about zero"
            return {
                name: figures.r_squared,
                f"Adjusted {name}": figures.adj_r_squared,
                "Residual std. error": figures.sigma,
            }
        return {"Deviance": figures.deviance, "AIC": figures.aic}

    def verdict(self) -> list[Verdict]:
        """Its own, which comes before that of the checks."""
        return []

    def blocks(self, full: bool) -> list[Block]:
        """Its own part of the summary. Unless `full`, a few sentences and at most one table."""
        return []

    def charts(self) -> dict[str, Drawing]:
        """By the names that `plot` takes, with the default first. The report shows them all."""
        return {}


def fields_of(kind: Kind, frame: ModelFrame, left_out: LeftOut) -> dict[str, Any]:
    """Those that every model has, for one that is being fitted."""
    own = {"design": frame.design, "vanished": frame.vanished, "training": frame}
    return {"kind": kind, "left_out": frame.unmet.merge(left_out), **own}

"""The contract of a kind's fits to very many groups, which are held as arrays and not as models."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import polars as pl

from slopewise.engine.summaries.base import Batch
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.kind import Kind
from slopewise.fitting.model import Model
from slopewise.fitting.registry import model_class
from slopewise.formula.design import Design
from slopewise.formula.groups import Groups
from slopewise.numeric.double_double import Flags, Floats, Integers


@dataclass(frozen=True, eq=False, kw_only=True)
class Together(ABC):
    """Arrays run over all the groups. Only the figures of those that are `settled` hold."""

    State: ClassVar[type]

    kind: Kind
    design: Design  # which every settled group would have learned alone
    left_out: LeftOut  # of all the groups
    training: tuple[ModelFrame, Groups] | None = None

    @classmethod
    @abstractmethod
    def fit(cls, kind: Kind, frame: ModelFrame, groups: Groups) -> Self | None:
        """None if this design does not allow it. A bad cell unsettles its group and no other."""

    @abstractmethod
    def state(self) -> Any:
        """Its `State`. Only one that is `standalone` is asked."""

    @classmethod
    @abstractmethod
    def restore(cls, state: Any, **fields: Any) -> Self: ...

    @abstractmethod
    def standalone(self) -> Self:
        """With all that predicting needs, and no way back to the rows."""

    @property
    @abstractmethod
    def settled(self) -> Flags:
        """Whether it answers for the group. The others must be fitted one at a time."""

    @property
    @abstractmethod
    def n(self) -> Integers:
        """The rows that are not left out, in every group."""

    @abstractmethod
    def figures(self) -> Mapping[str, Floats]:
        """The columns of `terms`, each as (settled groups, coefficients)."""

    @abstractmethod
    def statistics(self) -> Mapping[str, Floats]:
        """The fields of `Statistics` that are defined, for the settled groups."""

    @abstractmethod
    def model(self, group: int) -> Model:
        """One settled group's, without its rows."""

    @abstractmethod
    def predicted(self, level: float, batch: Batch, groups: Integers) -> pl.DataFrame:
        """As `predicted_rows`, with each row by its own group, which is settled."""


def together_class(kind: Kind) -> type[Together] | None:
    name = model_class(kind).together(kind)
    return None if name is None else resolve_name(name)

"""What the models of one equation and of several have in common."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from slopewise.engine.summaries.reach import Reach
from slopewise.errors import InputError, Unanswerable
from slopewise.fitting.estimates import Estimates, Sandwich, Wald
from slopewise.fitting.families import NegativeBinomial
from slopewise.fitting.frame import ModelFrame
from slopewise.fitting.model import Statistics, fields_of
from slopewise.fitting.parametric import Parametric
from slopewise.fitting.schema import SavedSolution
from slopewise.fitting.solution import Solution
from slopewise.formula.layout import Coefficient
from slopewise.formula.terms import Term
from slopewise.inference.classification import Classification, Classifying
from slopewise.inference.errors.choice import with_errors
from slopewise.inference.hypotheses import ratio_test
from slopewise.models.generalised.kind import GeneralisedKind
from slopewise.models.generalised.likelihood import Likelihood, Single
from slopewise.models.generalised.maximum import likelihood_of, maximum
from slopewise.models.generalised.response import Response
from slopewise.models.generalised.reweighting import Plane
from slopewise.models.generalised.search import Maximum
from slopewise.models.linear.kind import LeastSquaresKind
from slopewise.models.linear.model import LinearModel
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import Flags, Floats

Figure = TypeVar("Figure")

# Past these, refitting without each term takes over a few seconds, and the tests are Wald's.
MOST_CELLS_TO_REFIT = 50_000_000  # terms × rows × values in a row
MOST_COEFFICIENTS_TO_REFIT = 3_000  # terms × coefficients


@dataclass
class Record:
    """Figures that take the rows to work out. Each is kept once it has been wanted."""

    log_likelihood: list[float | None] = field(default_factory=list)
    null: list[tuple[float, float] | None] = field(default_factory=list)  # misfit and deviance
    drops: list[list[tuple[int, float]] | None] = field(default_factory=list)  # df and misfit
    classification: list[Classification | None] = field(default_factory=list)
    separation: list[str] = field(default_factory=list)  # in words


def once(kept: list[Figure], work: Callable[[], Figure]) -> Figure:
    if not kept:
        kept.append(work())
    return kept[0]


@dataclass(frozen=True, eq=False)
class GeneralisedState:
    solution: SavedSolution
    design_solution: SavedSolution
    sandwich: Sandwich | None
    reach: Reach
    response: Response
    theta: float | None
    deviance: float
    pearson: float
    direction: Plane | None
    column_means: Floats
    record: Record


@dataclass(frozen=True, eq=False, kw_only=True)
class Generalised(Parametric, Classifying):
    """The figures. `solution` is that of the working response at the maximum."""

    State = GeneralisedState

    kind: GeneralisedKind
    likelihood: Likelihood
    design_solution: Solution  # of the response itself, which settles what is aliased
    response: Response
    deviance: float
    pearson: float
    direction: Plane | None  # in which the estimates run off, if some rows are separated
    column_means: Floats  # over [1 X]: the typical row
    recorded: Record = field(default_factory=Record)  # shared with its copies

    @classmethod
    def fit(cls, kind: GeneralisedKind, frame: ModelFrame) -> Self:
        found = maximum(kind, frame)
        model = cls._of(kind, frame, found)
        if not (model.is_counted or kind.family == "gamma" or kind.se or kind.cluster):
            model = replace(model, kind=replace(kind, se="hc3"))
        return with_errors(model)

    @classmethod
    def _of(cls, kind: GeneralisedKind, frame: ModelFrame, found: Maximum) -> Self:
        own = {**vars(found), "design_solution": found.sums.solution}
        own |= {"training_sums": own.pop("sums"), "column_means": found.sums.products.means[:-1]}
        return cls(**fields_of(kind, frame, found.sums.left_out), **own)

    def state(self) -> GeneralisedState:
        solutions = map(SavedSolution.of, (self.solution, self.design_solution))
        figures = self.theta, self.deviance, self.pearson, self.direction, self.column_means
        return GeneralisedState(
            next(solutions),
            next(solutions),
            self.sandwich,
            self.reach,
            self.response,
            *figures,
            self.recorded,
        )

    @classmethod
    def restore(cls, state: GeneralisedState, **fields: Any) -> Self:
        design = fields["design"]
        likelihood = likelihood_of(fields["kind"], len(design.classes), state.response.binary)
        if isinstance(likelihood, Single) and state.theta is not None:
            likelihood = replace(likelihood, family=NegativeBinomial(state.theta))
        same = ("sandwich", "response", "deviance", "pearson", "direction", "column_means")
        columns = likelihood.equations * len(design.coefficients)
        return cls(
            **fields,
            **{name: getattr(state, name) for name in same},
            likelihood=likelihood,
            solution=state.solution.restored(design, columns if likelihood.equations > 1 else 0),
            design_solution=state.design_solution.restored(design),
            known_reach=state.reach,
            recorded=state.record,
        )

    def record(self) -> None:
        self.statistics(), self.overall, self.ratio_tests(), self.held_out, self.undefined()

    @property
    def family(self) -> str:
        return str(self.kind.family)

    @property
    def link(self) -> str:
        return self.kind.link_name

    @property
    def theta(self) -> float | None:
        """Of a negative binomial, whose variance is mean + mean² / theta. None if infinite."""
        own = getattr(self.likelihood, "family", None)
        return own.theta if isinstance(own, NegativeBinomial) else None

    @property
    def n(self) -> int:
        return self.design_solution.rows

    @property
    def rank(self) -> int:
        """The coefficients that are not aliased, infinite ones among them."""
        return self.likelihood.equations * self.design_solution.rank

    @property
    def df_residual(self) -> int:
        return self.likelihood.equations * self.n - self.rank

    @property
    def is_counted(self) -> bool:
        """Whether the response is counts or classes, whose scatter follows from the mean."""
        return self.family != "gamma" and (self.response.whole or self.response.whole_by_weight)

    @property
    def cases(self) -> int:
        weighted = self.design.weights is not None and self.response.tallied
        is_tally = weighted and self.is_counted and self.response.whole
        return round(self.design_solution.weight) if is_tally else self.n

    @property
    def dispersion(self) -> float | None:
        """1 for counts and classes. Otherwise Pearson's estimate."""
        if self.is_counted:
            return 1.0
        if not self.df_residual:
            return None
        return 0.0 if self.solution.is_exact else self.pearson / self.df_residual

    @property
    def squares(self) -> float:
        return self.pearson

    @cached_property
    def geometry(self) -> Parametric:
        shared: Any = {name: getattr(self, name) for name in ("design", "left_out", "vanished")}
        shared |= {"training": self.training, "training_sums": self.training_sums}
        return LinearModel(kind=LeastSquaresKind(), solution=self.design_solution, **shared)

    @property
    def coefficients(self) -> Sequence[Coefficient]:
        return self.design.coefficients

    @property
    def is_separated(self) -> bool:
        return self.direction is not None

    @cached_property
    def infinite(self) -> Flags:
        """The coefficients that the rows which are not separated leave undetermined."""
        solution = self.solution
        aliased = np.tile(self.design_solution.aliased, self.likelihood.equations)
        if self.direction is None:
            return np.zeros(len(aliased), dtype=bool)
        if solution.rank == self.rank:  # every row is separated
            return ~aliased
        return np.asarray(solution.null_space[~aliased[solution.aliased]].any(axis=0))

    @cached_property
    def estimates(self) -> Estimates:
        values = np.where(self.infinite, np.nan, self.solution.estimates)
        scale = math.nan if self.dispersion is None else math.sqrt(self.dispersion)
        errors = self.level, self.sandwich, self.is_counted
        return Estimates(self.coefficients, values, self.solution, scale, *errors)

    def margins(self, columns: Columns) -> Floats | None:
        return None if self.direction is None else self.direction.at(columns)

    def determines(self, columns: Columns, gradient: Columns, distances: Floats) -> Flags:
        """Whether the finite estimates settle the rows' fit."""
        if self.direction is None:
            design = self.design_solution
            return design.determines(columns, design.distances(columns))
        if self.solution.rank == self.rank:
            return np.zeros(columns.rows, dtype=bool)
        return self.solution.determines(gradient, distances)

    @property
    def ratios(self) -> pl.DataFrame:
        """name, ratio, low and high of each coefficient: odds ratios, or rate ratios."""
        if not self.ratio_name:
            raise Unanswerable(
                f"With the {self.link} link the coefficients are not logs of ratios. See terms."
            )
        ends = pl.col("estimate").exp().alias("ratio"), pl.col("low", "high").exp()
        ratios = self.terms.select("name", *ends, pl.col("^outcome$"))
        return ratios.with_columns(pl.col(pl.Float64).replace(math.inf, None))

    # The likelihood, and tests by it

    @abstractmethod
    def _log_likelihood(self) -> float | None: ...

    @property
    def log_likelihood(self) -> float | None:
        return once(self.recorded.log_likelihood, self._log_likelihood)

    def statistics(self) -> Statistics:
        count = self.rank + (self.family in ("gamma", "negative-binomial"))
        loss = math.nan if self.log_likelihood is None else -2 * self.log_likelihood
        criteria = {"aic": loss + 2 * count, "bic": loss + math.log(self.n) * count}
        return Statistics(df_residual=self.df_residual, deviance=self.deviance, **criteria)

    @property
    def misfit(self) -> float:
        if self.kind.firth:
            return math.nan
        if self.family == "negative-binomial":  # each model has its own theta
            return -2 * (self.log_likelihood or 0.0)
        return self.deviance

    def _with_terms(self, terms: Sequence[Term]) -> Self | None:
        """None if that model has no maximum."""
        formula = replace(self.design.formula, terms=tuple(terms))
        frame = replace(self.frame, design=replace(self.design, formula=formula))
        try:
            return self._of(self.kind, frame, maximum(self.kind, frame))
        except InputError:
            frame.source.check_unchanged()
            return None

    @property
    def null(self) -> tuple[float, float] | None:
        """The misfit and deviance with no predictors."""

        def work() -> tuple[float, float] | None:
            null = None if self.kind.firth else self._with_terms([])
            return None if null is None else (null.misfit, null.deviance)

        return once(self.recorded.null, work)

    @property
    def overall(self) -> tuple[Wald, bool]:
        """The test of all the terms together, and whether it is by the likelihood ratio."""
        df = self.likelihood.equations * self.design_solution.df_model
        if self.sandwich is None and self.null is not None:
            return ratio_test(self, self.null[0] - self.misfit, df), True
        if not df or self.direction is not None:
            return Wald(df, math.nan, math.nan, math.nan), False
        return self.estimates.wald_of_zero(self.estimates.slopes), False

    def ratio_tests(self) -> list[Wald] | None:
        drops = once(self.recorded.drops, self._drops) if self.sandwich is None else None
        return None if drops is None else [ratio_test(self, drop, df) for df, drop in drops]

    def _drops(self) -> list[tuple[int, float]] | None:
        terms, values = self.design.formula.terms, len(self.design.layout.strands) + 1
        cells = len(terms) * self.n * values * self.likelihood.equations**2
        is_long = cells > MOST_CELLS_TO_REFIT or len(terms) * self.rank > MOST_COEFFICIENTS_TO_REFIT
        if self.kind.firth or (is_long and terms[1:]):
            return None
        drops = []
        for term in terms:
            given = [other for other in terms if not set(other) > set(term)]
            large = self if len(given) == len(terms) else self._with_terms(given)
            small = self._with_terms([other for other in given if other != term])
            if small is None or large is None:
                return None
            drops.append((large.rank - small.rank, small.misfit - large.misfit))
        return drops

    # Classes

    @abstractmethod
    def _held_out(self) -> Classification | None: ...

    @property
    def held_out(self) -> Classification | None:
        if not self.classes or self.direction is not None:
            return None
        return once(self.recorded.classification, self._held_out)

"""A column of figures for each model, or for each equation of one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import polars as pl

from slopewise.figures import counted
from slopewise.fitting.estimates import FIGURES
from slopewise.fitting.model import Model
from slopewise.fitting.parametric import parametric_for, parametric_part
from slopewise.formula.layout import Coefficient


@dataclass(frozen=True, eq=False)
class ModelColumn:
    name: str
    model: Model
    outcome: str | None
    ratio_name: str  # empty if the estimates are shown as they are
    terms: Sequence[tuple[Coefficient, Mapping[str, Any]]]  # each with its row of `Model.terms`
    facts: Mapping[str, float | str]  # none but in a model's first column


def columns_of(name: str, model: Model, level: float, ratios: bool) -> Iterator[ModelColumn]:
    terms, coefficients, ratio_name = model.terms, [*model.design.coefficients], ""
    if terms.is_empty():
        parametric_for(f"The estimates of model {name}", model)
    if part := parametric_part(model):
        estimates = replace(part.estimates, level=level)
        terms, coefficients = estimates.terms, [*estimates.coefficients]
        ratio_name = part.ratio_name if ratios else ""
    rows, facts = [*zip(coefficients, terms.to_dicts(), strict=True)], _facts(model)
    for outcome in dict.fromkeys(coefficient.outcome for coefficient in coefficients):
        own = [row for row in rows if row[0].outcome == outcome]
        yield ModelColumn(name, model, outcome, ratio_name, own, facts)
        facts = {}


def _facts(model: Model) -> dict[str, float | str]:
    facts: dict[str, float | str] = {"n": f"{model.n:,}", **model.facts()}
    if model.left_out.unmet:
        facts["Rows where"] = min(model.left_out.unmet)
    if model.design.weights is not None:
        facts["Weights"] = model.design.weights.title
    if (part := parametric_part(model)) is None:
        return facts
    if (sandwich := part.sandwich) is None:
        return facts | {"Std. errors": "Classical"}
    if sandwich.kind == "cluster":
        # "clustered by firm (20 clusters; CR2, ...)"
        ways, _, details = sandwich.description.removeprefix("clustered by ").rpartition(" (")
        method = f"{'CR1' if sandwich.own_df is None else 'CR2'} by {ways}"
        return facts | {"Std. errors": method, "Clusters": details.partition(" cluster")[0]}
    if sandwich.lags is None:
        return facts | {"Std. errors": sandwich.kind.upper()}
    return facts | {"Std. errors": f"Newey-West, {counted(sandwich.lags, 'lag')}"}


def have_the_same_rows(models: Sequence[Model]) -> bool:
    """By their counts, the rows left out, and the means of any columns that they share."""
    if len({(model.n, model.left_out.rows, *model.left_out.first_rows) for model in models}) > 1:
        return False
    return all(
        math.isclose(one[key][0], other[key][0], rel_tol=1e-12, abs_tol=1e-9 * one[key][1])
        for one, other in combinations(map(_means, models), 2)
        for key in one.keys() & other.keys()
    )


def _means(model: Model) -> dict[tuple[str | None, str], tuple[float, float]]:
    """Each column's weighted mean and spread, by the weights and its name."""
    part, design = parametric_part(model), model.design
    if (
        part is None
        or not (part.has_terms and design.formula.intercept)
        or design.exposure
        or design.trials
    ):
        return {}
    solution = part.geometry.solution
    names = {
        c.name: at for at, c in enumerate(design.coefficients) if not any(p.level for p in c.parts)
    }
    names |= {} if design.classes else {design.formula.response.label: -1}
    figures = solution.centre, solution.spreads
    return {
        (design.weights_label, name): (figures[0][at], figures[1][at]) for name, at in names.items()
    }


def figures_of(columns: Sequence[ModelColumn]) -> pl.DataFrame:
    """Every figure unrounded, a row for each model and coefficient."""
    rows = [
        {
            "model": column.name,
            "outcome": column.outcome,
            **{key: row[key] for key in ("name", *FIGURES)},
        }
        for column in columns
        for _, row in column.terms
    ]
    schema = dict.fromkeys(("model", "outcome", "name"), pl.String) | dict.fromkeys(
        FIGURES, pl.Float64
    )
    return pl.DataFrame(rows, schema)

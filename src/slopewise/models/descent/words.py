"""A gradient descent as a person reads it: how it went, and whether it arrived."""

from itertools import compress

import numpy as np

from slopewise.document.blocks import Block, Heading, Paragraph, Table, Verdict
from slopewise.errors import spoken
from slopewise.figures import counted, figure, percent, prose
from slopewise.fitting.parametric import Parametric
from slopewise.formula.layout import Coefficient
from slopewise.models.descent.descending import TOLERANCE, Descent, below

_STEPS_SHOWN = 8
_COEFFICIENTS_SHOWN = 4


def moved(model: Parametric) -> list[Coefficient]:
    """The coefficients that a descent moves."""
    return [model.design.coefficients[place] for place in np.flatnonzero(~model.solution.aliased)]


def _method(descent: Descent, model: Parametric) -> str:
    size = descent.batch_size
    kind = "Batch" if size is None else "Stochastic" if size == 1 else "Mini-batch"
    columns = "the columns as they stand"
    if descent.scaled:
        columns = "standardised columns" if model.solution.intercept else "scaled columns"
    text = (
        f"{kind} gradient descent on J = mean squared error, over {columns}, at rate "
        f"{figure(descent.rate)} (stable up to {below(descent.stable_rate)})."
    )
    if size is not None:
        text += f" Each step uses {counted(size, 'row')}"
        if descent.held != model.n:
            text += f" from a random sample of {descent.held:,}"
        text += ", corrected by the whole table's gradient." if descent.own_rate else "."
    return text


def outcome(descent: Descent) -> Verdict:
    steps, loss = counted(int(descent.steps[-1]), "step"), figure(descent.losses[-1], 6)
    if descent.converged:
        near = f"within {figure(TOLERANCE)} of the least-squares answer, relative to its size"
        return Verdict(
            "ok", "Converged", f"After {steps} J is {loss}, and every estimate is {near}."
        )
    off = (
        percent(descent.gap, 2) if descent.gap < 10 else f"{figure(descent.gap, 2)} times its size"
    )
    text = f"After {steps} J is {loss}, and an estimate still misses least squares by {off}."
    return Verdict("problem", "Stopped short", prose(text, spoken(_mend(descent))))


def _mend(descent: Descent) -> str:
    if descent.batch_size is not None and not descent.own_rate:
        return (
            "At a fixed rate, steps on a few rows hover about the answer and never settle. "
            "Leave out --rate."
        )
    if descent.steps[-1] > 1e15:
        return "The columns are too nearly dependent for descent. Use --method least-squares."
    names = "--no-scale", "--rate", "--batch-size"
    used = not descent.scaled, not descent.own_rate, descent.batch_size is not None
    flags = " and ".join(compress(names, used))
    return f"Raise --max-steps{f', or leave out {flags}' if flags else ''}."


STOPPED_SHORT = (
    "Standard errors, tests, intervals and checks are undefined: they describe the least-squares "
    "answer, which the descent did not reach."
)


def _history(descent: Descent, model: Parametric) -> Table:
    wanted = np.geomspace(1, descent.steps[-1], _STEPS_SHOWN)[:-1].round()
    shown = sorted({0, *np.searchsorted(descent.steps, wanted).tolist(), len(descent.steps) - 1})
    figures = np.column_stack([descent.losses, descent.estimates[:, :_COEFFICIENTS_SHOWN]])
    rows = [
        [f"{descent.steps[at]:,}", *(figure(v, 6) for v in figures[at].tolist())] for at in shown
    ]
    header = ["Step", "J", *(each.label for each in moved(model)[:_COEFFICIENTS_SHOWN])]
    return Table(header, rows, "r" * len(header))


def path_blocks(descent: Descent, model: Parametric, full: bool) -> list[Block]:
    """In brief, only that a sample was used."""
    method = Paragraph(_method(descent, model))
    if full:
        return [Heading("The descent"), method, _history(descent, model)]
    return [] if descent.held in (None, model.n) else [method]


def stopped_blocks(descent: Descent, model: Parametric) -> list[Block]:
    """In place of the usual table."""
    figures = zip(
        model.design.coefficients, descent.solution.estimates, model.estimates.values, strict=True
    )
    rows = [
        [each.label, *(["aliased", ""] if np.isnan(best) else [figure(ours, 7), figure(best, 7)])]
        for each, ours, best in figures
    ]
    return [Table(["Term", "Reached", "Least squares"], rows)]

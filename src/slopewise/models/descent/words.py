"""A gradient descent as a person reads it: how it went, and whether it arrived."""

import numpy as np

from slopewise.document.blocks import Block, Paragraph, Table, Verdict
from slopewise.figures import counted, figure, percent
from slopewise.models.descent.descending import TOLERANCE, Descent, below
from slopewise.models.linear.model import LinearModel
from slopewise.report.summary import equation, left_out_sentences

_STEPS_SHOWN = 8
_COEFFICIENTS_SHOWN = 4


def names_of(model: LinearModel) -> list[str]:
    """Of the coefficients that a descent moves."""
    pairs = zip(model.design.coefficients, model.solution.aliased, strict=True)
    return [coefficient.name for coefficient, aliased in pairs if not aliased]


def method_sentence(descent: Descent, model: LinearModel) -> str:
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
        if descent.held != model.solution.rows:
            text += f" from a random sample of {descent.held:,}"
        text += ", corrected by the whole table's gradient." if descent.own_rate else "."
    return text


def outcome(descent: Descent) -> Verdict:
    steps, loss = counted(int(descent.steps[-1]), "step"), figure(descent.losses[-1], 6)
    if descent.converged:
        return Verdict(
            "ok",
            "Converged",
            f"After {steps} J is {loss}, and every estimate is within {figure(TOLERANCE)} of the "
            "least-squares answer, relative to its size.",
        )
    off = (
        percent(descent.gap, 2) if descent.gap < 10 else f"{figure(descent.gap, 2)} times its size"
    )
    return Verdict(
        "problem",
        "Stopped short",
        f"After {steps} J is {loss}, and an estimate is still off the least-squares answer by "
        f"{off}. {_mend(descent)}",
    )


def _mend(descent: Descent) -> str:
    if descent.batch_size is not None and not descent.own_rate:
        return (
            "At a fixed rate, steps on a few rows hover about the answer and never settle. "
            "Leave out --rate."
        )
    if descent.steps[-1] > 1e15:
        return "The columns are too nearly dependent for descent. Use --method least-squares."
    given = [
        ("--no-scale", not descent.scaled),
        ("--rate", not descent.own_rate),
        ("--batch-size", descent.batch_size is not None),
    ]
    flags = " and ".join(flag for flag, used in given if used)
    return f"Raise --max-steps{f', or leave out {flags}' if flags else ''}."


STOPPED_SHORT = (
    "Standard errors, tests, intervals and checks are undefined: they describe the least-squares "
    "answer, which the descent did not reach."
)


def history_table(descent: Descent, model: LinearModel) -> Table:
    wanted = np.geomspace(1, descent.steps[-1], _STEPS_SHOWN)[:-1].round()
    shown = sorted({0, *np.searchsorted(descent.steps, wanted).tolist(), len(descent.steps) - 1})
    rows = [
        [
            f"{descent.steps[at]:,}",
            figure(descent.losses[at], 6),
            *(figure(value, 6) for value in descent.estimates[at, :_COEFFICIENTS_SHOWN].tolist()),
        ]
        for at in shown
    ]
    header = ["Step", "J", *names_of(model)[:_COEFFICIENTS_SHOWN]]
    return Table(header, rows, "r" * len(header))


def descent_blocks(descent: Descent, model: LinearModel) -> list[Block]:
    return [
        Paragraph(method_sentence(descent, model)),
        history_table(descent, model),
        outcome(descent),
    ]


def stopped_blocks(descent: Descent, model: LinearModel) -> list[Block]:
    """In place of the usual summary."""
    reached, exact = descent.solution.estimates.tolist(), model.solution.estimates.tolist()
    rows = [
        [
            coefficient.name,
            *(["aliased", ""] if np.isnan(best) else [figure(ours, 7), figure(best, 7)]),
        ]
        for coefficient, ours, best in zip(model.design.coefficients, reached, exact, strict=True)
    ]
    return [
        *map(Paragraph, left_out_sentences(model.left_out, model.vanished, model.solution.rows)),
        equation(model.design, [None if np.isnan(value) else value for value in reached]),
        Table(["Term", "Reached", "Least squares"], rows),
        Paragraph(STOPPED_SHORT),
    ]

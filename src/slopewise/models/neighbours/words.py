"""A nearest-neighbours model as a person reads it."""

import math

import numpy as np

from slopewise.document.blocks import Block, Paragraph, Table
from slopewise.errors import spoken
from slopewise.figures import figure, listed, percent, prose
from slopewise.inference.classification_words import classification_sentences, confusion_table
from slopewise.models.neighbours.fitted import FittedNeighbours, axes_of, factors_of

NO_COEFFICIENTS = (
    "Nearest neighbours have no coefficients, so standard errors, tests, R², AIC, intervals and "
    "the checks of a linear model are undefined."
)
COMPARE = " Use compare to judge them beside a formula."
_KS_SHOWN = (1, 2, 3, 5, 9, 15, 25, 50, 100, 250, 500)


def neighbours_blocks(model: FittedNeighbours, full: bool) -> list[Block]:
    said = [_method(model), *sample_sentences(model), *error_sentences(model)]
    tables = [confusion_table(model.held_out)] if model.held_out else []
    tables += [trial_table(model)] if model.chosen else []
    if not full:
        return [Paragraph(prose(*said)), *tables[:1]]
    more = [distance_sentence(model), holding_sentence(model)]
    return [Paragraph(prose(*said)), *tables, *map(Paragraph, more)]


def holding_sentence(model: FittedNeighbours) -> str:
    return (
        f"A saved nearest-neighbours model holds its training rows ({model.n:,} here), so share it "
        "only as you would the data."
    )


def prediction_guide(model: FittedNeighbours) -> str:
    if model.classes:
        return f"Each p_ column is that class's share of the {model.k:,} nearest rows."
    back, response = model.back, model.design.formula.response.label
    undone = f", in the units of {back.column}" if back and model.is_transformed else ""
    return f"prediction is the mean {response} of the {model.k:,} nearest rows{undone}."


def _method(model: FittedNeighbours) -> str:
    neighbours, response = model.neighbours, model.design.formula.response.label
    weights = ["1/distance"] if neighbours.by_distance else []
    weights += [model.design.weights.label] if model.design.weights else []
    nearest = f"{model.k:,} nearest rows" if model.k > 1 else "nearest row"
    return (
        f"A prediction is the {'commonest' if model.classes else 'mean'} {response} of the "
        f"{nearest}{', weighted by ' + listed(weights) if weights else ''}."
    )


def sample_sentences(model: FittedNeighbours) -> list[str]:
    if len(model.neighbours) == model.complete:
        return []
    return [
        f"These are a random sample of {len(model.neighbours):,} of the {model.complete:,} "
        "complete rows, since nearest neighbours hold their rows in memory."
    ]


def distance_sentence(model: FittedNeighbours) -> str:
    spreads = model.neighbours.scaling.spreads
    axes = list(zip(axes_of(model.design), spreads, strict=True))
    said = []
    if units := [f"{axis} ({figure(spread)})" for axis, spread in axes if spread < math.inf]:
        said.append(f"Distance is in standard deviations of {listed(units, 12)}.")
    if constant := [axis for axis, spread in axes if spread == math.inf]:
        said.append(f"No distance comes from {listed(constant)}, being constant.")
    if factors := factors_of(model.design):
        said.append(
            f"Another level of {listed(factors, 12, 'or')} counts as √2 standard deviations, the "
            "typical gap between two rows."
        )
    return " ".join([*said, "Rows tied at the last place share it."])


def error_sentences(model: FittedNeighbours) -> list[str]:
    trial, (training, left_out) = model.trial, model.losses
    said, held = [], len(model.neighbours)
    if model.chosen:
        said.append(f"k = {model.k} did best of 1 to {trial.ks[-1]} by leave-one-out.")
        if model.k == trial.ks[-1] < held - 1:
            said.append(spoken("That is the end of the range, so a larger --max-k may do better."))
    if math.isnan(left_out):
        return ["Every prediction uses all the rows, so no row can be left out to test it."]
    rows = "each row" if trial.rows == held else f"a sample of {trial.rows:,} rows, each"
    if model.held_out is not None:
        said.append(classification_sentences(model.held_out))
        flattering = f"Training accuracy is {percent(1 - training)}"
    else:
        response, weights = model.neighbours.response, model.neighbours.weights
        spread = np.average((response - np.average(response, None, weights)) ** 2, None, weights)
        said.append(
            f"Predicting {rows} from the others, the mean squared error of "
            f"{model.design.formula.response.label} is {figure(left_out)} (root "
            f"{figure(math.sqrt(left_out))}), against {figure(float(spread))} about its mean."
        )
        flattering = f"The training error is {figure(training)}"
    why = "which tends to flatter, as each row is its own nearest neighbour"
    return [*said, f"{flattering}, {why}."]


def trial_table(model: FittedNeighbours) -> Table:
    trial = model.trial
    rows = []
    for k, *losses in zip(trial.ks.tolist(), trial.training, trial.left_out, strict=True):
        if k in (*_KS_SHOWN, model.k, trial.ks[-1]):
            cells = [percent(1 - loss) if model.classes else figure(loss) for loss in losses]
            rows.append([f"{k} (chosen)" if k == model.k else str(k), *cells])
    what = "accuracy" if model.classes else "MSE"
    return Table(["k", f"Training {what}", f"Leave-one-out {what}"], rows)

"""What can be said of any fit: how it was made, the rows that it left out, and its equation."""

import math
from collections.abc import Mapping, Sequence

from slopewise.document.blocks import Equation
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.errors import quoted
from slopewise.figures import counted, figure, listed, named_rows
from slopewise.fitting.model import Model
from slopewise.fitting.parametric import parametric_part
from slopewise.formula.design import Design
from slopewise.numeric.double_double import Floats

MOST_PIECES = 30  # of the equation
NAMED_LEFT_OUT = 8


def method_sentence(model: Model) -> str:
    weights, part = model.design.weights, parametric_part(model)
    text = f"{model.kind.title} on {counted(model.n, 'row')}"
    text += f", weighted by {weights.label}." if weights else "."
    if part and part.sandwich:
        text += f" Standard errors are {part.sandwich.description}."
    return text


def left_out_sentences(
    left_out: LeftOut, vanished: Mapping[str, Sequence[str]], used: int
) -> list[str]:
    if not left_out.rows:
        return []
    text = (
        f"{left_out.rows:,} of {used + left_out.rows:,} rows "
        f"{'was' if left_out.rows == 1 else 'were'} left out "
        f"({named_rows(left_out.first_rows, NAMED_LEFT_OUT, left_out.rows)}): {left_out.causes}."
    )
    for column, levels in vanished.items():
        names = listed([quoted(level) for level in levels], 10)
        text += f" With them {column} lost the {'level' if len(levels) == 1 else 'levels'} {names}."
    return [text]


def linear_equation(design: Design, estimates: Floats, digits: int = 4) -> Equation:
    pieces: list[str] = []
    for coefficient, estimate in zip(design.coefficients, estimates.tolist(), strict=True):
        if not math.isnan(estimate):
            factors = [figure(abs(estimate), digits), *(part.symbol for part in coefficient.parts)]
            signs = ("+ ", "- ") if pieces else ("", "-")
            pieces.append(signs[estimate < 0] + " × ".join(factors))
    if len(pieces) > MOST_PIECES:
        pieces[MOST_PIECES - 5 :] = [f"+ {len(pieces) - MOST_PIECES + 5:,} more terms"]
    return Equation([f"{design.formula.response.label} =", *(pieces or ["0"])])

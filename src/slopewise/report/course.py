"""The course of the fit along one predictor, in words."""

import numpy as np

from slopewise.document.charts.scale import written
from slopewise.figures import digits_to_tell_apart, roughly
from slopewise.numeric.double_double import Floats
from slopewise.report.picture.overview import Overview


def course(overview: Overview, name: str, x: Floats, fit: Floats) -> str:
    """ "As dose goes from 1 to 8, the fitted yield rises from 2.1 to 9.4." """
    across, up = overview.scale(name), overview.response_scale
    x, fit = x[np.isfinite(fit)], fit[np.isfinite(fit)]
    if not len(x):
        return f"The fit is undefined along {name}."
    digits = min(10, digits_to_tell_apart(fit.min(), fit.max()))

    def at(place: int, least: int = 4) -> str:
        return written(across, x[place], digits_to_tell_apart(x[0], x[-1], least))

    def height(place: int) -> str:
        return written(up, fit[place] if up.kind == "date" else roughly(fit[place], digits), digits)

    subject = f"fitted {'median of ' if overview.model.average == 'median' else ''}{up.name}"
    top, bottom = int(fit.argmax()), int(fit.argmin())
    if len(x) == 1:
        return f"The {subject} is {height(0)} where {name} is {at(0)}."
    if height(top) == height(bottom):
        return f"The {subject} stays at {height(0)} whatever {name} is."
    if across.kind == "levels":
        return (
            f"The {subject} is highest where {name} is {at(top)} ({height(top)}) and lowest "
            f"where it is {at(bottom)} ({height(bottom)})."
        )
    start = f"As {name} goes from {at(0)} to {at(-1)}, the {subject}"
    turns = [
        f"a {word} of {height(place)} near {at(place, 2)}"
        for place, word in sorted([(top, "peak"), (bottom, "low")])
        if height(place) not in (height(0), height(-1))
    ]
    if turns:
        return f"{start} goes from {height(0)} to {height(-1)}, with {' and '.join(turns)}."
    return f"{start} {'rises' if fit[-1] > fit[0] else 'falls'} from {height(0)} to {height(-1)}."

"""A sentence for each coefficient: its ratio, and what that means for a typical row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slopewise.figures import digits_to_tell_apart, figure, percent
from slopewise.fitting.links import LINKS
from slopewise.formula.layout import Part
from slopewise.models.generalised import words
from slopewise.models.generalised.likelihood import chances_of
from slopewise.models.generalised.model import Generalised
from slopewise.models.linear.meaning import Figures, Plain, Writer, meanings
from slopewise.numeric.double_double import Floats

_LARGEST_LOG = 100.0  # past it a ratio means nothing to anyone


@dataclass(frozen=True)
class _OnTheLink(Plain):
    model: Generalised

    @property
    def response(self) -> str:
        return words.scale_name(self.model, self.outcome)


@dataclass(frozen=True)
class _Ratios(Writer):
    model: Generalised

    @property
    def rate(self) -> float | None:
        return 1.0 if self.model.ratio_name else None

    @property
    def plain(self) -> Writer:
        return _OnTheLink(self.model, self.estimates, self.outcome)

    @property
    def response(self) -> str:
        model = self.model
        if not self.rate:
            return self.plain.response
        if model.family == "multinomial":
            return f"the odds of {self.outcome} against {model.classes[0]}"
        measure = model.ratio_name.removesuffix("ratio").strip()
        if model.family == "binomial" or (measure == "rate" and model.design.offsets):
            return f"the {measure} of {words.event(model)}"
        return f"the expected {words.event(model)}"

    def change(self, figures: Figures, size: float, words: tuple[str, str], noun: str = "") -> str:
        """ "2.87 times the odds of low, 95% interval 1.36 to 6.05"."""
        if not self.rate or max(abs(v or 0.0) for v in figures) * size > _LARGEST_LOG:
            return self.plain.change(figures, size, words, noun and self.plain.response)
        value, low, high = (v if v is None else math.exp(v * size) for v in figures)
        digits = max(digits_to_tell_apart(low or 0.0, high or 0.0), 3)
        digits += 0.99 < (value or 0.0) < 1.1  # so that it does not read as 1
        head = f"{figure(value, digits)} times {noun or 'as large'}"
        return head + self.interval((low, high), lambda end: figure(end, digits))

    def level(self, figures: Figures) -> str:
        model = self.model
        if model.family == "multinomial":
            return self.plain.level(figures)
        means = [v if v is None else float(model.in_own_units(np.array(v))) for v in figures]
        return f"the fitted {words.subject(model)} is {self.amount(means)}"

    def step(self, part: Part) -> tuple[str, float]:
        """A ratio for one unit of a column of thousands is too near 1 to read."""
        said, size = super().step(part)
        is_plain = part.variable.kind == "column" and said.startswith("each extra")
        if is_plain and (part,) in self.estimates and not 0.1 <= self._spread(part) <= 100:
            size = 10.0 ** math.floor(math.log10(self._spread(part) or 1.0))
            return f"each extra {figure(size)} of {part.label}", size
        return said, size

    def _place(self, part: Part) -> int:
        return [*self.estimates].index((part,))

    def _spread(self, part: Part) -> float:
        place = self._place(part) + (not self.design.formula.intercept)
        return float(self.model.design_solution.spreads[place])

    def effect(self, parts: Sequence[Part], figures: Figures, step: Part) -> str:
        said, model = super().effect(parts, figures, step), self.model
        if len(parts) > 1 or self.moderators(parts) or model.is_separated:
            return said
        ends = self._typical(step, figures[0] * self.step(step)[1])
        if not np.isfinite(ends).all():
            return said
        digits = min(6, digits_to_tell_apart(ends[0], ends[1], 2))
        is_share = model.family in ("binomial", "multinomial")
        before, after = (
            percent(end, digits) if is_share else figure(end, digits + 1) for end in ends
        )
        what = "its chance" if model.classes else "it"
        course = f"{what} goes from {before} to {after}{words.per(model)}"
        return f"{said}. With all else at its mean, {course}"

    def _typical(self, part: Part, change: float) -> Floats:
        """The fit with every column at its mean but a factor at its reference, and a step on."""
        model, coefficients = self.model, self.design.coefficients
        row = model.column_means[not self.design.formula.intercept :].copy()
        if part.level is not None:
            row[[c.term == part.variable.label for c in coefficients]] = 0.0
        place = self._place(part)
        if math.isclose(row[place] * (1 - row[place]), self._spread(part) ** 2):  # it is 0 or 1
            row[place] = 0.0
        slopes = np.nan_to_num(model.estimates.values).reshape(-1, len(row))
        if model.family != "multinomial":
            return LINKS[model.link].inverse(slopes[0] @ row + np.array([0.0, change]))
        # The step moves every class's odds.
        moved = row.copy()
        moved[place] += self.step(part)[1]
        own: Floats = chances_of(slopes @ np.array([row, moved]).T)[
            model.classes.index(str(self.outcome))
        ]
        return own


def ratio_meanings(model: Generalised, places: Sequence[int]) -> list[str]:
    return meanings(model, places, _Ratios)

"""The result of `fit.means`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from slopewise.document.blocks import Document
from slopewise.document.shown import Shown
from slopewise.inference.means.figures import AdjustedMeans
from slopewise.inference.means.words import means_blocks, title

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Means(Shown):
    """`means` has level, within, n, estimate, std_error, df, low, high and note for each level.

    Those are in the response's units. `differences` has level, versus, within, estimate, std_error,
    t, p_value, low, high, df and note, on the model's scale, and after a log or logit also ratio,
    ratio_low and ratio_high. Its p-values and intervals allow for the number of comparisons.
    """

    def __init__(self, found: AdjustedMeans) -> None:
        self._found, self.column = found, found.column
        self.means, self.differences = found.means.clone(), found.differences.clone()

    def document(self, full: bool = True) -> Document:
        """Unless `full`, with only the clearest of many differences."""
        return Document(title(self._found), means_blocks(self._found, full))

    def plot(self) -> Figure:
        """A matplotlib figure of the means and their intervals."""
        return self._drawn()[0]

    def _drawn(self) -> tuple[Figure, str]:
        from slopewise.inference.means.chart import means_figure

        return means_figure(self._found)

    def to_dict(self) -> dict[str, Any]:
        """The same figures, as plain data."""
        return {"means": self.means.to_dicts(), "differences": self.differences.to_dicts()}

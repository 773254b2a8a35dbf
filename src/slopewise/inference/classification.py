"""How well some chances of classes agree with the classes that came about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopewise.numeric.double_double import Floats, Integers

_MOST_BINS, _EVENTS_A_BIN = 10, 15
_TIE = 1e-10


@dataclass(frozen=True, eq=False)
class Classification:
    """Of rows that the model did not see. The baseline knows only each class's share."""

    classes: list[str]
    confusion: Floats  # the weight by true class (down) and likeliest class (across)
    log_loss: float
    auc: float | None  # for two classes
    # (classes, bins, 3): the mean chance, the share that came about, and the weight; 0 if empty.
    calibration: Floats
    sampled: bool = False  # the figures are estimated from a sample of the rows

    @staticmethod
    def of(
        classes: Sequence[str],
        truth: Integers,
        chances: Floats,
        weights: Floats,
        said: Integers | None = None,
    ) -> Classification:
        """`chances` are (classes, rows), and none of a true class may be 0.

        The class that is `said` is by default the likeliest.
        """
        size, said = len(classes), likeliest(chances) if said is None else said
        confusion = np.bincount(truth * size + said, weights, size * size)
        loss = -np.log(chances[truth, np.arange(len(truth))]) @ weights / weights.sum()
        auc = area_under_curve(chances[1], truth == 1, weights) if size == 2 else None
        bins = [_binned(own, truth == k, weights) for k, own in enumerate(chances)]
        matrix = confusion.reshape(size, size).astype(np.float64)
        return Classification([*classes], matrix, float(loss), auc, np.array(bins))

    @property
    def shares(self) -> Floats:
        return np.asarray(self.confusion.sum(axis=1) / self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion) / self.confusion.sum())

    @property
    def baseline_log_loss(self) -> float:
        shares = self.shares[self.shares > 0]
        return -float(shares @ np.log(shares))

    @property
    def sensitivities(self) -> Floats:
        """The share of each class that is found."""
        with np.errstate(invalid="ignore"):
            return np.asarray(np.diag(self.confusion) / self.confusion.sum(axis=1))

    @property
    def specificities(self) -> Floats:
        """The share of the other classes' rows that is not taken for each."""
        wrongly = self.confusion.sum(axis=0) - np.diag(self.confusion)
        with np.errstate(invalid="ignore"):
            return np.asarray(1 - wrongly / (self.confusion.sum() - self.confusion.sum(axis=1)))

    def to_dict(self) -> dict[str, Any]:
        """With two classes, sensitivity and specificity are for the second."""
        rates: list[Any] = [
            [None if np.isnan(rate) else rate for rate in each.tolist()]
            for each in (self.sensitivities, self.specificities)
        ]
        is_pair = len(self.classes) == 2
        curves = zip(self.classes[is_pair:], self.calibration[int(is_pair) :].tolist(), strict=True)
        return {
            "classes": self.classes,
            "auc": self.auc,
            "log_loss": self.log_loss,
            "baseline_log_loss": self.baseline_log_loss,
            "accuracy": self.accuracy,
            "baseline_accuracy": float(self.shares.max()),
            "sensitivity": rates[0][1] if is_pair else rates[0],
            "specificity": rates[1][1] if is_pair else rates[1],
            "confusion": self.confusion.tolist(),
            "calibration": [
                {"class": name, "predicted": predicted, "observed": observed, "weight": weight}
                for name, bins in curves
                for predicted, observed, weight in bins
                if weight
            ],
            "sampled": self.sampled,
        }


def likeliest(chances: Floats) -> Integers:
    """Along the first axis. A tie goes to the first class."""
    winners: Integers = np.argmax(chances >= chances.max(axis=0) - _TIE, axis=0)
    return winners


def area_under_curve(scores: Floats, events: Any, weights: Floats) -> float | None:
    """The chance that an event scores above a non-event, with ties counting half."""
    places = np.unique(scores, return_inverse=True)[1]
    yes, no = (np.bincount(places, weights * side) for side in (events, ~events))
    pairs = yes.sum() * no.sum()
    return float(yes @ (no.cumsum() - no / 2) / pairs) if pairs else None


def _binned(chances: Floats, events: Any, weights: Floats) -> Floats:
    """Bins of equal expected scatter, so that a rare class's likely rows are spread out."""
    rarer = min(weights @ events, weights @ ~events)
    count = int(np.clip(rarer // _EVENTS_A_BIN, 2, _MOST_BINS))
    places = np.unique(chances.round(12), return_inverse=True)[1]
    spread = np.bincount(places, weights * np.sqrt(chances * (1 - chances) + 1e-12))
    bins = ((spread.cumsum() - spread / 2) / spread.sum() * count).astype(np.intp)[places]
    *sums, weight = (np.bincount(bins, weights * v, _MOST_BINS) for v in (chances, events, 1.0))
    return np.column_stack([*(np.array(sums) / np.where(weight > 0, weight, 1)), weight])


class Classifying:
    """The figures that every model of classes offers. Each is None without `held_out`."""

    @property
    def held_out(self) -> Classification | None:
        raise NotImplementedError

    @property
    def classification(self) -> dict[str, Any] | None:
        """Every figure of how well held-out rows are classified, as in the JSON."""
        return None if self.held_out is None else self.held_out.to_dict()

    @property
    def auc(self) -> float | None:
        return None if self.held_out is None else self.held_out.auc

    @property
    def log_loss(self) -> float | None:
        return None if self.held_out is None else self.held_out.log_loss

    @property
    def confusion(self) -> Floats | Integers | None:
        """Rows by their true class (down) and by the likeliest class."""
        if self.held_out is None:
            return None
        counts = self.held_out.confusion
        return counts.astype(np.intp) if (counts == np.rint(counts)).all() else counts

    @property
    def accuracy(self) -> float | None:
        return None if self.held_out is None else self.held_out.accuracy

"""A batch's rows in coordinates that are cheap to add up, and the way from those to whitened."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from slopewise.fitting.frame import batch_rows
from slopewise.fitting.residuals import Residuals
from slopewise.fitting.solution import Solution
from slopewise.formula.design import Design
from slopewise.numeric.columns import Columns
from slopewise.numeric.double_double import Floats
from slopewise.numeric.kernels import shifted

_MOST_CANCELLATION = 1e3
_WORTH_SPARING = 8  # coefficients for each value that a row stores


@dataclass(frozen=True, eq=False)
class Basis:
    """The whitened columns or, to spare a long factor its zeros, the centred ones held sparse."""

    solution: Solution
    sparse: bool
    filled: int = 0  # the values in a sparse row

    @staticmethod
    def of(
        design: Design, solution: Solution, most_cancellation: float = _MOST_CANCELLATION
    ) -> Basis:
        """A product of two sparse rows loses the square of the cancellation; a sum, only itself."""
        width, filled = design.layout.width, len(design.layout.strands) + 1
        sparse = bool(
            width > _WORTH_SPARING * filled and _cancellation(solution) < most_cancellation
        )
        return Basis(solution, sparse, filled * math.ceil(solution.rank / width))

    def rows(self, columns: Columns, multiples: Floats) -> Any:
        """Each row times its multiple, as an array or a SciPy sparse array."""
        if not self.sparse:
            whitened = self.solution.whiten(columns)
            return whitened if (multiples == 1).all() else whitened * multiples[:, None]
        plain = len(columns.places) + 1
        values = np.empty((columns.rows, plain + len(columns.coded)))
        places = np.zeros(values.shape, dtype=np.intp)
        values[:, 0], places[:, 1:plain] = multiples, columns.places
        for k, (place, column) in enumerate(zip(columns.places, columns.numeric, strict=True), 1):
            values[:, k] = shifted(column, self.solution.centre[place]) * multiples
        for k, coded in enumerate(columns.coded, plain):
            # A row that fills none of the factor's columns adds zero to the constant's.
            values[:, k] = coded.weigh(multiples) * (coded.codes < len(coded.places))
            places[:, k] = np.append(coded.places, 0)[coded.codes]
        starts = np.arange(columns.rows + 1) * values.shape[1]
        return scipy.sparse.csr_array(
            (values.ravel(), places.ravel(), starts), (columns.rows, columns.width)
        )

    @property
    def stored(self) -> int:
        """The values that a row holds."""
        return self.filled if self.sparse else self.solution.rank

    @property
    def batch_rows(self) -> int:
        return batch_rows(self.stored)

    def scores(self, rows: Residuals, divisors: Floats | float = 1.0) -> Any:
        multiples = rows.residual if rows.weights is None else rows.residual * rows.weights
        return self.rows(rows.columns, multiples / divisors)

    def squares(self, rows: Any) -> Floats:
        """rows′ rows, whitened. Whitening first loses fewer digits, but fills in sparse rows."""
        count, width = rows.shape
        if (
            self.sparse
            and _cancellation(self.solution) < _MOST_CANCELLATION
            and rows.nnz < count * width / 8
        ):
            return self.products(rows, self, rows)
        total, step = np.zeros((self.solution.rank,) * 2), batch_rows(width + 1)
        for start in range(0, count, step):
            whitened = self.whitened(rows[start : start + step])
            total += whitened.T @ whitened
        return total

    def whitened(self, rows: Any) -> Floats:
        """From rows in this basis, or sums of them."""
        return np.asarray(rows @ self.solution.whitener.high if self.sparse else rows)

    def products(self, left: Any, other: Basis, right: Any) -> Floats:
        """left′ right in whitened coordinates, for rows in this basis and in the other."""
        return self.whitened(other.whitened(left.T @ right).T).T


def _cancellation(solution: Solution) -> float:
    return float(solution.cancellation[:-1][solution.kept[:-1]].max(initial=0))

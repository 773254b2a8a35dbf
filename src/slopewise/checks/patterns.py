"""Takes the residuals apart in the order in which each defect would fool the next test."""

from collections.abc import Sequence
from dataclasses import dataclass

from slopewise.checks.curves import Curve, Curves, find_curves, retested
from slopewise.checks.fans import Fans, find_fans
from slopewise.checks.independence import Dependence, dependence
from slopewise.checks.normality import Shape, shape_of
from slopewise.checks.scatter import Scatter
from slopewise.fitting.residuals import Residuals

_ALIKE = 0.05  # the product of a curve's lag-1 correlation and the errors', from which they mix


@dataclass(frozen=True, eq=False)
class Patterns:
    rows: Residuals  # the rows in hand, under the fit to all but those set aside
    scatter: Scatter
    curves: Curves
    fans: Fans
    dependence: Dependence | None = None
    shape: Shape | None = None

    @property
    def rho(self) -> float:
        return 0.0 if self.dependence is None else self.dependence.evident


def find_patterns(rows: Residuals, scatter: Scatter, ordered: bool) -> Patterns:
    """Not `ordered` if the order of the rows can say nothing about their errors."""
    found = _in_turn(rows, scatter, ordered, 0.0, [])
    # Streaks can pass for a curve, and taking that out weakens them, so look again knowing of them.
    doubtful = [curve for curve, _ in found.curves.removed if not curve.is_problem(found.rho)]
    if any(found.rho * curve.serial > _ALIKE for curve in doubtful):
        return _in_turn(rows, scatter, ordered, found.rho, doubtful)
    return found


def _in_turn(
    rows: Residuals, scatter: Scatter, ordered: bool, rho: float, before: Sequence[Curve]
) -> Patterns:
    curves = find_curves(scatter, rho, before)
    if curves.is_exact:
        return Patterns(rows, scatter, curves, Fans([], curves.straightened))
    fans = find_fans(curves.straightened)
    if fans.problems() and curves.problems():
        curves = retested(curves, scatter.evened(scatter.scale / fans.evened.scale))
    streaks = dependence(fans.evened) if ordered else None
    rho = 0.0 if streaks is None else streaks.evident
    if any(rho * curve.serial > _ALIKE for curve, _ in curves.removed):
        # Were there no curve, the correlation would be this, less its bias in a short series.
        carry = float(scatter.serial(scatter.residual[:, None])[0]) + 8 / len(scatter)
        curves = retested(curves, scatter.differenced(min(carry, 0.999)))
    return Patterns(rows, scatter, curves, fans, streaks, shape_of(fans.evened, rho))

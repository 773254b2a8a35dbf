"""Nested models in, an F test out."""

from slopewise.api.hypotheses import Anova
from slopewise.api.result import Fit
from slopewise.errors import InputError
from slopewise.fitting.parametric import parametric_for


def anova(*fits: Fit) -> Anova:
    """Test whether each larger model fits better than the one inside it, with `fits` in any order.

    They must share their rows, response and weights. Under robust errors the tests are Wald tests.
    """
    for fit in fits:
        if not isinstance(fit, Fit):
            raise InputError(
                f"sw.anova takes fits, as in sw.anova(small, large), not a {type(fit).__name__}."
            )
    if len(fits) < 2:
        raise InputError(
            "sw.anova compares two or more nested fits. For the terms of one fit, see "
            "fit.term_tests (type II) or fit.anova (sequential)."
        )
    return Anova([parametric_for("A test of nested models", fit._model) for fit in fits])

"""Does the response bend away from the fit?"""

from dataclasses import replace

from slopewise.checks.curves import FEWEST_DF, SIZE, Curves
from slopewise.checks.scatter import Scatter
from slopewise.figures import figure, listed, p_phrase
from slopewise.fitting.finding import ALARM, HINT, Finding, status_of, too_few
from slopewise.fitting.parametric import Parametric


def linearity(scatter: Scatter, curves: Curves, rho: float, model: Parametric) -> Finding:
    finding = _of_curves(scatter, curves, rho, model)
    test = model.lack_of_fit
    if finding.status == "problem" or test is None or test.p_value is None or test.p_value >= HINT:
        return finding
    # Uneven scatter fools this test, so alone it is never more than a hint.
    p = p_phrase(test.p_value)
    message = f"The replicates' means miss the fit by more than their scatter suggests ({p})."
    return replace(finding, status="unclear", message=message)


def _of_curves(scatter: Scatter, curves: Curves, rho: float, model: Parametric) -> Finding:
    if not curves.found:
        if scatter.df < FEWEST_DF:
            return too_few("linearity")
        return Finding("linearity", "skipped", "The predictors take too few values to curve.")
    problems = curves.problems(rho)
    curve = (problems or curves.found)[0]
    p_value, size = curve.p_value(rho), curve.size(rho)
    status = status_of(p_value, size >= SIZE, scatter.df)
    along = [problem.axis.label for problem in problems]
    noun = "curve" if model.has_terms else "further bend"
    amount = f"{size:.{2 if size < 1 else 1}f} times" if size < 100 else "over 100 times"
    amount += " the residual scatter"
    meaning = "root mean square of the curve, in residual standard deviations"
    if scatter.gain > 1:
        amount = f"{figure(size, 2)} in the {model.scale_name}"
        meaning = "root mean square of the curve, on the link's scale"
    if status == "problem":
        message = (
            f"The data curve away from the fit along {listed(along)}, by {amount} "
            f"({p_phrase(p_value)}). Predictions run too high in some ranges and too low in "
            f"others{', and no one slope holds throughout' if model.has_terms else ''}."
        )
        if not model.design.formula.has_constant:
            message += " The missing intercept may be the cause."
    elif size >= SIZE and p_value < HINT:
        along = [curve.axis.label]
        message = f"There is a hint of a {noun} along {along[0]} ({p_phrase(p_value)})."
    elif status == "unclear":
        message = f"No {noun} shows, but {len(scatter)} rows could hide one."
    elif p_value < ALARM:
        message = f"A {noun} along {curve.axis.label} is too slight to matter: {amount}."
    else:
        message = f"No sign of a {noun}."
    finding = Finding("linearity", status, message, along=along)
    return finding.measured(("F for added curve terms", curve.f), p_value, (meaning, size))

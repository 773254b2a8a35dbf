"""From a frame to its minimum: search a sample, finish on all the rows, and judge the result."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from slopewise.errors import InputError
from slopewise.fitting.frame import ModelFrame
from slopewise.models.nonlinear.finishing import Linearised, finish
from slopewise.models.nonlinear.kind import NonlinearKind
from slopewise.models.nonlinear.posing import Form
from slopewise.models.nonlinear.profile import Profile
from slopewise.models.nonlinear.refusals import (
    is_exact_at_any_value,
    unconverged_error,
    undefined_error,
)
from slopewise.models.nonlinear.sample import SIZES, Sample, sample_from
from slopewise.models.nonlinear.search import TIE
from slopewise.models.nonlinear.seeking import Minimum, near, seek
from slopewise.numeric.double_double import Floats

_VAGUE = 0.1  # a standard error in a sample, beside its estimate, from which the sample may mislead


@dataclass(frozen=True, eq=False)
class Estimated:
    sample: Sample
    minimum: Minimum  # of the sample
    last: Linearised  # of all the rows

    @property
    def _errors(self) -> Floats:
        solution = self.last.solution
        return np.asarray(solution.sigma * np.linalg.norm(solution.root, axis=1))

    @property
    def is_sure(self) -> bool:
        errors = self._errors * (self.sample.count / len(self.sample.rows)) ** 0.5
        vague = (errors > _VAGUE * np.abs(self.last.point)) & self.minimum.problem.sought
        return self.sample.is_whole or not vague.any()

    def profile(self) -> Profile | None:
        """A sample lends only its predictors: its own noise would move the minimum."""
        problem, point, solution = self.minimum.problem, self.last.point, self.last.solution
        if not solution.sigma > 0:
            return None
        if not self.sample.is_whole:
            problem = replace(problem, response=problem.fitted(problem.moved(point)), pure=0.0)
        return Profile(replace(problem), point, self._errors, solution.df_residual)


def estimate(kind: NonlinearKind, frame: ModelFrame) -> Estimated:
    sample = sample_from(frame)
    if not sample.is_whole:
        with suppress(InputError):
            if (found := _searched(kind, frame, sample)).is_sure:
                return found
        sample = sample_from(frame, SIZES[1])
    return _searched(kind, frame, sample)


def estimate_near(kind: NonlinearKind, frame: ModelFrame, form: Form, point: Floats) -> Estimated:
    """With no search."""
    sample = sample_from(frame)
    minimum = near(kind, sample, form, point)
    return _finished(
        kind, frame, sample, minimum if sample.is_whole else replace(minimum, point=point)
    )


def _searched(kind: NonlinearKind, frame: ModelFrame, sample: Sample) -> Estimated:
    minimum = seek(kind, sample)
    start = np.array(
        [kind.starts.get(name, np.nan) for name in minimum.problem.equation.parameters]
    )
    if sample.is_whole or np.isnan(start).any():
        return _finished(kind, frame, sample, minimum)
    # Only all the rows can overrule a start.
    try:
        hinted = _finished(kind, frame, sample, replace(minimum, point=start, start_ratio=None))
    except InputError:
        return _finished(kind, frame, sample, minimum)
    with suppress(InputError):
        found = _finished(kind, frame, sample, minimum)
        if hinted.last.squares > found.last.squares * (1 + TIE) + minimum.problem.rounding:
            ratio = hinted.last.squares / (found.last.squares + minimum.problem.rounding)
            return replace(found, minimum=replace(minimum, start_ratio=ratio))
    return hinted


def _finished(
    kind: NonlinearKind, frame: ModelFrame, sample: Sample, minimum: Minimum
) -> Estimated:
    problem = minimum.problem
    scale = (minimum.squares + 1e10 * problem.rounding) / len(sample.rows) or 1.0
    last, has_converged = finish(frame, kind, problem.equation, minimum.point, scale)
    if last is None:
        raise undefined_error(kind, problem.equation, sample.rows, minimum.point)
    if not has_converged or is_exact_at_any_value(problem, last.solution, last.point):
        raise unconverged_error(kind, problem, last.point)
    return Estimated(sample, minimum, last)

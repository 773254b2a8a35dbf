"""Regression with the right numbers, a verdict on them, and the working."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from slopewise.errors import InputError
from slopewise.forking import watch_forks

if TYPE_CHECKING:
    from slopewise.api.anova import Anova as Anova
    from slopewise.api.anova import anova as anova
    from slopewise.api.bayes import bayes as bayes
    from slopewise.api.bias_variance import BiasVariance as BiasVariance
    from slopewise.api.bias_variance import bias_variance as bias_variance
    from slopewise.api.calibrate import Calibration as Calibration
    from slopewise.api.calibrate import calibrate as calibrate
    from slopewise.api.compare import Comparison as Comparison
    from slopewise.api.compare import compare as compare
    from slopewise.api.correlate import Correlation as Correlation
    from slopewise.api.correlate import correlate as correlate
    from slopewise.api.demo import demo as demo
    from slopewise.api.descent import DescentFit as DescentFit
    from slopewise.api.diagnosis import Advice as Advice
    from slopewise.api.diagnosis import Findings as Findings
    from slopewise.api.explore import explore as explore
    from slopewise.api.fit import fit as fit
    from slopewise.api.hypotheses import HypothesisTest as HypothesisTest
    from slopewise.api.linear import Fit as Fit
    from slopewise.api.matrix import matrix as matrix
    from slopewise.api.neighbours import NeighboursFit as NeighboursFit
    from slopewise.api.predict import load as load
    from slopewise.api.predict import predict as predict
    from slopewise.api.steps import steps as steps
    from slopewise.api.working import Working as Working

__version__ = "0.2.0"

watch_forks()

# Each name is imported on first use, so that a command loads only what it runs.
_HOMES = {
    "Advice": "diagnosis",
    "Anova": "anova",
    "BiasVariance": "bias_variance",
    "Calibration": "calibrate",
    "Comparison": "compare",
    "Correlation": "correlate",
    "DescentFit": "descent",
    "Findings": "diagnosis",
    "Fit": "linear",
    "HypothesisTest": "hypotheses",
    "NeighboursFit": "neighbours",
    "Working": "working",
    "anova": "anova",
    "bayes": "bayes",
    "bias_variance": "bias_variance",
    "calibrate": "calibrate",
    "compare": "compare",
    "correlate": "correlate",
    "demo": "demo",
    "explore": "explore",
    "fit": "fit",
    "load": "predict",
    "matrix": "matrix",
    "predict": "predict",
    "steps": "steps",
}

__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'slopewise' has no attribute {name!r}")
    return getattr(import_module(f"slopewise.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

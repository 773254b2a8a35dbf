"""Regression with the right numbers, a verdict on them, and the working."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from slopewise.errors import InputError
from slopewise.forking import watch_forks
from slopewise.version import __version__ as __version__

if TYPE_CHECKING:
    from slopewise.api.anova import anova as anova
    from slopewise.api.findings import Advice as Advice, Findings as Findings
    from slopewise.api.fit import demo as demo, fit as fit
    from slopewise.api.grouped import GroupedFit as GroupedFit
    from slopewise.api.hypotheses import Anova as Anova, HypothesisTest as HypothesisTest
    from slopewise.api.loading import calibrate as calibrate, load as load, predict as predict
    from slopewise.api.means import Means as Means
    from slopewise.api.result import Fit as Fit
    from slopewise.api.table import ModelTable as ModelTable, table as table
    from slopewise.calibration.calibrate import Calibration as Calibration
    from slopewise.comparison.bias_variance import (
        BiasVariance as BiasVariance,
        bias_variance as bias_variance,
    )
    from slopewise.comparison.compare import Comparison as Comparison, compare as compare
    from slopewise.correlation.correlate import Correlation as Correlation, correlate as correlate
    from slopewise.teaching.bayes.bayes import bayes as bayes
    from slopewise.teaching.explorer.explore import explore as explore
    from slopewise.teaching.matrix.matrix import matrix as matrix
    from slopewise.teaching.steps.steps import steps as steps
    from slopewise.teaching.working import Working as Working

watch_forks()

# Each name is imported on first use, so that a command loads only what it runs.
_HOMES = {
    "api.anova": ["anova"],
    "api.findings": ["Advice", "Findings"],
    "api.fit": ["demo", "fit"],
    "api.grouped": ["GroupedFit"],
    "api.means": ["Means"],
    "api.result": ["Fit"],
    "api.table": ["ModelTable", "table"],
    "api.hypotheses": ["Anova", "HypothesisTest"],
    "api.loading": ["calibrate", "load", "predict"],
    "calibration.calibrate": ["Calibration"],
    "comparison.bias_variance": ["BiasVariance", "bias_variance"],
    "comparison.compare": ["Comparison", "compare"],
    "correlation.correlate": ["Correlation", "correlate"],
    "teaching.bayes.bayes": ["bayes"],
    "teaching.explorer.explore": ["explore"],
    "teaching.matrix.matrix": ["matrix"],
    "teaching.steps.steps": ["steps"],
    "teaching.working": ["Working"],
}
_MODULES = {name: home for home, names in _HOMES.items() for name in names}
__all__ = ["InputError", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'slopewise' has no attribute {name!r}")
    return getattr(import_module(f"slopewise.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

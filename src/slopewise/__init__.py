"""Regression with the right numbers, a verdict on them, and the working."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from slopewise.errors import InputError

if TYPE_CHECKING:
    from slopewise.api.bayes import bayes
    from slopewise.api.demo import demo
    from slopewise.api.fit import fit
    from slopewise.api.linear import Fit
    from slopewise.api.matrix import matrix
    from slopewise.api.predict import load, predict

# Each name is imported on first use, so that a command loads only what it runs.
_HOMES = {
    "Fit": "linear",
    "bayes": "bayes",
    "demo": "demo",
    "fit": "fit",
    "load": "predict",
    "matrix": "matrix",
    "predict": "predict",
}

__all__ = ["Fit", "InputError", "bayes", "demo", "fit", "load", "matrix", "predict"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'slopewise' has no attribute {name!r}")
    return getattr(import_module(f"slopewise.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

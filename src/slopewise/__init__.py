"""Regression with the right numbers, a verdict on them, and the working."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from slopewise.errors import InputError

if TYPE_CHECKING:
    pass

# Each name is imported on first use, so that a command loads only what it runs.
_HOMES: dict[str, str] = {}

__all__ = ["InputError"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'slopewise' has no attribute {name!r}")
    return getattr(import_module(f"slopewise.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

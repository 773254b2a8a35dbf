"""The kinds of model by name. Each is imported when it is first wanted."""

from __future__ import annotations

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.fitting.kind import Kind
from slopewise.options import check_level, misplaced

if TYPE_CHECKING:
    from slopewise.fitting.model import Model

DEFAULT_METHOD = "least-squares"
KINDS = {
    "least-squares": "slopewise.models.linear.kind:LeastSquaresKind",
    "descent": "slopewise.models.descent.kind:DescentKind",
    "knn": "slopewise.models.neighbours.kind:NeighboursKind",
}


def kind_named(method: object) -> type[Kind]:
    if not isinstance(method, str) or method not in KINDS:
        raise InputError(f"There is no method {quoted(method)}. Use {listed([*KINDS], 20, 'or')}.")
    kind: type[Kind] = resolve_name(KINDS[method])
    return kind


def every_kind() -> list[type[Kind]]:
    return [*map(kind_named, KINDS)]


def model_class(kind: Kind | type[Kind]) -> type[Model]:
    model: type[Model] = resolve_name(kind.model)
    return model


def kind_with(method: str, level: float, options: Mapping[str, Any]) -> tuple[Kind, dict[str, Any]]:
    """The kind with its own options, and those that belong to no kind. None is an option unset."""
    kind, given = kind_named(method), {name: v for name, v in options.items() if v is not None}
    own = {name: given.pop(name) for name in kind.options() if name in given}
    for name in given:
        if takers := [other.name for other in every_kind() if name in other.options()]:
            raise misplaced(name, takers)
    return kind(level=check_level(level), **own), given

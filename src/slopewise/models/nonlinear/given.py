"""What the user says of the parameters: where to start, which to hold, and their bounds."""

import math
import re
from collections.abc import Mapping
from typing import Any

from slopewise.errors import InputError, quoted

_NAME = r"`[^`]+`|[^\s<>=`,;]+"
_BOUND = re.compile(rf"({_NAME})\s*([<>])=?\s*({_NAME})(?:\s*\2=?\s*({_NAME}))?")


def _items(given: Any, flag: str, example: str) -> list[str]:
    if not isinstance(given, str):
        raise InputError(f"{flag} takes names with values, such as {example!r}.")
    return [item.strip() for item in re.findall(r"(?:`[^`]*`|[^,;])+", given) if item.strip()]


def _number(value: Any) -> float:
    try:
        return float(value.replace("−", "-") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        return math.nan


def values_in(given: Any, flag: str, optional: bool = False) -> dict[str, float]:
    """From "a=1,b=2" or a mapping. If values are `optional`, a name alone has NaN."""
    if given is None or isinstance(given, Mapping):
        pairs = [(str(name), value) for name, value in (given or {}).items()]
    else:
        parts = (item.rpartition("=") for item in _items(given, flag, "a=1,b=2"))
        pairs = [(name.strip(), value) if sign else (value, None) for name, sign, value in parts]
    found: dict[str, float] = {}
    for written, value in pairs:
        name, is_bare = written.strip("`"), optional and value is None
        if not (is_bare or math.isfinite(_number(value))) or math.isfinite(_number(name)):
            item = written if value is None else f"{written}={value}"
            raise InputError(
                f"{flag} takes names with numbers, as in 'a=1,b=2.5', not {quoted(item)}."
            )
        if name in found:
            raise InputError(f"{flag} names {quoted(name)} twice. Give it one value.")
        found[name] = _number(value)
    return found


def bounds_in(given: Any) -> dict[str, tuple[float, float]]:
    """From "k>0, 0<top<100" or a mapping to pairs. A bound itself is always allowed."""
    if given is None or isinstance(given, Mapping):
        triples = [(str(name), *_pair(name, ends)) for name, ends in (given or {}).items()]
    else:
        triples = [*map(_bound, _items(given, "--bounds", "k>0, 0<top<100"))]
    found: dict[str, tuple[float, float]] = {}
    for name, low, high in triples:
        known = found.get(name, (-math.inf, math.inf))
        found[name] = low, high = max(low, known[0]), min(high, known[1])
        if not low < high:
            raise InputError(
                f"--bounds leaves {quoted(name)} no room, from {low:g} to {high:g}. Put the lower "
                "bound first or, to fix it at one value, use --hold."
            )
    return found


def _pair(name: str, ends: Any) -> tuple[float, float]:
    if isinstance(ends, list | tuple) and len(ends) == 2:
        low, high = (
            _number(far if e is None else e) for e, far in zip(ends, ("-inf", "inf"), strict=True)
        )
        if not (math.isnan(low) or math.isnan(high)):
            return low, high
    raise InputError(
        f"The bounds of {quoted(name)} are a pair such as (0, None), not {quoted(ends)}."
    )


def _bound(item: str) -> tuple[str, float, float]:
    if found := _BOUND.fullmatch(item):
        rising = [*filter(None, found.group(1, 3, 4))][:: 1 if found[2] == "<" else -1]
        if len(rising) == 2:
            rising = ["-inf", *rising] if math.isnan(_number(rising[0])) else [*rising, "inf"]
        if [math.isnan(_number(each)) for each in rising] == [False, True, False]:
            return rising[1].strip("`"), _number(rising[0]), _number(rising[2])
    raise InputError(f"--bounds takes limits such as 'k>0, 0<top<100', not {quoted(item)}.")


def as_text(given: Mapping[str, float] | Mapping[str, tuple[float, float]]) -> str | None:
    """As a saved file holds them."""

    def item(name: str, value: float | tuple[float, float]) -> str:
        if isinstance(value, tuple):
            return f"{value[0]!r}<`{name}`<{value[1]!r}"
        return f"`{name}`" if math.isnan(value) else f"`{name}`={value!r}"

    return ",".join(item(*pair) for pair in given.items()) or None

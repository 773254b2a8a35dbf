"""Saved models: versioned JSON that holds only text and numbers, sealed with a checksum."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from slopewise.errors import InputError, quoted
from slopewise.figures import listed
from slopewise.files import PathLike, write_text
from slopewise.fitting.model import Model
from slopewise.fitting.registry import KINDS, kind_named, model_class
from slopewise.fitting.schema import Shared, plain_data, typed
from slopewise.forking import check_not_forked

FORMAT = "slopewise model"
VERSION = 2
BY_GROUP = "by-group"  # stands for the method, in a file that holds a model for each group

Stored: TypeAlias = dict[str, Any]
Restored = TypeVar("Restored")


def _from_version_1(stored: Stored) -> Stored:
    """It kept no reading flags, and its two-digit years ran from 1969 to 2068."""
    return {**stored, "reading": {"last_year": 2068}}


_MIGRATIONS = [_from_version_1]


def write_model(
    path: PathLike, model: Model, reading: Mapping[str, Any], inputs: Iterable[PathLike]
) -> None:
    """`reading` has the flags that hold for new rows too."""
    write_stored(path, stored_model(model, reading), inputs)


def stored_model(model: Model, reading: Mapping[str, Any]) -> Stored:
    # The estimates are for people to read; loading works from the state.
    head = {"method": model.kind.name, "estimates": model.terms.select("name", "estimate").rows()}
    return head | plain_data(Shared.of(model, reading)) | plain_data(model.state())


def write_stored(path: PathLike, stored: Stored, inputs: Iterable[PathLike]) -> None:
    body = {"format": FORMAT, "version": VERSION, **stored}
    text = json.dumps(body, allow_nan=False)
    entries = {**body, "checksum": _checksum(text)}.items()
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in entries]
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n", inputs)


def _checksum(text: str | bytes) -> str:
    """Of the values alone, so that a tool may re-indent the file or write 1.0 as 1."""
    values = json.loads(text, parse_int=lambda digits: float(digits) + 0.0, parse_float=_unsigned)
    values.pop("checksum", None)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _unsigned(digits: str) -> float:
    return float(digits) + 0.0  # -0.0 becomes 0.0


def read_stored(path: PathLike, restore: Callable[[Stored], Restored]) -> Restored:
    check_not_forked()
    name, again = quoted(os.fspath(path), 200), "Fit the model and save it again."
    try:
        with Path(path).expanduser().open("rb") as file:
            # A table given in the model's place may be huge.
            start = file.read(64)
            text = start + file.read() if b"{" in start else b""
        stored = json.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read the model {name}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is damaged, or is not a saved model. {again}") from error
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError(f"{name} is not a saved model. To make one, fit with --save 'm.json'.")
    version = stored.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{name} was saved by a newer slopewise, in format version {version}; this one reads "
            f"up to version {VERSION}. Upgrade slopewise."
        )
    if version not in range(1, VERSION + 1) or stored.get("checksum") != _checksum(text):
        raise InputError(f"{name} is damaged: it has changed since it was saved. {again}")
    if isinstance(method := stored.get("method"), str) and method not in (*KINDS, BY_GROUP):
        raise InputError(
            f"{name} was fitted by the method {quoted(method)}, and this slopewise has only "
            f"{listed([*KINDS], 20)}. Upgrade slopewise."
        )
    try:
        for migrate in _MIGRATIONS[int(stored["version"]) - 1 :]:
            stored = migrate(stored)
        return restore(stored)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{name} is damaged: a part is missing or malformed. {again}") from error


def restored_model(stored: Stored) -> tuple[Model, dict[str, Any]]:
    """The model, and its flags for reading."""
    fields, reading = restored_fields(stored)
    model = model_class(fields["kind"])
    return model.restore(typed(stored, model.State), **fields), reading


def restored_fields(stored: Stored) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that every model has, and the flags for reading."""
    shared = typed(stored, Shared)
    return shared.fields(kind_named(stored.get("method"))), shared.reading

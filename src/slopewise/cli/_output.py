"""How the commands print and write their results."""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

from slopewise.errors import printable

if TYPE_CHECKING:
    import polars as pl


def strict(value: Any) -> Any:
    """`value` with NaN and infinity, which JSON lacks, as null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return value


def show_result(result: Any, as_json: bool, *written: str | None) -> None:
    show(json_text(result.to_dict()) if as_json else str(result))
    tell_written(*written)


def json_text(result: Mapping[str, Any]) -> str:
    return json.dumps(strict(result), allow_nan=False)


def show_json_rows(result: Mapping[str, Any], frames: Iterable["pl.DataFrame"]) -> None:
    """`result` with "rows", written in pieces, since as Python objects they would fill memory."""
    # Held back until the first rows are ready, so that an early error prints nothing.
    lead = json_text({**result, "rows": []}).encode().removesuffix(b"]}")
    for frame in frames:
        for piece in frame.iter_slices(1 << 16):
            click.echo(lead + piece.write_json().encode()[1:-1], nl=False)
            lead = b","
    click.echo(b"]}" if lead == b"," else lead + b"]}")


def show(text: str) -> None:
    # A narrow locale should cost a character, not the result.
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(text.rstrip("\n").encode(encoding, "backslashreplace").decode(encoding))


def tell(message: str) -> None:
    click.echo(printable(message), err=True)


def tell_written(*paths: str | None) -> None:
    for path in filter(None, paths):
        tell(f"Wrote {path}.")

"""Flags and output that the commands have in common."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import click

from slopewise.errors import printable
from slopewise.figures import listed
from slopewise.fitting.kind import Kind
from slopewise.fitting.registry import DEFAULT_METHOD, every_kind

if TYPE_CHECKING:
    import polars as pl

Command = TypeVar("Command", bound=Callable[..., Any])

json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
level_flag = click.option(
    "--level", type=float, default=0.95, show_default=True, help="Level of the intervals."
)
scheduler_flag = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."
)

_READING = (
    click.option("--sheet", metavar="NAME", help="Sheet of a workbook, by name or number."),
    click.option("--encoding", metavar="NAME", help="Text encoding, such as cp1250."),
    click.option("--separator", metavar="MARK", help="Between cells: a mark, 'tab' or 'space'."),
    click.option("--decimal", metavar="MARK", help="The decimal mark: '.' or ','."),
    click.option("--date-format", metavar="FORMAT", help="Such as %d/%m/%Y."),
    click.option("--last-year", type=int, metavar="YEAR", help="The latest two-digit year."),
    click.option("--header-row", type=int, metavar="N", help="The line that holds the names."),
    click.option(
        "--missing", multiple=True, metavar="CODE", help="Also means missing; may be repeated."
    ),
    click.option(
        "--not-missing", multiple=True, metavar="CODE", help="Is a real value, such as 999."
    ),
    click.option(
        "--similar-levels",
        type=click.Choice(["merge", "keep"]),
        help="For levels such as Low and low, or 1.1 and 1.10.",
    ),
)


def reading_flags(command: Command) -> Command:
    """The flags of `ReadOptions`, which a command takes as `**reading`."""
    for flag in reversed(_READING):
        command = flag(command)
    return command


def strict(value: Any) -> Any:
    """`value` with NaN and infinity, which JSON lacks, as null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return value


def show_json(result: Mapping[str, Any]) -> None:
    click.echo(json.dumps(strict(result), allow_nan=False))


def show_json_rows(result: Mapping[str, Any], frames: Iterable["pl.DataFrame"]) -> None:
    """`result` with "rows", written in pieces, since as Python objects they would fill memory."""
    # Held back until the first rows are ready, so that an early error prints nothing.
    lead = json.dumps({**strict(result), "rows": []}).encode().removesuffix(b"]}")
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


def kind_flags(command: Command) -> Command:
    """The options of every kind of model, each once, with the methods that take it."""
    takers: dict[str, list[type[Kind]]] = {}
    for kind in every_kind():
        for name in kind.options():
            takers.setdefault(name, []).append(kind)
    for name, kinds in reversed(takers.items()):
        option, flag = kinds[0].options()[name], "--" + name.replace("_", "-")
        methods = (
            ""
            if DEFAULT_METHOD in (k.name for k in kinds)
            else f"{listed([k.name for k in kinds])}: "
        )
        reads = option["type"]
        command = click.option(
            f"{flag}/--no{flag[1:]}" if reads is bool else flag,
            type=click.Choice(reads, case_sensitive=False) if isinstance(reads, tuple) else reads,
            default=None,
            metavar=option["metavar"],
            help=f"{methods}{option['help']}.",
        )(command)
    return command


def tell_written(*paths: str | None) -> None:
    for path in filter(None, paths):
        tell(f"Wrote {path}.")

"""Where and how the worked solutions are written."""

import json

import click

from slopewise.cli._shared import Command, json_flag, show, strict, tell_written
from slopewise.document.render import FORMATS, render
from slopewise.errors import InputError
from slopewise.files import write_text
from slopewise.teaching.working import Working


def output_flags(command: Command) -> Command:
    format_flag = click.option(
        "--format", type=click.Choice(FORMATS), help="By default text, or as --out's suffix says."
    )
    out_flag = click.option("--out", metavar="FILE", help="Write to this file.")
    return format_flag(out_flag(json_flag(command)))


def deliver(working: Working, format: str | None, out: str | None, as_json: bool) -> None:
    if as_json and format:
        raise InputError("--json and --format ask for different outputs. Give one of them.")
    if as_json or (out and not format and out.lower().endswith(".json")):
        text = json.dumps(strict(working.to_dict()), allow_nan=False)
        write_text(out, text + "\n", working.inputs) if out else show(text)
    elif out:
        working.write(out, format)
    elif format in ("html", "markdown"):
        # These are files wherever they go, and UTF-8 whatever the terminal's encoding.
        click.echo(render(working.document(), format).encode(), nl=False)
    else:
        show(render(working.document(), format or "text"))
    tell_written(out)

"""Where and how the worked solutions are written."""

import click

from slopewise.cli import _flags as flags
from slopewise.cli._output import json_text, show, tell_written
from slopewise.document.render import FORMATS, render
from slopewise.errors import InputError
from slopewise.files import write_text
from slopewise.teaching.working import Working

working_flags = flags.together(
    click.option("--format", type=click.Choice(FORMATS), help="By default text, or by --out."),
    click.option("--out", metavar="FILE", help="Write to this file."),
    flags.json,
)


def deliver(working: Working, format: str | None, out: str | None, as_json: bool) -> None:
    if as_json and format:
        raise InputError("--json and --format ask for different outputs. Give one of them.")
    if as_json or (out and not format and out.lower().endswith(".json")):
        text = json_text(working.to_dict())
        write_text(out, text + "\n", working.inputs) if out else show(text)
    elif out:
        working.write(out, format)
    elif format in ("html", "markdown"):
        # These are files wherever they go, and UTF-8 whatever the terminal's encoding.
        click.echo(render(working.document(), format).encode(), nl=False)
    else:
        show(render(working.document(), format or "text"))
    tell_written(out)

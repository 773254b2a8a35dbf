from typing import Any

import click

from slopewise.cli import _flags as flags
from slopewise.cli._output import show_result


@click.command("correlate")
@click.argument("data", nargs=-1, required=True)
@click.option("--columns", multiple=True, metavar="A,B", help="By default all the numeric ones.")
@click.option("--report", metavar="FILE.html", help="Write a scatter matrix and a heat map.")
@flags.level
@flags.scheduler
@flags.json
@flags.reading
def command(data: tuple[str, ...], columns: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """How closely columns move together, and whether r can be believed.

    \b
      slopewise correlate example:height-weight
      slopewise correlate survey.csv --columns age,income,rent --report pairs.html
    """
    from slopewise.correlation.correlate import correlate

    result = correlate(data, columns or None, **options)
    show_result(result, as_json, options["report"])

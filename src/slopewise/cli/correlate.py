from typing import Any

import click

from slopewise.cli._shared import (
    json_flag,
    level_flag,
    reading_flags,
    scheduler_flag,
    show,
    show_json,
    tell_written,
)


@click.command("correlate")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--columns", multiple=True, metavar="A,B", help="By default all numeric ones; may be repeated."
)
@click.option("--report", metavar="FILE.html", help="Write a scatter matrix and a heat map.")
@level_flag
@scheduler_flag
@json_flag
@reading_flags
def command(data: tuple[str, ...], columns: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """How closely columns move together, and whether r can be believed.

    \b
      slopewise correlate example:height-weight
      slopewise correlate survey.csv --columns age,income,rent --report pairs.html
    """
    from slopewise.correlation.correlate import correlate

    result = correlate(data, columns or None, **options)
    show_json(result.to_dict()) if as_json else show(str(result))
    tell_written(options["report"])

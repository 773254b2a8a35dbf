from typing import Any

import click

from slopewise.cli import _flags as flags
from slopewise.cli._output import show, show_json_rows, tell_written


@click.command("calibrate")
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("--sample", metavar="COL", help="Average the rows that share a name in this column.")
@click.option("--replicates", default=1, metavar="N", help="Each row is the mean of N readings.")
@click.option("--standards", metavar="FILE", help="Known values and readings, for their recovery.")
@flags.table
@click.option("--report", metavar="FILE.html", help="Write a page with a chart of the curve.")
@flags.saved_level
@flags.json
@flags.reading
def command(model: str, data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Go from measured responses back to x, with intervals.

    \b
      slopewise fit "signal ~ conc" standards.csv --save curve.json
      slopewise calibrate curve.json unknowns.csv --sample vial --standards standards.csv
    """
    from slopewise.api.loading import calibrate

    result = calibrate(model, data, **options)
    if as_json:
        show_json_rows(result.overview(), [result.rows])
    else:
        show(str(result))
    tell_written(options["out"], options["report"])

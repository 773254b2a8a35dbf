from typing import Any

import click

from slopewise.cli._shared import json_flag, reading_flags, show, show_json_rows, tell_written


@click.command("calibrate")
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("--sample", metavar="COL", help="Average the rows that share a name in this column.")
@click.option(
    "--replicates", type=int, default=1, metavar="N", help="Each row is the mean of N readings."
)
@click.option("--standards", metavar="FILE", help="Known values and readings, for their recovery.")
@click.option("--out", metavar="FILE", help="Write .csv, .tsv, .parquet or .xlsx, with the input.")
@click.option("--report", metavar="FILE.html", help="Write a page with a chart of the curve.")
@click.option("--level", type=float, help="Level of the intervals; by default the fit's.")
@json_flag
@reading_flags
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

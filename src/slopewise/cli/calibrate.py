import json
from typing import TYPE_CHECKING, Any

import click

from slopewise.cli._shared import json_flag, reading_flags, show, strict, tell

if TYPE_CHECKING:
    from slopewise.api.calibrate import Calibration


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
    from slopewise.api.calibrate import calibrate

    result = calibrate(model, data, **options)
    if as_json:
        _show_json(result)
    else:
        show(str(result))
    for path in filter(None, [options["out"], options["report"]]):
        tell(f"Wrote {path}.")


def _show_json(result: "Calibration") -> None:
    """The rows go out in pieces, since as Python objects they would fill the memory."""
    click.echo(json.dumps(strict(result.overview()))[:-1] + ', "rows": [', nl=False)
    for index, piece in enumerate(result.rows.iter_slices(1 << 16)):
        click.echo(b"," * bool(index) + piece.write_json().encode()[1:-1], nl=False)
    click.echo("]}")

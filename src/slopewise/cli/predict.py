from typing import Any

import click

from slopewise.cli import _flags as flags
from slopewise.cli._output import show, show_json_rows, tell_written


@click.command("predict")
@click.argument("model")
@click.argument("data", nargs=-1)
@click.option("--at", multiple=True, metavar="X=3,G=A", help="A row to predict; may be repeated.")
@flags.table
@flags.saved_level
@flags.scheduler
@flags.json
@flags.reading
def command(model: str, data: Any, at: Any, out: str | None, as_json: bool, **options: Any) -> None:
    """Predict each row of a table from a saved model, with intervals.

    \b
      slopewise fit "sales ~ spend" example:advertising --save model.json
      slopewise predict model.json --at spend=50
      slopewise predict model.json plans.csv --out forecast.xlsx
    """
    from slopewise.api.loading import predictions
    from slopewise.document.render import render
    from slopewise.report.predictions import predictions_document

    found = predictions(model, data or None, at=at or None, out=out, **options)
    tell_written(out)
    if as_json:
        show_json_rows({}, found)
    elif out is None:
        show(render(predictions_document(found, with_inputs=bool(at))))

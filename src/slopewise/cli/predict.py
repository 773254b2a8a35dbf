from typing import Any

import click

from slopewise.cli._shared import (
    json_flag,
    reading_flags,
    scheduler_flag,
    show,
    show_json_rows,
    tell,
)


@click.command("predict")
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@click.option("--out", metavar="FILE", help="Write .csv, .tsv, .parquet or .xlsx, with the input.")
@click.option("--level", type=float, help="Level of the intervals; by default the fit's.")
@scheduler_flag
@json_flag
@reading_flags
def command(
    model: str, data: tuple[str, ...], out: str | None, as_json: bool, **options: Any
) -> None:
    """Predict each row of a table from a saved model, with intervals.

    \b
      slopewise fit "sales ~ spend" example:advertising --save model.json
      slopewise predict model.json plans.csv --out forecast.xlsx
    """
    from slopewise.api.predict import opened
    from slopewise.document.render import render
    from slopewise.report.predictions import predictions_document
    from slopewise.tables.writing import check_writable

    fitted, inputs = opened(model)
    if out is not None:
        check_writable(out, inputs)
    predictions = fitted.predictions(data, **options)
    if out is not None:
        predictions.write(out, inputs)
        tell(f"Wrote {out}.")
    if as_json:
        show_json_rows({}, predictions)
    elif out is None:
        guide = fitted.prediction_guide(options["level"])
        show(
            render(
                predictions_document(fitted.formula, guide, predictions, predictions.source.rows)
            )
        )

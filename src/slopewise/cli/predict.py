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
    from slopewise.api.predict import load, predict
    from slopewise.present.predictions import predictions_document
    from slopewise.present.render import render
    from slopewise.sources.base import ReadOptions
    from slopewise.sources.opening import open_new_rows

    fitted = load(model)
    # Opened once, since standard input cannot be read twice.
    table = open_new_rows(data, **{name: options.pop(name) for name in ReadOptions.__annotations__})
    if out is not None:
        predict(model, table, out=out, **options)
        tell(f"Wrote {out}.")
        if not as_json:
            return
    predictions = fitted.predictions(table, **options)
    if as_json:
        show_json_rows({}, predictions)
    else:
        guide = fitted.prediction_guide(options["level"])
        show(
            render(
                predictions_document(fitted.formula, guide, predictions, predictions.source.rows)
            )
        )

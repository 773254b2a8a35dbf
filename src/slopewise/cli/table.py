from typing import Any

import click

from slopewise.cli import _flags as flags
from slopewise.cli._output import show_result, tell_written


@click.command("table")
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option("--out", metavar="FILE", help="Write .docx, .xlsx, .tex, .md or .html.")
@click.option(
    "--name", multiple=True, metavar="TEXT", help="A column's heading; one for each model."
)
@click.option("--label", multiple=True, metavar="OLD=NEW", help="Rename a term; may be repeated.")
@click.option("--drop", multiple=True, metavar="TERM", help="Leave a term out; may be repeated.")
@click.option("--intervals", is_flag=True, help="Give intervals in place of standard errors.")
@click.option(
    "--ratios/--no-ratios", default=True, help="Give odds or rate ratios, not their logs."
)
@click.option("--stars/--no-stars", default=True, help="Mark p under 0.05, 0.01 and 0.001.")
@click.option("--digits", type=int, metavar="N", help="Decimals; by default as each error needs.")
@click.option("--title", default="", metavar="TEXT", help="Stands above the table.")
@click.option(
    "--fragment", is_flag=True, help="Write LaTeX or HTML to set inside your own document."
)
@flags.saved_level
@flags.json
def command(models: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Set saved models side by side, as journals want them.

    \b
      slopewise fit "sales ~ spend" example:advertising --save line.json
      slopewise fit "sales ~ log(spend)" example:advertising --save curve.json
      slopewise table line.json curve.json --out models.docx
    """
    from slopewise.api.table import table

    result = table(models, **options)
    if as_json or options["out"] is None:
        show_result(result, as_json)
    tell_written(options["out"])

from typing import Any

import click

from slopewise.cli._shared import (
    json_flag,
    kind_flags,
    level_flag,
    reading_flags,
    scheduler_flag,
    show,
    show_json,
    tell_written,
)
from slopewise.fitting.registry import DEFAULT_METHOD, KINDS


@click.command("fit")
@click.argument("formula")
@click.argument("data", nargs=-1, required=True)
@click.option("--weights", metavar="COL", help="A column of weights, or arithmetic such as 1/x^2.")
@click.option("--order", metavar="COL", help="The column that puts the rows in time order.")
@level_flag
@click.option(
    "--test", multiple=True, metavar="HYPOTHESIS", help='Such as "a = b"; may be repeated.'
)
@click.option("--against", metavar="FORMULA", help="Test against this smaller or larger model.")
@click.option("--full", is_flag=True, help="Print every check, remedy, coefficient and table.")
@click.option("--checks/--no-checks", default=True, help="Check the fit and suggest remedies.")
@click.option("--report", metavar="FILE.html", help="Write a report with charts.")
@click.option("--save", metavar="MODEL.json", help="Save the model, for predict and calibrate.")
@json_flag
@scheduler_flag
@click.option("--method", type=click.Choice([*KINDS]), default=DEFAULT_METHOD)
@kind_flags
@reading_flags
def command(formula: str, data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Fit a formula to a table, and say whether to believe it.

    \b
      slopewise fit "sales ~ spend" example:advertising
      slopewise fit "log(price) ~ area * zone" homes.csv --report homes.html
    """
    from slopewise.api.fit import fit

    result = fit(formula, data, **options)
    show_json(result.to_dict()) if as_json else show(str(result))
    tell_written(options["save"], options["report"])

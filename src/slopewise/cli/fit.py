from typing import Any

import click

from slopewise.cli._shared import (
    json_flag,
    level_flag,
    reading_flags,
    scheduler_flag,
    show,
    show_json,
    tell,
)


@click.command("fit")
@click.argument("formula")
@click.argument("data", nargs=-1, required=True)
@click.option("--weights", metavar="COL", help="A column of weights, or arithmetic such as 1/x^2.")
@click.option("--order", metavar="COL", help="The column that puts the rows in time order.")
@level_flag
@click.option(
    "--se",
    type=click.Choice(["classical", "hc3", "hac"], case_sensitive=False),
    help="Standard errors: hc3 allows uneven spread, hac also dependence in time.",
)
@click.option("--lags", type=int, metavar="N", help="How far the dependence of --se hac reaches.")
@click.option("--cluster", metavar="COL", help="Errors may be related within this column's groups.")
@click.option("--checks/--no-checks", default=True, help="Check the fit and suggest remedies.")
@click.option("--report", metavar="FILE.html", help="Write a report with charts.")
@click.option("--save", metavar="MODEL.json", help="Save the model, for predict and calibrate.")
@json_flag
@scheduler_flag
@click.option(
    "--method", type=click.Choice(["least-squares", "descent", "knn"]), default="least-squares"
)
@click.option("--k", type=int, metavar="N", help="knn: neighbours; by default by leave-one-out.")
@click.option("--max-k", type=int, metavar="N", help="knn: the largest k to try; by default 50.")
@click.option(
    "--averaging",
    type=click.Choice(["uniform", "distance"]),
    help="knn: count neighbours equally, as by default, or by 1/distance.",
)
@click.option("--rate", type=float, metavar="R", help="descent: the step size; by default chosen.")
@click.option("--batch-size", type=int, metavar="N", help="descent: rows a step; by default all.")
@click.option("--max-steps", type=int, metavar="N", help="descent: stop after this many steps.")
@click.option("--start", metavar="B0,B1", help="descent: where to start; by default at zero.")
@click.option(
    "--scale/--no-scale", default=None, help="descent: standardise the columns, as by default."
)
@click.option("--seed", type=int, metavar="N", help="descent: seeds the shuffling of batches.")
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
    for path in filter(None, [options["save"], options["report"]]):
        tell(f"Wrote {path}.")

from typing import Any

import click

from slopewise.cli import _flags as flags
from slopewise.cli._working import deliver, working_flags

_METHODS = ("least-squares", "descent", "knn")
_AVERAGING = click.Choice(["uniform", "distance"])


@click.command("steps")
@click.argument("formula")
@click.argument("data", nargs=-1, required=True)
@click.option("--method", type=click.Choice(_METHODS), default=_METHODS[0], show_default=True)
@click.option("--line", metavar="B0,B1", help="Score your own line beside the best.")
@click.option("--level", type=float, help="Level of the intervals.  [default: 0.95]")
@click.option("--start", metavar="B0,B1", help="Descent: where to start.  [default: zeros]")
@click.option("--rate", metavar="RATE", help="Descent: by default a round, stable one.")
@click.option("--updates", type=int, metavar="N", help="Descent: how many.  [default: 10]")
@click.option("--k", type=int, metavar="N", help="k-NN: how many neighbours.  [default: 3]")
@click.option("--at", metavar="POINT", help="k-NN: where to predict, as 3.5 or x=3.5,zone=B.")
@click.option("--averaging", type=_AVERAGING, help="k-NN: equally, or by 1/distance.")
@working_flags
@flags.reading
def command(format: str | None, out: str | None, as_json: bool, **options: Any) -> None:
    """Work a regression step by step, in exact fractions.

    \b
      slopewise steps "birthweight ~ estriol" example:estriol
      slopewise steps "weight ~ height" example:height-weight --line -331.2,7.1
      slopewise steps "sales ~ spend" example:advertising --method knn --at 50
    """
    # Help should not wait for the table reader to load.
    from slopewise.teaching.steps.steps import steps

    deliver(steps(**options), format, out, as_json)

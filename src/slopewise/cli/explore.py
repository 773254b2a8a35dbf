from typing import Any

import click

from slopewise.cli import _flags as flags
from slopewise.cli._output import tell


@click.command("explore")
@click.argument("formula", required=False)
@click.argument("data", nargs=-1)
@click.option("--out", metavar="FILE.html", required=True, help="Where to write the page.")
@click.option("--seed", default=0, metavar="N", help="Chooses the sample of over 500 rows.")
@flags.reading
def command(formula: str | None, data: tuple[str, ...], out: str, **options: Any) -> None:
    """Write an offline page on which to play with a fit.

    Drag a line, run gradient descent, trade bias for variance, read residual plots and turn a
    plane. For a response of classes, move the decision boundaries of logistic regression and
    nearest neighbours. With no formula and no table, the page shows the classroom examples.

    \b
      slopewise explore --out explorer.html
      slopewise explore "price ~ area + age" flats.csv --out flats.html
      slopewise explore "sold ~ price + area" flats.csv --out sold.html
    """
    from slopewise.teaching.explorer.explore import explore

    explorer = explore(formula, list(data) or None, out, **options)
    for note in explorer.notes:
        tell(f"Note: {note}")
    tell(f"Wrote {out}. Open it in a browser.")

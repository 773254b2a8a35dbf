from typing import Any

import click

from slopewise.cli import _flags as flags
from slopewise.cli._working import deliver, working_flags
from slopewise.teaching.bayes.bayes import bayes


@click.command("bayes")
@click.argument("data", nargs=-1)
@click.option("--prior", metavar="P", help="P(A), such as 1/40, 0.025 or 2.5%.")
@click.option("--likelihood", metavar="P", help="P(B | A).")
@click.option("--joint", metavar="P", help="P(A and B), in place of --likelihood.")
@click.option("--evidence", metavar="P", help="P(B).")
@click.option("--false-alarm", metavar="P", help="P(B | not A), in place of --evidence.")
@click.option("--event", metavar="NAME", help="A's name; with a table, COLUMN=VALUE.")
@click.option("--given", metavar="NAME", help="B's name; with a table, COLUMN=VALUE.")
@click.option("--unit", metavar="WORD", help="What is counted, such as emails.")
@working_flags
@flags.reading
def command(
    data: tuple[str, ...], format: str | None, out: str | None, as_json: bool, **options: Any
) -> None:
    """Work out P(A | B) by Bayes' rule, in fractions and in counts.

    \b
      slopewise bayes --prior 1/40 --likelihood 1/2 --evidence 1/10
      slopewise bayes patients.csv --event flu=yes --given headache=yes
    """
    deliver(bayes(list(data) or None, **options), format, out, as_json)

import click

from slopewise.cli._working import deliver, working_flags
from slopewise.teaching.matrix.matrix import matrix
from slopewise.teaching.matrix.problems import OPERANDS


# An operand such as "-13; 9" would otherwise be taken for an option.
@click.command("matrix", context_settings={"ignore_unknown_options": True})
@click.argument("operation", type=click.Choice([*OPERANDS]))
@click.argument("operands", nargs=-1, metavar="A [B]")
@working_flags
def command(
    operation: str, operands: tuple[str, ...], format: str | None, out: str | None, as_json: bool
) -> None:
    """Work a matrix problem in fractions, step by step.

    Spaces separate entries and semicolons separate rows. For `independent`, each row is a vector.

    \b
      slopewise matrix solve "4 -5; -2 3" "-13; 9"
      slopewise matrix independent "1 2 3; 4 1 5; 2 -3 -1"
    """
    for operand in operands:
        if operand.startswith("--"):
            raise click.NoSuchOption(operand)
    deliver(matrix(operation, *operands), format, out, as_json)

import click

from slopewise.cli._shared import show


@click.command("demo")
def command() -> None:
    """Fit a bundled table, and write its report."""
    from slopewise.api.demo import demo

    show(str(demo()))

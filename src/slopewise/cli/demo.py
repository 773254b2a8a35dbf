import click

from slopewise.cli._output import show, tell


@click.command("demo")
@click.option("--report", metavar="FILE.html", default="slopewise-demo.html", show_default=True)
def command(report: str) -> None:
    """Fit a bundled table, and write its report."""
    from slopewise.api.fit import demo

    result = demo(report)
    show(str(result))
    tell("")
    tell(f"Wrote {report}: open it in a browser.")
    tell(f"For a table of your own, change this command: {result._request.command()}")

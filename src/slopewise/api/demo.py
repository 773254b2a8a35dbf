"""A first fit, on a table that ships in the package."""

from slopewise.api.fit import fit
from slopewise.api.result import Fit
from slopewise.files import PathLike


def demo(report: PathLike | None = "slopewise-demo.html") -> Fit:
    """Fit sales to advertising spend, and write its page to `report` unless that is None."""
    return fit("sales ~ spend", "example:advertising", report=report)

"""A first fit, on a table that ships in the package."""

from slopewise.api.fit import fit
from slopewise.api.linear import Fit


def demo() -> Fit:
    return fit("sales ~ spend", "example:advertising")

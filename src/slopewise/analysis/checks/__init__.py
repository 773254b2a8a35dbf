"""Whether a fit can be believed: a file for each question."""

from slopewise.analysis.checks.finding import FITTED, Finding
from slopewise.analysis.checks.verdict import Checks, check_fit

__all__ = ["FITTED", "Checks", "Finding", "check_fit"]

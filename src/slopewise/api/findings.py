"""What the checks of a fit found."""

from collections.abc import Iterator
from typing import Any

from slopewise.analysis.checks import Checks, Finding
from slopewise.api.shown import Shown
from slopewise.present.document import Document, Heading
from slopewise.present.findings import classical_blocks, findings_blocks


class Findings(Shown):
    """One finding for each check, by position or by name, as in `findings["variance"]`."""

    def __init__(self, checks: Checks) -> None:
        self._checks = checks
        self.problems = checks.problems

    def __len__(self) -> int:
        return len(self._checks.findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._checks.findings)

    def __getitem__(self, key: int | str) -> Finding:
        return self._checks[key] if isinstance(key, str) else self._checks.findings[key]

    @property
    def classical(self) -> dict[str, Any]:
        """Durbin-Watson, Breusch-Pagan, Shapiro-Wilk, RESET, lack of fit and the VIFs."""
        return self._checks.classical.to_dict()

    def document(self) -> Document:
        classical = [Heading("The classical figures"), *classical_blocks(self._checks)]
        return Document("", [*findings_blocks(self._checks), *classical])

    def to_dict(self) -> dict[str, Any]:
        return self._checks.to_dict()

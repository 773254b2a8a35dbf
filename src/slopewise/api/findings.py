"""The results of `fit.check()` and `fit.remedies()`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from slopewise.checks.verdict import Checks
from slopewise.checks.words import findings_blocks
from slopewise.document.blocks import Block, Document, Heading, Paragraph
from slopewise.document.request import Request
from slopewise.document.shown import Shown
from slopewise.fitting.finding import Check, Finding
from slopewise.remedies.advice import Remedies
from slopewise.remedies.remedy import Remedy
from slopewise.remedies.words import remedies_blocks


class Findings(Shown, Sequence[Finding]):
    """One finding for each check, by position or by name, as in `findings["variance"]`."""

    def __init__(self, checks: Checks) -> None:
        self._checks = checks
        self.problems = checks.problems

    @cached_property
    def _own(self) -> tuple[dict[str, Any], list[Block]]:
        return self._checks.model.own_checks()

    def __len__(self) -> int:
        return len(self._checks.findings)

    def __getitem__(self, key: int | Check) -> Finding:  # type: ignore[override]
        return self._checks[key] if isinstance(key, str) else self._checks.findings[key]

    @property
    def classical(self) -> dict[str, Any]:
        """Durbin-Watson, Breusch-Pagan, Shapiro-Wilk, RESET, lack of fit and the VIFs."""
        return self._own[0]

    def document(self) -> Document:
        classical = [Heading("The classical figures"), *self._own[1]] if self._own[1] else []
        return Document("", [*findings_blocks(self._checks), *classical])

    def to_dict(self) -> dict[str, Any]:
        """As in the fit's JSON."""
        return {"findings": [finding.to_dict() for finding in self], "classical": self.classical}


class Advice(Shown, Sequence[Remedy]):
    """Remedies, best first, each with the `formula` and `options` to pass to `fit`."""

    def __init__(self, remedies: Remedies, request: Request) -> None:
        self._remedies, self._request = remedies, request
        self.advice, self.box_cox = remedies.advice, remedies.box_cox

    def __len__(self) -> int:
        return len(self._remedies.best)

    def __getitem__(self, place: int) -> Remedy:  # type: ignore[override]
        return self._remedies.best[place]

    def document(self) -> Document:
        blocks = remedies_blocks(self._remedies, self._request)
        return Document("", blocks or [Paragraph("No check found a problem to mend.")])

    def to_dict(self) -> dict[str, Any]:
        """As in the fit's JSON."""
        return self._remedies.to_dict()

"""Whether a fit can be believed, and what would mend it. Each part is computed when wanted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from slopewise.checks.finding import Check, Finding
from slopewise.checks.sensitivity import Survival, may_change, survival
from slopewise.checks.sensitivity_words import survival_line
from slopewise.checks.verdict import Checks, check_fit
from slopewise.checks.words import classical_blocks, findings_blocks, remedies_blocks
from slopewise.document.blocks import Block, Document, Heading, Paragraph
from slopewise.document.request import Request
from slopewise.document.shown import Shown
from slopewise.errors import InputError
from slopewise.models.linear.model import LinearModel
from slopewise.remedies.advice import Remedies, find_remedies
from slopewise.remedies.remedy import Remedy

Result = TypeVar("Result")

SURVIVED: tuple[type[Exception], ...] = (Exception,)
_CHECKS, _REMEDIES = "The checks", "The search for remedies"
_SURVIVAL = "Testing whether the conclusion survives"


@dataclass(frozen=True, eq=False)
class Diagnosis:
    model: LinearModel
    request: Request
    failures: dict[str, str] = field(default_factory=dict)

    @cached_property
    def checks(self) -> Checks:
        return check_fit(self.model)

    @cached_property
    def remedies(self) -> Remedies:
        return find_remedies(self.model, self.checks)

    @cached_property
    def survival(self) -> Survival | None:
        return survival(self.model, self.checks)

    @property
    def _survival_if_in_doubt(self) -> Survival | None:
        return self.survival if may_change(self.model, self.checks) else None

    def attempt(self, what: str, work: Callable[[], Result]) -> Result | None:
        """None if the work fails, which must not cost the user the fit. `failures` says why."""
        try:
            return work()
        except SURVIVED as error:
            self.model.frame.source.check_unchanged()
            cause = (
                str(error) if isinstance(error, InputError) else f"a fault in slopewise, {error!r}"
            )
            self.failures.setdefault(what, f"{what} failed ({cause.rstrip('.')}). The fit stands.")
            return None

    def blocks(self) -> list[Block]:
        blocks = self.attempt(_CHECKS, lambda: findings_blocks(self.checks)) or []
        if blocks:
            if line := self.attempt(_SURVIVAL, lambda: survival_line(self._survival_if_in_doubt)):
                blocks += [Heading("Does the conclusion survive?"), Paragraph(line)]
            mends = self.attempt(_REMEDIES, lambda: remedies_blocks(self.remedies, self.request))
            blocks += mends or []
        return [*blocks, *map(Paragraph, self.failures.values())]

    def report(self) -> Document:
        from slopewise.report.page import report_document

        page = partial(report_document, self.model)
        rest = self.request, self.model.frame.source.notes
        document = None
        if checks := self.attempt(_CHECKS, lambda: self.checks):
            remedies = self.attempt(_REMEDIES, lambda: self.remedies)
            survives = self.attempt(_SURVIVAL, lambda: self.survival)
            document = self.attempt(
                "Showing the checks", partial(page, checks, remedies, survives, *rest)
            )
        document = document or page(None, None, None, *rest)
        return replace(document, blocks=[*map(Paragraph, self.failures.values()), *document.blocks])

    def to_dict(self) -> dict[str, Any]:
        found = self.attempt(_CHECKS, lambda: self.checks.to_dict()) or {}
        if found:
            survives = self.attempt(_SURVIVAL, lambda: self._survival_if_in_doubt)
            found |= self.attempt(_REMEDIES, lambda: self.remedies.to_dict()) or {}
            found["survival"] = survives and survives.to_dict()
        return {**found, "failures": list(self.failures.values())}


class Findings(Shown):
    """One finding for each check, by position or by name, as in `findings["variance"]`."""

    def __init__(self, checks: Checks) -> None:
        self._checks = checks
        self.problems = checks.problems

    def __len__(self) -> int:
        return len(self._checks.findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._checks.findings)

    def __getitem__(self, key: int | Check) -> Finding:
        return self._checks[key] if isinstance(key, str) else self._checks.findings[key]

    @property
    def classical(self) -> dict[str, Any]:
        """Durbin-Watson, Breusch-Pagan, Shapiro-Wilk, RESET, lack of fit and the VIFs."""
        return self._checks.classical.to_dict()

    def document(self) -> Document:
        classical = classical_blocks(self._checks)
        return Document(
            "", [*findings_blocks(self._checks), Heading("The classical figures"), *classical]
        )

    def to_dict(self) -> dict[str, Any]:
        return self._checks.to_dict()


class Advice(Shown):
    """Remedies, best first, each with the `formula` and `options` to pass to `fit`."""

    def __init__(self, remedies: Remedies, request: Request) -> None:
        self._remedies, self._request = remedies, request
        self.advice, self.box_cox = remedies.advice, remedies.box_cox

    def __len__(self) -> int:
        return len(self._remedies)

    def __iter__(self) -> Iterator[Remedy]:
        return iter(self._remedies)

    def __getitem__(self, place: int) -> Remedy:
        return self._remedies[place]

    def document(self) -> Document:
        blocks = remedies_blocks(self._remedies, self._request)
        return Document("", blocks or [Paragraph("No check found a problem to mend.")])

    def to_dict(self) -> dict[str, Any]:
        return self._remedies.to_dict()

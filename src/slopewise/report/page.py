"""The report on a linear model: the conclusion first, then the evidence for it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile

from slopewise.checks.sensitivity import Survival
from slopewise.checks.sensitivity_words import survival_blocks
from slopewise.checks.verdict import Checks
from slopewise.document.blocks import Block, Document, Heading, Paragraph, Table
from slopewise.document.charts.frame import framed_chart
from slopewise.document.request import Request
from slopewise.models.linear.coverage import coverage
from slopewise.models.linear.coverage_words import coverage_blocks
from slopewise.models.linear.model import LinearModel
from slopewise.remedies.advice import Remedies
from slopewise.report.abridging import abridged
from slopewise.report.charts.coefficients import coefficients_figure, slopes
from slopewise.report.picture.overview import survey_of
from slopewise.report.sections.checks import checks_section
from slopewise.report.sections.conclusion import conclusion_section
from slopewise.report.sections.data import data_section
from slopewise.report.sections.gallery import gallery_of
from slopewise.report.sections.record import record_sections
from slopewise.report.sections.remedies import remedies_section
from slopewise.report.summary import summary_blocks


def report_document(
    model: LinearModel,
    checks: Checks | None,
    remedies: Remedies | None,
    survival: Survival | None,
    request: Request,
    notes: Sequence[str] = (),
) -> Document:
    """`notes` are what the reader of the table assumed."""
    gallery = gallery_of(survey_of(model), checks)
    blocks = [
        *conclusion_section(gallery.survey, checks, remedies, survival, request),
        *data_section(gallery),
        *_coefficients_section(model),
        *checks_section(gallery, checks),
    ]
    if checks is not None:
        blocks += [] if remedies is None else remedies_section(gallery, checks, remedies, request)
        blocks += _headed("Does the conclusion survive?", survival_blocks(survival))
        audit = coverage_blocks(coverage(model, checks))
        blocks += _headed("Do the prediction intervals hold?", audit)
    blocks += record_sections(model, request, notes)
    return abridged(Document(model.design.formula.text, blocks))


def _headed(title: str, blocks: list[Block]) -> list[Block]:
    return [Heading(title), *blocks] if blocks else []


def _coefficients_section(model: LinearModel) -> list[Block]:
    """The summary from its equation on, with a chart after the table of terms."""
    summary = dropwhile(lambda block: isinstance(block, Paragraph), summary_blocks(model))
    blocks = [replace(b, level=3) if isinstance(b, Heading) else b for b in summary]
    if len(slopes(model)) > 1:
        table = next(place for place, block in enumerate(blocks) if isinstance(block, Table))
        blocks.insert(table + 1, framed_chart(*coefficients_figure(model)))
    return [Heading("Coefficients"), *blocks]

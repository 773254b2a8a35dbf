"""The checks and their remedies, as a person reads them."""

from collections.abc import Sequence

from slopewise.checks.finding import DEFECTS, Check, Finding
from slopewise.checks.verdict import Checks
from slopewise.document.blocks import Block, Code, Heading, Paragraph, Table, Verdict
from slopewise.document.request import Request
from slopewise.figures import UNDEFINED, figure, listed, p_figure, percent
from slopewise.models.linear.classical import Classic
from slopewise.remedies.advice import Remedies
from slopewise.remedies.remedy import Remedy
from slopewise.remedies.scales import BoxCox

TITLES = {
    "linearity": "Linearity",
    "variance": "Constant variance",
    "normality": "Normality",
    "independence": "Independence",
    "influence": "Influence",
    "collinearity": "Collinearity",
}
MOST_FACTORS = 20  # of variance inflation, in a table


def finding_block(finding: Finding) -> Verdict:
    return Verdict(finding.status, TITLES[finding.check], finding.message)


def findings_blocks(checks: Checks) -> list[Block]:
    blocks: list[Block] = [Heading("Checks"), *map(finding_block, checks.findings)]
    return blocks + [Paragraph(sentence) for sentence in [scope_sentence(checks)] if sentence]


def scope_sentence(checks: Checks) -> str:
    """Which rows the checks of the residuals used, unless it was all of them."""
    tested = [f for f in checks.findings[:4] if f.statistic is not None]
    if not tested:
        return ""
    names, aside = listed([finding.check for finding in tested]), checks.aside.rows
    without = f" without {'rows' if aside[1:] else 'row'} {listed(aside)}" if aside else ""
    if tested[0].sampled:
        return (
            f"The checks of {names} used a random sample of {tested[0].rows_used:,} rows{without}. "
            f"Influence is exact over all {checks.model.solution.rows:,}."
        )
    return f"The checks of {names} were made{without}." if aside else ""


def classical_blocks(checks: Checks) -> list[Block]:
    classical = checks.classical
    tests = {
        "Durbin-Watson": classical.durbin_watson,
        "Breusch-Pagan": classical.breusch_pagan,
        "Shapiro-Wilk": classical.shapiro_wilk,
        "RESET": classical.reset,
        "Lack of fit": classical.lack_of_fit,
    }
    caption = "These tests weigh only chance, not size, and one defect can trip several."
    rows = [[name, *_cells(test)] for name, test in tests.items()]
    width = 5 if any(test.note for test in tests.values()) else 4
    header = ["Test", "Statistic", "df", "p", "Note"][:width]
    blocks: list[Block] = [Table(header, [row[:width] for row in rows], "lrrrl"[:width], caption)]
    if classical.vif:
        shown = sorted(classical.vif, key=lambda i: -i.per_df)[:MOST_FACTORS]
        factors = [[i.term, f"{i.df:,}", figure(i.vif), figure(i.per_df)] for i in shown]
        caption = "Variance inflation factors, generalised for terms of several columns."
        if len(shown) < len(classical.vif):
            caption += f" These are the largest {len(shown)} of {len(classical.vif):,}."
        blocks.append(Table(["Term", "df", "VIF", "VIF^(1/df)"], factors, caption=caption))
    return blocks


def _cells(test: Classic) -> list[str]:
    if test.statistic is None:
        return [UNDEFINED, "", "", test.note]
    p = "" if test.p_value is None else p_figure(test.p_value)
    return [figure(test.statistic), " and ".join(f"{df:,}" for df in test.df), p, test.note]


def remedies_blocks(remedies: Remedies, request: Request) -> list[Block]:
    """Empty if no check failed."""
    blocks: list[Block] = []
    for number, remedy in enumerate(remedies.best, 1):
        label = f"{number}. " if len(remedies.best) > 1 else ""
        blocks += [
            Paragraph(label + remedy_sentence(remedy)),
            Code(request.command(remedy.formula, **remedy.options)),
        ]
    notes = [*remedies.advice, ranking_sentence(remedies), box_cox_sentence(remedies.box_cox)]
    blocks += map(Paragraph, filter(None, notes))
    return [Heading("What would help"), *blocks] if blocks else []


def remedy_sentence(remedy: Remedy) -> str:
    def names(checks: Sequence[Check]) -> str:
        return listed([DEFECTS[check] for check in checks])

    parts = []
    if not remedy.changes_model:
        parts.append("keeps the model")
    elif remedy.mends:
        parts.append(f"mends {names(remedy.mends)}")
    elif not remedy.allows_for:
        parts.append("fits better, but mends nothing outright")
    if remedy.allows_for:
        parts.append(f"makes the standard errors allow for {names(remedy.allows_for)}")
    text = f"This {', and '.join(parts)}."
    if remedy.leaves:
        text += f" The checks then flag {names(remedy.leaves)}."
    return f"{text} Gain {figure(remedy.gain, 2)}." if remedy.changes_model else text


def ranking_sentence(remedies: Remedies) -> str:
    if not any(remedy.changes_model for remedy in remedies.best):
        return ""
    rows = f", on a sample of {remedies.rows_scored:,} rows" if remedies.sampled else ""
    return (
        f"Gain is the rise in log-likelihood per held-out row, in the response's own units{rows}; "
        f"0.1 is like intervals 10% narrower. Of {remedies.tried} models tried, the simpler "
        "comes first where gains are within noise."
    )


def box_cox_sentence(profile: BoxCox | None) -> str:
    if profile is None:
        return ""
    apart = min(abs(profile.best - (end or 9.0)) for end in (profile.low, profile.high))
    places = 2 if apart > 0.01 else 3
    best, low, high = (
        beyond if power is None else f"{power:z.{places}f}"
        for power, beyond in [
            (profile.best, ""),
            (profile.low, "under -2"),
            (profile.high, "over 2"),
        ]
    )
    return (
        f"With the predictors as they are, Box-Cox favours the response to the power {best} "
        f"({percent(profile.level, 6)} interval {low} to {high}; 0 is the log, 1 no change)."
    )

"""The checks and their remedies, as a person reads them."""

from slopewise.analysis.checks import Checks, Finding
from slopewise.analysis.checks.classical import Classic
from slopewise.figures import UNDEFINED, figure, listed, p_figure
from slopewise.present.document import Block, Heading, Paragraph, Table, Verdict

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
    names, aside = listed([finding.check for finding in tested]), checks.set_aside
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
    blocks: list[Block] = [Table(["Test", "Statistic", "df", "p", "Note"], rows, "lrrrl", caption)]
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

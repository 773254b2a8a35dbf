"""The classical tests of a least-squares fit, as tables."""

from slopewise.document.blocks import Block, Table
from slopewise.figures import UNDEFINED, figure, p_figure
from slopewise.fitting.finding import Classic
from slopewise.models.linear.classical import Classical

MOST_FACTORS = 20  # of variance inflation, in a table


def classical_blocks(classical: Classical) -> list[Block]:
    names = "Durbin-Watson", "Breusch-Pagan", "Shapiro-Wilk", "RESET", "Lack of fit"
    tests: dict[str, Classic] = dict(zip(names, vars(classical).values(), strict=False))
    caption = "These tests weigh only chance, not size, and one defect can trip several."
    rows = [[name, *_cells(test)] for name, test in tests.items()]
    table = Table(["Test", "Statistic", "df", "p", "Note"], rows, "lrrrl", caption)
    blocks: list[Block] = [table.without([] if any(t.note for t in tests.values()) else [4])]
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

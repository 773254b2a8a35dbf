"""The audit of the prediction intervals, for the report."""

from collections.abc import Sequence
from itertools import pairwise

from slopewise.document.blocks import Block, Chart, Heading, Paragraph, Table
from slopewise.figures import counted, digits_to_tell_apart, figure, listed, percent
from slopewise.models.linear.coverage import Coverage, Group, Share

FEWEST_TO_JUDGE = 200  # rows; with fewer, a band's share is mostly chance


def coverage_blocks(coverage: Coverage | None) -> list[Block]:
    if coverage is None:
        return []
    bands = _band_names(coverage.by_fitted)
    blocks: list[Block] = [Paragraph(_conclusion(coverage, bands))]
    if len(bands) > 1:
        if coverage.overall.rows >= FEWEST_TO_JUDGE:
            blocks.append(_chart(coverage, bands))
        blocks.append(_table(f"Fitted {coverage.response}", bands, coverage.by_fitted))
    for label, groups in coverage.by_factor.items():
        hidden = coverage.levels_hidden[label]
        caption = f"The levels furthest off; {hidden:,} more are not shown." if hidden else ""
        blocks.append(_table(label, [group.level or "" for group in groups], groups, caption))
    return [Heading("Do the prediction intervals hold?"), *blocks, Paragraph(_method(coverage))]


def _band_names(bands: Sequence[Group]) -> list[str]:
    starts = [band.fitted[0] for band in bands]
    digits = min(9, max((digits_to_tell_apart(*pair) for pair in pairwise(starts)), default=3))
    return [" to ".join(dict.fromkeys(figure(end, digits) for end in g.fitted)) for g in bands]


def _percent(share: Share) -> str:
    return f"{100 * share.covered:.1f}%"


def _places(coverage: Coverage, bands: Sequence[str]) -> list[tuple[str, Group]]:
    places = [f"where the fitted {coverage.response} is {name}" for name in bands]
    return [*zip(places, coverage.by_fitted, strict=True)] + [
        (f"where {label} is {group.level}", group)
        for label, groups in coverage.by_factor.items()
        for group in groups
    ]


def _how_it_holds(overall: Share, shares: Sequence[tuple[str, Share]], level: float) -> str:
    text = f"holds {_percent(overall)} of held-out rows"
    off = sorted((pair for pair in shares if pair[1].off), key=lambda pair: pair[1].covered)
    if not off:
        if overall.off:
            return f"{text}, which is not the {percent(level, 6)} that it claims."
        return f"{text}, and no group departs clearly from {percent(level, 6)}."
    parts = [f"only {_percent(s)} {place}" for place, s in off[:1] if s.covered < level]
    parts += [
        f"{_percent(s)} {place}, more than needed" for place, s in off[-1:] if s.covered > level
    ]
    return f"{text}, but {', and '.join(parts)}."


def _conclusion(coverage: Coverage, bands: Sequence[str]) -> str:
    places, level, overall = _places(coverage, bands), coverage.level, coverage.overall
    classical = [(place, group.classical) for place, group in places]
    text = f"The classical {percent(level, 6)} interval "
    text += _how_it_holds(overall.classical, classical, level)
    if overall.spread is not None:
        following = [(place, group.spread) for place, group in places if group.spread]
        text += (
            " Since the variance check failed, predict leads with spread_low to spread_high, an "
            "interval that follows the spread. It "
        )
        text += _how_it_holds(overall.spread, following, level)
    if overall.rows < FEWEST_TO_JUDGE:
        text += f" With {overall.rows} rows, only a large departure would show."
    return text


def _table(title: str, names: Sequence[str], groups: Sequence[Group], caption: str = "") -> Table:
    def cells(group: Group) -> list[str]:
        shares = filter(None, [group.classical, group.spread])
        marked = (("◆ " if share.off else "") + _percent(share) for share in shares)
        return [f"{group.rows:,}", *marked]

    header = [title, "Rows", "Classical", *(["Following the spread"] if groups[0].spread else [])]
    rows = [[name, *cells(group)] for name, group in zip(names, groups, strict=True)]
    return Table(header, rows, caption=caption)


def _method(coverage: Coverage) -> str:
    text = "Each row is tried against the interval from a fit to all the other rows"
    if coverage.overall.spread is not None:
        text += ", with the spread learned from a part of the table that lacks the row"
    text += f". ◆ marks a share that is further from {percent(coverage.level, 6)} than chance "
    text += "explains, and far enough to matter."
    if coverage.sampled:
        text += f" The audit uses a random {coverage.overall.rows:,} of {coverage.rows:,} rows."
    elif untried := coverage.rows - coverage.overall.rows:
        text += f" The other rows cannot predict {counted(untried, 'row')} of leverage 1."
    if coverage.dependent:
        text += (
            " A held-out row still has its neighbours in the fit, so for a new cluster or a later "
            "period the intervals may hold less often."
        )
    if coverage.factors_hidden:
        text += f" Not shown, being nearer the mark: {listed(coverage.factors_hidden)}."
    return text


def _chart(coverage: Coverage, bands: Sequence[str]) -> Chart:
    from matplotlib.ticker import PercentFormatter

    from slopewise.document.charts.canvas import BLUE, GREY, VERMILION, chart, drawing, label

    series = {
        "Classical": ([group.classical for group in coverage.by_fitted], VERMILION, "s"),
        "Following the spread": ([g.spread for g in coverage.by_fitted if g.spread], BLUE, "o"),
    }
    claimed, told = percent(coverage.level, 6), []
    with drawing((6.2, 2.9)) as picture:
        axes = picture.subplots()
        axes.axhline(coverage.level, color=GREY, linestyle="--", label=f"Claimed, {claimed}")
        lowest = coverage.level - 0.1
        for name, (shares, colour, marker) in series.items():
            if shares:
                covered = [share.covered for share in shares]
                axes.plot(covered, color=colour, marker=marker, label=name, clip_on=False)
                lowest = min(lowest, min(covered) - 0.03)
                told.append(f"{name}: {percent(min(covered))} to {percent(max(covered))}.")
        axes.set_xticks(range(len(bands)), [name.replace(" to ", "\nto ") for name in bands])
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.yaxis.get_major_locator().set_params(steps=[1, 2, 5, 10])  # type: ignore[call-arg]
        axes.set_xlabel(f"Fitted {label(coverage.response)}")
        axes.set(ylabel="Rows inside", ylim=(max(0, lowest), 1.005))
        picture.legend(loc="outside upper center", ncols=3)
    return chart(picture, f"The share of held-out rows inside each interval. {' '.join(told)}")

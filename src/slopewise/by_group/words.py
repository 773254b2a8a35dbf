"""The fits of the groups as a person reads them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from slopewise.by_group.models import MOST_CHECKED, GroupModels
from slopewise.checks.words import defects
from slopewise.document.blocks import Block, Bullets, Heading, Paragraph, Table
from slopewise.errors import in_shell, quoted, spoken
from slopewise.figures import (
    UNDEFINED,
    counted,
    figure,
    listed,
    p_figure,
    percent,
    prose,
    shortened,
)
from slopewise.fitting.kind import ParametricKind
from slopewise.fitting.model import Model
from slopewise.fitting.parametric import parametric_part
from slopewise.fitting.words import left_out_sentences
from slopewise.formula.preparation import Preparation
from slopewise.inference.words import with_interval
from slopewise.options import several
from slopewise.report.diagnosis import Diagnosis

MOST_ROWS, MOST_ROWS_OF_A_PAGE = 60, 2_000  # of a table
MOST_REASONS = 8
_QUANTILES = {"5%": 0.05, "25%": 0.25, "Median": 0.5, "75%": 0.75, "95%": 0.95}
_MEASURES = {"r_squared": "R²", "deviance": "Deviance", "sigma": "Residual SD"}  # the first it has
_LONGEST_NAME = 30


def verdict(model: Model, diagnosis: Diagnosis | None) -> str | None:
    """In a few words; None if nothing was checked."""
    own = [each.title.lower() for each in model.verdict() if each.status == "problem"]
    if diagnosis is None:
        return f"problem: {listed(own)}" if own else None
    if (checks := diagnosis.checks) is None:
        return "the checks could not be made"
    if problems := [*own, *(name.removeprefix("the ") for name in defects(checks))]:
        return f"problem: {listed(problems, 3)}"
    statuses = [finding.status for finding in checks.findings]
    if "ok" not in statuses:
        return "no check could tell"
    if doubts := statuses.count("unclear") + statuses.count("skipped"):
        return f"no problem found; {counted(doubts, 'check')} could not tell"
    return "no problem found"


def opening(models: GroupModels) -> list[Block]:
    first, count, n = models.first, len(models.groups), int(models.n.sum())
    titles = [*dict.fromkeys(model.kind.title for model in [first, *models.single.values()])]
    which = f"{len(models.fitted):,} of the" if models.failures else "each of the"
    text = f"{listed(titles, word='or')} in {which} {count:,} groups of {models.by}"
    text += f", on {counted(n, 'row')} in all"
    text += f", weighted by {first.design.weights_label}." if first.design.weights else "."
    parts = [*filter(None, map(parametric_part, models.single.values()))]
    robust = [part.kind for part in parts if part.sandwich and part.kind.errors != "classical"]
    errors = _errors_sentence(robust[0]) if robust else ""
    lost = left_out_sentences(models.left_out, {}, n + models.unfitted, named=3)
    return [Paragraph(prose(text, errors, *lost, _preparation_sentence(first.design.preparation)))]


def _preparation_sentence(own: Preparation | None) -> str:
    if own is None:
        return ""
    done = [
        "gaps were filled" if own.fills else "",
        "rare levels were pooled" if own.pool_rare else "",
    ]
    return f"Any {listed([*filter(None, done)])} from each group's own rows."


def _errors_sentence(kind: ParametricKind) -> str:
    """A fit's own words count its clusters or lags, which differ from group to group."""
    clusters = f", clustered by {listed(several(kind.cluster))}" if kind.cluster else ""
    return f"Standard errors are {kind.errors.upper()}{clusters}."


def scale_sentence(models: GroupModels) -> str:
    ratios = {part.ratio_name for part in map(parametric_part, models.single.values()) if part}
    name = max(ratios, default="")
    return f"But for an intercept, each estimate is the log of the {name}." if name else ""


def verdict_blocks(
    models: GroupModels, verdicts: Mapping[int, str | None], most: int
) -> list[Block]:
    """A row for each group or, if they are too many, for each verdict."""
    if not models.are_few:
        how = "fit it alone with --where" if in_shell() else "index the group"
        text = f"Past {MOST_CHECKED} groups the fits are not checked. To check one, {how}."
        return [Paragraph(text)]
    if len(verdicts) > most:
        said = _by_text(models, ((code, text) for code, text in verdicts.items() if text))
        return [Bullets(_cut(said, most))] if said else []
    figures = ((title, models.statistics[name]) for name, title in _MEASURES.items())
    shown = dict([(title, values) for title, values in figures if values.count()][:1])
    rows = [
        [
            *(_name(models, code), f"{models.n[code]:,}"),
            *(figure(values[code]) for values in shown.values()),
            text or "",
        ]
        for code, text in verdicts.items()
    ]
    table = Table([models.by, "Rows", *shown, "Verdict"], rows, "lr" + "r" * len(shown) + "l")
    return [table if any(verdicts.values()) else table.without([len(table.header) - 1])]


def labelled_terms(models: GroupModels) -> pl.DataFrame:
    """With each coefficient's `label`, as a paper has it."""
    known = [*models.first.design.coefficients] if models.together else []
    for model in models.single.values():
        part = parametric_part(model)
        known += part.estimates.coefficients if part else model.design.coefficients
    terms, name = models.terms, pl.col("name")
    if "outcome" in terms:
        name = pl.format("{} [{}]", "name", "outcome").fill_null(name)
    return terms.with_columns(label=name.replace({each.full_name: each.label for each in known}))


def terms_blocks(models: GroupModels, most: int) -> list[Block]:
    terms, level, blocks = labelled_terms(models), percent(models.first.kind.level, 6), []
    if terms.is_empty():
        return []
    shown, caption = terms, ""
    if terms.height > most or not models.are_few:
        blocks.append(_spread_table(terms, level))
    if terms.height > most:
        rows = most // 3
        whole = terms.filter(pl.col("code") < terms["code"][rows])
        shown = whole if whole.height else terms.head(rows)
        where = "--json" if in_shell() else ".terms"
        caption = f"The first {shown.height:,} of {terms.height:,} estimates; {where} has them all:"
    cells, codes = [], shown["code"].to_list()
    for at, row in enumerate(shown.rows(named=True)):
        own = [*with_interval(row["estimate"], row["low"], row["high"])]
        own += [figure(row["std_error"]), p_figure(row["p_value"])]
        if row["std_error"] is None:  # the notes say why
            own = [UNDEFINED if row["estimate"] is None else own[0], "", "", ""]
        is_first = at == 0 or codes[at] != codes[at - 1]
        cells.append([_name(models, codes[at]) if is_first else "", row["label"], *own])
    header = [models.by, "Term", "Estimate", f"{level} interval", "Std. error", "p"]
    table = Table(header, cells, "llrrrr", caption, glued=range(len(header)))
    table = table if shown["std_error"].count() else table.without(range(3, len(header)))
    return [*blocks, table, *map(Paragraph, filter(None, [scale_sentence(models)]))]


def _spread_table(terms: pl.DataFrame, level: str) -> Table:
    estimate = pl.col("estimate")
    spread = terms.group_by("label", maintain_order=True).agg(
        estimate.count().alias("groups"),
        *(estimate.quantile(share, "linear").alias(name) for name, share in _QUANTILES.items()),
        (pl.col("high") < 0).sum(),
        (pl.col("low") > 0).sum(),
    )
    rows = [
        [label, f"{count:,}", *(figure(each, 3) for each in figures), f"{below:,}", f"{above:,}"]
        for label, count, *figures, below, above in spread.head(MOST_ROWS).rows()
    ]
    which = f"the first {MOST_ROWS} terms'" if spread.height > MOST_ROWS else "the"
    caption = f"How {which} estimates spread, and how many {level} intervals lie to one side of 0:"
    return Table(["Term", "Groups", *_QUANTILES, "Below 0", "Above 0"], rows, caption=caption)


def failure_blocks(models: GroupModels, most: int) -> list[Block]:
    if not models.failures:
        return []
    heading = f"Not fitted: {counted(len(models.failures), 'group')}"
    heading += f", with {counted(models.unfitted, 'row')}" if models.unfitted else ""
    return [Heading(heading), Bullets(_cut(_by_text(models, models.failures.items()), most))]


def note_blocks(models: GroupModels, more: Mapping[int, Sequence[str]], most: int) -> list[Block]:
    """Why figures are undefined, and what each kind has to say of its own fit."""
    notes = _unlike(models) + [
        (code, text)
        for code, model in models.single.items()
        for text in [
            *(each.text for each in model.verdict() if each.status != "ok"),
            *model.undefined(),
            *more.get(code, ()),
        ]
    ]
    return [Heading("Notes"), Bullets(_cut(_by_text(models, notes), most))] if notes else []


def _unlike(models: GroupModels) -> list[tuple[int, str]]:
    """Where a group lacks a level, a coefficient of the same name may mean something else."""
    designs = {code: model.design for code, model in models.single.items()}
    usual = [models.together.design] if models.together else [*designs.values()]
    notes = []
    for factor in models.first.design.factors:
        references = Counter(design.levels[factor.label][0] for design in usual)
        common, name = references.most_common(1)[0][0], quoted(factor.columns[0])
        notes += [
            (code, f"The reference level of {name} is {quoted(own)} here, not {quoted(common)}.")
            for code, design in designs.items()
            if (own := design.levels[factor.label][0]) != common
        ]
    classes = {name for design in designs.values() for name in design.classes}
    return notes + [
        (code, f"The response has only the classes {listed([*map(quoted, design.classes)])} here.")
        for code, design in designs.items()
        if len(design.classes) < len(classes)
    ]


def _name(models: GroupModels, code: int) -> str:
    return shortened(models.groups.names[code], _LONGEST_NAME)


def _by_text(models: GroupModels, texts: Iterable[tuple[int, str]]) -> list[str]:
    """Each text once, after the groups of which it is said. The commonest comes first."""
    codes: dict[str, list[int]] = {}
    for code, text in texts:
        codes.setdefault(text, []).append(code)
    said = []
    for text, own in sorted(codes.items(), key=lambda pair: -len(pair[1])):
        names = [quoted(models.groups.names[code], _LONGEST_NAME) for code in own[:4]]
        who = "Every group" if len(own) == len(models.groups) else listed(names, 4, total=len(own))
        said.append(f"{who}: {spoken(text).rstrip('.')}.")
    return said


def _cut(items: list[str], most: int) -> list[str]:
    if len(items) <= most:
        return items
    return [*items[: most - 1], spoken(f"--json has the other {len(items) - most + 1:,}.")]

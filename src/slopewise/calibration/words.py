"""A calibration as a person reads it: the estimates, the limits and the recovery of standards."""

import math
from typing import Any

import polars as pl

from slopewise.calibration.curve import Curve
from slopewise.calibration.estimates import Calibrator
from slopewise.calibration.limits import DETECTION, QUANTIFICATION, Limits
from slopewise.document.blocks import Block, Document, Heading, Paragraph, Table, Verdict
from slopewise.errors import spoken
from slopewise.figures import (
    UNDEFINED,
    capitalised,
    counted,
    digits_to_tell_apart,
    figure,
    listed,
    percent,
)
from slopewise.report.predictions import MOST_ROWS_SHOWN, ROWS_OF_A_PREVIEW, more_rows, notes_by_row

MOST_LISTED = 30  # curves, or values of the standards
# The tolerances usual in bioanalysis for standards read back off their curve, in percent.
TOLERANCE, TOLERANCE_AT_LOWEST = 15, 20


def calibration_document(
    calibrator: Calibrator, rows: pl.DataFrame, recovery: pl.DataFrame | None, *charts: Block
) -> Document:
    curves = calibrator.curves
    flawed = [curve for curve, _ in curves if curve.flaw]
    blocks: list[Block] = [Paragraph(_method(calibrator)), *map(_flaw, flawed[:MOST_LISTED])]
    blocks += charts
    if not curves or len(flawed) < len(curves):
        blocks += _estimates(calibrator, rows)
    if len(flawed) < len(curves):
        blocks += [Heading("Limits"), *_limits(calibrator)]
        blocks += [Heading("Recovery"), *_recovery(calibrator, recovery)]
    return Document(f"{calibrator.name} from {calibrator.design.formula.text}", blocks)


def _method(calibrator: Calibrator) -> str:
    model, name = calibrator.model, calibrator.name
    low, high = calibrator.standards
    digits = digits_to_tell_apart(low, high, 6)
    weights = model.design.weights
    text = (
        f"The curve rests on {counted(model.n, 'standard')}, with {name} from "
        f"{figure(low, digits)} to {figure(high, digits)}"
        f"{f', weighted by {weights.label}' if weights else ''}."
    )
    if model.design.kinds[name] == "date":
        text += f" {name} counts days since 1970-01-01."
    return text


def _flaw(curve: Curve) -> Verdict:
    assert curve.flaw is not None
    where = f" where {curve.label}" if curve.codes else ""
    reason = capitalised(curve.flaw.reason)
    return Verdict("problem", f"No estimates{where}", f"{reason}. {curve.flaw.mend}")


def _estimates(calibrator: Calibrator, rows: pl.DataFrame) -> list[Block]:
    if not rows.height:
        return [Paragraph("The table holds no readings.")]
    shown, named = rows.with_row_index("row", 1), "sample" in rows
    if named:
        # A sample's rows repeat its figures.
        first = pl.struct("sample", "reading", "estimate").is_first_distinct()
        shown = shown.filter(first | pl.col("sample").is_null() | pl.col("reading").is_null())
    total = shown.height
    shown = shown if total <= MOST_ROWS_SHOWN else shown.head(ROWS_OF_A_PREVIEW)
    averaged = bool((shown["replicates"] > 1).any())
    checked = "known" in shown and not shown["known"].is_null().all()
    response, back = calibrator.design.formula.response.label, calibrator.model.back
    if back is not None:
        response, own = back.column, back(shown["reading"].to_numpy())
        shown = shown.with_columns(reading=pl.Series(own))
    table = []
    for row in shown.rows(named=True):
        ends, known = (row["low"], row["high"]), row.get("known")
        digits = 4 if None in ends else digits_to_tell_apart(*ends, 3) + 1
        cells = [f"{row['row']}{' *' if row['extrapolated'] else ''}", row.get("sample") or ""]
        cells += [str(row["replicates"] or 0), figure(row["reading"], max(digits, 6))]
        cells += [figure(row[name], digits) for name in ("estimate", "low", "high")]
        table.append(
            [*cells, "" if known is None else figure(known, 10), _share(row.get("recovery"))]
        )
    header = ["row", "sample", "readings", response, "estimate", "low", "high", "known", "recovery"]
    shows = {1: named, 2: averaged, 7: checked, 8: checked}
    hidden = [place for place in shows if not shows[place]]
    blocks: list[Block] = [Table(header, table, "llrrrrrrr").without(hidden)]
    if total > shown.height:
        outside = counted(int(rows["extrapolated"].sum()), "reading is", "readings are")
        blocks.append(Paragraph(f"{more_rows(total - shown.height)} {outside} out of range."))
    blocks.append(Paragraph(_guide(calibrator, averaged, bool(shown["extrapolated"].any()))))
    return [*blocks, *notes_by_row(shown.select("row", "note").rows())]


def _guide(calibrator: Calibrator, averaged: bool, starred: bool) -> str:
    text = (
        f"low to high is the {percent(calibrator.level, 6)} interval: the values of "
        f"{calibrator.name} whose prediction band holds the {'mean ' if averaged else ''}reading."
    )
    if calibrator.model.sandwich is not None:
        text += " It is the classical band, since robust errors do not describe a new reading."
    return text + (" * marks a reading outside the range of the standards." if starred else "")


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}%"


def limits_definition(calibrator: Calibrator) -> str:
    design = calibrator.design
    spread = "the residual standard deviation"
    if design.weights is not None:
        at_blank = all(
            limits.spread_at == 0 for _, limits in calibrator.curves if limits.spread > 0
        )
        at = "a blank" if at_blank else "the lowest standard"
        spread = f"the standard deviation that the weights give a reading of {at}"
    return (
        f"As in ICH Q2, the limits are the values of {calibrator.name} at which the curve has "
        f"moved {DETECTION:g}σ and {QUANTIFICATION:g}σ from a blank (for a line, "
        f"{DETECTION:g}σ/slope and {QUANTIFICATION:g}σ/slope), where σ is {spread}."
    )


def curve_facts(curve: Curve, limits: Limits) -> dict[str, Any]:
    names = "detection_limit", "quantification_limit", "limits_sigma"
    figures = dict(
        zip(names, (limits.detection, limits.quantification, limits.spread), strict=True)
    )
    known = {name: None if math.isnan(value) else value for name, value in figures.items()}
    flaw = curve.flaw and curve.flaw.reason
    return {"levels": curve.levels, "flaw": flaw, **known, "limits_note": limits.reason}


def _limits(calibrator: Calibrator) -> list[Block]:
    sound = [pair for pair in calibrator.curves if not pair[0].flaw]
    reasons = dict.fromkeys(limits.reason for _, limits in sound if limits.reason)
    defined = [limits for _, limits in sound if not math.isnan(limits.detection)]
    if not defined:
        because = "; ".join(reasons)
        return [
            Paragraph(f"The limits of detection and quantification are {UNDEFINED}: {because}.")
        ]
    cells = [
        [curve.label, figure(limits.detection, 3), figure(limits.quantification, 3)]
        for curve, limits in sound
    ]
    _, detection, quantification = cells[0]
    blocks: list[Block] = [
        Paragraph(f"Limit of detection {detection}, limit of quantification {quantification}.")
        if all(row[1:] == cells[0][1:] for row in cells)
        else Table(["curve", "limit of detection", "limit of quantification"], cells[:MOST_LISTED])
    ]
    text = limits_definition(calibrator) + "".join(f" One is {UNDEFINED}: {r}." for r in reasons)
    if any(limits.quantification < calibrator.standards[0] for limits in defined):
        text += " They lie below the lowest standard, so confirm them with standards at that level."
    return [*blocks, Paragraph(text)]


def _recovery(calibrator: Calibrator, recovery: pl.DataFrame | None) -> list[Block]:
    if recovery is None:
        return [Paragraph(spoken("To read the standards back, name their table with --standards."))]
    digits = digits_to_tell_apart(*calibrator.standards) + 1
    table = [
        [figure(known, 10), str(n), str(unread), figure(found, digits), _share(back), _share(cv)]
        for known, n, unread, found, back, cv in recovery.head(MOST_LISTED).rows()
    ]
    whole = Table([calibrator.name, "n", "no estimate", "found", "recovery", "CV"], table, "rrrrrr")
    blocks: list[Block] = [whole.without([] if recovery["unread"].sum() else [2])]
    if recovery.height > MOST_LISTED:
        more = counted(recovery.height - MOST_LISTED, "more value")
        blocks.append(Paragraph(spoken(f"{more}: use --json for all.")))
    amounts = recovery.filter(pl.col("known") > 0)
    if amounts.height and calibrator.curves[0][0].is_of_an_amount:
        blocks.append(_recovery_verdict(calibrator, amounts))
    return blocks


def _recovery_verdict(calibrator: Calibrator, amounts: pl.DataFrame) -> Verdict:
    known = pl.col("known")
    allowed = pl.when(known == known.min()).then(TOLERANCE_AT_LOWEST).otherwise(TOLERANCE)
    off = amounts.filter(((pl.col("recovery") - 100).abs() > allowed).fill_null(True))["known"]
    rule = f"{TOLERANCE}% of the known value ({TOLERANCE_AT_LOWEST}% at the lowest)"
    if off.is_empty():
        return Verdict("ok", "Recovery", f"Every level comes back within {rule}.")
    name, values = calibrator.name, listed([figure(value, 10) for value in off])
    mend = "Check those standards, and whether the curve has the right shape."
    if calibrator.design.weights is None and off[0] == amounts["known"][0]:
        mend = f'If the scatter grows with {name}, weights such as "1/{name}^2" mend the low end.'
    return Verdict("problem", "Recovery", f"At {name} = {values} it is not within {rule}. {mend}")

"""From readings back to x: an estimate, an interval and flags for each row, and recoveries."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from slopewise.calibration.curve import Curve, End
from slopewise.calibration.limits import Limits, limits_of
from slopewise.calibration.readings import Readings, Samples, joint_codes, samples_of
from slopewise.errors import InputError, quoted
from slopewise.figures import figure, listed
from slopewise.fitting.new_rows import Notes
from slopewise.fitting.parametric import Parametric
from slopewise.formula.design import Design
from slopewise.numeric.distributions import f_p_value
from slopewise.numeric.double_double import Flags, Floats, Integers

DISAGREEMENT = 0.001  # the p below which replicates are said to disagree
_SAMPLES_AT_ONCE = 1 << 16
_FLAGS = ("extrapolated", "below_detection", "below_quantification")


def _check_invertible(design: Design) -> None:
    """Refuse a model in which one reading does not pose one equation in one unknown."""
    names, formula = design.numeric_columns, quoted(design.formula.text, 120)
    if design.formula.grouped:
        raise InputError(
            f"{formula} has a curve for each group, and calibration has none for random or "
            "absorbed effects. Write the groups as factor(g), or fit one of them with --where."
        )
    if not names:
        raise InputError(
            f"{formula} has no numeric predictor to estimate. Fit the reading against the known "
            'amount, as in "signal ~ concentration".'
        )
    if len(names) > 1:
        raise InputError(
            f"{formula} has {len(names)} numeric predictors ({listed([*map(quoted, names)])}), and "
            "one reading cannot determine more than one. Fit the reading against the one that you "
            "want; categories such as a batch may stay in the model."
        )
    elsewhere = [design.formula.response, *design.factors]
    if twice := [part.label for part in elsewhere if names[0] in part.columns]:
        raise InputError(
            f"{twice[0]} in {formula} needs {quoted(names[0])}, which is the unknown. Fit a model "
            "that uses it only as a numeric predictor."
        )


@dataclass(frozen=True, eq=False)
class Calibrator:
    """A model with a curve for each set of factor levels."""

    model: Parametric
    level: float
    _curves: dict[tuple[int, ...], tuple[Curve, Limits]] = field(default_factory=dict)

    @staticmethod
    def of(model: Parametric, level: float) -> Calibrator:
        if not model.assumes_normal:
            raise InputError(
                "Calibration reads a prediction band backwards, and this model has none."
            )
        _check_invertible(model.design)
        return Calibrator(model, level)

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def name(self) -> str:
        return self.design.numeric_columns[0]

    @cached_property
    def standards(self) -> tuple[float, float]:
        return self.model.ranges[self.name]

    def curve(self, codes: Mapping[str, int]) -> tuple[Curve, Limits]:
        key = tuple(codes.values())
        if key not in self._curves:
            curve = Curve(self.model, self.level, self.standards, codes)
            self._curves[key] = curve, limits_of(curve)
        return self._curves[key]

    @property
    def curves(self) -> list[tuple[Curve, Limits]]:
        """Those that readings have called for, in the order of their levels."""
        if not self.design.factors:
            return [self.curve({})]
        return [self._curves[key] for key in sorted(self._curves)]

    def rows(self, readings: Readings, replicates: int = 1) -> pl.DataFrame:
        """One row for each reading, which is itself the mean of `replicates`."""
        samples = samples_of(readings)
        pieces, order = [], []
        for members, codes in self._by_curve(readings, samples):
            for start in range(0, len(members), _SAMPLES_AT_ONCE):
                order.append(members[start : start + _SAMPLES_AT_ONCE])
                pieces.append(self._read_off(*self.curve(codes), samples, order[-1], replicates))
        # The place after the last sample holds the empty figures of rows that have none.
        places = np.argsort(np.concatenate([*order, [len(samples.count)]]))
        found = pl.concat([*pieces, _NO_FIGURES])[places[samples.of_row]]
        mine, theirs = readings.notes.texts, found["note"]
        notes = (mine + "; " + theirs).fill_null(mine).fill_null(theirs)
        reading = pl.Series("reading", samples.over_rows(samples.mean), nan_to_null=True)
        table = found.drop("note", *([] if readings.codes else ["curve"])).with_columns(reading)
        if readings.samples is not None:
            table = table.with_columns(readings.samples.cast(pl.String).alias("sample"))
        if readings.known is not None:
            known = pl.Series("known", readings.known, nan_to_null=True)
            table = table.with_columns(known).with_columns(_recovery("estimate"))
        return table.with_columns(notes)

    def _by_curve(
        self, readings: Readings, samples: Samples
    ) -> list[tuple[Integers, dict[str, int]]]:
        codes = {label: code[samples.first] for label, code in readings.codes.items()}
        if not codes or not len(samples.first):
            return [(np.arange(len(samples.first)), {})]
        joint = joint_codes(list(codes.values()))
        groups = np.split(np.argsort(joint, kind="stable"), np.cumsum(np.bincount(joint))[:-1])
        return [(at, {label: int(code[at[0]]) for label, code in codes.items()}) for at in groups]

    def _read_off(
        self, curve: Curve, limits: Limits, samples: Samples, members: Integers, replicates: int
    ) -> pl.DataFrame:
        readings, variances = samples.mean[members], samples.variances[members] / replicates
        notes, everyone = Notes(len(members)), np.ones(len(members), dtype=bool)
        estimate, low, high, *flags = np.full((3 + len(_FLAGS), len(members)), np.nan)
        if curve.flaw:
            notes.add(everyone, curve.flaw.reason)
        else:
            estimate = curve.solve(readings)
            found = np.isfinite(estimate)
            flags = self._flags(curve, limits, readings, estimate, notes)
            if curve.df:
                some = found & np.isfinite(variances)
                low[some], high[some] = curve.bounds(
                    readings[some], variances[some], estimate[some]
                )
                for side, bound, end in zip(
                    ("lower", "upper"), (low, high), curve.branch.ends, strict=True
                ):
                    _close(curve, side, bound, end, notes)
                squares = samples.squares[members] * replicates
                notes.add(_disagree(curve, squares, samples.count[members], estimate), _DISAGREE)
            else:
                notes.add(
                    found, "no interval: the standards leave no degrees of freedom for scatter"
                )
        figures = {"estimate": estimate + 0.0, "low": low, "high": high}
        table = pl.DataFrame(figures | dict(zip(_FLAGS, flags, strict=True)), nan_to_null=True)
        counts = pl.Series("replicates", samples.count[members] * replicates, pl.Int64)
        label = pl.lit(curve.label).alias("curve")
        return table.with_columns(pl.col(_FLAGS).cast(pl.Boolean), counts, label, notes.texts)

    def _flags(
        self, curve: Curve, limits: Limits, readings: Floats, estimate: Floats, notes: Notes
    ) -> list[Floats]:
        lowest, highest = self.standards
        # A standard's own reading on an exact curve must not be put out of range by rounding.
        slack = 1e-13 * max(-lowest, highest)
        first, last = curve.branch.ends
        # A reading that the curve never gives still lies beyond one of its ends.
        short = curve.direction * (readings - curve.fitted(np.array([highest]))) < 0
        place = np.where(np.isfinite(estimate), estimate, np.where(short, -np.inf, np.inf))
        below, above = place < lowest - slack, place > highest + slack
        notes.add(below, "out of range: below the lowest standard")
        notes.add(above, "out of range: above the highest standard")
        for beyond, end in ((place == -np.inf, first), (place == np.inf, last)):
            if beyond.any():
                notes.add(beyond, _why_unreached(curve, end))
        ends = limits.detection, limits.quantification
        undetected, unquantified = (np.where(np.isnan(end), np.nan, place < end) for end in ends)
        notes.add(undetected == 1, "below the limit of detection")
        notes.add((unquantified == 1) & (undetected == 0), "below the limit of quantification")
        return [(below | above).astype(np.float64), undetected, unquantified]


_DISAGREE = "the replicates differ by more than the standards' scatter allows"
_NO_FIGURES = pl.DataFrame(
    schema=dict.fromkeys(("estimate", "low", "high"), pl.Float64)
    | dict.fromkeys(_FLAGS, pl.Boolean)
    | {"replicates": pl.Int64, "curve": pl.String, "note": pl.String}
).clear(1)


def _why_unreached(curve: Curve, end: End) -> str:
    if end.kind != "endless":
        there = _height(curve, end, ", where it is") if end.kind == "edge" else ""
        return f"the curve never gives this reading, as it {_stops(curve, end)}{there}"
    if curve.levels_off(end):
        return f"the curve never gives this reading, as it levels off{_height(curve, end, ' at')}"
    return f"the curve has not reached this reading even at {curve.name} = {figure(end.x, 1)}"


def _height(curve: Curve, end: End, lead: str) -> str:
    (height,) = curve.model.in_own_units(curve.fitted(np.array([end.x])))
    return f"{lead} {figure(height)}" if np.isfinite(height) else ""


def _stops(curve: Curve, end: End) -> str:
    return f"{'turns' if end.kind == 'turn' else 'ends'} at {curve.name} = {curve.written(end.x)}"


def _close(curve: Curve, side: str, bound: Floats, end: End, notes: Notes) -> None:
    """Settle the bounds that ran to the end of the branch. Only a domain's edge is a bound."""
    loose = np.isinf(bound)
    bound[loose] = end.x if end.kind == "edge" else np.nan
    if end.kind == "edge":
        notes.add(loose, f"the {side} bound is where the curve {_stops(curve, end)}")
    else:
        until = "however far it is followed"
        if end.kind == "turn":
            until = f"where the curve {_stops(curve, end)}"
        notes.add(loose, f"no {side} bound: the prediction band still holds this reading {until}")


def _disagree(curve: Curve, squares: Floats, count: Integers, estimate: Floats) -> Flags:
    """An F test of the replicates' variance against that of the standards."""
    df, several = curve.df, np.flatnonzero((count > 1) & np.isfinite(estimate))
    # Below the standards, a weight such as 1/x² promises less scatter than any instrument has.
    at = np.clip(estimate[several], *curve.standards)
    with np.errstate(all="ignore"):
        ratio = squares[several] / (count[several] - 1) / (curve.sigma**2 * curve.scatter(at))
    disagree = np.zeros(len(count), dtype=bool)
    disagree[several] = f_p_value(ratio, count[several] - 1, df) < DISAGREEMENT
    return disagree


def _recovery(found: str) -> pl.Expr:
    known = pl.col("known")
    return pl.when(known != 0).then(100 * (pl.col(found) / known)).alias("recovery")


def recoveries(rows: pl.DataFrame) -> pl.DataFrame:
    """For each known value, what its single readings come back as. Recovery and CV are in %."""
    estimate, known = pl.col("estimate"), pl.col("known")
    counts = {"n": estimate.count().cast(pl.Int64), "unread": estimate.null_count().cast(pl.Int64)}
    by_level = rows.drop_nulls("known").group_by("known")
    levels = by_level.agg(**counts, found=estimate.mean(), sd=estimate.std())
    varies = (known != 0) & (pl.col("found") != 0)
    cv = pl.when(varies).then(100 * pl.col("sd") / pl.col("found").abs()).alias("cv")
    return levels.sort("known").select("known", "n", "unread", "found", _recovery("found"), cv)

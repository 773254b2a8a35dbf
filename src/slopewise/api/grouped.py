"""The result of `fit` with `by`: a fit for each group."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from slopewise.api.predicting import Predicting
from slopewise.api.result import Fit, blank_record, left_out_record
from slopewise.by_group.fitting import fit_groups
from slopewise.by_group.models import MOST_CHECKED, GroupModels
from slopewise.by_group.splitting import Split
from slopewise.by_group.views import Member, OneGroup
from slopewise.document.blocks import Block, Document, Heading, Paragraph
from slopewise.document.request import Request
from slopewise.document.shown import Summary
from slopewise.engine.choice import run_on
from slopewise.errors import InputError, Unanswerable, announce, in_shell, quoted, spoken
from slopewise.figures import attributes, listed
from slopewise.files import PathLike
from slopewise.fitting.kind import Kind
from slopewise.fitting.points import given_rows
from slopewise.fitting.prediction import Predictions
from slopewise.fitting.registry import fitted_by
from slopewise.formula.cells import gaps_of
from slopewise.options import check_level
from slopewise.tables.base import Table
from slopewise.tables.frames import series
from slopewise.tables.opening import Data, open_new_rows
from slopewise.tables.options import renewed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_TO_SUGGEST = 5_000


class GroupedFit(Predicting):
    """A fit for each group, as in `fits["north"]`, which is a `Fit`.

    `len`, `in` and iteration cover the groups that have a fit. The others are in `failures`.
    """

    def __init__(
        self,
        models: GroupModels,
        reading: Mapping[str, Any],
        request: Request | None = None,
        split: Split | None = None,
    ) -> None:
        self._models, self._reading, self._request, self._split = models, reading, request, split
        self.inputs = split.table.paths if split else ()
        self._fits: dict[int, Fit] = {}
        self._unanswered: dict[int, list[str]] = {}
        self._full = self._has_predicted = False

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in (*vars(Fit), *self._models.first.kind.offers):
            raise AttributeError(f"A fit by group has no {name!r}.")
        raise Unanswerable(
            f"Each group of {quoted(self.by)} has its own {name}. Choose one, as in "
            f"fit[{next(iter(self))!r}].{name}, or see fit.terms and fit.groups."
        )

    def __len__(self) -> int:
        return len(self._models.fitted)

    def __iter__(self) -> Iterator[str]:
        return iter(self._models.names.gather(self._models.fitted))

    def __contains__(self, group: object) -> bool:
        code = self._code(group)
        return code >= 0 and code not in self._models.failures

    def __getitem__(self, group: object) -> Fit:
        models, code = self._models, self._code(group)
        if code in models.failures:
            raise InputError(f"The group {quoted(group)} has no fit. {models.failures[code]}")
        if code < 0:
            names = models.groups.names
            near = get_close_matches(str(group), names[:_MOST_TO_SUGGEST], 1)
            known = listed([*map(quoted, names[:6])], total=len(names))
            mend = f"Did you mean {quoted(near[0])}?" if near else f"It has {known}."
            raise InputError(f"{quoted(self.by)} has no group {quoted(group)}. {mend}")
        return self._fit(code)

    @property
    def by(self) -> str:
        """The column of groups."""
        return self._models.by

    @property
    def formula(self) -> str:
        """As it was fitted, with the table's spelling of each name."""
        return self._models.first.design.formula.text

    @property
    def method(self) -> str:
        """The kind of model, as `fit` takes it."""
        return self._models.first.kind.name

    @property
    def n(self) -> int:
        """The rows used, in all the groups."""
        return int(self._models.n.sum())

    @property
    def rows_dropped(self) -> int:
        """The rows left out as in any fit, for a gap in `by`, or with a group that has no fit."""
        return self._models.left_out.rows + self._models.unfitted

    @property
    def failures(self) -> dict[str, str]:
        """Why a group has no fit, by its name."""
        names, reasons = self._models.groups.names, self._models.failures
        said = {reason: spoken(reason) for reason in {*reasons.values()}}
        return {names[code]: said[reason] for code, reason in reasons.items()}

    @property
    def terms(self) -> pl.DataFrame:
        """group, and the columns of `Fit.terms`: a row for each group and coefficient."""
        return self._models.named(self._models.terms)

    @property
    def groups(self) -> pl.DataFrame:
        """group, n, rows_dropped, the statistics of fit, verdict and failure: a row for each."""
        models, failures = self._models, self.failures
        dropped = models.sizes - models.n
        dropped[[*models.single]] = [model.left_out.rows for model in models.single.values()]
        verdicts = [self._verdicts.get(code) for code in range(len(models.groups))]
        texts = {"verdict": verdicts, "failure": [*map(failures.get, models.groups.names)]}
        counts = pl.DataFrame({"group": models.names, "n": models.n, "rows_dropped": dropped})
        said = pl.DataFrame(texts, dict.fromkeys(texts, pl.String))
        return counts.hstack(models.statistics).hstack(said)

    def summary(self, full: bool = False) -> Summary:
        """What `print` shows. `full` adds every row of the table, and each group's own summary."""
        return Summary(self._summary(full))

    def document(self) -> Document:
        return self._summary(self._full)

    def page(self) -> Document:
        from slopewise.by_group import words
        from slopewise.by_group.chart import estimates_figure
        from slopewise.document.charts.canvas import chart

        drawn = [] if self._models.terms.is_empty() else [chart(*estimates_figure(self._models))]
        blocks = self._overview(words.MOST_ROWS_OF_A_PAGE, words.MOST_ROWS, drawn)
        return self._with_each(blocks, self._full)

    def plot(self) -> Figure:
        """A matplotlib figure of the groups' estimates side by side, with a panel for each term."""
        from slopewise.by_group.chart import estimates_figure

        if self._models.terms.is_empty():
            raise InputError("These fits have no estimates to draw. Plot one group's fit instead.")
        return estimates_figure(self._models)[0]

    def save(self, path: PathLike) -> None:
        """Write every group's model to the one JSON file `path`, for `load` and `predict`."""
        from slopewise.by_group.storage import write_groups

        for code in self._models.single if self._models.are_few else ():
            self._fit(code)._record()
        write_groups(path, self._standalone, self._reading, self.inputs)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        models, level = self._models, self._models.first.kind.level
        blank = blank_record() | attributes(self, "method", "formula") | {"level": level}
        terms: dict[int, list[dict[str, Any]]] = {}
        for row in [] if models.are_few else models.terms.to_dicts():
            terms.setdefault(row.pop("code"), []).append(row)
        groups = []
        for code, row in enumerate(self.groups.to_dicts()):
            own = {"group": row["group"], **blank, **row, "terms": terms.get(code, [])}
            if code in models.single and models.are_few:
                own |= self._fit(code).to_dict()
                own["failures"] = [*own["failures"], *self._unanswered.get(code, ())]
            elif code in models.single:
                own["undefined"] = models.single[code].undefined()
            for term in own["terms"]:
                term.setdefault("df", row["df_residual"] if models.settled[code] else None)
            groups.append(own)
        whole = attributes(self, "n", "rows_dropped", "by")
        whole["left_out"] = left_out_record(models.left_out, {}) | {"unfitted": models.unfitted}
        whole["undefined"] = ["Each group has its own figures, and the whole table has none."]
        return blank | whole | {"groups": groups}

    def _code(self, group: object) -> int:
        if isinstance(group, str) and group in self._codes:
            return self._codes[group]
        if np.ndim(np.asarray(group, object)) or isinstance(group, slice | set | Mapping):
            return -1
        cells = series([group]).alias(self.by)
        return (
            -1
            if gaps_of(cells) is not None
            else int(self._models.groups.codes(cells.to_frame())[0])
        )

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self._models.groups.names)}

    def _fit(self, code: int) -> Fit:
        if code in self._fits:
            return self._fits[code]
        models, split = self._models, self._split
        if (model := models.single.get(code)) is None:
            assert models.together is not None
            if split is None:
                model = models.together.model(code)
            else:
                model = fitted_by(models.together.kind, split.frame(code).learned())
        fit = Fit(model, self._reading, self._request)
        fit.inputs, fit._full = self.inputs, self._full
        if split is not None:
            fit._own_rows = partial(_rows_of, split, code)
        if models.are_few:
            self._fits[code] = fit
        return fit

    def _ask(self, questions: Mapping[str, Callable[[Fit], None]]) -> None:
        """Of each group, by flag. One that cannot answer keeps its fit, and says why."""
        models = self._models
        for flag, question in questions.items():
            errors: dict[int, InputError] = {}
            for code in models.single:
                try:
                    question(self._fit(code))
                except InputError as error:
                    errors[code] = error
                    self._unanswered.setdefault(code, []).append(f"{spoken(flag)} failed. {error}")
            if len(errors) == len(models.single):
                raise next(iter(errors.values()))

    @cached_property
    def _verdicts(self) -> dict[int, str | None]:
        from slopewise.by_group.words import verdict

        fits = {code: self._fit(code) for code in self._models.single if self._models.are_few}
        return {code: verdict(fit._model, fit._shown_diagnosis) for code, fit in fits.items()}

    def _summary(self, full: bool) -> Document:
        from slopewise.by_group import words

        models = self._models
        if full:
            _check_few("--full", models.by, len(models.groups))
            most = max(models.terms.height, words.MOST_ROWS_OF_A_PAGE)
            return self._with_each(self._overview(most, most), full)
        blocks = self._overview(words.MOST_ROWS, words.MOST_REASONS)
        if models.are_few:
            more = "--full gives" if in_shell() else "summary(full=True) gives"
            blocks.append(Paragraph(f"{more} each group's own summary."))
        return self._with_each(blocks, full)

    def _overview(self, rows: int, reasons: int, drawn: Sequence[Block] = ()) -> list[Block]:
        from slopewise.by_group import words

        models = self._models
        return [
            *words.opening(models),
            *drawn,
            *words.verdict_blocks(models, self._verdicts, rows // 2),
            *words.terms_blocks(models, rows),
            *words.failure_blocks(models, reasons),
            *words.note_blocks(models, self._unanswered, reasons),
        ]

    def _with_each(self, blocks: list[Block], full: bool) -> Document:
        """Then what was asked of each group or, if `full`, all that each has to say."""
        for code, fit in sorted(self._fits.items()):
            asked = Document("", fit._answers(full=False))
            own = (fit._summary(full) if full else fit._with_tests(asked)).blocks
            blocks += [Heading(f"{self.by}: {self._models.groups.names[code]}")] if own else []
            blocks += [replace(b, level=b.level + 1) if isinstance(b, Heading) else b for b in own]
        return Document(f"{self.formula}, by {self.by}", blocks)

    @cached_property
    def _standalone(self) -> GroupModels:
        models = self._models
        single = {
            code: self._fit(code)._standalone if models.are_few else model.standalone()
            for code, model in models.single.items()
        }
        return replace(
            models, single=single, together=models.together and models.together.standalone()
        )

    def _predictions(
        self, data: Data, at: Any = None, level: Any = None, **reading: Any
    ) -> Predictions:
        from slopewise.by_group.prediction import group_predictions

        first, split = self._models.first, self._split
        level = first.kind.level if level is None else check_level(level)
        run = run_on(reading.pop("client", None), reading.pop("scheduler", None), data)
        data = given_rows(data, at, first.design, split is not None, [self.by])
        if data is None and split is not None:
            split.whole.source.check_unchanged()
            data, run = split.table, run if run.remote else split.whole.run
        table = open_new_rows(data, **renewed(self._reading, reading))
        models = self._standalone
        found = group_predictions(models, table, run, level, is_typed=at is not None)
        names = models.groups.names
        noted = [quoted(names[code]) for code, own in models.single.items() if own.prediction_note]
        note = f"in {listed(noted)}, {found.model.prediction_note}"
        is_news = noted and found.model.prediction_note and not self._has_predicted
        announce([*found.source.notes, *([note] if is_news else [])])
        self._has_predicted = True
        return found


def grouped_fit(
    kind: Kind,
    split: Split,
    reading: Mapping[str, Any],
    request: Request,
    questions: Mapping[str, Callable[[Fit], None]],
    full: bool,
) -> GroupedFit:
    """The `questions` are put to each group's fit, and are known by their flags."""
    for flag in [*questions, *["--full"] * full]:
        _check_few(flag, split.by, len(split.groups))
    announce(split.whole.source.notes)
    result = GroupedFit(fit_groups(kind, split), reading, request, split)
    result._full = full
    result._ask(questions)
    return result


def _rows_of(split: Split, code: int, reading: Mapping[str, Any]) -> Table:
    return OneGroup(open_new_rows(split.table, **reading), Member(split.groups, code))


def _check_few(flag: str, by: str, groups: int) -> None:
    if groups > MOST_CHECKED:
        raise InputError(
            f"{flag} takes at most {MOST_CHECKED} groups, and {quoted(by)} has {groups:,}. Drop "
            "it, or choose fewer with --where."
        )

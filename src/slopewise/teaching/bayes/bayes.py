"""Bayes' rule, with the working."""

from __future__ import annotations

from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from slopewise.errors import InputError
from slopewise.figures import attributes
from slopewise.teaching.bayes.probability import Events, from_counts, from_probabilities
from slopewise.teaching.bayes.words import bayes_document
from slopewise.teaching.working import Working

if TYPE_CHECKING:
    from slopewise.tables.base import ReadOptions
    from slopewise.tables.opening import Data

Chance: TypeAlias = str | float | Fraction | None


def bayes(
    data: Data = None,
    *,
    prior: Chance = None,
    likelihood: Chance = None,
    joint: Chance = None,
    evidence: Chance = None,
    false_alarm: Chance = None,
    event: str | None = None,
    given: str | None = None,
    unit: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Working:
    """Work out P(event | given), which is the `.result`, from probabilities or from a table.

    Give the `prior` P(event); the `likelihood` P(given | event) or the `joint` P(event and given);
    and the `evidence` P(given) or the `false_alarm` rate P(given | not event). Each may be a
    number or text such as "1/40" or "2.5%". Or give `data`, and name each of `event` and `given`
    as "column=value". `unit` is what is counted, such as "emails". `reading` is as in `fit`.
    """
    chances = prior, likelihood, joint, evidence, false_alarm
    if data is None:
        if unused := [name for name, value in reading.items() if value]:
            raise InputError(f"There is no option {unused[0]!r} when no table is given.")
        events = from_probabilities(event or "A", given or "B", chances)
        return Working(partial(bayes_document, events, unit or "people", None), _values(events))
    if any(chance is not None for chance in chances):
        raise InputError("Give a table or probabilities, not both: a table has its own.")
    if not event or not given:
        raise InputError(
            "Say what to count in the table, as in --event flu=yes --given headache=yes."
        )
    # Typed probabilities should not wait for the table reader to load.
    from slopewise.errors import announce
    from slopewise.tables.opening import open_table
    from slopewise.teaching.bayes.tally import tally

    table = open_table(data, **reading)
    found = tally(table, event, given)
    events = from_counts(found)
    cells = found.counts
    counts = {"n": sum(cells), "rows_dropped": found.dropped, "counts": cells._asdict()}
    values = _values(events) | counts | {"p_value": found.p_value}
    document = partial(bayes_document, events, unit or "rows", found)
    announce(found.notes)
    return Working(document, values, table.paths)


def _values(events: Events) -> dict[str, Any]:
    names = "prior", "likelihood", "false_alarm", "evidence", "joint", "independent"
    named = {"result": events.posterior, "event": events.a, "given": events.b}
    return named | attributes(events, *names)

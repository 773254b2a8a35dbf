"""Bayes' rule in fractions, and again as a story about counts."""

from collections.abc import Iterator
from fractions import Fraction

from slopewise.document.blocks import Block, Bullets, Document, Heading, Maths, Paragraph, Table
from slopewise.document.maths import Math, Over, Words
from slopewise.figures import counted, p_phrase
from slopewise.teaching.bayes.probability import Counts, Events, Tally
from slopewise.teaching.notation import chain, percentage, stacked


def bayes_document(events: Events, unit: str, tally: Tally | None) -> Document:
    counts, exactly = (tally.counts, True) if tally else events.crowd()
    blocks = [
        *(_counted(events, tally) if tally else _stated(events)),
        *_rule(events),
        Heading("The same thing in counts"),
        *_story(events, counts, unit, exactly),
        *([] if tally else [_crosstab(events, counts)]),
        *_independence(events, tally),
    ]
    return Document(f"Bayes’ rule: {events.a}, given {events.b}", blocks)


def _p(event: str, given: str = "") -> Math:
    return ["P(", Words(event), [" | ", Words(given)] if given else "", ")"]


def _joint(events: Events) -> Math:
    return _p(f"{events.a} and {events.b}")


def _times(first: Fraction, second: Fraction) -> Math:
    return [stacked(first), " × ", stacked(second)]


def _stated(events: Events) -> Iterator[Block]:
    a, b = events.a, events.b
    likelihood, alarm = events.stated_likelihood, events.stated_false_alarm
    yield Heading("What is known")
    yield chain(_p(a), result=events.prior)
    if likelihood is None:
        yield chain(_joint(events), result=events.joint)
    else:
        yield chain(_p(b, a), result=likelihood)
    if alarm is None:
        yield chain(_p(b), result=events.evidence)
    else:
        yield chain(_p(b, f"not {a}"), result=alarm)
    if likelihood is None:
        yield from _conditional(events)
    else:
        yield Heading("Joint probability")
        yield Paragraph("For both to happen, the first must happen, and then the second given it.")
        product = [_p(a), " × ", _p(b, a)]
        yield chain(_joint(events), product, _times(events.prior, likelihood), result=events.joint)
    if alarm is not None:
        yield Heading("Total probability")
        yield Paragraph(f"“{b}” happens either with “{a}” or without it, so add the two ways.")
        numbers = [stacked(events.joint), " + ", _times(1 - events.prior, alarm)]
        left, *worked = chain(_p(b), numbers, result=events.evidence).pieces
        without = ["+ ", _p(f"not {a}"), " × ", _p(b, f"not {a}")]
        yield Maths([left, ["= ", _joint(events)], without, *worked])


def _counted(events: Events, tally: Tally) -> Iterator[Block]:
    counts = tally.counts
    yield Heading("The counts")
    yield _crosstab(events, counts)
    if tally.dropped:
        yield Paragraph(f"Left out for a gap in either column: {counted(tally.dropped, 'row')}.")
    yield Paragraph("A probability is the share of the rows in which the event happens.")
    names = _p(events.a), _p(events.b), _joint(events)
    totals = counts.both + counts.only_a, counts.both + counts.only_b, counts.both
    for name, count in zip(names, totals, strict=True):
        share = Fraction(count, sum(counts))
        yield chain(name, Over(str(count), str(sum(counts))), result=share)
    yield from _conditional(events)


def _conditional(events: Events) -> Iterator[Block]:
    if events.likelihood is None:
        return
    yield Heading("Conditional probability")
    yield Paragraph(f"Given “{events.a}”, only the cases in which it happens count.")
    figures = Over(stacked(events.joint), stacked(events.prior))
    letters = Over(_joint(events), _p(events.a))
    yield chain(_p(events.b, events.a), letters, figures, result=events.likelihood)


def _rule(events: Events) -> Iterator[Block]:
    a, b = events.a, events.b
    yield Heading("Bayes’ rule")
    yield Paragraph(f"Turn the condition round: of the cases with “{b}”, what share have “{a}”?")
    steps = [Over(_joint(events), _p(b))]
    if events.likelihood is not None:
        steps.append(Over([_p(a), " × ", _p(b, a)], _p(b)))
    steps.append(Over(stacked(events.joint), stacked(events.evidence)))
    yield chain(_p(a, b), *steps, result=events.posterior)
    before, after = percentage(events.prior), percentage(events.posterior)
    moves = "raises" if events.posterior > events.prior else "lowers"
    change = f"at {before}" if events.independent else f"from {before} to {after}"
    verb = "leaves" if events.independent else moves
    yield Paragraph(f"Knowing “{b}” {verb} the chance of “{a}” {change}.")


def _story(events: Events, counts: Counts, unit: str, exactly: bool) -> Iterator[Block]:
    a, b = f"“{events.a}”", f"“{events.b}”"
    with_a, with_b = counts.both + counts.only_a, counts.both + counts.only_b
    others = sum(counts) - with_a
    if not exactly:
        yield Paragraph("These counts are rounded to whole numbers.")
    yield Bullets(
        [
            f"Of {sum(counts):,} {unit}, {a} is true of {with_a:,}.",
            f"{b} is true of {counts.both:,} of those {with_a:,}, and of {counts.only_b:,} of the "
            f"other {others:,}. That makes {with_b:,}.",
            f"Among those {with_b:,}, {a} is true of {counts.both:,}. So the chance is "
            f"{'' if exactly else 'about '}{counts.both:,} in {with_b:,}.",
        ]
    )


def _crosstab(events: Events, counts: Counts) -> Table:
    def row(name: str, with_b: int, without: int) -> list[str]:
        return [name, f"{with_b:,}", f"{without:,}", f"{with_b + without:,}"]

    return Table(
        ["", events.b, f"not {events.b}", "total"],
        [row(events.a, *counts[:2]), row(f"not {events.a}", *counts[2:])],
        totals=row("total", counts.both + counts.only_b, counts.only_a + counts.neither),
    )


def _independence(events: Events, tally: Tally | None) -> Iterator[Block]:
    product = events.prior * events.evidence
    yield Heading("Are they independent?")
    yield Paragraph(
        "Events are independent if their joint probability is the product of their own."
    )
    yield chain(
        [_p(events.a), " × ", _p(events.b)], _times(events.prior, events.evidence), result=product
    )
    yield chain(_joint(events), result=events.joint)
    where = " in this table" if tally else ""
    if events.independent:
        yield Paragraph(f"These are equal, so the events are independent{where}.")
        return
    yield Paragraph(
        f"These differ, so the events are not independent{where}: they happen together "
        f"{'more' if events.joint > product else 'less'} often than independent events would."
    )
    if tally:
        verdict = "more than" if tally.p_value < 0.05 else "no more than"
        yield Paragraph(
            "If the rows are a sample, some difference is to be expected. By Fisher’s exact test "
            f"({p_phrase(tally.p_value)}), this one is {verdict} chance readily explains."
        )

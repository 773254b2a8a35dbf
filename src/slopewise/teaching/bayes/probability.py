"""Two events, A and B: their joint and conditional probabilities, by Bayes' rule."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from slopewise.errors import InputError, printable, quoted
from slopewise.teaching.exact import exact, for_json, normalised

LARGEST_CROWD = 10**7


class Counts(NamedTuple):
    both: int
    only_a: int
    only_b: int
    neither: int


@dataclass(frozen=True)
class Tally:
    """How often two events happened in a table, and how many rows had a gap."""

    a: str
    b: str
    counts: Counts
    dropped: int
    notes: tuple[str, ...]

    @cached_property
    def p_value(self) -> float:
        """Of Fisher's exact test of independence, which holds however small the counts are."""
        import numpy as np
        from scipy.stats import fisher_exact

        return float(fisher_exact(np.reshape(self.counts, (2, 2))).pvalue)


@dataclass(frozen=True)
class Events:
    """P(A) is the prior and P(B) the evidence. The rest follows from those and P(A and B)."""

    a: str
    b: str
    prior: Fraction
    evidence: Fraction
    joint: Fraction
    stated_likelihood: Fraction | None = None
    stated_false_alarm: Fraction | None = None

    @property
    def likelihood(self) -> Fraction | None:
        """P(B | A)."""
        return self.joint / self.prior if self.prior else self.stated_likelihood

    @property
    def false_alarm(self) -> Fraction | None:
        """P(B | not A)."""
        if self.prior == 1:
            return self.stated_false_alarm
        return (self.evidence - self.joint) / (1 - self.prior)

    @property
    def posterior(self) -> Fraction:
        return self.joint / self.evidence

    @property
    def independent(self) -> bool:
        return self.joint == self.prior * self.evidence

    def crowd(self) -> tuple[Counts, bool]:
        """The smallest crowd that splits exactly, and True; or a round one that nearly does."""
        neither = 1 - self.prior - self.evidence + self.joint
        shares = [self.joint, self.prior - self.joint, self.evidence - self.joint, neither]
        size = math.lcm(*(share.denominator for share in shares))
        size = size if size > 1 else 100
        if size > LARGEST_CROWD:
            rarest = min(filter(None, shares))
            size = min(size, 10 ** len(str(math.ceil(100 / rarest))))
        counts = [round(size * share) for share in shares]
        counts[shares.index(max(shares))] += size - sum(counts)
        return Counts(*counts), all((size * share).denominator == 1 for share in shares)


def probability(value: object, what: str) -> Fraction:
    """From 0.025, "1/40", "2.5%" or "1 in 40". As it is at most 1, a comma is never in doubt."""
    text = re.sub(r" +(?:in|out of) +", "/", normalised(str(value)), count=1)
    if re.fullmatch(r"0,\d+ ?%?|\d+,\d+ ?%", text):
        text = text.replace(",", ".")
    elif re.fullmatch(r"\d+/[1-9]\d{0,2}(,\d{3})+", text):
        text = text.replace(",", "")
    number = value if isinstance(value, Fraction) else text.removesuffix("%")
    chance = exact(number, what) / (100 if text.endswith("%") else 1)
    if not 0 <= chance <= 1:
        is_bare = 1 < chance <= 100 and not {*"/%"} & {*text}
        hint = f" For a percentage, write {text}%." if is_bare else ""
        raise InputError(f"{what} is {quoted(value)}, but a probability lies from 0 to 1.{hint}")
    return chance


def from_probabilities(a: str, b: str, chances: Sequence[object]) -> Events:
    """Needs the prior, one of the next two, and one of the last two; the others are None."""
    prior, likelihood, joint, evidence, false_alarm = chances
    name_a, name_b = printable(a), printable(b)
    if prior is None:
        raise InputError(f"Give --prior, which is P({name_a}), or a table to count from.")
    if (likelihood is None) == (joint is None):
        raise InputError(
            f"Give either --likelihood, which is P({name_b} | {name_a}), or --joint, which is "
            f"P({name_a} and {name_b}), and not both."
        )
    if (evidence is None) == (false_alarm is None):
        raise InputError(
            f"Give either --evidence, which is P({name_b}), or --false-alarm, which is "
            f"P({name_b} | not {name_a}), and not both."
        )
    p_a = probability(prior, "The prior")
    hit = None if likelihood is None else probability(likelihood, "The likelihood")
    alarm = None if false_alarm is None else probability(false_alarm, "The false-alarm rate")
    both = probability(joint, "The joint probability") if hit is None else p_a * hit
    p_b = probability(evidence, "The evidence") if alarm is None else both + (1 - p_a) * alarm
    _check_possible(name_a, name_b, p_a, p_b, both)
    return Events(a, b, p_a, p_b, both, hit, alarm)


def from_counts(tally: Tally) -> Events:
    a, b, counts = tally.a, tally.b, tally.counts
    size = sum(counts)
    p_a = Fraction(counts.both + counts.only_a, size)
    p_b = Fraction(counts.both + counts.only_b, size)
    return Events(a, b, p_a, p_b, Fraction(counts.both, size))


def _check_possible(a: str, b: str, p_a: Fraction, p_b: Fraction, both: Fraction) -> None:
    for name, chance in ((a, p_a), (b, p_b)):
        if both > chance:
            raise InputError(
                f"These probabilities are impossible. P({a} and {b}) = {for_json(both)} is more "
                f"than P({name}) = {for_json(chance)}, yet whenever both happen, {name} happens. "
                f"P({name}) must be at least {for_json(both)}."
            )
    if p_a + p_b - both > 1:
        raise InputError(
            f"These probabilities are impossible. P({a} or {b}) = {for_json(p_a)} + "
            f"{for_json(p_b)} - {for_json(both)} = {for_json(p_a + p_b - both)}, which is more "
            f"than 1. P({b}) can be at most {for_json(1 - p_a + both)}."
        )
    if not p_b:
        raise InputError(
            f"P({b}) is 0, so P({a} | {b}) is undefined: nothing can be learnt from what never "
            "happens. Condition on an event that can occur."
        )

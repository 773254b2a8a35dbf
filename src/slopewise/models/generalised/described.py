"""The words, checks and charts that every family has."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from slopewise.document.blocks import Block, Heading, Paragraph
from slopewise.figures import attributes
from slopewise.fitting.finding import Finding, Proposal
from slopewise.fitting.model import Drawing
from slopewise.fitting.parametric import Look
from slopewise.inference.classification_words import classification_sentences, confusion_table
from slopewise.models.generalised import premises, words
from slopewise.models.generalised.held_out import held_out_look
from slopewise.models.generalised.meaning import ratio_meanings
from slopewise.models.generalised.model import Generalised


class Described(Generalised):
    @property
    def aim(self) -> str:
        return words.aim(self)

    @property
    def ratio_name(self) -> str:
        if self.link == "log":
            return {"binomial": "risk ratio", "gamma": "ratio"}.get(self.family, "rate ratio")
        return {"logit": "odds ratio", "cloglog": "hazard ratio"}.get(self.link, "")

    @property
    def scale_name(self) -> str:
        return words.scale_name(self)

    @property
    def predicted(self) -> str:
        return f"{'chance of' if self.classes else 'expected'} {words.event(self)}"

    def meanings(self, places: Sequence[int]) -> list[str]:
        return ratio_meanings(self, places)

    def quality(self, full: bool) -> list[str]:
        return words.quality(self, full)

    def strength(self) -> str:
        return words.strength(self)

    def undefined(self) -> list[str]:
        return words.undefined(self, premises.separation_sentence(self))

    def blocks(self, full: bool) -> list[Block]:
        if (found := self.held_out) is None or not self.design.formula.terms:
            return []
        said = Paragraph(classification_sentences(found))
        return [Heading("How well it classifies"), said, confusion_table(found)] if full else [said]

    def figures(self) -> dict[str, Any]:
        names = ("family", "link", "dispersion", "theta", "log_likelihood", "auc", "classification")
        null = None if self.null is None or self.family == "negative-binomial" else self.null[1]
        ratios = self.ratios.to_dicts() if self.ratio_name else []
        return {**attributes(self, *names), "null_deviance": null, "ratios": ratios}

    def facts(self) -> dict[str, float | str]:
        own = {"Theta": self.theta, "Trials": self.design.trials, "Exposure": self.design.exposure}
        own["Offset"] = " + ".join(offset.label for offset in self.design.formula.offsets)
        return super().facts() | {name: fact for name, fact in own.items() if fact}

    def charts(self) -> dict[str, Drawing]:
        from slopewise.inference.classification_charts import calibration

        return {"calibration": partial(calibration, self.held_out)} if self.held_out else {}

    def looks_of_summary(self) -> list[Look[Any]]:
        return [held_out_look] if self.classes and self.direction is None else []

    def premises(self) -> list[Finding]:
        return premises.premises(self)

    def proposals(self, problem: Finding) -> list[Proposal]:
        if problem.check in ("separation", "events") and premises.takes_firth(self):
            return [Proposal({"firth": True})]
        if problem.check == "dispersion" and self.family == "poisson" and self.response.whole:
            overdispersed = (problem.size or 0.0) > 1 and not self.kind.firth
            return [Proposal({"family": "negative-binomial"})] if overdispersed else []
        return []

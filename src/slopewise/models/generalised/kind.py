"""The options of a generalised linear model."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from slopewise.errors import InputError, quoted
from slopewise.figures import capitalised, listed
from slopewise.fitting.kind import Kind, ParametricKind, option
from slopewise.fitting.needs import Needs
from slopewise.fitting.registry import grouped_kind
from slopewise.options import one_of

if TYPE_CHECKING:
    from slopewise.fitting.frame import ModelFrame

# The default comes first.
LINKS_OF = {
    "binomial": ("logit", "probit", "cloglog", "log"),
    "poisson": ("log", "sqrt", "identity"),
    "negative-binomial": ("log", "sqrt", "identity"),
    "gamma": ("log", "inverse", "identity"),
    "multinomial": ("logit",),
}
MOST_CLASSES = 50
_LINKS = tuple(dict.fromkeys(link for links in LINKS_OF.values() for link in links))
_TAKERS = {
    "exposure": ("poisson", "negative-binomial", "gamma"),
    "trials": ("binomial",),
    "firth": ("binomial", "multinomial", "poisson"),
}
_TITLES = {"logit": "Logistic", "probit": "Probit", "multinomial": "Multinomial logistic"}


@dataclass(frozen=True, kw_only=True)
class GeneralisedKind(ParametricKind):
    name = "generalised"
    called_by = ("family", "link", "exposure", "trials", "firth")
    offers = (
        *("family", "link", "dispersion", "theta", "ratios"),
        *("classes", "auc", "log_loss", "accuracy", "confusion", "classification"),
    )

    family: str | None = option(
        "For yes or no, counts, positive amounts or classes; text needs none", None, (*LINKS_OF,)
    )
    link: str | None = option("By default logit for classes, and otherwise log", None, _LINKS)
    exposure: str | None = option("The time, area or people that each count is over", "COL")
    trials: str | None = option("The response counts successes out of this many", "COL")
    firth: bool = option("Reduce the bias, which keeps estimates finite", None, bool, False)

    def __post_init__(self) -> None:
        super().__post_init__()
        for flag, column in (("--exposure", self.exposure), ("--trials", self.trials)):
            if column is not None and not isinstance(column, str):
                raise InputError(f"{flag} takes the name of a column. Put the values in the table.")
        if self.family is None:
            return
        links = LINKS_OF[one_of(self.family, "--family", [*LINKS_OF])]
        link = one_of(self.link or links[0], f"With --family {self.family}, --link", links)
        for name, takers in _TAKERS.items():
            if getattr(self, name) and self.family not in takers:
                raise InputError(f"--{name} needs {_families(takers)}. Use that, or drop --{name}.")
        if self.exposure and link != "log":
            raise InputError("--exposure multiplies the mean, which needs --link log.")
        if self.firth and link not in ("logit", "probit", "cloglog", links[0]):
            raise InputError(f"--firth needs --link {links[0]}. Use that, or drop --firth.")

    @property
    def link_name(self) -> str:
        return self.link or LINKS_OF[self.family or "binomial"][0]

    @property
    def title(self) -> str:
        family, link = self.family or "binomial", self.link_name
        own = _TITLES.get(family) or _TITLES.get(link)
        title = f"{own or capitalised(family.replace('-', ' '))} regression"
        if not own and (family == "gamma" or link != LINKS_OF[family][0]):
            title += f" with the {link} link"
        return f"{title} by Firth's method" if self.firth else title

    @property
    def model(self) -> str:
        if self.family == "multinomial":
            return "slopewise.models.generalised.multinomial:MultinomialModel"
        return "slopewise.models.generalised.single:SingleModel"

    @property
    def needs(self) -> Needs:
        return Needs(
            groups=True,
            classes=self.family in (None, "binomial", "multinomial") and not self.trials,
            categorical=self.family == "multinomial",
            offsets=self.family != "multinomial",
            exposure=self.exposure,
            trials=self.trials,
            patient=True,
        )

    def suited_to(self, frame: "ModelFrame") -> Kind:
        from slopewise.formula.learning import many_classes_error
        from slopewise.models.generalised.response import refuse_strays

        if (design := frame.design).formula.grouped:
            return grouped_kind(self, frame)
        response, classes = design.formula.response, design.classes
        name, family = quoted(response.title), self.family
        if not design.is_factor(response):
            if family == "multinomial":
                raise InputError(f"The classes of --family multinomial are one column, not {name}.")
            if family is None:
                takers = (own for key, own in _TAKERS.items() if getattr(self, key))
                raise InputError(
                    f"The response {name} is a number, so name its family: "
                    f"{_families(next(takers, (*LINKS_OF,)))}."
                )
            return self
        if len(classes) > MOST_CLASSES:
            raise many_classes_error(response.columns[0], f"{len(classes):,}", MOST_CLASSES)
        if classes[2:] and family != "multinomial" and response.kind == "column":
            refuse_strays(frame)
        fitting = "binomial" if len(classes) == 2 else "multinomial"
        if family not in (None, fitting, "multinomial") or self.trials:
            flag = "--trials" if self.trials else f"--family {family}"
            raise InputError(
                f"The response {name} holds {len(classes)} classes "
                f"({listed([*map(quoted, classes)], 4)}), which {flag} cannot take. Leave that out "
                "to fit the classes, or correct the cells."
            )
        if fitting == "multinomial" and design.offsets:
            raise InputError("A model of several classes takes no offset. Leave it out.")
        return replace(self, family=fitting)


def _families(names: tuple[str, ...]) -> str:
    return listed([f"--family {name}" for name in names], word="or")

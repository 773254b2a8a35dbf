"""How well a model classifies, as a person reads it."""

import numpy as np

from slopewise.document.blocks import Block, Table
from slopewise.errors import spoken
from slopewise.figures import figure, listed, percent, prose
from slopewise.inference.classification import Classification

MOST_CLASSES_SHOWN = 12


def classification_sentences(found: Classification) -> str:
    classes, rates = found.classes, found.sensitivities
    named = [f"class {name}" if name.isdigit() else name for name in classes]
    rows = "On a sample of held-out rows" if found.sampled else "On held-out rows"
    auc = "" if found.auc is None else f"AUC is {figure(found.auc, 3)} and "
    loss = f"{figure(found.log_loss, 3)} ({figure(found.baseline_log_loss, 3)} with no predictors)"
    if len(classes) == 2:
        finds = (
            f"{_rate(rates[1])} of {named[1]} (sensitivity) and {_rate(rates[0])} of "
            f"{named[0]} (specificity)"
        )
    else:
        shown = np.argsort(np.nan_to_num(rates, nan=2), kind="stable")[:3]
        finds = listed([f"{_rate(rates[at])} of {named[at]}" for at in shown])
        finds += ", and no less of the others" if len(classes) > 3 else ""
    commonest = int(found.shares.argmax())
    return prose(
        f"{rows}, {auc}log loss is {loss}. The likeliest class finds {finds}.",
        f"Accuracy is {_rate(found.accuracy)}; always saying {classes[commonest]} gives "
        f"{_rate(found.shares[commonest])}.",
    )


def _rate(share: float) -> str:
    """Never 100% for less than all."""
    return figure(share) if np.isnan(share) else percent(share, 5 if 0.9995 <= share < 1 else 3)


def _count(weight: float) -> str:
    return f"{weight:,.0f}" if weight >= 100 or weight == round(weight) else figure(weight, 3)


def confusion_table(found: Classification) -> Block:
    counts, classes = found.confusion, found.classes
    if len(counts) <= MOST_CLASSES_SHOWN:
        rates = {"Found": found.sensitivities}
        if len(classes) > 2:
            rates = {"Sensitivity": found.sensitivities, "Specificity": found.specificities}
        rows = [
            [name, *map(_count, counts[at]), *(_rate(each[at]) for each in rates.values())]
            for at, name in enumerate(classes)
        ]
        caption = "Held-out rows by true class (down) and likeliest class (across)."
        return Table(["True class", *classes, *rates], rows, caption=caption)
    wrong = counts - np.diag(np.diag(counts))
    worst = np.argsort(-wrong, axis=None, kind="stable")[:MOST_CLASSES_SHOWN]
    rows = [
        [classes[true], classes[said], _count(wrong[true, said])]
        for true, said in zip(*np.divmod(worst, len(wrong)), strict=True)
        if wrong[true, said]
    ]
    caption = spoken("The commonest mistakes; --json gives the whole matrix.")
    return Table(["True class", "Taken for", "Rows"], rows, "llr", caption)

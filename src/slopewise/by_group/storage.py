"""The fits of all the groups in one saved file, each as it would be saved alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopewise.by_group.models import GroupModels
from slopewise.engine.summaries.left_out import LeftOut
from slopewise.files import PathLike
from slopewise.fitting.schema import Shared, plain_data, typed
from slopewise.fitting.storage import (
    BY_GROUP,
    Stored,
    restored_fields,
    restored_model,
    stored_model,
    write_stored,
)
from slopewise.fitting.together import Together, together_class
from slopewise.formula.groups import SavedGroups


@dataclass(frozen=True)
class SavedByGroup:
    groups: SavedGroups
    is_text: bool
    sizes: list[int]
    left_out: LeftOut
    unfitted: int
    reading: dict[str, Any]
    failures: list[tuple[int, str]]
    single: list[tuple[int, Stored]]
    together: Stored | None


def write_groups(
    path: PathLike, models: GroupModels, reading: Mapping[str, Any], inputs: Iterable[PathLike]
) -> None:
    """The `models` are standalone."""
    saved = SavedByGroup(
        SavedGroups.of(models.groups),
        models.is_text,
        models.sizes.tolist(),
        models.left_out,
        models.unfitted,
        dict(reading),
        [*models.failures.items()],
        [(code, stored_model(model, {})) for code, model in models.single.items()],
        None if models.together is None else _stored(models.together),
    )
    write_stored(path, {"method": BY_GROUP, **plain_data(saved)}, inputs)


def _stored(together: Together) -> Stored:
    shared = Shared.of(together.model(int(np.argmax(together.settled))), {})
    return {"method": together.kind.name, **plain_data(shared), **plain_data(together.state())}


def restored_groups(stored: Stored) -> tuple[GroupModels, dict[str, Any]]:
    """The models, and their flags for reading."""
    saved = typed(stored, SavedByGroup)
    models = GroupModels(
        groups=saved.groups.restored(),
        is_text=saved.is_text,
        single={code: restored_model(own)[0] for code, own in saved.single},
        failures=dict(saved.failures),
        together=None if saved.together is None else _restored(saved.together),
        sizes=np.array(saved.sizes),
        left_out=saved.left_out,
        unfitted=saved.unfitted,
    )
    if not len(models.fitted) or len(models.fitted) + len(models.failures) != len(models.groups):
        raise ValueError("each group has a fit or a reason")
    return models, saved.reading


def _restored(stored: Stored) -> Together:
    fields = restored_fields(stored)[0]
    together = together_class(fields["kind"])
    if together is None:
        raise ValueError("this kind fits its groups one at a time")
    own = {name: fields[name] for name in ("kind", "design", "left_out")}
    return together.restore(typed(stored, together.State), **own)

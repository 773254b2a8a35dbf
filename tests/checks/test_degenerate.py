"""Whatever the table, checks and remedies neither fail nor cost the fit."""

import json

import numpy as np
import pytest
from samples import mixed_table

import slopewise as sw
from slopewise.remedies import advice
from slopewise.report import diagnosis

FORMULAS = [
    *("y ~ x", "y ~ x + z", "y ~ x * g", "y ~ g", "y ~ 1", "y ~ 0 + x", "y ~ poly(x, 2)"),
    *("sqrt(y) ~ x", "log1p(y) ~ x + g", "y ~ x + z + g"),
]


def degenerate_column(chance, rows):
    plain, few = chance.normal(size=rows), chance.random(rows) < chance.uniform(1, 4) / rows
    kinds = [
        lambda: plain,
        lambda: np.exp(plain * chance.choice([1, 6, 25])),
        lambda: np.where(few, np.exp(3 * plain), 0.0),
        lambda: np.where(few, 0.0, 5.0),
        lambda: np.where(few, 1e9, plain),
        lambda: np.full(rows, chance.choice([0.0, 3.0])),
        lambda: chance.integers(0, chance.integers(2, 5), rows).astype(float),
        lambda: np.arange(rows) // chance.choice([1, 3, rows // 2]) + 0.0,
        lambda: np.abs(plain) * 10.0 ** chance.choice([-60, -12, 14, 60]),
        lambda: 1e9 + plain.round(1),
        lambda: np.maximum(plain, 0),
    ]
    return kinds[chance.integers(len(kinds))]()


def degenerate_fit(seed):
    """None if the table itself is refused."""
    chance = np.random.default_rng(seed)
    rows = int(chance.choice([2, 3, 4, 5, 7, 12, 25, 60, 200, 1500]))
    data = {name: degenerate_column(chance, rows) for name in "xyz"}
    data["y"] = data["y"] + (chance.random() < 0.25) * data["x"]
    data["g"] = chance.choice([*"abc"], rows, p=[0.8, 0.18, 0.02])
    data["w"] = np.abs(degenerate_column(chance, rows))
    extras = [{"weights": "w"}, {"se": "hc3"}, {"se": "hac"}, {"cluster": "g"}, {"order": "z"}]
    options = chance.choice([{}] * 5 + extras)
    try:
        return sw.fit(str(chance.choice(FORMULAS)), data, **options)
    except sw.InputError:
        return None


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 160, 40))
def test_degenerate_tables(first, tmp_path):
    fits = [fit for seed in range(first, first + 40) if (fit := degenerate_fit(seed))]
    assert len(fits) > 20
    for fit in fits:
        assert len(
            [f for f in fit.to_dict()["findings"] if f["check"] != "response"]
        ) == 6 and "Independence" in fit.summary(full=True)
        assert len(str(fit).splitlines()) <= (
            80 if "*" in fit.formula or "+" in fit.formula else 30
        )
        fit.save(tmp_path / "model.json")


def test_a_response_that_is_nearly_all_zero():
    x, y = np.linspace(1, 9, 200), np.zeros(200)
    y[[3, 20, 41]] = 5200.0, 31.0, 880.0
    found = sw.fit("y ~ x", {"x": x, "y": y}).to_dict()
    assert [term["estimate"] for term in found["terms"]] == pytest.approx(np.polyfit(x, y, 1)[::-1])
    assert found["advice"]


@pytest.mark.slow
@pytest.mark.parametrize("part", ["check_fit", "find_remedies", "sensitivity"])
def test_a_failure_is_told_and_the_fit_stands(part, monkeypatch, tmp_path):
    data = mixed_table()
    plain = sw.fit("y ~ x + a", data, checks=False)
    monkeypatch.setattr(diagnosis, "SURVIVED", (Exception,))
    monkeypatch.setattr(advice if part == "find_remedies" else diagnosis, part, lambda *_: [][0])
    fit = sw.fit("y ~ x + a", data, save=tmp_path / "model.json", report=tmp_path / "fit.html")
    found = json.loads(json.dumps(fit.to_dict()))
    assert found["terms"] == plain.to_dict()["terms"]
    assert bool(found["findings"]) == (part != "check_fit")
    for said in (found["failures"][0], str(fit), (tmp_path / "fit.html").read_text()):
        assert "IndexError" in said
    assert sw.load(tmp_path / "model.json").terms.equals(plain.terms)

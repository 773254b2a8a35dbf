"""A short run of the simulation in benchmarks/, with room for its noise."""

import runpy
from pathlib import Path

import pytest

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "verdicts.py"))
RUNS = 40


def rates(case):
    return SIMULATION["rates"](case, *SIMULATION["simulate"](case, RUNS, [SIMULATION["ours"]]))


@pytest.mark.slow
def test_sound_models_seldom_raise_an_alarm():
    alarms = [
        rates(case)[1] for case in SIMULATION["SOUND"] if case.rows == 200 and not case.others
    ]
    assert sum(alarms) / len(alarms) <= 0.03


@pytest.mark.slow
@pytest.mark.parametrize("name", SIMULATION["DEFECTS"])
def test_each_defect_is_found_and_little_else(name):
    found, others = rates(next(case for case in SIMULATION["FLAWED"] if case.name == name))
    assert found >= 0.95
    assert others <= 0.10

import pytest

from slopewise.api import diagnosis


@pytest.fixture(autouse=True)
def checks_fail_loudly(monkeypatch):
    """Users keep their fit when a check fails. A test must see the failure."""
    monkeypatch.setattr(diagnosis, "SURVIVED", ())

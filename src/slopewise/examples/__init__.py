"""The classroom tables that ship in the package, read as `example:NAME`."""

from pathlib import Path

from slopewise.errors import InputError, quoted
from slopewise.figures import listed

_FOLDER = Path(__file__).parent


def example_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.csv"))


def example_path(name: str) -> Path:
    if name not in example_names():
        raise InputError(
            f"There is no example {quoted(name)}. Choose {listed(example_names(), word='or')}."
        )
    return _FOLDER / f"{name}.csv"

import re
from pathlib import Path

import slopewise

LAYERS = [
    *("cli", "api", "present", "analysis", "worked", "models", "engine", "formula"),
    *("summaries", "sources", "numeric"),
]


def test_imports_point_one_way():
    root, upward = Path(slopewise.__file__).parent, []
    for depth, layer in enumerate(LAYERS):
        files = list((root / layer).rglob("*.py"))
        assert files
        for file in files:
            used = re.findall(r"(?:from|import) slopewise\.(\w+)", file.read_text(encoding="utf-8"))
            upward += [(file.name, name) for name in used if name in LAYERS[:depth]]
    assert upward == []


def test_every_command_has_a_function_of_the_same_name():
    from slopewise.cli import commands

    names = commands.list_commands(None)
    assert "fit" in names and all(callable(getattr(slopewise, name)) for name in names)

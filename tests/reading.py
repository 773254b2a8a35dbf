"""Reading a table through to its cells, as the tests of the readers do."""

import pickle

import polars as pl
import pytest

from slopewise.engine.threads import Threads
from slopewise.errors import InputError
from slopewise.tables.base import Role
from slopewise.tables.opening import open_table


class Elsewhere:
    """Like a cluster, it sees only what survives pickling."""

    remote = True

    def __call__(self, function, items, label):
        for item in items:
            yield shipped(shipped(function)(shipped(item)))


def shipped(value):
    return pickle.loads(pickle.dumps(value))  # noqa: S301


def select(data, columns=None, role=Role.ANY, run=None, **options):
    table = open_table(data, **options)
    names = table.names if columns is None else map(table.resolve, columns)
    return table.select(dict.fromkeys(names, role), run or Threads())


def cells(source):
    """By column, with None for every gap."""
    frames = [partition.read() for partition in source.partitions]
    for frame, partition in zip(frames, source.partitions, strict=True):
        assert dict(frame.schema) == dict(source.schema)
        assert frame.height == partition.rows
    whole = pl.concat([pl.DataFrame(schema=source.schema), *frames])
    return {c.name: (c.fill_nan(None) if c.dtype.is_float() else c).to_list() for c in whole}


def read(data, *args, **options):
    return cells(select(data, *args, **options))


def refusal(data, *args, **options):
    with pytest.raises(InputError) as caught:
        read(data, *args, **options)
    return caught.value.args[0]  # with its flags, as a shell shows it

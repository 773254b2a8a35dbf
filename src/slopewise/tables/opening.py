"""From whatever the user has, files or a frame, to a Table."""

import glob
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias, Unpack

from slopewise.errors import InputError, quoted
from slopewise.examples import example_path
from slopewise.tables.base import ReadOptions, Table
from slopewise.tables.columnar import Columnar
from slopewise.tables.frames import frame_part
from slopewise.tables.options import Options, checked
from slopewise.tables.parts import Part, reading, with_rivals
from slopewise.tables.storage import File
from slopewise.tables.table import Parts
from slopewise.tables.text import Text, chunks

# Paths or globs, an open file, a dict of columns, a data frame, or a Table.
Data: TypeAlias = Any

_PACKED = {b"\x1f\x8b": "gzip", b"BZh91AY&": "bz2", b"\xfd7zXZ\0": "lzma"}


def open_table(data: Data, **reading: Unpack[ReadOptions]) -> Table:
    return _opened(data, checked(reading))


def open_new_rows(data: Data, **reading: Unpack[ReadOptions]) -> Table:
    """For one answer a row: a row of empty cells is kept, so that later rows keep their places."""
    return _opened(data, replace(checked(reading), gap_rows=True))


def open_arrays(columns: Mapping[str, Any]) -> Table:
    """For a program's own arrays, in which no row is a total and no number a code."""
    return _opened(columns, replace(checked({}), verbatim=True))


def _opened(data: Data, options: Options) -> Table:
    if isinstance(data, Parts):
        return data.with_gap_rows(_parts) if options.gap_rows else data
    if isinstance(data, str | os.PathLike):
        data = [data]
    if isinstance(data, list | tuple) and all(isinstance(d, str | os.PathLike) for d in data):
        return _open_files([os.fsdecode(name) for name in data], options)
    if type(data).__module__.startswith("dask") and hasattr(type(data), "columns"):
        from slopewise.tables.dask_frames import DaskFrame

        return Parts([[DaskFrame(data)]], options)
    if hasattr(type(data), "readline"):
        name = getattr(data, "name", None)
        file = File.of(chunks(data, "the open file"), "the open file")
        paths = [Path(name)] if isinstance(name, str) else []
        return Parts([_parts(file, options)], options, paths, [file])
    return Parts([[frame_part(data)]], options)


def _open_files(names: Sequence[str], options: Options) -> Table:
    if not names:
        raise InputError("No table was given. Give a file name, or - for standard input.")
    inputs: dict[object, tuple[str, Sequence[Part]]] = {}
    paths, files = [], []
    for name in (match for given in names for match in _matches(given)):
        label = "standard input" if name == "-" else quoted(name, 200)
        path = example_path(name[8:]) if _is_example(name) else Path(name)
        with reading(label, "Check its name and its permissions."):
            status = None if name == "-" else path.stat()
            identity = status and (status.st_dev, status.st_ino or path.resolve())
            if identity in inputs:
                raise InputError(
                    f"{label} is given twice (first as {inputs[identity][0]}), so its rows would "
                    "count twice. Name it once."
                )
            files.append(_file(name, path, label))
        inputs[identity] = label, _parts(files[-1], options)
        paths += [path.absolute()] if status else _redirected()
    return Parts([parts for _, parts in inputs.values()], options, paths, files)


def _redirected() -> list[Path]:
    """With `< file`, standard input is a file that no output may overwrite."""
    return [Path("/dev/stdin")] if os.path.isfile("/dev/stdin") else []


def _is_example(name: str) -> bool:
    return name.startswith("example:") and not os.path.exists(name)


def _matches(name: str) -> Iterator[str]:
    shown = quoted(name, 200)
    if re.match(r"[A-Za-z][-+.\w]+://", name):
        raise InputError(
            f"{shown} is an address, and slopewise reads only local files. Download it first."
        )
    if name == "-" or _is_example(name):
        yield name
        return
    name = name if os.path.exists(name) else os.path.expanduser(name)
    if os.path.isdir(name):
        raise InputError(
            f"{shown} is a folder. Name a file in it, or a pattern such as "
            f"{quoted(os.path.join(name, '*.csv'), 200)}."
        )
    if os.path.exists(name):
        yield name
        return
    # The folder's own name may have brackets in it.
    patterns = () if "\0" in name else (name, name.replace("[", "[[]"))
    found = next(filter(None, (glob.glob(each, recursive=True) for each in patterns)), [])
    if not (files := [path for path in found if not os.path.isdir(path)]):
        raise InputError(
            f"No file matches {shown}." if "*" in name else f"There is no file {shown}."
        )
    yield from sorted(files, key=_natural)


def _natural(name: str) -> list[str]:
    """part-2 comes before part-10."""
    return [run.zfill(20) if run.isdigit() else run for run in re.split(r"([0-9]+)", name)]


def _file(name: str, path: Path, label: str) -> File:
    """A pipe can be read only once, so it is copied."""
    if name == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table in, or name a file.")
        return File.of(chunks(getattr(sys.stdin, "buffer", sys.stdin), label), label)
    if path.is_file():
        return File.at(path, label)
    with path.open("rb") as stream:
        return File.of(chunks(stream, label), label)


def _parts(file: File, options: Options) -> Sequence[Part]:
    """The format is told from the first bytes, since names mislead and a pipe has none."""
    suffix, start = file.path.suffix.lower(), file.read(0, 16)
    for magic, module in _PACKED.items():
        if re.sub(rb"^BZh\d", b"BZh9", start).startswith(magic):
            with file.open() as stream, import_module(module).open(stream) as unpacked:
                file = File.of(chunks(unpacked, file.label), file.label)
            start = file.read(0, 16)
    if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        from slopewise.tables.workbooks import sheets

        if suffix == ".zip":
            raise InputError(f"{file.label} is a zip archive. Unpack it, and name the table.")
        return sheets(file, options)
    ends_as_parquet = file.read(max(file.size - 5, 0), 5) == b"\0PAR1"
    if start.startswith((b"PAR1\x15", b"ARROW1\0")) or ends_as_parquet:
        return [Columnar(file, parquet=start.startswith(b"PAR1"))]
    if start.startswith(b"\xff\xff\xff\xff"):
        from pyarrow.ipc import open_stream

        # As Arrow data, a column is converted only if it is used.
        with file.open() as stream, reading(file.label):
            part = frame_part(open_stream(stream).read_all())
        part.label, part.in_memory = file.label, False
        return [part]
    stata = re.match(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", start) is not None
    if stata or start.startswith((b"$FL2", b"$FL3")):
        from slopewise.tables.labelled import Labelled

        return [Labelled(file, stata, options.encoding)]
    text = Text(file, options.encoding)
    opening = text.file.read(text.start, 200).lstrip()
    if re.match(rb"\[\s*[{\[]|\{\s*\n", opening):
        raise InputError(
            f"{file.label} is JSON. Save it as JSON Lines, with one object on each line."
        )
    if re.match(rb"(?i)<(?:\?xml|!doctype|html|table)", opening):
        raise InputError(f"{file.label} is a web page or XML. Save the table as CSV or xlsx.")
    if re.match(rb'\{\s*["}]', opening) or (opening and suffix in (".jsonl", ".ndjson")):
        from slopewise.tables.json_lines import JsonLines

        return [JsonLines(text)]
    from slopewise.tables.delimited import Delimited

    return with_rivals(partial(Delimited, text), options)

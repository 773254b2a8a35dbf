"""Writing files whole or not at all, and never over an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from slopewise.errors import InputError, quoted

PathLike: TypeAlias = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse a path that cannot be written or that is one of the inputs."""
    target, shown = Path(os.path.realpath(os.path.expanduser(path))), quoted(os.fspath(path), 200)
    if not os.path.isdir(target.parent):
        raise InputError(f"Cannot write {shown}: its folder does not exist. Create it first.")
    if os.path.exists(target):
        if not target.is_file():
            raise InputError(f"Cannot write {shown}: it is not a plain file. Give a file name.")
        if any(os.path.exists(source) and target.samefile(source) for source in inputs):
            raise InputError(f"{shown} is an input and would be overwritten. Choose another name.")
    return target


def check_page(path: PathLike | None, inputs: Iterable[PathLike] = ()) -> Path | None:
    """As `check_output`, for any HTML page, which must not pass for a file of another kind."""
    if path is None:
        return None
    target, suffix = check_output(path, inputs), Path(path).suffix.lower()
    if suffix not in ("", ".html", ".htm"):
        raise InputError(
            f"Cannot write {quoted(os.fspath(path), 200)}: the page is HTML. End its name in .html"
            + (", and print it from a browser to get a PDF." if suffix == ".pdf" else ".")
        )
    return target


@contextmanager
def replacing(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block ends well, and vanishes if not."""
    target = check_output(path, inputs)
    scratch = target.with_name(f".slopewise-{secrets.token_hex(6)}{target.suffix}")
    try:
        # A private file stays private, also while its replacement is being written.
        scratch.touch(mode=target.stat().st_mode & 0o777 if target.exists() else 0o666)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {quoted(os.fspath(path), 200)}: {error.strerror or error}. "
            "Free some space or choose another place."
        ) from error
    finally:
        if os.path.exists(scratch):
            scratch.unlink()


def write_text(path: PathLike, text: str, inputs: Iterable[PathLike] = ()) -> None:
    with replacing(path, inputs) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_page(path: PathLike, html: str, inputs: Iterable[PathLike] = ()) -> None:
    check_page(path, inputs)
    write_text(path, html, inputs)

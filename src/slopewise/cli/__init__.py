"""The command line: each command's module parses flags, calls the library and prints."""

import errno
import gc
import io
import os
import signal
import sys
from collections import Counter
from importlib import import_module
from pkgutil import iter_modules
from threading import Timer
from traceback import walk_stack
from types import FrameType
from typing import Any

import click

from slopewise.errors import InputError, printable, speaking_flags
from slopewise.version import __version__


class _Commands(click.Group):
    """Every public module here is a command, imported only when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in iter_modules(__path__) if module.name[0] != "_"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """click lets the last of a repeated flag win, which would silently lose the others."""
        name, command, rest = super().resolve_command(ctx, args)
        assert command is not None
        inner = click.Context(command, ctx, name, resilient_parsing=True)
        for flag, count in Counter(command.make_parser(inner).parse_args([*rest])[2]).items():
            repeatable = flag.multiple or (
                getattr(flag, "is_flag", False) and not flag.secondary_opts
            )
            if count > 1 and not repeatable:
                names = " or ".join([*flag.opts, *flag.secondary_opts])
                raise InputError(f"{names} is given {count} times. Give it once.")
        return name, command, rest

    def invoke(self, ctx: click.Context) -> None:
        try:
            with speaking_flags():
                super().invoke(ctx)
        except InputError as error:
            click.echo("Error: " + "\n".join(map(printable, error.args[0].split("\n"))), err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(130)
        except OSError as error:
            # Files report their own troubles, so this is standard output on a full disk.
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            click.echo(f"Error: Cannot write the output: {error.strerror}.", err=True)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the exit would fail to flush again
            ctx.exit(2)


@click.group("slopewise", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def commands() -> None:
    """How does y depend on x? The numbers, whether to believe them, and the working.

    Try: slopewise demo
    """


def main() -> None:
    # The fold has one thread a core already; BLAS threads on top of those only contend.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Unwind on termination too, so that scratch files are removed. nohup's choice stands.
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        if (ending := getattr(signal, name, None)) and signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, _unwind)
    if os.name == "nt" and "PYTHONIOENCODING" not in os.environ:
        _write_utf8()
    # Nearly all that the collector would scan is modules, which last until the exit.
    gc.set_threshold(50_000)
    try:
        # We match patterns ourselves. click would also expand the * of a formula, and %d% or $x.
        commands(prog_name="slopewise", windows_expand_args=False)
    finally:
        gc.freeze()


def _unwind(number: int, frame: FrameType | None) -> None:
    # A library may take any error in an import for a missing module, and carry on.
    if any("importlib" in caller.f_code.co_filename for caller, _ in walk_stack(frame)):
        Timer(0.02, signal.raise_signal, [number]).start()
    else:
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _write_utf8() -> None:
    """Windows gives a redirected stream a code page, which lacks signs such as ρ and −."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)

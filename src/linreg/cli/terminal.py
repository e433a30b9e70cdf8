"""How both commands behave on a terminal and in a pipeline."""

import argparse
import atexit
import difflib
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Callable
from typing import NoReturn

from linreg.errors import FileError, LinregError, LinregWarning
from linreg.kernels.threads import library_calls
from linreg.printing import plain_text
from linreg.tables.table import STANDARD_INPUT

# What a shell reports for a command that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141


class UsageError(LinregError):
    """The command line is wrong."""


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, with the option that may have been meant."""

    def error(self, message: str) -> NoReturn:
        wrong = re.search(r"(?:unrecognized arguments: |invalid choice: ')([-\w]+)", message)
        known = set(re.findall(r"--[-\w]+|(?<=[{,])\w+(?=[,}])", self._all_usage()))
        close = difflib.get_close_matches(wrong[1], known, n=1) if wrong else []
        raise UsageError(f"{message}; did you mean {close[0]}?" if close else f"{message}; see {self.prog} --help")

    def _all_usage(self) -> str:
        commands = [action.choices for action in self._actions if isinstance(action.choices, dict)]
        return self.format_help() + "".join(parser.format_help() for group in commands for parser in group.values())


def yellow(text: str) -> str:
    """Coloured only on a terminal that has colours."""
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[33m{text}\x1b[0m" if coloured else text


def run_command(name: str, command: Callable[[], None]) -> int:
    """Run a command and give its exit status. What goes wrong takes one line of standard error."""

    def fail(message: object, status: int) -> int:
        print(f"{name}: {plain_text(str(message))}", file=sys.stderr)
        return status

    # Collecting the objects of Polars and SciPy at exit would take a sixth of a small command's time.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            # The printed table has a note for each of these.
            warnings.simplefilter("ignore", LinregWarning)
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.showwarning = lambda message, *_: print(f"{name}: {plain_text(str(message))}", file=sys.stderr)
            command()
        sys.stdout.flush()
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except KeyboardInterrupt:
        status = fail("interrupted", INTERRUPTED)
        if library_calls():  # an orderly exit would wait for them
            os._exit(status)
        return status
    except LinregError as error:
        return fail(error, 2 if isinstance(error, UsageError) else 1)
    except MemoryError:
        return fail("out of memory; use fewer columns or levels", 1)
    except OSError as error:
        _discard_output()
        return fail(error, 1)
    return 0


def _discard_output() -> None:
    """Python would otherwise try to flush it again at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def check_outputs(outputs: list[str | None], inputs: list[str]) -> None:
    """Refuse, before any long work, an output that cannot be written or that would replace an input."""
    paths = [path for path in outputs if path]
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise UsageError(f"two outputs are both {paths[0]}; give each its own name")
    for path in paths:
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(os.path.abspath(path))):
            raise FileError(f"cannot write {path}: it is a folder, or its folder does not exist")
        if os.path.isfile(path) and any(_is_same_file(path, source) for source in inputs):
            raise UsageError(f"{path} is an input, and writing would replace it; choose another name")


def _is_same_file(path: str, source: str) -> bool:
    try:
        return os.path.samestat(os.stat(path), os.stat(sys.stdin.fileno() if source == STANDARD_INPUT else source))
    except OSError:
        return False

"""Everything that linreg raises or warns."""

import importlib
from types import ModuleType


class LinregError(Exception):
    """The base of every error that linreg raises."""


class InputError(LinregError, ValueError):
    """Data or an argument has a value that cannot be used."""


class InputTypeError(LinregError, TypeError):
    """Data or an argument is of a kind that cannot be used."""


class FileError(LinregError, OSError):
    """A file cannot be read or written."""


class OutOfRangeError(InputError, IndexError):
    """An index is outside a matrix."""


class ConvergenceError(LinregError, ArithmeticError):
    """A solver could not meet its optimality condition."""


class MissingExtraError(LinregError, ImportError):
    """A feature needs an optional package that is not installed."""


class LinregWarning(UserWarning):
    """The fit is right, but something was left out of it."""


def import_extra(module: str, package: str, purpose: str) -> ModuleType:
    """Import an optional module, or say which package provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(f"{purpose} needs {package}: pip install {package}") from error

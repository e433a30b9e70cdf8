"""Fast, exact linear regression."""

from linreg.api.fit import fit
from linreg.api.moments import Moments
from linreg.errors import ConvergenceError, FileError, InputError, InputTypeError, LinregError, LinregWarning
from linreg.results.model import Model, load

__all__ = [
    "ConvergenceError",
    "FileError",
    "InputError",
    "InputTypeError",
    "LinregError",
    "LinregWarning",
    "Model",
    "Moments",
    "fit",
    "load",
]

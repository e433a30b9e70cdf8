"""Fast, exact linear regression."""

from linreg.api.fit import fit
from linreg.api.fit_cv import fit_cv
from linreg.api.moments import Moments
from linreg.api.train import train
from linreg.errors import (
    ConvergenceError,
    FileError,
    InputError,
    InputTypeError,
    LinregError,
    LinregWarning,
    MissingExtraError,
    OutOfRangeError,
)
from linreg.matrix import Matrix, Scaler, gradient
from linreg.results.model import Model, load
from linreg.tables.table import Table

__version__ = "0.1.0"

__all__ = [
    "ConvergenceError",
    "FileError",
    "InputError",
    "InputTypeError",
    "LinregError",
    "LinregWarning",
    "Matrix",
    "MissingExtraError",
    "Model",
    "Moments",
    "OutOfRangeError",
    "Scaler",
    "Table",
    "fit",
    "fit_cv",
    "gradient",
    "load",
    "train",
]

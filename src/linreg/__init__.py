"""Fast, exact linear regression."""

from linreg.errors import ConvergenceError, InputError, InputTypeError, LinregError, LinregWarning

__all__ = ["ConvergenceError", "InputError", "InputTypeError", "LinregError", "LinregWarning"]

"""Checks and warnings that the public functions share."""

import math
import warnings
from numbers import Real

from linreg.errors import InputError, LinregWarning
from linreg.results.model import Model
from linreg.results.notes import dropped_note
from linreg.results.records import Penalty


def as_penalty(l1: float, l2: float, standardize: bool) -> Penalty | None:
    """None if there is no penalty."""
    if type(l1) is type(l2) is float and l1 == l2 == 0:
        return None
    for name, value in ("l1", l1), ("l2", l2):
        if not (isinstance(value, Real) and 0 <= value < math.inf):
            raise InputError(f"{name} must be a finite number, 0 or more; got {value!r}")
    return Penalty(float(l1), float(l2), bool(standardize)) if l1 or l2 else None


def warn_of_dropped(model: Model) -> Model:
    """Warn at the line that called the public function."""
    if model.dropped:
        warnings.warn(dropped_note(model), LinregWarning, stacklevel=3)
    return model

"""What a model remembers of how it was fitted."""

from dataclasses import dataclass

from linreg.sources.block import Floats


@dataclass(frozen=True)
class Penalty:
    """l2·‖coef‖² + l1·‖coef‖₁, on the standardised columns or on the columns as given."""

    l1: float
    l2: float
    standardize: bool


@dataclass(frozen=True, eq=False)
class History:
    """The course of gradient descent."""

    iterations: Floats
    """The steps, counted from 1, at which the loss was kept."""
    loss: Floats
    """The mean squared error before each of those steps."""
    learning_rate: float


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    """The fits and the cross-validation behind a chosen penalty. Each array has a row for each penalty."""

    penalties: Floats
    coef: Floats
    intercept: Floats
    cv_mse: Floats
    cv_stderr: Floats
    chosen: int
    """The index of the model's own penalty."""
    l1_ratio: float
    spread: Floats
    """The deviation of each term, which makes the coefficients comparable."""


def still_falling(cv_mse: Floats, cv_stderr: Floats) -> bool:
    """Whether a cross-validation curve ends at its least error, with a last tenth that gained a standard error."""
    return bool(cv_mse.argmin() == len(cv_mse) - 1 and cv_mse[-2 - len(cv_mse) // 10 :][0] > cv_mse[-1] + cv_stderr[-1])

"""The tutorials' building blocks, for people who write their own loop: `Matrix`, `Scaler` and `gradient`."""

from linreg.matrix.gradients import gradient
from linreg.matrix.matrix import Matrix
from linreg.matrix.scaler import Scaler

__all__ = ["Matrix", "Scaler", "gradient"]

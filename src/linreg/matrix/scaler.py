"""A standardisation that is learnt on some rows and applied to others."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from linreg.errors import InputError
from linreg.matrix.columns import follows_csharp, refuse_non_finite, rescale, standardisation
from linreg.matrix.matrix import shaped_like
from linreg.matrix.products import precision_of
from linreg.sources.arrays import as_columns, as_numbers
from linreg.sources.block import Array, Floats


@dataclass(frozen=True, eq=False)
class Scaler:
    """Each column's mean and population deviation. A constant column gets a scale that leaves it at about 0."""

    mean: Floats
    scale: Floats
    names: tuple[str, ...] = ()
    """The columns of the frame that it was learnt on, so that one with other columns is refused."""

    @classmethod
    def fit(cls, X: Any, *, single_pass: bool = False) -> Scaler:
        """Learn from the rows of X, in two passes or in one."""
        rows = as_columns(X, "X")
        mean, scale = standardisation(rows, follows_csharp(rows), single_pass)
        if np.isnan(scale).any():
            refuse_non_finite(rows, "X")
        return cls(mean, scale, _column_names(X))

    def transform(self, X: Any) -> Any:
        """(X − mean) / scale: a new Matrix for a Matrix, or else a new array. float32 stays float32."""
        rows, out = self._rows_and_result(X)
        rescale(rows, np.array(self.mean, np.float64), np.array(self.scale, np.float64), out)
        return shaped_like(X, out)

    def inverse_transform(self, X: Any) -> Any:
        """X·scale + mean, which undoes `transform`."""
        rows, out = self._rows_and_result(X)
        np.multiply(rows, self.scale, out=out)
        out += self.mean
        return shaped_like(X, out)

    def _rows_and_result(self, X: Any) -> tuple[Array, Array]:
        given, names = as_numbers(X, "X"), _column_names(X)
        rows = given[None] if given.shape == np.shape(self.scale) else as_columns(given, "X")
        if not (rows.shape[1],) == np.shape(self.mean) == np.shape(self.scale):
            raise InputError(f"the scaler has {np.size(self.scale)} columns, but X has shape {np.shape(X)}")
        if names and self.names and names != self.names:
            raise InputError(f"the scaler has the columns {list(self.names)}, but X has {list(names)}")
        return rows, np.empty_like(rows, precision_of(rows.dtype))


def _column_names(X: Any) -> tuple[str, ...]:
    return tuple(map(str, getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", ())))

"""Which cells of a matrix an index or a ratio means. Unlike in NumPy, a selection keeps both dimensions."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from linreg.errors import InputError, OutOfRangeError
from linreg.sources.block import Array

Selection = int | slice | Sequence[int] | Array
ALL = slice(None)
_POSITION = (int, np.integer)


def select(data: Array, key: Any) -> Array:
    """One cell for two positions. Otherwise a 2-D array, which is a view unless `key` has a list."""
    try:
        part: Array = data[_index(data, key)]
    except (IndexError, TypeError, ValueError) as error:
        raise OutOfRangeError(f"cannot index a matrix of shape {data.shape}: {error}") from None
    return part


def assign(data: Array, key: Any, values: Array) -> None:
    """Give the selected cells one number, or values of their shape. A vector fits one row or one column."""
    shape = select(data, key).shape
    if values.ndim and values.shape != shape and not (values.ndim == 1 and {*shape} == {1, len(values)}):
        raise InputError(f"cannot assign shape {values.shape} to a selection of shape {shape}")
    data[_index(data, key)] = values.reshape(shape) if values.ndim else values


def _index(data: Array, key: Any) -> tuple[Any, ...]:
    parts = key if type(key) is tuple else (key, ALL)
    if len(parts) != 2:
        raise IndexError(f"it has 2 dimensions, not {len(parts)}")
    if type(parts[0]) is bool or type(parts[1]) is bool:
        raise IndexError("True or False is no position")
    if isinstance(parts[0], _POSITION) and isinstance(parts[1], _POSITION):
        return int(parts[0]), int(parts[1])
    rows, columns = map(_axis_index, parts, data.shape, ("row", "column"))
    if not (isinstance(rows, slice) or isinstance(columns, slice)):
        raise IndexError("with two lists, select the rows first and then the columns")
    return rows, columns


def _axis_index(index: Any, length: int, axis: str) -> slice | Array:
    if isinstance(index, slice) or index is ...:
        return ALL if index is ... else index
    if isinstance(index, _POSITION):
        if not -length <= index < length:
            raise IndexError(f"there is no {axis} {index}")
        return slice(int(index), int(index) + 1 or None)
    positions = np.asarray(index)
    if positions.dtype == bool and positions.shape == ((length, 1) if axis == "row" else (1, length)):
        return positions.ravel()
    if positions.ndim != 1:
        raise IndexError(f"a {axis} index is a whole number, a slice, a list, or a mask with a value for each {axis}")
    return positions if positions.size else positions.astype(np.intp)


def rows_in_share(rows: int, ratio: float) -> int:
    """rows × ratio, rounded down as a person would: 90 × 0.7 is 63, though `int(90 * 0.7)` is 62."""
    if not (isinstance(ratio, Real) and 0 <= float(ratio) <= 1):
        raise InputError(f"ratio must be a number from 0 to 1; got {ratio!r}")
    as_typed = float(str(ratio) if isinstance(ratio, np.floating) else ratio)
    return int(rows * (as_typed + 1e-15))

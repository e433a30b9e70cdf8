"""Arrays, lists and anything else that NumPy understands, checked and turned into a block."""

import sys
from functools import lru_cache
from typing import Any

import numpy as np

from linreg.errors import InputError, InputTypeError
from linreg.polars_effects import refuse_forked_polars
from linreg.sources.block import Array, Block, Schema

EPSILON = sys.float_info.epsilon
FLOAT64 = np.dtype(np.float64)


def as_numbers(value: Any, what: str) -> Array:
    """`value` as an array of a real dtype, without a copy if it is one. Masked values and None become NaN."""
    if type(value) is not np.ndarray:
        if value is None:
            raise InputTypeError(f"{what} is None")
        value = _as_array(value, what)
    array: Array = value
    kind = array.dtype.kind
    if kind in "fiub":
        return array
    if kind == "O":
        return _from_objects(array, what)
    found = {"c": "complex numbers", "U": "text", "S": "text", "T": "text", "M": "dates", "m": "durations"}
    raise InputTypeError(f"{what} must hold real numbers, but holds {found.get(kind, array.dtype)}")


def _as_array(value: Any, what: str) -> Array:
    if isinstance(value, str):
        raise InputTypeError(f"{what} is the text {value!r:.60}, not numbers; only a table's columns go by name")
    if type(value).__module__.startswith("polars.dataframe"):
        refuse_forked_polars()
    if hasattr(value, "toarray"):
        raise InputTypeError(f"{what} is a sparse matrix; linreg takes dense data, so pass {what}.toarray()")
    if hasattr(value, "filled") and hasattr(value, "mask"):
        data = as_numbers(np.asarray(value.data), what)
        return np.where(value.mask, np.nan, data) if value.mask.any() else data
    try:
        if isinstance(value, list | tuple) and "numpy.ma" in sys.modules and np.ma.MaskedArray in set(map(type, value)):
            return _as_array(np.ma.stack(value), what)  # `asarray` would take the masks off
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"the rows of {what} must all have the same length") from error


def _from_objects(array: Array, what: str) -> Array:
    # NumPy's own conversion would parse text and discard the imaginary part of its complex scalars.
    for kind in set(map(type, array.flat)):
        if issubclass(kind, str | bytes | complex | np.complexfloating | np.datetime64 | np.timedelta64):
            example = next(value for value in array.flat if type(value) is kind)
            raise InputTypeError(f"{what} must hold real numbers, but holds {example!r}")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputTypeError(f"{what} must hold real numbers: {error}") from error


def as_labels(clusters: Any) -> Array:
    """Labels as an array in which different ones stay different, and missing ones missing."""
    labels = _as_array(clusters, "clusters")
    if labels.dtype.kind == "f" and not isinstance(clusters, np.ndarray) and (np.abs(labels) >= 2**53).any():
        # Beside a null, large whole numbers have been rounded.
        return np.array(clusters.to_pylist() if hasattr(clusters, "to_pylist") else list(clusters), dtype=object)
    # In a list of strings, NumPy would turn a NaN into the label "nan".
    return np.array(clusters, dtype=object) if labels.dtype.kind == "U" and type(clusters) is list else labels


def as_columns(value: Any, what: str) -> Array:
    """`value` as a 2-D array of numbers, in which a 1-D input is one column."""
    array = value if type(value) is np.ndarray and value.dtype is FLOAT64 else as_numbers(value, what)
    if array.ndim == 2:
        return array
    if array.ndim == 1:
        return array[:, None]
    raise InputError(f"{what} must have 1 or 2 dimensions, but has shape {array.shape}")


def one_per_row(array: Array, what: str, rows: int) -> Array:
    """`array` as a vector of `rows` values."""
    if array.shape not in ((rows,), (rows, 1)):
        raise InputError(f"{what} needs one value for each of the {rows} rows, but has shape {array.shape}")
    return array.reshape(rows)


def epsilon_of(dtype: np.dtype[Any]) -> float:
    """The relative rounding of numbers given in `dtype`, once they are read as float64."""
    return max(float(np.finfo(dtype).eps), EPSILON) if dtype.kind == "f" else EPSILON


@lru_cache(maxsize=32)
def array_schema(features: int, targets: int, dtype: np.dtype[Any]) -> Schema:
    return Schema(
        tuple(f"x{j}" for j in range(features)),
        ("y",) if targets == 1 else tuple(f"y{j}" for j in range(targets)),
        (epsilon_of(dtype),) * features,
    )


def _as_features(X: Any, like: Schema) -> Array:
    """New rows for a fitted model, which only their position can match to its features."""
    X, width = as_numbers(X, "X"), len(like.features)
    if like.categorical:
        raise InputTypeError(f"the model has the categorical column {like.categorical[0]!r}, so X must be a table")
    rows = X[None] if X.shape == (width,) else as_columns(X, "X")
    if rows.shape[1] != width:
        raise InputError(f"the model has {width} features, but X has shape {X.shape}")
    return rows


def open_arrays(
    X: Any,
    y: Any,
    weights: Any = None,
    frequencies: Any = None,
    clusters: Any = None,
    drop_missing: bool = False,
    like: Schema | None = None,
) -> Block:
    """A block of views of the arrays. Without `y` it has no targets."""
    X = as_columns(X, "X") if like is None else _as_features(X, like)
    rows, width = X.shape
    if y is None:
        block = Block(array_schema(width, 0, X.dtype), rows, [X], [])
    else:
        y = as_columns(y, "y")
        if len(y) != rows:
            raise InputError(f"X has {rows} rows, but y has {len(y)}")
        block = Block(array_schema(width, y.shape[1], X.dtype), rows, [X], [y])
    if weights is not None:
        block.weights = one_per_row(as_numbers(weights, "weights"), "weights", rows)
    if frequencies is not None:
        block.frequencies = one_per_row(as_numbers(frequencies, "frequencies"), "frequencies", rows)
    if clusters is not None:
        block.clusters = one_per_row(as_labels(clusters), "clusters", rows)
    block.drop_missing = drop_missing
    return block

"""The one door through which rows come in."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from linreg.errors import InputError, InputTypeError
from linreg.sources.arrays import open_arrays
from linreg.sources.block import Schema, Source, is_dask


def _is_table(X: Any) -> bool:
    """Whether X has named columns: a frame, a file, or several of them."""
    if isinstance(X, Sequence) and not isinstance(X, str | bytes):
        return bool(X) and X[0] is not None and not isinstance(X[0], list | tuple) and _is_table(X[0])
    if isinstance(X, str | os.PathLike | Iterator) or hasattr(type(X), "columns"):
        return True
    return not (np.isscalar(X) or hasattr(X, "__array__") or hasattr(X, "toarray"))


def open_rows(
    X: Any,
    y: Any,
    weights: Any = None,
    frequencies: Any = None,
    clusters: Any = None,
    missing: str = "raise",
    features: Any = None,
    categorical: Any = None,
    like: Schema | None = None,
) -> Source:
    """Any input as a source of blocks. `like` is the schema of a fitted model, which new rows must match."""
    if missing != "raise" and missing != "drop":
        raise InputError(f'missing must be "raise" or "drop"; got {missing!r}')
    if type(X) is not np.ndarray:
        if hasattr(type(X), "numbered") and hasattr(type(X), "blocks"):
            source: Source = X
            return source
        if is_dask(X):
            from linreg.sources.dask_collections import open_collection

            per_row = {"y": y, "weights": weights, "frequencies": frequencies, "clusters": clusters}
            return open_collection(X, per_row, missing == "drop", features, categorical, like)
        if X is not None and _is_table(X):
            from linreg.sources.tables import open_table

            return open_table(
                X,
                y,
                weights=weights,
                frequencies=frequencies,
                clusters=clusters,
                features=features,
                categorical=categorical,
                drop_missing=missing == "drop",
                like=like,
            )
    if features is not None or categorical is not None:
        raise InputTypeError("features and categorical name the columns of a table, but X is an array")
    return open_arrays(X, y, weights, frequencies, clusters, missing == "drop", like)

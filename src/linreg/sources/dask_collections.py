"""Dask arrays and data frames as partitions, each paired with its own part of y and the weights."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from linreg.errors import InputError, InputTypeError
from linreg.sources.arrays import as_labels, as_numbers, open_arrays
from linreg.sources.block import Block, Schema, is_dask
from linreg.sources.partitioned import Partition, PartitionedSource

# The arguments that may have a value for each row, by name: y, weights, frequencies and clusters.
PerRow = dict[str, Any]


def open_collection(
    X: Any, per_row: PerRow, drop_missing: bool, features: Any, categorical: Any, like: Schema | None
) -> PartitionedSource:
    if not hasattr(X, "to_delayed") or not hasattr(X, "_meta"):
        raise InputTypeError(f"of Dask's collections, X may be an array or a data frame, but not {type(X).__name__}")
    if isinstance(X, da.Array):
        if features is not None or categorical is not None:
            raise InputTypeError("features and categorical name the columns of a table, but X is an array")
        return _open_array(X, per_row, drop_missing, like)
    return _open_frame(X.to_frame() if X.ndim == 1 else X, per_row, drop_missing, features, categorical, like)


def _open_array(X: Any, per_row: PerRow, drop_missing: bool, like: Schema | None) -> PartitionedSource:
    beside = {role: value for role, value in per_row.items() if value is not None and not isinstance(value, str)}
    counts, X, beside = _aligned(X, beside)
    samples = {role: _no_rows(value) for role, value in beside.items()}
    sample = open_arrays(_no_rows(X), **per_row | samples, drop_missing=drop_missing, like=like)
    return PartitionedSource(sample, partial(_array_blocks, tuple(beside), drop_missing), _paired(counts, X, beside))


def _array_blocks(roles: tuple[str, ...], drop_missing: bool, start: int, X: Any, *values: Any) -> Iterator[Block]:
    given = {"y": None, **_same_length(X, roles, values)}
    yield replace(open_arrays(X, **given, drop_missing=drop_missing), start=start)


def _open_frame(
    X: Any, per_row: PerRow, drop_missing: bool, features: Any, categorical: Any, like: Schema | None
) -> PartitionedSource:
    from linreg.sources.columns import as_names, fold
    from linreg.sources.tables import is_name, open_table

    per_row = per_row | {"y": _own_name(X, per_row["y"], features is not None or like is not None)}
    names = {role: value for role, value in per_row.items() if is_name(role, value)}
    counts, X, beside = _aligned(X, {role: value for role, value in per_row.items() if role not in names})
    # A series in memory has lost its name by now.
    samples = {role: _no_rows(per_row[role] if hasattr(per_row[role], "iloc") else beside[role]) for role in beside}
    options = {"features": features, "categorical": categorical, "drop_missing": drop_missing, "like": like}
    sample = open_table(_no_rows(X), **names, **samples, **options)
    assert isinstance(sample, Block)
    declared = {fold(str(name)) for name in as_names(() if categorical is None else categorical)}
    text = {str(name) for name, dtype in X.dtypes.items() if dtype != "category" and fold(str(name)) not in declared}
    guessed = frozenset(() if like else text.intersection(sample.schema.categorical))
    opener = partial(_frame_blocks, tuple(beside), names, sample.schema, drop_missing)
    return PartitionedSource(sample, opener, _paired(counts, X, beside), guessed)


def _frame_blocks(
    roles: tuple[str, ...], names: PerRow, schema: Schema, drop_missing: bool, start: int, X: Any, *values: Any
) -> Iterator[Block]:
    from linreg.sources.tables import open_table

    source = open_table(X, **names, **_same_length(X, roles, values), drop_missing=drop_missing, like=schema)
    for block in source.blocks():
        yield replace(block, schema=schema, start=start)


def _own_name(X: Any, y: Any, features_are_known: bool) -> Any:
    """The name of a target that is just a column of X. That column is then no feature, as in memory."""
    name = None if isinstance(y, da.Array) else getattr(y, "name", None)
    if not isinstance(name, str) or name not in X.columns:
        return y
    if is_dask(y) and X[name]._name == y._name:
        return name
    if not features_are_known:
        raise InputError(f"y is named like the column {name!r} of X, which may be a copy of it; list the features")
    return y


def _no_rows(values: Any) -> Any:
    if isinstance(values, da.Array):
        return np.empty((0, *values.shape[1:])[: values.ndim], values.dtype)
    return values._meta if is_dask(values) else values.iloc[:0]


def _known_counts(collection: Any) -> tuple[int, ...] | None:
    if isinstance(collection, da.Array) and collection.ndim and not math.isnan(collection.shape[0]):
        return tuple(collection.chunks[0])
    return None


def _partition_count(collection: Any) -> int:
    return int(collection.numblocks[0] if isinstance(collection, da.Array) else collection.npartitions)


def _pieces(collection: Any, alone: bool = False) -> list[Any]:
    """The partitions. Optimised one by one, collections would no longer share the tasks that make them.

    y would then compute X again, perhaps in another order or cut in other places.
    """
    if isinstance(collection, da.Array):
        return list(np.ravel(collection.to_delayed(optimize_graph=False)))
    return list(collection.to_delayed(optimize_graph=alone))


def _counted(collection: Any) -> tuple[int, ...]:
    """The rows of each partition, which may take a pass to find."""
    return _known_counts(collection) or tuple(dask.compute(*map(dask.delayed(len), _pieces(collection))))


def _whole_rows(collection: Any) -> Any:
    if isinstance(collection, da.Array) and collection.ndim == 2:
        if math.isnan(collection.shape[1]):
            collection = collection.copy().compute_chunk_sizes()
        if collection.numblocks[1] > 1:
            return collection.rechunk({1: -1})
    return collection


def _with_known_chunks(values: Any, role: str) -> Any:
    convert = as_labels if role == "clusters" else partial(as_numbers, what=role)
    if not is_dask(values):
        return da.from_array(convert(values), chunks=-1, name=False)
    if isinstance(values, da.Array):
        return values if not values.ndim or _known_counts(values) else values.copy().compute_chunk_sizes()
    meta = convert(values._meta)
    return da.concatenate(
        [
            da.from_delayed(dask.delayed(convert)(piece), (rows, *meta.shape[1:]), meta=meta)
            for piece, rows in zip(_pieces(values), _counted(values), strict=True)
        ]
    )


def _aligned(X: Any, beside: PerRow) -> tuple[tuple[int, ...] | None, Any, PerRow]:
    """The rows of each partition if they are known, X, and the other values cut in the same places."""
    X, aligned = _whole_rows(X), {}
    counts = _known_counts(X)
    for role, value in beside.items():
        value = _whole_rows(value)
        # Values that were derived from the same partitions need no counting; each pair's lengths are checked.
        derived = is_dask(value) and value.ndim and _partition_count(value) == _partition_count(X)
        if not derived or (counts and _known_counts(value)):
            counts, value = counts or _counted(X), _with_known_chunks(value, role)
            if value.shape[:1] != (sum(counts),):
                raise InputError(f"X has {sum(counts)} rows, but {role} has shape {value.shape}")
            value = value.rechunk({0: counts})
        aligned[role] = value
    return counts, X, aligned


def _paired(counts: tuple[int, ...] | None, X: Any, beside: PerRow) -> list[Partition]:
    columns = [_pieces(value, alone=not beside) for value in (X, *beside.values())]
    return [Partition(parts, counts[i] if counts else None) for i, parts in enumerate(zip(*columns, strict=True))]


def _same_length(X: Any, roles: tuple[str, ...], values: tuple[Any, ...]) -> PerRow:
    for role, value in zip(roles, values, strict=True):
        if len(value) != len(X):
            raise InputError(
                f"X has {len(X)} rows here, but {role} has {len(value)}; "
                "cut them in the same places, or make both arrays with known chunk sizes"
            )
    return dict(zip(roles, values, strict=True))

"""Dask arrays and data frames as partitions, each paired with its own part of y and the weights."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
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
    counts, X, beside, samples = _aligned(X, beside)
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
    counts, X, beside, samples = _aligned(X, {role: value for role, value in per_row.items() if role not in names})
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
    return values._meta if is_dask(values) else _rows(values, 0, 0)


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
    if isinstance(collection, list):
        return collection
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


def _in_memory(values: Any, role: str) -> Any:
    """A pandas object stays one, so that each partition can check its index."""
    if is_dask(values) or hasattr(values, "iloc"):
        return values
    return as_labels(values) if role == "clusters" else as_numbers(values, role)


def _rows(values: Any, start: int, stop: int) -> Any:
    return getattr(values, "iloc", values)[start:stop]


def _joined(parts: list[Any]) -> Any:
    import pandas as pd

    return pd.concat(parts)


def _recut(values: Any, counts: tuple[int, ...], role: str) -> Any:
    """An array or a list of pieces, with these numbers of rows."""
    if isinstance(values, da.Array) and values.ndim and not _known_counts(values):
        values = values.copy().compute_chunk_sizes()
    own = _counted(values) if is_dask(values) and values.ndim else values.shape[:1]
    if sum(own) != sum(counts) or not own:
        raise InputError(f"X has {sum(counts)} rows, but {role} has shape {(sum(own), *values.shape[1:])}")
    if isinstance(values, da.Array):
        return values.rechunk({0: counts})
    wanted, present = (list(pairwise(accumulate(rows, initial=0))) for rows in (counts, own))
    if not is_dask(values):
        return [dask.delayed(_rows(values, *span), traverse=False) for span in wanted]
    pieces, cut = _pieces(values), dask.delayed(_rows)
    return [
        dask.delayed(_joined)(
            [
                cut(piece, max(start - first, 0), stop - first)
                for piece, (first, end) in zip(pieces, present, strict=True)
                if first <= stop and start <= end
            ]
        )
        for start, stop in wanted
    ]


def _aligned(X: Any, beside: PerRow) -> tuple[tuple[int, ...] | None, Any, PerRow, PerRow]:
    """The rows of each partition if they are known, X, the other values cut in the same places, and their samples."""
    X, aligned, samples = _whole_rows(X), {}, {}
    counts = _known_counts(X)
    for role, given in beside.items():
        aligned[role] = value = _whole_rows(_in_memory(given, role))
        # Values that were derived from the same partitions need no counting; each pair's lengths are checked.
        derived = is_dask(value) and value.ndim and _partition_count(value) == _partition_count(X)
        if not derived or (counts and _known_counts(value)):
            counts = counts or _counted(X)
            aligned[role] = _recut(value, counts, role)
        samples[role] = _no_rows(value)
    return counts, X, aligned, samples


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

"""Open anything that is a table: frames, files, and iterables of either."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from linreg.errors import InputError, InputTypeError, LinregWarning
from linreg.polars_effects import refuse_forked_polars
from linreg.sources.arrays import open_arrays
from linreg.sources.block import Block, Floats, Schema, Source
from linreg.sources.columns import Request, as_names
from linreg.sources.frames import UNNAMED_SERIES, Frame, as_frame, to_numbers
from linreg.sources.levels import check_levels
from linreg.sources.streams import Files, Frames
from linreg.tables.cells import quote
from linreg.tables.table import Path, Table

# Rows taken from a lazy frame at a time.
LAZY_ROWS = 100_000


def open_table(
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    frequencies: Any = None,
    clusters: Any = None,
    features: Any = None,
    categorical: Any = None,
    drop_missing: bool = False,
    like: Schema | None = None,
) -> Source:
    """The rows of a table. With `like`, its features are a fitted model's and `y` may be None."""
    roles = {"y": y, "weights": weights, "frequencies": frequencies, "clusters": clusters}
    given = {role: value for role, value in roles.items() if not is_name(role, value)}
    names = {role: None if role in given else value for role, value in roles.items()}
    request = Request(
        [] if "y" in given or (y is None and like) else None if y is None else as_names(y),
        names["weights"],
        names["frequencies"],
        names["clusters"],
        None if features is None else as_names(features),
        () if categorical is None else as_names(categorical),
        drop_missing=drop_missing,
        like=like,
    )
    if not isinstance(X, str | os.PathLike | Table) and (frame := as_frame(X)) is not None:
        return _open_frame(frame, request, given)
    if given:
        raise InputTypeError(f"with files or a stream of frames, {next(iter(given))} must be a column's name")
    stream = _open_stream(X, request)
    return _only(stream.blocks()) if isinstance(stream, Files) and stream.short else stream


def read_numbers(path: Path | Table, **options: Any) -> Floats:
    """Every column of a file that has a name and values, with NaN for a missing number."""
    files = Files(path if isinstance(path, Table) else Table(path, **options), Request([], numbers_only=True))
    if files.schema.ignored:
        left_out = ", ".join(map(quote, files.schema.ignored))
        warnings.warn(f"Left out as empty or unnamed: {left_out}.", LinregWarning, stacklevel=3)
    return np.concatenate([np.stack(block.features, axis=1, dtype=np.float64) for block in files.blocks()])


def is_name(role: str, value: Any) -> bool:
    if role == "y" and isinstance(value, list | tuple):
        return bool(value) and all(isinstance(name, str) for name in value)
    return value is None or isinstance(value, str | int | np.integer)


def _open_stream(X: Any, request: Request) -> Files | Frames:
    if isinstance(X, str | os.PathLike | Table):
        return Files(X if isinstance(X, Table) else Table(X), request)
    if hasattr(type(X), "collect_batches"):
        refuse_forked_polars()
        return _open_stream(_Batches(X), request)
    if isinstance(X, Iterable) and not isinstance(X, io.IOBase | Mapping | bytes):
        items = iter(X)
        first = next(items, None)
        if first is None:
            raise InputError("X has no files or frames; an iterator may have been used up already")
        if isinstance(first, str | os.PathLike):
            return Files(Table([first, *items]), request)
        return Frames(first, items, None if _is_one_shot(X, items) else X, request)
    raise InputTypeError(f"X must be an array, a frame, a path or an iterable of them, not {type(X).__name__}")


def _is_one_shot(X: Iterable[Any], items: Iterator[Any]) -> bool:
    # Arrow's stream reader hands out a new iterator each time, over the same stream.
    return items is X or isinstance(X, Iterator) or hasattr(X, "read_next_batch")


class _Batches:
    """Runs a lazy Polars frame each time that it is iterated over."""

    def __init__(self, lazy: Any) -> None:
        self._lazy = lazy

    def __iter__(self) -> Iterator[Any]:
        yield self._lazy.clear().collect()
        yield from self._lazy.collect_batches(chunk_size=LAZY_ROWS)


def _open_frame(table: Frame, request: Request, given: dict[str, Any]) -> Block:
    """`given` has the arguments that are values beside the frame, not names of its columns."""
    arrays: dict[str, Any] = {}
    targets: dict[str, Any] = {}
    for role, value in given.items():
        arrays[role] = value
        if (beside := as_frame(value)) is not None:
            _check_same_rows(table.index, beside.index, role)
            columns = beside.columns
            pieces = [
                beside.clusters(name) if role == "clusters" else to_numbers(columns[name], name) for name in columns
            ]
            arrays[role] = pieces[0] if len(pieces) == 1 else np.array(pieces).T
            targets = dict(zip(columns, pieces, strict=True)) if role == "y" else targets
    # In fit(frame, frame["price"]) the price is no feature.
    own = [name for name, values in targets.items() if table.has_column(name, values)]
    choice = table.choose(replace(request, ignore=own))
    block = _only(check_levels([table.to_block(replace(choice, clusters=None))], choice.guessed))
    if choice.clusters is not None:
        block.clusters = table.clusters(choice.clusters)
    if not given:
        return block
    rest = open_arrays(np.empty((table.count, 0)), arrays.pop("y", None), **arrays)
    if "y" in given:
        named = tuple(targets) if targets and UNNAMED_SERIES not in targets else rest.schema.targets
        block.schema, block.targets = replace(block.schema, targets=named), rest.targets
    return replace(block, **{role: getattr(rest, role) for role in given if role != "y"})


def _check_same_rows(ours: Any, theirs: Any, role: str) -> None:
    """Rows are matched by position, so pandas' labels must not say otherwise."""
    if ours is None or theirs is None or len(ours) != len(theirs) or ours.equals(theirs):
        return
    unlabelled = any(np.array_equal(index, np.arange(len(index))) for index in (ours, theirs))
    if not unlabelled or set(ours) == set(theirs):
        raise InputError(
            f"X and {role} have different indexes, so their rows may not match; "
            f"pass {role}.loc[X.index] to match them by label, or {role}.to_numpy() by position"
        )


def _only(blocks: Iterable[Block]) -> Block:
    """Run through to the end, where the checks on the whole table are."""
    (block,) = blocks
    return block

"""The form in which every source hands over its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from linreg.errors import InputError

Array = NDArray[Any]
Floats = NDArray[np.float64]
Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Schema:
    """What the columns of a source are. Every block of the source shares it."""

    features: tuple[str, ...]
    """The feature columns, numeric and categorical, in the order of the model's terms."""
    targets: tuple[str, ...]
    epsilon: tuple[float, ...]
    """The relative rounding of each numeric feature as given: its float type's, or float64's."""
    categorical: tuple[str, ...] = ()
    """The features that become indicator terms, in the order of `features`."""
    named: bool = False
    """Whether the names came from a table, so that new data is matched by name."""
    ignored: tuple[str, ...] = ()
    """Columns that the source left out by itself, such as an unnamed index."""

    @cached_property
    def numeric(self) -> tuple[str, ...]:
        """The features that are used as numbers."""
        categorical = set(self.categorical)
        return tuple(name for name in self.features if name not in categorical)


class Category(NamedTuple):
    """A categorical column. Each block has its own levels, in any order, used or not."""

    codes: NDArray[np.int32]
    """Each row's index into `levels`, or -1 where the value is missing."""
    levels: tuple[str, ...]


def is_dask(value: object) -> bool:
    return type(value).__module__.startswith("dask.") and hasattr(value, "__dask_graph__")


def name_row(position: int) -> str:
    """Where a row of an array or frame is, for a message."""
    return f"row {position}"


def _rows_of(piece: Array, rows: slice | NDArray[np.intp]) -> Array:
    # `take` is several times quicker than indexing, but first copies all of an array that is not C-ordered.
    return piece[rows] if isinstance(rows, slice) or not piece.flags.c_contiguous else piece.take(rows, axis=0)


@dataclass(slots=True)
class Block:
    """Rows in memory, as views of the caller's data wherever possible. Also a source of one block."""

    schema: Schema
    count: int
    features: list[Array]
    """The numeric features: 1-D or 2-D arrays that stand side by side, of any real dtype and layout."""
    targets: list[Array]
    """The targets, in the same form. NaN marks a missing number in both."""
    categories: tuple[Category, ...] = ()
    weights: Array | None = None
    frequencies: Array | None = None
    clusters: Array | None = None
    """A number or string for each row, with NaN or None where it is missing."""
    drop_missing: bool = False
    start: int = 0
    """The position of the first row in the whole source."""
    locate: Callable[[int], str] = name_row
    """Turns a position in the source into words, such as "line 7 of a.csv". It must pickle."""

    rereadable = True

    def reduce(self, summarise: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        return summarise(self)

    def blocks(self) -> Iterator[Block]:
        yield self

    def numbered(self) -> Block:
        return self

    def select(self, rows: slice | NDArray[np.intp]) -> Block:
        """Some of the rows. A slice gives views and keeps the positions; indices copy and lose them."""
        if isinstance(rows, slice):
            first, stop, _ = rows.indices(self.count)
            start, count = self.start + first, stop - first
        else:
            start, count = self.start, len(rows)
        return Block(
            self.schema,
            count,
            [_rows_of(piece, rows) for piece in self.features],
            [_rows_of(piece, rows) for piece in self.targets],
            tuple(Category(codes[rows], levels) for codes, levels in self.categories),
            None if self.weights is None else self.weights[rows],
            None if self.frequencies is None else self.frequencies[rows],
            None if self.clusters is None else self.clusters[rows],
            self.drop_missing,
            start,
            self.locate,
        )

    def keep(self, wanted: NDArray[np.bool_]) -> Block:
        """The same block, in which the rows that are not wanted weigh nothing."""
        return replace(self, weights=np.where(wanted, 1.0 if self.weights is None else self.weights, 0.0))

    def moment_width(self) -> int:
        """The columns of its moments: numeric features, targets and every level."""
        levels = sum(len(category.levels) for category in self.categories)
        return len(self.schema.numeric) + len(self.schema.targets) + levels

    def repeated_count(self) -> int:
        """The rows, each as often as its frequency."""
        if self.frequencies is None:
            return self.count
        if self.frequencies.max(initial=0) > 2**53 or (rows := self.frequencies.sum(dtype=np.float64)) > 2**53:
            raise InputError("the frequencies add up to over 2⁵³ rows; pass precisions as weights")
        return int(rows)

    def row_weights(self) -> Floats | None:
        """What each row counts for in a sum: its weight times its frequency."""
        if self.weights is not None and self.frequencies is not None:
            return np.multiply(self.weights, self.frequencies, dtype=np.float64)
        given = self.frequencies if self.weights is None else self.weights
        return None if given is None else np.require(given, np.float64, ("C", "A"))


class Source(Protocol):
    """Rows that can be summarised block by block: an array, a table, files or a Dask collection."""

    @property
    def schema(self) -> Schema: ...

    @property
    def rereadable(self) -> bool:
        """Whether a second pass is possible."""

    def reduce(self, summarise: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        """Summarise each block where it is, and merge neighbours, the earlier one first.

        Both functions must pickle, and neither may change its arguments.
        """

    def blocks(self) -> Iterator[Block]:
        """Bring the blocks here, in order. There is at least one, though it may have no rows."""

    def numbered(self) -> Source:
        """The same rows, with each block's `start` counted from the first row, which on Dask may take a pass."""

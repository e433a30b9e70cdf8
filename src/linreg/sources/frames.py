"""Turn pandas, Polars and Arrow frames into blocks, without copying their numbers."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np

from linreg.errors import InputError, InputTypeError
from linreg.polars_effects import refuse_forked_polars
from linreg.sources.arrays import as_labels
from linreg.sources.block import Array, Block, Category, name_row
from linreg.sources.columns import LEAVE_OUT, Choice, Request, choose_columns
from linreg.sources.levels import make_category
from linreg.tables.cells import Kind, is_number, quote
from linreg.tables.dtypes import find_epsilons, find_kinds, kind_of

FRAME = "the table"
UNNAMED_SERIES = "x0"
FEW_ROWS = 4000
REPEATED_NAMES = f"{FRAME} has several columns of the same name; rename or drop them"


def as_frame(data: Any) -> Frame | None:
    """A frame or series of any library, or None if it is neither."""
    if "pyarrow" in sys.modules and isinstance(data, sys.modules["pyarrow"].RecordBatch):
        data = sys.modules["pyarrow"].Table.from_batches([data])
    try:
        frame = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise InputError(REPEATED_NAMES) from None
    return Frame(frame) if isinstance(frame, nw.DataFrame | nw.Series) else None


class Frame:
    """The columns of a frame, with text for names."""

    def __init__(self, frame: nw.DataFrame[Any] | nw.Series[Any]) -> None:
        self.count, self.index, self._frame = len(frame), nw.maybe_get_index(frame), frame
        schema = {frame.name or UNNAMED_SERIES: frame.dtype} if isinstance(frame, nw.Series) else frame.schema
        self.dtypes = {str(name): dtype for name, dtype in schema.items()}
        if len(self.dtypes) < len(schema):
            raise InputError(REPEATED_NAMES)

    @cached_property
    def columns(self) -> dict[str, Any]:
        """As its own library's series."""
        frame = self._frame
        if isinstance(frame, nw.Series):
            return dict.fromkeys(self.dtypes, frame.to_native())
        # Wrapping each of pandas' columns would cost more than a small fit.
        own = dict(frame.to_native().items()).values() if frame.implementation.is_pandas() else None
        return dict(zip(self.dtypes, own or (s.to_native() for s in frame.iter_columns()), strict=True))

    @cached_property
    def numbers(self) -> dict[str, Any]:
        """The same, for reading as numbers. pandas copies a small frame in less time than it makes its series."""
        small = isinstance(self._frame, nw.DataFrame) and self.count <= FEW_ROWS
        plain = {type(dtype) for dtype in self.dtypes.values()} <= {nw.Float64, nw.Int64}
        if small and plain and self._frame.implementation.is_pandas():
            return dict(zip(self.dtypes, self._frame.to_native().to_numpy(np.float64, na_value=np.nan).T, strict=True))
        return self.columns

    def choose(self, request: Request) -> Choice:
        kinds = find_kinds(self.dtypes)
        for name, dtype in self.dtypes.items():
            if isinstance(dtype, nw.Object) and kinds[name] is Kind.TEXT and _holds_numbers(self.columns[name]):
                kinds[name] = Kind.NUMBER
        return choose_columns(kinds, request, FRAME, find_epsilons(self.dtypes))

    def has_column(self, name: str, values: Array) -> bool:
        if name not in self.dtypes or kind_of(self.dtypes[name]) is not Kind.NUMBER:
            return False
        return np.array_equal(to_numbers(self.numbers[name], name), values, equal_nan=True)

    def clusters(self, name: str) -> Array:
        """A label for each row. Numbers stay numbers, which are quicker to group."""
        if self.dtypes[name].is_numeric():
            return as_labels(self.columns[name])
        return to_labels(to_category(self.columns[name], coded=False))

    def to_block(self, choice: Choice, start: int = 0, locate: Callable[[int], str] = name_row) -> Block:
        own = choice.find_in(self.dtypes, FRAME)
        numbers = {name: self.numbers[own[name]] for name in choice.numbers}
        labels = {name: self.columns[own[name]] for name in choice.labels}
        return make_block(numbers, labels, choice, self.count, start, locate)


def make_block(
    numbers: Mapping[str, Any],
    labels: Mapping[str, Any],
    choice: Choice,
    count: int,
    start: int,
    locate: Callable[[int], str],
) -> Block:
    """The block of the columns that `choice` lists as numbers and as labels."""
    schema = choice.schema
    arrays = {name: to_numbers(numbers[name], name, lambda row: locate(start + row)) for name in choice.numbers}
    categories = {name: to_category(labels[name], coded=name in choice.coded) for name in choice.labels}
    return Block(
        schema,
        count,
        [arrays[name] for name in schema.numeric],
        [arrays[name] for name in schema.targets],
        tuple(categories[name] for name in schema.categorical),
        None if choice.weights is None else arrays[choice.weights],
        None if choice.frequencies is None else arrays[choice.frequencies],
        None if choice.clusters is None else to_labels(categories[choice.clusters]),
        choice.drop_missing,
        start,
        locate,
    )


def to_numbers(native: Any, name: str, locate: Callable[[int], str] = name_row) -> Array:
    """A view of the column if it has no nulls, or else a copy with NaN for them."""
    values: Array = native if isinstance(native, np.ndarray) else native.to_numpy()
    if values.dtype.kind in "fiub":
        return values
    series = nw.from_native(native, series_only=True)
    missing = series.is_null().to_numpy()
    for row in np.flatnonzero(~missing) if kind_of(series.dtype) is not Kind.NUMBER else ():
        if not _is_real(values[row]):
            words = (i for i in np.flatnonzero(~missing) if not is_number(str(values[i])))
            row = next(words, row)
            raise InputTypeError(
                f"{locate(int(row))}, column {quote(name)}: {quote(str(values[row]))} is not a number but "
                f"{type(values[row]).__name__}; convert the column to numbers"
            )
    return np.where(missing, np.nan, values.astype(object)).astype(np.float64)


def to_category(native: Any, *, coded: bool) -> Category:
    """Narwhals has no word for this, so each library does it in its own way."""
    series = nw.from_native(native, series_only=True)
    if series.implementation.is_pandas_like():
        try:
            codes, values = native.factorize()
        except TypeError:
            raise InputTypeError(f"column {quote(str(native.name))} {Kind.OTHER.value}; {LEAVE_OUT}") from None
        values = values.to_numpy()
    elif series.implementation.is_polars():
        refuse_forked_polars()
        distinct = native.drop_nulls().unique(maintain_order=True)
        positions = np.arange(len(distinct), dtype=np.int32)
        codes = (
            native.replace_strict(distinct, positions, default=-1).to_numpy()
            if len(distinct)
            else np.full(len(native), -1)
        )
        values = distinct.to_numpy()
    else:
        plain = series.cast(nw.String).to_native() if series.dtype == nw.Categorical else native
        encoded = plain.combine_chunks().dictionary_encode()
        codes, values = encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_numpy(zero_copy_only=False)
    return make_category(codes, values, coded=coded or series.dtype.is_numeric())


def to_labels(category: Category) -> Array:
    labels: Array = np.array([*category.levels, None], dtype=object)[category.codes]
    return labels


def _is_real(value: object) -> bool:
    return isinstance(value, numbers.Real | np.bool_ | Decimal)


def _holds_numbers(native: Any) -> bool:
    """Whether a column of Python objects has nothing but numbers."""
    return all(map(_is_real, nw.from_native(native, series_only=True).drop_nulls().to_numpy()))

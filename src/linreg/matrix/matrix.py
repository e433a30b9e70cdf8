"""A two-dimensional array with the vocabulary of the C# tutorial, and Python's operators."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from linreg.errors import InputError, InputTypeError, OutOfRangeError
from linreg.kernels import core
from linreg.kernels.threads import interruptible
from linreg.matrix import columns as by_column
from linreg.matrix.indexing import ALL, Selection, assign, rows_in_share, select
from linreg.matrix.products import FLOAT32, FLOAT64, precision_of, product
from linreg.sources.arrays import as_columns, as_numbers
from linreg.sources.block import Array

_REFLECTED = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.power: "__rpow__",
    np.matmul: "__rmatmul__",
    np.equal: "__eq__",
    np.not_equal: "__ne__",
}


class Matrix:
    """Rows and columns of float64, or of float32 if the data or `dtype` is. A 1-D input is one column.

    It copies `data`, unless `copy=False`. Every method and operator returns a new value, except
    `set_row`, item assignment, the two `standardize` methods and `permute_in_place`.
    """

    __slots__ = ("_data",)
    _data: Array
    ndim = 2

    def __init__(self, data: Any, dtype: DTypeLike | None = None, *, copy: bool = True) -> None:
        if isinstance(data, Integral):
            raise InputError(f"a Matrix is made from rows of numbers, not from {data}; see Matrix.zeros(rows, columns)")
        array = as_columns(data, "data")
        wanted = precision_of(array.dtype) if dtype is None else _float_type(dtype)
        if copy:
            array = array.astype(wanted)
        elif array.dtype != wanted or not array.flags.aligned:
            raise InputError(f"copy=False needs an aligned array of {wanted}, but data is {array.dtype}")
        self._data = array.view()

    @staticmethod
    def zeros(rows: int, columns: int, dtype: DTypeLike = "float64") -> Matrix:
        if not all(isinstance(side, Integral) and side >= 0 for side in (rows, columns)):
            raise InputError(f"rows and columns must be whole numbers from 0; got {rows!r} and {columns!r}")
        return _own(np.zeros((rows, columns), _float_type(dtype)))

    @staticmethod
    def load_csv(path: str | os.PathLike[str], dtype: DTypeLike = "float64", **options: Any) -> Matrix:
        """The numbers of a table, without its header. `options` say how to read the file, as for `Table`."""
        from linreg.sources.tables import read_numbers

        wanted = _float_type(dtype)
        return _own(np.require(read_numbers(path, **options), wanted, ["A", "W"]))

    # Shape and cells

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self._data.shape
        return rows, columns

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._data.dtype

    @property
    def size(self) -> int:
        return self._data.size

    def get_length(self, dimension: int) -> int:
        """The number of rows for dimension 0, and of columns for 1."""
        if dimension not in (0, 1):
            raise OutOfRangeError(f"dimension must be 0 for rows or 1 for columns; got {dimension!r}")
        return self.shape[dimension]

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Matrix]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Selection | tuple[Selection, Selection]) -> Any:
        """A float for `[row, column]`. Anything else is a copy that keeps both dimensions."""
        part = select(self._data, key)
        if part.ndim == 0:
            return float(part)
        part = part if part.base is None else part.copy("K")
        if isinstance(key, Integral):
            part.flags.writeable = False  # `m[i][j] = x` would change only this copy
        return _own(part)

    def __setitem__(self, key: Selection | tuple[Selection, Selection], value: Any) -> None:
        assign(self._writable(), key, as_numbers(value, "the value"))

    def get_row(self, row: int) -> Matrix:
        return self.get_rows(row)

    def get_rows(self, rows: Selection) -> Matrix:
        selected: Matrix = self[rows, :]
        return selected

    def get_column(self, column: int) -> Matrix:
        return self.get_columns(column)

    def get_columns(self, columns: Selection) -> Matrix:
        selected: Matrix = self[:, columns]
        return selected

    def set_row(self, row: int, values: Any) -> None:
        self[row, :] = values

    def transpose(self) -> Matrix:
        return _own(self._data.T.copy("K"))

    T = property(transpose)

    def copy(self) -> Matrix:
        return Matrix(self._data)

    # Arithmetic

    def multiply_dot(self, other: Any) -> Matrix:
        """The matrix product."""
        return _own(product(self._data, other._data if type(other) is Matrix else _operand(other)))

    def add(self, other: Any) -> Matrix:
        return _own(self._data + self._matching(other))

    def subtract(self, other: Any) -> Matrix:
        return _own(self._data - self._matching(other))

    def multiply(self, other: Any) -> Matrix:
        """Every cell times a number, or times the same cell of another matrix."""
        return _own(self._data * self._matching(other))

    def divide(self, other: Any) -> Matrix:
        return _own(self._data / self._matching(other))

    def power(self, exponent: Any) -> Matrix:
        return _own(self._data ** self._matching(exponent))

    def add_row(self, row: Any) -> Matrix:
        """This matrix with `row` added to each of its rows."""
        values, width = by_column.as_floats(as_numbers(row, "row")), self.shape[1]
        if values.shape not in ((width,), (1, width)):
            raise InputError(f"a matrix of shape {self.shape} needs a row of shape {1, width}, not {values.shape}")
        return _own(self._data + values)

    multiply_elementwise = __mul__ = __rmul__ = multiply
    __add__ = __radd__ = add
    __sub__, __truediv__, __pow__, __matmul__ = subtract, divide, power, multiply_dot

    def __rsub__(self, other: Any) -> Matrix:
        return _own(self._matching(other) - self._data)

    def __rtruediv__(self, other: Any) -> Matrix:
        return _own(self._matching(other) / self._data)

    def __rpow__(self, other: Any) -> Matrix:
        return _own(self._matching(other) ** self._data)

    def __rmatmul__(self, other: Any) -> Matrix:
        return _own(_operand(np.atleast_2d(other))).multiply_dot(self)

    def __neg__(self) -> Matrix:
        return _own(-self._data)

    def __abs__(self) -> Matrix:
        return _own(np.abs(self._data))

    def _matching(self, other: Any) -> Any:
        """A Python float, which leaves float32 as it is, or an array of this shape."""
        if type(other) is float:
            return other
        if type(other) is Matrix:
            values = other._data
        elif (values := as_numbers(other, "the operand")).ndim == 0:
            return float(values)
        else:
            values = _operand(values)
        if values.shape != self._data.shape:
            raise InputError(f"shapes {self.shape} and {values.shape} differ; to add one row to all, use add_row")
        return values

    # Summaries

    def sum(self) -> float:
        return float(self.dtype.type(self._sums(self._cells())[0]))

    def mean(self) -> float:
        return float(self.dtype.type(self._sums(self._cells())[0] / self._filled("mean").size))

    def std_dev(self) -> float:
        """The population deviation of all cells, which divides by n."""
        deviation = by_column.statistics(self._cells(), by_column.follows_csharp(self._filled("deviation")))[1]
        return float(self.dtype.type(deviation[0]))

    def min(self) -> float:
        return float(self._filled("minimum").min())

    def max(self) -> float:
        return float(self._filled("maximum").max())

    def sum_by_columns(self) -> Matrix:
        return Matrix(self._sums(self._data)[None], self.dtype)

    def mean_by_column(self) -> Matrix:
        return Matrix(self._sums(self._filled("mean"))[None] / len(self), self.dtype)

    def _sums(self, values: Array) -> Array:
        return by_column.column_sums(values, by_column.follows_csharp(self._data))

    def _cells(self) -> Array:
        """All cells as one column: row by row as in C#, or else in the order of memory."""
        return self._data.ravel("C" if by_column.follows_csharp(self._data) else "K")[:, None]

    def _filled(self, summary: str) -> Array:
        if not self._data.size:
            raise InputError(f"a matrix of shape {self.shape} has no {summary}")
        return self._data

    # Preparing data

    def standardize(self, columns: Selection = ALL) -> None:
        """Give columns a mean of 0 and a deviation of 1, in place: first the mean, then the deviations."""
        self._standardize(columns, single_pass=False)

    def standardize_single_pass(self, columns: Selection = ALL) -> None:
        """The same, from a sum and a sum of squares that are taken together."""
        self._standardize(columns, single_pass=True)

    def _standardize(self, columns: Selection, single_pass: bool) -> None:
        data, part = self._writable(), select(self._data, (ALL, columns))
        mean, scale = by_column.standardisation(part, by_column.follows_csharp(part), single_pass)
        if np.isnan(scale).any():
            positions = select(np.arange(self.shape[1])[None], (ALL, columns))[0]
            by_column.refuse_non_finite(part, "the matrix", positions)
        by_column.rescale(part, mean, scale, part)
        if not np.may_share_memory(part, data):  # a list of columns selects a copy
            self[:, columns] = part

    def permute_in_place(self, seed: int) -> None:
        """Shuffle the rows into the order that .NET's `new Random(seed)` gives."""
        if not (isinstance(seed, Integral) and -(2**31) <= seed < 2**31):
            raise InputError(f"seed must be a whole number that fits C#'s 32-bit int; got {seed!r}")
        data, order = self._writable(), np.arange(len(self), dtype=np.intp)
        core.shuffle(order, seed)
        rows, axis = (data, 0) if data.flags.c_contiguous else (data.T, 1)  # `take` is quick only on C order
        rows[:] = interruptible(np.take, rows, order, axis=axis)

    def split_rows_by_ratio(self, ratio: float) -> tuple[Matrix, Matrix]:
        """The first rows × ratio rows, rounded down, and the rest."""
        cut = rows_in_share(len(self), ratio)
        return self[:cut], self[cut:]

    def _writable(self) -> Array:
        if not self._data.flags.writeable:
            raise InputError("this matrix is read-only; change a copy() of it, or set a cell by m[i, j], not m[i][j]")
        return self._data

    # Python's and NumPy's protocols

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._data.view(), dtype, copy=copy)

    def to_numpy(self) -> Array:
        """The cells, without a copy. Matplotlib looks for this name."""
        return self._data.view()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """`array + matrix` is ours, and does not broadcast. The rest, such as `array += matrix`, is NumPy's."""
        if ufunc in _REFLECTED and method == "__call__" and inputs[0] is not self and not kwargs:
            return getattr(self, _REFLECTED[ufunc])(inputs[0])
        return self.__array_function__(getattr(ufunc, method), (), inputs, kwargs)

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        """Without this, `np.mean(matrix)` would call our `mean` with NumPy's arguments."""
        return function(*_unwrap(args), **{name: _unwrap(value) for name, value in kwargs.items()})

    def __float__(self) -> float:
        if self.shape != (1, 1):
            raise InputTypeError(f"only a 1 x 1 matrix is a number or a truth value; the shape is {self.shape}")
        return float(self._data[0, 0])

    def __bool__(self) -> bool:
        return bool(float(self))

    def __lt__(self, other: Any) -> Array:
        """A NumPy mask, as the other comparisons give. That of one column selects rows."""
        return np.asarray(self._data < self._matching(other))

    def __le__(self, other: Any) -> Array:
        return np.asarray(self._data <= self._matching(other))

    def __gt__(self, other: Any) -> Array:
        return np.asarray(self._data > self._matching(other))

    def __ge__(self, other: Any) -> Array:
        return np.asarray(self._data >= self._matching(other))

    def __ne__(self, other: object) -> Any:
        equal = self == other
        return ~equal if isinstance(equal, np.ndarray) else not equal

    def __eq__(self, other: object) -> Any:
        """With a number, a mask. With a matrix, whether the shapes and all cells are equal."""
        if isinstance(other, Real):
            return self._data == float(other)
        if not isinstance(other, Matrix | np.ndarray | list):
            return NotImplemented
        return np.array_equal(self._data, other)

    def __reduce__(self) -> tuple[type[Matrix], tuple[Array]]:
        return Matrix, (self._data,)

    def __repr__(self) -> str:
        cells = np.array2string(self._data, precision=6, separator=", ", threshold=200)
        return f"Matrix {self.shape[0]} x {self.shape[1]}, {self.dtype}\n{cells}"


def shaped_like(given: Any, result: Array) -> Any:
    """A new 2-D `result` in the form of the input that it came from: a Matrix, a vector or a 2-D array."""
    return _own(result) if isinstance(given, Matrix) else result.reshape(np.shape(given))


def _own(array: Array) -> Matrix:
    """Wrap a new float array, with none of the constructor's checks."""
    matrix = object.__new__(Matrix)
    matrix._data = array
    return matrix


def _operand(value: Any) -> Array:
    return by_column.as_floats(as_columns(value, "the operand"))


def _unwrap(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_unwrap, value))
    return value._data if isinstance(value, Matrix) else value


def _float_type(dtype: DTypeLike) -> np.dtype[Any]:
    for known in FLOAT32, FLOAT64:
        with suppress(TypeError):
            if known == dtype:
                return known
    raise InputTypeError(f"dtype must be float32 or float64; got {dtype!r}")

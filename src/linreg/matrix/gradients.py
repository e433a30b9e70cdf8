"""The gradient of the mean squared error, in one pass over the rows and with no transpose."""

import math
import operator
from typing import Any

import numpy as np

from linreg.errors import InputError
from linreg.kernels import core
from linreg.kernels.threads import SPAN_CELLS, check_threads, reduce
from linreg.matrix.columns import refuse_non_finite, row_spans
from linreg.matrix.matrix import Matrix
from linreg.matrix.products import precision_of
from linreg.sources.arrays import as_columns, as_numbers, one_per_row
from linreg.sources.block import Array, Floats


def gradient_sums(
    features: list[Array], target: Array, parameters: Floats, weights: Floats | None, threads: int | None
) -> Floats:
    """Σ w·e·x, Σ w·e and Σ w·e² in one vector, where e = x·coef + intercept − target."""
    if len(target) * len(parameters) <= SPAN_CELLS:
        return core.gradient(features, target, weights, parameters)

    def run(span: slice) -> Floats:
        pieces = [piece[span] for piece in features]
        return core.gradient(pieces, target[span], None if weights is None else weights[span], parameters)

    return reduce(run, row_spans(len(target), len(parameters)), operator.add, threads)


def gradient(X: Any, y: Any, coef: Any, intercept: float = 0.0, *, threads: int | None = None) -> tuple[Any, float]:
    """(2/n)·Σ eᵢ·xᵢ for `coef` and (2/n)·Σ eᵢ for `intercept`, with e = X·coef + intercept − y.

    The first has the shape of `coef` and the precision of X, and is a Matrix if `coef` is one.
    """
    check_threads(threads)
    X, given = as_columns(X, "X"), as_numbers(coef, "coef")
    rows, width = X.shape
    if not rows:
        raise InputError(f"X has no rows; its shape is {X.shape}")
    y = one_per_row(as_numbers(y, "y"), "y", rows)
    if given.shape not in ((width,), (width, 1), (1, width)):
        raise InputError(f"X has shape {X.shape}, so coef needs {width} values, but has shape {given.shape}")
    parameters = np.empty(width + 1)
    parameters[:width] = given.ravel()
    parameters[width] = intercept if type(intercept) is float else _one_number(intercept)
    sums = gradient_sums([X], y, parameters, None, threads)
    if not math.isfinite(sums[width]):
        for values, what in (X, "X"), (y, "y"), (given, "coef"), ([parameters[width]], "intercept"):
            refuse_non_finite(as_columns(values, what), what)
    slope = (sums[:width] * (2 / rows)).astype(precision_of(X.dtype), copy=False).reshape(given.shape)
    return Matrix(slope, copy=False) if isinstance(coef, Matrix) else slope, 2 / rows * float(sums[width])


def _one_number(intercept: Any) -> Any:
    number = as_numbers(intercept, "intercept")
    if number.size != 1:
        raise InputError(f"intercept must be one number, but has shape {number.shape}")
    return number.item()

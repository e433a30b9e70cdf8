"""The sum, mean and deviation of each column, and the standardisation that is made of them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linreg.errors import InputError
from linreg.kernels import core
from linreg.kernels.threads import SPAN_CELLS, for_each, spans
from linreg.matrix.products import FLOAT32, precision_of
from linreg.sources.arrays import epsilon_of
from linreg.sources.block import Array, Floats

# Fewer rows would not repay a span's set-up, which is per column.
MIN_SPAN_ROWS = 512
# Values that span no more than this many units in the last place are noise, as between 0.3 and 0.1 + 0.2.
NOISE_ROUNDINGS = 2
# Where a large offset puts C#'s float32 mean off by more of a deviation than this, the right one is used.
CSHARP_TOLERANCE = 1e-4
# No value is more than √rows deviations from its mean.
FARTHEST_SCORE = 1e6
# Numbers between the inverse of these and these can be squared and summed with no underflow or overflow.
SQUARABLE_FLOAT32, SQUARABLE_FLOAT64 = 1e15, 1e130


def row_spans(rows: int, width: int) -> list[slice]:
    return spans(rows, max(SPAN_CELLS // max(width, 1), MIN_SPAN_ROWS))


def _tiles(X: Array) -> tuple[list[slice], list[slice]]:
    """Spans of rows and of columns, whose tiles are long runs of memory."""
    rows, width = X.shape
    across = width if abs(X.strides[1]) <= abs(X.strides[0]) else max(SPAN_CELLS // max(rows, 1), 1)
    return row_spans(rows, min(across, width)), spans(width, across)


def _by_tile(X: Array, summarise: Callable[[Array, slice], Any]) -> tuple[Floats, Floats]:
    """The rows of each span, and the two figures that `summarise` gives for each of its columns."""
    down, across = _tiles(X)
    figures = np.empty((2, len(down), X.shape[1]))

    def run(tile: tuple[int, slice]) -> None:
        i, columns = tile
        figures[:, i, columns] = summarise(as_floats(X[down[i], columns]), columns)

    for_each(run, [(i, columns) for columns in across for i in range(len(down))])
    return np.array([span.stop - span.start for span in down], np.float64), figures


def as_floats(X: Array) -> Array:
    """X itself if a kernel can read it, or else a converted copy."""
    dtype = precision_of(X.dtype)
    return X if X.dtype == dtype and X.flags.aligned else X.astype(dtype)


def refuse_non_finite(X: Array, what: str, positions: Array | None = None) -> None:
    """Name the first NaN or infinity. `positions` says where the columns of X are in `what`."""
    for span in row_spans(*X.shape):
        for row, column in np.argwhere(~np.isfinite(X[span]))[:1]:
            row += span.start
            position = column if positions is None else positions[column]
            raise InputError(f"{what} has {X[row, column]} at row {row}, column {position}")


def follows_csharp(X: Array) -> bool:
    return X.dtype == FLOAT32 and core.is_small(*X.shape)


def _shifted_sums(X: Array, centre: Floats) -> Floats:
    sums = np.zeros((2, X.shape[1]))
    core.shifted_sums(X, centre, sums)
    return sums


def column_sums(X: Array, csharp: bool) -> Array:
    """With `csharp`, running sums in float32. Otherwise float64 sums, in any order."""
    if csharp:
        sums: Array = np.add.accumulate(X)[-1]
    else:
        sums = _by_tile(X, lambda tile, _: _shifted_sums(tile, np.zeros(tile.shape[1])))[1][0].sum(axis=0)
    return sums


def _float64_statistics(X: Array, single_pass: bool) -> tuple[Floats, Floats]:
    # Sums about a value from the data do not cancel. The median of three is seldom an outlier.
    first, middle, last = X[[0, len(X) // 2, -1]].astype(np.float64)
    origin = np.maximum(np.minimum(first, middle), np.minimum(np.maximum(first, middle), last))

    @np.errstate(all="ignore")
    def summarise(tile: Array, columns: slice) -> tuple[Floats, Floats]:
        """The mean less the origin, and the summed squared deviations from that mean."""
        centre = origin[columns]
        sums, squares = _shifted_sums(tile, centre)
        if not single_pass:  # while the tile is still in the cache
            centre = centre + sums / len(tile)
            sums, squares = _shifted_sums(tile, centre)
        offset = sums / len(tile)
        return (centre - origin[columns]) + offset, np.maximum(squares - sums * offset, 0)

    rows, (offsets, squares) = _by_tile(X, summarise)
    offset = (rows[:, None] * offsets).sum(axis=0) / len(X)
    squares += rows[:, None] * (offsets - offset) ** 2
    return origin + offset, np.sqrt(squares.sum(axis=0) / len(X))


@np.errstate(all="ignore")
def statistics(X: Array, csharp: bool, single_pass: bool = False) -> tuple[Floats, Floats]:
    """Each column's mean and population deviation. A column with NaN or infinity has a deviation of NaN."""
    mean, deviation = _float64_statistics(X, single_pass)
    size = np.abs(mean) + deviation
    for j in np.flatnonzero(~((size > 1 / SQUARABLE_FLOAT64) & (size < SQUARABLE_FLOAT64))):
        largest = max(float(X[:, j].max()), -float(X[:, j].min()))
        if 0 < largest < np.inf:
            exponent = np.frexp(largest)[1]
            scaled = _float64_statistics(np.ldexp(X[:, j : j + 1], -exponent), single_pass)
            mean[j], deviation[j] = np.ldexp(scaled, exponent)[:, 0]
    if csharp and not single_pass:
        sound = ~_is_constant(X, mean, deviation) & (deviation > 1 / SQUARABLE_FLOAT32) & (size < SQUARABLE_FLOAT32)
        mean32 = column_sums(X, csharp) / len(X)
        deviation32 = np.sqrt(column_sums((X - mean32) ** 2, csharp) / len(X))
        sound &= np.abs(mean32 - mean) < CSHARP_TOLERANCE * deviation
        return np.where(sound, mean32, mean), np.where(sound, deviation32, deviation)
    return mean, deviation


def _is_constant(X: Array, mean: Floats, deviation: Floats) -> Array:
    noise = NOISE_ROUNDINGS * np.ldexp(epsilon_of(X.dtype), np.frexp(mean)[1] - 1)
    constant: Array = (deviation <= noise) & (mean != 0) | (deviation == 0)
    for j in np.flatnonzero(constant & (deviation > 0)):  # in a long column, one real jump leaves a small deviation
        constant[j] = float(X[:, j].max()) - float(X[:, j].min()) <= noise[j]
    return constant


def standardisation(X: Array, csharp: bool, single_pass: bool) -> tuple[Floats, Floats]:
    """What to subtract from each column and what to divide it by. The latter is NaN for a column with NaN."""
    if not len(X):
        raise InputError(f"cannot standardise a matrix with no rows; its shape is {X.shape}")
    mean, deviation = statistics(X, csharp, single_pass)
    # Rounding noise must come out near 0, however large the constant that it sits on.
    flat = np.where(deviation == 0, 1, np.maximum(np.abs(mean), 1))
    return mean, np.where(_is_constant(X, mean, deviation), flat, deviation)


def rescale(X: Array, mean: Floats, scale: Floats, out: Array) -> None:
    """out = (X − mean) / scale. `out` may be X."""
    if scale.max(initial=0) > float(np.finfo(out.dtype).max) / FARTHEST_SCORE:  # the difference could overflow
        X, mean, scale = np.multiply(X, 0.5, out=out), mean / 2, scale / 2

    def run(tile: tuple[slice, slice]) -> None:
        core.rescale(as_floats(X[tile]), mean[tile[1]], scale[tile[1]], out[tile])

    down, across = _tiles(X)
    for_each(run, [(rows, columns) for columns in across for rows in down])

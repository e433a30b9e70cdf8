"""The matrix product: in C#'s arithmetic on small matrices, and by BLAS on the rest."""

import operator
from typing import Any

import numpy as np

from linreg.errors import InputError
from linreg.kernels import core
from linreg.kernels.threads import SPAN_CELLS, interruptible, reduce, spans
from linreg.sources.block import Array

# BLAS sums float32 in float32. Over this many terms that keeps 5 digits at worst, and 7 as a rule.
FLOAT32_TERMS = 4096
# For a vector times a matrix whose terms lie apart, BLAS on Arm keeps one running sum, which loses digits sooner.
FLOAT32_RUNNING_TERMS = 1024
# From this many multiply-adds in a call, BLAS starts threads of its own.
BLAS_THREADED_WORK = 400_000
# This many take about 0.2 s.
LONG_PRODUCT_WORK = 10**10

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def precision_of(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which results are kept: float32 for float32, and float64 for everything else."""
    return FLOAT32 if dtype.char == "f" else FLOAT64


def product(A: Array, B: Array) -> Array:
    """A·B, for float matrices."""
    if (small := core.small_product(A, B)) is not None:
        return small
    if A.shape[1] != len(B):
        raise InputError(
            f"cannot multiply shapes {A.shape} and {B.shape}: the first needs as many columns as the second has rows"
        )
    if A.dtype != B.dtype:
        return product(np.asarray(A, FLOAT64), np.asarray(B, FLOAT64))
    multiply = _long_product if A.dtype == FLOAT32 and len(B) > FLOAT32_TERMS else np.matmul
    return multiply(A, B) if A.size * B.shape[1] < LONG_PRODUCT_WORK else interruptible(multiply, A, B)


def _long_product(A: Array, B: Array) -> Array:
    """Short float32 products, added in float64."""
    rows, columns = len(A), B.shape[1]
    running = (columns == 1 and not A.flags.c_contiguous) or (rows == 1 and not B.flags.f_contiguous)
    terms = FLOAT32_RUNNING_TERMS if running else FLOAT32_TERMS

    def run(span: slice) -> Array:
        left, right = A[:, span], B[span]
        batches, rest = divmod(len(right), terms)
        lefts = left[:, rest:].reshape(rows, batches, terms).swapaxes(0, 1)
        parts = lefts @ right[rest:].reshape(batches, terms, columns)
        total: Array = parts.sum(axis=0, dtype=FLOAT64) + left[:, :rest] @ right[:rest]
        return total

    threads = 1 if rows * columns * terms > BLAS_THREADED_WORK else None
    tasks = spans(len(B), max(4 * SPAN_CELLS // (rows + columns + 1), 4 * FLOAT32_TERMS))
    total: Array = reduce(run, tasks, operator.add, threads)
    return total.astype(FLOAT32)

"""Least squares in rational arithmetic: the reference that shares no code or rounding with the library."""

from fractions import Fraction
from math import sqrt
from typing import NamedTuple

import numpy as np


class Exact(NamedTuple):
    coef: np.ndarray
    intercept: float
    stderr: np.ndarray
    """With the intercept's first, if there is one."""
    sigma: float
    scale: np.ndarray
    """Each column's deviation, to standardise coefficients with."""


def _as_integers(column):
    ratios = [float(value).as_integer_ratio() for value in column]
    unit = max(denominator for _, denominator in ratios)
    return np.array([numerator * (unit // denominator) for numerator, denominator in ratios], object), unit


def cross_products(columns, weights=None):
    """Σ w·a·b for every pair of columns, as Fractions."""
    integers = [_as_integers(column) for column in columns]
    w, w_unit = _as_integers(np.ones(len(columns[0])) if weights is None else weights)
    return [[Fraction(int((a * w).dot(b)), i * j * w_unit) for b, j in integers] for a, i in integers]


def _inverse(matrix):
    size = len(matrix)
    rows = [[*row, *(Fraction(i == j) for j in range(size))] for i, row in enumerate(matrix)]
    for k in range(size):
        rows[k] = pivot = [value / rows[k][k] for value in rows[k]]
        for i in range(size):
            if i != k:
                rows[i] = [a - rows[i][k] * b for a, b in zip(rows[i], pivot, strict=True)]
    return [row[size:] for row in rows]


def _root(value):
    """The square root of a Fraction that may lie outside the range of a float."""
    half = (value.numerator.bit_length() - value.denominator.bit_length()) // 2
    return float(np.ldexp(sqrt(value / Fraction(4) ** half), half))


def exact_fit(X, y, weights=None, intercept=True, l2=0, standardize=True):
    X = np.asarray(X).reshape(len(y), -1)
    gram = cross_products([np.ones(len(y)), *X.T, y], weights)
    total, features = gram[0][0], range(1, X.shape[1] + 1)
    variances = [(gram[j][j] - intercept * gram[0][j] ** 2 / total) / total for j in features]
    used = [0, *features] if intercept else list(features)
    penalised = [row[:] for row in gram]
    for j in features:
        penalised[j][j] += Fraction(l2) * total * (variances[j - 1] if standardize else 1)
    inverse = _inverse([[penalised[i][j] for j in used] for i in used])
    solution = [sum(a * gram[j][-1] for a, j in zip(row, used, strict=True)) for row in inverse]
    rss = gram[-1][-1] - sum(b * gram[j][-1] for b, j in zip(solution, used, strict=True))
    variance = rss / max(len(y) - len(used), 1)
    return Exact(
        np.array([float(b) for b in solution[intercept:]]),
        float(solution[0]) if intercept else 0.0,
        np.array([_root(variance * inverse[i][i]) for i in range(len(used))]),
        _root(variance),
        np.array([_root(v) for v in variances]),
    )


def relative_error(model, exact):
    """Of the standardised coefficient vector, which is what the accuracy promise is about."""
    wanted = exact.coef * exact.scale
    unit = np.abs(wanted).max()
    return np.linalg.norm((model.coef * exact.scale - wanted) / unit) / np.linalg.norm(wanted / unit)

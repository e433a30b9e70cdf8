"""Ridge regression with more columns than rows, solved in the space of the rows.

With A the columns as the penalty sees them, γ = Aᵀα and (AAᵀ + λ)α = ỹ. Forming AAᵀ squares the condition
number, so an ill-conditioned A is decomposed by QR instead, and the solution is refined against residuals that
are computed from the given numbers in double-double.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linreg.errors import ConvergenceError
from linreg.kernels import core
from linreg.kernels.threads import interruptible
from linreg.moments.summarise import TOLERANCE
from linreg.sources.arrays import EPSILON
from linreg.sources.block import Array, Floats

# Up to this condition number of AAᵀ + λ, a plain solve keeps twelve digits.
DIRECT_CONDITION = 1e4
# The chance that this many random vectors all but miss a weak direction is negligible.
PROBES = 8
# Up to this one, its eigenvalues keep six digits, and each refinement gains as many.
SQUARED_CONDITION = 1e10
# A condition number of 1e9 needs three.
REFINEMENTS = 12
# No standardised coefficient of a target below 1 is this large, unless the refinement is running away.
DIVERGED = 1e30
# Columns are taken this many at a time, which bounds the copies and the wait for Ctrl-C.
CHUNK_COLUMNS = 4096


class Dual:
    """The problem in A = Z·diag(sizes/largest)."""

    def __init__(self, columns: Floats, sizes: Floats, roots: Floats, intercept: bool) -> None:
        """`roots` holds each row's √(w/W), by which Z is already multiplied. `sizes` is 0 for a constant."""
        self.columns, self.roots, self.intercept = columns, roots, intercept
        self.largest = float(sizes.max(initial=0)) or 1.0
        self.relative = sizes / self.largest
        self.products = np.zeros((len(roots), len(roots)))
        for chunk in self._chunks():
            self.products += chunk @ chunk.T
        self.norm = float(np.linalg.norm(self.products)) or 1.0
        # Centred columns are all orthogonal to `roots`, so AAᵀ is singular there. This further column of A
        # changes no solution, and makes that direction the largest.
        self.filler = roots * np.sqrt(2 * self.norm * intercept)
        self.products += np.outer(self.filler, self.filler)

    def _chunks(self) -> Iterator[Floats]:
        plain = np.isin(self.relative, (0, 1)).all()  # the columns of constants are zero already
        for part in _parts(len(self.relative)):
            yield self.columns[:, part] if plain else self.columns[:, part] * self.relative[part]

    def scaled(self, l2: float) -> float:
        """λ, the penalty in the units of A."""
        return min(float(l2) / self.largest / self.largest, 1e100)

    def direct(self, targets: Floats, l2: float) -> Floats | None:
        """β by target from one linear solve, or None if that is too ill-conditioned, as random probes tell."""
        count = len(self.roots)
        probes = np.random.default_rng(0).normal(size=(PROBES, count)) / np.sqrt(PROBES * count)
        try:
            solved = interruptible(
                np.linalg.solve, self.products + self.scaled(l2) * np.eye(count), np.vstack([probes, targets]).T
            ).T
        except np.linalg.LinAlgError:
            return None
        if not self.norm * math.hypot(*solved[:PROBES].flat) <= DIRECT_CONDITION:
            return None
        return self.standard(np.asarray(solved[PROBES:], np.float64))

    def standard(self, duals: Floats) -> Floats:
        """β from α."""
        standard: Floats = np.tensordot(duals, self.columns, 1) * self.relative**2
        return standard

    def spectrum(self, least_l2: float) -> Spectrum:
        """A decomposition that is accurate enough for penalties from `least_l2` up."""
        singular, vectors = self._by_eigenvalues
        if (singular[0] ** 2 + self.scaled(least_l2)) * SQUARED_CONDITION < singular[-1] ** 2:
            singular, vectors = self._by_qr
        count = len(singular) - self.intercept
        return Spectrum(self, singular[:count], vectors[:, :count])

    @cached_property
    def _by_eigenvalues(self) -> tuple[Floats, Floats]:
        values, vectors = interruptible(np.linalg.eigh, self.products)
        return np.sqrt(np.maximum(values, 0)), vectors

    @cached_property
    def _by_qr(self) -> tuple[Floats, Floats]:
        factor: Any = np.vstack([self.filler, np.zeros_like(self.products)])
        for chunk in self._chunks():
            factor = interruptible(np.linalg.qr, np.vstack([factor, chunk.T]), mode="r")
        vectors, singular, _ = interruptible(np.linalg.svd, factor.T)
        return singular[::-1], vectors[:, ::-1].copy()


@dataclass(frozen=True)
class Spectrum:
    """The singular values of A, rising, and its left singular vectors."""

    dual: Dual
    singular: Floats
    vectors: Floats

    def inverses(self, l2: float) -> Floats:
        """1/(σ² + λ). Without a penalty, directions that are lost in rounding get 0, as in a pseudoinverse."""
        penalty = self.dual.scaled(l2)
        floor = 0 if penalty else (len(self.vectors) * EPSILON) ** 2 * self.dual.norm
        return 1 / np.where(self.singular**2 + penalty > floor, self.singular**2 + penalty, np.inf)

    def path(self, targets: Floats, l2: Floats) -> Floats:
        """β by penalty and target."""
        inverses = np.array([self.inverses(penalty) for penalty in l2])
        return self.dual.standard(np.tensordot(inverses[:, None] * (targets @ self.vectors), self.vectors.T, 1))

    def exact(self, X: Array, y: Floats, centre: Floats, scale: Floats, l2: float) -> Floats:
        """The coefficients of the given X and y, from which Z was made with `centre` and `scale`.

        This is iterative refinement of the pair of equations γ = Aᵀα and Aγ + λα = ỹ.
        """
        dual, inverses, exponent = self.dual, self.inverses(l2), int(np.frexp(np.abs(y).max())[1])
        y, roots, relative = np.ldexp(y, -exponent), dual.roots, dual.relative
        factors = np.where(relative > 0, relative / scale, 1)  # coef = factors·γ
        coef, alpha, shortfall = np.zeros(len(scale)), np.zeros(len(y)), np.zeros(len(scale))  # the last is Aᵀα − γ
        for _ in range(REFINEMENTS):
            parts = np.array([y, *-_column_sums(X.T, coef, None), -dual.scaled(l2) * alpha / roots]).T
            if dual.intercept:  # it takes up any constant, which must go before the parts are rounded
                parts = np.hstack([parts, np.broadcast_to(-parts[roots.argmax()], parts.shape)])
            misses = roots * np.array([math.fsum(row) for row in parts]) - dual.columns @ (relative * shortfall)
            alpha_step = self.vectors @ (inverses * (misses @ self.vectors))
            step = factors * (shortfall + relative * (alpha_step @ dual.columns))
            coef, alpha = coef + step, alpha + alpha_step
            change, size = (np.abs(values * scale).max() for values in (step, coef))
            if not size < DIVERGED:
                break
            if change <= TOLERANCE * size + EPSILON**2:
                return np.asarray(np.ldexp(coef, exponent))
            hi, lo = np.hstack([_column_sums(X[:, at], roots * alpha_step, centre[at]) for at in _parts(len(scale))])
            shortfall += (relative > 0) * factors * (hi - step / factors / factors + lo)
        raise ConvergenceError(
            "with more columns than rows, these are too nearly dependent or too unlike in size for so small a "
            "penalty; raise l2, or standardise them"
        )


def _parts(width: int) -> list[slice]:
    return [slice(first, first + CHUNK_COLUMNS) for first in range(0, max(width, 1), CHUNK_COLUMNS)]


def _column_sums(matrix: Array, weights: Floats, shift: Floats | None) -> Floats:
    """weights·(matrix − shift) in double-double, as a row of hi parts and a row of lo parts."""
    return core.group_sums([matrix], np.zeros(len(matrix), np.int32), 1, shift, weights)[:, 0, :-1]

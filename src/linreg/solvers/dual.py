"""Ridge regression with more columns than rows, solved in the space of the rows.

With A the columns as the penalty sees them, γ = Aᵀα and (AAᵀ + λ)α = ỹ. Forming AAᵀ squares the condition
number, so an ill-conditioned A is decomposed by QR instead, and the solution is refined against residuals that
are computed from the given numbers in double-double.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from linreg.errors import ConvergenceError
from linreg.kernels import core
from linreg.moments.summarise import TOLERANCE
from linreg.sources.arrays import EPSILON
from linreg.sources.block import Array, Floats

# Up to this condition number of AAᵀ + λ, its eigenvalues keep six digits, and each refinement gains as many.
SQUARED_CONDITION = 1e10
# A condition number of 1e9 needs three.
REFINEMENTS = 12
# No standardised coefficient of a target below 1 is this large, unless the refinement is running away.
DIVERGED = 1e30
# Columns are taken this many at a time, which bounds the copies and the wait for Ctrl-C.
CHUNK_COLUMNS = 4096


class Dual:
    """The singular values and left singular vectors of A = Z·diag(sizes/largest)."""

    def __init__(self, columns: Floats, sizes: Floats, roots: Floats, intercept: bool, least_l2: float) -> None:
        """`roots` holds each row's √(w/W), by which Z is already multiplied. `sizes` is 0 for a constant."""
        self.columns, self.roots, self.intercept, self.least_l2 = columns, roots, intercept, least_l2
        self.largest = float(sizes.max(initial=0)) or 1.0
        self.relative = sizes / self.largest
        # Centred columns are all orthogonal to `roots`. Leave that direction out, or it would look singular.
        basis = np.linalg.qr(roots[:, None], mode="complete")[0][:, 1:] if intercept else np.eye(len(roots))
        values, vectors = np.linalg.eigh(basis.T @ sum(chunk @ chunk.T for chunk in self._chunks()) @ basis)
        self.singular = np.sqrt(np.maximum(values, 0))
        if self.condition(least_l2) > SQUARED_CONDITION:
            factor: Any = np.zeros((len(roots), len(roots)))
            for chunk in self._chunks():
                factor = np.linalg.qr(np.vstack([factor, chunk.T]), mode="r")
            vectors, self.singular, _ = np.linalg.svd((factor @ basis).T, full_matrices=False)
        self.vectors = basis @ vectors

    def _chunks(self) -> Iterator[Floats]:
        for part in _parts(len(self.relative)):
            yield self.columns[:, part] * self.relative[part]

    def scaled(self, l2: float) -> float:
        """λ, the penalty in the units of A."""
        return min(float(l2) / self.largest / self.largest, 1e300)

    def condition(self, l2: float) -> float:
        least, most = (float(f(self.singular, initial=i)) ** 2 + self.scaled(l2) for f, i in ((np.min, 1), (np.max, 0)))
        return most / least if least else math.inf

    def inverses(self, l2: float) -> Floats:
        """1/(σ² + λ). Without a penalty, directions that are lost in rounding get 0, as in a pseudoinverse."""
        floor = 0 if self.scaled(l2) else len(self.roots) * EPSILON * self.singular.max(initial=0)
        sums = self.singular**2 + self.scaled(l2)
        return 1 / np.where(sums > floor**2, sums, np.inf)

    def path(self, targets: Floats, l2: Floats) -> Floats:
        """β by penalty and target."""
        inverses = np.array([self.inverses(penalty) for penalty in l2])
        duals = (inverses[:, None] * (targets @ self.vectors)) @ self.vectors.T
        return np.tensordot(duals, self.columns, 1) * self.relative**2

    def exact(self, X: Array, y: Floats, centre: Floats, scale: Floats, l2: float) -> Floats:
        """The coefficients of the given X and y, from which Z was made with `centre` and `scale`.

        This is iterative refinement of the pair of equations γ = Aᵀα and Aγ + λα = ỹ.
        """
        exponent = int(np.frexp(np.abs(y).max())[1])
        y, roots, relative = np.ldexp(y, -exponent), self.roots, self.relative
        factors = np.where(relative > 0, relative / scale, 1)  # b = factors·γ
        inverses, coef, dual, unpulled = self.inverses(l2), np.zeros(len(scale)), np.zeros(len(y)), np.zeros(len(scale))
        for _ in range(REFINEMENTS):
            parts = np.array([y, *-_column_sums(X.T, coef, None), -self.scaled(l2) * dual / roots]).T
            if self.intercept:  # it takes up any constant, which must go before the parts are rounded
                parts = np.hstack([parts, np.broadcast_to(-parts[roots.argmax()], parts.shape)])
            misses = roots * np.array([math.fsum(row) for row in parts]) - self.columns @ (relative * unpulled)
            dual_step = self.vectors @ (inverses * (misses @ self.vectors))
            step = factors * (unpulled + relative * (dual_step @ self.columns))
            coef, dual = coef + step, dual + dual_step
            change, size = (np.abs(values * scale).max() for values in (step, coef))
            if not size < DIVERGED:
                break
            if change <= TOLERANCE * size + EPSILON**2:
                return np.asarray(np.ldexp(coef, exponent))
            hi, lo = np.hstack([_column_sums(X[:, at], roots * dual_step, centre[at]) for at in _parts(len(scale))])
            unpulled += (relative > 0) * factors * (hi - step / factors / factors + lo)  # Aᵀα − γ
        raise ConvergenceError(
            "with more columns than rows, these are too nearly dependent or too unlike in size for so small a "
            "penalty; raise l2, or standardise them"
        )


def _parts(width: int) -> list[slice]:
    return [slice(first, first + CHUNK_COLUMNS) for first in range(0, max(width, 1), CHUNK_COLUMNS)]


def _column_sums(matrix: Array, weights: Floats, shift: Floats | None) -> Floats:
    """weights·(matrix − shift) in double-double, as a row of hi parts and a row of lo parts."""
    return core.group_sums([matrix], np.zeros(len(matrix), np.int32), 1, shift, weights)[:, 0, :-1]

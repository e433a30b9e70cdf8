"""What a least-squares fit keeps so that it can give the uncertainty of any estimate, with no rows."""

from dataclasses import dataclass

import numpy as np

from linreg.kernels.threads import interruptible
from linreg.results.linear_map import LinearMap
from linreg.sources.arrays import EPSILON
from linreg.sources.block import Array, Floats
from linreg.sources.terms import Terms

# An estimate is undefined when more than this share of it rests on rows of leverage 1. Rounding leaves 1e-16.
BLIND_SHARE = 1e-12
# A robust variance under this share of the others is 0 but for rounding, as with fewer clusters than terms.
VANISHING_SHARE = 1e-14
# What double-double sums leave of an exact fit's residuals, relative to the spread of the target.
EXACT_RESIDUAL = 1e-14
# Outside these bounds a sum of squares may have overflowed or lost its small terms.
SMALLEST_SQUARE, LARGEST_SQUARE = 1e-200, 1e200


def norms(rows: Floats) -> Floats:
    """The length of each row, whatever the size of its values."""
    squares = np.einsum("ij,ij->i", rows, rows)
    lengths: Floats = np.sqrt(squares)
    if len(unsafe := np.flatnonzero((squares < SMALLEST_SQUARE) | (squares > LARGEST_SQUARE))):
        largest = np.abs(rows[unsafe]).max(axis=1, initial=np.finfo(np.float64).tiny)
        lengths[unsafe] = largest * np.linalg.norm(rows[unsafe] / largest[:, None], axis=1)
    return lengths


@dataclass(frozen=True, eq=False)
class Geometry:
    """A row x has the coordinates u = [1, whitener·(x − centre)], without the 1 if there is no intercept.

    Over the fitted rows these are orthonormal in the weighted mean. So a row's leverage is weight·‖u‖²/W,
    and in these coordinates the classical covariance of the fit is a multiple of the identity. No square
    of the data is kept, so nothing overflows.
    """

    centre: Floats
    """The means of the terms and then the targets, as hi and lo parts; zeros without an intercept."""
    whitener: Floats
    origin: Floats
    """The coordinates of x = 0, which would cancel if they were computed from `centre`."""
    spread: Floats
    """The root mean square of each term and target about its centre."""
    residual: Floats
    """The root mean square of each target's residuals."""
    weight: float
    log_weights: float
    df: int
    """The residual degrees of freedom."""
    rounding: float
    """The relative error of a row's squared coordinates."""
    cov: str = "classical"
    clusters: int = 0
    sandwich: Floats | None = None
    """For each target, the robust covariance of the fit in these coordinates, in units of `residual`²."""
    blind: Floats | None = None
    """The projector onto the rows of leverage 1, whose residuals say nothing about their variance."""

    @property
    def rank(self) -> int:
        """The number of estimated parameters, with the intercept."""
        return len(self.origin)

    @property
    def sigma(self) -> Floats:
        """The residual deviation of a row of weight 1."""
        sigma: Floats = self.residual * np.sqrt(self.weight) / np.sqrt(self.df or np.nan)
        return sigma

    def contrasts(self) -> Floats:
        """The coordinates of the intercept, if there is one, and of each coefficient, as rows."""
        if self.rank == len(self.whitener):
            return self.whitener.T
        return np.vstack([self.origin, np.pad(self.whitener.T, ((0, 0), (1, 0)))])

    def stderr(self, contrasts: Floats, vanishing: float = np.nan) -> Floats:
        """The standard errors of the estimates with these coordinates: a row for each target.

        `vanishing` stands for a robust variance of 0, which says nothing of how uncertain the estimate is.
        """
        lengths = norms(contrasts)
        if self.sandwich is None:
            return np.outer(self.residual / np.sqrt(self.df or np.nan), lengths)
        units = contrasts / np.where(lengths > 0, lengths, 1)[:, None]
        variance = ((units @ self.sandwich) * units).sum(axis=2)
        variance[variance < self._least_variances()[:, None]] = vanishing
        variance[:, lengths == 0] = 0
        if self.blind is not None:
            variance[:, ((units @ self.blind) * units).sum(axis=1) > BLIND_SHARE] = np.nan
        errors: Floats = np.sqrt(variance) * self.residual[:, None] * lengths
        return errors

    def singular_slopes(self) -> Array:
        """For each target, whether the robust covariance of the coefficients cannot be inverted."""
        assert self.sandwich is not None
        count = len(self.whitener)
        variances = interruptible(np.linalg.eigvalsh, np.nan_to_num(self.sandwich[:, -count:, -count:]))
        singular: Array = variances[:, 0] <= self._least_variances()
        return singular

    def _least_variances(self) -> Floats:
        """For each target, the robust variance that is lost in rounding. The classical one is 1/df."""
        assert self.sandwich is not None
        typical = np.fmax(self.sandwich.trace(axis1=1, axis2=2), 1 / (self.df or 1))
        return np.where(self.residual > 0, VANISHING_SHARE * typical, 0)

    def is_exact(self) -> Array:
        """For each target, whether its residuals are no more than rounding."""
        targets = slice(-len(self.residual), None)
        return self.residual <= EXACT_RESIDUAL * self.spread[targets] + EPSILON * np.abs(self.centre[0, targets])

    def mapping(self, terms: Terms, coef: Floats | None, coordinates: bool = True) -> LinearMap:
        """Maps a row to its coordinates without the leading 1, and then, given `coef`, to its residuals."""
        matrix = self.whitener.T if coordinates else np.zeros((len(terms.names), 0))
        if coef is not None:
            matrix = np.block([[matrix, -coef.T], [np.zeros((len(coef), matrix.shape[1])), np.eye(len(coef))]])
        hi, lo = self.centre[:, : len(matrix)]
        return LinearMap(terms, matrix, -lo @ matrix, hi)

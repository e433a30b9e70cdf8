"""The leave-one-out errors of ridge regression, in closed form for every penalty at once.

Take coordinates u that are orthonormal over the rows, of which a penalty takes away the shares d. A row's
error is its residual over 1 − leverage, and each is its least-squares value plus a sum over the coordinates:

    error = (residual₀ + Σ dₖ·loadingₖ·uₖ) / (1 − leverage₀ + (w/W)·Σ dₖ·uₖ²)

Nothing cancels in this form, however small the penalty. A row of frequency f has one of its copies left out.
"""

from dataclasses import dataclass

import numpy as np

from linreg.kernels import core
from linreg.results.linear_map import LinearMap
from linreg.sources.block import Block, Floats

# A least-squares leverage this near 1 is 1, and then the row's residual is 0.
LEVERAGE_ROUNDING = 2.0**-42
# The errors of this many rows and penalties stay in the L2 cache between one NumPy operation and the next.
CACHED_CELLS = 1 << 15


@dataclass(frozen=True)
class LeaveOneOut:
    damping: Floats
    """d, with a row for each penalty."""
    loadings: Floats
    """The least-squares coefficients of the coordinates, with a row for each target."""
    intercept: bool
    weight: float

    def of_block(self, mapping: LinearMap, block: Block) -> Floats:
        """`mapping` gives a row's coordinates and then its least-squares residuals."""
        both, rank = mapping.apply_rows(block), self.loadings.shape[1]
        return self.sums(both[:, :rank], both[:, rank:], block)

    def sums(self, coordinates: Floats, residuals: Floats, block: Block) -> Floats:
        """For each penalty, Σ (w/W)·e and Σ (w/W)·e², where e is a row's squared error, averaged over the targets."""
        count, share = len(self.damping), np.ones(block.count) / self.weight
        share = share if block.weights is None else share * block.weights
        counted = share if block.frequencies is None else share * block.frequencies
        # The last input of each map is the least-squares value, which is added for every penalty.
        slack_map, *residual_maps = (
            core.Projection(np.vstack([factors.T, np.ones(count)]), np.zeros(count), np.zeros(factors.shape[1] + 1))
            for factors in (self.damping, *(self.damping * loadings for loadings in self.loadings))
        )
        totals, step = np.zeros((2, count)), max(CACHED_CELLS // count, 64)
        for first in range(0, block.count, step):
            rows = slice(first, first + step)
            leverages = coordinates[rows] ** 2 * share[rows, None]
            slack = 1 - self.intercept * share[rows] - np.einsum("ij->i", leverages)
            free, n = np.abs(slack) > LEVERAGE_ROUNDING, len(slack)
            divisors = slack_map.apply([leverages, slack * free], n)
            squares = np.zeros_like(divisors)
            for residual_map, residual in zip(residual_maps, residuals[rows].T, strict=True):
                errors = residual_map.apply([coordinates[rows], residual * free], n)
                squares += np.square(np.divide(errors, divisors, out=errors), out=errors)
            by_row = np.reshape(squares, (n, count))
            totals += counted[rows] @ by_row, counted[rows] @ np.square(by_row, out=by_row)
        return totals / [[len(residual_maps)], [len(residual_maps) ** 2]]

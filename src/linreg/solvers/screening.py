"""The lasso path of wide data, which never forms the Gram matrix of all the columns.

The kernel solves on a working set, and one product with Z checks the optimality conditions of the rest. An
elastic net may keep far more columns than there are rows; it then moves to Newton's method on the residual.
"""

import numpy as np

from linreg.kernels import core
from linreg.kernels.threads import interruptible
from linreg.solvers.refine import slack
from linreg.sources.block import Array, Floats

# The working set may double in a round, and gain at least this many columns.
FEWEST_ADDED = 64
# Up to this many nonzero coefficients, or twice the rows, the working set is quicker than Newton's method.
FEWEST_FOR_NEWTON = 400
# A cold start takes about 20. Each step lowers the objective, so only rounding can use them all.
NEWTON_STEPS = 500
# Enough to reach the last bit of a step's length.
BISECTIONS = 60


def beyond_gram(coef: Floats, rows: int) -> bool:
    """Whether too many terms are nonzero to form their Gram matrix. Only a ridge penalty keeps so many."""
    return int(np.count_nonzero(coef)) > max(2 * rows, FEWEST_FOR_NEWTON)


class Screening:
    """Solves for one penalty after another, each from the solution before it."""

    def __init__(self, columns: Floats, target: Floats) -> None:
        self.columns, self.target = columns, target
        self.coef, self.residual = np.zeros(columns.shape[1]), target
        self.correlations = self.gradient = target @ columns
        self.thresholds: Floats | None = None
        self.working = np.zeros(0, dtype=np.intp)
        self._reserve(0)

    def solve(self, thresholds: Floats, ridge: Floats) -> int:
        """Leave the solution in `coef`. Returns the passes, or 0 if the optimality conditions were not met."""
        # The strong rule: a gradient seldom changes faster than the threshold does.
        bar = thresholds if self.thresholds is None else 2 * thresholds - self.thresholds
        self.thresholds, passes = thresholds, 0
        while True:
            if beyond_gram(self.coef, len(self.target)) and ridge.min() > 0:
                return self._newton(thresholds, ridge)
            added = self._outsiders_over(bar, max(int(np.count_nonzero(self.coef)), FEWEST_ADDED))
            if not len(added) and (passes or not len(self.working)):
                return passes or 1
            self._add(added)
            working, size = self.working, len(self.working)
            taken = self.solver.solve(self.correlations[working], thresholds[working], ridge[working])
            if not taken:
                return 0
            passes += taken
            self.coef[working] = self.working_coef[:size]
            self.residual = self.target - self.working_coef[:size] @ self.gathered[:size]
            self.gradient = self.residual @ self.columns
            bar = thresholds + slack(self.working_coef)

    def _outsiders_over(self, bar: Floats, most: int) -> Array:
        excess = np.abs(self.gradient) - bar
        excess[self.working] = 0
        over = np.flatnonzero(excess > 0)
        return over if len(over) <= most else np.sort(over[np.argsort(-excess[over], kind="stable")[:most]])

    def _reserve(self, capacity: int) -> None:
        self.gathered, self.gram = np.empty((capacity, len(self.target))), np.empty((capacity, capacity))
        self.working_coef = np.zeros(capacity)
        self.solver = core.ActiveSet(self.gram, self.working_coef)

    def _add(self, added: Array) -> None:
        if len(self.working) + len(added) > len(self.gram):
            # Start again with more room, and without the columns that came to nothing.
            added, self.working = np.union1d(np.flatnonzero(self.coef), added), self.working[:0]
            self._reserve(min(2 * len(added) + FEWEST_ADDED, len(self.coef)))
        start, stop = len(self.working), len(self.working) + len(added)
        self.working = np.append(self.working, added)
        self.working_coef[start:stop], self.gathered[start:stop] = self.coef[added], self.columns.T[added]
        self.gram[start:stop, :stop] = self.gathered[start:stop] @ self.gathered[:stop].T
        self.gram[:start, start:stop] = self.gram[start:stop, :start].T

    def _newton(self, thresholds: Floats, ridge: Floats) -> int:
        """The optimality conditions give β as a function of the residual r, so solve r + Z·β(r) = ỹ for r.

        The left side is the gradient of a convex, piecewise quadratic function of only as many unknowns as rows.
        """
        columns, residual, last = self.columns, self.residual, np.inf
        # These follow the steps, and are not computed afresh: that would cancel when the ridge is small.
        above, below = self.gradient - thresholds, self.gradient + thresholds

        def coef_at(change: Floats | float) -> Floats:
            coef: Floats = (np.maximum(above + change, 0) + np.minimum(below + change, 0)) / ridge
            return coef

        for steps in range(1, NEWTON_STEPS):
            coef = coef_at(0)
            miss = self.target - residual - columns @ coef
            size, active = float(np.linalg.norm(miss)), np.flatnonzero(coef)
            # As in the kernel, the roundings of equal terms add up, which is allowed for once progress stops.
            if size <= slack(coef) or last <= size <= slack(coef) * len(active) / 8:
                self.coef, self.residual, self.gradient = coef, residual, residual @ columns
                self.working = self.working[:0]
                self._reserve(0)
                return steps
            last, scaled = size, columns.T[active] / np.sqrt(ridge[active, None])
            step = interruptible(np.linalg.solve, scaled.T @ scaled + np.eye(len(miss)), miss)
            change, short, length, long, slope = step @ columns, 0.0, 1.0, 1.0, step @ miss
            # Bisect until the slope along the step is near 0, which it is at once if no column changes sides.
            for _ in range(BISECTIONS):
                rise = length * (step @ step) + change @ (coef_at(length * change) - coef)
                if rise <= 1.1 * slope and (rise >= 0.9 * slope or length == 1):
                    break
                short, long = (length, long) if rise < slope else (short, length)
                length = (short + long) / 2
            residual, above, below = residual + length * step, above + length * change, below + length * change
        return 0

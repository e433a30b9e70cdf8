"""The standard form on which the penalised solvers work, whether it comes from moments or from rows.

Z holds the terms and ỹ a target, centred if there is an intercept and scaled to a weighted mean square of 1.
The objective is then ½·‖ỹ − Zβ‖² + ½·Σ ridgeⱼ·βⱼ² + Σ thresholdⱼ·|βⱼ|, whatever the caller's units.
"""

from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

import numpy as np

from linreg.errors import ConvergenceError
from linreg.moments.missing import Omitted
from linreg.moments.products import CrossProducts
from linreg.results.model import Model
from linreg.results.records import Penalty
from linreg.solvers.least_squares import explained_share, refuse_distant_units
from linreg.solvers.refine import Refinement, slack
from linreg.solvers.screening import beyond_gram
from linreg.sources.block import Array, Floats
from linreg.sources.terms import Terms

# A penalty that holds any coefficient at 0, and is still finite after arithmetic.
PROHIBITIVE = 1e200
# A coefficient of a column with less spread than this would overflow, so the column counts as constant.
SMALLEST_SPREAD = 1e-300


class Fits(NamedTuple):
    """Parameters in the caller's units, by penalty and target."""

    coef: Floats
    intercept: Floats


class Problem(ABC):
    correlations: Floats
    """Zᵀỹ, with a row for each target."""
    stored_rows: int
    """The rows of the matrix that stands for Z: its own, or those of its Gram matrix."""

    def __init__(
        self,
        terms: Terms,
        standardize: bool,
        centre: Floats,
        spread: Floats,
        rows: int,
        weight: float,
        omitted: Omitted,
    ) -> None:
        """`centre` and `spread` are those of the terms and then the targets."""
        self.terms, self.standardize, self.rows, self.weight, self.omitted = terms, standardize, rows, weight, omitted
        self.width = p = len(terms.names)
        self.centre, self.spread, self.scale = centre, spread, np.where(spread > 0, spread, 1)
        # As in `kernels/eliminate.pxi`: each column's input rounding, here relative to its spread.
        self.rounding = 2 * np.array(terms.epsilon) * np.hypot(1, centre[:p] / self.scale[:p])
        self.varies = (spread[:p] > SMALLEST_SPREAD) & (self.rounding < 1)
        refuse_distant_units(terms, np.frexp(spread)[1], self.varies, spread[p:] > 0)
        # The spread of each column as the penalty sees it.
        self.sizes = np.ones(p) if standardize else np.where(self.varies, spread[:p], 1)
        self.passes = 0

    @abstractmethod
    def gradient(self, standard: Floats, target: int) -> Floats:
        """Zᵀ(ỹ − Zβ)"""

    @abstractmethod
    def mean_squares(self, standard: Floats, multiples: Floats) -> Floats:
        """‖multiple·ỹ − Zβ‖², by penalty and target."""

    @abstractmethod
    def lasso_path(self, target: int, thresholds: Floats, ridge: Floats) -> Floats:
        """β for each row of penalties, each solved from the one before."""

    @abstractmethod
    def ridge_path(self, l2: Floats) -> Floats:
        """β by penalty and target, from one decomposition."""

    @abstractmethod
    def leave_one_out(self, l2: Floats, unit: float) -> Floats:
        """The sums of `solvers/leave_one_out.py` over all the rows."""

    @abstractmethod
    def moments(self, target: int, columns: Array, precise: bool) -> CrossProducts:
        """The moments of some terms and then one target."""

    @abstractmethod
    def least_squares(self, ridge: Penalty | None) -> Model:
        """The exact fit without an l1 penalty."""

    @abstractmethod
    def shortest(self) -> tuple[Fits, Floats]:
        """The least-squares solution of least norm, and the nonzero singular values of √w·(X − centre)."""

    def model(self, penalty: Penalty | None) -> Model:
        if penalty is None or not penalty.l1:
            return self.least_squares(penalty)
        standard, unexplained = zip(
            *(self._lasso(penalty, target) for target in range(len(self.correlations))), strict=True
        )
        return self.as_model(self.unscaled(np.array([standard])), np.array(unexplained), penalty)

    def _lasso(self, penalty: Penalty, target: int) -> tuple[Floats, float]:
        """β, and the share of the target that it leaves."""
        if not self.varies.any():
            return np.zeros(self.width), 1.0
        thresholds, ridge = self.penalties(np.array([penalty.l1]), np.array([penalty.l2]), target)
        found = self.lasso_path(target, thresholds, ridge)[0]
        if self.spread[self.width + target] and not beyond_gram(found, self.stored_rows):
            moments, gradient = partial(self.moments, target), partial(self.gradient, target=target)
            refinement = Refinement(moments, gradient, thresholds[0], ridge[0], penalty, self.terms.intercept)
            if better := refinement.improve(found):
                return better
        return found, self.mean_squares(found[None, None], np.ones(len(self.correlations)))[0, target]

    def path(self, l1: Floats, l2: Floats) -> Fits:
        """The fits for falling penalties."""
        if not self.varies.any():
            return self.unscaled(np.zeros((len(l1), *self.correlations.shape)))
        if not l1.any():
            return self.unscaled(self.ridge_path(l2))
        paths = [self.lasso_path(target, *self.penalties(l1, l2, target)) for target in range(len(self.correlations))]
        return self.unscaled(np.stack(paths, axis=1))

    def errors(self, fits: Fits, unit: Floats | float) -> Floats:
        """The mean of (residual/unit)² on these rows, by penalty and target."""
        p = self.width
        offsets = (self.centre[p:] - fits.intercept - fits.coef @ self.centre[:p]) / unit
        standard = fits.coef * self.spread[:p] / np.reshape(unit, (-1, 1))
        errors: Floats = self.mean_squares(standard, self.spread[p:] / unit) + offsets**2
        return errors

    def vanishing_l1(self) -> float:
        """The least l1 at which every coefficient is 0."""
        pulls = np.abs(self.correlations) * (self.sizes * self.varies)
        with np.errstate(over="ignore"):
            return 2 * float((pulls.max(axis=1, initial=0) * self.spread[self.width :]).max())

    def duality_gaps(self, coef: Floats, penalty: Penalty) -> Floats:
        """For each target, a bound on how far the objective is above its minimum."""
        scale = self.scale[self.width :]
        standard = coef * self.spread[: self.width] / scale[:, None]
        gaps = []
        for target, beta in enumerate(standard):
            (thresholds,), (ridge,) = self.penalties(np.array([penalty.l1]), np.array([penalty.l2]), target)
            gradient = self.gradient(beta, target) - ridge * beta
            # The residual, shrunk until it is feasible, is a point of the dual.
            over = np.abs(gradient) > thresholds + slack(beta)
            shrink = np.min(thresholds[over] / np.abs(gradient[over]), initial=1)
            squares = np.sign(self.spread[self.width + target]) - (self.correlations[target] + gradient) @ beta
            gap = (1 - shrink) ** 2 * squares  # ‖ỹ − Zβ‖² + Σ ridge·β²
            gaps.append(max(gap + 2 * (thresholds @ np.abs(beta) - shrink * gradient @ beta), 0))
        return np.asarray(np.array(gaps) * scale**2)

    def penalties(self, l1: Floats, l2: Floats, target: int) -> tuple[Floats, Floats]:
        """The thresholds and the ridge of the standard form, with a row for each penalty."""
        with np.errstate(over="ignore"):
            thresholds = (l1 / 2 / self.scale[self.width + target])[:, None] / self.sizes
            ridge = l2[:, None] / self.sizes / self.sizes
        thresholds[:, ~self.varies] = PROHIBITIVE
        return np.minimum(thresholds, PROHIBITIVE, out=thresholds), np.minimum(ridge, PROHIBITIVE, out=ridge)

    def unscaled(self, standard: Floats) -> Fits:
        p = self.width
        coef = standard * self.spread[p:, None] / self.scale[:p]
        return Fits(coef, self.centre[p:] - coef @ self.centre[:p])

    def as_model(self, fits: Fits, unexplained: Floats, penalty: Penalty) -> Model:
        r2 = explained_share(unexplained, np.sign(self.spread[self.width :]))
        targets = 0 if len(self.correlations) == 1 else slice(None)
        dropped = tuple(self.terms.names[j] for j in np.flatnonzero(~self.varies))
        coef, intercept = fits.coef[0, targets], fits.intercept[0, targets]
        return Model(self.terms, coef, intercept, self.rows, np.asarray(r2)[targets], dropped, self.omitted, penalty)

    def count_passes(self, passes: int) -> None:
        """Take a solver's count, which is 0 if it failed."""
        if not passes:
            raise ConvergenceError(
                "the optimality conditions could not be met: the columns are too nearly dependent "
                "for so small a penalty; raise l1 or l2"
            )
        self.passes += passes


def shares(singular: Floats, l2: Floats) -> tuple[Floats, Floats]:
    """What each ridge penalty keeps of each direction, σ²/(σ² + l2), and what it takes away."""
    roots = np.sqrt(l2)[:, None]
    # A penalty of 0 stands for the limit, in which a row of leverage 1 still has a leave-one-out error.
    roots = np.where(roots > 0, roots, 1e-50 * np.min(singular[singular > 0], initial=1))
    lengths = np.hypot(singular, roots)
    return (singular / lengths) ** 2, (roots / lengths) ** 2

"""The two ways to compute the same gradient step: from the moments, or from the rows."""

import math
from abc import ABC, abstractmethod

import numpy as np

from linreg.kernels import core
from linreg.matrix.gradients import gradient_sums
from linreg.moments.missing import Omitted, usable_rows
from linreg.moments.products import CrossProducts
from linreg.solvers.wide import terms_of
from linreg.sources.arrays import epsilon_of
from linreg.sources.block import Array, Block, Floats
from linreg.sources.terms import Terms

# Up to this many cells, padding included, two packed copies of X stay in the L2 cache, and a step on them
# takes less than one return to Python.
PACKED_CELLS = 40_000
PADDING = 8


class Steps(ABC):
    """The parameters are the coefficients, and then the intercept if there is one."""

    rows: int
    variances: Floats
    """Of each target, about zero if there is no intercept."""
    curvature_bound = math.inf
    """No eigenvalue of `curve` is larger."""

    def __init__(self, terms: Terms, omitted: Omitted, l2: float) -> None:
        self.terms, self.omitted = terms, omitted
        self.single = set(terms.schema.epsilon) == {epsilon_of(np.dtype(np.float32))}
        self.dtype = np.float32 if self.single else np.float64
        self.l2 = np.zeros(len(terms.names) + terms.intercept)
        self.l2[: len(terms.names)] = l2

    @abstractmethod
    def take(self, target: int, parameters: Floats, rate: float, losses: Floats) -> None:
        """Take a step in place for each item of `losses`, and write there the loss before it."""

    @abstractmethod
    def curve(self, direction: Floats) -> Floats:
        """Half the Hessian of the objective, times a vector."""


class MomentSteps(Steps):
    """A step costs columns², however many rows there are."""

    @np.errstate(all="ignore")  # an overflow shows as an infinite curvature or loss
    def __init__(self, products: CrossProducts, intercept: bool, l2: float) -> None:
        super().__init__(products.terms(intercept), products.omitted, l2)
        products, p, size = products.arranged(self.terms), len(self.terms.names), len(self.l2)
        covariance, means = products.matrix(centred=intercept) / products.weight, products.means * intercept
        if products.exponents is not None:
            powers = products.exponents[:-1]
            covariance, means = np.ldexp(covariance, powers[:, None] + powers), np.ldexp(means, powers)
        self.rows, self.variances = products.rows, covariance.diagonal()[p:].copy()
        # The intercept is the parameter of a column with a mean of 1 and no variance.
        centre = np.append(means[:p], 1)[:size]
        self.gram = centre[:, None] * centre
        self.gram[:p, :p] += covariance[:p, :p]
        self.covariance, self.origin = np.zeros((2, len(self.variances), size))
        self.covariance[:, :p], self.origin[:, p:] = covariance[p:, :p], means[p:, None]
        self.cross = self.covariance + means[p:, None] * centre
        self.curvature_bound = float(self.gram.trace()) + l2

    def take(self, target: int, parameters: Floats, rate: float, losses: Floats) -> None:
        of_target = self.cross[target], self.covariance[target], self.origin[target], self.variances[target]
        core.moment_steps(self.gram, *of_target, self.l2, rate, self.single, parameters, losses)

    def curve(self, direction: Floats) -> Floats:
        product: Floats = self.gram @ direction + self.l2 * direction
        return product


class RowSteps(Steps):
    """A step is one pass over the rows, with no transpose."""

    def __init__(self, block: Block, intercept: bool, l2: float, threads: int | None) -> None:
        block, omitted = usable_rows(block)
        super().__init__(terms_of(block, omitted, intercept), omitted, l2)
        count, p, weights = block.count, len(self.terms.names), block.row_weights()
        self.rows = block.repeated_count()
        self.features = [self.terms.matrix(block)] if block.categories else block.features
        self.targets = [column for piece in block.targets for column in piece.reshape(count, -1).T]
        self.weights = None if weights is None else weights / weights.max()
        self.total_weight = float(count if self.weights is None else self.weights.sum())
        self.threads = threads
        self.variances = np.array([self._variance(y) for y in self.targets])
        self.packed: Array | None = None
        if core.is_small(count, p) or (count + PADDING) * (p + PADDING) <= PACKED_CELLS:
            design = np.column_stack([*self.features, np.ones(count)])[:, : len(self.l2)]
            self.packed = design.astype(self.dtype if core.is_small(count, p) else np.float64)
            self.curvature_bound = float(np.einsum("ij,ij->", design, design)) / self.total_weight + l2

    @np.errstate(all="ignore")  # the caller looks for overflow
    def take(self, target: int, parameters: Floats, rate: float, losses: Floats) -> None:
        y = self.targets[target]
        if self.packed is not None:
            weights = np.ones(len(y)) if self.weights is None else self.weights
            y, weights, l2 = (values.astype(self.packed.dtype) for values in (y, weights, self.l2))
            core.row_steps(self.packed, y, weights, l2, self.total_weight, rate, self.single, parameters, losses)
            return
        for step in range(len(losses)):
            slope, losses[step] = self._half_gradient(y, parameters)
            parameters[:] = (parameters - 2 * rate * slope).astype(self.dtype, copy=False)

    def curve(self, direction: Floats) -> Floats:
        return self._half_gradient(np.broadcast_to(0.0, len(self.targets[0])), direction)[0]

    def _half_gradient(self, y: Array, parameters: Floats) -> tuple[Floats, float]:
        means = self._means(self.features, y, parameters if self.terms.intercept else np.append(parameters, 0))
        return means[: len(parameters)] + self.l2 * parameters, means[-1]

    def _variance(self, y: Array) -> float:
        """The loss of the best model with no features, which one step from any start reaches."""
        level = np.zeros(1)
        if self.terms.intercept:
            level += y[0]
            level -= self._means([], y, level)[0]
        return float(self._means([], y, level)[1])

    def _means(self, features: list[Array], y: Array, parameters: Floats) -> Floats:
        return gradient_sums(features, y, parameters, self.weights, self.threads) / self.total_weight

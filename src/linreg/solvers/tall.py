"""Penalised fits from the moments, where a whole path costs no further pass over the rows."""

from functools import cached_property, partial
from operator import add

import numpy as np

from linreg.kernels import core
from linreg.moments.products import CrossProducts
from linreg.moments.second_pass import reduce_spans
from linreg.moments.summarise import TOLERANCE, summarise_block
from linreg.results.linear_map import LinearMap
from linreg.results.model import Model
from linreg.results.records import Penalty
from linreg.solvers.least_squares import Solution, fit_least_squares, solve
from linreg.solvers.leave_one_out import LeaveOneOut
from linreg.solvers.problem import Fits, Problem, shares
from linreg.sources.arrays import EPSILON
from linreg.sources.block import Array, Block, Floats, Source
from linreg.sources.terms import Terms


class Tall(Problem):
    def __init__(
        self,
        products: CrossProducts,
        terms: Terms,
        standardize: bool,
        source: Source | None = None,
        threads: int | None = None,
    ) -> None:
        """If `source` is a block, the moments may be rough: it is read again where they prove too much so."""
        self.products, self.source, self.threads = products, source, threads
        self.arranged = arranged = products.arranged(terms)
        p, q, powers = len(terms.names), arranged.width, arranged.powers()
        norms = np.sqrt(arranged.squares(centred=terms.intercept))
        centre = np.ldexp(arranged.means, powers[:q]) if terms.intercept else np.zeros(q)
        spread = np.ldexp(norms / np.sqrt(arranged.weight), powers[:q])
        weight = float(np.ldexp(arranged.weight, powers[q]))
        super().__init__(terms, standardize, centre, spread, products.rows, weight, products.omitted)
        norms[norms == 0] = np.inf
        scaled = arranged.matrix(centred=terms.intercept)[:, :p] / np.outer(norms, norms[:p])
        self.gram, self.correlations, self.stored_rows = scaled[:p], scaled[p:], p

    def gradient(self, standard: Floats, target: int) -> Floats:
        gradient: Floats = self.correlations[target] - self.gram @ standard
        return gradient

    def mean_squares(self, standard: Floats, multiples: Floats) -> Floats:
        pulls = np.tensordot(standard, self.gram, 1) - 2 * multiples[:, None] * self.correlations
        squares: Floats = np.maximum(multiples**2 + np.vecdot(standard, pulls), 0)
        return squares

    def lasso_path(self, target: int, thresholds: Floats, ridge: Floats) -> Floats:
        path, coef, correlations = np.empty_like(ridge), np.zeros(self.width), self.correlations[target]
        solver = core.ActiveSet(self.gram, coef)
        for i in range(len(path)):
            self.count_passes(solver.solve(correlations, thresholds[i], ridge[i]))
            path[i] = coef
        return path

    def ridge_path(self, l2: Floats) -> Floats:
        basis, singular = self.directions
        return np.tensordot(shares(singular, l2)[0][:, None] * (self.correlations @ basis), basis.T, 1)

    def leave_one_out(self, l2: Floats, unit: float) -> Floats:
        assert self.source is not None
        (basis, singular), p, targets = self.directions, self.width, len(self.correlations)
        loadings = self.correlations @ basis * (self.spread[p:, None] / unit)
        whitener = basis / self.scale[:p, None]
        matrix = np.block([[whitener, -whitener @ loadings.T], [np.zeros(loadings.shape), np.eye(targets) / unit]])
        mapping = LinearMap(self.terms, matrix, np.zeros(matrix.shape[1]), self.centre)
        errors = LeaveOneOut(shares(singular, l2)[1], loadings, self.terms.intercept, self.weight)
        return reduce_spans(self.source, partial(errors.of_block, mapping), add, self.threads)

    @cached_property
    def directions(self) -> tuple[Floats, Floats]:
        """A basis B such that ZB is orthonormal and a ridge penalty is diagonal in it, and the singular values."""
        # A decomposition keeps its small values accurate if the largest columns come first.
        used = np.flatnonzero(self.varies)[np.argsort(-self.sizes[self.varies], kind="stable")]
        values, vectors = np.linalg.eigh(self.gram[np.ix_(used, used)])
        nonzero = values > len(values) * EPSILON * values.max(initial=0)
        singular, spanning = np.sqrt(values[nonzero]), vectors[:, nonzero]
        basis = np.zeros((self.width, len(singular)))
        basis[used] = spanning / singular
        if not self.standardize:
            sizes, null = self.sizes[used, None], vectors[:, ~nonzero]
            turn, singular, right = np.linalg.svd((sizes * spanning * singular).T, full_matrices=False)
            # Among dependent columns, the penalty alone decides how the weight is shared.
            sharing = null.T @ (sizes * right.T) / np.where(singular > 0, singular, np.inf)
            basis[used] = basis[used] @ turn + null @ sharing
        return basis, singular

    def moments(self, target: int, columns: Array, precise: bool) -> CrossProducts:
        products = self._precise.arranged(self.terms) if precise else self.arranged
        return products.take(np.append(columns, self.width + target))

    @cached_property
    def _precise(self) -> CrossProducts:
        rough = type(self.source) is Block and self.products.noise.any()
        return summarise_block(self.source, True, self.threads) if rough else self.products  # type: ignore[arg-type]

    def least_squares(self, ridge: Penalty | None) -> Model:
        if ridge is not None:
            return self._solution(ridge).model()
        if type(self.source) is Block:
            return fit_least_squares(self.source, self.terms.intercept, None, self.threads)
        return solve(self.products, self.terms.intercept)

    def _solution(self, ridge: Penalty | None) -> Solution:
        solution = Solution(self.products, self.terms.intercept, ridge, False)
        if solution.coefficient_error <= TOLERANCE:
            return solution
        return Solution(self._precise, self.terms.intercept, ridge, True)

    def shortest(self) -> tuple[Fits, Floats]:
        solution, p = self._solution(None), self.width
        model, powers = solution.model(), solution.products.powers()
        triangle, pivots = solution.table[:p, :p], solution.table[-2, :p]
        coef, intercept = np.atleast_2d(model.coef), np.atleast_1d(model.intercept)
        if model.dropped:
            # What elimination leaves of a dependent column is a combination of columns that is constant.
            null = np.ldexp(triangle, powers[:p, None] - powers[:p])[pivots == 0]
            orthonormal = np.linalg.qr(null.T)[0]
            excess = coef @ orthonormal @ orthonormal.T
            coef, intercept = coef - excess, intercept + excess @ self.centre[:p]
        root = np.ldexp(np.linalg.solve(triangle, np.diag(np.sqrt(pivots))).T, powers[:p])  # of the cross-products
        singular = np.linalg.svdvals(root)[: solution.rank] * 2 ** (powers[-1] / 2)
        return Fits(coef[None], intercept[None]), singular

"""Penalised fits from the moments, where a whole path costs no further pass over the rows."""

from collections.abc import Callable
from functools import cached_property, partial
from operator import add

import numpy as np

from linreg.kernels import core
from linreg.kernels.threads import interruptible
from linreg.moments.products import CrossProducts
from linreg.moments.second_pass import reduce_spans
from linreg.moments.summarise import TOLERANCE
from linreg.results.linear_map import LinearMap
from linreg.results.model import Model
from linreg.results.records import Penalty
from linreg.solvers.least_squares import Solution, fit_least_squares, solve
from linreg.solvers.leave_one_out import LeaveOneOut
from linreg.solvers.problem import Fits, Problem, shares
from linreg.sources.block import Array, Block, Floats, Source
from linreg.sources.terms import Terms

# The float64 Gram matrix gives 7 digits of a sum of squares that is this small beside its terms.
GRAM_RESOLUTION = 1e-8


class Tall(Problem):
    def __init__(
        self,
        products: CrossProducts,
        terms: Terms,
        standardize: bool,
        sharpen: Callable[[], CrossProducts] | None = None,
        source: Source | None = None,
        threads: int | None = None,
    ) -> None:
        """With `sharpen`, which gives them again in double-double, the moments may be rough."""
        self.products, self.sharpen, self.source, self.threads = products, sharpen, source, threads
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
        squares: Floats = multiples**2 + np.vecdot(standard, pulls)
        if (squares < GRAM_RESOLUTION * (multiples**2 + np.vecdot(standard, standard))).any():
            root, loadings, unexplained = self._root
            misses = multiples[:, None] * loadings - np.tensordot(standard, root.T, 1)
            squares = np.vecdot(misses, misses) + multiples**2 * unexplained
        return squares

    def lasso_path(self, target: int, thresholds: Floats, ridge: Floats) -> Floats:
        path, coef, correlations = np.empty_like(ridge), np.zeros(self.width), self.correlations[target]
        solver = core.ActiveSet(self.gram, coef)
        for i in range(len(path)):
            self.count_passes(solver.solve(correlations, thresholds[i], ridge[i]))
            path[i] = coef
        return path

    def ridge_path(self, l2: Floats) -> Floats:
        basis, singular, loadings = self.directions
        return np.tensordot(shares(singular, l2)[0][:, None] * loadings, basis.T, 1)

    def leave_one_out(self, l2: Floats, unit: float) -> Floats:
        assert self.source is not None
        (basis, singular, loadings), p, targets = self.directions, self.width, len(self.correlations)
        loadings = loadings * (self.spread[p:, None] / unit)
        whitener = basis / self.scale[:p, None]
        matrix = np.block([[whitener, -whitener @ loadings.T], [np.zeros(loadings.shape), np.eye(targets) / unit]])
        mapping = LinearMap(self.terms, matrix, np.zeros(matrix.shape[1]), self.centre)
        errors = LeaveOneOut(shares(singular, l2)[1], loadings, self.terms.intercept, self.weight)
        return reduce_spans(self.source, partial(errors.of_block, mapping), add, self.threads)

    @cached_property
    def directions(self) -> tuple[Floats, Floats, Floats]:
        """A basis B such that ZB is orthonormal and a ridge penalty is diagonal in it; the singular values; ỹᵀZB."""
        # A decomposition keeps its small values accurate if the largest columns come first.
        used = np.flatnonzero(self.varies)[np.argsort(-self.sizes[self.varies], kind="stable")]
        values, vectors = interruptible(np.linalg.eigh, self.gram[np.ix_(used, used)])
        if (values > GRAM_RESOLUTION * values.max(initial=0)).all():
            singular = np.sqrt(values)
            loadings = self.correlations[:, used] @ vectors / singular
        else:
            left, singular, right = interruptible(np.linalg.svd, self._root[0][:, used])
            vectors, loadings = right.T, self._root[1] @ left[:, : len(singular)]
        spanning, null = np.hsplit(vectors, [len(singular)])
        basis = np.zeros((self.width, len(singular)))
        basis[used] = spanning / singular
        if not self.standardize:
            sizes = self.sizes[used, None]
            turn, singular, right = interruptible(np.linalg.svd, (sizes * spanning * singular).T, full_matrices=False)
            # Among dependent columns, the penalty alone decides how the weight is shared.
            sharing = null.T @ (sizes * right.T) / np.where(singular > 0, singular, np.inf)
            basis[used], loadings = basis[used] @ turn + null @ sharing, loadings @ turn
        return basis, singular, loadings

    def moments(self, target: int, columns: Array, precise: bool) -> CrossProducts:
        products = self._precise.arranged(self.terms) if precise else self.arranged
        return products.take(np.append(columns, self.width + target))

    @cached_property
    def _precise(self) -> CrossProducts:
        return self.sharpen() if self.sharpen and self.products.noise.any() else self.products

    @cached_property
    def _root(self) -> tuple[Floats, Floats, Floats]:
        """R with Z = QR, and Qᵀỹ and what that leaves of each target. Unlike the Gram matrix, they square nothing."""
        products, p = self._precise.arranged(self.terms), self.width
        q, intercept = products.width, self.terms.intercept
        table = core.eliminate(products.sums, products.noise, q, self.terms.epsilon, intercept, None, True)[0]
        norms = np.sqrt(np.where(table[-3, :q] > 0, table[-3, :q], np.inf))
        root = _factor(table, p)
        return root / norms[:p], table[p:q, :p] @ root.T / norms[p:, None], table[-2, p:q] / norms[p:] ** 2

    def least_squares(self, ridge: Penalty | None) -> Model:
        if ridge is not None:
            return self._solution(ridge).model()
        if type(self.source) is Block:
            return fit_least_squares(self.source, self.terms.intercept, None, self.threads)
        return solve(self.products, self.terms.intercept, None, self.threads)

    def _solution(self, ridge: Penalty | None) -> Solution:
        solution = Solution(self.products, self.terms.intercept, ridge, False, self.threads)
        if solution.coefficient_error <= TOLERANCE:
            return solution
        return Solution(self._precise, self.terms.intercept, ridge, True, self.threads)

    def shortest(self) -> tuple[Fits, Floats]:
        solution, p = self._solution(None), self.width
        model, powers = solution.model(), solution.products.powers()
        triangle, pivots = solution.table[:p, :p], solution.table[-2, :p]
        coef, intercept = np.atleast_2d(model.coef), np.atleast_1d(model.intercept)
        if model.dropped:
            # What elimination leaves of a dependent column is a combination of columns that is constant.
            null = np.ldexp(triangle, powers[:p, None] - powers[:p])[pivots == 0]
            orthonormal = interruptible(np.linalg.qr, null.T)[0]
            excess = coef @ orthonormal @ orthonormal.T
            coef, intercept = coef - excess, intercept + excess @ self.centre[:p]
        singular = interruptible(np.linalg.svdvals, np.ldexp(_factor(solution.table, p), powers[:p])) * 2 ** (
            powers[-1] / 2
        )
        return Fits(coef[None], intercept[None]), singular


def _factor(table: Floats, features: int) -> Floats:
    """From an elimination, R such that RᵀR is the cross-products, with a row for each kept feature."""
    pivots = table[-2, :features]
    # In an upper triangle, LAPACK's general solver exchanges no rows.
    factor: Floats = (
        interruptible(np.linalg.solve, table[:features, :features].T, np.eye(features)) * np.sqrt(pivots)[:, None]
    )
    return factor[pivots > 0]

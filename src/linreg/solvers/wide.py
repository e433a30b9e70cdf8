"""Fits with more columns than rows, solved from the rows, whose moments would be larger than they are."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from linreg.kernels.threads import for_each, interruptible, spans
from linreg.moments.missing import Omitted
from linreg.moments.products import CrossProducts
from linreg.moments.summarise import summarise_block
from linreg.results.geometry import Geometry, norms
from linreg.results.model import Model
from linreg.results.records import Penalty
from linreg.solvers.dual import CHUNK_COLUMNS, Dual
from linreg.solvers.least_squares import Solution
from linreg.solvers.leave_one_out import LeaveOneOut
from linreg.solvers.problem import Fits, Problem, shares
from linreg.solvers.screening import Screening
from linreg.sources.block import Array, Block, Floats, Schema
from linreg.sources.terms import Terms, sort_levels

# Columns are standardised this many cells at a time, which stay in the L2 cache between the steps.
CACHED_CELLS = 1 << 16
# As in `kernels/eliminate.pxi`: what double-double sums leave of an exactly dependent column.
PRECISE_FLOOR = 2.0**-47


def terms_of(block: Block, omitted: Omitted, intercept: bool) -> Terms:
    """The terms of a model of these usable rows."""
    if not block.count:  # refused as empty moments are
        return CrossProducts(block.schema, 0, np.zeros(0), np.zeros(0), 0, omitted=omitted).terms(intercept)
    levels = tuple(sort_levels(names[code] for code in np.unique(codes)) for codes, names in block.categories)
    return Terms(block.schema, levels, intercept)


class Wide(Problem):
    def __init__(self, block: Block, omitted: Omitted, terms: Terms, standardize: bool, threads: int | None) -> None:
        """Every row of `block` must be usable."""
        self.block, self.stored_rows, self.threads = block, block.count, threads
        whole = len(block.features) == 1 and block.features[0].ndim == 2 and not block.categories
        self.X = block.features[0] if whole else terms.matrix(block)
        self.y = np.column_stack(block.targets).astype(np.float64)
        weights = block.row_weights()
        weights = np.ones(block.count) if weights is None else weights
        self.roots = np.sqrt(weights / weights.sum())
        self.columns, *of_terms = _standardised(self.X, self.roots, terms.intercept, threads)
        targets, *of_targets = _standardised(self.y, self.roots, terms.intercept, 1)
        centre, spread = map(np.append, of_terms, of_targets)
        super().__init__(terms, standardize, centre, spread, block.repeated_count(), float(weights.sum()), omitted)
        self.columns[:, np.flatnonzero(~self.varies)] = 0
        self.targets = targets.T.copy()
        self.correlations = self.targets @ self.columns

    def gradient(self, standard: Floats, target: int) -> Floats:
        gradient: Floats = (self.targets[target] - self.columns @ standard) @ self.columns
        return gradient

    def mean_squares(self, standard: Floats, multiples: Floats) -> Floats:
        residuals = multiples[:, None] * self.targets - np.tensordot(standard, self.columns.T, 1)
        squares: Floats = np.vecdot(residuals, residuals)
        return squares

    def lasso_path(self, target: int, thresholds: Floats, ridge: Floats) -> Floats:
        path, solver = np.empty_like(ridge), Screening(self.columns, self.targets[target])
        for i in range(len(path)):
            self.count_passes(solver.solve(thresholds[i], ridge[i]))
            path[i] = solver.coef
        return path

    @cached_property
    def dual(self) -> Dual:
        return Dual(self.columns, self.sizes * self.varies, self.roots, self.terms.intercept)

    def ridge_path(self, l2: Floats) -> Floats:
        return self.dual.spectrum(l2.min()).path(self.targets, l2)

    def leave_one_out(self, l2: Floats, unit: float) -> Floats:
        spectrum = self.dual.spectrum(l2.min())
        loadings = self.targets @ spectrum.vectors * (self.spread[self.width :, None] / unit)
        damping = shares(spectrum.singular * self.dual.largest, l2)[1]
        errors = LeaveOneOut(damping, loadings, self.terms.intercept, self.weight)
        return errors.sums(spectrum.vectors / self.roots[:, None], np.zeros_like(self.y), self.block)

    def shortest(self) -> tuple[Fits, Floats]:
        spectrum = self.dual.spectrum(0)
        singular = spectrum.singular[spectrum.inverses(0) > 0][::-1]
        return self._ridge(0), singular * self.dual.largest * np.sqrt(self.weight)

    def _ridge(self, l2: float) -> Fits:
        if (standard := self.dual.direct(self.targets, l2)) is not None:
            return self.unscaled(standard[None])
        spectrum, p = self.dual.spectrum(l2), self.width
        coef = np.array([[spectrum.exact(self.X, y, self.centre[:p], self.scale[:p], l2) for y in self.y.T]])
        return Fits(coef, self.centre[p:] - coef @ self.centre[:p])

    def moments(self, target: int, columns: Array, precise: bool) -> CrossProducts:
        return self._summarise(columns, self.y[:, [target]], precise)

    def _summarise(self, columns: Array, y: Floats, precise: bool) -> CrossProducts:
        names, epsilon = (tuple(values[j] for j in columns) for values in (self.terms.names, self.terms.epsilon))
        schema = Schema(names, self.terms.schema.targets[: y.shape[1]], epsilon)
        block = replace(self.block, schema=schema, features=[self.X[:, columns]], targets=[y], categories=())
        return summarise_block(block, precise, self.threads)

    def least_squares(self, ridge: Penalty | None) -> Model:
        if ridge is not None:
            fits = self._ridge(ridge.l2)
            return self.as_model(fits, self.errors(fits, self.scale[self.width :])[0], ridge)
        columns, solution = self._earliest_independent()
        model, names = solution.model(), self.terms.names
        coef = np.zeros((*model.coef.shape[:-1], self.width))
        coef[..., columns] = model.coef
        kept = set(model.names) - set(model.dropped)
        dropped = tuple(name for name in names if name not in kept)
        geometry = partial(_widened, solution, columns, self.centre, self.spread)
        return replace(model, terms=self.terms, coef=coef, dropped=dropped, omitted=self.omitted, uncertainty=geometry)

    def _earliest_independent(self) -> tuple[Array, Solution]:
        """Eliminate a batch of columns at a time, in order, until the kept ones span all the others."""
        full_rank, kept = self.block.count - self.terms.intercept, np.zeros(0, dtype=np.intp)
        waiting = np.flatnonzero(self.varies) if self.varies.any() else np.arange(1)
        batch = full_rank + 16  # a few to spare, which spare a round when a few are dependent
        while True:
            columns, waiting = np.append(kept, waiting[:batch]), waiting[batch:]
            solution = Solution(self._summarise(columns, self.y, True), self.terms.intercept, None, True)
            kept = columns[solution.table[-2, : len(columns)] > 0]
            if len(kept) >= full_rank or not len(waiting := self._outside_span(kept, waiting, batch)):
                return columns, solution

    def _outside_span(self, kept: Array, waiting: Array, wanted: int) -> Array:
        """`waiting` without columns that plainly depend on the kept ones, checked until `wanted` remain."""
        orthonormal, triangle = interruptible(np.linalg.qr, self.columns[:, kept])
        solver, rounding = interruptible(np.linalg.solve, triangle, orthonormal.T), self.rounding + PRECISE_FLOOR
        found = waiting[:0]
        while len(waiting) and len(found) < wanted:
            chunk, waiting = waiting[:CHUNK_COLUMNS], waiting[CHUNK_COLUMNS:]
            values = self.columns[:, chunk]
            remainders = np.linalg.norm(values - orthonormal @ (orthonormal.T @ values), axis=0)
            # Half of elimination's limit, so that it decides the close cases.
            limits = (rounding[chunk] + rounding[kept] @ np.abs(solver @ values)) / 2
            found = np.append(found, chunk[remainders > limits])
        return np.append(found, waiting)


def _standardised(
    values: Array, roots: Floats, intercept: bool, thread_count: int | None
) -> tuple[Floats, Floats, Floats]:
    """A new array √(w/W)·(values − centre)/spread, and the centre and the spread of each column."""
    out, (centre, spread) = np.empty_like(values, dtype=np.float64), np.zeros((2, values.shape[1]))

    def run(span: slice) -> None:
        # Subtracting a row first removes an offset, and a constant, without rounding.
        anchor = values[roots.argmax(), span] if intercept else 0
        part = np.subtract(values[:, span], anchor, dtype=np.float64)
        if intercept:
            means = np.einsum("i,ij->j", roots**2, part)
            part -= means
            centre[span] = anchor + means
        part *= roots[:, None]
        spread[span] = lengths = norms(part.T)
        np.divide(part, np.where(lengths > 0, lengths, 1), out=out[:, span])

    for_each(run, spans(values.shape[1], max(CACHED_CELLS // len(values), 64)), thread_count)
    return out, centre, spread


def _widened(solution: Solution, columns: Array, centre: Floats, spread: Floats) -> Geometry:
    """The geometry of a fit on some columns, as that of a fit on all that dropped the others."""
    geometry = solution.geometry()
    width = len(centre) - len(geometry.residual)
    whitener, centres = np.zeros((len(geometry.whitener), width)), np.array([centre, np.zeros_like(centre)])
    whitener[:, columns] = geometry.whitener
    centres[:, np.append(columns, np.arange(width, len(centre)))] = geometry.centre
    return replace(geometry, centre=centres, whitener=whitener, spread=spread)

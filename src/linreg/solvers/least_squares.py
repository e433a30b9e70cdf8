"""Ordinary, weighted and ridge least squares from the moments."""

from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from linreg.errors import InputError
from linreg.kernels import core
from linreg.kernels.threads import for_each
from linreg.moments.products import CrossProducts
from linreg.moments.second_pass import reduce_spans
from linreg.moments.summarise import (
    FEWEST_SPAN_ROWS,
    TINY_CELLS,
    TOLERANCE,
    summarise,
    summarise_block,
    summarise_precisely,
    worth_trying_float64,
)
from linreg.results.geometry import Geometry
from linreg.results.linear_map import squared_errors
from linreg.results.model import Model
from linreg.results.records import Penalty
from linreg.sources.arrays import EPSILON, FLOAT64, array_schema
from linreg.sources.block import Array, Block, Floats, Source
from linreg.sources.terms import Terms

# From this many cells, a pass for the residuals alone is worth having in place of one in double-double.
RESIDUAL_PASS_CELLS = 100_000
# Up to this many columns, eliminating in double-double takes under a millisecond.
PRECISE_SOLVE_WIDTH = 200
# Past this many columns, the arithmetic of a fit outweighs the calls around it.
SMALL_WIDTH = 32
# A ratio of sizes past this power of two, about 1e300, leaves float64's range.
LARGEST_EXPONENT = 1000
# A diagonal this large holds a coefficient at 0 whatever the data, and can still be multiplied.
LARGEST_RIDGE = 1e290
# The margin on the estimated error of a leverage.
ROUNDINGS = 64
# A penalty on a column as given is scaled by the square of the column's scale, and must stay finite.
SMALLEST_PENALISED_EXPONENT = -300


def fit_least_squares(source: Source, intercept: bool, ridge: Penalty | None, threads: int | None) -> Model:
    """Rows in memory try float64 first, since they can be read again if that proves too coarse."""
    if type(source) is not Block:
        solution = _accurate_solution(summarise(source, threads), intercept, ridge, threads)
        # Each block judged its precision by its own slopes, and those of several may cancel.
        if solution.coefficient_error <= TOLERANCE or not (source.rereadable and solution.products.noise.any()):
            return solution.model()
    elif worth_trying_float64(source):
        solution = Solution(summarise_block(source, False, threads), intercept, ridge, False, threads)
        if solution.coefficient_error <= TOLERANCE:
            if solution.residual_error <= TOLERANCE or ridge is not None:
                return solution.model()
            if source.count * solution.products.width >= RESIDUAL_PASS_CELLS:
                return _with_measured_residuals(solution.model(), source, threads)
    return solve(summarise_precisely(source, threads), intercept, ridge, threads)


def fit_small_arrays(X: Array, y: Array) -> Model | None:
    """The first attempt above, for a plain fit so small that opening a source would add a fifth to its time.

    None for whatever needs more: other shapes or types, bad values, dependent columns or more precision.
    """
    if X.ndim != 2 or not X.dtype is y.dtype is FLOAT64:
        return None
    rows, width = X.shape
    if y.shape != (rows,) or not (0 < width <= SMALL_WIDTH and rows <= FEWEST_SPAN_ROWS):
        return None
    precise = rows * (width + 1) < TINY_CELLS
    sums, noise, safe = core.accumulate([X, y], rows, width, None, precise)
    if not safe:
        return None
    products = CrossProducts(array_schema(width, 1, FLOAT64), width + 1, sums, noise, rows)
    solution = Solution(products, True, None, precise)
    accurate = solution.coefficient_error <= TOLERANCE and solution.residual_error <= TOLERANCE
    return solution.model() if accurate and solution.rank == width else None


def solve(products: CrossProducts, intercept: bool, ridge: Penalty | None, threads: int | None) -> Model:
    """The model of moments that are already accurate enough."""
    return _accurate_solution(products, intercept, ridge, threads).model()


def _accurate_solution(
    products: CrossProducts, intercept: bool, ridge: Penalty | None, threads: int | None
) -> "Solution":
    if products.width > PRECISE_SOLVE_WIDTH:
        solution = Solution(products, intercept, ridge, False, threads)
        if max(solution.coefficient_error, solution.residual_error) <= TOLERANCE:
            return solution
    return Solution(products, intercept, ridge, True, threads)


class Solution:
    """The result of `kernels/eliminate.pxi`, in the scaled units of the moments."""

    __slots__ = (
        "coefficient_error",
        "diagonal",
        "products",
        "rank",
        "residual_error",
        "ridge",
        "table",
        "terms",
    )

    def __init__(
        self, products: CrossProducts, intercept: bool, ridge: Penalty | None, precise: bool, threads: int | None = 1
    ) -> None:
        self.terms = terms = products.terms(intercept)
        products, diagonal = products.arranged(terms) if terms.levels else products, None
        if ridge is not None:
            products, diagonal = _ridge_diagonal(products, len(terms.names), intercept, ridge)
        self.products, self.ridge, self.diagonal = products, ridge, diagonal
        share = None if products.width <= PRECISE_SOLVE_WIDTH else partial(for_each, threads=threads)
        self.table, self.rank, self.coefficient_error, self.residual_error = core.eliminate(
            products.sums, products.noise, products.width, terms.epsilon, intercept, diagonal, precise, share
        )

    def model(self) -> Model:
        table, products = self.table, self.products
        p, q = len(self.terms.names), products.width
        # One target is indexed away, which leaves floats, and they are far quicker than small arrays.
        targets = p if q == p + 1 else slice(p, q)
        coef = table[targets, :p]
        total, residual, intercept = table[-3:, p].tolist() if q == p + 1 else table[-3:, p:q]
        if self.diagonal is not None:
            residual = np.maximum(residual - coef**2 @ self.diagonal, 0)
        if products.exponents is not None:
            powers = products.exponents
            refuse_distant_units(self.terms, powers[:q], table[-2, :p] > 0, table[-3, p:q] > 0)
            coef = np.ldexp(coef, powers[targets, None] - powers[:p])
            intercept = np.ldexp(intercept, powers[targets])
        return Model(
            self.terms,
            coef,
            intercept,
            products.rows,
            explained_share(residual, total),
            () if self.rank == p else self.dropped(),
            products.omitted,
            self.ridge,
            self.geometry if self.ridge is None else None,
        )

    def dropped(self) -> tuple[str, ...]:
        pivots = self.table[-2]
        return tuple(name for name, pivot in zip(self.terms.names, pivots, strict=False) if not pivot)

    def geometry(self) -> Geometry:
        products, intercept = self.products, self.terms.intercept
        p, q, powers = len(self.terms.names), products.width, products.powers()
        totals, pivots, offsets = self.table[-3:, :q]
        kept = np.flatnonzero(pivots[:p])
        remainders = np.sqrt(pivots[kept] / products.weight)
        origin = -offsets[kept] / remainders
        condition = float(np.sqrt((self.table[kept, :p] ** 2 @ totals[:p] / pivots[kept]).sum()))
        return Geometry(
            centre=np.ldexp(products.sums[:, q, :q], powers[:q]) if intercept else np.zeros((2, q)),
            whitener=np.ldexp(self.table[kept, :p] / remainders[:, None], -powers[:p]),
            origin=np.append(1.0, origin) if intercept else origin,
            spread=np.ldexp(np.sqrt(totals / products.weight), powers[:q]),
            residual=np.ldexp(np.sqrt(pivots[p:] / products.weight), powers[p:q]),
            weight=float(np.ldexp(products.weight, powers[q])),
            log_weights=products.log_weights,
            df=max(products.rows - self.rank - intercept, 0),
            rounding=ROUNDINGS * (EPSILON * (1 + condition) + min(self.coefficient_error, TOLERANCE)),
        )


def refuse_distant_units(terms: Terms, exponents: Array, kept: Array, varying: Array) -> None:
    """A coefficient is of the size of its target over its column. `exponents` has the columns', then the targets'."""
    gaps = np.abs(exponents[len(kept) :, None] - exponents[: len(kept)]) * kept * varying[:, None]
    for target, column in np.argwhere(gaps > LARGEST_EXPONENT)[:1]:
        raise InputError(
            f"{terms.names[column]!r} and {terms.schema.targets[target]!r} differ in size by over 1e300, "
            "so the coefficient is beyond float64; rescale one of them"
        )


def explained_share(residual: Floats | float, total: Floats | float) -> Floats | float:
    """R², which is NaN for a constant target."""
    if isinstance(total, float):
        return 1 - residual / total if total else np.nan
    return 1 - residual / np.where(total > 0, total, np.nan)


@np.errstate(over="ignore")
def _ridge_diagonal(
    products: CrossProducts, features: int, intercept: bool, ridge: Penalty
) -> tuple[CrossProducts, Floats]:
    """What the penalty adds to the cross-products: l2·W times the variance of a standardised column."""
    if ridge.standardize:
        return products, np.minimum(ridge.l2 * products.squares(centred=intercept)[:features], LARGEST_RIDGE)
    if products.exponents is not None:
        exponents = products.exponents.copy()
        exponents[:features] = np.maximum(exponents[:features], SMALLEST_PENALISED_EXPONENT)
        products = products.rescaled(exponents)
    return products, np.minimum(np.ldexp(ridge.l2 * products.weight, -2 * products.powers()[:features]), LARGEST_RIDGE)


def _with_measured_residuals(model: Model, source: Source, threads: int | None) -> Model:
    """In a close fit the residual sum of squares cancels in the moments, but not in the rows."""
    geometry = model.geometry
    assert geometry is not None
    spread = geometry.spread[len(model.names) :]
    residuals = geometry.mapping(model.terms, np.atleast_2d(model.coef), coordinates=False)
    squares = partial(squared_errors, residuals, np.where(spread > 0, spread, 1))
    unexplained = reduce_spans(source, squares, add, threads)[:-1] / geometry.weight
    r2 = explained_share(unexplained, np.sign(spread))
    geometry = replace(geometry, residual=spread * np.sqrt(unexplained))
    return replace(model, r2=np.reshape(r2, np.shape(model.r2))[()], uncertainty=geometry)

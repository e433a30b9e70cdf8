"""Gradient descent that chooses its own scaling and steps: conjugate gradients on standardised columns.

It runs in rounds. Each starts from a freshly computed gradient, and so corrects the rounding of the last.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from linreg.errors import ConvergenceError
from linreg.kernels import core
from linreg.moments.missing import Omitted, usable_rows
from linreg.moments.products import CrossProducts
from linreg.results.model import Model
from linreg.results.records import History, Penalty
from linreg.solvers.descent import Plan, Progress, r_squared, split
from linreg.solvers.least_squares import Solution
from linreg.solvers.wide import Wide, terms_of
from linreg.sources.arrays import EPSILON
from linreg.sources.block import Block, Floats
from linreg.sources.terms import Terms

# The relative error at which the standardised coefficients count as settled.
SETTLED = 1e-10
# A round ends when the gradient has shrunk by this factor, so two or three usually suffice.
ROUND_SHRINKAGE = 1e-8
# In a narrow valley, what is left along it hides far below the rounding of the coefficients across it.
VALLEY_SHRINKAGE = 1e-14
# Enough for rounds that only halve the error.
MAX_ROUNDS = 40
# With a pivot under this share of its column, a float64 Hessian has too few digits of the least curvature.
NARROW_PIVOT = 1e-10
# Under this one, double-double moments cannot confirm ten digits.
LEAST_PIVOT = 1e-20


class Standardised(ABC):
    """The objective in scaled coefficients w = coef·scale/unit, with the intercept centred away."""

    terms: Terms
    rows: int
    omitted: Omitted
    dropped: tuple[str, ...]
    scale: Floats
    """Of each term, or infinity for one that is dropped."""
    units: Floats
    """Of each target."""
    means: Floats
    """Of the terms and then the targets."""
    variances: Floats
    l2: Floats
    rank: int
    """The most steps that a round can need."""
    narrow_valley = False

    @abstractmethod
    def slope(self, target: int, w: Floats) -> tuple[Floats, float, float]:
        """Half the gradient of the objective, the loss, and the size of that gradient's rounding noise."""

    @abstractmethod
    def curve(self, direction: Floats) -> Floats:
        """Half the Hessian of the objective, times a vector."""

    def error(self, target: int, w: Floats, movement: Floats) -> Floats:
        """How far `w` may be from the minimum, after a round that moved it so much."""
        return movement

    def parameters(self, w: Floats) -> Floats:
        """In the caller's units, a row for each target."""
        coef, p = w * self.units[:, None] / self.scale, len(self.scale)
        return np.column_stack([coef, self.means[p:] - coef @ self.means[:p]]) if self.terms.intercept else coef


class FromMoments(Standardised):
    """Its gradients are in double-double, so it converges up to a condition number of about 1e9."""

    def __init__(self, products: CrossProducts, intercept: bool, penalty: Penalty | None) -> None:
        # The elimination names the dependent columns, and is the referee: among nearly dependent ones, a
        # descent can stall with a gradient too small to show how far it still has to go.
        elimination = Solution(products, intercept, penalty, True)
        products, self.terms, self.dropped = elimination.products, elimination.terms, elimination.dropped()
        self.rows, self.omitted, self.rank = products.rows, products.omitted, elimination.rank
        p, q, powers = len(self.terms.names), products.width, products.powers()
        ridge = np.zeros(p) if elimination.diagonal is None else elimination.diagonal
        self.weight, squares = products.weight, products.squares(centred=intercept)
        # Scaling by powers of two is exact, so the double-double moments stay what they are.
        scale = np.ldexp(1.0, np.frexp(np.sqrt((squares[:p] + ridge) / self.weight))[1])
        self.factors = np.where(elimination.table[-2, :p] == 0, 0, 1 / scale)
        with np.errstate(divide="ignore"):
            self.scale = np.ldexp(1 / self.factors, powers[:p])
        self.units, self.means = np.ldexp(1.0, powers[p:q]), np.ldexp(products.means, powers[:q])
        self.variances, self.l2 = squares[p:] / self.weight, ridge * self.factors**2 / self.weight
        self.minimum = elimination.table[p:q, :p] * scale
        pivots = elimination.table[-2, :p]
        least = np.min(pivots[pivots > 0] / (squares[:p] + ridge)[pivots > 0], initial=1)
        if least < LEAST_PIVOT:
            raise _too_correlated()
        self.narrow_valley = bool(least < NARROW_PIVOT)
        lower = products.sums[:, : q + 1, : q + 1]
        self.sums = np.where(np.tri(q + 1, dtype=bool), lower, lower.swapaxes(1, 2))
        self.hessian = products.matrix(centred=intercept)[:p, :p] * np.outer(self.factors, self.factors / self.weight)

    def slope(self, target: int, w: Floats) -> tuple[Floats, float, float]:
        return *self._exactly(w, target, -1), 0.0

    def curve(self, direction: Floats) -> Floats:
        if self.narrow_valley:
            return self._exactly(direction, 0, 0)[0]
        product: Floats = self.hessian @ direction + self.l2 * direction
        return product

    def _exactly(self, w: Floats, target: int, multiple: float) -> tuple[Floats, float]:
        """Half the gradient and the loss, for the errors X·coef + multiple·y."""
        p = len(w)
        combination = np.zeros(self.sums.shape[1])
        combination[:p], combination[p + target] = w * self.factors, multiple
        if not self.terms.intercept:  # the last row holds the means, and restores what centring took out
            combination[-1] = self.weight * _exact_product(combination, *self.sums[:, :, -1:])[0]
        products = _exact_product(combination, *self.sums)[:-1] / self.weight
        return products[:p] * self.factors + self.l2 * w, float(combination[:-1] @ products)

    def error(self, target: int, w: Floats, movement: Floats) -> Floats:
        error: Floats = w - self.minimum[target]
        return error


class FromRows(Standardised):
    """For more columns than rows, where a scaled copy of the rows is smaller than the moments."""

    def __init__(self, block: Block, intercept: bool, l2: float) -> None:
        block, self.omitted = usable_rows(block)
        self.terms = terms_of(block, self.omitted, intercept)
        wide, p = Wide(block, self.omitted, self.terms, False, None), len(self.terms.names)
        self.dropped = tuple(self.terms.names[j] for j in np.flatnonzero(~wide.varies))
        scale = wide.spread[:p]
        if l2:
            # Columns that share a scale share their penalty's eigenvalue, and one step settles them all.
            # So only the largest get scales of their own: no more of them than there are rows.
            scale = np.hypot(np.maximum(scale, np.sort(scale)[-min(block.count, p)]), np.sqrt(l2))
        self.scale, self.units, self.means = np.where(wide.varies, scale, np.inf), wide.scale[p:], wide.centre
        norms = wide.spread[:p] / self.scale
        self.X, self.targets = np.multiply(wide.columns, norms, out=wide.columns), wide.targets
        self.rows, self.variances = wide.rows, np.sign(wide.spread[p:])
        self.l2, self.rank = (np.sqrt(l2) / self.scale) ** 2, min(2 * block.count + 2, p)
        # Without a penalty, a gradient this small per unit of error may point along nothing but rounding.
        self.rounding = 0.0 if l2 else 4 * EPSILON * float(np.linalg.norm(norms))

    def slope(self, target: int, w: Floats) -> tuple[Floats, float, float]:
        errors = self.X @ w - self.targets[target]
        loss = float(errors @ errors)
        return _exact_product(errors, self.X) + self.l2 * w, loss, self.rounding * loss**0.5

    def curve(self, direction: Floats) -> Floats:
        product: Floats = self.X @ direction @ self.X + self.l2 * direction
        return product


def _exact_product(vector: Floats, matrix: Floats, rest: Floats | None = None) -> Floats:
    """vector·(matrix + rest), summed in double-double and then rounded."""
    high, low = core.group_sums([matrix], np.zeros(len(vector), np.int32), 1, None, vector)[:, 0, :-1]
    product: Floats = high + (low if rest is None else low + vector @ rest)
    return product


def converge(problem: Standardised, plan: Plan) -> Model:
    """Descend until every target has converged, or raise."""
    terms, p = problem.terms, len(problem.scale)
    start = plan.start(len(problem.units), p, terms.intercept)[:, :p]
    w = start * np.where(np.isinf(problem.scale), 0, problem.scale) / problem.units[:, None]
    history: list[float] = []
    with np.errstate(over="ignore"):
        squared_units = problem.units**2
    losses = np.zeros(len(w))
    for step, latest in enumerate(zip_longest(*(_rounds(problem, *pair) for pair in enumerate(w))), 1):
        if plan.iterations is not None and step > plan.iterations:
            raise ConvergenceError(f"the descent did not converge in {plan.iterations:,} iterations; allow more")
        losses = np.array([old if new is None else new for old, new in zip(losses, latest, strict=True)])
        history.append(float(np.mean(np.where(losses > 0, squared_units, 0) * losses)))
        if plan.on_report and step % plan.report_every == 0:
            plan.on_report(Progress(step, history[-1], *split(problem.parameters(w), terms.intercept)))
    return Model(
        terms,
        *split(problem.parameters(w), terms.intercept),
        problem.rows,
        r_squared(losses, problem.variances),
        problem.dropped,
        problem.omitted,
        plan.penalty,
        history=History(np.arange(1.0, len(history) + 1), np.array(history), np.nan),
    )


def _rounds(problem: Standardised, target: int, w: Floats) -> Iterator[float]:
    """Move `w` in place. After each step, yield the loss that it had before."""
    negligible = EPSILON * (problem.variances[target] ** 0.5 or _largest(w))  # lets a descent towards zero end
    for _ in range(MAX_ROUNDS):
        before = w.copy()
        yield from _round(problem, target, w)
        if _largest(problem.error(target, w, w - before)) <= SETTLED * _largest(w) + negligible:
            yield max(problem.slope(target, w)[1], 0)  # a last step of length 0 records the final loss
            return
    raise _too_correlated()


def _largest(values: Floats) -> float:
    return float(np.abs(values).max(initial=0))


def _round(problem: Standardised, target: int, w: Floats) -> Iterator[float]:
    gradient, loss, noise = problem.slope(target, w)
    if (size := _largest(gradient)) <= noise:
        return
    gradient /= size  # so that its square cannot underflow
    objective, squared = loss + float(problem.l2 @ w**2), float(gradient @ gradient)
    shrinkage = VALLEY_SHRINKAGE if problem.narrow_valley else ROUND_SHRINKAGE
    goal, direction = max(shrinkage**2 * squared, (noise / size) ** 2), -gradient
    earlier = np.empty((problem.rank, len(w)))
    for step in range(problem.rank):
        if squared <= goal:
            return
        bend = problem.curve(direction)
        if not (curvature := float(direction @ bend)) > 0:
            raise _too_correlated()
        loss, rate = objective - float(problem.l2 @ w**2), squared / curvature
        w += rate * size * direction
        objective -= rate * squared * size * size
        # In exact arithmetic the gradients are orthogonal. Keeping them so keeps the steps few.
        earlier[step] = gradient / np.sqrt(squared)
        gradient = gradient + rate * bend
        gradient -= earlier[: step + 1] @ gradient @ earlier[: step + 1]
        previous, squared = squared, float(gradient @ gradient)
        direction = squared / previous * direction - gradient
        yield max(loss, 0)


def _too_correlated() -> ConvergenceError:
    return ConvergenceError(
        "the descent did not converge, as the columns are too nearly dependent for it; use fit, or a larger l2"
    )

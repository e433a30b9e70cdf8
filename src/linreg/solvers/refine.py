"""Restores the digits that a float64 Gram matrix costs a lasso on ill-conditioned columns.

Given its signs, a lasso is a least-squares problem, which elimination solves in double-double if need be. So the
active-set method goes on here with that solver, over the columns whose conditions hold only to within rounding.
Nearly always there are none, and one float64 elimination confirms the kernel's solution.
"""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, localcontext

import numpy as np

from linreg.kernels import core
from linreg.moments.products import CrossProducts
from linreg.moments.summarise import TOLERANCE
from linreg.results.records import Penalty
from linreg.sources.arrays import EPSILON
from linreg.sources.block import Array, Floats

# As in `kernels/lasso.pxi`: what an optimality condition may miss by, per unit of 1 + ‖β‖₁.
GRAM_ROUNDING = 2.0**-48
# Bounds on the eliminations, in number and in multiply-adds, for data with thousands of duplicate columns.
MOST_SOLVES, MOST_WORK = 400, 10**9


def slack(standard: Floats) -> float:
    """The rounding in a gradient at these standardised coefficients."""
    return GRAM_ROUNDING * (1 + float(np.abs(standard).sum()))


@dataclass(frozen=True)
class Refinement:
    """One target's problem, in the standard form of `solvers/problem.py`."""

    moments: Callable[[Array, bool], CrossProducts]
    """Of some terms and then the target, in double-double if asked."""
    gradient: Callable[[Floats], Floats]
    thresholds: Floats
    ridge: Floats
    penalty: Penalty
    intercept: bool

    def improve(self, standard: Floats) -> tuple[Floats, float] | None:
        """Better coefficients that meet the optimality conditions, and the share of the target that they leave."""
        members = np.flatnonzero(standard)
        current, signs, best = standard.copy(), np.sign(standard), None
        tried: set[tuple[int, int]] = set()
        for _ in range(min(MOST_SOLVES, 2 + MOST_WORK // (1 + len(members)) ** 3)):
            wanted, unexplained = self._solve(members, signs[members])
            wrong = members[wanted[members] * signs[members] <= 0]
            if len(wrong):
                lengths = current[wrong] / np.where(current[wrong], current[wrong] - wanted[wrong], 1)
                current += lengths.min() * (wanted - current)
                members = members[members != wrong[lengths.argmin()]]
                continue
            if not np.array_equal(current, wanted):
                current, tried = wanted.copy(), set()
            excess = np.multiply.outer(self.gradient(wanted), (1, -1)) - self.thresholds[:, None]
            excess[members] = -np.inf
            if excess.max() <= 2 * slack(wanted):
                best = wanted, unexplained
            for trial in tried:
                excess[trial] = -np.inf
            column, side = divmod(int(excess.argmax()), 2)
            if excess[column, side] < -slack(wanted):
                break
            tried.add((column, side))
            members, signs[column] = np.append(members, column), 1 - 2 * side
        return best

    def _solve(self, members: Array, signs: Floats) -> tuple[Floats, float]:
        """The minimum if these terms have these signs and the rest are 0. A dependent term gets 0 too."""
        k, standard = len(members), np.zeros_like(self.ridge)
        if not k:
            return standard, 1.0
        for precise in False, True:
            products = self.moments(members, precise)
            norms = np.sqrt(products.squares(centred=self.intercept))
            pulls, diagonal = self._pulls(products, norms, precise) * signs, self.ridge[members] * norms[:k] ** 2
            sums = products.sums.copy()
            _subtract_exactly(sums[:, k, :k], pulls)
            table, _, error, _ = core.eliminate(
                sums, products.noise, k + 1, (EPSILON,) * k, self.intercept, diagonal, precise
            )
            if error <= TOLERANCE:
                break
        coef = table[k, :k]
        standard[members] = coef * norms[:k] / norms[k]
        return standard, max(table[-2, k] - coef @ (2 * pulls[0] + diagonal * coef), 0) / norms[k] ** 2

    def _pulls(self, products: CrossProducts, norms: Floats, precise: bool) -> Floats:
        """What the l1 penalty takes from each term's cross-product with the target, as hi and lo parts.

        Between near-duplicates only the difference counts, so a standardised penalty needs exact square roots.
        """
        k, powers = products.width - 1, products.powers()
        if not self.penalty.standardize:
            return np.outer([1, 0], np.ldexp(self.penalty.l1 / 2 * products.weight, -powers[k] - powers[:k]))
        factor = float(np.ldexp(self.penalty.l1 / 2, -powers[k]) * np.sqrt(products.weight))
        if not precise:
            return np.outer([factor, 0], norms[:k])
        with localcontext(prec=40):
            squares, (*means, _, weight) = (
                [Decimal(hi) + Decimal(lo) for hi, lo in pairs.T.tolist()]
                for pairs in (products.sums.diagonal(0, 1, 2)[:, :k], products.sums[:, k + 1, : k + 2])
            )
            offsets = (0 if self.intercept else weight * mean * mean for mean in means)
            pulls = [Decimal(factor) * abs(a + b).sqrt() for a, b in zip(squares, offsets, strict=True)]
            return np.array([(float(pull), float(pull - Decimal(float(pull)))) for pull in pulls]).T


def _subtract_exactly(pairs: Floats, values: Floats) -> None:
    """pairs −= values in place, where each has a row of hi parts and a row of lo parts (Knuth's two-sum)."""
    total = pairs[0] - values[0]
    part = total - pairs[0]
    pairs[1] += (pairs[0] - (total - part)) - (values[0] + part) - values[1]
    pairs[0] = total

"""Chooses a penalty λ, which stands for l1 = 2λ·l1_ratio and l2 = λ·(1 − l1_ratio)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from linreg.errors import InputError
from linreg.limits import MAX_PATH_CELLS
from linreg.results.model import Model
from linreg.results.records import Penalty, PenaltyPath, still_falling
from linreg.solvers.folds import Folds, Pair, run_folds, split
from linreg.solvers.problem import Problem
from linreg.solvers.routes import in_memory_if_wide, problem_of
from linreg.sources.block import Floats, Source

# How far a default path falls. With more terms than rows, the fit all but interpolates sooner.
TALL_RANGE, WIDE_RANGE = 1e-4, 1e-3
MOST_RANGES = 3
# A ridge penalty this many times a direction's variance leaves nothing of it that matters.
FLATTENING = 1e3
# A held-out error that no penalty is chosen with, and whose square is finite.
HOPELESS = 1e150


@dataclass(frozen=True)
class Search:
    l1_ratio: float
    folds: Folds | None
    """None leaves out one row at a time."""
    penalties: Floats | int
    """In falling order, or how many to spread over the range that matters."""
    one_standard_error: bool


def cross_validate(source: Source, search: Search, intercept: bool, standardize: bool, threads: int | None) -> Model:
    source = in_memory_if_wide(source)
    pairs: list[Pair] = []
    if search.folds is None:
        whole = problem_of(source, intercept, standardize, threads)
    else:
        whole, pairs = split(source, search.folds, intercept, standardize, threads)
    # Errors are measured in this unit, so that their squares stay in range.
    ratio, unit = search.l1_ratio, float(whole.scale[whole.width :].max())
    for penalties in _grids(whole, search):
        l1, l2 = as_l1_l2(penalties, ratio)
        tasks: list[Any] = [partial(whole.path, l1, l2), *(partial(_score, pair, l1, l2, unit) for pair in pairs)]
        (coef, intercepts), *scores = run_folds(tasks, whole, threads)
        mse, stderr = _fold_curve(scores) if pairs else leave_one_out_curve(whole, l2, unit)
        if not still_falling(mse, stderr):
            break
    chosen = int(mse.argmin())
    if search.one_standard_error:
        chosen = int((mse <= mse[chosen] + stderr[chosen]).argmax())
    model = whole.model(Penalty(float(l1[chosen]), float(l2[chosen]), standardize) if penalties[chosen] else None)
    coef[chosen], intercepts[chosen] = model.coef, model.intercept
    if model.coef.ndim == 1:
        coef, intercepts = coef[:, 0], intercepts[:, 0]
    with np.errstate(over="ignore"):
        mse, stderr = mse * unit * unit, stderr * unit * unit
    path = PenaltyPath(penalties, coef, intercepts, mse, stderr, chosen, ratio, whole.spread[: whole.width])
    return replace(model, path=path)


def as_l1_l2(penalties: Floats, l1_ratio: float) -> tuple[Floats, Floats]:
    return 2 * penalties * l1_ratio, penalties * (1 - l1_ratio)


def _grids(whole: Problem, search: Search) -> list[Floats]:
    """The penalties to try, and longer ranges for when one strong term has pushed the others below that one."""
    count = search.penalties if isinstance(search.penalties, int) else len(search.penalties)
    if count * whole.correlations.size > MAX_PATH_CELLS:
        raise InputError(
            f"{count:,} penalties of {whole.correlations.size:,} coefficients are over the limit of "
            f"{MAX_PATH_CELLS:,} for a path; use fewer penalties"
        )
    if not isinstance(search.penalties, int):
        return [search.penalties]
    top, bottom = _default_range(whole, search.l1_ratio)
    ends = bottom * TALL_RANGE ** np.arange(MOST_RANGES if whole.rows > whole.width else 1)
    return [np.geomspace(top, end, search.penalties) for end in ends if end > 0]


def _default_range(whole: Problem, l1_ratio: float) -> tuple[float, float]:
    """From a penalty that leaves next to nothing, down to one that changes next to nothing."""
    fall = TALL_RANGE if whole.rows > whole.width else WIDE_RANGE
    sizes = whole.sizes[whole.varies] if whole.varies.any() else np.ones(1)
    with np.errstate(over="ignore"):
        least, total = float(sizes.min() ** 2), float(sizes @ sizes)
    if l1_ratio:
        top = whole.vanishing_l1() / 2 / l1_ratio or 1.0
        # The units of y set the top, but not how much l2 shrinks, so that too must have faded by the end.
        bottom = fall * (top if l1_ratio == 1 else min(top * l1_ratio, least / (1 - l1_ratio)))
    else:
        top, bottom = FLATTENING * total, fall * fall * least if whole.rows > whole.width else fall * least
    if not 0 < bottom <= top < np.inf:
        raise InputError("the penalties for columns of this size are beyond float64; rescale or standardise them")
    return top, bottom


def _score(pair: Pair, l1: Floats, l2: Floats, unit: float) -> tuple[Floats, float]:
    training, held = pair()
    fits = training.path(l1, l2)
    with np.errstate(over="ignore", invalid="ignore"):  # a held-out row may lie any distance from the others
        return np.fmin(held.errors(fits, unit).mean(axis=1), HOPELESS), held.weight


def _fold_curve(scores: list[tuple[Floats, float]]) -> tuple[Floats, Floats]:
    """The weighted mean squared error of all held-out rows, and its standard error from the spread of the folds."""
    errors, weights = map(np.array, zip(*scores, strict=True))
    mean = np.average(errors, axis=0, weights=weights)
    return mean, np.sqrt(np.average((errors - mean) ** 2, axis=0, weights=weights) / (len(errors) - 1))


def leave_one_out_curve(whole: Problem, l2: Floats, unit: float) -> tuple[Floats, Floats]:
    """The same for ridge regression with a fold for each row."""
    if whole.rows < 2:
        raise InputError("leave-one-out needs at least 2 rows, but there is 1 sample")
    mean, mean_square = whole.leave_one_out(l2, unit)
    return mean, np.sqrt(np.maximum(mean_square - mean**2, 0) / (whole.rows - 1))

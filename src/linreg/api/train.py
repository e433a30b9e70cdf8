"""`train`: gradient descent."""

import math
import warnings
from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from linreg.api.checks import as_penalty, warn_of_dropped
from linreg.errors import InputError, InputTypeError, LinregWarning
from linreg.kernels.threads import blas_threads, check_threads
from linreg.limits import MAX_MOMENT_COLUMNS
from linreg.moments.summarise import summarise, summarise_block
from linreg.results.model import Model
from linreg.solvers.descent import Plan, Progress, descend
from linreg.solvers.routes import is_wide
from linreg.sources.arrays import as_numbers
from linreg.sources.block import Block, Source
from linreg.sources.open import open_rows

if TYPE_CHECKING:
    from linreg.solvers.steps import Steps

STEPS = ("auto", "rows", "moments")
# Passes over the rows that checking them and the rate takes, before the first step.
CHECKING_PASSES = 16


def train(
    X: Any,
    y: Any = None,
    *,
    learning_rate: float | None = None,
    iterations: int | None = None,
    l2: float = 0.0,
    initial: Any = None,
    steps: str = "auto",
    report_every: int | None = None,
    on_report: Callable[[Progress], object] | None = None,
    intercept: bool = True,
    weights: Any = None,
    frequencies: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    features: Any = None,
    categorical: Any = None,
) -> Model:
    """Minimise the weighted mean squared error + l2·‖coef‖² by gradient descent. `model.history` has the losses.

    Args:
        learning_rate: Take exactly `iterations` steps at this rate, keeping the parameters in the precision
            of X. A rate that would diverge is refused. Without one, the descent works in float64, chooses
            its own scaling and steps, and converges or raises.
        iterations: The number of steps, or without a learning rate the most that may be taken.
        l2: The ridge penalty, on the columns as given. The intercept is never penalised.
        initial: Where to start: the coefficients, then the intercept. By default, zeros.
        steps: Compute the steps of a learning rate from the "rows" or from the "moments". "auto" takes the
            cheaper; they differ only by rounding.
        report_every, on_report: Call `on_report` at every such step, with its `iteration`, the `loss`
            before it, and the `coef` and `intercept` after it.

    The other arguments are those of `fit`.
    """
    check_threads(threads)
    _check_options(learning_rate, iterations, steps, report_every, on_report)
    start = None if initial is None else as_numbers(initial, "initial")
    if start is not None and not np.isfinite(start).all():
        raise InputError("initial must hold finite numbers")
    plan = Plan(iterations, as_penalty(0.0, l2, False), start, int(report_every or 1), on_report)
    source = open_rows(X, y, weights, frequencies, None, missing, features, categorical)
    with blas_threads(threads):
        if learning_rate is None or iterations is None:
            return warn_of_dropped(_converge(source, bool(intercept), plan, threads))
        method = _choose_steps(source, bool(intercept), plan.l2, steps, int(iterations), threads)
        return descend(method, float(learning_rate), int(iterations), plan)


def _check_options(rate: Any, iterations: Any, steps: str, report_every: Any, on_report: Any) -> None:
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) < math.inf):
        raise InputError(f"learning_rate must be a finite number above 0; got {rate!r}")
    if rate is not None and iterations is None:
        raise InputError("learning_rate needs iterations; leave both out to run to convergence")
    for name, count, least in ("iterations", iterations, 0), ("report_every", report_every, 1):
        if count is not None and not (isinstance(count, Real) and least <= float(count) and float(count).is_integer()):
            raise InputError(f"{name} must be a whole number from {least}; got {count!r}")
    if steps not in STEPS:
        raise InputError(f"steps must be one of {', '.join(STEPS)}; got {steps!r}")
    if (report_every is not None or on_report is not None) and not callable(on_report):
        raise InputTypeError(f"on_report must be a function to call with each report; got {on_report!r}")


def _choose_steps(
    source: Source, intercept: bool, l2: float, steps: str, iterations: int, threads: int | None
) -> "Steps":
    from linreg.solvers.steps import MomentSteps, RowSteps

    if type(source) is not Block:
        if steps == "rows":
            raise InputError('steps="rows" needs the rows in memory; for a file or a stream, leave steps out')
        return MomentSteps(summarise(source, threads), intercept, l2)
    by_rows = steps == "rows" or (steps == "auto" and _rows_are_cheaper(source, iterations))
    if by_rows and source.schema.features and source.targets:  # the moments refuse a block without them
        return RowSteps(source, intercept, l2, threads)
    return MomentSteps(summarise_block(source, False, threads), intercept, l2)


def _rows_are_cheaper(block: Block, iterations: int) -> bool:
    """Counts values read. The pass for the moments does about 16 multiply-adds in the time of one read."""
    rows, width, targets = block.count, len(block.schema.epsilon), len(block.schema.targets)
    passes = CHECKING_PASSES + iterations * targets
    too_large = is_wide(block) or width + targets > MAX_MOMENT_COLUMNS
    return too_large or (not block.categories and passes * rows < (rows / 32 + passes) * width)


def _converge(source: Source, intercept: bool, plan: Plan, threads: int | None) -> Model:
    from linreg.solvers.conjugate import FromMoments, FromRows, converge

    if not is_wide(source):
        return converge(FromMoments(summarise(source, threads), intercept, plan.penalty), plan)
    model = converge(FromRows(source, intercept, plan.l2), plan)
    if not plan.l2 and source.count < len(model.names):
        message = "With more columns than rows, many coefficients fit equally well; pass l2 to choose one set."
        warnings.warn(message, LinregWarning, stacklevel=3)
    return model

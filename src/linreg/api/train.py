"""`train`: gradient descent."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from linreg.api.checks import as_penalty, warn_of_dropped
from linreg.errors import InputError, InputTypeError
from linreg.kernels.threads import blas_threads, check_threads
from linreg.results.model import Model
from linreg.solvers.descent import Plan, Progress, descend
from linreg.solvers.routes import choose_steps, descend_to_convergence
from linreg.sources.arrays import as_numbers
from linreg.sources.open import open_rows

STEPS = ("auto", "rows", "moments")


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
            return warn_of_dropped(descend_to_convergence(source, bool(intercept), plan, threads))
        method = choose_steps(source, bool(intercept), plan.l2, steps, int(iterations), threads)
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

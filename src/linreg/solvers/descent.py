"""Gradient descent at a fixed rate: the tutorials' steps, each computed from the moments or from the rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linreg.errors import ConvergenceError, InputError
from linreg.results.fitted import PerTarget
from linreg.results.model import Model
from linreg.results.records import History, Penalty
from linreg.solvers.least_squares import explained_share
from linreg.sources.block import Array, Floats

if TYPE_CHECKING:
    from linreg.solvers.steps import Steps

# A longer run keeps every k-th loss, and the last.
HISTORY_POINTS = 100_000
# Steps in one call of a kernel, which bounds the buffer of their losses.
CHUNK_STEPS = 1 << 16
# Lanczos keeps a vector a step. This many find the top of any spectrum to about 0.01%, and most to rounding.
LANCZOS_STEPS = 200


class Progress(NamedTuple):
    """What `on_report` is given: the loss before a step, and the parameters after it."""

    iteration: int
    loss: float
    coef: Floats
    intercept: PerTarget


class Plan(NamedTuple):
    """What the caller asked of a descent."""

    iterations: int | None
    penalty: Penalty | None
    initial: Array | None
    report_every: int
    on_report: Callable[[Progress], object] | None

    @property
    def l2(self) -> float:
        return self.penalty.l2 if self.penalty else 0.0

    def start(self, targets: int, features: int, intercept: bool) -> Floats:
        """A row for each target: its coefficients, and then the intercept if there is one."""
        size = features + intercept
        parameters = np.zeros((targets, size))
        if self.initial is not None:
            if self.initial.shape not in ((size,), (size, 1), (1, size), (targets, size)):
                parts = f"{features} coefficients and then the intercept" if intercept else "one for each term"
                raise InputError(f"initial needs {size} values, {parts}, but has shape {self.initial.shape}")
            parameters[:] = self.initial.reshape(-1, size)
        return parameters


def split(parameters: Array, intercept: bool) -> tuple[Floats, PerTarget]:
    """Copies of the coefficients and the intercept, in the shapes that a model has."""
    coef = parameters[:, : parameters.shape[1] - intercept].copy()
    bias = parameters[:, -1].copy() if intercept else np.zeros(len(coef), coef.dtype)
    return (coef[0], bias[0]) if len(coef) == 1 else (coef, bias)


def r_squared(losses: Floats, variances: Floats) -> PerTarget:
    return explained_share(*(float(part[0]) if len(part) == 1 else part for part in (losses, variances)))


def descend(steps: Steps, rate: float, iterations: int, plan: Plan) -> Model:
    """Take exactly `iterations` steps of w −= rate·gradient."""
    terms, dtype = steps.terms, steps.dtype
    start = plan.start(len(terms.schema.targets), len(terms.names), terms.intercept)
    with np.errstate(over="ignore"):  # the first loss shows it
        parameters = start.astype(dtype).astype(np.float64)
    _refuse_divergence(steps, rate)
    stride, done = -(-iterations // HISTORY_POINTS) or 1, 0
    every = plan.report_every if plan.on_report else iterations
    history = np.empty(-(-iterations // stride) + 1)
    while done < iterations:
        losses = _take(steps, parameters, rate, min(iterations - done, every - done % every, CHUNK_STEPS))
        _refuse_overflow(losses, parameters, done)
        sample, at = losses[-done % stride :: stride], -(-done // stride)
        history[at : at + len(sample)], history[-1] = sample, losses[-1]
        done += len(losses)
        if plan.on_report and done % every == 0:
            plan.on_report(Progress(done, float(losses[-1]), *split(parameters.astype(dtype), terms.intercept)))
    kept = np.arange(1.0, iterations + 1, stride)
    if iterations and kept[-1] < iterations:
        kept = np.append(kept, iterations)
    final = np.empty((len(parameters), 1))
    for target, row in enumerate(parameters.copy()):
        steps.take(target, row, 0.0, final[target])
    return Model(
        terms,
        *split(parameters.astype(dtype), terms.intercept),
        steps.rows,
        r_squared(final[:, 0], steps.variances),
        omitted=steps.omitted,
        penalty=plan.penalty,
        history=History(kept, history[: len(kept)], rate),
    )


def _take(steps: Steps, parameters: Floats, rate: float, count: int) -> Floats:
    """Move every target `count` steps, and return the mean of their losses before each."""
    total = np.empty(count)
    steps.take(0, parameters[0], rate, total)
    for target in range(1, len(parameters)):
        losses = np.empty(count)
        steps.take(target, parameters[target], rate, losses)
        total += (losses - total) / (target + 1)
    return total


def _refuse_overflow(losses: Floats, parameters: Floats, done: int) -> None:
    if not (math.isfinite(losses.max()) and np.isfinite(parameters).all()):
        step = done + int(np.append(np.isfinite(losses[:-1]), False).argmin()) + 1
        raise ConvergenceError(
            f"the loss is no longer a number at iteration {step:,}: the values are too large for their"
            " precision, so rescale them or leave out learning_rate"
        )


def _refuse_divergence(steps: Steps, rate: float) -> None:
    """A step multiplies the error along an eigenvector by 1 − 2·rate·λ, so it shrinks only if rate·λ < 1."""
    with np.errstate(all="ignore"):
        if rate * steps.curvature_bound < 1:
            return
        largest = _largest_eigenvalue(steps.curve, len(steps.l2), 1 / rate)
    if not rate * largest < 1:
        limit = (1 - 1e-5) / largest  # so that it is still stable once rounded to six digits
        raise InputError(
            f"a learning rate of {rate:g} would diverge: the largest stable rate for these rows"
            f"{' and this l2' if steps.l2.any() else ''} is {limit:g}. Lower it; if the columns are not standardised,"
            " doing so allows a larger one"
        )


def _largest_eigenvalue(multiply: Callable[[Floats], Floats], size: int, limit: float) -> float:
    """By Lanczos iteration, which approaches it from below and may stop once it is surely under `limit`."""
    count = min(size, LANCZOS_STEPS)
    basis, projected = np.empty((count, size)), np.zeros((count, count))
    vector = np.random.default_rng(0).standard_normal(size)
    for k in range(count):
        basis[k] = vector / np.linalg.norm(vector)
        vector = multiply(basis[k])
        projected[k, : k + 1] = basis[: k + 1] @ vector
        for _ in range(2):  # once leaves too much rounding when most of the vector cancels
            vector -= basis[: k + 1] @ vector @ basis[: k + 1]
        remainder = float(np.linalg.norm(vector))
        if not math.isfinite(remainder):
            return math.inf
        values, vectors = np.linalg.eigh(projected[: k + 1, : k + 1])
        # Kuczyński and Woźniakowski bound the chance that a random start has missed a larger eigenvalue.
        missed = 1.648 * math.sqrt(size) * math.exp(-math.sqrt(max(1 - values[-1] / limit, 0)) * (2 * k + 1))
        if missed < 1e-9 or remainder * abs(vectors[k, -1]) <= 1e-12 * values[-1]:
            break
    return float(values[-1])

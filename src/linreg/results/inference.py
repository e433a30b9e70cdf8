"""The tests and summary statistics of a least-squares fit."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from linreg.errors import InputError
from linreg.kernels.threads import interruptible
from linreg.results.fitted import Fitted, PerTarget
from linreg.results.geometry import Geometry, norms
from linreg.sources.block import Array, Floats


@dataclass(frozen=True, eq=False)
class Inference:
    """Arrays follow `names`. With several targets, all that depends on the target gains a first axis."""

    names: tuple[str, ...]
    """The intercept, if there is one, and then the terms."""
    estimate: Floats
    stderr: Floats
    t: Floats
    p: Floats
    lower: Floats
    upper: Floats
    vif: Floats
    """The variance inflation factors, which are NaN for the intercept."""
    level: float
    cov: str
    clusters: int
    df: int
    """The degrees of freedom of t and F: the residual ones, or one less than the clusters."""
    residual_df: int
    model_df: int
    sigma: PerTarget
    r2: PerTarget
    adjusted_r2: PerTarget
    f: PerTarget
    """The test that all coefficients but the intercept are 0; with robust errors, a Wald test."""
    f_p: PerTarget
    log_likelihood: PerTarget
    aic: PerTarget
    bic: PerTarget


def degrees_of_freedom(geometry: Geometry) -> int:
    return geometry.clusters - 1 if geometry.clusters else geometry.df


def critical_t(geometry: Geometry, level: float) -> float:
    from scipy.special import stdtrit

    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level must lie between 0 and 1, such as 0.95; got {level!r}")
    return float(-stdtrit(degrees_of_freedom(geometry) or np.nan, (1 - level) / 2))


def infer(model: Fitted, level: float) -> Inference:
    from scipy.special import fdtrc, stdtr

    geometry = model.required_geometry("standard errors or p-values")
    estimate, stderr = model.parameters(), model.parameter_errors()
    shaped: Callable[[Array], PerTarget] = model.per_target
    margin, df = critical_t(geometry, level) * stderr, degrees_of_freedom(geometry)
    terms, rows, model_df = len(model.names), model.rows, len(geometry.whitener)
    inflation = (norms(geometry.whitener.T) * geometry.spread[:terms]) ** 2
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        t = estimate / stderr
        unexplained = (geometry.residual / geometry.spread[terms:]) ** 2
        f = _f_statistic(model, geometry, unexplained)
        log_variance = 2 * np.log(geometry.residual) + np.log(geometry.weight / rows)
    log_likelihood = (geometry.log_weights - rows * (np.log(2 * np.pi) + log_variance + 1)) / 2
    return Inference(
        names=model.parameter_names(),
        estimate=shaped(estimate),
        stderr=shaped(stderr),
        t=shaped(t),
        p=shaped(2 * stdtr(df or np.nan, -np.abs(t))),
        lower=shaped(estimate - margin),
        upper=shaped(estimate + margin),
        vif=np.append([np.nan] * model.terms.intercept, np.where(inflation > 0, inflation, np.nan)),
        level=level,
        cov=geometry.cov,
        clusters=geometry.clusters,
        df=df,
        residual_df=geometry.df,
        model_df=model_df,
        sigma=model.sigma,
        r2=model.r2,
        adjusted_r2=shaped(1 - unexplained * (rows - model.terms.intercept) / (geometry.df or np.nan)),
        f=shaped(f),
        f_p=shaped(fdtrc(model_df or np.nan, df or np.nan, f)),
        log_likelihood=shaped(log_likelihood),
        aic=shaped(2 * geometry.rank - 2 * log_likelihood),
        bic=shaped(np.log(rows) * geometry.rank - 2 * log_likelihood),
    )


def _f_statistic(model: Fitted, geometry: Geometry, unexplained: Floats) -> Floats:
    count = len(geometry.whitener)
    f = np.full(len(unexplained), np.nan)
    if not (count and geometry.df) or geometry.blind is not None:
        return f
    if geometry.sandwich is None:
        f[:] = np.maximum(1 / unexplained - 1, 0) * geometry.df / count
        return f
    from scipy.linalg import solve_triangular

    kept = geometry.whitener.any(axis=0)
    slopes = solve_triangular(geometry.whitener[:, kept].T, np.atleast_2d(model.coef)[:, kept].T, check_finite=False)
    for target in np.flatnonzero(~geometry.singular_slopes()):
        effect = slopes[:, target] / geometry.residual[target]
        f[target] = effect @ interruptible(np.linalg.solve, geometry.sandwich[target, -count:, -count:], effect) / count
    return f


def covariance(model: Fitted) -> Floats:
    """The covariance of the parameters of each target, with NaN where a standard error is undefined."""
    geometry = model.required_geometry("covariance")
    contrasts = geometry.contrasts()
    inner = np.eye(geometry.rank) / (geometry.df or np.nan) if geometry.sandwich is None else geometry.sandwich
    scaled = geometry.residual[:, None, None] * contrasts
    defined = model.parameter_errors() * 0
    matrices: Floats = (
        interruptible(lambda rows: rows @ inner @ rows.transpose(0, 2, 1), scaled)
        + defined[:, None]
        + defined[:, :, None]
    )
    return matrices

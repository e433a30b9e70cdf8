"""`fit`: the exact solution."""

from typing import Any

import numpy as np

from linreg.api.checks import as_penalty, warn_of_dropped
from linreg.errors import InputError
from linreg.kernels.threads import check_threads
from linreg.moments.second_pass import require_second_pass
from linreg.results.model import Model
from linreg.results.records import Penalty
from linreg.solvers.least_squares import fit_small_arrays
from linreg.solvers.routes import fit_source
from linreg.sources.open import open_rows

COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3")


def fit(
    X: Any,
    y: Any = None,
    *,
    l1: float = 0.0,
    l2: float = 0.0,
    standardize: bool = True,
    cov: str = "classical",
    clusters: Any = None,
    intercept: bool = True,
    weights: Any = None,
    frequencies: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    features: Any = None,
    categorical: Any = None,
) -> Model:
    """Minimise the weighted mean squared error + l2·‖coef‖² + l1·‖coef‖₁, to at least 10 correct digits.

    Args:
        X: An array, a `Matrix`, a data frame, a path or `Table`, several of those, or a Dask collection.
        y: The target or targets. With a table, this and the other per-row values may be column names.
        l1, l2: The lasso and ridge penalties. The intercept is never penalised.
        standardize: Whether the penalties apply to the standardised columns, so that units do not matter.
        cov: The standard errors: "classical", or the heteroskedasticity-robust "HC0" to "HC3".
        clusters: A label for each row, which gives cluster-robust (CR1) errors.
        intercept: Whether to fit one.
        weights: Each row's precision, the inverse of its variance. A row of weight 0 is left out.
        frequencies: How many times each row occurred.
        missing: "raise" names the first missing value; "drop" leaves such rows out and counts them.
        threads: The most threads to use. By default, all that the process may.
        features: The columns of a table to use. By default, all that have no other role.
        categorical: Numeric columns of a table to treat as categories, as text columns are.
    """
    if (
        type(X) is type(y) is np.ndarray
        and weights is frequencies is clusters is features is categorical is threads is None
        and type(l1) is type(l2) is float
        and (l1, l2, cov, intercept, missing) == (0.0, 0.0, "classical", True, "raise")
        and (model := fit_small_arrays(X, y))
    ):
        return model
    check_threads(threads)
    penalty = as_penalty(l1, l2, standardize)
    robust = None if cov == "classical" and clusters is None else _robust_kind(cov, clusters, penalty)
    source = open_rows(X, y, weights, frequencies, clusters, missing, features, categorical)
    if robust:
        require_second_pass(source, f"{robust} errors")
    model = fit_source(source, bool(intercept), penalty, threads)
    if robust:
        from linreg.solvers.robust import with_robust_errors

        model = with_robust_errors(model, source, robust, threads)
    return warn_of_dropped(model)


def _robust_kind(cov: str, clusters: Any, penalty: Penalty | None) -> str:
    if cov not in COVARIANCES:
        raise InputError(f"cov must be one of {', '.join(COVARIANCES)} (clusters alone gives CR1); got {cov!r}")
    if penalty is not None:
        raise InputError("a penalised fit has no standard errors, so it takes neither cov nor clusters")
    if clusters is not None and cov != "classical":
        raise InputError(f"clusters give CR1 errors, which cannot be combined with cov={cov!r}")
    return cov if clusters is None else "CR1"

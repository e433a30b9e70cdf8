"""`fit_cv`: a penalised fit whose penalty is chosen by cross-validation."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from linreg.api.checks import warn_of_dropped
from linreg.errors import InputError
from linreg.kernels.threads import blas_threads, check_threads
from linreg.limits import MAX_FOLDS, MAX_PENALTIES
from linreg.moments.second_pass import require_second_pass
from linreg.results.model import Model
from linreg.sources.arrays import as_numbers
from linreg.sources.block import Floats
from linreg.sources.open import open_rows


def fit_cv(
    X: Any,
    y: Any = None,
    *,
    l1_ratio: float = 1.0,
    folds: int | str = 5,
    penalties: Any = 100,
    rule: str = "min",
    standardize: bool = True,
    seed: int = 0,
    intercept: bool = True,
    weights: Any = None,
    frequencies: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    features: Any = None,
    categorical: Any = None,
) -> Model:
    """Fit a path of penalties λ, and return the model of the one that predicts held-out rows best.

    A penalty λ means l1 = 2λ·l1_ratio and l2 = λ·(1 − l1_ratio). The model's `penalty` holds both, and its
    `path` the fits and the cross-validation curve. Several targets share one λ. See `fit` for the other arguments.

    Args:
        l1_ratio: 1 for the lasso, 0 for ridge regression, and between them the elastic net.
        folds: How many, or "loo" for leave-one-out, which needs l1_ratio=0.
        penalties: The values of λ, or how many to spread over the range that matters.
        rule: "min" takes the least error; "1se" the largest penalty within one standard error of that.
        seed: Decides the folds, together with each row's position.
    """
    from linreg.solvers.cross_validation import Search, cross_validate
    from linreg.solvers.folds import random_folds

    check_threads(threads)
    _check_search(l1_ratio, folds, rule, seed)
    assignment = None if folds == "loo" else random_folds(int(folds), int(seed))
    search = Search(float(l1_ratio), assignment, as_penalties(penalties, "penalties"), rule == "1se")
    source = open_rows(X, y, weights, frequencies, None, missing, features, categorical)
    if folds == "loo":
        require_second_pass(source, "leave-one-out errors")
    with blas_threads(threads):
        model = cross_validate(source, search, bool(intercept), bool(standardize), threads)
    return warn_of_dropped(model)


def check_l1_ratio(l1_ratio: Any) -> None:
    if not (isinstance(l1_ratio, Real) and 0 <= float(l1_ratio) <= 1):
        raise InputError(f"l1_ratio must be a number from 0 to 1; got {l1_ratio!r}")


def _check_search(l1_ratio: Any, folds: Any, rule: Any, seed: Any) -> None:
    check_l1_ratio(l1_ratio)
    if not (folds == "loo" if isinstance(folds, str) else isinstance(folds, Integral) and 2 <= int(folds) <= MAX_FOLDS):
        raise InputError(f'folds must be a whole number from 2 to {MAX_FOLDS:,}, or "loo"; got {folds!r}')
    if folds == "loo" and l1_ratio:
        raise InputError('folds="loo" has a closed form only for ridge regression; pass l1_ratio=0 with it')
    if rule not in ("min", "1se"):
        raise InputError(f'rule must be "min" or "1se"; got {rule!r}')
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise InputError(f"seed must be a whole number, 0 or more; got {seed!r}")


def as_penalties(penalties: Any, name: str) -> Floats | int:
    """A count, or the values in falling order."""
    if isinstance(penalties, Integral):
        if not 1 <= int(penalties) <= MAX_PENALTIES:
            raise InputError(f"a count of {name} must be from 1 to {MAX_PENALTIES:,}; got {penalties}")
        return int(penalties)
    values = np.zeros(0) if isinstance(penalties, str) else as_numbers(penalties, name).astype(np.float64)
    if values.ndim != 1 or not 1 <= len(values) <= MAX_PENALTIES or not ((values >= 0) & (values < 1e300)).all():
        raise InputError(
            f"{name} must be a count, or a list of up to {MAX_PENALTIES:,} finite numbers, 0 or more; "
            f"got {penalties!r:.80}"
        )
    return np.sort(values)[::-1].copy()

"""Penalised and cross-validated fits beside scikit-learn: `python benchmarks/penalties.py [--all] [WORD]`.

Both sides get the same penalties and folds, and scikit-learn keeps its default tolerance. The error is the
largest difference between the two sides' coefficients, relative to the largest, so it is mostly that tolerance.
`--all` adds shapes that have no target, and WORD keeps the rows whose names hold it.
"""

import sys
import warnings
from functools import partial

import numpy as np
from harness import race, report
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import PredefinedSplit

import linreg
import linreg.sklearn
from linreg.solvers.folds import random_folds


def data(rows, columns, correlation=0.0):
    """Standardised columns, of which ten matter."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) * np.sqrt(1 - correlation) + rng.normal(size=(rows, 1)) * np.sqrt(correlation)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, X[:, :10] @ rng.normal(size=10) + rng.normal(size=rows)


def k_fold(X, y, l1_ratio=1.0):
    top = np.abs(X.T @ (y - y.mean())).max() / len(y) / l1_ratio
    alphas, folds = np.geomspace(top, top / 1000, 100), random_folds(5, 0).assign(np.arange(len(y)))
    peer = linear_model.ElasticNetCV(l1_ratio=l1_ratio, alphas=alphas, cv=PredefinedSplit(folds))
    if l1_ratio == 1:
        peer = linear_model.LassoCV(alphas=alphas, cv=peer.cv)
    return lambda: linreg.fit_cv(X, y, l1_ratio=l1_ratio, penalties=alphas, standardize=False).coef, peer


def leave_one_out(X, y):
    alphas = np.geomspace(1e-3, 1e5, 100)
    options = {"l1_ratio": 0, "folds": "loo", "penalties": alphas / len(y), "standardize": False}
    return lambda: linreg.fit_cv(X, y, **options).coef, linear_model.RidgeCV(alphas)


def estimators(name, X, y, **parameters):
    ours = getattr(linreg.sklearn, name)(**parameters)
    return lambda: ours.fit(X, y).coef_, getattr(linear_model, name)(**parameters)


def estimator_row(name, *shape, **parameters):
    return f"sklearn.{name}{' k-fold' if 'cv' in parameters else ''}", partial(estimators, name, **parameters), shape, 1


TARGETS = [
    ("lasso, 100 penalties, 5 folds", k_fold, (200_000, 50), 20),
    ("lasso, 100 penalties, 5 folds", k_fold, (500, 2000), 3),
    ("ridge, 100 penalties, leave-one-out", leave_one_out, (200_000, 50), 20),
]
OTHERS = [
    *(("lasso CV", k_fold, shape, 1) for shape in [(506, 13), (5000, 300, 0.9), (10_000, 1000), (100, 5000, 0.5)]),
    *(("elastic net CV", partial(k_fold, l1_ratio=0.5), shape, 1) for shape in [(10_000, 1000), (500, 2000)]),
    ("elastic net CV, l1_ratio=0.05", partial(k_fold, l1_ratio=0.05), (100, 5000), 1),
    *(("ridge, leave-one-out", leave_one_out, shape, 1) for shape in [(506, 13), (10_000, 1000), (500, 20_000)]),
    *(estimator_row(name, *shape) for name in ("LinearRegression", "Ridge") for shape in [(506, 13), (200_000, 50)]),
    *(estimator_row(name, *shape) for name in ("LinearRegression", "Ridge") for shape in [(5000, 1000), (500, 50_000)]),
    *(estimator_row("Lasso", *shape, alpha=0.03) for shape in [(506, 13), (200_000, 50), (5000, 1000), (500, 50_000)]),
    estimator_row("ElasticNet", 500, 5000, alpha=0.03),
    estimator_row("LassoCV", 200_000, 50),
    *(estimator_row("RidgeCV", *shape, cv=5) for shape in [(506, 13), (200_000, 50), (500, 5000)]),
]


def compare(name, sides, shape, target):
    X, y = data(*shape)
    ours, peer = sides(X, y)
    timings = race({"ours": ours, "peer": lambda: peer.fit(X, y).coef_})
    error = np.abs(timings["ours"].result - timings["peer"].result).max() / np.abs(timings["peer"].result).max()
    report(name, timings["ours"], type(peer).__name__, timings["peer"], target, error)


def main(arguments=()):
    words = [argument for argument in arguments if argument != "--all"]
    for name, sides, shape, target in TARGETS + (OTHERS if "--all" in arguments else []):
        label = f"{name}, {shape[0]} x {shape[1]}{' correlated' if shape[2:] else ''}"
        if all(word in label for word in words):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                compare(label, sides, shape, target)


if __name__ == "__main__":
    main(sys.argv[1:])

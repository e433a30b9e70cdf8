"""The two Boston Housing tutorials, as calls of the public interface."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from linreg import InputError, LinregWarning, Matrix, Model, Scaler, train
from linreg.solvers.descent import Progress

REPORT_EVERY = 2000
BOOK_INITIAL_BIAS = 1.1


@dataclass(frozen=True)
class Recipe:
    name: str
    dtype: str
    learning_rate: float
    iterations: int
    l2: float
    train_ratio: float
    scale_by: str
    seed: int = 251113
    standardize: str = "two-pass"
    steps: str = "rows"


RECIPES = {
    "csharp": Recipe("csharp", "float32", 0.0005, 48_000, l2=0.0, train_ratio=0.7, scale_by="all"),
    "ridge": Recipe("ridge", "float64", 0.001, 3000, l2=0.5, train_ratio=0.8, scale_by="train"),
}


class Outcome(NamedTuple):
    model: Model
    train_mse: float
    test_mse: float
    predicted: Matrix
    """For the test rows, as are `actual` and `features`."""
    actual: Matrix
    features: Matrix


def bundled_table() -> Path:
    package = Path(__file__).parent.parent
    installed = package / "data" / "boston.csv"
    return installed if installed.exists() else package.parent.parent / "data" / "boston.csv"


def load(path: str | None, dtype: str) -> Matrix:
    """A table whose last column is the target. The bundled one needs no table reader."""
    if path is None:
        return Matrix(np.loadtxt(bundled_table(), delimiter=",", skiprows=1), dtype)
    with np.errstate(over="ignore"), warnings.catch_warnings(action="default", category=LinregWarning):
        data = Matrix.load_csv(path, dtype)
    if data.get_length(1) < 2:
        raise InputError(f"{path!r} needs at least one feature and then the target, but has one column")
    for row, column in np.argwhere(~np.isfinite(np.asarray(data)))[:1]:
        fault = "missing" if np.isnan(data[row, column]) else f"too large for {dtype}"
        raise InputError(f"{path!r}, data row {row + 1}, column {column + 1}: the value is {fault}")
    return data


def run(recipe: Recipe, table: Matrix, on_report: Callable[[Progress], object] | None = None) -> Outcome:
    """Standardise, split, train and score."""
    data, features, single_pass = table.copy(), slice(0, -1), recipe.standardize == "single-pass"
    if recipe.scale_by == "all":
        (data.standardize_single_pass if single_pass else data.standardize)(features)
    if recipe.name == "csharp":
        data.permute_in_place(recipe.seed)
        initial = None
    else:
        rng = np.random.default_rng(recipe.seed % 2**64)
        data = data.get_rows(rng.permutation(len(data)))
        initial = np.append(rng.random(data.get_length(1) - 1), BOOK_INITIAL_BIAS)
    learn, test = data.split_rows_by_ratio(recipe.train_ratio)
    if not (len(learn) and len(test)):
        raise InputError(
            f"a ratio of {recipe.train_ratio} leaves {len(learn)} training and {len(test)} test rows;"
            " each needs at least one"
        )
    X, X_test = learn.get_columns(features), test.get_columns(features)
    if recipe.scale_by == "train":
        scaler = Scaler.fit(X, single_pass=single_pass)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    y, actual = learn.get_column(-1), test.get_column(-1)
    model = train(
        X,
        y,
        learning_rate=recipe.learning_rate,
        iterations=recipe.iterations,
        l2=recipe.l2,
        initial=initial,
        steps=recipe.steps,
        report_every=REPORT_EVERY if on_report else None,
        on_report=on_report,
    )
    with np.errstate(over="ignore"):
        fitted, predicted = model.predict(X), model.predict(X_test)
        losses = ((y - fitted) ** 2).mean(), ((actual - predicted) ** 2).mean()
    if not np.isfinite(losses).all():
        raise InputError(f"the loss is no longer a number: the errors are too large for {recipe.dtype}")
    return Outcome(model, *losses, predicted, actual, X_test)

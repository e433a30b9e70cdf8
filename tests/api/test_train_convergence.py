"""`train` without a learning rate, and on tables."""

from pathlib import Path

import numpy as np
import pytest
from exact import exact_fit, relative_error

from linreg import ConvergenceError, InputError, LinregWarning, train

BOSTON = Path(__file__).parents[2] / "data" / "boston.csv"


def test_raw_units():
    area = np.arange(500, 2500, 10)
    model = train(area, 20 + area / 4)
    assert (model.intercept, model.coef[0], model.r2) == pytest.approx((20, 0.25, 1), rel=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l2", [0, 0.5])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_raw_boston(intercept, l2, dtype):
    table = np.loadtxt(BOSTON, delimiter=",", skiprows=1, dtype=dtype)
    X, y = table[:, :13], table[:, 13]
    model, exact = train(X, y, l2=l2, intercept=intercept), exact_fit(X, y, None, intercept, l2, False)
    assert relative_error(model, exact) < 1e-10
    assert model.intercept == pytest.approx(exact.intercept, rel=1e-9)
    assert model.history.loss[-1] == pytest.approx(model.mse(X, y))


@pytest.mark.parametrize("intercept", [True, False])
def test_timestamps(rng, intercept):
    start = 1.7e9 + 60 * np.arange(200)
    X = np.column_stack([start, start + rng.integers(300, 900, 200), rng.random(200)])
    y = (X[:, 1] - X[:, 0]) / 7 + rng.standard_normal(200)
    assert relative_error(train(X, y, intercept=intercept), exact_fit(X, y, intercept=intercept)) < 1e-9


def test_it_is_right_or_raises_at_any_conditioning(rng):
    for digits in [*range(1, 14)] * 3:
        width = rng.integers(2, 7)
        left, right = (np.linalg.qr(rng.standard_normal((rows, width)))[0] for rows in (60, width))
        X = (left * np.logspace(0, -digits, width)) @ right * 10.0 ** rng.integers(-150, 150, width)
        y, weights = left @ rng.random(width) + rng.standard_normal(60) / 100, rng.random(60) + 0.1
        try:
            model = train(X, y, weights=weights)
        except ConvergenceError:
            assert digits > 7
        else:
            assert relative_error(model, exact_fit(X, y, weights)) < 1e-9


def test_a_distant_start(rng):
    X, y = rng.random((20, 5)), rng.random(20)
    assert relative_error(train(X, y, initial=[1e30] * 6), exact_fit(X, y)) < 1e-10


def test_a_penalty_on_tiny_columns(rng):
    X, y = rng.random((20, 3)) * 1e-170, rng.random(20)
    np.testing.assert_allclose(train(X, y, l2=1.0).coef, exact_fit(X, y, l2=1, standardize=False).coef, rtol=1e-10)


def test_dependent_and_constant_columns_are_named():
    x, d = np.arange(1, 9), np.array([0, 1, 1, 0, 1, 0, 1, 0])
    with pytest.warns(LinregWarning, match="'x2', 'x3'"):
        model = train(np.column_stack([x, d, 1 - d, np.full(8, 0.1)]), [2, 1, 4, 3, 7, 5, 9, 8], initial=[1] * 5)
    assert model.coef == pytest.approx([1.090361, 1.295181, 0, 0], abs=1e-6)


@pytest.mark.parametrize("initial", [None, [5, 5, 5]])
def test_a_constant_target(rng, initial):
    model = train(rng.random((7, 2)), [0.1] * 7, initial=initial)
    assert [*model.coef, model.intercept] == pytest.approx([0, 0, 0.1], abs=1e-14)
    assert np.isnan(model.r2)


def test_several_targets_reports_and_a_cap_on_the_steps(rng):
    X, coef = rng.random((50, 4)), rng.random((2, 4)) * [[1], [1e6]]
    reports = []
    model = train(X, X @ coef.T + [1, 2], on_report=reports.append)
    np.testing.assert_allclose(model.coef, coef)
    assert [report.loss for report in reports] == model.history.loss.tolist()
    assert reports[1].loss == pytest.approx(
        np.mean(((X @ (coef - reports[0].coef).T) + [1, 2] - reports[0].intercept) ** 2)
    )
    with pytest.raises(ConvergenceError, match="in 2 iterations"):
        train(X, X @ coef.T, iterations=2)


@pytest.mark.parametrize("spread", [0, 4])
@pytest.mark.parametrize("l2", [1e-4, 1, 1e4])
def test_wide_ridge(rng, spread, l2):
    X = rng.standard_normal((30, 700)) * 10 ** rng.uniform(-spread, spread, 700)
    X[1], y = X[0], rng.standard_normal(30)
    left, values, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    expected = ((y - y.mean()) @ left * values / (values**2 + 30 * l2))[:28] @ right[:28]
    errors = (train(X, y, l2=l2).coef - expected) * X.std(axis=0)
    assert np.linalg.norm(errors) < 1e-8 * np.linalg.norm(expected * X.std(axis=0))


def test_wide_data_without_a_penalty_is_fitted_exactly_with_a_warning(rng):
    X, y = rng.standard_normal((30, 400)) * np.logspace(-5, 5, 400), rng.standard_normal(30)
    X[1] = X[0]
    with pytest.warns(LinregWarning, match="more columns than rows"):
        model = train(X, y)
    y[:2] = y[:2].mean()
    np.testing.assert_allclose(model.predict(X), y, atol=1e-10)


@pytest.mark.parametrize("options", [{}, {"learning_rate": 0.1, "iterations": 40}])
def test_tables_files_and_streams_train_as_their_indicators_do(rng, tmp_path, options):
    polars = pytest.importorskip("polars")
    x, town, y = rng.random(60), np.repeat(["a", "b", "c"], 20), rng.random(60)
    frame = polars.DataFrame({"x": x, "town": town, "y": y})
    frame.write_csv(tmp_path / "table.csv")
    expected = train(np.column_stack([x, town == "b", town == "c"]), y, **options)
    for table, steps in (
        (frame, "auto"),
        (frame, "rows"),
        (tmp_path / "table.csv", "auto"),
        (frame.iter_slices(25), "auto"),
    ):
        model = train(table, "y", steps=steps, **options)
        assert model.names == ("x", "town[b]", "town[c]")
        np.testing.assert_allclose(model.coef, expected.coef, rtol=1e-10)


def test_a_stream_has_no_row_steps():
    frame = pytest.importorskip("polars").DataFrame({"x": [1, 2, 3], "y": [1, 2, 4]})
    with pytest.raises(InputError, match="rows in memory"):
        train(frame.iter_slices(2), "y", learning_rate=0.01, iterations=5, steps="rows")


def test_timestamps_without_an_intercept_converge_whatever_the_rounding(rng):
    start = 1.7e9 + 60 * np.arange(200)
    for _ in range(30):
        X, y = np.column_stack([start, start + rng.integers(300, 900, 200), rng.random(200)]), rng.random(200)
        assert relative_error(train(X, y, intercept=False), exact_fit(X, y, intercept=False)) < 1e-9

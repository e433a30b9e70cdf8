"""`train` at a fixed rate."""

import _thread
import re
import threading
import tracemalloc

import numpy as np
import pytest
from layouts import LAYOUTS

from linreg import ConvergenceError, InputError, LinregError, Matrix, load, train
from linreg.solvers.descent import HISTORY_POINTS

both_steps = pytest.mark.parametrize("steps", ["rows", "moments"])


def plain_loop(X, y, rate, iterations, l2=0.0, weights=None, intercept=True, initial=None):
    """The parameters, with the intercept last, and the loss before each step."""
    design = np.column_stack([X, np.ones(len(y))] if intercept else [X]).astype(float)
    share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    penalty = l2 * (np.arange(design.shape[1]) < X.shape[1])
    w, losses = np.zeros(design.shape[1]) if initial is None else initial.copy(), []
    for _ in range(iterations):
        errors = design @ w - y
        losses.append(share @ errors**2)
        w -= rate * 2 * ((share * errors) @ design + penalty * w)
    return w, losses


def problem(rng, rows, width, dtype="float64"):
    X = rng.standard_normal((rows, width), dtype) + 0.5
    return X, (X @ rng.standard_normal(width) + 3 + rng.standard_normal(rows)).astype(dtype)


@pytest.mark.simd
@both_steps
@pytest.mark.parametrize(
    "shape", [(1, 1), (2, 5), (9, 3), (100, 15), (131, 16), (77, 40), (700, 7), (9001, 5), (40, 600)]
)
@pytest.mark.parametrize("intercept", [True, False])
def test_the_steps_are_those_of_a_plain_loop(rng, steps, shape, intercept):
    X, y = problem(rng, *shape)
    rate, initial = 0.1 / (shape[1] + 1), rng.random(shape[1] + intercept)
    for weights in None, rng.random(len(y)) + 0.1:
        options = {"l2": 0.3, "weights": weights, "intercept": intercept, "initial": initial}
        model = train(X, y, learning_rate=rate, iterations=25, steps=steps, **options)
        expected, losses = plain_loop(X, y, rate, 25, **options)
        np.testing.assert_allclose(np.append(model.coef, model.intercept)[: len(expected)], expected, atol=1e-12)
        np.testing.assert_allclose(model.history.loss, losses, rtol=1e-10)
        if len(y) > 1:
            total = np.average((y - intercept * np.average(y, weights=weights)) ** 2, weights=weights)
            assert model.r2 == pytest.approx(1 - model.mse(X, y, weights=weights) / total)


@pytest.mark.simd
@pytest.mark.parametrize("shape", [(1, 1), (37, 2), (354, 13), (512, 19), (30, 140)])
def test_small_float32_row_steps_have_the_bits_of_csharp(rng, shape):
    X, y = problem(rng, *shape, "float32")
    design, rate = np.column_stack([X, np.ones_like(y)]), np.float32(0.002)
    w = np.zeros(shape[1] + 1, np.float32)
    for _ in range(12):
        errors = sum(design.T * w[:, None]) - y
        w = w - sum(design * errors[:, None]) * (np.float32(2) / np.float32(len(y))) * rate
    for layout in LAYOUTS.values():
        model = train(layout(X), y, learning_rate=0.002, iterations=12, steps="rows")
        np.testing.assert_array_equal(np.append(model.coef, model.intercept), w, strict=True)
        assert model.history.loss[-1] == sum(errors * errors) / np.float32(len(y))


@pytest.mark.simd
@both_steps
@pytest.mark.parametrize("rows", [50, 1000, 20_000])
def test_float32_parameters_are_rounded_at_every_step(steps, rows):
    """Each step is under half a float32 spacing, so the parameters never move."""
    X, start = np.resize(np.float32([1, -1]), rows), [1.0, 1.0]
    model = train(X, 2 * X, learning_rate=1e-8, iterations=100, initial=start, steps=steps)
    assert (model.coef.dtype, model.coef[0], model.intercept) == (np.float32, 1, 1)


@both_steps
def test_the_loss_survives_an_offset_in_the_target(rng, steps):
    X, y = problem(rng, 200, 3)
    model = train(X, y + 1e8, learning_rate=0.1, iterations=3000, steps=steps)
    assert model.history.loss[-1] == pytest.approx(plain_loop(X, y, 0.1, 3000)[1][-1], rel=1e-6)


@both_steps
@pytest.mark.parametrize("shape", [(8, 1), (300, 20), (3000, 20), (250, 300)])
@pytest.mark.parametrize("l2", [0, 2])
def test_slow_divergence_is_refused_before_the_first_step(rng, steps, shape, l2):
    X, y = problem(rng, *shape)
    X -= 0.5  # which leaves no eigenvalue far above the others
    design = np.column_stack([X, np.ones(len(X))])
    limit = 1 / np.linalg.eigvalsh(design.T @ design / len(X) + np.diag([l2] * shape[1] + [0]))[-1]
    reports = []
    for excess in 1.002, 1.000001, 1e6:
        with pytest.raises(InputError, match="largest stable rate") as caught:
            train(X, y, learning_rate=limit * excess, iterations=5, l2=l2, steps=steps, on_report=reports.append)
        named = float(re.search(r" is (\S+)\. ", str(caught.value))[1])
        assert limit * 0.9999 < named < limit
    assert not reports
    assert train(X, y, learning_rate=named, iterations=5, l2=l2, steps=steps).rows == len(X)


@both_steps
def test_overflow_is_refused(steps):
    with pytest.raises(InputError, match="would diverge"):
        train([1e170, 3e170], [1, 2], learning_rate=1e-9, iterations=5, steps=steps)
    with pytest.raises(ConvergenceError, match="no longer a number at iteration 1"):
        train([1, 2], [1e200, -1e200], learning_rate=0.01, iterations=5, steps=steps)


@both_steps
def test_reports_have_the_loss_before_a_step_and_the_parameters_after(rng, steps):
    X, y = problem(rng, 30, 2)
    reports, options = [], {"learning_rate": 0.05, "iterations": 10, "steps": steps}
    model = train(X, y, report_every=4, on_report=reports.append, **options)
    assert [report.iteration for report in reports] == [4, 8]
    for report in reports:
        expected, losses = plain_loop(X, y, 0.05, report.iteration)
        assert [*report.coef, report.intercept, report.loss] == pytest.approx([*expected, losses[-1]])
    np.testing.assert_array_equal(model.history.loss, train(X, y, **options).history.loss)


@both_steps
def test_several_targets_descend_side_by_side(rng, steps):
    X, y = problem(rng, 40, 3)
    options = {"learning_rate": 0.05, "iterations": 9, "steps": steps}
    both, apart = train(X, np.column_stack([y, y**2]), **options), [train(X, t, **options) for t in (y, y**2)]
    for part in "coef", "intercept", "r2":
        np.testing.assert_allclose(getattr(both, part), [getattr(model, part) for model in apart])
    np.testing.assert_allclose(both.history.loss, np.mean([model.history.loss for model in apart], axis=0))


@both_steps
def test_frequencies_zero_weights_and_missing_rows(rng, steps):
    X, y = problem(rng, 12, 2)
    counts, options = np.array([0, 1, 3] * 4), {"learning_rate": 0.05, "iterations": 9, "steps": steps}
    X[4, 1] = np.nan
    with pytest.raises(InputError, match="row 4, column 'x1'"):
        train(X, y, **options)
    model = train(X, y, frequencies=counts, missing="drop", **options)
    counts[4] = 0
    np.testing.assert_allclose(model.coef, plain_loop(X.repeat(counts, 0), y.repeat(counts), 0.05, 9)[0][:2])
    assert (model.rows, model.omitted.incomplete, model.omitted.weightless) == (15, 1, 4)


def test_threads_do_not_change_the_bits(rng):
    X, y = problem(rng, 300_000, 8)
    models = [train(X, y, learning_rate=0.01, iterations=3, steps="rows", threads=threads) for threads in (1, 3)]
    np.testing.assert_array_equal(models[0].coef, models[1].coef)
    np.testing.assert_allclose(models[0].coef, plain_loop(X, y, 0.01, 3)[0][:8])


def test_a_long_run_keeps_a_sample_of_its_losses():
    model = train([-1, 1], [-1, 1], learning_rate=1e-7, iterations=3_000_001)
    steps = model.history.iterations
    assert len(steps) <= HISTORY_POINTS + 1
    assert (steps[0], steps[-1]) == (1, 3_000_001)
    np.testing.assert_allclose(model.history.loss, (1 - 2e-7) ** (2 * (steps - 1)), rtol=1e-8)


@both_steps
def test_ctrl_c_stops_an_endless_run(rng, steps):
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        train(*problem(rng, 100, 100), learning_rate=1e-4, iterations=10**15, steps=steps)


@pytest.mark.parametrize("options", [{"learning_rate": 1e-5, "iterations": 50}, {"l2": 1.0}])
def test_wide_data_builds_no_square_matrix(rng, options):
    X, y = problem(rng, 20, 9000)
    tracemalloc.start()
    model = train(X, y, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9000**2 * 8 / 20
    assert model.history.loss[-1] < model.history.loss[0]


@pytest.mark.parametrize(
    "options", [{"learning_rate": 0.01, "iterations": 30}, {"learning_rate": 0.01, "iterations": 0}, {}]
)
def test_a_trained_model_prints_saves_and_predicts(rng, tmp_path, options):
    X, y = map(Matrix, problem(rng, 30, 2, "float32"))
    model = train(X, y, **options)
    model.save(tmp_path / "model.json")
    restored = load(tmp_path / "model.json")
    assert restored.predict(X) == model.predict(X)
    np.testing.assert_allclose(model.predict(X), X @ model.coef + model.intercept, rtol=1e-6)
    np.testing.assert_array_equal(restored.history.loss, model.history.loss)
    assert "Gradient descent" in str(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"iterations": None}, "needs iterations"),
        *(({"learning_rate": rate}, "above 0") for rate in (0, -1, np.nan, np.inf, "fast")),
        *(({"iterations": count}, "whole number") for count in (-1, 2.5)),
        ({"l2": -1}, "l2 must"),
        ({"steps": "columns"}, "auto, rows, moments"),
        ({"initial": [1]}, "needs 2 values"),
        ({"initial": [1, np.nan]}, "finite"),
        ({"report_every": 5}, "on_report must be"),
        ({"report_every": 0, "on_report": print}, "whole number from 1"),
        ({"y": [1, 2]}, "3 rows, but y has 2"),
        ({"y": None}, "no target"),
        ({"X": np.ones((3, 0))}, "no feature"),
        ({"X": [], "y": []}, "no rows"),
        ({"y": [1, np.inf, 3]}, "row 1, column 'y'"),
        ({"weights": [0, 0, 0]}, "no rows"),
        ({"weights": [1, -1, 1]}, "negative"),
    ],
)
@both_steps
def test_bad_input(options, message, steps):
    with pytest.raises(LinregError, match=message):
        train(**{"X": [1, 2, 3], "y": [1, 2, 4], "learning_rate": 0.01, "iterations": 3, "steps": steps} | options)

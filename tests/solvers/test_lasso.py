"""`fit(l1=)`, checked against its optimality conditions and exact solutions in rational arithmetic."""

import signal
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from exact import _inverse, _root, cross_products

from linreg import ConvergenceError, LinregWarning, Moments, fit
from linreg.kernels import core
from linreg.solvers import screening

pytestmark = pytest.mark.simd


def assert_exact(model, X, y, weights=None):
    """The exact solution with the model's signs is optimal, and the model has ten digits of it."""
    gram, penalty, p = cross_products([np.ones(len(y)), *X.T, y], weights), model.penalty, X.shape[1]
    total, centred = gram[0][0], model.terms.intercept
    C = [[(row[j] - centred * row[0] * gram[0][j] / total) / total for j in range(1, p + 2)] for row in gram[1:]]
    scale = [_root(C[j][j]) for j in range(p)]
    roots = [(Fraction(size) + C[j][j] / Fraction(size)) / 2 for j, size in enumerate(scale)]  # to 32 digits
    bound = [Fraction(penalty.l1) / 2 * (root if penalty.standardize else 1) for root in roots]
    for j in range(p):
        C[j][j] += Fraction(penalty.l2) * (C[j][j] if penalty.standardize else 1)
    support, signs = np.flatnonzero(model.coef), np.sign(model.coef).astype(int).tolist()
    exact = [Fraction(0)] * p
    for j, row in zip(support, _inverse([[C[i][j] for j in support] for i in support]), strict=True):
        exact[j] = sum(a * (C[k][p] - bound[k] * signs[k]) for a, k in zip(row, support, strict=True))
        assert exact[j] * signs[j] > 0
    for j in set(range(p)) - set(support):
        assert abs(C[j][p] - sum(C[j][k] * exact[k] for k in support)) <= bound[j]
    wanted = np.array([float(b * Fraction(size)) for b, size in zip(exact, scale, strict=True)])
    assert np.abs(model.coef * scale - wanted).max() <= 1e-10 * np.abs(wanted).max()


def assert_optimal(model, X, y):
    """The conditions on the standardised columns, in float64, for sizes that fractions would be slow on."""
    Z, beta, penalty = (X - X.mean(axis=0)) / X.std(axis=0), model.coef * X.std(axis=0), model.penalty
    residuals = y - model.predict(X)
    gradient = 2 * Z.T @ residuals / len(y) - 2 * penalty.l2 * beta
    misses = np.where(beta, np.abs(gradient - penalty.l1 * np.sign(beta)), np.abs(gradient) - penalty.l1)
    assert max(misses.max(), abs(residuals.mean())) <= 1e-12 * (y.std() + np.abs(beta).sum())
    assert model.r2 == pytest.approx(1 - residuals.var() / y.var(), abs=1e-10)


@pytest.mark.parametrize("seed", range(60))
def test_matches_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    n, p, intercept = rng.choice([6, 30, 900]), rng.integers(1, 9), seed % 4 > 0
    turn = np.linalg.qr(rng.normal(size=(p, p)))[0]
    X = rng.normal(size=(n, p)) * np.geomspace(1, 10 ** -rng.uniform(0, 6), p) @ turn
    y = X @ rng.normal(size=p) + rng.normal(size=n) * rng.choice([1, 1e-3])
    X = (X + intercept * rng.choice([0, 1e5], p)) * 10.0 ** rng.integers(-4, 5, p)
    weights = rng.uniform(0.1, 10, n) if seed % 3 == 0 else None
    options = {"l1": 10 ** rng.uniform(-9, 0), "l2": rng.choice([0, 0, 1e-8, 0.1]), "standardize": seed % 5 > 0}
    assert_exact(fit(X, y, weights=weights, intercept=intercept, **options), X, y, weights)
    assert_exact(Moments(X, y, weights=weights).fit(intercept=intercept, **options), X, y, weights)


@pytest.mark.parametrize("seed", range(60))
def test_tiny_penalties_on_condition_numbers_up_to_1e9(seed):
    rng = np.random.default_rng(seed)
    X = (
        rng.normal(size=(30, 5))
        * np.geomspace(1, 10.0 ** -(8 + seed % 2), 5)
        @ np.linalg.qr(rng.normal(size=(5, 5)))[0]
    )
    y = X @ rng.normal(size=5) + rng.normal(size=30) * rng.choice([1, 1e-6])
    model = fit(X, y, l1=10 ** rng.uniform(-14, -2), intercept=seed % 3 > 0, standardize=seed % 5 > 0)
    assert_exact(model, X, y)
    assert model.r2 == pytest.approx(1 - model.mse(X, y) / np.mean((y - y.mean() * (seed % 3 > 0)) ** 2), abs=1e-6)


@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-8, 1e-11])
def test_near_duplicates_give_one_model_in_any_order(rng, gap):
    x, other, noise, twin = rng.normal(size=(4, 80))
    X, y = np.column_stack([x, x + gap * twin, other]), 2 * x + other + noise
    first = fit(X, y, l1=0.2)
    for order in map(list, permutations(range(3))):
        model = fit(X[:, order], y, l1=0.2)
        assert_exact(model, X[:, order], y)
        np.testing.assert_allclose(model.coef, first.coef[order], rtol=1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_the_earliest_of_equivalent_columns_takes_the_weight(seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 50))
    model = fit(np.column_stack([3 * x, x, 1 - x / 7]), x + noise / 5, l1=0.1)
    assert list(model.coef != 0) == [True, False, False]


@pytest.mark.parametrize("shape", [(400, 150), (40, 41), (25, 100), (30, 700), (150, 300)])
@pytest.mark.parametrize("kind", ["independent", "correlated", "low rank", "binary"])
def test_meets_its_conditions_on_hard_designs(rng, shape, kind):
    n, p = shape
    X = {
        "independent": rng.normal(size=shape),
        "correlated": rng.normal(size=shape).cumsum(axis=1) + 30 * rng.normal(size=(n, 1)),
        "low rank": rng.normal(size=(n, 7)) @ rng.normal(size=(7, p)),
        "binary": np.vstack([np.zeros(p), np.ones(p), rng.random((n - 2, p)) < 0.05]),
    }[kind]
    y = X[:, :5].sum(axis=1) + rng.normal(size=n)
    for l1, l2 in (0.3, 0), (1e-3, 0), (1e-8, 0), (1e-2, 1e-6), (1e-2, 0.1), (1e-3, 10):
        assert_optimal(fit(X, y, l1=l1, l2=l2), X, y)


@pytest.mark.parametrize("shape", [(150, 140), (12, 390), (12, 900)])
@pytest.mark.parametrize("l2", [1e-7, 1e-3, 20, 100])
def test_an_elastic_net_shares_the_weight_among_hundreds_of_duplicates(rng, shape, l2):
    x, noise = rng.normal(size=(2, shape[0]))
    X, y = np.tile(x[:, None], shape[1]), x + noise / 2
    for l1 in np.linspace(0.05, 1, 8):
        alone = fit(x, y, l1=l1, l2=l2 / shape[1])
        np.testing.assert_allclose(fit(X, y, l1=l1, l2=l2).coef, alone.coef[0] / shape[1], rtol=1e-7)


def test_wide_data_matches_exact_arithmetic(rng):
    X, y, weights = rng.normal(size=(7, 130)) + 1e7, rng.normal(size=7), rng.uniform(1, 3, 7)
    assert_exact(fit(X, y, l1=1e-3, weights=weights), X, y, weights)


@pytest.mark.parametrize("shape", [(40, 4), (20, 200)])
def test_units_change_nothing(rng, shape):
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    units = np.resize([1e170, 1e-170, 1], shape[1])
    plain, scaled = fit(X, y, l1=0.05, l2=0.1), fit(X * units, y * 1e100, l1=0.05e100, l2=0.1)
    np.testing.assert_allclose(scaled.coef * units / 1e100, plain.coef, atol=1e-12)
    assert scaled.r2 == pytest.approx(plain.r2)


@pytest.mark.parametrize("shape", [(40, 4), (20, 200)])
def test_targets_are_fitted_apart_and_constants_are_named(rng, shape):
    X, y = rng.normal(size=shape), rng.normal(size=(shape[0], 3))
    X[:, 0], X[:, 2], y[:, 1] = 0.1, np.resize([0.3, 0.1 + 0.2], len(X)), 0.7
    with pytest.warns(LinregWarning, match="'x0', 'x2'"):
        model = fit(X, y, l1=0.01)
    alone = fit(np.delete(X, [0, 2], axis=1), y[:, 2], l1=0.01)
    np.testing.assert_allclose(model.coef[2], np.insert(alone.coef, [0, 1], 0), atol=1e-12)
    assert (model.coef[1].any(), model.intercept[1], np.isnan(model.r2[1])) == (False, 0.7, True)


def test_a_large_penalty_leaves_the_mean(rng):
    X, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    model = fit(X, y, l1=1e300)
    assert (model.coef.any(), model.intercept, model.r2) == (False, pytest.approx(y.mean()), pytest.approx(0))
    assert "No standard errors or p-values" in str(model)


def test_kernel_follows_penalties_that_rise_and_fall(rng):
    Z = rng.normal(size=(60, 37)) + rng.normal(size=(60, 1))
    Z /= np.linalg.norm(Z, axis=0)
    gram, correlations, coef = Z.T @ Z, Z.T @ rng.normal(size=60) / 8, np.zeros(37)
    solver = core.ActiveSet(gram, coef)
    for threshold, ridge in 10 ** rng.uniform(-5, 0, (50, 2)):
        assert solver.solve(correlations, np.full(37, threshold), np.full(37, ridge))
        gradient = correlations - gram @ coef - ridge * coef
        assert np.abs(gradient).max() <= threshold + 1e-13
        np.testing.assert_allclose(gradient[coef != 0], threshold * np.sign(coef[coef != 0]), atol=1e-13)


def test_kernel_reports_a_problem_without_a_minimum():
    solver = core.ActiveSet(np.array([[1.0, 2.0], [2.0, 1.0]]), np.zeros(2))
    assert solver.solve(np.array([1.0, -1.0]), np.full(2, 0.1), np.zeros(2)) == 0


def test_unmet_conditions_raise(rng, monkeypatch):
    monkeypatch.setattr(screening, "NEWTON_STEPS", 2)
    with pytest.raises(ConvergenceError, match="raise l1 or l2"):
        fit(rng.normal(size=(20, 2000)), rng.normal(size=20), l1=1e-3, l2=10)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_kernel_answers_a_signal(rng):
    gram, correlations, coef = np.eye(2000), rng.uniform(1, 2, 2000), np.zeros(2000)
    solver, zeros = core.ActiveSet(gram, coef), np.zeros(2000)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        with pytest.raises(KeyboardInterrupt):
            solver.solve(correlations, zeros, zeros)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert not coef.all()

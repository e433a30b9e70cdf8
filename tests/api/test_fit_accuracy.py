"""The accuracy promise: NIST's certified values, and seeded problems against rational arithmetic."""

import pickle

import numpy as np
import pytest
from exact import exact_fit, relative_error
from nist import digits, read_linear_set

from linreg import LinregWarning, Moments, fit

pytestmark = pytest.mark.simd

# The correct digits of the exact solution of the float64 data: coefficients, and standard errors.
NIST_CEILINGS = {
    "Norris": (14.1, 13.9),
    "Pontius": (13.5, 13.8),
    "NoInt1": (14.7, 15.0),
    "NoInt2": (15.0, 14.9),
    "Filip": (7.6, 7.6),
    "Longley": (14.6, 14.9),
    "Wampler1": (15.0, None),
    "Wampler2": (13.2, None),
    "Wampler3": (15.0, 14.5),
    "Wampler4": (15.0, 14.5),
    "Wampler5": (15.0, 14.5),
}


@pytest.mark.parametrize("name", NIST_CEILINGS)
def test_nist(name, reference_data):
    X, y, intercept, certified = read_linear_set(reference_data / "nist" / "linear" / f"{name}.dat")
    found = fit(X, y, intercept=intercept).inference()
    coefficient_ceiling, stderr_ceiling = NIST_CEILINGS[name]
    assert digits(found.estimate, certified[:, 0]) >= coefficient_ceiling - 0.5
    if stderr_ceiling is None:
        assert found.stderr.max() < 1e-8
    else:
        assert digits(found.stderr, certified[:, 1]) >= stderr_ceiling - 1


def draw_problem(seed):
    """A problem with a random mix of bad conditioning, units, offsets, outliers, order and weights."""
    rng = np.random.default_rng(seed)
    rows, width = rng.choice([12, 90, 700, 5000]), rng.integers(1, 8)
    condition = 10 ** rng.choice([0, 1, 1.5, 2, 2.5, 3, 5, 7, 8.7])
    base = rng.normal(size=(rows, width))
    if rng.random() < 0.3:
        base = np.round(base) * 0.1 + 0.01 * np.eye(rows, width)  # repeated values round the same way
    if rng.random() < 0.3:
        base[rng.integers(rows)] *= 10 ** rng.uniform(0, 4 if condition < 1e4 else 0)
    rotation = np.linalg.qr(rng.normal(size=(width, width)))[0]
    X = base * np.geomspace(1, 1 / condition, width) @ rotation
    y = X @ rng.normal(size=width) * rng.choice([0.01, 1, 1]) + rng.normal(size=rows) * 10 ** rng.uniform(-9, 1)
    if rng.random() < 0.3:
        order = np.argsort(X[:, 0])
        X, y = X[order], y[order]
    X = (X + rng.choice([0, 1, 1e12]) ** rng.random(width) / condition) * 10 ** rng.uniform(-8, 8, width)
    y = (y + rng.choice([0, 1e5])) * 10 ** rng.uniform(-8, 8)
    weights = [None, rng.random(rows), 10 ** rng.uniform(-1, 1, rows) * 1e9][rng.integers(3)]
    return rng, X, y, weights


def in_random_chunks(rng, X, y, weights):
    parts = [
        pickle.loads(pickle.dumps(Moments(X[rows], y[rows], weights=None if weights is None else weights[rows])))
        for rows in np.split(np.arange(len(y)), np.sort(rng.integers(0, len(y), rng.integers(1, 6))))
    ]
    while len(parts) > 1:
        parts.append(parts.pop(rng.integers(len(parts))).merge(parts.pop(0)))
    return parts[0]


@pytest.mark.parametrize("seed", range(120))
def test_ten_digits(seed):
    rng, X, y, weights = draw_problem(seed)
    exact = exact_fit(X, y, weights)
    whole = fit(np.asfortranarray(X) if seed % 2 else X, y, weights=weights)
    for model in whole, in_random_chunks(rng, X, y, weights).fit():
        assert relative_error(model, exact) < 1e-10
        np.testing.assert_allclose(model.inference().stderr, exact.stderr, rtol=1e-9)


@pytest.mark.parametrize("seed", range(200, 230))
def test_ten_digits_with_ridge_and_without_intercept(seed):
    rng, X, y, weights = draw_problem(seed)
    options = {"l2": 10 ** rng.uniform(-14, 2), "standardize": seed % 2 == 0, "intercept": seed % 3 > 0}
    assert relative_error(fit(X, y, weights=weights, **options), exact_fit(X, y, weights, **options)) < 1e-10


@pytest.mark.parametrize("condition", [1, 1e2, 1e8])
def test_ten_digits_across_threaded_spans(condition, rng):
    rows = 120_000
    X = rng.normal(size=(rows, 2)) @ [[1, 1], [0, 1 / condition]] + np.linspace(0, 3, rows)[:, None]
    y = X @ [1.0, -2.0] + rng.normal(size=rows)
    assert relative_error(fit(X, y), exact_fit(X, y)) < 1e-10


def test_a_close_fit_keeps_its_residual_deviation(rng):
    X = rng.normal(size=(40_000, 3)) + 1e3
    y = X @ [1.0, 2.0, 3.0] + 1e-6 * rng.normal(size=len(X))
    weights = rng.random(len(X))
    model, exact = fit(X, y, weights=weights), exact_fit(X, y, weights)
    assert model.sigma == pytest.approx(exact.sigma, rel=1e-10)
    np.testing.assert_allclose(model.inference().stderr, exact.stderr, rtol=1e-10)


def test_light_rows_far_from_the_heavy_ones_do_not_spoil_the_shift(rng):
    X = rng.normal(size=(3000, 2)) @ [[1, 1], [0, 1e-8]]
    X[:200] += 1e9
    y = X @ [1.0, 2.0] + rng.normal(size=3000)
    weights = np.where(np.arange(3000) < 200, 1e-40, 1)
    assert relative_error(fit(X, y, weights=weights), exact_fit(X, y, weights)) < 1e-10


@pytest.mark.parametrize("rows", [20, 3000])
@pytest.mark.parametrize("target_size", [1e-100, 1, 1e100])
@pytest.mark.parametrize("weight_size", [None, 1e-150, 1e150])
def test_extreme_sizes(rows, target_size, weight_size, rng):
    unit = rng.normal(size=(rows, 3)) + 2
    unit[: rows // 2, 1] = 0
    X, y = unit * [1e170, 1e-170, 1], (unit.sum(axis=1) + rng.normal(size=rows)) * target_size
    weights = weight_size and rng.random(rows) * weight_size
    exact = exact_fit(X, y, weights)
    for model in fit(X, y, weights=weights), in_random_chunks(rng, X, y, weights).fit():
        np.testing.assert_allclose(model.coef, exact.coef, rtol=1e-11)
        np.testing.assert_allclose(model.inference().stderr, exact.stderr, rtol=1e-11)
        assert model.sigma == pytest.approx(exact.sigma, rel=1e-11)


@pytest.mark.parametrize("standardize", [True, False])
def test_ridge_on_extreme_sizes(standardize, rng):
    unit = rng.normal(size=(30, 3))
    X, y = unit * [1e170, 1e-170, 1], unit.sum(axis=1)
    exact = exact_fit(X, y, l2=0.5, standardize=standardize)
    np.testing.assert_allclose(fit(X, y, l2=0.5, standardize=standardize).coef, exact.coef, rtol=1e-11)


@pytest.mark.simd
@pytest.mark.parametrize("nearness", [1, 1e-7])
def test_a_wide_elimination_is_right_and_the_same_on_any_threads(rng, nearness):
    X = rng.integers(-50, 50, (1700, 830)).astype(float)
    X[:, 500] = X[:, 3] + np.round(nearness * 2**30) / 2**30 * X[:, 500]
    X[:, 800] = X[:, 10] - X[:, 700]
    coef = rng.integers(1, 9, (2, 830)) * (np.arange(830) != 800)
    with pytest.warns(LinregWarning, match="'x800'"):
        one, two = (fit(X, X @ coef.T + 7, threads=threads) for threads in (1, 2))
    np.testing.assert_array_equal(one.coef, two.coef)
    np.testing.assert_allclose(one.coef, coef, rtol=1e-10)

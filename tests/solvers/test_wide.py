"""Ridge and plain least squares with more columns than rows."""

import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from exact import _inverse

from linreg import ConvergenceError, InputError, LinregWarning, Moments, fit, fit_cv, load

pytestmark = pytest.mark.filterwarnings("ignore::linreg.LinregWarning")


def exact_ridge(X, y, l2, weights, intercept, standardize):
    """In the space of the rows: b = D⁻¹Xᵀα, where (XD⁻¹Xᵀ + l2·W/w)α = y."""
    X, y, w = (np.vectorize(Fraction)(values) for values in (X, y, weights))
    if intercept:
        X, y = X - w @ X / w.sum(), y - w @ y / w.sum()
    variances = w @ X**2 / w.sum()
    # Rounding a penalty changes nothing that matters, and keeps the denominators short.
    pulled = X * np.vectorize(Fraction)(1 / variances.astype(float)) if standardize else X
    dual = np.array(_inverse((pulled @ X.T + np.diag(Fraction(l2) * w.sum() / w)).tolist())) @ y
    return (dual @ pulled).astype(float), np.sqrt(variances.astype(float))


@pytest.mark.parametrize("seed", range(24))
def test_ridge_has_ten_digits_up_to_a_condition_number_of_1e9(seed):
    rng = np.random.default_rng(seed)
    n, p, condition = 6, 130, [1, 1e3, 1e6, 1e9][seed % 4]
    intercept, standardize = seed % 3 > 0, seed % 5 > 0
    X = np.linalg.qr(rng.normal(size=(n, n)))[0] * np.geomspace(1, 1 / condition, n) @ rng.normal(size=(n, p))
    X = (X + intercept * rng.choice([0, 1e4], p)) * 10 ** (rng.uniform(-5, 5, p) * standardize)
    X[-1] = X[0] if seed % 7 == 0 else X[-1]
    y, weights, l2 = rng.normal(size=n) + 100 * intercept, rng.integers(1, 9, n) / 2, condition**-2.0
    model = fit(X, y, l2=l2, weights=weights, intercept=intercept, standardize=standardize)
    coef, scale = exact_ridge(X, y, l2, weights, intercept, standardize)
    assert np.linalg.norm((model.coef - coef) * scale) <= 1e-10 * np.linalg.norm(coef * scale)


def test_ridge_on_mixed_units_as_given(rng):
    X, y = rng.normal(size=(6, 130)) * np.append([1e8, 1e5], np.ones(128)), rng.normal(size=6)
    coef, scale = exact_ridge(X, y, 0.5, np.ones(6), True, False)
    np.testing.assert_allclose(fit(X, y, l2=0.5, standardize=False).coef * scale, coef * scale, atol=1e-11)
    X[:, 0] *= 1e30
    with pytest.raises(ConvergenceError, match="standardise"):
        fit(X, y, l2=0.5, standardize=False)


def designs(rng):
    plain = rng.normal(size=(20, 300))
    yield plain
    yield np.asfortranarray(plain * np.resize([1e170, 1e-170, 1], 300))
    yield plain.astype(np.float32)
    yield np.repeat(plain[:10], 2, axis=0) + 1e6
    yield np.repeat(plain[:, :30], 10, axis=1)
    yield (rng.random((20, 300)) < 0.01).astype(np.int8)
    yield np.column_stack([rng.integers(-5, 5, (20, 4)) @ rng.integers(-5, 5, (4, 299)), plain[:, 0]])
    yield np.ones((20, 300))


@pytest.mark.parametrize("design", range(8))
@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"l2": 0.1}, {"l2": 1e-9}, {"l1": 0.1, "l2": 0.1}])
def test_agrees_with_the_moments(rng, design, options):
    X, y = list(designs(rng))[design], rng.normal(size=(20, 2))
    y[3, 0] = np.nan
    rows = {"weights": rng.uniform(0.5, 2, 20), "frequencies": np.arange(20) % 9, "missing": "drop"}
    model, wanted = fit(X, y, **rows, **options), Moments(X, y, **rows).fit(**options)
    assert (model.dropped, model.rows, model.omitted) == (wanted.dropped, wanted.rows, wanted.omitted)
    size = np.abs(X).max(axis=0) if design == 1 else 1
    np.testing.assert_allclose(model.coef * size, wanted.coef * size, atol=1e-10)
    np.testing.assert_allclose(model.intercept, wanted.intercept, rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(model.r2, wanted.r2, atol=1e-9)
    np.testing.assert_allclose(model.stderr * size, wanted.stderr * size, atol=1e-9)


def test_later_columns_are_dropped_and_named(rng, tmp_path):
    X, y = rng.normal(size=(10, 12_000)), rng.normal(size=10)
    with pytest.warns(LinregWarning, match="'x9', 'x10'"):
        model = fit(X, y)
    assert model.dropped == model.names[9:]
    np.testing.assert_allclose(model.predict(X), y, atol=1e-12)
    model.save(tmp_path / "model.json")
    for copy in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (fit, {}),
        (fit, {"l2": 1}),
        (fit, {"l1": 0.01}),
        (fit, {"l1": 1e-4, "l2": 100}),
        (fit_cv, {"penalties": 5}),
        (fit_cv, {"penalties": 5, "l1_ratio": 0, "folds": "loo"}),
    ],
)
def test_memory_is_a_few_times_that_of_the_rows(rng, function, options):
    X, y = rng.normal(size=(60, 20_000)), rng.normal(size=60)
    tracemalloc.start()
    function(X, y, threads=1, **options)  # each thread has a fold of its own
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 * X.nbytes


def wide_frame(rng, rows, columns):
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("gene")
    return frame.assign(site=np.resize(["b", "a", "b", "a", "b", "c"], rows), w=1.0 + np.arange(rows), y=frame.gene3)


def test_wide_files_are_fitted_as_a_frame_is(rng, tmp_path):
    frame, paths = wide_frame(rng, 12, 1000), [tmp_path / "first.csv", tmp_path / "second.csv"]
    frame.loc[6, "gene7"], frame.loc[8, "site"] = np.nan, None
    frame[:5].to_csv(paths[0], index=False)
    frame[5:].to_csv(paths[1], index=False)
    got, wanted = (fit_cv(X, "y", weights="w", missing="drop", penalties=4) for X in (paths, frame))
    assert (got.names, got.omitted) == (wanted.names, wanted.omitted)
    np.testing.assert_allclose(got.path.cv_mse, wanted.path.cv_mse)
    with pytest.raises(InputError, match=r"line 3 of .*second.csv.*gene7"):
        fit(paths, "y", l2=1)


def test_a_wide_stream_may_have_more_columns_than_moments_can(rng):
    frame = wide_frame(rng, 6, 10_001)
    model = fit(iter([frame[:4], frame[4:]]), "y", l2=1e-9)
    assert (model.rows, model.r2) == (6, pytest.approx(1))


def test_a_tall_stream_of_many_columns_loses_no_row(rng):
    frame = wide_frame(rng, 1100, 1000)
    assert fit([frame[:1050], frame[1050:]], "y", l2=1).rows == fit(iter([frame]), "y", l2=1).rows == 1100


def test_bad_rows_are_refused_as_in_tall_data(rng):
    X, y = rng.normal(size=(5, 11_000)), rng.normal(size=5)
    X[2:, 700] = np.nan
    with pytest.raises(InputError, match="row 2, column 'x700'"):
        fit(X, y, l2=1)
    with pytest.raises(InputError, match="no rows to fit: 3 are incomplete and 2 are of zero weight"):
        fit(X, y, l2=1, missing="drop", weights=[0, 0, 1, 1, 1])


@pytest.mark.parametrize("options", [{}, {"l2": 1}, {"l1": 1}])
def test_one_row_gives_its_target(rng, options):
    model = fit(rng.normal(size=(1, 200)), [3.0], **options)
    assert (model.coef.any(), model.intercept, len(model.dropped)) == (False, 3, 200)

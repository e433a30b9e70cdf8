"""`fit` on arrays: the cases that other tools get wrong, every layout, and bad input."""

import tracemalloc
from collections import deque

import numpy as np
import pytest
import scipy.sparse
from exact import exact_fit
from numpy.testing import assert_allclose, assert_array_equal

from linreg import InputError, InputTypeError, LinregError, LinregWarning, Moments, fit

x = np.arange(1.0, 9.0)
d = np.array([0, 1, 1, 0, 1, 0, 1, 0.0])
y = np.array([2, 1, 4, 3, 7, 5, 9, 8.0])


def close(value, digits=6):
    return pytest.approx(value, abs=0.6 * 10.0**-digits)


def lstsq(X, y):
    return np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]).astype(float), y)[0][:-1].T


def test_mixed_units():
    r = np.array([12, 47, 23, 88, 35, 61, 79, 54]) * 1e6
    model = fit(np.column_stack([r, d]), 3 + r / 8e6 + 5 * d)
    assert_allclose([model.intercept, *model.coef], [3, 1.25e-7, 5], rtol=1e-14)


def test_float32_with_an_offset():
    i = np.arange(5000)
    X = np.column_stack([1e5 + 37 * i % 90, 1e5 + 101 * i % 89]).astype(np.float32)
    model = fit(X, 2 + 3 * X[:, 0] - 3 * X[:, 1])
    assert_allclose([model.intercept, *model.coef], [2, 3, -3], rtol=1e-14)


def test_timestamps():
    k = np.arange(10)
    model = fit(1.7e9 + 60 * k, 20 + k / 2 + np.array([1, -1, 0, 1, -1, 0, 1, -1, 0, 0]) / 8)
    assert (model.coef[0], model.stderr[0]) == (close(0.00825758, 8), close(0.000196824, 9))
    assert model.r2 == close(0.99548, 5)


@pytest.mark.parametrize("repeats", [1, 1000])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
def test_dummy_trap(repeats, dtype):
    X = np.tile(np.column_stack([x, d, 1 - d]), (repeats, 1)).astype(dtype)
    with pytest.warns(LinregWarning, match="'x2'") as caught:
        model = fit(X, np.tile(y, repeats))
    assert caught[0].filename == __file__
    assert model.dropped == ("x2",)
    assert list(model.coef) == [close(1.090361), close(1.295181), 0]
    assert_array_equal(np.isnan(model.stderr), [False, False, True])


@pytest.mark.simd
@pytest.mark.parametrize("rows", [10, 5000])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("unit", [1, 1e-9, 1e12])
def test_a_derived_column_is_dropped_whatever_its_units(rows, dtype, unit, rng):
    cost = rng.integers(10**8, 10**9, rows)
    profit = rng.integers(-(10**5), 10**5, rows)
    X = (np.column_stack([cost + profit, cost, profit * unit]) / 100).astype(dtype)
    with pytest.warns(LinregWarning):
        assert fit(X, rng.normal(size=rows)).dropped == ("x2",)


@pytest.mark.parametrize("l2", [0, 0.1])
@pytest.mark.parametrize("standardize", [True, False])
def test_constant_columns_are_dropped(l2, standardize):
    X = np.column_stack([np.full(8, 0.1), x, np.zeros(8), np.where(d, 0.3, 0.1 + 0.2)])
    with pytest.warns(LinregWarning):
        model = fit(X, y, l2=l2, standardize=standardize)
    assert model.dropped == ("x0", "x2", "x3")
    assert_allclose(model.coef, [0, exact_fit(x, y, l2=l2, standardize=standardize).coef[0], 0, 0], rtol=1e-14)


def test_more_columns_than_rows_keeps_the_first(rng):
    X = rng.normal(size=(5, 9))
    with pytest.warns(LinregWarning):
        model = fit(X, y[:5])
    assert model.dropped == ("x4", "x5", "x6", "x7", "x8")
    assert_allclose(model.predict(X), y[:5])
    assert np.isnan(model.stderr).all()
    assert "no more rows than parameters" in str(model)


def test_frequencies_are_repeated_rows():
    counts = [3, 1, 4, 1, 5, 9, 2, 6]
    assert fit(x, y, frequencies=counts).rows == 31
    assert fit(x, y, frequencies=counts).stderr[0] == close(0.098298)
    assert fit(x, y, frequencies=counts, cov="HC1").stderr[0] == close(0.060662)
    assert fit(x, y, weights=counts).stderr[0] == close(0.216, 3)


@pytest.mark.parametrize("role", ["weights", "frequencies"])
@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_a_zero_weight_deletes_its_row(role, cov):
    spoilt, kept = np.where(x == 3, np.nan, x), x != 3
    model = fit(spoilt, y, cov=cov, **{role: x * kept})
    deleted = fit(x[kept], y[kept], cov=cov, **{role: x[kept]})
    assert (model.rows, model.omitted.weightless) == (deleted.rows, 1)
    assert_array_equal(model.inference().stderr, deleted.inference().stderr)


def test_the_intercept_is_not_penalised():
    model = fit(x, y + 1000, l2=1 / 8, standardize=False)
    assert (model.intercept, model.coef[0]) == (close(1000.218, 3), close(1.034884))
    assert model.r2 == pytest.approx(1 - model.mse(x, y + 1000) / y.var())


def test_r2_without_an_intercept_is_labelled():
    model = fit([10, 11, 12, 13], [21, 19, 22, 18], intercept=False)
    assert (model.r2, model.intercept) == (close(0.978074), 0)
    assert "(uncentred)" in str(model)


@pytest.mark.parametrize("rows", [7, 5000])
def test_constant_target(rows):
    model = fit(np.arange(1, rows + 1), np.full(rows, 0.1))
    assert (model.coef[0], model.intercept) == (0, 0.1)
    assert np.isnan(model.r2)
    assert "constant target" in str(model)


def test_missing_values_are_named_or_counted():
    gap = np.where(x == 4, np.nan, y)
    with pytest.raises(InputError, match="row 3, column 'y'"):
        fit(x, gap)
    model = fit(x, gap, missing="drop")
    assert (model.coef[0], model.rows, model.omitted.by_column) == (close(1.041096), 7, {"y": 1})


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_the_first_bad_value_of_a_large_array_is_named(threads):
    X = np.ones((600_000, 4))
    X[[590_000, 123_456, 123_456, 123_457], [0, 3, 2, 0]] = np.nan, np.nan, np.inf, np.nan
    for missing in "raise", "drop":
        with pytest.raises(InputError, match="row 123456, column 'x2': the value is infinite"):
            fit(X, X[:, 1], threads=threads, missing=missing)


def test_masked_values_and_none_are_missing():
    masked = np.ma.masked_array(x.astype(int), x == 4)
    for column in masked, masked.tolist():
        with pytest.raises(InputError, match="row 3, column 'x0'"):
            fit(column, y)
        assert fit(column, y, missing="drop").coef[0] == close(1.041096)


def unaligned(array):
    record = np.zeros(array.shape, [("pad", "u1"), ("value", "f8")])
    record["value"] = array
    return record["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "rows reversed": lambda a: a[::-1].copy()[::-1],
    "strided": lambda a: np.repeat(np.repeat(a, 2, axis=0), 3, axis=1)[::2, ::3],
    "sliced": lambda a: np.pad(a, 3, constant_values=np.nan)[3:-3, 3:-3],
    "unaligned": unaligned,
    "fortran float32": lambda a: np.asfortranarray(a, np.float32),
    "list": np.ndarray.tolist,
    **{
        code: lambda a, code=code: a.astype(code)
        for code in ["f4", "f2", "g", ">f8", ">g", ">i4", "i8", "i4", "i2", "i1", "u1", "u4", "u8", "O"]
    },
}


@pytest.mark.simd
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_and_dtype_change_nothing(layout, rng):
    for rows, width in (40, 1), (77, 7), (333, 8), (203, 19):
        X, targets = (
            rng.integers(0, 50, (rows, width)).astype(float),
            rng.integers(0, 50, (rows, 2)).astype(float),
        )
        expected, model = fit(X, targets), fit(LAYOUTS[layout](X), LAYOUTS[layout](targets))
        assert_array_equal(model.coef, expected.coef)
        assert_array_equal(model.predict(LAYOUTS[layout](X)), expected.predict(X))


@pytest.mark.simd
@pytest.mark.parametrize("width", [*range(1, 36), 47, 48, 49, 64, 97, 150, 253])
def test_every_width_and_number_of_targets(width, rng):
    X = rng.normal(size=(2 * width + 2001 // width, width))
    targets = rng.normal(size=(len(X), (1, 2, 3, 4, 9, 41)[width % 6]))
    for model in fit(X, targets), Moments(X[:3], targets[:3]).update(X[3:], targets[3:]).fit():
        assert_allclose(np.atleast_2d(model.coef), lstsq(X, targets), atol=1e-13)
        assert_allclose(model.predict(X), X @ model.coef.T + model.intercept, atol=1e-13)
        assert_allclose(model.r2, 1 - model.mse(X, targets) / targets.var(axis=0).squeeze(), atol=1e-13)


def test_a_read_only_memory_map_is_neither_copied_nor_changed(tmp_path, rng):
    np.save(tmp_path / "X.npy", rng.integers(0, 999, (2_000_000, 8), dtype=np.int16).astype(">i2"))
    X, target = np.load(tmp_path / "X.npy", mmap_mode="r"), rng.normal(size=2_000_000)
    tracemalloc.start()
    model = fit(X, target, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3
    assert_array_equal(model.coef, fit(X.astype(float), target).coef)


@pytest.mark.simd
def test_any_number_of_threads_gives_the_same_bits(rng):
    X, target, weights = rng.normal(size=(500_000, 9)), rng.normal(size=500_000), rng.random(500_000)
    first, *others = (fit(X, target, weights=weights, cov="HC3", threads=n) for n in (1, 2, 7))
    for model in others:
        assert_array_equal([model.coef, model.stderr], [first.coef, first.stderr])


@pytest.mark.parametrize(
    ("X", "target", "options", "message"),
    [
        (x, y[:7], {}, "X has 8 rows, but y has 7"),
        (x, None, {}, "no target"),
        (x, "price", {}, "only a table's columns go by name"),
        (x[:0], y[:0], {}, "no rows"),
        (np.ones((8, 0)), y, {}, "no feature"),
        (np.ones((8, 2, 2)), y, {}, "1 or 2 dimensions"),
        (3.0, y, {}, "1 or 2 dimensions"),
        ([[1, 2], [3]], [1, 2], {}, "same length"),
        (x + 0j, y, {}, "complex"),
        (np.array([*x[:7], np.complex64(1j)], object), y, {}, "real numbers"),
        (x.astype(str), y, {}, "text"),
        (x.astype(str).astype(object), y, {}, "'1.0'"),
        (x.astype("M8[D]"), y, {}, "dates"),
        (scipy.sparse.eye(8), y, {}, "sparse"),
        (x, y, {"weights": x - 2}, "row 0, column 'weights': -1.0 is negative"),
        (x, y, {"weights": x - 2, "missing": "drop"}, "negative"),
        (x, y, {"weights": np.where(d, np.inf, 1)}, "row 1, column 'weights': the value is infinite"),
        (x, y, {"frequencies": np.where(d, np.inf, 1)}, "infinite"),
        (x, y, {"weights": 0 * x}, "8 are of zero weight"),
        (x, y, {"weights": x[:3]}, "each of the 8 rows"),
        (x, y, {"frequencies": x / 2}, "0.5 is not a whole number"),
        (x * np.nan, y, {"missing": "drop"}, "8 are incomplete"),
        (x, y, {"missing": "skip"}, "missing must be"),
        (x, y, {"l2": -1}, "l2 must be"),
        (x, y, {"l1": np.nan}, "l1 must be"),
        (x, y, {"threads": 0}, "threads must be"),
        (x, y, {"cov": "HC9"}, "cov must be"),
        (x, y, {"cov": "HC1", "l2": 1}, "penalised"),
        (x, y, {"cov": "HC3", "clusters": d}, "CR1"),
        (x, y, {"clusters": 0 * d}, "at least 2 clusters"),
        (x, y, {"clusters": [*"aabbccd", np.nan]}, "row 7, column 'clusters'"),
        (x, y, {"features": ["a"]}, "X is an array"),
        (np.broadcast_to(0.0, (20_000, 10_001)), np.ones(20_000), {}, "over the limit"),
    ],
)
def test_bad_input_names_its_cause(X, target, options, message):
    with pytest.raises(LinregError, match=message):
        fit(X, target, **options)


def test_predict_checks_the_width():
    model = fit(np.column_stack([x, d]), y)
    assert_array_equal(model.predict([3, 1]), model.predict([[3, 1]]))
    assert model.predict(np.ones((0, 2))).shape == (0,)
    assert_array_equal(np.isnan(model.predict([[1, np.nan], [1, 1]])), [True, False])
    for wrong in np.ones((4, 3)), np.ones(4):
        with pytest.raises(InputError, match="has 2 features"):
            model.predict(wrong)
    with pytest.raises(InputTypeError):
        model.predict(np.ones((1, 2), complex))
    with pytest.raises(InputError, match="row 1, column 'x1'"):
        model.mse([[1, 1], [1, np.nan]], [1, 2])


def test_predict_follows_replaced_parameters():
    model = fit(x, y)
    model.predict(x)
    model.coef, model.intercept = np.array([2.0]), 1.0
    assert_array_equal(model.predict(x), 2 * x + 1)


def test_moments_update_and_merge():
    first, second = Moments(x[:5], y[:5]), Moments().update(x[5:], y[5:])
    both = first + second
    assert (first.rows, second.rows, both.rows) == (5, 3, 8)
    assert_allclose(both.fit(l2=0.1).coef, exact_fit(x, y, l2=0.1).coef, rtol=1e-15)
    with pytest.raises(InputError, match="have 1, and the new rows 2"):
        both.update(np.ones((3, 2)), y[:3])
    with pytest.raises(InputError, match="row 1"):
        both.update([1, np.nan], [1, 2])
    assert both.rows == 8
    with pytest.raises(InputError, match="no rows"):
        Moments().fit()


@pytest.mark.simd
@pytest.mark.filterwarnings("ignore::linreg.LinregWarning")
def test_combinations_of_repeated_values_are_always_found(rng):
    for _ in range(2000):
        base = (rng.random((64, 2)) < rng.random()) * rng.random(2)
        assert "x2" in fit(np.column_stack([base, base @ rng.normal(size=2)]), rng.normal(size=64)).dropped


@pytest.mark.parametrize(
    "X", [[np.ma.array([v], mask=[v < 0]) for v in (-999, 2, 3, 4)], [None, 2, 3, 4], deque([np.nan, 2, 3, 4])]
)
def test_a_missing_first_value_of_a_sequence(X):
    model = fit(X, [9, 2, 3, 4], missing="drop")
    assert (model.rows, model.coef[0]) == (3, 1)


@pytest.mark.parametrize("l1", [0, 1e-300])
@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_a_coefficient_beyond_float64_is_refused(unit, l1):
    with pytest.raises(InputError, match="'x0' and 'y' differ in size"):
        fit(np.array([1, 2, 4]) * unit, np.array([1, 2, 3]) / unit, l1=l1)


def test_extreme_penalties_and_frequencies(rng):
    X, y = rng.normal(size=(3000, 2)), rng.normal(size=3000)
    for standardize in True, False:
        model = fit(X, y, l2=1e305, standardize=standardize)
        assert_allclose([*model.coef, model.intercept], [0, 0, y.mean()], atol=1e-15)
    with pytest.raises(InputError, match="frequencies add up"):
        fit(X, y, frequencies=np.full(3000, 10**16))

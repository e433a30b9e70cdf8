import pickle
import re

import numpy as np
import pytest
from layouts import LAYOUTS

from linreg import InputError, Matrix, Scaler

pytestmark = pytest.mark.simd
both_variants = pytest.mark.parametrize("single_pass", [False, True])


def standardised(values, single_pass, columns=slice(None)):
    matrix = Matrix(values, copy=False)
    (matrix.standardize_single_pass if single_pass else matrix.standardize)(columns)
    return np.asarray(matrix)


def reference(X):
    X = X.astype(float) - X[0]
    deviation = X.std(axis=0)
    return (X - X.mean(axis=0)) / np.where(deviation > 0, deviation, 1)


@both_variants
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_shape_and_layout(rng, single_pass, dtype, layout):
    for rows in 1, 2, 9, 65, 1031:
        for width in 0, 1, 3, 8, 13, 259:
            X = rng.permuted(np.arange(rows * width, dtype=dtype).reshape(rows, width), axis=0)
            view, close = LAYOUTS[layout](X), {"rtol": 0, "atol": 1e-5 if dtype == "float32" else 1e-12}
            np.testing.assert_allclose(Scaler.fit(view, single_pass=single_pass).transform(view), reference(X), **close)
            np.testing.assert_array_equal(view, X)
            np.testing.assert_allclose(standardised(view, single_pass), reference(X), **close)


@both_variants
@pytest.mark.parametrize("order", "CF")
def test_many_spans_with_an_offset_a_trend_and_an_outlier(rng, single_pass, order):
    X = rng.standard_normal((800_001, 4))
    X[:, 0] += 1e9
    X[:, 1] += np.arange(len(X))
    X[0, 2] = 1e12
    X[:, 3] = 0.1
    scaler = Scaler.fit(X.copy(order), single_pass=single_pass)
    np.testing.assert_allclose(scaler.scale[:3], [(column - np.median(column)).std() for column in X.T[:3]], rtol=1e-12)
    result = standardised(X.copy(order), single_pass)
    np.testing.assert_allclose(result, reference(X), atol=2e-7)  # the first mean is rounded at 1e9
    assert not result[:, 3].any()


@pytest.mark.parametrize("order", "CF")
def test_many_spans_of_a_wide_matrix(rng, order):
    X = rng.random((1500, 901)).copy(order)
    np.testing.assert_allclose(Matrix(X).sum_by_columns(), X.sum(axis=0)[None], rtol=1e-13)
    np.testing.assert_allclose(standardised(X.copy(order), False), reference(X), atol=1e-13)


@pytest.mark.parametrize("columns", [slice(1, 3), range(1, 3), [2, 1], [False, True, True, False]])
def test_other_columns_are_untouched(rng, columns):
    X = rng.random((50, 4))
    result = standardised(X.copy(), False, columns)
    np.testing.assert_array_equal(result[:, [0, 3]], X[:, [0, 3]])
    np.testing.assert_allclose(result[:, 1:3], reference(X[:, 1:3]))


def test_small_float32_has_the_bits_of_csharp(rng):
    X = rng.random((506, 13), np.float32) * 100 + 1000
    mean = sum(X) / np.float32(len(X))
    deviation = np.sqrt(sum((X - mean) * (X - mean)) / np.float32(len(X)))
    np.testing.assert_array_equal(Scaler.fit(X).transform(X), (X - mean) / deviation)
    np.testing.assert_array_equal(standardised(X.copy(), False), (X - mean) / deviation)


@both_variants
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("rows", [1, 4, 506, 70_000])
def test_a_constant_column_becomes_zeros(single_pass, dtype, rows):
    X = np.tile(np.array([0.1, 0, -7e30, 1e-30], dtype), (rows, 1))
    assert Scaler.fit(X, single_pass=single_pass).scale.tolist() == [1, 1, 1, 1]
    assert not standardised(X, single_pass).any()


@both_variants
@pytest.mark.parametrize("unit", [1, 2.0**80, 2.0**-80])
def test_rounding_noise_is_not_blown_up(single_pass, unit):
    np.testing.assert_allclose(standardised(np.array([0.3, 0.1 + 0.2, 0.3, 0.3]) * unit, single_pass), 0, atol=1e-15)


@both_variants
@pytest.mark.parametrize(
    ("dtype", "unit"),
    [("d", 1e-20), ("d", 1e-170), ("d", 1e170), ("d", 5e307), ("f", 1e-20), ("f", 1e-30), ("f", 1e30)],
)
def test_real_variation_of_any_size_is_kept(single_pass, dtype, unit):
    result = standardised(np.array([1, 3, 1, 3], dtype) * unit, single_pass)
    np.testing.assert_allclose(result[:, 0], [-1, 1, -1, 1], rtol=4 * np.finfo(dtype).eps)


@both_variants
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values_whose_difference_overflows(single_pass, dtype):
    result = standardised(np.array([1, -1, 1], dtype) * np.finfo(dtype).max, single_pass)
    np.testing.assert_allclose(result[:, 0], np.array([1, -2, 1]) / np.sqrt(2), rtol=1e-6)


CEILINGS = {"Mavro": 13.1, "Michelso": 13.8, "NumAcc3": 9.5, "NumAcc4": 8.3}


@both_variants
@pytest.mark.parametrize("name", ["Lew", "Lottery", "NumAcc1", "NumAcc2", "PiDigits", *CEILINGS])
def test_nist_univariate(reference_data, name, single_pass):
    path = reference_data / "nist" / "univariate" / f"{name}.dat"
    mean, deviation = (float(re.search(rf"\b{key}:\s+(\S+)", path.read_text())[1]) for key in ("ybar", "s"))
    values = np.loadtxt(path, skiprows=60)
    scaler = Scaler.fit(values, single_pass=single_pass)
    sample_deviation = scaler.scale[0] * np.sqrt(len(values) / (len(values) - 1))
    assert abs(scaler.mean[0] / mean - 1) <= 1e-14
    assert abs(sample_deviation / deviation - 1) <= 10 ** (1 - CEILINGS.get(name, 15))


def test_float32_sums_over_30_million_rows():
    values = np.tile(np.array([0.1, 0.3], np.float32), 15_000_000)
    column = Matrix(values, copy=False)
    found = column.mean(), column.mean_by_column()[0, 0], column.sum() / len(values), 2 * column.std_dev()
    assert found == pytest.approx([0.2] * 4, rel=1e-6)
    assert Scaler.fit(values, single_pass=True).mean[0] == pytest.approx(0.2, rel=1e-6)


@both_variants
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_value_is_named_and_nothing_changes(rng, single_pass, dtype, bad):
    X = rng.random((20, 5), dtype)
    X[7, 3] = bad
    before = X.copy()
    with pytest.raises(InputError, match="row 7, column 3"):
        standardised(X, single_pass, slice(2, 5))
    with pytest.raises(InputError, match="row 7, column 3"):
        Scaler.fit(X, single_pass=single_pass)
    np.testing.assert_array_equal(X, before)


def test_a_scaler_applies_what_it_learnt_to_other_rows():
    scaler = pickle.loads(pickle.dumps(Scaler.fit([[1, 10], [3, 10]])))
    assert (scaler.mean.tolist(), scaler.scale.tolist()) == ([2, 10], [1, 1])
    assert scaler.transform(Matrix([[5, 12]])) == Matrix([[3, 2]])
    assert scaler.inverse_transform([[3, 2]]).tolist() == [[5, 12]]
    assert scaler.transform([5, 12]).tolist() == [3, 2]
    assert Scaler.fit([0, 4]).transform(np.array([6, 8])).tolist() == [2, 3]
    assert scaler.transform(np.ones((0, 2), np.float32)).dtype == np.float32


def test_a_scaler_refuses_other_columns_and_no_rows():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [1, 2], "b": [3, 5]})
    with pytest.raises(InputError, match=r"\['a', 'b'\], but X has \['b', 'a'\]"):
        Scaler.fit(frame).transform(frame[["b", "a"]])
    with pytest.raises(InputError, match=r"2 columns, but X has shape \(1, 3\)"):
        Scaler.fit(frame).transform([[1, 2, 3]])
    with pytest.raises(InputError, match="no rows"):
        Scaler.fit(np.ones((0, 2)))


@pytest.mark.parametrize("single_pass", [False, True])
@pytest.mark.parametrize(
    "values", [1e7 + np.arange(100) % 5, 20240101 + np.arange(500) % 31, np.append(1000.05, np.full(99_999, 1000))]
)
def test_small_real_variation_of_float32_is_kept(values, single_pass):
    column = values.astype(np.float32)
    scaler, exact = Scaler.fit(column, single_pass=single_pass), column.astype(float)
    np.testing.assert_allclose([scaler.mean[0], scaler.scale[0]], [exact.mean(), exact.std()], rtol=1e-5)
    scores = scaler.transform(column).astype(float)
    np.testing.assert_allclose([scores.mean(), scores.std()], [0, 1], atol=1e-4)

import numpy as np
import pytest
from layouts import LAYOUTS

from linreg import InputError, Matrix, gradient

pytestmark = pytest.mark.simd


def check(X, y, coef, intercept=0.25):
    errors = X.astype(float) @ coef + intercept - y
    slope, bias = gradient(X, y, coef, intercept)
    single = X.dtype == np.float32
    assert slope.dtype == (np.float32 if single else np.float64)
    np.testing.assert_allclose(slope, 2 * errors @ X / len(X), rtol=1e-6 if single else 1e-11, atol=1e-12)
    assert bias == pytest.approx(2 * errors.mean(), rel=1e-11)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_shape_and_layout(rng, dtype, layout):
    for rows in 1, 2, 7, 8, 9, 63, 256, 257, 531:
        for width in 0, 1, 2, 3, 4, 7, 8, 9, 13, 32, 70:
            X, y = (LAYOUTS[layout](rng.standard_normal((rows, n), dtype)) for n in (width, 1))
            check(X, y[:, 0], rng.standard_normal(width))


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint8", "bool", "float16", ">f8"])
def test_other_types(rng, dtype):
    check(rng.integers(0, 9, (300, 5)).astype(dtype), rng.integers(0, 9, 300), rng.random(5))


def test_arguments_may_share_memory(rng):
    X = rng.random((40, 6))
    before = X.copy()
    check(X, X[:, 2], X[0])
    np.testing.assert_array_equal(X, before)


def test_threads_do_not_change_the_bits(rng):
    X, y, coef = rng.random((300_001, 13)), rng.random(300_001), rng.random(13)
    check(X, y, coef)
    assert len({gradient(X, y, coef, threads=threads)[0].tobytes() for threads in (1, 2, 5)}) == 1


def test_a_matrix_of_coefficients_gives_a_matrix():
    slope, bias = gradient(Matrix([[1, 2], [3, 4]]), Matrix([1, 1]), Matrix([1, 0]), np.float32(1))
    assert (slope, bias) == (Matrix([10, 14]), 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((0, 2)), [], [1, 2]), "no rows"),
        ((np.ones((3, 2)), [1, 2], [1, 2]), r"3 rows, but has shape \(2,\)"),
        ((np.ones((3, 2)), [1, 2, 3], [1]), r"needs 2 values"),
        (([[1, 2], [3, np.inf]], [1, 2], [0, 0]), "X has inf at row 1, column 1"),
        (([1, 2], [np.nan, 2], [0]), "y has nan at row 0"),
        (([1, 2], [1, 2], [np.nan]), "coef has nan"),
        (([1, 2], [1, 2], [1], [1, 2]), "one number"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        gradient(*arguments)

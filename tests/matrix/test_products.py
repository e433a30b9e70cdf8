import numpy as np
import pytest
from layouts import LAYOUTS

from linreg import InputError, Matrix

pytestmark = pytest.mark.simd


def in_index_order(A, B):
    total = np.zeros((len(A), B.shape[1]), A.dtype)
    for k in range(len(B)):
        total += A[:, k, None] * B[k]
    return total


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_small_products_have_the_bits_of_a_plain_loop(rng, dtype, layout):
    shapes = [(1, 1, 1), (354, 14, 1), (14, 354, 1), (512, 19, 1), (2, 512, 1), (3, 19, 512), (5, 2, 250)]
    shapes += [(*rng.integers(1, 40, 2), columns) for columns in (1, 1, 1, 1, 1, 2, 7, 8, 9, 17, 33, 65)]
    for rows, terms, columns in shapes:
        A, B = rng.standard_normal((rows, terms), dtype), rng.standard_normal((terms, columns), dtype)
        result = Matrix(LAYOUTS[layout](A), copy=False) @ Matrix(LAYOUTS[layout](B), copy=False)
        assert result.dtype == dtype
        np.testing.assert_array_equal(result, in_index_order(A, B))


@pytest.mark.parametrize(
    "shape", [(0, 3, 2), (3, 0, 2), (3, 2, 0), (600, 3, 2), (3, 9001, 2), (0, 5000, 1), (10, 20_001, 10)]
)
@pytest.mark.parametrize("types", ["ff", "dd", "fd"])
def test_empty_and_large_products(rng, shape, types):
    A, B = rng.random(shape[:2], types[0]), rng.random(shape[1:], types[1])
    result = Matrix(A).multiply_dot(B)
    assert result.dtype == (A @ B).dtype
    np.testing.assert_allclose(result, A.astype(float) @ B, rtol=1e-5 if types == "ff" else 1e-12)


def test_a_matrix_times_itself_and_a_broadcast_row(rng):
    A = rng.random((9, 9))
    square, repeated = Matrix(A, copy=False), np.broadcast_to(A[:, :1], (9, 9))
    np.testing.assert_array_equal(square @ square, in_index_order(A, A))
    np.testing.assert_array_equal(Matrix(repeated, copy=False) @ A[0], in_index_order(repeated, A[:1].T))


@pytest.mark.parametrize("order", "CF")
def test_a_long_float32_product_does_not_stall(order):
    tenths = Matrix(np.full((2, 6_000_000), 0.1, np.float32, order), copy=False)
    np.testing.assert_allclose(tenths @ np.ones(6_000_000, np.float32), 600_000, rtol=2e-5)


def test_a_mismatch_names_both_shapes():
    with pytest.raises(InputError, match=r"\(2, 3\) and \(2, 4\)"):
        Matrix.zeros(2, 3) @ Matrix.zeros(2, 4)

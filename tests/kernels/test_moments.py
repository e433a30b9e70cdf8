"""The moment and projection kernels on drawn shapes, strides and aliased arguments."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from exact import cross_products
from numpy.testing import assert_allclose

from linreg import Moments
from linreg.kernels import core

pytestmark = pytest.mark.simd


def draw_pieces(rng, rows):
    """Arrays of mixed types and strides, some of them the same array twice."""
    pieces = []
    for _ in range(rng.integers(1, 4)):
        width, (row_step, column_step) = rng.integers(1, 11), rng.choice([1, 1, 1, -1, 2], 2)
        values = rng.normal(size=(rows * abs(row_step), width * abs(column_step))) * 20 + 100
        values = values.astype(rng.choice(["f8", "f8", "f4", "i8", "i4", "u1", "i2"]), order=rng.choice(["C", "F"]))
        pieces.append(values[::row_step, ::column_step] if width > 1 else values[::row_step, 0])
    return pieces + pieces[: rng.integers(2)]


@pytest.mark.parametrize("seed", range(40))
def test_moments_are_within_their_own_noise(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([1, 2, 7, 63, 64, 65, 130])
    pieces, weights = draw_pieces(rng, rows), rng.random(rows) if seed % 2 else None
    table = np.column_stack(pieces)
    q, raw = table.shape[1], cross_products([*table.T, np.ones(rows)], weights)
    centred = [[raw[i][j] - raw[i][q] * raw[j][q] / raw[q][q] for j in range(i + 1)] for i in range(q)]
    for precise in False, True:
        sums, noise, safe = core.accumulate(pieces, rows, q, weights, precise)
        assert safe
        for i, row in enumerate(centred):
            assert sums[0, q, i] == pytest.approx(raw[i][q] / raw[q][q], rel=1e-15)
            for j, exact in enumerate(row):
                error = abs(Fraction(sums[0, i, j]) + Fraction(sums[1, i, j]) - exact)
                # What ten digits need: at a condition number of 1e9, or at the tolerance of a float64 solve.
                assert error**2 <= (1e-58 * row[i] * centred[j][j] if precise else 100 * noise[i] * noise[j])


@pytest.mark.parametrize("seed", range(100))
def test_projection_and_group_sums(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([0, 1, 2, 7, 8, 63, 64, 65, 200])
    pieces = draw_pieces(rng, rows) * rng.choice([1, 1, 5])
    table, outputs = np.column_stack(pieces).astype(float), rng.choice([1, 1, 2, 3, 4, 9, 17])
    width = table.shape[1]
    matrix, offset, shift = rng.normal(size=(width, outputs)), rng.normal(size=outputs), rng.normal(size=width)
    found = core.Projection(matrix, offset, shift).apply(pieces, rows)
    assert_allclose(found.reshape(rows, outputs), (table - shift) @ matrix + offset, atol=1e-10)
    codes, weights = rng.integers(0, 3, rows, np.int32), rng.normal(size=rows)
    expected = (np.eye(3)[codes].T * weights) @ np.column_stack([table - shift, np.ones(rows)])
    assert_allclose(core.group_sums(pieces, codes, 3, shift, weights)[0], expected, atol=1e-10)


def test_a_kernel_refuses_sizes_that_do_not_match():
    X = np.ones((5, 2))
    for call in (
        lambda: core.accumulate([X], 6, 1, None, False),
        lambda: core.accumulate([X], 5, 1, np.ones(4), False),
        lambda: core.merge(np.ones((2, 8, 8)), np.ones((2, 16, 16)), 3),
        lambda: core.group_sums([X], np.arange(5, dtype=np.int32), 4, None, None),
        lambda: core.Projection(np.ones((3, 1)), np.ones(1), np.ones(3)).apply([X], 5),
    ):
        with pytest.raises(ValueError, match="a kernel"):
            call()


def test_summaries_are_aligned_wherever_they_are_unpickled(rng):
    moments, buffers = Moments(rng.random((50, 3)), rng.random(50)), []
    message = pickle.dumps(moments, 5, buffer_callback=buffers.append)
    restored = pickle.loads(message, buffers=[memoryview(b"." + bytes(part))[1:] for part in buffers])
    assert restored._products.sums.flags.aligned
    assert (restored.fit().coef == moments.fit().coef).all()

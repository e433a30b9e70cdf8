import json
import operator
import pickle

import numpy as np
import pytest

from linreg import InputError, InputTypeError, LinregError, Matrix, fit

CELLS = np.arange(1.0, 13).reshape(4, 3)


@pytest.fixture
def m():
    return Matrix(CELLS)


def test_precision_follows_the_data_or_the_argument():
    assert [Matrix(np.ones(2, kind)).dtype.char for kind in ("f", ">f4", "d", "e", "i", "?")] == list("ffdddd")
    assert Matrix([1, 2], "float32").dtype == Matrix.zeros(1, 2, np.float32).dtype == np.float32
    assert Matrix([1, 2]).shape == (2, 1)
    single = Matrix([1, 2], "float32")
    assert {result.dtype.char for result in (single * np.float64(2), np.float64(2) - single, single**2)} == {"f"}


def test_it_copies_unless_told_not_to(m):
    source = CELLS.copy()
    for part in (
        Matrix(source),
        m[:],
        m[1:3, :2],
        m.get_row(0),
        m.get_column(1),
        m.T,
        m.copy(),
        *m.split_rows_by_ratio(0.5),
    ):
        part[0, 0] = -1
    assert m == CELLS
    np.testing.assert_array_equal(source, CELLS)
    shared = Matrix(source, copy=False)
    assert np.shares_memory(np.asarray(shared), source)
    assert not np.shares_memory(np.array(shared), source)


def test_selection_keeps_both_dimensions(m):
    assert (m[1, 2], m[-1, np.int64(0)], m.get_length(0), m.get_length(1), len(m)) == (6, 10, 4, 3, 4)
    assert m[1] == m.get_row(1) == list(m)[1] == [[4, 5, 6]]
    assert m[:, -1] == m.get_column(2) == CELLS[:, 2:]
    assert m.get_rows([3, 0]) == CELLS[[3, 0]]
    assert m[CELLS[:, 0] > 5] == m.get_rows(range(2, 4)) == CELLS[2:]
    assert m.get_columns(slice(None, None, -2)) == m[:, [2, 0]] == CELLS[:, ::-2]
    assert m[0, [0, 1]] == [[1, 2]]
    assert m[[]].shape == (0, 3)
    assert m.transpose() == CELLS.T


def test_assignment(m):
    m.set_row(0, [7, 8, 9])
    m.set_row(1, m.get_row(3))
    m[2:, 0] = [0, -1]
    m[3, 1:] = 5
    assert m == [[7, 8, 9], [10, 11, 12], [0, 8, 9], [-1, 5, 5]]


@pytest.mark.parametrize(
    ("function", "method"),
    [
        (operator.add, "add"),
        (operator.sub, "subtract"),
        (operator.mul, "multiply"),
        (operator.mul, "multiply_elementwise"),
        (operator.truediv, "divide"),
        (operator.pow, "power"),
    ],
)
def test_arithmetic_takes_numbers_or_equal_shapes(m, function, method):
    other = CELLS[::-1].copy()
    assert function(m, 2) == getattr(m, method)(2.0) == function(CELLS, 2)
    assert function(m, Matrix(other)) == getattr(m, method)(other) == function(CELLS, other)
    assert function(other, m) == function(other, CELLS)
    assert function(2, m) == function(2, CELLS)
    for smaller in m.get_row(0), CELLS[:1]:
        for pair in (m, smaller), (smaller, m):
            with pytest.raises(InputError, match=r"(?=.*\(4, 3\))(?=.*\(1, 3\))"):
                function(*pair)


def test_other_operators(m):
    assert m.add_row([1, 0, -1]) == m.add_row(Matrix([[1, 0, -1]])) == CELLS + np.array([1, 0, -1])
    assert abs(-m) == m != -m
    assert CELLS.T @ m == CELLS.T @ CELLS
    assert np.ones(4) @ m == m.sum_by_columns()


def test_summaries(m):
    assert (m.sum(), m.mean(), m.min(), m.max()) == (78, 6.5, 1, 12)
    assert m.std_dev() == pytest.approx(CELLS.std(), rel=1e-15)
    assert m.sum_by_columns() == [[22, 26, 30]]
    assert m.mean_by_column() == [[5.5, 6.5, 7.5]]
    assert Matrix.zeros(0, 2).sum() == 0
    assert Matrix([1, np.inf]).mean() == np.inf
    assert np.isnan(Matrix([1, np.nan]).std_dev())


@pytest.mark.parametrize("order", "CF")
def test_small_float32_sums_run_in_index_order(rng, order):
    cells = rng.random((300, 30), np.float32)
    m, total = Matrix(cells.copy(order)), sum(cells.flat)
    assert (m.sum(), m.mean()) == (total, total / np.float32(cells.size))
    assert m.sum_by_columns() == sum(cells)[None]
    assert m.mean_by_column() == sum(cells)[None] / np.float32(300)


@pytest.mark.parametrize("order", "CF")
def test_the_shuffle_is_that_of_dotnet(reference_data, order):
    for case in json.loads((reference_data / "dotnet-random.json").read_text()):
        rows = Matrix(np.array([np.arange(506)] * 2).T.copy(order))
        rows.permute_in_place(case["seed"])
        assert [case["row_order_of_506"]] * 2 == rows.T


@pytest.mark.parametrize("rows", [0, 1, 2, 1000])
@pytest.mark.parametrize("seed", [0, -5, 2**31 - 1, 161803399])
def test_a_shuffle_keeps_every_row(rows, seed):
    m = Matrix(np.arange(rows))
    m.permute_in_place(seed)
    assert sorted(np.ravel(m)) == list(range(rows))


@pytest.mark.parametrize(
    ("rows", "ratio", "first"),
    [
        (506, 0.7, 354),
        (90, 0.7, 63),
        (90, np.float32(0.7), 63),
        (90, 1 / 3, 30),
        (100, 1 - 0.9, 10),
        (5, 0, 0),
        (5, 1, 5),
    ],
)
def test_a_split_rounds_down_as_a_person_would(rows, ratio, first):
    head, tail = Matrix(np.arange(rows)).split_rows_by_ratio(ratio)
    assert (np.ravel(head).tolist(), np.ravel(tail).tolist()) == (list(range(first)), list(range(first, rows)))


def test_python_and_numpy_protocols(m):
    assert pickle.loads(pickle.dumps(m)) == m
    assert repr(m[:2]) == "Matrix 2 x 3, float64\n[[1., 2., 3.],\n [4., 5., 6.]]"
    assert len(repr(Matrix.zeros(10_000, 500))) < 400
    assert (np.mean(m), np.sum(m, axis=0).tolist(), np.vstack([m, m]).shape) == (6.5, [22, 26, 30], (8, 3))


def test_a_model_predicts_a_matrix_with_a_column_for_each_target():
    x = Matrix([0, 1, 2])
    np.testing.assert_allclose(fit(x, 2 * x + 1).predict(x), [[1], [3], [5]])
    predicted = fit(x, np.hstack([x, -x])).predict(Matrix([4], "float32"))
    assert isinstance(predicted, Matrix)
    np.testing.assert_allclose(predicted, [[4, -4]])


def test_load_csv(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text('"a","b"\n1.5,"0"\n2,"1"\n')
    loaded = Matrix.load_csv(path, dtype="float32")
    loaded[0, 0] *= 2
    assert (loaded, loaded.dtype) == ([[3, 0], [2, 1]], np.float32)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda m: m[4, 0], IndexError, r"shape \(4, 3\)"),
        (lambda m: m.get_column(3), IndexError, "no column 3"),
        (lambda m: m.get_rows(range(9)), IndexError, "out of bounds"),
        (lambda m: m[[0, 1], [0, 1]], IndexError, "two lists"),
        (lambda m: m[0.5], IndexError, "whole number"),
        (lambda m: m[0, 0, 0], IndexError, "2 dimensions"),
        (lambda m: m.get_length(2), IndexError, "0 for rows"),
        (lambda m: m.set_row(0, [1, 2]), ValueError, r"\(2,\) to a selection of shape \(1, 3\)"),
        (lambda m: m.add_row([1]), ValueError, r"\(1, 3\), not \(1,\)"),
        (lambda m: m + "1", TypeError, "operand"),
        (lambda m: m * 1j, TypeError, "complex"),
        (lambda m: m[:0].mean(), ValueError, "has no mean"),
        (lambda m: m.permute_in_place(2**31), ValueError, "32-bit"),
        (lambda m: m.split_rows_by_ratio(70), ValueError, "from 0 to 1"),
        (lambda m: Matrix([[1], [2, 3]]), ValueError, "same length"),
        (lambda m: Matrix(np.ones((1, 1, 1))), ValueError, "1 or 2 dimensions"),
        (lambda m: Matrix([1], "int32"), InputTypeError, "float32 or float64"),
        (lambda m: Matrix(np.ones(2, int), copy=False), ValueError, "copy=False"),
        (lambda m: Matrix(np.broadcast_to(1.0, 3), copy=False).standardize(), ValueError, "read-only"),
        (lambda m: Matrix.zeros(-1, 2), ValueError, "whole numbers"),
    ],
)
def test_mistakes_are_explained(m, call, kind, message):
    with pytest.raises(kind, match=message) as caught:
        call(m)
    assert isinstance(caught.value, LinregError)
    assert m == CELLS


def test_masks_select_rows():
    m = Matrix([[1, 0], [2, 5], [3, 0]])
    assert m[m[:, 1] == 0] == [[1, 0], [3, 0]]
    assert m[(m[:, 0] > 1) & (m[:, 1] != 5), ...] == [[3, 0]]
    assert [np.sum(mask) for mask in (m < 2, m <= 2, m >= 2)] == [3, 4, 3]
    for key in True, m == 0:
        with pytest.raises(IndexError):
            m[key] = 9


def test_an_assignment_is_never_lost():
    m, weights = Matrix([[1, 2], [3, 4]]), np.ones((2, 2))
    with pytest.raises(InputError, match=r"m\[i, j\]"):
        m[0][0] = 9
    alias = weights
    weights -= m
    assert alias.tolist() == [[0, -1], [-2, -3]]
    with pytest.raises(InputTypeError, match="is None"):
        m + m.standardize()


def test_one_cell_is_a_number():
    errors = Matrix([3, 4])
    assert (float(errors.T @ errors), bool(Matrix([0])), errors.size, errors.to_numpy().shape) == (25, False, 2, (2, 1))
    with pytest.raises(InputTypeError, match="1 x 1"):
        bool(errors)
    with pytest.raises(InputError, match=r"Matrix\.zeros"):
        Matrix(3, 4)

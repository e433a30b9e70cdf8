"""`fit_cv`, checked against refits of each fold."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from linreg import InputError, LinregError, fit, fit_cv, load
from linreg.solvers.folds import random_folds
from linreg.sources.block import Block, Category, Schema
from linreg.sources.open import open_rows

pytestmark = pytest.mark.filterwarnings("ignore::linreg.LinregWarning")
SHAPES = [(90, 6), (24, 40), (24, 150)]


class Chunks:
    """A source in pieces, whose functions and summaries travel as they would to a worker."""

    rereadable = True

    def __init__(self, block, size, rereadable=True):
        self.schema, self.rereadable, self.passes = block.schema, rereadable, 0
        self.pieces = [block.select(slice(first, first + size)) for first in range(0, block.count, size)]
        self.pieces.insert(0, block.select(slice(0, 0)))

    def numbered(self):
        return self

    def blocks(self):
        self.passes += 1
        return iter(self.pieces)

    def reduce(self, summarise, merge):
        summarise, merge = pickle.loads(pickle.dumps((summarise, merge)))
        return reduce(merge, (pickle.loads(pickle.dumps(summarise(block))) for block in self.blocks()))


def data(rng, n, p):
    X = rng.normal(size=(n, p)) * rng.uniform(0.2, 5, p) + rng.normal(size=p)
    return X, X[:, :3] @ [1, -1, 0.5] + rng.normal(size=n)


def fold_of_each(rows, folds=5, seed=0):
    return random_folds(folds, seed).assign(np.arange(rows))


def refitted_curve(X, y, weights, path, held_out, **options):
    """`held_out` has each fold's copies of each row."""
    total, errors = sum(held_out), []
    for penalty in path.penalties:
        options |= {"l1": 2 * penalty * path.l1_ratio, "l2": penalty * (1 - path.l1_ratio)}
        models = [fit(X, y, weights=weights, frequencies=total - held, **options) for held in held_out]
        scores = [m.mse(X, y, weights=weights, frequencies=held) for m, held in zip(models, held_out, strict=True)]
        errors.append([np.mean(score) for score in scores])
    shares = np.array([weights @ held for held in held_out]) / (weights @ total)
    mean = np.array(errors) @ shares
    return mean, np.sqrt((np.array(errors) - mean[:, None]) ** 2 @ shares / (len(shares) - 1))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [1, 0.3, 0])
@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"intercept": False}])
def test_curve_and_path_are_those_of_refits(rng, shape, l1_ratio, options):
    X, y = data(rng, *shape)
    X[:, 4] = np.arange(len(X)) == 7  # constant without one fold
    y, weights = np.column_stack([y, rng.normal(size=len(y))]), rng.uniform(0.5, 3, len(y))
    model = fit_cv(X, y, l1_ratio=l1_ratio, penalties=[0.01, 1, 0.1], folds=4, seed=3, weights=weights, **options)
    path, folds = model.path, fold_of_each(len(X), 4, 3)
    mean, stderr = refitted_curve(X, y, weights, path, [1 * (folds == fold) for fold in range(4)], **options)
    np.testing.assert_allclose([path.cv_mse, path.cv_stderr], [mean, stderr], rtol=1e-8)
    assert (list(path.penalties), path.chosen) == ([1, 0.1, 0.01], mean.argmin())
    for penalty, coef, intercept in zip(path.penalties, path.coef, path.intercept, strict=True):
        refit = fit(X, y, l1=2 * penalty * l1_ratio, l2=penalty * (1 - l1_ratio), weights=weights, **options)
        np.testing.assert_allclose(np.c_[coef, intercept], np.c_[refit.coef, refit.intercept], atol=1e-9)


def test_more_moments_than_the_memory_holds_are_refused(rng):
    with pytest.raises(InputError, match="use fewer folds"):
        fit_cv(*data(rng, 900, 600), folds=900)


def test_dozens_of_folds(rng):
    X, y = data(rng, 80, 3)
    path, folds = fit_cv(X, y, folds=35, penalties=[0.1]).path, fold_of_each(80, 35)
    wanted = refitted_curve(X, y, np.ones(80), path, [1 * (folds == fold) for fold in range(35)])
    np.testing.assert_allclose([path.cv_mse, path.cv_stderr], wanted)


def test_overlapping_calls_leave_the_threads_of_blas_as_they_were(rng):
    X, y = data(rng, 30, 200)
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: fit_cv(X, y, threads=2, penalties=10), range(8)))
    assert threadpool_info() == before
    np.testing.assert_allclose([model.coef for model in models[1:]], [models[0].coef] * 7, atol=1e-12)


@pytest.mark.parametrize("shape", [*SHAPES, (30_000, 40)])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5}, {"l1_ratio": 0}, {"l1_ratio": 0, "folds": "loo"}])
def test_fit_with_the_shown_penalty_gives_the_same_model(rng, shape, options):
    X, y = data(rng, *shape)
    X[:, 1], X[:, 5] = X[:, 0] + 1e-6 * X[:, 1], 1 - 3 * X[:, 2]
    model = fit_cv(X, y, **options)
    refit = fit(X, y, l1=model.penalty.l1, l2=model.penalty.l2)
    np.testing.assert_allclose(model.coef, refit.coef, rtol=0, atol=1e-10 * np.abs(refit.coef).max())
    assert (model.rows, model.r2) == (refit.rows, pytest.approx(refit.r2))
    np.testing.assert_array_equal(model.path.coef[model.path.chosen], model.coef)


@pytest.mark.parametrize("shape", SHAPES)
def test_copies_of_a_row_are_dealt_to_the_folds(rng, shape):
    X, y = data(rng, *shape)
    counts = rng.integers(0, 9, len(y))
    model = fit_cv(X, y, frequencies=counts, penalties=[0.3, 0.03])
    held_out = np.zeros((5, len(y)))
    for row, first in enumerate(fold_of_each(len(y))):
        np.add.at(held_out[:, row], (first + np.arange(counts[row])) % 5, 1)
    np.testing.assert_allclose(model.path.cv_mse, refitted_curve(X, y, np.ones(len(y)), model.path, held_out)[0])
    assert (model.rows, model.omitted.weightless) == (counts.sum(), (counts == 0).sum())


@pytest.mark.parametrize("shape", [(25, 4), (12, 20), (12, 140)])
@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"intercept": False}])
def test_leave_one_out_is_that_of_refits(rng, shape, options):
    X, y = data(rng, *shape)
    X[:, 3] = np.arange(len(X)) == 2  # a leverage of 1
    y, weights, counts = np.c_[y, y**2], rng.uniform(0.5, 3, len(y)), np.resize([1, 3, 1, 1, 0], len(y))
    search = {"l1_ratio": 0, "folds": "loo", "penalties": [1, 1e-3, 1e-15]}
    path = fit_cv(X, y, weights=weights, frequencies=counts, **search, **options).path
    total, intercept = weights * counts, options.get("intercept", True)
    if options.get("standardize", True):
        X = X / np.sqrt(np.average((X - intercept * np.average(X, 0, total)) ** 2, 0, total))
    for penalty, mse, stderr in zip(path.penalties, path.cv_mse, path.cv_stderr, strict=True):
        errors = np.zeros(len(y))
        for i in np.flatnonzero(counts):
            rest = {"weights": weights, "frequencies": counts - (np.arange(len(y)) == i), "intercept": intercept}
            model = fit(X, y, l2=penalty * total.sum() / (total.sum() - weights[i]), standardize=False, **rest)
            errors[i] = model.mse(X[[i]], y[[i]]).mean()
        assert mse == pytest.approx(np.average(errors, weights=total), rel=1e-7)
        assert stderr**2 == pytest.approx(np.average((errors - mse) ** 2, weights=total) / (counts.sum() - 1), rel=1e-6)


def test_leave_one_out_with_a_tiny_penalty():
    X, y = np.c_[1:9, [0, 1, 1, 0, 1, 0, 1, 0]], [2, 1, 4, 3, 7, 5, 9, 8]
    model = fit_cv(X, y, l1_ratio=0, folds="loo", penalties=[1e-15 / 8], standardize=False)
    assert model.path.cv_mse == pytest.approx([3.603983], abs=1e-6)
    assert model.coef == pytest.approx([1.090361, 1.295181], abs=1e-6)


def test_ridge_path_keeps_its_digits_on_mixed_units(rng):
    X, y = data(rng, 200, 40)
    X *= 10 ** rng.uniform(-6, 6, 40)
    path = fit_cv(X, y, l1_ratio=0, standardize=False, penalties=12).path
    for penalty, coef in zip(path.penalties, path.coef, strict=True):
        np.testing.assert_allclose((coef - fit(X, y, l2=penalty, standardize=False).coef) * X.std(0), 0, atol=1e-7)


def with_towns(X, y, towns, **fields):
    names, (levels, codes) = tuple(f"x{j}" for j in range(X.shape[1])), np.unique(towns, return_inverse=True)
    schema = Schema((*names, "town"), ("y",), (2.0**-52,) * len(names), ("town",), named=True)
    return Block(schema, len(y), [X], [y], (Category(codes.astype(np.int32), (*levels.tolist(), "unused")),), **fields)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0}, {"l1_ratio": 0, "folds": "loo"}])
def test_categories_dropped_rows_and_chunks_change_nothing(rng, shape, options):
    X, y = data(rng, *shape)
    towns = np.append(rng.choice(["b", "c", "d"], len(y) - 2), ["a", "e"])  # the baseline has one row
    y[5], weights, options = np.nan, np.resize([1, 2, 0, 1, 1, 1, 3], len(y)), options | {"penalties": 8}
    weights[-2:] = 1
    wanted = fit_cv(np.c_[X, towns[:, None] == list("bcde")], y, weights=weights, missing="drop", **options)
    block = with_towns(X, y, towns, weights=weights, drop_missing=True)
    for source in block, Chunks(block, 7), Chunks(block, 1000):
        model = fit_cv(source, **options)
        np.testing.assert_allclose(model.path.cv_mse, wanted.path.cv_mse, rtol=1e-7)
        np.testing.assert_allclose(model.coef, wanted.coef, atol=1e-9)
        assert model.omitted == wanted.omitted
    with pytest.raises(InputError, match="row 5, column 'y'"):
        fit_cv(Chunks(replace(block, drop_missing=False), 4), **options)


def test_k_folds_take_one_pass_and_leave_one_out_says_it_needs_two(rng):
    source = Chunks(open_rows(*data(rng, 100, 4)), 30, rereadable=False)
    with pytest.raises(InputError, match="only once"):
        fit_cv(source, l1_ratio=0, folds="loo")
    assert source.passes == 0
    fit_cv(source)
    assert source.passes == 1


def test_threads_change_no_bit(rng):
    X, y = data(rng, 150_000, 20)
    one, two = fit_cv(X, y, threads=1), fit_cv(X, y, threads=2)
    np.testing.assert_array_equal(one.coef, two.coef)
    np.testing.assert_allclose(one.path.cv_mse, two.path.cv_mse, rtol=1e-13)  # these go through BLAS


def test_folds_are_filled_and_ignore_periods():
    folds = fold_of_each(10_000)
    assert folds[:5].tolist() == [0, 1, 2, 3, 4]
    assert np.abs(np.bincount(folds) - 2000).max() < 150
    for period in 5, 10, 25:
        assert np.bincount(folds[::period]).min() > 0.7 * 2000 / period
    assert 0.15 < (folds == fold_of_each(10_000, seed=1)).mean() < 0.25


def test_sorting_by_the_target_leaves_the_standard_error_of_the_curve(rng):
    X, y = rng.normal(size=(1000, 2)), np.sort(rng.normal(size=1000))
    errors = [fit_cv(X, y, penalties=[1], seed=seed).path.cv_stderr[0] for seed in range(30)]
    assert np.mean(np.square(errors)) == pytest.approx(np.var(y**2) / 1000, rel=0.35)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("folds", [4, "loo"])
@pytest.mark.parametrize("rows", [60, 1200])
def test_the_curve_is_right_on_nearly_dependent_columns(rng, rows, folds, standardize):
    start, duration = 1.7e9 + rng.uniform(0, 3e8, rows), rng.uniform(0, 5, rows)
    X, y = np.column_stack([start, start + duration]), duration + rng.normal(size=rows) / 10
    model = fit_cv(X, y, l1_ratio=0, folds=folds, penalties=[0, 1], standardize=standardize)
    if folds == "loo":
        checks = fit(np.column_stack([start, X[:, 1] - start]), y).diagnostics(
            np.column_stack([start, X[:, 1] - start]), y
        )
        wanted = np.mean((checks.residuals / (1 - checks.leverage)) ** 2)
    else:
        held = [1 * (fold_of_each(rows, 4) == fold) for fold in range(4)]
        wanted = refitted_curve(X, y, np.ones(rows), model.path, held, standardize=standardize)[0][-1]
    assert model.path.cv_mse[-1] == pytest.approx(wanted, rel=1e-4)
    assert model.r2 > 0.99
    assert "Cross-validation" in str(model)


def test_the_default_path_goes_on_past_one_strong_term(rng):
    X = rng.normal(size=(500, 5))
    y = X @ [1e5, 1, 1, 0, 0] + rng.normal(size=500) / 10
    np.testing.assert_allclose(fit_cv(X, y).coef, [1e5, 1, 1, 0, 0], atol=0.03)
    assert "still falling" not in str(fit_cv(X, y))
    assert "still falling" in str(fit_cv(X, y, penalties=[100, 10]))


def test_rows_sorted_by_the_target_score_as_shuffled_ones(rng):
    X, y = data(rng, 1000, 5)
    order = np.argsort(y)
    assert fit_cv(X[order], y[order]).path.cv_mse.min() == pytest.approx(fit_cv(X, y).path.cv_mse.min(), rel=0.03)


def test_one_standard_error_rule(rng):
    X, y = data(rng, 100, 20)
    best, path = fit_cv(X, y).path.chosen, fit_cv(X, y, rule="1se").path
    assert path.chosen < best
    assert path.cv_mse[path.chosen] <= path.cv_mse[best] + path.cv_stderr[best] < path.cv_mse[: path.chosen].min()


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.01, 0])
@pytest.mark.parametrize("unit", [1e-170, 1, 1e7, 1e170])
def test_default_path_runs_from_nothing_to_least_squares(rng, l1_ratio, unit):
    X, y = data(rng, 300, 5)
    model, exact = fit_cv(X, y * unit, l1_ratio=l1_ratio), fit(X, y).coef
    np.testing.assert_allclose(model.path.coef[0] / unit, 0, atol=1e-12 if l1_ratio else 1e-3)
    np.testing.assert_allclose(model.path.coef[-1] / unit, exact, atol=2e-3)
    assert model.r2 > 0.95 * fit(X, y).r2


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0}, {"l1_ratio": 0, "folds": "loo"}])
def test_constant_data_gives_the_mean(rng, shape, options):
    X, y = data(rng, *shape)
    for model in fit_cv(X, np.full(len(y), y.mean()), **options), fit_cv(np.ones(shape), y, **options):
        assert (model.coef.any(), model.intercept) == (False, pytest.approx(y.mean()))
        assert np.isfinite(model.path.cv_mse).all()


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0}, {"l1_ratio": 0, "folds": "loo"}])
def test_a_penalty_of_zero_is_least_squares(rng, options):
    X, y = data(rng, 50, 3)
    model = fit_cv(X, y, penalties=[0, 1000], **options)
    assert model.penalty is None
    np.testing.assert_allclose(model.stderr, fit(X, y).stderr)


def test_model_shows_and_saves_its_path(rng, tmp_path):
    model = fit_cv(*data(rng, 60, 4), l1_ratio=0.25, penalties=[0.5])
    assert "l1 = 0.25, l2 = 0.375" in str(model)
    model.save(tmp_path / "model.json")
    for name, value in vars(load(tmp_path / "model.json").path).items():
        np.testing.assert_array_equal(value, getattr(model.path, name))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1_ratio": 2}, "from 0 to 1"),
        ({"l1_ratio": np.nan}, "from 0 to 1"),
        ({"folds": 1}, "from 2"),
        ({"folds": 2.5}, "from 2"),
        ({"folds": "all"}, "from 2"),
        ({"folds": 21}, "21 folds need at least as many rows, but there are 20"),
        ({"folds": 10**12}, "from 2 to 10,000"),
        ({"folds": "loo"}, "l1_ratio=0"),
        ({"rule": "max"}, "1se"),
        ({"seed": -1}, "seed"),
        ({"penalties": 0}, "from 1 to"),
        ({"penalties": 0.5}, "a count, or a list"),
        ({"penalties": []}, "a count, or a list"),
        ({"penalties": [1, -1]}, "0 or more"),
        ({"penalties": [np.inf]}, "finite"),
        ({"penalties": ["a"]}, "real numbers"),
        ({"weights": np.zeros(20)}, "no rows"),
        ({"weights": fold_of_each(20, 2), "folds": 2}, "one fold"),
    ],
)
def test_bad_arguments_are_named(rng, options, message):
    with pytest.raises(LinregError, match=message):
        fit_cv(*data(rng, 20, 3), **options)

"""scikit-learn's linear regressors, for dense data, on linreg's solvers. Changing the import is the migration.

The penalties are on scikit-learn's scale, and on the columns as given. There is no tolerance, solver or
iteration limit to choose: each fit is the exact optimum, or raises.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from linreg.api.fit_cv import as_penalties, check_l1_ratio
from linreg.errors import InputError, import_extra
from linreg.results.linear_map import LinearMap
from linreg.results.records import Penalty
from linreg.solvers.cross_validation import as_l1_l2, leave_one_out_curve
from linreg.solvers.folds import Pair, run_folds, split_as_given
from linreg.solvers.problem import Problem
from linreg.solvers.routes import problem_of
from linreg.sources.arrays import as_numbers, open_arrays
from linreg.sources.block import Array, Block, Floats
from linreg.sources.terms import Terms

import_extra("sklearn", "scikit-learn", "linreg.sklearn")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.model_selection import check_cv  # noqa: E402
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data  # noqa: E402

__all__ = ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV", "LinearRegression", "Ridge", "RidgeCV"]

# scikit-learn's pass in search of NaN takes as long as a fit, which finds them anyway.
_UNCHECKED = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X. A row's weight counts as that many copies of it."""
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise InputError(f"fit_intercept must be True or False; got {self.fit_intercept!r}")
        X, y = validate_data(self, X, y, y_numeric=True, multi_output=isinstance(self, MultiOutputMixin), **_UNCHECKED)
        weights = np.full(len(X), sample_weight) if isinstance(sample_weight, Real) else sample_weight
        with _in_scikit_learns_words(X=X, sample_weight=weights):
            coef, intercept = self._solve(open_arrays(X, y, weights, None, None, False, None))
        coef, intercept = coef.astype(X.dtype), intercept.astype(X.dtype)
        self.coef_ = coef[0] if len(coef) == 1 and (y.ndim == 1 or not isinstance(self, LinearRegression)) else coef
        self.intercept_ = 0.0 if not self.fit_intercept else intercept[0] if y.ndim == 1 else intercept
        return self

    def predict(self, X: Any) -> Array:
        """A prediction for each row of X."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, **_UNCHECKED)
        block, matrix = open_arrays(X, None, None, None, None, False, None), np.atleast_2d(self.coef_).T.astype(float)
        predictor = LinearMap(Terms(block.schema, (), True), matrix, np.zeros(matrix.shape[1]) + self.intercept_)
        predictions = predictor.apply(None, block).reshape(len(X), *np.shape(self.coef_)[:-1])
        if not np.isfinite(predictions).all():
            assert_all_finite(X, input_name="X")
        return predictions.astype(np.result_type(X, self.coef_), copy=False)

    def _solve(self, block: Block) -> tuple[Floats, Floats]:
        """Set the other fitted attributes, and return the coefficients and the intercept of each target."""
        raise NotImplementedError

    def _problem(self, block: Block) -> Problem:
        return problem_of(block, bool(self.fit_intercept), False, None)


class LinearRegression(MultiOutputMixin, _Regressor):  # type: ignore[misc]
    """Least squares. Of the solutions that dependent columns allow, it gives that of least norm."""

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def _solve(self, block: Block) -> tuple[Floats, Floats]:
        fits, singular = self._problem(block).shortest()
        self.rank_, self.singular_ = len(singular), np.zeros(min(block.features[0].shape))
        self.singular_[: self.rank_] = singular
        return fits.coef[0], fits.intercept[0]


class Ridge(MultiOutputMixin, _Regressor):  # type: ignore[misc]
    """Minimises ‖y − Xw‖² + alpha·‖w‖². `alpha` may hold a value for each target."""

    def __init__(self, alpha: Any = 1.0, *, fit_intercept: bool = True) -> None:
        self.alpha, self.fit_intercept = alpha, fit_intercept

    def _solve(self, block: Block) -> tuple[Floats, Floats]:
        alphas, targets = _as_alphas(self.alpha, "alpha"), len(block.schema.targets)
        if len(alphas) not in (1, targets):
            raise InputError(f"alpha needs one value, or one for each of the {targets} targets; got {len(alphas)}")
        problem = self._problem(block)
        coef, intercept = np.empty((targets, problem.width)), np.empty(targets)
        for alpha in np.unique(alphas):
            its = np.broadcast_to(alphas == alpha, targets)
            coef[its], intercept[its] = (values[its] for values in _parameters(problem, 0, alpha / problem.weight))
        self.n_iter_, self.solver_ = None, "cholesky"
        return coef, intercept


class RidgeCV(MultiOutputMixin, _Regressor):  # type: ignore[misc]
    """Ridge with the best of `alphas`: by the leave-one-out error or, given `cv`, by the mean R² of its splits."""

    def __init__(self, alphas: Any = (0.1, 1.0, 10.0), *, fit_intercept: bool = True, cv: Any = None) -> None:
        self.alphas, self.fit_intercept, self.cv = alphas, fit_intercept, cv

    def _solve(self, block: Block) -> tuple[Floats, Floats]:
        alphas = _as_alphas(self.alphas, "alphas")
        if self.cv is None:
            whole = self._problem(block)
            scores = -leave_one_out_curve(whole, alphas / whole.weight, 1.0)[0] * whole.weight / block.count
        else:
            splits = _splits(self.cv, block)
            if all(len(rows) == 1 for _, rows in splits):
                raise InputError("R² is undefined on single held-out rows; for leave-one-out, pass cv=None")
            whole, pairs = split_as_given(block, splits, bool(self.fit_intercept))
            tasks = [partial(_r2, alphas, block, pair, rows) for pair, (_, rows) in zip(pairs, splits, strict=True)]
            scores = np.mean(run_folds(tasks, whole, None), axis=0)
        self.alpha_, self.best_score_ = float(alphas[scores.argmax()]), float(scores.max())
        return _parameters(whole, 0, self.alpha_ / whole.weight)


class _Sparse(_Regressor):
    dual_gap_: Any
    n_iter_: Any

    def _solve_at(self, problem: Problem, alpha: float, l1_ratio: float) -> tuple[Floats, Floats]:
        l1, l2 = map(float, as_l1_l2(np.array(alpha), l1_ratio))
        coef, intercept = _parameters(problem, l1, l2)
        gaps, passes = problem.duality_gaps(coef, Penalty(l1, l2, False)) / 2, max(problem.passes, 1)
        self.dual_gap_, self.n_iter_ = (gaps[0], passes) if len(coef) == 1 else (gaps, [passes] * len(coef))
        return coef, intercept


class ElasticNet(MultiOutputMixin, _Sparse):  # type: ignore[misc]
    """Minimises ‖y − Xw‖²/(2n) + alpha·l1_ratio·‖w‖₁ + alpha·(1 − l1_ratio)·‖w‖²/2."""

    def __init__(self, alpha: float = 1.0, *, l1_ratio: float = 0.5, fit_intercept: bool = True) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix."""
        from scipy.sparse import csr_matrix

        return csr_matrix(np.atleast_2d(self.coef_))

    def _solve(self, block: Block) -> tuple[Floats, Floats]:
        check_l1_ratio(self.l1_ratio)
        alphas = _as_alphas(self.alpha, "alpha")
        if len(alphas) > 1:
            raise InputError(f"alpha must be one number; got {self.alpha!r:.80}")
        return self._solve_at(self._problem(block), alphas[0], self.l1_ratio)


class Lasso(ElasticNet):
    """Minimises ‖y − Xw‖²/(2n) + alpha·‖w‖₁."""

    def __init__(self, alpha: float = 1.0, *, fit_intercept: bool = True) -> None:
        super().__init__(alpha, l1_ratio=1.0, fit_intercept=fit_intercept)


class ElasticNetCV(_Sparse):
    """The elastic net with the `alpha`, and the `l1_ratio` if that is a list, of least mean error over the splits.

    `alphas` is a list, or a count to spread from the least alpha that leaves nothing down to `eps` times that.
    """

    def __init__(
        self, *, l1_ratio: Any = 0.5, eps: float = 1e-3, alphas: Any = 100, fit_intercept: bool = True, cv: Any = None
    ) -> None:
        self.l1_ratio, self.eps, self.alphas, self.fit_intercept, self.cv = l1_ratio, eps, alphas, fit_intercept, cv

    def _solve(self, block: Block) -> tuple[Floats, Floats]:
        ratios, wanted = np.ravel(self.l1_ratio).tolist(), as_penalties(self.alphas, "alphas")
        for ratio in ratios or [None]:
            check_l1_ratio(ratio)
        whole, pairs = split_as_given(block, _splits(self.cv, block), bool(self.fit_intercept))
        grids = np.array([self._grid(whole, ratio, wanted) if isinstance(wanted, int) else wanted for ratio in ratios])
        by_split = run_folds([partial(_mse, grids, ratios, pair) for pair in pairs], whole, None)
        errors = np.array(by_split).transpose(1, 2, 0)
        best = np.unravel_index(errors.mean(axis=2).argmin(), grids.shape)
        self.mse_path_, self.alphas_ = errors.squeeze(), grids if isinstance(wanted, int) and ratios[1:] else grids[0]
        self.alpha_ = float(grids[best])
        if not isinstance(self, LassoCV):
            self.l1_ratio_ = ratios[best[0]]
        return self._solve_at(whole, self.alpha_, ratios[best[0]])

    def _grid(self, whole: Problem, l1_ratio: float, count: int) -> Floats:
        if not l1_ratio:
            raise InputError("with l1_ratio=0 no alpha is large enough to start from; pass a list as alphas")
        if not (isinstance(self.eps, Real) and 0 < self.eps <= 1):
            raise InputError(f"eps must be over 0 and at most 1; got {self.eps!r}")
        top = whole.vanishing_l1() / 2 / l1_ratio
        return np.geomspace(top, top * self.eps, count) if top else np.full(count, np.finfo(float).resolution)


class LassoCV(ElasticNetCV):
    """The lasso with the `alpha` of least mean error over the splits. See `ElasticNetCV`."""

    def __init__(self, *, eps: float = 1e-3, alphas: Any = 100, fit_intercept: bool = True, cv: Any = None) -> None:
        super().__init__(l1_ratio=1.0, eps=eps, alphas=alphas, fit_intercept=fit_intercept, cv=cv)


@contextmanager
def _in_scikit_learns_words(**inputs: Any) -> Iterator[None]:
    """linreg's own message about a NaN suggests an argument that the estimators do not have."""
    try:
        yield
    except InputError:
        try:
            for name, values in inputs.items():
                assert_all_finite(np.asarray(0 if values is None else values), input_name=name)
        except ValueError as error:
            raise InputError(str(error)) from None
        raise


def _as_alphas(value: Any, name: str) -> Floats:
    alphas = as_numbers(np.ravel(value), name).astype(np.float64)
    if not (len(alphas) and ((alphas >= 0) & (alphas < np.inf)).all()):
        raise InputError(f"{name} must be finite and 0 or more; got {value!r:.80}")
    return alphas


def _parameters(problem: Problem, l1: float, l2: float) -> tuple[Floats, Floats]:
    if not (l1 or l2):
        fits = problem.shortest()[0]
        return fits.coef[0], fits.intercept[0]
    model = problem.model(Penalty(l1, l2, False))
    return np.atleast_2d(model.coef), np.atleast_1d(model.intercept)


def _splits(cv: Any, block: Block) -> list[tuple[Array, Array]]:
    """The row numbers of each split that holds out any weight."""
    rows = np.arange(block.count)
    splits = [(rows[a], rows[b]) for a, b in check_cv(cv).split(block.features[0], block.targets[0])]
    splits = [(a, b) for a, b in splits if len(b) and (block.weights is None or block.weights[b].any())]
    if not splits:
        raise InputError("cv gave no split with held-out rows of a weight above zero")
    return splits


def _mse(grids: Floats, ratios: list[float], pair: Pair) -> list[Floats]:
    """The held-out errors of the elastic net, by l1_ratio and alpha."""
    training, held = pair()
    return [held.errors(training.path(*l1_l2), 1.0)[:, 0] for l1_l2 in map(as_l1_l2, grids, ratios)]


def _r2(alphas: Floats, block: Block, pair: Pair, rows: Array) -> Floats:
    """The held-out R² of ridge regression by alpha: the mean over the targets, of which a constant one scores 0."""
    training, held = pair()
    errors = held.errors(training.path(0 * alphas, alphas / training.weight), 1.0)
    y = block.targets[0][rows].reshape(len(rows), -1).astype(np.float64)
    weights = None if block.weights is None else block.weights[rows]
    variances = np.average((y - np.average(y, 0, weights)) ** 2, 0, weights)
    scores: Floats = np.mean((variances > 0) - errors / np.where(variances > 0, variances, np.inf), axis=1)
    return scores

"""The estimators, beside scikit-learn's own at a tight tolerance."""

import numpy as np
import pandas as pd
import pytest
from exact import exact_fit
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import linreg.sklearn as ours
from linreg import LinregError
from linreg.results.records import Penalty
from linreg.solvers.routes import problem_of
from linreg.sources.open import open_rows

TIGHT = {"tol": 1e-13, "max_iter": 1_000_000}
CASES = [
    ("LinearRegression", {}),
    ("Ridge", {"alpha": 3.0}),
    ("RidgeCV", {"alphas": [30, 0.1, 3, 300]}),
    ("RidgeCV", {"alphas": [30, 0.1, 3, 300], "cv": 3}),
    ("RidgeCV", {"cv": ShuffleSplit(3, test_size=0.3, random_state=0)}),
    ("Lasso", {"alpha": 0.2}),
    ("ElasticNet", {"alpha": 0.2, "l1_ratio": 0.3}),
    ("LassoCV", {"alphas": 6, "eps": 0.02}),
    ("LassoCV", {"alphas": [0.2, 1, 0.5], "cv": TimeSeriesSplit(2)}),
    ("ElasticNetCV", {"alphas": 4, "eps": 0.02, "l1_ratio": [0.2, 0.9], "cv": KFold(3, shuffle=True, random_state=1)}),
]


def data(rng, n=60, p=5):
    X = rng.normal(size=(n, p)) * rng.uniform(0.5, 3, p) + rng.normal(size=p)
    return X, X[:, :3] @ [1, -2, 0.5] + 4 + rng.normal(size=n)


def theirs(name, **parameters):
    return getattr(linear_model, name)(**parameters, **(TIGHT if name.startswith(("Lasso", "Elastic")) else {}))


def assert_same_fit(name, parameters, X, y, weights=None):
    got, wanted = getattr(ours, name)(**parameters).fit(X, y, weights), theirs(name, **parameters).fit(X, y, weights)
    for attribute in (key for key in vars(wanted) if key.endswith("_") and not key.startswith("_")):
        value, reference = getattr(got, attribute), getattr(wanted, attribute)
        assert np.shape(value) == np.shape(reference), attribute
        if attribute not in ("n_iter_", "solver_"):
            np.testing.assert_allclose(value, reference, rtol=1e-7, atol=1e-8, err_msg=attribute)
    np.testing.assert_allclose(got.predict(X), wanted.predict(X), atol=1e-7, strict=True)


@parametrize_with_checks([getattr(ours, name)() for name in ours.__all__])
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("name", "parameters"), CASES)
@pytest.mark.parametrize("shape", [(60, 5), (24, 40), (24, 140)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_fitted_attribute_agrees(rng, name, parameters, shape, weighted, intercept):
    weights = rng.uniform(0.2, 4, shape[0]) if weighted else None
    assert_same_fit(name, parameters | {"fit_intercept": intercept}, *data(rng, *shape), weights)


@pytest.mark.parametrize(("name", "parameters"), CASES[:7])
@pytest.mark.parametrize("targets", [1, 3])
def test_columns_of_targets(rng, name, parameters, targets):
    X, y = data(rng)
    assert_same_fit(name, parameters, X, y[:, None] + rng.normal(size=(60, targets)))


def test_ridge_takes_an_alpha_for_each_target(rng):
    X, y = data(rng)
    assert_same_fit("Ridge", {"alpha": np.array([50, 0, 2.0])}, X, np.c_[y, y**2, -y])


@pytest.mark.parametrize("shape", [(60, 5), (24, 140)])
@pytest.mark.parametrize("estimator", [ours.LinearRegression(), ours.Ridge(0), ours.Lasso(0)])
def test_dependent_columns_and_rows_give_the_least_norm(rng, shape, estimator):
    X, y = data(rng, *shape)
    X[-1] = X[0]
    X = np.c_[X, 3 * X[:, 0] + 7, np.ones(len(X)), X[:, 1] - X[:, 2]]
    coef = np.linalg.pinv(X - X.mean(axis=0), rtol=1e-10) @ (y - y.mean())
    np.testing.assert_allclose(estimator.fit(X, y).coef_, coef, atol=1e-11)
    assert estimator.intercept_ == pytest.approx(y.mean() - X.mean(axis=0) @ coef, abs=1e-10)


def test_least_squares_is_exact_on_powers_and_mixed_units(rng):
    x = rng.uniform(3, 9, 500)
    X, y = np.column_stack([(1000 * x) ** k for k in range(1, 9)]), np.sin(x) + rng.normal(size=500)
    estimator, exact = ours.LinearRegression().fit(X, y), exact_fit(X, y)
    np.testing.assert_allclose([*estimator.coef_, estimator.intercept_], [*exact.coef, exact.intercept], rtol=1e-10)
    assert estimator.rank_ == 8


def test_the_dual_gap_is_no_formality(rng):
    X, y = data(rng)
    problem, penalty = problem_of(open_rows(X, y), True, False, None), Penalty(0.4, 0.1, False)
    best = problem.model(penalty).coef

    def objective(coef):
        return np.var(y - X @ coef) + 0.4 * np.abs(coef).sum() + 0.1 * coef @ coef

    for coef in best * 0, best / 2, best + 0.1:
        assert problem.duality_gaps(coef[None], penalty)[0] >= objective(coef) - objective(best) > 0


def test_leave_one_out_with_a_tiny_alpha():
    estimator = ours.RidgeCV([1e-15]).fit(np.c_[1:9, [0, 1, 1, 0, 1, 0, 1, 0]], [2, 1, 4, 3, 7, 5, 9, 8])
    assert [estimator.best_score_, *estimator.coef_] == pytest.approx([-3.603983, 1.090361, 1.295181], abs=1e-6)


@pytest.mark.parametrize("name", ours.__all__)
def test_pipeline_and_grid_search(rng, name):
    X, y = data(rng)
    frame = pd.DataFrame(X, columns=list("abcde"))
    grid = {"fit_intercept": [True, False]} | ({"alpha": [0.01, 1]} if hasattr(theirs(name), "alpha") else {})
    got, wanted = (
        GridSearchCV(
            make_pipeline(StandardScaler().set_output(transform="pandas"), estimator),
            {f"{name.lower()}__{key}": values for key, values in grid.items()},
            cv=2,
        ).fit(frame, y)
        for estimator in (getattr(ours, name)(), theirs(name))
    )
    np.testing.assert_allclose(got.cv_results_["mean_test_score"], wanted.cv_results_["mean_test_score"])
    assert list(got.best_estimator_[-1].feature_names_in_) == list("abcde")


@pytest.mark.parametrize("name", ours.__all__)
def test_float32_stays_float32_and_other_keywords_are_refused(rng, name):
    X, y = data(rng)
    estimator = getattr(ours, name)().fit(X.astype(np.float32), y, sample_weight=2)
    assert estimator.coef_.dtype == estimator.predict(X.astype(np.float32)).dtype == np.float32
    with pytest.raises(TypeError, match="positive"):
        getattr(ours, name)(positive=True)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ours.Ridge(-1), "0 or more"),
        (ours.Ridge([1, 2]), "each of the 1 targets"),
        (ours.Ridge(fit_intercept="no"), "True or False"),
        (ours.Lasso([1, 2]), "one number"),
        (ours.Lasso("big"), "real numbers"),
        (ours.ElasticNet(l1_ratio=1.5), "from 0 to 1"),
        (ours.ElasticNetCV(l1_ratio=0), "pass a list"),
        (ours.ElasticNetCV(l1_ratio=[]), "from 0 to 1"),
        (ours.LassoCV(eps=0), "eps"),
        (ours.RidgeCV(cv=[]), "no split"),
    ],
)
def test_bad_parameters_are_named(rng, estimator, message):
    with pytest.raises(LinregError, match=message):
        estimator.fit(*data(rng))


def test_undefined_scores_and_missing_weights_are_named(rng):
    X, y = rng.normal(size=(6, 2)), rng.normal(size=6)
    with pytest.raises(ValueError, match="pass cv=None"):
        ours.RidgeCV(cv=6).fit(X, y)
    with pytest.raises(ValueError, match="sample_weight contains NaN"):
        ours.Ridge().fit(X, y, sample_weight=[1, 1, np.nan, 1, 1, 1])

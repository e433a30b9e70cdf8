"""Every statistic against statsmodels, on its bundled real data."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.stats.outliers_influence import variance_inflation_factor

from linreg import InputError, LinregWarning, fit

x = np.arange(1.0, 9.0)
y = np.array([2, 1, 4, 3, 7, 5, 9, 8.0])


def agree(found, expected):
    assert_allclose(found, expected, rtol=1e-8, atol=1e-300)


@pytest.fixture(scope="module")
def survey():
    data = sm.datasets.anes96.load_pandas().data
    return data[["logpopul", "TVnews", "selfLR", "age", "educ"]].to_numpy(), data["PID"].to_numpy(), data


@pytest.mark.simd
@pytest.mark.parametrize("cov", ["classical", "HC0", "HC1", "HC2", "HC3", "CR1"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighting", ["none", "weights", "frequencies", "both, with gaps"])
def test_table_agrees_with_statsmodels(survey, cov, intercept, weighting):
    X, target, data = survey
    groups, counts, weights = data["income"].to_numpy(), np.ones(len(X), int), np.ones(len(X))
    options = {"clusters": groups} if cov == "CR1" else {"cov": cov}
    if weighting not in ("none", "frequencies"):
        weights = options["weights"] = 1 / data["educ"].to_numpy()
    if weighting not in ("none", "weights"):
        counts = options["frequencies"] = data["TVnews"].to_numpy().astype(int) % 4
    given = X.copy()
    if "gaps" in weighting:
        given[::7, 2] = np.nan
        counts = counts * (np.arange(len(X)) % 7 > 0)
    model = fit(given, target, intercept=intercept, missing="drop", **options)

    rows = np.repeat(np.arange(len(X)), counts)
    design = sm.add_constant(X) if intercept else X
    kind = {"cov_type": "cluster", "cov_kwds": {"groups": groups[rows].astype(int)}} if cov == "CR1" else {}
    kind = {"cov_type": cov} if cov.startswith("HC") else kind
    expected = sm.WLS(target[rows], design[rows], weights[rows]).fit(use_t=True, **kind)
    found = model.inference(0.9)
    agree([found.estimate, found.stderr, found.t], [expected.params, expected.bse, expected.tvalues])
    agree([found.p, found.lower, found.upper], [expected.pvalues, *expected.conf_int(0.1).T])
    agree(
        [found.r2, found.adjusted_r2, found.sigma**2],
        [expected.rsquared, expected.rsquared_adj, expected.scale],
    )
    agree([found.f, found.f_p], [np.squeeze(expected.fvalue), np.squeeze(expected.f_pvalue)])
    agree([found.log_likelihood, found.aic, found.bic], [expected.llf, expected.aic, expected.bic])
    agree(model.covariance(), expected.cov_params())
    prediction = expected.get_prediction(design[:9], weights=weights[:9])
    if cov == "CR1":  # statsmodels uses G − 1 degrees of freedom in its table, but not here
        prediction.dist_args = (expected.df_resid_inference,)
    bands = prediction.summary_frame(0.1)
    for kind, prefix in ("confidence", "mean"), ("prediction", "obs"):
        ours = model.intervals(X[:9], kind, 0.9, weights=weights[:9])
        agree([ours.fit, ours.lower, ours.upper], bands[["mean", f"{prefix}_ci_lower", f"{prefix}_ci_upper"]].T)


def test_influence_and_inflation_agree_with_statsmodels(survey):
    X, target = survey[0][:200], survey[1][:200]
    model, design = fit(X, target), sm.add_constant(X)
    found, expected = model.diagnostics(X, target), sm.OLS(target, design).fit().get_influence()
    agree([found.residuals, found.leverage], [expected.resid, expected.hat_matrix_diag])
    agree(found.studentized, expected.resid_studentized_internal)
    agree(
        [found.deleted, found.cooks_distance],
        [expected.resid_studentized_external, expected.cooks_distance[0]],
    )
    agree(model.inference().vif, [np.nan, *(variance_inflation_factor(design, j) for j in range(1, 6))])


def test_weighted_influence():
    model = fit(x, y, weights=x)
    found = model.diagnostics(x, y, weights=x)
    assert found.leverage.sum() == pytest.approx(2)
    assert found.cooks_distance.max() == pytest.approx(0.433735, abs=1e-6)
    with pytest.raises(InputError, match="same weights"):
        model.diagnostics(x, y)


def test_influence_with_frequencies_is_that_of_one_copy():
    counts = np.array([3, 1, 4, 1, 5, 9, 2, 6])
    found = fit(x, y, frequencies=counts).diagnostics(x, y, frequencies=counts)
    repeated = np.repeat(x, counts), np.repeat(y, counts)
    agree(np.repeat(found, counts, axis=1), fit(*repeated).diagnostics(*repeated))


@pytest.mark.parametrize("cov", ["HC2", "HC3"])
@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_a_row_of_leverage_one_makes_only_its_own_term_undefined(cov, order):
    X = np.column_stack([x, x == 5])[order]
    model, without = fit(X, y[order], cov=cov), fit(x[x != 5], y[x != 5], cov=cov)
    agree(model.inference().stderr, [*without.inference().stderr, np.nan])
    assert "leverage 1" in model.notes[0]
    assert model.notes[0].endswith("'x1'.")
    assert_array_equal(np.isnan(model.intervals(X).lower), X[:, 1])
    assert_array_equal(np.isnan(model.diagnostics(X, y[order]).cooks_distance), X[:, 1])


@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"clusters": list("aabbccdd")}])
def test_targets_units_offsets_and_dropped_columns_change_nothing(options):
    alone = fit(x, y, **options).inference()
    with pytest.warns(LinregWarning):
        model = fit(np.column_stack([(x + 2**40) * 2.0**-560, x]), np.column_stack([x**2, y * 1e100]), **options)
    found = model.inference()
    agree([found.t[1, 1], found.f[1], found.adjusted_r2[1]], [alone.t[1], alone.f, alone.adjusted_r2])
    assert np.isnan(found.stderr[:, 2]).all()


@pytest.mark.parametrize("label", [int, float, str])
def test_many_clusters_across_spans(label, rng):
    X, groups = rng.normal(size=(300_000, 2)), rng.integers(0, 100_000, 300_000)
    target = X[:, 0] + np.sin(groups) + rng.normal(size=len(X))
    expected = sm.OLS(target, sm.add_constant(X)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    labels = groups.astype(label).astype(object if label is str else label)
    found = fit(X, target, clusters=labels).inference()
    agree(found.stderr, expected.bse)
    assert found.df == len(set(groups)) - 1


def test_too_few_clusters_leave_f_undefined(survey):
    model = fit(*survey[:2], clusters=survey[2]["vote"].to_numpy())
    assert np.isnan(model.inference().f)
    assert "too few clusters" in str(model)


def test_a_penalised_model_says_why_it_has_no_p_values():
    model = fit(x, y, l2=1)
    assert np.isnan([*model.stderr, model.intercept_stderr, model.sigma]).all()
    assert "a penalty biases" in str(model)
    assert "Std. error" not in str(model)
    agree(model.diagnostics(x, y).residuals, y - model.predict(x))
    for ask in model.inference, model.covariance, lambda: model.intervals(x):
        with pytest.raises(InputError, match="a penalty biases"):
            ask()


@pytest.mark.parametrize("groups", [2, 4])
def test_clustered_errors_that_cancel_by_construction_are_undefined(rng, groups):
    labels = np.arange(40) % groups
    model = fit(np.eye(groups)[labels, 1:], rng.normal(size=40), clusters=labels)
    assert np.isnan([*model.inference().p, model.inference().f]).all()
    assert "as within a single cluster" in model.notes[0]


def test_a_fit_that_is_exact_to_rounding_says_so(rng):
    for X in rng.integers(0, 100, (20, 30, 3)):
        assert "The fit is exact" in fit(X, 2 * X[:, 0] + 1).notes[0]
        assert not fit(X, 2 * X[:, 0] + 1e-9 * rng.normal(size=30)).notes


def test_a_gross_outlier_is_not_of_leverage_one(rng):
    values, target = np.append(999_999, rng.normal(size=20)), rng.normal(size=21)
    expected = sm.OLS(target, sm.add_constant(values)).fit(cov_type="HC3")
    model = fit(values, target, cov="HC3")
    assert_allclose(model.stderr, expected.bse[1], rtol=1e-3)
    assert_allclose(
        model.diagnostics(values, target).cooks_distance[0], expected.get_influence().cooks_distance[0][0], rtol=1e-3
    )


@pytest.mark.parametrize("rows", [30, 3000, 200_000])
@pytest.mark.parametrize("condition", [1, 1e3, 1e8])
def test_leverage_one_is_found_whatever_the_rounding(rng, rows, condition):
    X = np.column_stack([rng.normal(size=(rows, 2)), np.arange(rows) == 7]) @ [
        [1, 1, 1],
        [0, 1 / condition, 0],
        [0, 0, 0],
    ]
    X[7, 2] += 2**20
    X[:, 2] = np.where(np.arange(rows) == 7, X[:, 2], X[:, 0])
    X[:, 1] += 100
    target, weights = rng.normal(size=rows), rng.uniform(0.5, 2, rows)
    assert fit(X, target, weights=weights).diagnostics(X, target, weights=weights).leverage[7] == 1


def test_diagnostics_need_the_weights_of_the_fit():
    weights = np.tile([0.5, 2], 4)
    model = fit(x, y, weights=weights)
    assert str(model).startswith("Weighted")
    with pytest.raises(InputError, match="fitted with weights"):
        model.diagnostics(x, y)
    with pytest.raises(InputError, match="fitted without weights"):
        fit(x, y).diagnostics(x, y, weights=weights)
    with pytest.raises(InputError, match="row 1: the weight is negative"):
        model.intervals([1, 2], weights=[1, -1])

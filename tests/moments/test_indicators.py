"""Categories, which are summarised by level, against the same fits on explicit indicator columns."""

import numpy as np
import pandas as pd
import pytest
from exact import exact_fit, relative_error
from numpy.testing import assert_allclose

from linreg import InputError, LinregWarning, Moments, fit
from linreg.limits import MAX_LEVELS

pytestmark = pytest.mark.simd


@pytest.fixture(params=[60, 2500])
def table(request, rng):
    rows = request.param
    frame = pd.DataFrame(
        {
            "town": np.sort(rng.choice(list("abcd"), rows))[::-1],
            "size": rng.normal(size=rows) + 1e6,
            "floor": rng.choice([2, 10, 1], rows),
            "age": rng.normal(size=rows),
        }
    )
    return frame.assign(price=frame["age"] + frame["floor"] + rng.normal(size=rows), w=rng.random(rows))


def explicit(table, intercept=True):
    towns = [table["town"] == town for town in "abcd"[intercept:]]
    return np.column_stack([*towns, table["size"], table["floor"] == 2, table["floor"] == 10, table["age"]])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("unit", [1, 1e170])
def test_ten_digits_whole_or_in_chunks(table, intercept, unit):
    table["size"] = (table["size"] * 1e-8 + (table["town"] == "b")) * unit  # nearly a function of the town
    options = {"weights": "w", "categorical": ["floor"]}
    exact = exact_fit(explicit(table, intercept), table["price"].to_numpy(), table["w"].to_numpy(), intercept)
    moments = Moments()
    for rows in np.array_split(np.arange(len(table)), 5):
        moments.update(table.iloc[rows], "price", **options)
    for model in fit(table, "price", intercept=intercept, **options), moments.fit(intercept=intercept):
        assert model.names[-5:] == ("town[d]", "size", "floor[2]", "floor[10]", "age")
        assert relative_error(model, exact) < 1e-10


@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_second_passes_agree(table, cov):
    X, y = explicit(table), table["price"].to_numpy()
    found = fit(table, "price", weights="w", categorical=["floor"], cov=cov)
    expected = fit(X, y, weights=table["w"], cov=cov)
    assert_allclose(found.inference().stderr, expected.inference().stderr, rtol=1e-10)
    assert_allclose(found.intervals(table), expected.intervals(X), atol=1e-8)
    assert_allclose(found.diagnostics(table, weights="w"), expected.diagnostics(X, y, weights=table["w"]), atol=1e-8)


def test_a_nested_category_is_dropped(table):
    table["county"] = table["town"].map({"a": "north", "b": "north", "c": "south", "d": "south"})
    with pytest.warns(LinregWarning):
        assert fit(table, "price", weights="w").dropped == ("county[south]",)


def test_a_level_that_only_left_out_rows_have_is_no_baseline(table):
    table.loc[table["town"] == "a", "age"] = np.nan
    table.loc[table["town"] == "d", "w"] = 0
    model = fit(table, "price", weights="w", missing="drop", cov="HC1")
    assert [name for name in model.names if "town" in name] == ["town[c]"]
    assert np.isfinite(model.stderr).all()
    with pytest.raises(InputError, match="column 'town': the level 'd'"):
        model.predict(table)


def test_too_many_levels_are_refused(rng):
    frame = pd.DataFrame({"shop": np.arange(3 * MAX_LEVELS) % (MAX_LEVELS + 1), "y": rng.normal(size=3 * MAX_LEVELS)})
    with pytest.raises(InputError, match="5,000 levels"):
        fit(frame, "y", categorical=["shop"])

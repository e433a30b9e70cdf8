import datetime
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from saved import COLUMNS, as_text, columns_of, save

import linreg
from linreg import InputError, InputTypeError
from linreg.sources.tables import open_table

libraries = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])


def reference():
    """The coefficients of area, age and two towns, by LAPACK."""
    towns = [np.equal(COLUMNS["town"], town) for town in ("Dorchester", "Fenway")]
    design = np.column_stack([np.ones(8), COLUMNS["area"], COLUMNS["age"], *towns])
    return pytest.approx(np.linalg.lstsq(design, COLUMNS["price"])[0][1:], rel=1e-9)


@libraries
def test_every_library_gives_the_same_fit(make):
    model = linreg.fit(make(COLUMNS), "Price")
    assert model.names == ("area", "age", "town[Dorchester]", "town[Fenway]")
    assert model.coef == reference()


@libraries
def test_nulls_flags_and_decimals(make):
    data = {
        "n": [1, None, 3],
        "b": [True, False, None],
        "d": [Decimal("1.5"), None, Decimal(2)],
        "t": [" a", None, "a"],
    }
    found = columns_of(open_table(make(data), "n"))
    assert found == {"n": [1, None, 3], "b": [1, 0, None], "d": [1.5, None, 2], "t": ["a", None, "a"]}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"c": pd.Categorical(["b", None, "a"], ["z", "b", "a"]), "y": [1, 2, 4]}),
        pl.DataFrame({"c": pl.Series(["b", None, "a"], dtype=pl.Categorical), "y": [1, 2, 4]}),
        pl.DataFrame({"c": pl.Series(["b", None, "a"], dtype=pl.Enum(["z", "b", "a"])), "y": [1, 2, 4]}),
        pa.table({"c": pa.array(["b", None, "a"]).dictionary_encode(), "y": [1, 2, 4]}),
    ],
)
def test_categorical_types(frame):
    assert columns_of(open_table(frame, "y"))["c"] == ["b", None, "a"]


@libraries
@pytest.mark.parametrize("values", [[1, 2, None], [1.0, 2.0, float("nan")], ["1", "2.0", None]])
def test_numbers_declared_categorical_have_one_spelling(make, values):
    assert columns_of(open_table(make({"c": values, "y": [1, 2, 4]}), "y", categorical="c"))["c"] == ["1", "2", None]


@libraries
def test_columns_are_views_with_their_own_rounding(make, rng):
    frame = make({"x": rng.normal(size=50).astype(np.float32), "y": rng.normal(size=50)})
    block = open_table(frame, "y")
    assert np.shares_memory(block.features[0], frame["x"].to_numpy())
    assert block.schema.epsilon == (np.finfo(np.float32).eps,)


@libraries
def test_predict_matches_by_name_and_refuses_an_unseen_level(make):
    age, member = [20, 30, 40, 50], [0, 1, 1, 0]
    model = linreg.fit(make({"age": age, "member": member, "y": [41, 64, 84, 101]}), "y")
    assert model.predict(make({"member": [1], "other": ["?"], "AGE": [10]})) == pytest.approx([24])
    with pytest.raises(InputError, match="no column 'member'; did you mean 'members'"):
        model.predict(make({"age": [1], "members": [1]}))
    model = linreg.fit(make({"kind": list("aabb"), "y": [1, 2, 3, 5]}), "y")
    with pytest.raises(InputError, match=r"'kind'.*'z'"):
        model.predict(make({"kind": ["z"]}))


def test_a_model_of_arrays_takes_a_frame_by_position():
    model = linreg.fit([[1, 0], [2, 1], [3, 0], [5, 1]], [2, 7, 6, 13])
    assert model.predict(pd.DataFrame({"p": [10], "q": [1]})) == pytest.approx([23])
    with pytest.raises(InputError, match="2 columns"):
        model.predict(pd.DataFrame({"p": [10]}))


def test_values_beside_a_frame():
    frame = pd.DataFrame(COLUMNS)
    X, y = frame.drop(columns="price"), frame["price"]
    for features, target in (X, y), (X, y.to_numpy()), (X, list(y)), (X, frame[["price"]]), (frame, y):
        assert linreg.fit(features, target).coef == reference()
    frame["w"], frame["g"] = np.arange(1.0, 9), list("abcd") * 2
    named = linreg.fit(frame, "price", weights="w", clusters="g")
    beside = linreg.fit(X, y, weights=frame["w"], clusters=frame["g"])
    assert (named.names, named.stderr.tolist()) == (beside.names, beside.stderr.tolist())
    with pytest.raises(InputError, match="8 rows"):
        linreg.fit(X, y[:5])


def test_a_series_in_another_order_is_refused():
    frame = pd.DataFrame(COLUMNS)
    y = frame.pop("price")
    with pytest.raises(InputError, match=r"different indexes.*y\.loc\[X\.index\]"):
        linreg.fit(frame, y.sort_values())
    assert linreg.fit(frame.set_axis(range(10, 18)), y).coef == reference()


def test_streams_of_frames():
    frame = pl.DataFrame(COLUMNS)
    parts = [frame[:2], frame[2:2], frame[2:].to_pandas().iloc[:, ::-1]]
    for stream, rereadable in [
        (parts, True),
        (frame.lazy(), True),
        (iter(parts), False),
        (frame.to_arrow().to_reader(3), False),
    ]:
        source = open_table(stream, "price")
        assert source.rereadable == rereadable
        assert linreg.fit(source).coef == reference()
    with pytest.raises(InputError, match="only once"):
        linreg.fit(source)


def test_an_iterable_that_runs_dry_is_noticed():
    class Once:
        parts = iter([pd.DataFrame(COLUMNS)] * 2)

        def __iter__(self):
            yield from self.parts

    source = open_table(Once(), "price")
    assert linreg.fit(source).rows == 16
    with pytest.raises(InputError, match="16 rows at first"):
        columns_of(source)


@libraries
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "2", "oops", "4"], "row 2, column 'x': 'oops' is a word among numbers"),
        (["1", "2", "1", "4"], "stored as text"),
        ([datetime.date(2024, 1, day) for day in (1, 2, 1, 2)], "date"),
        ([[1], [2], [3], [4]], "neither real numbers nor text"),
    ],
)
def test_unusable_columns_are_refused_only_if_used(make, values, message):
    frame = make({"x": values, "z": [1, 2, 3, 5], "y": [2, 1, 4, 3]})
    with pytest.raises(linreg.LinregError, match=message):
        linreg.fit(frame, "y")
    assert linreg.fit(frame, "y", features="z").names == ("z",)


def test_mistakes_in_naming_columns(tmp_path):
    frame = pd.DataFrame(COLUMNS)
    for arguments, message in [
        ({"y": "prize"}, "did you mean 'price'"),
        ({"y": "price", "features": ["area", "price"]}, "is the target"),
        ({"y": "price", "features": ["area", "AREA"]}, "listed twice"),
        ({"y": "price", "features": ["area"], "categorical": ["age"]}, "not a feature"),
        ({"y": "town"}, "row 0, column 'town': 'Fenway' is not a number"),
    ]:
        with pytest.raises(linreg.LinregError, match=message):
            linreg.fit(frame, **arguments)
    with pytest.raises(InputError, match="same name"):
        linreg.fit(frame.set_axis(["a", "a", "b", "c"], axis=1), "c")
    with pytest.raises(InputTypeError, match="must be a column's name"):
        linreg.fit(save(tmp_path, as_text()), np.ones(8))


def test_a_part_of_a_list_of_files_pickles(tmp_path):
    part = open_table([save(tmp_path, as_text())] * 2, "price").parts[1]
    ((block, _),) = pickle.loads(pickle.dumps(part)).read()
    assert columns_of(pickle.loads(pickle.dumps(block))) == COLUMNS


def test_pandas_input_does_not_load_polars():
    code = (
        f"import sys, pandas, linreg; linreg.fit(pandas.DataFrame({COLUMNS}), 'price'); print('polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("wrap", [lambda ids: pd.Series(ids, dtype="Int64"), pl.Series, pa.array, list])
def test_large_cluster_numbers_stay_apart_beside_a_null(rng, wrap):
    ids, x, y = [None, *(2**60 + i // 2 for i in range(59))], *rng.normal(size=(2, 60))
    for X in x, pd.DataFrame({"x": x}):
        assert linreg.fit(X, y, clusters=wrap(ids), missing="drop").inference().clusters == 30


def test_a_level_of_only_omitted_rows_has_no_diagnostics():
    frame = pd.DataFrame({"g": list("aabzbab"), "y": [1, 2, 4, None, 6, 2, 5]})
    model = linreg.fit(frame, "y", missing="drop")
    assert np.isnan(model.diagnostics(frame).fitted).tolist() == [i == 3 for i in range(7)]
    with pytest.raises(linreg.InputError, match="'z' was not among"):
        model.diagnostics(frame.fillna(1))


def test_moments_refuse_other_features_and_add_up():
    frame = pd.DataFrame(COLUMNS)
    moments = linreg.Moments(frame, "price", features=["area"])
    with pytest.raises(linreg.InputError, match="features differ"):
        moments.update(frame, "price", features=["age"])
    assert sum([moments, moments]).rows == 16 == moments.update(frame, "price", features=["area"]).rows


def test_a_pandas_index_or_an_identifier_in_parquet_is_no_feature(tmp_path):
    frame = pd.DataFrame(COLUMNS, pd.Index([5, 3, 8, 1, 9, 2, 7, 4], name="house"))
    frame.to_parquet(tmp_path / "t.parquet")
    assert str(linreg.fit(frame)) in str(linreg.fit(tmp_path / "t.parquet"))
    frame.assign(id=range(8)).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(linreg.InputError, match=r"'id' .* looks like an identifier"):
        linreg.fit(tmp_path / "t.parquet", "price")

"""Fits on a real cluster of worker processes, on loopback, against the same fits in memory."""

import json
import os
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from exact import exact_fit, relative_error
from numpy.testing import assert_allclose, assert_array_equal

import linreg
from linreg import InputError, LinregError, fit, fit_cv
from linreg.kernels import threads
from linreg.sources.open import open_rows

CHUNKS = (700, 0, 1, 1500, 99, 700)


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, env={"OMP_NUM_THREADS": "8"}) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture
def arrays(rng):
    X = rng.normal(size=(sum(CHUNKS), 3)) + 5
    return X, X @ [1, 2, 3] + rng.normal(size=len(X))


@pytest.fixture
def table(rng):
    """Sorted by town, so that the partitions have different levels, and the baseline is in the last."""
    rows = sum(CHUNKS)
    frame = pd.DataFrame({"size": rng.normal(size=rows), "town": np.sort(rng.choice(list("abcde"), rows))[::-1]})
    frame["price"] = frame["size"] + frame["town"].map(ord) + rng.normal(size=rows)
    frame.loc[::17, "size"] = np.nan
    return frame.assign(w=rng.integers(0, 4, rows), shop=rng.choice(list("klmnopq"), rows))


def partitioned(frame):
    parts = np.split(np.arange(len(frame)), np.cumsum(CHUNKS)[:-1])
    return dd.from_map(frame.take, parts, meta=frame[:0])


def assert_same(found, expected):
    assert (found.names, found.rows, found.omitted) == (expected.names, expected.rows, expected.omitted)
    assert_allclose([found.coef, found.stderr], [expected.coef, expected.stderr], rtol=1e-10)
    assert_allclose([found.intercept, found.r2], [expected.intercept, expected.r2], rtol=1e-10)


@pytest.mark.parametrize("condition", [1, 1e8])
def test_arrays_keep_ten_digits(arrays, condition, rng):
    X, y = arrays[0] @ [[1, 1, 0], [0, 1 / condition, 0], [0, 0, 1e9]], arrays[1]
    weights = rng.random(len(y))
    model = fit(da.from_array(X, (CHUNKS, 2)), da.from_array(y, 123), weights=weights)
    assert relative_error(model, exact_fit(X, y, weights)) < 1e-10


@pytest.mark.parametrize("lazy_y", [True, False])
def test_unknown_chunk_sizes(arrays, lazy_y):
    X, y = (da.from_array(values, 450) for values in arrays)
    kept, local = X[:, 0] > 5, arrays[0][:, 0] > 5
    target = y[kept] if lazy_y else arrays[1][local]
    assert_same(fit(X[kept], target, cov="HC3"), fit(arrays[0][local], arrays[1][local], cov="HC3"))
    found, expected = fit_cv(X[kept], target), fit_cv(arrays[0][local], arrays[1][local])
    assert_allclose(found.path.cv_mse, expected.path.cv_mse, rtol=1e-10)


@pytest.mark.parametrize(
    "options", [{}, {"weights": "w", "cov": "HC2"}, {"frequencies": "w", "clusters": "shop"}, {"l1": 0.1}]
)
def test_frames_with_differing_levels_and_dropped_rows(table, options):
    options = {**options, "features": ["size", "town"], "missing": "drop"}
    assert_same(fit(partitioned(table), "price", **options), fit(table, "price", **options))


def test_values_beside_a_frame(table):
    table, lazy = table.dropna(), partitioned(table).dropna()
    expected = fit(table[["size", "town"]], 2 * table["price"], weights=table["w"])
    assert_same(fit(lazy[["size", "town"]], 2 * lazy["price"], weights=table["w"].to_numpy()), expected)
    assert_same(fit(lazy, lazy["price"]), fit(table, "price"))


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0, "folds": "loo"}])
def test_cross_validation(table, options):
    options = {**options, "missing": "drop", "weights": "w"}
    found, expected = fit_cv(partitioned(table), "price", **options), fit_cv(table, "price", **options)
    assert_allclose(found.path.cv_mse, expected.path.cv_mse, rtol=1e-10)
    assert_same(found, expected)


@pytest.mark.parametrize("options", [{}, {"learning_rate": 0.001, "iterations": 500}])
def test_train(arrays, options):
    found = linreg.train(da.from_array(arrays[0], (CHUNKS, 3)), arrays[1], **options)
    assert_allclose(found.coef, linreg.train(*arrays, **options).coef, rtol=1e-9)


def test_predictions_stay_lazy(arrays, table):
    model, X = fit(*arrays), da.from_array(arrays[0], (CHUNKS, 3))
    assert model.predict(X.map_blocks(lambda block: 1 / 0, meta=X._meta)).chunks == (CHUNKS,)
    assert_array_equal(model.predict(X).compute(), model.predict(arrays[0]))
    assert_allclose(model.intervals(X).upper.compute(), model.intervals(arrays[0]).upper, rtol=1e-14)
    assert model.mse(X, arrays[1]) == pytest.approx(model.mse(*arrays))
    model, lazy = fit(table, "price", missing="drop"), partitioned(table)
    assert_array_equal(lazy.assign(guess=model.predict(lazy))["guess"].compute(), model.predict(table))


def test_bad_data_names_its_partition(arrays, table):
    X, y = arrays
    X[2000, 1] = np.nan
    with pytest.raises(InputError, match="partition 3: row 2000, column 'x1': the value is missing"):
        fit(da.from_array(X, (CHUNKS, 3)), y)
    with pytest.raises(LinregError, match="X has 3000 rows, but y has shape"):
        fit(da.from_array(X, 500), y[1:])
    with pytest.raises(LinregError, match="complex"):
        fit(da.from_array(X + 0j, 500), y)
    table.loc[0, "town"] = "A"
    with pytest.raises(InputError, match="only in case"):
        fit(partitioned(table), "price", missing="drop")


def run_command(*arguments):
    command = [sys.executable, "-m", "linreg.cli.main", "fit", *map(str, arguments), "--target", "price", "--json"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def files(table, tmp_path):
    paths = [tmp_path / f"part{i}.csv" for i in range(3)]
    for path, rows in zip(paths, np.split(np.arange(len(table)), [900, 1000]), strict=True):
        table.iloc[rows].to_csv(path, index=False)
    return paths


@pytest.mark.parametrize("options", [["--clusters", "shop", "--weights", "w"], ["--cv", "--holdout", "0.2"]])
def test_the_command_has_the_workers_read_the_files(files, options, client):
    remote = run_command(*files, *options, "--scheduler", client.scheduler.address)
    assert remote.returncode == 0, remote.stderr
    found, expected = json.loads(remote.stdout), json.loads(run_command(*files, *options).stdout)
    pd.testing.assert_frame_equal(pd.DataFrame(found["terms"]), pd.DataFrame(expected["terms"]), rtol=1e-9, atol=0)
    assert (found["notes"], found.get("holdout", 0)) == (expected["notes"], pytest.approx(expected.get("holdout", 0)))


def test_the_command_names_the_file_that_a_worker_refuses(files, client):
    with files[1].open("a") as file:
        file.write("big,a,1,1,k\n")
    result = run_command(*files, "--scheduler", client.scheduler.address)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert f"line 102 of {files[1]}" in result.stderr


def test_workers_keep_to_one_thread(arrays):
    source = open_rows(da.from_array(arrays[0], 500), arrays[1])
    assert source.reduce(lambda block: threads.available_threads(), max) == 1


def test_a_killed_worker_changes_nothing(arrays, tmp_path):
    X, y = da.from_array(arrays[0], 100), arrays[1]
    fuse = tmp_path / "fuse"

    def die_once(block, block_id=None):
        if block_id[0] == 17 and not fuse.exists():
            fuse.touch()
            os._exit(1)
        return block

    expected, found = fit(X, y), fit(X.map_blocks(die_once, meta=X._meta), y)
    assert fuse.exists()
    assert_array_equal([found.coef, found.stderr], [expected.coef, expected.stderr])


def test_a_frame_and_a_series_share_the_tasks_that_make_them(table):
    shuffled = partitioned(table).map_partitions(lambda part: part.sample(frac=1).reset_index(drop=True))
    expected = fit(table[["size"]], table["price"], weights=table["w"], missing="drop")
    assert_same(fit(shuffled[["size"]], shuffled["price"], weights=shuffled["w"], missing="drop"), expected)


def test_narrow_reads_of_parquet_stay_in_step(table, tmp_path):
    table = table.dropna().assign(**{f"c{j}": 1.0 for j in range(12)})
    dd.from_pandas(table, 8).to_parquet(tmp_path)
    files, expected = dd.read_parquet(tmp_path), fit(table[["size", "w"]], table["price"])
    for target in files["price"], table["price"], files["price"].repartition(npartitions=3):
        assert_same(fit(files[["size", "w"]], target), expected)


def test_series_choose_the_features_as_in_memory(table):
    frame = partitioned(table)
    assert_same(*(fit(t, t["price"], weights=t["w"], missing="drop") for t in (frame, table)))
    with pytest.raises(InputError, match="y is named like the column 'price'"):
        fit(frame, table["price"])


def test_labels_in_memory_beside_a_collection(arrays, table):
    X, y = arrays
    for labels in table["shop"], [np.nan, *table["shop"][1:]]:
        assert_same(*(fit(rows, y, clusters=labels, missing="drop") for rows in (da.from_array(X, 500), X)))


def test_an_identifier_across_partitions_is_refused(table):
    frame = dd.from_pandas(table[:60].assign(shop=[f"shop {i}" for i in range(60)]), 6)
    with pytest.raises(InputError, match="'shop' looks like an identifier"):
        fit(frame, "price", missing="drop")


def test_slopes_that_cancel_between_partitions_keep_ten_digits(rng):
    x, noise = rng.normal(size=(2, 2000))
    X = np.append(x, x)[:, None]
    y = np.append(x + noise, -x - noise) + 1e-8 * X[:, 0]
    assert relative_error(fit(da.from_array(X, 2000), y), exact_fit(X, y)) < 1e-10


def test_a_series_in_another_order_is_refused(table):
    shuffled = table.dropna().sample(frac=1, random_state=0)
    frame = dd.from_pandas(shuffled, 3)
    for target in shuffled["price"], frame.sort_values("price")["price"].repartition(npartitions=2):
        with pytest.raises(InputError, match="different indexes"):
            fit(frame[["size"]], target)

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

from linreg import FileError, InputError, LinregError, fit, fit_cv, load, train
from linreg.limits import MAX_MODEL_FILE_BYTES
from linreg.results.model_file import _checksum

pytestmark = pytest.mark.filterwarnings("ignore::linreg.LinregWarning")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits, signals or links")


@pytest.fixture
def rows(rng):
    X = rng.normal(size=(30, 3)) * [1, 1e170, 1e-170]
    return X, X[:, 0] + rng.normal(size=30)


@pytest.fixture
def saved(rows, tmp_path):
    fit(*rows, cov="HC3").save(tmp_path / "model.json")
    return tmp_path / "model.json"


FITS = {
    "plain": fit,
    "ridge": lambda X, y: fit(X, y, l2=0.1),
    "no intercept": lambda X, y: fit(X, y, intercept=False, weights=np.arange(30)),
    "several targets": lambda X, y: fit(X, np.column_stack([y, 0 * y]), cov="HC1"),
    "clusters": lambda X, y: fit(X, y, clusters=np.arange(30) % 5),
    "leverage 1": lambda X, y: fit(X * [1, 1, 0] + np.eye(30, 3, 2), y, cov="HC3"),
    "all dropped": lambda X, y: fit(0 * X, y),
    "nothing left": lambda X, y: fit(0 * X, y, intercept=False, cov="HC0"),
    "path": lambda X, y: fit_cv(X, np.column_stack([y, X[:, 0]]), penalties=5),
    "trained": lambda X, y: train(X[:, :1].astype("f4").repeat(3, 1), y, learning_rate=0.01, iterations=9),
    "converged": train,
    "no freedom": lambda X, y: fit(X[:4], y[:4], cov="HC1"),
}


@pytest.mark.parametrize("kind", FITS)
def test_a_saved_or_pickled_model_is_the_same(kind, rows, tmp_path):
    model, X = FITS[kind](*rows), rows[0] * [1, 0, 0]
    predictions = model.predict(X)
    model.save(tmp_path / "model.json")
    for restored in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert (str(restored), restored.to_dict()) == (str(model), model.to_dict())
        assert_array_equal(restored.predict(X), predictions)
        if model.geometry is not None:
            assert_array_equal(restored.intervals(X), model.intervals(X))


def test_the_file_holds_no_rows(rng, tmp_path):
    sizes = []
    for count in 50, 50_000:
        X, y = rng.normal(size=(count, 3)), rng.normal(size=count)
        fit(X, y, clusters=np.arange(count) // 2).save(tmp_path / "model.json")
        text = (tmp_path / "model.json").read_text()
        assert not any(f"{value:.8f}" in text for value in [*X[:50].flat, *y[:50]])
        sizes.append(len(text))
    assert sizes[1] < 1.1 * sizes[0]


def test_reformatting_is_no_damage(saved):
    before = str(load(saved))
    saved.write_text(json.dumps(json.loads(saved.read_text(), parse_int=float), indent=4, sort_keys=True), "utf-8-sig")
    assert str(load(saved)) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace('"rows": 30', '"rows": 31'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2.*upgrade"),
        (lambda text: "a,b\n1,2\n", "not a linreg model file"),
        (lambda text: '{"format": "other"}', "not a linreg model file"),
        (lambda text: '{"a":' * 100_000, "damaged"),
    ],
)
def test_a_bad_file_is_refused(saved, change, message):
    saved.write_text(change(saved.read_text()))
    with pytest.raises(InputError, match=message):
        load(saved)


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with pytest.raises(FileError, match="cannot read"):
        load(tmp_path / "absent.json")
    with open(tmp_path / "huge.json", "wb") as file:
        file.truncate(MAX_MODEL_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        load(tmp_path / "huge.json")


def mutate(value, rng):
    """Replace, shorten or descend into a random part of a JSON value."""
    if isinstance(value, dict | list) and value and rng.random() < 0.8:
        key = rng.choice(list(value)) if isinstance(value, dict) else rng.integers(len(value))
        if rng.random() < 0.1:
            del value[key]
        else:
            value[key] = mutate(value[key], rng)
        return value
    choices = [None, True, -1.0, 0.0, 7.0, 1e300, "x0", [], [[]], [1.0], ["a"], [["a"]], {}, [value], [value, value]]
    return choices[rng.integers(len(choices))]


def check_mutant(path, original, rng):
    """With a matching checksum, so that the checks behind it are reached."""
    document = json.loads(original, parse_int=float)
    del document["checksum"]
    for _ in range(rng.integers(1, 3)):
        key = rng.choice(list(document))
        document[key] = mutate(document[key], rng)
    path.write_text(json.dumps(document | {"checksum": _checksum(document)}))
    try:
        with np.errstate(all="ignore"):
            model = load(path)
            return bool(str(model) and model.to_dict() and model.predict(np.ones((2, len(model.names)))).size)
    except LinregError:
        return False


@pytest.mark.parametrize("kind", ["leverage 1", "path", "trained"])
def test_any_contents_give_a_working_model_or_a_linreg_error(kind, rows, tmp_path, rng):
    FITS[kind](*rows).save(path := tmp_path / "model.json")
    original = path.read_text()
    assert {check_mutant(path, original, rng) for _ in range(1500)} == {True, False}


SAVE = """
import os, resource, signal, sys
import linreg
model = linreg.fit([1, 2, 4], [1, 2, 3])
{sabotage}
model.save(sys.argv[1])
"""


@posix_only
@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))", "FileError: cannot write"),
        ("os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)", ""),
    ],
)
def test_a_full_disk_or_a_kill_leaves_the_old_file_whole(saved, sabotage, complaint):
    before = saved.read_bytes()
    result = subprocess.run([sys.executable, "-c", SAVE.format(sabotage=sabotage), saved], capture_output=True)
    assert result.returncode != 0
    assert complaint in result.stderr.decode()
    assert saved.read_bytes() == before
    if complaint:
        assert list(saved.parent.iterdir()) == [saved]


@posix_only
def test_saving_keeps_links_and_permissions(saved):
    saved.chmod(0o600)
    (link := saved.with_name("link.json")).symlink_to(saved)
    fit([1, 2, 4], [1, 2, 3]).save(link)
    assert (link.is_symlink(), saved.stat().st_mode & 0o777, load(saved).rows) == (True, 0o600, 3)


def test_version_1_files_open_whole():
    """Each is of y = 2,1,4,3,7,5,9,8 on x = 1..8; the first also has the category d = a,b,b,a,b,a,b,a."""
    folder = Path(__file__).parent / "version_1"
    frame = pd.DataFrame({"x": np.arange(1.0, 9), "d": list("abbababa"), "y": [2, 1, 4, 3, 7, 5, 9, 8]})
    model, expected = load(folder / "least_squares.json"), smf.ols("y ~ x + d", frame).fit(cov_type="HC3", use_t=True)
    assert model.names == ("x", "d[b]")
    assert_allclose([model.coef, model.stderr], [expected.params[["x", "d[T.b]"]], expected.bse[["x", "d[T.b]"]]])
    assert_allclose(np.transpose(model.intervals(frame)[1:3]), expected.get_prediction(frame).conf_int(obs=True))
    assert "Standard errors: HC3" in str(model)

    ridge = load(folder / "cross_validated.json")
    assert_allclose(ridge.path.coef[:, 0], 44.5 / 42 / (1 + np.array([1, 0.125])))
    assert (ridge.penalty.l2, ridge.path.chosen, ridge.coef[0]) == (0.125, 1, ridge.path.coef[1, 0])

    trained = load(folder / "trained.json")
    assert_allclose([*trained.coef, trained.intercept, *trained.history.loss], [0.55, 0.0975, 31.125])
    assert "Steps: 1" in str(trained)

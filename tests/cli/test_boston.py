import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from linreg.cli.boston import main
from linreg.cli.recipes import bundled_table

PORT = Path(__file__).parents[2] / "examples" / "csharp_port.py"
TABLE = np.loadtxt(bundled_table(), delimiter=",", skiprows=1)


@pytest.fixture
def output(capsys):
    def run(*arguments):
        assert main(list(map(str, arguments))) == 0
        return capsys.readouterr().out

    return run


def test_the_table_is_the_published_one():
    assert TABLE.shape == (506, 14)
    assert TABLE[:, 13].sum() == pytest.approx(11401.6, abs=1e-9)


@pytest.mark.simd
def test_the_command_and_the_port_print_the_published_figures(output, capsys):
    printed = output()
    for line in "48000 | MSE: 19.43581 |", " a13 =  -3.8503\n", "\nMSE on test data: 29.49182\n":
        assert line in printed
    runpy.run_path(str(PORT))["main"]()
    assert capsys.readouterr().out == printed


@pytest.mark.simd
def test_the_output_is_that_of_dotnet(output, reference_data):
    assert output() == (reference_data / "boston-dotnet-output.txt").read_text()


@pytest.mark.simd
@pytest.mark.parametrize("option", [("--steps", "moments"), ("--standardize", "single-pass")])
def test_other_arithmetic_stays_close(output, option):
    for word, expected in zip(output(*option).split(), output().split(), strict=True):
        assert word == expected or abs(float(word) - float(expected)) <= 0.0004


def test_it_runs_from_any_folder_on_numpy_alone(tmp_path):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['polars', 'scipy', 'narwhals', 'tqdm', 'threadpoolctl']));"
        "from linreg.cli.boston import main; sys.exit(main())"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("29.49182\n"), done.stderr
    assert done.stderr.startswith("Took ")


def test_the_last_line_is_yellow_on_a_terminal(output, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert output().endswith("\x1b[33mMSE on test data: 29.49182\x1b[0m\n")


@pytest.mark.simd
@pytest.mark.parametrize("scale_by", ["train", "all"])
def test_ridge_equals_a_plain_loop_over_the_rows(output, scale_by):
    rng = np.random.default_rng(7)
    rows = TABLE[rng.permutation(506)]
    X, y, w, b = rows[:, :13], rows[:, 13], rng.random(13), 1.1
    known = X[:404] if scale_by == "train" else X
    X = (X - known.mean(axis=0)) / known.std(axis=0)
    for _ in range(3000):
        errors = (X[:404] * w).sum(axis=1) + b - y[:404]
        by_row = errors[:, None] * X[:404]
        w, b = w - 0.001 * (2 * by_row.mean(axis=0) + 2 * 0.5 * w), b - 0.001 * 2 * errors.mean()
    squares = (X @ w + b - y) ** 2
    options = ["--recipe", "ridge", "--seed", 7, *(["--scale-by", "all"] if scale_by == "all" else [])]
    found = json.loads(output(*options, "--json"))
    assert (found["train_rows"], found["test_rows"]) == (404, 102)
    assert [*found["coef"], found["intercept"], found["train_mse"], found["test_mse"]] == pytest.approx(
        [*w, b, squares[:404].mean(), squares[404:].mean()], abs=1e-9
    )
    assert f"MSE on test data:     {found['test_mse']:.5f}" in output(*options)


def test_repeats_show_the_spread(output):
    """The margins are about three standard errors of each percentile."""
    options = "--recipe", "ridge", "--scale-by", "all", "--steps", "moments", "--repeats"
    found = json.loads(output(*options, 2000, "--json"))
    assert list(found["train_mse"].values()) == pytest.approx([23.3, 26.5, 28.6], abs=0.4)
    assert list(found["test_mse"].values()) == pytest.approx([16.7, 26.8, 42.5], rel=0.05)
    assert found["test_below_train"] == pytest.approx(0.49, abs=0.04)
    assert output(*options, 3).startswith("MSE over 3 splits")


def test_another_table_and_other_settings(output, tmp_path):
    path = tmp_path / "line.csv"
    path.write_text("x;y\n" + "".join(f"{x};{2 * x + 1}\n" for x in range(8)))
    options = "--data", path, "--learning-rate", 0.1, "--iterations", 2000, "--train-ratio", 0.75, "--l2", 0
    found = json.loads(output(*options, "--json"))
    assert (found["test_rows"], found["iterations"], found["test_mse"]) == (2, 2000, pytest.approx(0, abs=1e-8))
    assert "| a1:   4.5826 | ... | b:   8.0000" in output(*options)
    assert output("--data", bundled_table()) == output()


@pytest.mark.parametrize(
    ("arguments", "contents", "message"),
    [
        (["--learning-rate", "0.5"], None, "largest stable rate"),
        (["--learning-rate", "nan"], None, "above 0"),
        (["--iterations", "-1"], None, "whole number"),
        (["--train-ratio", "1"], None, "0 test rows"),
        (["--train-ratio", "70"], None, "from 0 to 1"),
        (["--seed", "99999999999"], None, "32-bit"),
        (["--repeats", "0"], None, "at least 1"),
        (["--recipe", "rigde"], None, "did you mean ridge"),
        (["--data", "absent.csv"], None, "absent.csv"),
        ([], "y\n1\n2\n", "one column"),
        ([], "x,y\n1,2\n3,\n4,5\n", "data row 2, column 2"),
        ([], "x,y\n1,2\n3,1e60\n4,5\n", "too large for float32"),
        ([], "x,y\n1,2\n3,high\n4,5\n", "high"),
        ([], "x,y\n1,1e30\n2,-1e30\n3,1e30\n4,1e30\n", "no longer a number"),
    ],
)
def test_bad_input_gets_one_line(capsys, tmp_path, arguments, contents, message):
    if contents:
        (tmp_path / "table.csv").write_text(contents)
        arguments = ["--data", str(tmp_path / "table.csv")]
    assert main(arguments) != 0
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert message in error

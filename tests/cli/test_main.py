import csv
import io
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from saved import COLUMNS, as_text, save

import linreg
from linreg.cli import holdout, progress
from linreg.cli.main import main
from linreg.tables import pieces

COMMAND = [sys.executable, "-m", "linreg.cli.main"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder with table.csv, and give its output. It must end with `status`."""
    monkeypatch.chdir(tmp_path)
    save(tmp_path, as_text())

    def run(line, status=0):
        assert main(line.split()) == status
        out, err = capsys.readouterr()
        assert err.count("\n") == (status != 0)
        return err if status else out

    return run


def noisy_line(folder, rng, rows=200):
    x = rng.normal(size=rows)
    y = 2 * x + rng.normal(size=rows)
    save(folder, "x,y\n" + as_text(zip(x.tolist(), y.tolist(), strict=True)), "line.csv")
    return x, y


def test_fit_prints_the_librarys_table_and_show_repeats_it(run):
    printed = run("fit table.csv --save model.json")
    assert printed == f"{linreg.fit('table.csv', 'price')}\n" == run("show model.json")
    assert "fit of price" in printed
    assert run("show model.json --json --level 0.9") == run("fit table.csv --json --level 0.9")


@pytest.mark.parametrize(
    ("options", "method", "keywords"),
    [
        ("--features AREA,age --cov hc3", linreg.fit, {"features": ["area", "age"], "cov": "HC3"}),
        ("--weights age --no-intercept", linreg.fit, {"weights": "age", "intercept": False}),
        ("--frequencies age --ignore town", linreg.fit, {"frequencies": "age", "features": ["area"]}),
        ("--clusters town", linreg.fit, {"clusters": "town"}),
        ("--l1 0.5 --l2 2 --no-standardize", linreg.fit, {"l1": 0.5, "l2": 2, "standardize": False}),
        ("--cv --folds 4 --rule 1se --seed 3", linreg.fit_cv, {"folds": 4, "rule": "1se", "seed": 3}),
        (
            "--folds loo --l1-ratio 0 --penalties 1,2",
            linreg.fit_cv,
            {"folds": "loo", "l1_ratio": 0, "penalties": [1, 2]},
        ),
    ],
)
def test_options_reach_the_library(run, options, method, keywords):
    assert json.loads(run(f"fit table.csv --json {options}")) == method("table.csv", "price", **keywords).to_dict()


def test_incomplete_rows_are_left_out_and_counted(run, tmp_path):
    save(tmp_path, as_text().replace("80.25", "NA"))
    assert "Left out 1 row with missing values ('area' in 1)" in run("fit table.csv")
    assert "line 3 of table.csv" in run("fit table.csv --missing raise", 1)


@pytest.mark.parametrize("piece_bytes", [1000, 1 << 20])
def test_holdout_scores_rows_that_the_fit_never_saw(run, tmp_path, monkeypatch, rng, piece_bytes):
    monkeypatch.setattr(pieces, "PIECE_BYTES", piece_bytes)
    x, y = noisy_line(tmp_path, rng)
    found = json.loads(run("fit line.csv --holdout 0.3 --json"))
    held = holdout.Holdout(0.3, 0)._is_held(linreg.sources.open.open_rows(x, y))
    line = np.polyfit(x[~held], y[~held], 1)
    assert (found["rows"], found["holdout"]["rows"], found["omitted"]["weightless"]) == (140, 60, 0)
    assert found["terms"][1]["coef"] == pytest.approx(line[0])
    assert found["holdout"]["mse"] == pytest.approx(np.mean((np.polyval(line, x[held]) - y[held]) ** 2))


def test_holdout_counts_rows_of_a_level_that_it_took_from_the_fit(run, tmp_path):
    save(tmp_path, "g,y\n" + "a,1\na,2\n" * 5 + "b,3\nc,4\n")
    assert "or a new level: 1 row." in run("fit table.csv --holdout 0.5")


def test_predict_gives_a_line_for_each_row(run, tmp_path):
    run("fit table.csv --save model.json")
    save(tmp_path, "id;TOWN;age;area\n=1+1;Fenway;12;120,5\n-5;Fenway;;80\n", "new.csv")
    run("predict model.json new.csv --keep id,area --interval prediction --level 0.9 -o out.csv")
    header, first, second = csv.reader(io.StringIO((tmp_path / "out.csv").read_text()))
    expected = linreg.load("model.json").intervals("table.csv", level=0.9)
    assert header == ["id", "area", "prediction", "lower", "upper"]
    assert first[:2] == ["'=1+1", "120,5"]
    assert list(map(float, first[2:])) == pytest.approx([values[0] for values in expected[:3]], rel=1e-13)
    assert second == ["-5", "80", "NaN", "NaN", "NaN"]


def test_predict_streams_several_targets_under_one_header(run, monkeypatch):
    run("fit table.csv --target price --target area --save model.json")
    header, *rows = csv.reader(io.StringIO(run("predict model.json table.csv table.csv")))
    assert header == ["prediction[price]", "prediction[area]"]
    assert np.array(rows, dtype=float).tolist() == linreg.load("model.json").predict("table.csv").tolist() * 2


def test_a_failed_prediction_leaves_the_old_output(run, tmp_path):
    run("fit table.csv --save model.json")
    save(tmp_path, as_text().replace("Fenway", "Roxbury"), "new.csv")
    old = save(tmp_path, "old", "out.csv")
    assert "'Roxbury'" in run("predict model.json table.csv new.csv -o out.csv", 1)
    assert old.read_text() == "old"


def test_plot(run, tmp_path):
    run("fit table.csv --plot fit.png")
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "fit, predict or show"),
        ("fti table.csv", 2, "did you mean fit?"),
        ("fit table.csv --targte price", 2, "did you mean --target?"),
        ("fit table.csv --target prize", 1, "did you mean 'price'?"),
        ("fit table.csv --ignore price", 1, "'town', but that holds text"),
        ("fit none.csv", 1, "cannot read none.csv"),
        ("fit table.csv --holdout 20", 2, "between 0 and 1"),
        ("fit table.csv --cv --l2 1", 2, "--l2 does not go with"),
        ("fit table.csv --save ./table.csv", 2, "is an input"),
        ("fit table.csv --save a.png --plot a.png", 2, "two outputs"),
        ("fit table.csv --save no/model.json", 1, "folder does not exist"),
        ("predict table.csv none.csv -o table.csv", 2, "is an input"),
        ("show table.csv", 1, "table.csv"),
    ],
)
def test_a_mistake_takes_one_line(run, tmp_path, line, status, message):
    assert message in run(line, status)
    assert (tmp_path / "table.csv").read_text() == as_text()


def test_names_cannot_control_the_terminal(run, tmp_path):
    save(tmp_path, as_text().replace("area", "\x1b[2Jarea").replace("Fenway", "\x1b[31mF"))
    assert "\x1b" not in run("fit table.csv") + run("fit table.csv --target nothing", 1)


def test_progress_shows_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "PATIENCE_SECONDS", 0)
    assert list(progress.counting([3, 4], int)) == [3, 4]
    assert " rows" in capsys.readouterr().err


def test_standard_input():
    output = subprocess.check_output([*COMMAND, "fit", "-", "--cov", "HC1", "--json"], input=as_text().encode())
    assert json.loads(output)["rows"] == len(COLUMNS["price"])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes")
def test_a_closed_pipe_is_quiet(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*COMMAND, "fit", save(tmp_path, as_text())], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_a_waiting_read():
    restore = "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)"
    code = f"{restore}; from linreg.cli.main import main; sys.exit(main(['fit', '-']))"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # More than a pipe holds, so the command is reading by the time that this returns.
        process.stdin.write(b"1,2\n" * 300_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
        assert process.stderr.read() == b"linreg: interrupted\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('x\n1\n""\n3\n', [2, np.nan, 6]),
        ('x\n1\n\n3\n""\n\n', [2, np.nan, 6, np.nan]),
        ("x,z\n1,1\n,\n\n3,1\n,\n,\n", [2, np.nan, 6]),
        ("x\n10\n20\n30\n40\n100\n", [20, 40, 60, 80, 200]),
    ],
)
def test_predictions_line_up_with_the_rows(run, tmp_path, text, expected):
    save(tmp_path, "x,y\n1,2\n2,4\n4,8\n", "line.csv")
    save(tmp_path, text, "new.csv")
    run("fit line.csv --save model.json")
    np.testing.assert_allclose(np.array(run("predict model.json new.csv").split()[1:], float), expected)


def test_a_first_file_without_rows_changes_nothing(run, tmp_path):
    save(tmp_path, as_text().splitlines()[0], "empty.csv")
    assert run("fit empty.csv table.csv") == run("fit table.csv")

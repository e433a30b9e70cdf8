import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linreg
from linreg import InputError, fit, fit_cv
from linreg.cli import boston

ROW_PANELS = ["Predicted against actual", "Residuals", "Normal Q-Q"]


@pytest.fixture
def table(rng):
    X = rng.normal(size=(80, 2))
    return pd.DataFrame({"_a": X[:, 0], "$b^$\x1b": X[:, 1], r"$\oops$": X.sum(axis=1) + rng.normal(size=80)})


def panels(figure):
    return {axes.get_title(): axes for axes in figure.axes if axes.get_title()}


def test_the_points_are_the_diagnostics(table, tmp_path):
    model = fit(table, r"$\oops$")
    drawn, figures = panels(model.plot(table, path=tmp_path / "fit.png")), model.diagnostics(table)
    assert list(drawn) == [*ROW_PANELS, "Leverage"]
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    assert_allclose(drawn["Residuals"].lines[0].get_data(), [figures.fitted, figures.residuals])
    assert_allclose(drawn["Normal Q-Q"].lines[0].get_ydata(), np.sort(figures.studentized))
    assert drawn["Leverage"].get_legend().texts[0].get_text() == f"row {figures.cooks_distance.argmax()}"


def test_names_stay_text_in_the_path(table, tmp_path):
    drawn = panels(fit_cv(table, r"$\oops$").plot(table, path=tmp_path / "path.svg"))
    assert list(drawn) == [*ROW_PANELS, "Penalty path", "Cross-validation"]
    labels = drawn["Penalty path"].get_legend().texts
    assert {label.get_text().strip() for label in labels} == {"_a", r"$b^$\x1b"}
    assert not any(label.get_parse_math() for label in [*labels, drawn["Residuals"].xaxis.label])


def test_the_loss_curve_needs_no_rows(table, tmp_path):
    model = linreg.train(table, r"$\oops$", learning_rate=0.01, iterations=2000)
    assert_allclose(
        panels(model.plot(path=tmp_path / "loss.pdf"))["Training loss"].lines[0].get_ydata(), model.history.loss
    )


def test_many_rows_are_all_counted_and_the_outlier_shows(rng, tmp_path):
    frame = pd.DataFrame({"x": rng.normal(size=60_000), "y": rng.normal(size=60_000)})
    frame.loc[31_000] = 4, 90
    chunks = [frame[:25_000], frame[25_000:]]
    drawn = panels(fit(chunks, "y").plot(chunks, path=tmp_path / "fit.png"))
    assert [drawn[name].collections[0].get_array().sum() for name in ("Residuals", "Leverage")] == [60_000] * 2
    assert drawn["Leverage"].get_legend().texts[0].get_text() == "row 31000"
    assert drawn["Normal Q-Q"].lines[0].get_ydata().max() > 80


@pytest.mark.filterwarnings("ignore::linreg.LinregWarning")
@pytest.mark.parametrize("rows", [1, 2, 6000])
def test_a_degenerate_fit_can_be_drawn(rows, tmp_path):
    x, y = np.arange(rows), np.ones(rows)
    assert list(panels(fit(x, y).plot(x, y, path=tmp_path / "fit.png"))) == ROW_PANELS


def test_what_cannot_be_drawn_is_refused(table):
    model = fit(table, "_a")
    for arguments, message in ({}, "pass X and y"), ({"X": table, "path": "a.txt"}, "must end in"):
        with pytest.raises(InputError, match=message):
            model.plot(**arguments)


def test_the_tutorial_draws_its_run(tmp_path, capsys):
    assert boston.main(["--recipe", "ridge", "--plot", str(tmp_path / "run.svg")]) == 0
    assert "Training loss" in (tmp_path / "run.svg").read_text(encoding="utf-8")
    assert boston.main(["--repeats", "3", "--plot", str(tmp_path / "run.svg")]) == 2
    assert "does not go with --repeats" in capsys.readouterr().err

import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from linreg import LinregWarning, fit
from linreg.printing import display_width
from linreg.sources.terms import Terms

x = np.arange(1.0, 9.0)
d = np.array([0, 1, 1, 0, 1, 0, 1, 0.0])
y = np.array([2, 1, 4, 3, 7, 5, 9, 8.0])

# The figures are statsmodels' for the same rows.
TABLE = """\
Least squares fit of y on 8 rows

              Estimate  Std. error      t       p      2.5%    97.5%
(intercept)  -0.679217     1.15548  -0.59  0.5822  -3.64948  2.29105
x0             1.09036    0.201335   5.42  0.0029  0.572814  1.60791 **
x1             1.29518    0.922631   1.40  0.2193  -1.07652  3.66688

Residual deviation: 1.29701 on 5 degrees of freedom
R-squared: 0.857136, adjusted: 0.799990
F: 15.00 on 2 and 5 degrees of freedom, p: 0.0077
AIC: 29.10, BIC: 29.34
Significance: *** p < 0.001, ** p < 0.01, * p < 0.05"""


def renamed(model, *names):
    schema = replace(model.terms.schema, features=names, targets=names[:1])
    return replace(model, terms=Terms(schema, (), True))


def test_the_table():
    assert str(fit(np.column_stack([x, d]), y)) == TABLE


def test_the_same_figures_as_strict_json():
    with pytest.warns(LinregWarning):
        model = fit(np.column_stack([x, d, 1 - d]), y, cov="HC1")
    data = json.loads(json.dumps(model.to_dict(), allow_nan=False))
    assert [term["name"] for term in data["terms"]] == ["(intercept)", "x0", "x1", "x2"]
    assert [term["stderr"] for term in data["terms"]] == [model.intercept_stderr, *model.stderr[:2], None]
    assert (data["rows"], data["r2"], data["cov"], data["dropped"]) == (8, model.r2, "HC1", ["x2"])


def test_each_target_has_a_table():
    model = fit(x, np.column_stack([y, d]))
    assert [part["terms"][1]["coef"] for part in model.to_dict()["targets"]] == list(model.coef[:, 0])
    assert str(model).count("Estimate") == 2


def test_names_stay_text_on_a_terminal():
    text = str(renamed(fit(np.column_stack([x, d]), y), "a\x1b[2J\nb\u202e", "價格"))
    assert all(line.isprintable() for line in text.splitlines())
    assert r"a\x1b[2J\nb\u202e" in text
    assert len({display_width(line.rstrip("* ")) for line in text.splitlines()[2:6]}) == 1


def test_names_stay_text_in_html():
    tags, texts, parser, name = set(), [], HTMLParser(), '<script>"$x$"&amp;</script>'
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(renamed(fit(x, y), name)._repr_html_())
    assert "script" not in tags
    assert name in texts

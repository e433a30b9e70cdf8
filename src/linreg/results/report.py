"""The table of a model: as data, as text and as HTML."""

import html
import math
import textwrap
from typing import Any, NamedTuple

import numpy as np

from linreg.printing import display_width, plain_text
from linreg.results.fitted import Fitted
from linreg.results.inference import infer
from linreg.results.notes import counted, notes

TERM_FIGURES = ("stderr", "t", "p", "lower", "upper", "vif")
TARGET_FIGURES = ("adjusted_r2", "sigma", "f", "f_p", "log_likelihood", "aic", "bic")
MODEL_FIGURES = ("level", "cov", "clusters", "df", "residual_df", "model_df")
STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _target_figures(model: Fitted, level: float) -> list[dict[str, Any]]:
    """All that the table shows, for each target."""
    names, parameters = model.parameter_names(), model.parameters()
    inference = None if model.geometry is None else infer(model, level)
    columns = {"coef": parameters, "stderr": parameters * np.nan}
    figures, shared = {"r2": np.atleast_1d(model.r2)}, {}
    if inference is not None:
        columns |= {key: np.broadcast_to(getattr(inference, key), parameters.shape) for key in TERM_FIGURES}
        figures |= {key: np.atleast_1d(getattr(inference, key)) for key in TARGET_FIGURES}
        shared = {key: getattr(inference, key) for key in MODEL_FIGURES}
    return [
        {
            "target": target,
            **{key: _finite(values[k]) for key, values in figures.items()},
            **shared,
            "terms": [
                {"name": name, **{key: _finite(values[k, j]) for key, values in columns.items()}}
                for j, name in enumerate(names)
            ],
        }
        for k, target in enumerate(model.terms.schema.targets)
    ]


def as_dict(model: Fitted, level: float) -> dict[str, Any]:
    targets = _target_figures(model, level)
    return {
        "rows": model.rows,
        **(targets[0] if len(targets) == 1 else {"targets": targets}),
        "penalty": None if model.penalty is None else vars(model.penalty).copy(),
        "dropped": list(model.dropped),
        "omitted": vars(model.omitted) | {"by_column": dict(model.omitted.by_column)},
        "notes": notes(model),
    }


class _Section(NamedTuple):
    title: str
    cells: list[list[str]]
    """The header, and then a row for each parameter."""
    footer: list[str]


def _number(value: float | None, digits: int = 6) -> str:
    if value == 0:
        return "0"
    return "NaN" if value is None else f"{value:#.{digits}g}".removesuffix(".")


def _p_value(p: float | None) -> str:
    if p is not None and p < 1e-4:
        return "<1e-300" if p < 1e-300 else f"{p:.1e}"
    return _fixed(p, 4)


def _fixed(value: float | None, decimals: int) -> str:
    return _number(value, 3) if value is None or abs(value) >= 1e12 else f"{value:.{decimals}f}"


def _method(model: Fitted) -> str:
    penalty = model.penalty
    if model.history is not None:
        return "Gradient descent"
    if penalty is None:
        return "Weighted least squares" if model.weighted else "Least squares"
    return "Ridge" if not penalty.l1 else "Elastic net" if penalty.l2 else "Lasso"


def _term_cells(term: dict[str, Any]) -> list[str]:
    stars = next((stars for bound, stars in STARS if term["p"] is not None and term["p"] < bound), "")
    numbers = [_number(term[key]) for key in ("coef", "stderr", "lower", "upper")]
    return [
        plain_text(term["name"]),
        *numbers[:2],
        _fixed(term["t"], 2),
        _p_value(term["p"]),
        *numbers[2:],
        stars,
    ]


def _tested_section(title: str, figures: dict[str, Any], r2: str) -> _Section:
    tail = 50 * (1 - figures["level"])
    header = ["", "Estimate", "Std. error", "t", "p", f"{tail:g}%", f"{100 - tail:g}%", ""]
    cells = [header, *map(_term_cells, figures["terms"])]
    footer = [
        f"Residual deviation: {_number(figures['sigma'])} on {figures['residual_df']:,} degrees of freedom",
        f"{r2}, adjusted: {_fixed(figures['adjusted_r2'], 6)}",
        f"F: {_fixed(figures['f'], 2)} on {figures['model_df']:,} and {figures['df']:,} degrees of freedom, "
        f"p: {_p_value(figures['f_p'])}",
        f"AIC: {_fixed(figures['aic'], 2)}, BIC: {_fixed(figures['bic'], 2)}",
    ]
    if figures["cov"] != "classical":
        clusters = f", {figures['clusters']:,} clusters" if figures["clusters"] else ""
        footer.append(f"Standard errors: {figures['cov']}{clusters}")
    if any(row[-1] for row in cells):
        footer.append("Significance: " + ", ".join(f"{stars} p < {bound}" for bound, stars in STARS))
    return _Section(title, cells, footer)


def _settings(model: Fitted) -> list[str]:
    lines, penalty, path, history = [], model.penalty, model.path, model.history
    if penalty is not None:
        columns = "the standardised columns" if penalty.standardize else "the columns as given"
        lines.append(f"Penalty: l1 = {penalty.l1:.6g}, l2 = {penalty.l2:.6g}, on {columns}")
    if path is not None:
        lines.append(
            f"Cross-validation: chose l1/2 + l2 = {path.penalties[path.chosen]:.6g} of {len(path.penalties)} values, "
            f"MSE {path.cv_mse[path.chosen]:.6g} (standard error {path.cv_stderr[path.chosen]:.3g})"
        )
    if history is not None and len(history.iterations):
        lines.append(f"Steps: {int(history.iterations[-1]):,}")
    return lines


def _sections(model: Fitted, level: float) -> list[_Section]:
    sections = []
    for figures in _target_figures(model, level):
        title = f"{_method(model)} fit of {plain_text(figures['target'])} on {counted(model.rows)}"
        r2 = f"R-squared{'' if model.terms.intercept else ' (uncentred)'}: {_fixed(figures['r2'], 6)}"
        if model.geometry is None:
            cells = [[plain_text(term["name"]), _number(term["coef"]), ""] for term in figures["terms"]]
            sections.append(_Section(title, [["", "Estimate", ""], *cells], [r2, *_settings(model)]))
        else:
            sections.append(_tested_section(title, figures, r2))
            sections[-1].footer.extend(_settings(model))
    return sections


def _aligned(cells: list[list[str]]) -> list[str]:
    """Names to the left, numbers to the right, and stars after them."""
    widths = [max(map(display_width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for name, *numbers, stars in cells:
        padded = "".join(number.rjust(width + 2) for number, width in zip(numbers, widths[1:-1], strict=True))
        lines.append(f"{name}{' ' * (widths[0] - display_width(name))}{padded} {stars}".rstrip())
    return lines


def as_text(model: Fitted, level: float) -> str:
    paragraphs = []
    for title, cells, footer in _sections(model, level):
        paragraphs += [[title], _aligned(cells), footer]
    paragraphs.append([textwrap.fill(note, 100, subsequent_indent="  ") for note in notes(model)])
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def as_html(model: Fitted) -> str:
    def tagged(tag: str, texts: list[str], attributes: str = "") -> str:
        return "".join(f"<{tag}{attributes}>{html.escape(text)}</{tag}>" for text in texts)

    parts = []
    for title, (header, *rows), footer in _sections(model, 0.95):
        left = ' style="text-align:left"'
        body = "".join(f"<tr>{tagged('th', row[:1], left)}{tagged('td', row[1:])}</tr>" for row in rows)
        head = f"{tagged('caption', [title])}<thead><tr>{tagged('th', header)}</tr></thead>"
        parts.append(f"<table>{head}<tbody>{body}</tbody></table>{tagged('div', footer)}")
    # The classes keep a notebook from reading dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}{tagged("p", notes(model))}</div>'

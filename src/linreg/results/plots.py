"""The pictures of a model: its residuals, its loss curve and its penalty path."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from linreg.errors import InputError, import_extra
from linreg.output import replacing
from linreg.printing import plain_text
from linreg.results.fitted import Fitted
from linreg.results.plot_points import EXTREME_ROWS, Points
from linreg.results.records import History, PenaltyPath

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")
INK, ACCENT, GUIDE = "#1f5f9f", "#c8501e", "#666666"
# Names are text: a dollar sign starts no formula, and nothing reaches LaTeX.
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    "legend.frameon": False,
}
NAMED_PATHS = 8
DRAWN_PATHS = 300


def check_request(model: Fitted, has_rows: bool, target: int, path: str | os.PathLike[str] | None) -> None:
    """Refuse what cannot be drawn, before any row is read."""
    check_destination(path)
    if not (has_rows or model.history or model.path):
        raise InputError("a model keeps no rows, so its plots need them: pass X and y")
    if target not in range(len(model.terms.schema.targets)):
        raise InputError(f"target must be an index below {len(model.terms.schema.targets)}; got {target!r}")


def check_destination(path: str | os.PathLike[str] | None) -> None:
    import_extra("matplotlib", "matplotlib", "plotting")
    if path is not None and Path(path).suffix[1:].lower() not in FORMATS:
        raise InputError(f"the name of a plot must end in .{', .'.join(FORMATS)}; got {os.fspath(path)!r}")


def draw(model: Fitted, points: Points | None, target: int, path: str | os.PathLike[str] | None) -> Figure:
    import matplotlib
    from matplotlib.figure import Figure

    name = _label(model.terms.schema.targets[target])
    panels = _panels(model, points, target, name)
    columns = len(panels) if len(panels) <= 3 else (len(panels) + 1) // 2
    rows = -(-len(panels) // columns)
    with matplotlib.rc_context(STYLE):
        create = import_extra("matplotlib.pyplot", "matplotlib", "plotting").figure if path is None else Figure
        figure: Figure = create(figsize=(5 * columns + 0.5, 4 * rows + 0.3), layout="constrained")
        for i, panel in enumerate(panels):
            panel(figure.add_subplot(rows, columns, i + 1))
        title = f"Fit of {name} on {model.rows:,} rows"
        if points is not None and points.total != model.rows:
            title += f", shown on {points.total:,}"
        if (count := len(model.terms.schema.targets)) > 1:
            title += f" (target {target + 1} of {count})"
        figure.suptitle(title)
    if path is not None:
        with replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=110)
    return figure


def _panels(model: Fitted, points: Points | None, target: int, name: str) -> list[Callable[[Axes], None]]:
    panels: list[Callable[[Axes], None]] = []
    if points is not None:
        panels += [partial(_predicted, points, name), partial(_residuals, points, name), partial(_normal_qq, points)]
        if not np.isnan(points.figures.studentized).all():
            panels.append(partial(_leverage, points))
    if model.history is not None:
        panels.append(partial(_loss, model.history))
    if model.path is not None:
        panels += [partial(_coefficient_path, model.path, model.names, target), partial(_cv_curve, model.path)]
    return panels


def _label(name: str) -> str:
    text = plain_text(name)
    return text if len(text) <= 40 else text[:37] + "..."


def _scatter(axes: Axes, points: Points, plane: int) -> None:
    """A dot for each row, or for many rows a density in which a single one still shows."""
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    if points.densities is None:
        size, alpha = (3, 0.35) if points.total > 1000 else (4.5, 0.6)
        axes.plot(*points.planes()[plane], "o", color=INK, markersize=size, mew=0, alpha=alpha)
        return
    counts, (x, y) = points.densities[plane], points.limits()[plane]
    colours = LinearSegmentedColormap.from_list("rows", ["#7fb2e0", INK, "#0a1c33"])
    edges = (np.linspace(low, high, len(counts) + 1) for low, high in (x, y))
    mesh = axes.pcolormesh(*edges, counts, cmap=colours, norm=LogNorm(1, max(counts.max(), 10)), rasterized=True)
    axes.use_sticky_edges = False
    axes.figure.colorbar(mesh, ax=axes, label="Rows", format="{x:,.0f}", aspect=40, pad=0.01)


def _predicted(points: Points, name: str, axes: Axes) -> None:
    _scatter(axes, points, 0)
    axes.axline((points.figures.fitted[0],) * 2, slope=1, color=GUIDE, linewidth=1)
    axes.set(title="Predicted against actual", xlabel=f"Actual {name}", ylabel=f"Predicted {name}")


def _residuals(points: Points, name: str, axes: Axes) -> None:
    fitted, residuals, sample = points.figures.fitted, points.figures.residuals, points.sampled()
    _scatter(axes, points, 1)
    axes.axhline(0, color=GUIDE, linewidth=1)
    if len(sample) >= 60:
        bins = np.array_split(sample[np.argsort(fitted[sample])], min(len(sample) // 20, 25))
        trend = [(fitted[rows].mean(), residuals[rows].mean()) for rows in bins]
        axes.plot(*np.transpose(trend), color=ACCENT, label="local mean")
        axes.legend(loc="upper right")
    axes.set(title="Residuals", xlabel=f"Predicted {name}", ylabel="Actual − predicted")


def _normal_qq(points: Points, axes: Axes) -> None:
    from scipy.special import ndtri

    values = points.standardized
    sample = np.sort(values[points.sampled()])
    sample = sample[~np.isnan(sample)]
    ordered, shares = sample, (np.arange(len(sample)) + 0.5) / len(sample)
    if points.densities is not None:
        # The tails are known rank by rank, and the sample fills in between them.
        everything, tail = np.sort(values[~np.isnan(values)]), (np.arange(EXTREME_ROWS) + 0.5) / points.total
        low, high = everything[:EXTREME_ROWS], everything[-EXTREME_ROWS:]
        middle = (shares > tail[-1]) & (shares < 1 - tail[-1])
        ordered = np.concatenate([low, sample[middle].clip(low[-1], high[0]), high])
        shares = np.concatenate([tail, shares[middle], 1 - tail[::-1]])
    axes.plot(ndtri(shares), ordered, "o", color=INK, markersize=3.5, mew=0, rasterized=len(ordered) > 2000)
    if len(sample):
        first, third = np.quantile(sample, [0.25, 0.75])
        axes.axline((ndtri(0.25), first), (ndtri(0.75), third), color=GUIDE, linewidth=1)
    kind = "Residual" if np.isnan(points.figures.studentized).all() else "Studentised residual"
    axes.set(title="Normal Q-Q", xlabel="Normal quantile", ylabel=kind)


def _leverage(points: Points, axes: Axes) -> None:
    leverage, residuals = points.figures.leverage, points.figures.studentized
    _scatter(axes, points, 2)
    axes.axhline(0, color=GUIDE, linewidth=1)
    ranked = sorted(points.influential(), key=lambda i: -points.figures.cooks_distance[i])
    for i, marker in zip(ranked, "os^", strict=False):
        where = _label(re.sub(r"(?<= of ).*[/\\]", "", points.labels[points.positions[i]]))  # without the folder
        axes.plot(leverage[i], residuals[i], marker, color=ACCENT, markersize=5, label=where)
    axes.legend(title="Largest Cook's distance", fontsize="small", title_fontsize="small", frameon=True)
    axes.set(title="Leverage", xlabel="Leverage", ylabel="Studentised residual")
    axes.locator_params(axis="x", nbins=5)


def _log_axis(axes: Axes, which: str) -> None:
    """Logarithmic, with plain labels, since formulas are switched off."""
    from matplotlib.ticker import LogFormatter

    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(LogFormatter(labelOnlyBase=False, minor_thresholds=(1, 0.4)))


def _loss(history: History, axes: Axes) -> None:
    loss = history.loss
    axes.plot(history.iterations, loss, color=INK)
    if len(loss) and loss.max() > 5 * loss.min() > 0:
        _log_axis(axes, "y")
    if len(loss) > 1000:
        _log_axis(axes, "x")
    axes.set(title="Training loss", xlabel="Iteration", ylabel="Mean squared error")


def _penalty_axis(path: PenaltyPath, axes: Axes) -> None:
    if path.penalties.min() > 0:
        _log_axis(axes, "x")
    axes.axvline(path.penalties[path.chosen], color=GUIDE, linestyle="--", linewidth=1)
    axes.set_xlabel(f"λ = l1/2 + l2 (chosen: {path.penalties[path.chosen]:.3g})")


def _coefficient_path(path: PenaltyPath, names: tuple[str, ...], target: int, axes: Axes) -> None:
    coef = (path.coef if path.coef.ndim == 2 else path.coef[:, target]) * path.spread
    largest = np.argsort(-np.abs(coef).max(axis=0))[:DRAWN_PATHS]
    if len(largest) > NAMED_PATHS:
        axes.plot(path.penalties, coef[:, largest[NAMED_PATHS:]], color="#bbbbbb", linewidth=0.7)
    lines = axes.plot(path.penalties, coef[:, largest[:NAMED_PATHS]])
    # The leading space keeps a name that starts with an underscore in the legend.
    axes.legend(lines, [f" {_label(names[j])}" for j in largest[:NAMED_PATHS]], fontsize="small", frameon=True)
    _penalty_axis(path, axes)
    axes.set(title="Penalty path", ylabel="Coefficient × deviation of its term")


def _cv_curve(path: PenaltyPath, axes: Axes) -> None:
    lower, upper = path.cv_mse - path.cv_stderr, path.cv_mse + path.cv_stderr
    axes.fill_between(path.penalties, lower, upper, color=INK, alpha=0.2, linewidth=0, label="± 1 standard error")
    axes.plot(path.penalties, path.cv_mse, color=INK)
    axes.legend()
    _penalty_axis(path, axes)
    axes.set(title="Cross-validation", ylabel="Mean squared error")

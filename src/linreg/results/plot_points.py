"""Reduces any number of rows to what a plot can show, in flat memory: a sample, the extremes and densities."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from operator import add

import numpy as np

from linreg.errors import InputError
from linreg.moments.second_pass import map_block_spans, reduce_parts, require_second_pass
from linreg.results.diagnostics import Diagnostics, Influence
from linreg.sources.block import Array, Block, Floats, Source
from linreg.sources.positions import scrambled

# More dots than this only darken the picture, so more rows are drawn as a density.
SAMPLE_ROWS = 5_000
# A sample is too thin in the tails for a Q-Q plot, so this many residuals of each tail are kept.
EXTREME_ROWS = SAMPLE_ROWS // 2
LABELLED_ROWS = 3
DENSITY_CELLS = 110


@dataclass(frozen=True)
class Points:
    total: int
    positions: Array
    values: Floats
    """The figures of `Diagnostics`, a row for each, and a column for each point."""
    labels: dict[int, str]
    """Where the most influential rows are, by position."""
    densities: Array | None = None
    """If rows were thinned out: for each of `planes`, how many of all the rows fall in each cell of its `limits`."""

    @property
    def figures(self) -> Diagnostics:
        return Diagnostics(*self.values)

    @property
    def standardized(self) -> Floats:
        """The studentised residuals, or for a model without leverages the plain ones."""
        figures = self.figures
        return figures.residuals if np.isnan(figures.studentized).all() else figures.studentized

    def planes(self) -> Floats:
        """x and y for each scatter plot: predicted against actual, residuals, and leverage."""
        fitted, residuals, leverage, studentized = self.values[:4]
        return np.array([[fitted + residuals, fitted], [fitted, residuals], [leverage, studentized]])

    def limits(self) -> Floats:
        """The least and the greatest value on each axis of each plane."""
        planes = self.planes()
        least, greatest = np.fmin.reduce(planes, axis=2), np.fmax.reduce(planes, axis=2)
        limits: Floats = np.stack([least, np.where(greatest > least, greatest, least + 1)], axis=2)
        return np.nan_to_num(limits)

    def sampled(self) -> Array:
        return _largest(scrambled(self.positions).astype(np.float64), SAMPLE_ROWS)

    def influential(self) -> Array:
        return _largest(self.figures.cooks_distance, LABELLED_ROWS)

    def thinned(self) -> Points:
        residuals, axes = self.standardized, self.planes().reshape(6, -1)
        tails = [_largest(sign * residuals, EXTREME_ROWS) for sign in (1, -1)]
        edges = [_largest(sign * axis, 1) for axis in axes for sign in (1, -1)]
        kept = np.unique(np.concatenate([self.sampled(), self.influential(), *tails, *edges]))
        named = self.positions[self.influential()]
        labels = {position: label for position, label in self.labels.items() if position in named}
        return Points(self.total, self.positions[kept], self.values[:, kept], labels)

    def merge(self, other: Points) -> Points:
        positions, values = np.append(self.positions, other.positions), np.hstack([self.values, other.values])
        return Points(self.total + other.total, positions, values, self.labels | other.labels).thinned()


def _largest(keys: Floats, count: int) -> Array:
    """The indices of the largest keys that are not NaN."""
    indices = np.arange(len(keys)) if len(keys) <= count else np.argpartition(-keys, count)[:count]
    return indices[~np.isnan(keys[indices])]


def _all_points(influence: Influence, target: int, block: Block) -> Points:
    values, weights = map_block_spans(influence, block)[:, :, target].T, block.row_weights()
    rows = np.flatnonzero(np.isfinite(values[1]) & (True if weights is None else weights > 0))
    return Points(len(rows), block.start + rows, values[:, rows], {})


def _thinned_points(influence: Influence, target: int, block: Block) -> Points:
    points = _all_points(influence, target, block).thinned()
    return replace(points, labels={at: block.locate(at) for at in points.positions[points.influential()].tolist()})


def _densities(influence: Influence, target: int, limits: Floats, block: Block) -> Array:
    shares = (_all_points(influence, target, block).planes() - limits[:, :, :1]) / np.diff(limits)
    cells = np.floor(shares * DENSITY_CELLS).clip(0, DENSITY_CELLS - 1)
    numbers = cells[:, 1] * DENSITY_CELLS + cells[:, 0]
    counts = [np.bincount(plane[~np.isnan(plane)].astype(int), minlength=DENSITY_CELLS**2) for plane in numbers]
    return np.reshape(counts, (-1, DENSITY_CELLS, DENSITY_CELLS))


def sample_points(source: Source, influence: Influence, target: int) -> Points:
    require_second_pass(source, "plots")
    points = reduce_parts(source.numbered(), partial(_thinned_points, influence, target), Points.merge)
    if not points.total:
        raise InputError("there are no complete rows to plot")
    if points.total <= SAMPLE_ROWS:
        return points
    return replace(points, densities=reduce_parts(source, partial(_densities, influence, target, points.limits()), add))

"""Thins any number of rows to those worth drawing, in one pass and flat memory: a sample and the extremes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from linreg.errors import InputError
from linreg.moments.second_pass import map_block_spans
from linreg.results.diagnostics import Diagnostics, Influence
from linreg.sources.block import Array, Block, Floats, Source

# More dots than this only darken the picture.
SAMPLE_ROWS = 20_000
EXTREME_ROWS = 200
LABELLED_ROWS = 3


@dataclass(frozen=True)
class Points:
    total: int
    positions: Array
    values: Floats
    """The figures of `Diagnostics`, a row for each, and a column for each point."""
    labels: dict[int, str]
    """Where the most influential rows are, by position."""

    @property
    def figures(self) -> Diagnostics:
        return Diagnostics(*self.values)

    @property
    def standardized(self) -> Floats:
        """The studentised residuals, or for a model without leverages the plain ones."""
        figures = self.figures
        return figures.residuals if np.isnan(figures.studentized).all() else figures.studentized

    def sampled(self) -> Array:
        """The points that a hash of the position picks, which is the same sample however the rows are cut."""
        mixed = (self.positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
        return _largest(mixed.astype(np.float64), SAMPLE_ROWS)

    def influential(self) -> Array:
        return _largest(self.figures.cooks_distance, LABELLED_ROWS)

    def thinned(self) -> Points:
        figures, residuals = self.figures, self.standardized
        keys = residuals, -residuals, figures.fitted, -figures.fitted, figures.leverage, figures.cooks_distance
        kept = np.unique(np.concatenate([self.sampled(), *(_largest(key, EXTREME_ROWS) for key in keys)]))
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


def _block_points(influence: Influence, target: int, block: Block) -> Points:
    values, weights = map_block_spans(influence, block)[:, :, target].T, block.row_weights()
    rows = np.flatnonzero(np.isfinite(values[1]) & (True if weights is None else weights > 0))
    points = Points(len(rows), block.start + rows, values[:, rows], {}).thinned()
    points.labels.update({at: block.locate(at) for at in points.positions[points.influential()].tolist()})
    return points


def sample_points(source: Source, influence: Influence, target: int) -> Points:
    points = source.reduce(partial(_block_points, influence, target), Points.merge)
    if not points.total:
        raise InputError("there are no complete rows to plot")
    return points

"""What a fit says about single rows: intervals for new ones, and the influence of those it was fitted on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linreg.errors import InputError
from linreg.moments.missing import suspect_rows
from linreg.results.fitted import Fitted
from linreg.results.geometry import Geometry
from linreg.results.linear_map import LinearMap
from linreg.sources.block import Block, Category, Floats
from linreg.sources.terms import Terms


class Intervals(NamedTuple):
    """For each row: the prediction, and an interval about it."""

    fit: Floats
    lower: Floats
    upper: Floats
    stderr: Floats
    """The standard error behind the interval."""


class Diagnostics(NamedTuple):
    """For each row given, NaN where it is incomplete or the value is undefined."""

    fitted: Floats
    residuals: Floats
    leverage: Floats
    """For a row with a frequency, that of one of its copies, as are the three that follow."""
    studentized: Floats
    """The residual over its own standard error."""
    deleted: Floats
    """The same, with the residual deviation of the fit without that row: R's `rstudent`."""
    cooks_distance: Floats


class RowTerms(NamedTuple):
    """A span of rows as a fit sees them."""

    geometry: Geometry
    coordinates: Floats
    """Without the leading 1."""
    residuals: Floats
    """A row for each target."""
    share: Floats | float
    """One copy's part of the total weight."""
    copies: Floats | float

    def leverage(self) -> Floats:
        ones = self.geometry.rank - self.coordinates.shape[1]
        leverage: Floats = self.share * (ones + np.einsum("ij,ij->i", self.coordinates, self.coordinates))
        leverage[np.abs(leverage - 1) < self.geometry.rounding] = 1
        return leverage

    def relative(self) -> Floats:
        """The residuals in units of their root mean square."""
        scale = self.geometry.residual
        relative: Floats = self.residuals / np.where(scale > 0, scale, np.inf)[:, None]
        return relative


class RowView:
    """Turns spans of rows into `RowTerms`."""

    def __init__(self, model: Fitted, residuals: bool = True) -> None:
        self.geometry = model.required_geometry("intervals or leverages")
        self.mapping = self.geometry.mapping(model.terms, np.atleast_2d(model.coef) if residuals else None)

    def of(self, block: Block) -> RowTerms:
        values = self.mapping.apply_rows(block)
        width = len(self.geometry.whitener)
        weights = 1.0 if block.weights is None else block.weights.astype(np.float64)
        copies = 1.0 if block.frequencies is None else block.frequencies.astype(np.float64)
        return RowTerms(self.geometry, values[:, :width], values[:, width:].T, weights / self.geometry.weight, copies)


@dataclass(frozen=True)
class IntervalErrors:
    """For each row and target: the prediction, and the standard error of it or of a new observation."""

    view: RowView
    predictor: LinearMap
    observation: bool

    def __call__(self, block: Block) -> Floats:
        rows, geometry = self.view.of(block), self.view.geometry
        ones = np.ones((block.count, geometry.rank - rows.coordinates.shape[1]))
        errors = geometry.stderr(np.hstack([ones, rows.coordinates]), 0.0 if self.observation else np.nan)
        if self.observation:
            for row in np.flatnonzero(np.less(rows.share, 0))[:1]:
                raise InputError(f"{block.locate(block.start + int(row))}: the weight is negative")
            with np.errstate(divide="ignore", invalid="ignore"):
                errors = np.hypot(errors, geometry.sigma[:, None] / np.sqrt(rows.share * geometry.weight))
        return np.stack([self.predictor.apply_rows(block), errors.T], axis=1)


@dataclass(frozen=True)
class Influence:
    """For each row and target: the figures of `Diagnostics`. Without a view, only the first two are defined."""

    view: RowView | None
    predictor: LinearMap
    residuals: LinearMap
    weighted: bool

    def __call__(self, block: Block) -> Floats:
        block = _without_lost_levels(block, self.predictor.terms)
        fitted = self.predictor.apply_rows(block)
        if self.view is None:
            return np.stack([fitted, self.residuals.apply_rows(block), *[fitted * np.nan] * 4], axis=1)
        rows, geometry = self.view.of(block), self.view.geometry
        if self.weighted and block.weights is None:
            raise InputError("the model was fitted with weights, so its diagnostics need the same weights")
        if not self.weighted and block.weights is not None and ((block.weights > 0) & (block.weights != 1)).any():
            raise InputError("the model was fitted without weights, so its diagnostics take none")
        leverage, df = rows.leverage(), geometry.df
        leverage[np.isnan(rows.residuals).any(axis=0)] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            room = np.where((leverage < 1) & (rows.share * rows.copies > 0), 1 - leverage, np.nan)
            studentized = rows.residuals / geometry.residual[:, None] * np.sqrt(rows.share * df / room)
            deleted = studentized * np.sqrt((df - 1 or np.nan) / np.maximum(df - studentized**2, 0))
            cooks = studentized**2 * leverage / (room * geometry.rank)
        leverage = np.broadcast_to(leverage * (rows.copies > 0), cooks.shape)
        return np.stack([fitted.T, rows.residuals, leverage, studentized, deleted, cooks]).transpose(2, 0, 1)


def _without_lost_levels(block: Block, terms: Terms) -> Block:
    """A level that occurs only in rows which the fit left out is unknown to it, and counts as missing there."""
    categories = []
    for category, (codes, levels) in enumerate(block.categories):
        if (unseen := terms.unseen(block, category)).any():
            codes = np.where(unseen & suspect_rows(block), -1, codes)
        categories.append(Category(codes, levels))
    return replace(block, categories=tuple(categories))

"""Sandwich covariances, HC0 to HC3 and CR1, from a second pass in the fit's whitened coordinates.

There the bread is the identity, and the meat is Σ s·sᵀ over the scores s = (w/W)·residual·u of the rows or
of the clusters. A row of frequency f counts as f separate rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from operator import add

import numpy as np

from linreg.errors import InputError
from linreg.kernels import core
from linreg.moments.second_pass import reduce_spans
from linreg.results.diagnostics import RowView
from linreg.results.model import Model
from linreg.sources.block import Array, Block, Floats, Source

# The power of 1 − leverage that divides a squared residual.
LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


def with_robust_errors(model: Model, source: Source, cov: str, threads: int | None) -> Model:
    """The same model with `cov`, one of LEVERAGE_POWERS or "CR1", in place of its classical covariance."""
    view = RowView(model)
    geometry, rows = view.geometry, model.rows
    df, first = geometry.df or np.nan, 0 if model.terms.intercept else 1
    if cov == "CR1":
        scores = reduce_spans(source, _ClusterPass(view).summarise, _ClusterScores.merge, threads).compact()
        count = len(scores.labels[0])
        if count < 2:
            raise InputError("clustered errors need at least 2 clusters, but all the rows are in one")
        by_target = np.split(scores.sums[0], len(geometry.residual), axis=1)
        meat = np.array([_outer_products(sums, None)[1:, 1:] for sums in by_target])
        meat *= count / (count - 1) * (rows - 1) / df
        geometry = replace(geometry, clusters=count)
    else:
        sums = reduce_spans(source, _RowPass(view, LEVERAGE_POWERS[cov]).summarise, add, threads)
        meat, blind = sums[:-1] * (rows if cov == "HC1" else df) / df, sums[-1, first:, first:]
        geometry = replace(geometry, blind=blind if blind.any() else None)
    return replace(model, uncertainty=replace(geometry, cov=cov, sandwich=meat[:, first:, first:]))


def _outer_products(columns: Floats, weights: Floats | None) -> Floats:
    """Σ weight·[1, row]ᵀ·[1, row], from the moments of the columns."""
    count, width = columns.shape
    total = float(count if weights is None else weights.sum())
    if not total:
        return np.zeros((width + 1, width + 1))
    scaled = None if weights is None else weights * (1 / total)
    sums = core.accumulate([columns], count, width, scaled, False)[0][0]
    means = np.append(1.0, sums[width, :width])
    products, lower = np.outer(means, means), np.tril(sums[:width, :width]) / sums[width, width]
    products[1:, 1:] += lower + np.tril(lower, -1).T
    products *= total
    return products


@dataclass(frozen=True)
class _RowPass:
    view: RowView
    power: int

    def summarise(self, block: Block) -> Floats:
        """The meat of each target, and last the projector onto the rows of leverage 1."""
        rows = self.view.of(block)
        inflation, blind = rows.share**2 * rows.copies, np.zeros(0, dtype=bool)
        if self.power:
            leverage = rows.leverage()
            blind = leverage == 1
            inflation = inflation / np.where(blind, np.inf, 1 - leverage) ** self.power
        meat = [_outer_products(rows.coordinates, inflation * residual**2) for residual in rows.relative()]
        at = np.flatnonzero(blind)
        share = np.broadcast_to(rows.share, block.count)[at]
        return np.array([*meat, _outer_products(rows.coordinates[at], share)])


@dataclass(frozen=True)
class _ClusterPass:
    view: RowView

    def summarise(self, block: Block) -> _ClusterScores:
        assert block.clusters is not None
        rows = self.view.of(block)
        labels, codes = _factorise(block.clusters)
        scores = []
        for residual in rows.relative():
            sums = core.group_sums([rows.coordinates], codes, len(labels), None, rows.share * rows.copies * residual)
            scores.append(np.roll(sums[0], 1, axis=1))  # the kernel puts the ones last
        return _ClusterScores((labels,), (np.hstack(scores),))


@dataclass(frozen=True)
class _ClusterScores:
    """Sums of scores by cluster, in parts that may repeat a cluster."""

    labels: tuple[Array, ...]
    sums: tuple[Floats, ...]

    def merge(self, other: _ClusterScores) -> _ClusterScores:
        """Compacts only when the size has doubled, so that the work stays linear however many clusters there are."""
        merged = _ClusterScores(self.labels + other.labels, self.sums + other.sums)
        return merged.compact() if sum(map(len, merged.labels)) > 2 * len(self.labels[0]) + 65536 else merged

    def compact(self) -> _ClusterScores:
        labels, codes = _factorise(np.concatenate([part for part in self.labels if len(part)] or self.labels))
        sums = np.zeros((len(labels), self.sums[0].shape[1]))
        start = 0
        for part in self.sums:
            sums[codes[start : start + len(part)]] += part
            start += len(part)
        return _ClusterScores((labels,), (sums,))


def _factorise(labels: Array) -> tuple[Array, Array]:
    """The distinct labels, and each one's index among them."""
    if labels.dtype.kind != "O":
        distinct, codes = np.unique(labels, return_inverse=True)
        return distinct, codes.astype(np.int32)
    # Objects may not be comparable, and hashing them is quicker than sorting.
    index = {label: i for i, label in enumerate(dict.fromkeys(labels))}
    return np.fromiter(index, object, len(index)), np.fromiter(map(index.__getitem__, labels), np.int32, len(labels))

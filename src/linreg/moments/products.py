"""The mergeable summary of rows: their count, means and centred cross-products."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from linreg.errors import InputError
from linreg.kernels import core
from linreg.limits import MAX_LEVELS, MAX_MOMENT_COLUMNS
from linreg.moments.missing import NOTHING_OMITTED, Omitted
from linreg.sources.block import Array, Floats, Schema
from linreg.sources.terms import BASELINE, Terms, sort_levels

Levels = tuple[tuple[str, ...], ...]
# Stands for a column that is zero in every row, as is the indicator of a level that these rows lack.
ABSENT = -1


def blank_sums(width: int) -> Floats:
    """Room for the moments of `width` columns, laid out as `kernels/moments.pxi` describes."""
    size = (width + 8) // 8 * 8
    return np.zeros((2, size, size))


def checked_width(schema: Schema, levels: Sequence[Sequence[str]]) -> int:
    """The number of columns in the moments, if that is within the limits."""
    for column, names in zip(schema.categorical, levels, strict=True):
        if len(names) > MAX_LEVELS:
            raise InputError(f"column {column!r} has over {MAX_LEVELS:,} levels, the limit for a category")
    width = len(schema.epsilon) + len(schema.targets) + sum(map(len, levels))
    if width > MAX_MOMENT_COLUMNS:
        raise InputError(
            f"{width:,} terms and targets are over the limit of {MAX_MOMENT_COLUMNS:,}; "
            "more terms are possible only in a local fit of no more rows than that"
        )
    return width


@dataclass(slots=True)
class CrossProducts:
    """Moments in double-double, which no method changes in place.

    The columns are the numeric features, the targets, and an indicator for every level of each category.
    `arranged` reorders them into a model's terms and then the targets, for a solver.
    """

    schema: Schema
    width: int
    sums: Floats
    noise: Floats
    """Cross-product (i, j) is in error by about √(noise[i]·noise[j])."""
    rows: int
    """The rows that count, each as often as its frequency."""
    levels: Levels = ()
    exponents: Array | None = None
    """For data of extreme size: the columns, and last the weights, were divided by these powers of two."""
    log_weights: float = 0.0
    """Σ frequency·ln(weight), for the likelihood."""
    omitted: Omitted = NOTHING_OMITTED

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """Dask unpickles arrays where they lie in a message, and the kernels need them aligned."""
        for name, value in state[1].items():
            setattr(self, name, np.require(value, requirements="A") if isinstance(value, np.ndarray) else value)

    @classmethod
    def empty(cls, schema: Schema, omitted: Omitted = NOTHING_OMITTED) -> CrossProducts:
        levels = ((),) * len(schema.categorical)
        width = checked_width(schema, levels)
        return cls(schema, width, np.zeros(0), np.zeros(0), 0, levels, omitted=omitted)

    @property
    def weight(self) -> float:
        return float(self.sums[0, self.width, self.width])

    @property
    def means(self) -> Floats:
        return self.sums[0, self.width, : self.width]

    def squares(self, centred: bool) -> Floats:
        """Each column's weighted sum of squares, about its mean or about zero."""
        squares: Floats = np.maximum(self.sums[0].diagonal()[: self.width], 0)
        return squares if centred else squares + self.weight * self.means**2

    def matrix(self, centred: bool) -> Floats:
        """The full symmetric cross-products, rounded to float64. Those of two different targets mean nothing."""
        lower = self.sums[0, : self.width, : self.width]
        matrix: Floats = np.where(np.tri(self.width, dtype=bool), lower, lower.T)
        return matrix if centred else matrix + self.weight * np.outer(self.means, self.means)

    def powers(self) -> Array:
        """`exponents`, or zeros."""
        return np.zeros(self.width + 1, dtype=np.int32) if self.exponents is None else self.exponents

    def merge(self, other: CrossProducts) -> CrossProducts:
        """The moments of the rows of both."""
        omitted = self.omitted + other.omitted
        if not (self.rows and other.rows):
            return replace(self if self.rows else other, omitted=omitted)
        first, second = self, other
        if first.levels != second.levels:
            levels = tuple(sort_levels({*a, *b}) for a, b in zip(first.levels, second.levels, strict=True))
            first, second = first._with_levels(levels), second._with_levels(levels)
        if first.exponents is not None or second.exponents is not None:
            exponents = np.fmax(first._binding_exponents(), second._binding_exponents())
            exponents = np.nan_to_num(exponents).astype(np.int32)
            first, second = first.rescaled(exponents), second.rescaled(exponents)
        schema = first.schema
        if schema.epsilon != second.schema.epsilon:
            schema = replace(schema, epsilon=tuple(map(max, schema.epsilon, second.schema.epsilon)))
        return CrossProducts(
            schema,
            first.width,
            core.merge(first.sums, second.sums, first.width),
            first.noise + second.noise,
            first.rows + second.rows,
            first.levels,
            first.exponents,
            first.log_weights + second.log_weights,
            omitted,
        )

    def terms(self, intercept: bool) -> Terms:
        """The terms of a model of these rows, from the levels that occur in them."""
        if not self.rows:
            left_out = {"incomplete": self.omitted.incomplete, "of zero weight": self.omitted.weightless}
            reasons = [f"{rows:,} are {reason}" for reason, rows in left_out.items() if rows]
            columns = ", ".join(f"{name!r} in {rows:,}" for name, rows in self.omitted.by_column.items())
            raise InputError(
                f"there are no rows to fit{': ' if reasons else ''}{' and '.join(reasons)}"
                + (f" (missing {columns})" if columns else "")
            )
        if not self.levels:
            return Terms(self.schema, (), intercept)
        used = [tuple(level for level, j in at.items() if self.means[j]) for at in self._level_columns()]
        return Terms(self.schema, tuple(map(sort_levels, used)), intercept)

    def arranged(self, terms: Terms) -> CrossProducts:
        """These moments with the columns that a solver wants: the terms, then the targets."""
        if not self.levels:
            return self
        numeric, targets = len(self.schema.epsilon), len(self.schema.targets)
        columns = np.empty(len(terms.names) + targets, dtype=np.intp)
        columns[terms.numeric_at] = np.arange(numeric)
        columns[len(terms.names) :] = np.arange(numeric, numeric + targets)
        for wanted, present in zip(terms.level_at, self._level_columns(), strict=True):
            for level, term in wanted.items():
                if term != BASELINE:
                    columns[term] = present.get(level, ABSENT)
        return self.take(columns)

    def take(self, columns: Array) -> CrossProducts:
        """The moments of some columns, in the order given."""
        width, source = len(columns), np.append(columns, self.width)
        sums = blank_sums(width)
        taken = sums[:, : width + 1, : width + 1]
        for plane in range(2):
            square = self.sums[plane].take(source, axis=0).take(source, axis=1)
            taken[plane] = np.where(source[:, None] >= source, square, square.T)
        absent = np.flatnonzero(source == ABSENT)
        taken[:, absent] = taken[:, :, absent] = 0
        noise = np.zeros(sums.shape[1])
        noise[:width] = np.where(columns == ABSENT, 0, self.noise[columns])
        exponents = None if self.exponents is None else np.where(source == ABSENT, 0, self.exponents[source])
        return replace(self, width=width, sums=sums, noise=noise, levels=(), exponents=exponents)

    def rescaled(self, exponents: Array) -> CrossProducts:
        """The same moments in other powers of two."""
        q, change = self.width, self.powers() - exponents
        shifts = change[:, None] + change + change[q]
        shifts[q] = change
        sums, noise = blank_sums(q), np.zeros_like(self.noise)
        sums[:, : q + 1, : q + 1] = np.ldexp(np.tril(self.sums[:, : q + 1, : q + 1]), shifts)
        noise[:q] = np.ldexp(self.noise[:q], shifts.diagonal()[:q])
        return replace(self, sums=sums, noise=noise, exponents=exponents)

    def _binding_exponents(self) -> Floats:
        """NaN for a column of zeros, which suits any exponent."""
        return np.where(np.append(self.squares(centred=False), 1) > 0, self.powers(), np.nan)

    def _level_columns(self) -> list[dict[str, int]]:
        column = count(len(self.schema.epsilon) + len(self.schema.targets))
        return [{level: next(column) for level in levels} for levels in self.levels]

    def _with_levels(self, levels: Levels) -> CrossProducts:
        if levels == self.levels:
            return self
        checked_width(self.schema, levels)
        columns = list(range(len(self.schema.epsilon) + len(self.schema.targets)))
        for wanted, present in zip(levels, self._level_columns(), strict=True):
            columns.extend(present.get(level, ABSENT) for level in wanted)
        return replace(self.take(np.array(columns)), levels=levels)

"""Finds the rows that cannot be used, and either names the first or leaves them out and counts them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from linreg.errors import InputError
from linreg.kernels import core
from linreg.sources.block import Array, Block


@dataclass(frozen=True)
class Omitted:
    """The rows that a fit left out."""

    incomplete: int = 0
    """Rows with a missing value."""
    by_column: dict[str, int] = field(default_factory=dict)
    """How many of those miss each column."""
    weightless: int = 0
    """Rows with a weight or frequency of zero."""

    def __add__(self, other: Omitted) -> Omitted:
        if other is NOTHING_OMITTED:
            return self
        by_column = dict(Counter(self.by_column) + Counter(other.by_column))
        return Omitted(self.incomplete + other.incomplete, by_column, self.weightless + other.weightless)


NOTHING_OMITTED = Omitted()


def _missing_labels(labels: Array) -> Array:
    if labels.dtype.kind != "O":
        return np.asarray(labels != labels)
    try:
        return np.asarray((labels != labels) | np.equal(labels, np.array(None)))
    except TypeError:  # pandas' NA refuses to be a bool
        return np.array([label is None or str(label == label) != "True" for label in labels])


def labels_are_clean(block: Block) -> bool:
    """Whether the weights, categories and clusters are all usable. The kernel checks the numbers for free."""
    counts = block.frequencies
    return (
        all(given is None or given.min() > 0 for given in (block.weights, counts))
        and (counts is None or counts.dtype.kind != "f" or bool((counts == np.floor(counts)).all()))
        and all(codes.min() >= 0 for codes, _ in block.categories)
        and (block.clusters is None or not _missing_labels(block.clusters).any())
    )


def suspect_rows(block: Block) -> Array:
    """The rows that hold anything unusable. Zero times a row is NaN unless all of it is finite."""
    given = [values for values in (block.weights, block.frequencies) if values is not None]
    width = len(block.schema.numeric) + len(block.schema.targets) + len(given)
    zero = core.Projection(np.zeros((width, 1)), np.zeros(1), np.zeros(width))
    suspect = np.isnan(zero.apply(block.features + block.targets + given, block.count))
    for values in given:
        suspect |= values <= 0
    if block.frequencies is not None:
        suspect |= block.frequencies != np.floor(block.frequencies)
    for codes, _ in block.categories:
        suspect |= codes < 0
    if block.clusters is not None:
        suspect |= _missing_labels(block.clusters)
    return suspect


def _as_table(block: Block) -> tuple[list[str], Array]:
    """Every column of a block as numbers, with NaN for a missing label and the weights last."""
    names = [*block.schema.numeric, *block.schema.categorical, *block.schema.targets]
    columns = [
        *block.features,
        *(np.where(codes < 0, np.nan, 0) for codes, _ in block.categories),
        *block.targets,
    ]
    clusters = None if block.clusters is None else np.where(_missing_labels(block.clusters), np.nan, 0)
    for name, values in (
        ("clusters", clusters),
        ("weights", block.weights),
        ("frequencies", block.frequencies),
    ):
        if values is not None:
            names.append(name)
            columns.append(values)
    with np.errstate(over="ignore"):
        return names, np.column_stack(columns).astype(np.float64)


def _complaint(value: float) -> str:
    if np.isnan(value):
        return 'the value is missing (NaN); pass missing="drop" to leave such rows out'
    if np.isinf(value):
        return f"the value is infinite ({value})"
    if value < 0:
        return f"{value} is negative"
    return f"{value} is not a whole number; pass precisions as weights"


def usable_rows(block: Block) -> tuple[Block, Omitted]:
    """The block without its weightless rows and, if it drops them, its incomplete ones. Raises for the rest."""
    suspect = suspect_rows(block)
    rows = np.flatnonzero(suspect)
    if not len(rows):
        return block, NOTHING_OMITTED
    names, table = _as_table(block.select(rows))
    first_weight = len(names) - (block.weights is not None) - (block.frequencies is not None)
    weights, missing = table[:, first_weight:], np.isnan(table)
    refused = np.isinf(table) if block.drop_missing else ~np.isfinite(table)
    weightless = (weights == 0).any(axis=1)
    refused[weightless] = False
    refused[:, first_weight:] |= weights < 0
    if block.frequencies is not None:
        refused[:, -1] |= table[:, -1] > np.floor(table[:, -1])
    if refused.any():
        row, column = np.unravel_index(refused.argmax(), refused.shape)
        place = block.locate(block.start + int(rows[row]))
        raise InputError(f"{place}, column {names[column]!r}: {_complaint(table[row, column])}")
    counts = missing[~weightless].sum(axis=0)
    by_column = {names[j]: int(counts[j]) for j in np.flatnonzero(counts)}
    omitted = Omitted(int((~weightless).sum()), by_column, int(weightless.sum()))
    return block.select(np.flatnonzero(~suspect)), omitted

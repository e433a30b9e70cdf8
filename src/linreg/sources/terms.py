"""The terms of a model: its numeric features as they are, and an indicator for each level but the baseline."""

import math
from collections.abc import Iterable

import numpy as np

from linreg.errors import InputError
from linreg.sources.arrays import EPSILON
from linreg.sources.block import Array, Block, Floats, Schema

BASELINE = -1
MISSING = -2


def sort_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """By value if every level is a number, so that 2 comes before 10, and otherwise as text."""
    as_text = sorted(levels)
    try:
        return tuple(sorted(as_text, key=float) if all(math.isfinite(float(x)) for x in as_text) else as_text)
    except ValueError:
        return tuple(as_text)


class Terms:
    """Where each column of a schema lands among the coefficients."""

    numeric_at: slice | list[int] = slice(None)
    level_at: tuple[dict[str, int], ...] = ()
    """For each category, the term of each level, or BASELINE."""

    def __init__(self, schema: Schema, levels: tuple[tuple[str, ...], ...], intercept: bool) -> None:
        self.schema, self.levels, self.intercept = schema, levels, intercept
        self.names, self.epsilon = schema.features, schema.epsilon
        if levels:
            self._expand()

    def _expand(self) -> None:
        names: list[str] = []
        self.numeric_at = []
        levels_of = dict(zip(self.schema.categorical, self.levels, strict=True))
        for feature in self.schema.features:
            if feature not in levels_of:
                self.numeric_at.append(len(names))
                names.append(feature)
                continue
            # As in R, without an intercept the first category needs no baseline.
            baselines = 1 if self.intercept or self.level_at else 0
            kept = levels_of[feature][baselines:]
            at = dict.fromkeys(levels_of[feature][:baselines], BASELINE)
            self.level_at += (at | {level: len(names) + i for i, level in enumerate(kept)},)
            names.extend(f"{feature}[{level}]" for level in kept)
        epsilon = np.full(len(names), EPSILON)
        epsilon[self.numeric_at] = self.schema.epsilon
        self.names, self.epsilon = tuple(names), tuple(epsilon.tolist())

    def unseen(self, block: Block, category: int) -> Array:
        """Whether each row has a level of one category that the fit never saw."""
        codes, levels = block.categories[category]
        known = self.level_at[category]
        unseen: Array = np.array([*(level not in known for level in levels), False])[codes]
        return unseen

    def positions(self, block: Block, category: int) -> Array:
        """Each row's term in one category, or BASELINE or MISSING. Refuses a level that the fit never saw."""
        codes, levels = block.categories[category]
        known = self.level_at[category]
        unseen = len(self.names)
        at = np.array([*(known.get(level, unseen) for level in levels), MISSING])[codes]
        if len(at) and at.max() == unseen:
            row = int(at.argmax())
            raise InputError(
                f"{block.locate(block.start + row)}, column {self.schema.categorical[category]!r}: "
                f"the level {levels[codes[row]]!r} was not among the rows that the model was fitted on"
            )
        return at

    def matrix(self, block: Block) -> Floats:
        """A new Fortran-ordered array of the block's terms, for solvers that work from complete rows."""
        out = np.zeros((block.count, len(self.names)), order="F")
        numeric, used = np.arange(len(self.names))[self.numeric_at], 0
        for piece in block.features:
            columns = piece if piece.ndim == 2 else piece[:, None]
            out[:, numeric[used : used + columns.shape[1]]] = columns
            used += columns.shape[1]
        for category in range(len(self.level_at)):
            at = self.positions(block, category)
            out[at >= 0, at[at >= 0]] = 1
        return out

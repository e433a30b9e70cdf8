"""Rows that `linreg fit --holdout` keeps out of the fit, and their score."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from linreg import InputError, Model
from linreg.moments.missing import usable_rows
from linreg.results.notes import counted
from linreg.sources.block import Array, Block, Floats, Source, Summary
from linreg.sources.positions import scrambled
from linreg.sources.wrapper import Wrapper


@dataclass(frozen=True)
class _Changed(Wrapper):
    change: Callable[[Block], Block]

    def blocks(self) -> Iterator[Block]:
        return map(self.change, self.source.blocks())

    def reduce(self, summarise: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        return self.source.reduce(partial(_summarise_changed, summarise, self.change), merge)


def _summarise_changed(
    summarise: Callable[[Block], Summary], change: Callable[[Block], Block], block: Block
) -> Summary:
    return summarise(change(block))


class Score(NamedTuple):
    rows: int
    mse: float | list[float | None] | None
    unscored: int
    """Held-out rows that are incomplete, weigh nothing or have a level that the fit never saw."""

    def describe(self) -> str:
        errors = self.mse if isinstance(self.mse, list) else [self.mse]
        figures = "; ".join("too large" if mse is None else f"MSE {mse:.6g}, RMSE {mse**0.5:.6g}" for mse in errors)
        text = f"Holdout: {figures} on {counted(self.rows)} kept out of the fit."
        if self.unscored:
            text += f" Not scored, for a missing value, zero weight or a new level: {counted(self.unscored)}."
        return text


class Holdout:
    """A share of the rows, spread evenly through the table, at places that the seed decides."""

    def __init__(self, share: float, seed: int) -> None:
        self._share = Fraction(share).limit_denominator(1_000_000)
        self._seed = seed + 1  # not that of the cross-validation

    def training(self, source: Source) -> Source:
        return self._without_held(source) if isinstance(source, Block) else _Changed(source, self._without_held)

    def score(self, model: Model, source: Source) -> Score:
        """Score the held-out rows, and take them off the model's count of rows that weigh nothing."""
        held, scored, rows, weight, *errors = source.reduce(partial(self._sum_block, model), add)
        if not rows:
            raise InputError("the holdout has no row that can be scored; raise its share")
        model.omitted = replace(model.omitted, weightless=model.omitted.weightless - int(held))
        mse = [float(error / weight) if math.isfinite(error) else None for error in errors]
        return Score(int(rows), mse[0] if len(mse) == 1 else mse, int(held - scored))

    def _is_held(self, block: Block) -> Array:
        """Of every `period` rows, `wanted` are held, from a start that changes so that periodic rows do no harm."""
        wanted, period = self._share.as_integer_ratio()
        positions = np.arange(block.start, block.start + block.count)
        held: Array = (positions + scrambled(positions // period, self._seed)) * wanted % period < wanted
        return held

    def _without_held(self, block: Block) -> Block:
        return block.keep(~self._is_held(block))

    def _sum_block(self, model: Model, block: Block) -> Floats:
        wanted = self._is_held(block)
        held = np.count_nonzero(wanted)
        for category in range(len(block.categories)):
            wanted &= ~model.terms.unseen(block, category)
        rows = usable_rows(block.keep(wanted))[0] if wanted.any() else block.select(slice(0))
        if not rows.count:
            return np.array([held, 0, 0, 0] + [0] * len(block.schema.targets), dtype=np.float64)
        weights = rows.row_weights()
        weight = rows.count if weights is None else weights.sum()
        repeats = rows.count if rows.frequencies is None else rows.frequencies.sum()
        return np.array([held, rows.count, repeats, weight, *weight * np.atleast_1d(model.mse(rows))])

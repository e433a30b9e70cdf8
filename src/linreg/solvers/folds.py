"""Splits a source into folds, and gives the training and the held-out problem of each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate

import numpy as np

from linreg.errors import InputError
from linreg.kernels import threads
from linreg.limits import MAX_FOLD_CELLS
from linreg.moments.missing import NOTHING_OMITTED, Omitted, usable_rows
from linreg.moments.products import CrossProducts
from linreg.moments.summarise import FEWEST_SPAN_ROWS, ROWS_PER_COLUMN, summarise_block, summarise_checked
from linreg.solvers.problem import Problem
from linreg.solvers.routes import is_wide, problem_of
from linreg.solvers.tall import Tall
from linreg.solvers.wide import Wide, terms_of
from linreg.sources.block import Array, Block, Source

Pairs = Iterator[tuple[Problem, Problem]]


@dataclass(frozen=True)
class Folds:
    count: int
    assign: Callable[[Array], Array]
    """The fold of the row at each position of the source. It must pickle."""

    def labelled(self, block: Block) -> tuple[Block, Omitted]:
        """The usable rows, with their folds in `clusters`, where they stay in step as rows are dropped."""
        return usable_rows(replace(block, clusters=self.assign(np.arange(block.start, block.start + block.count))))

    def part(self, labelled: Block, fold: int, inside: bool = True) -> Block:
        """The rows inside a fold, or outside it. The copies of a repeated row go to one fold after another."""
        assert labelled.clusters is not None
        if labelled.frequencies is None:
            return replace(labelled.select(np.flatnonzero((labelled.clusters == fold) == inside)), clusters=None)
        frequencies = labelled.frequencies.astype(np.float64)
        copies = frequencies // self.count + ((fold - labelled.clusters) % self.count < frequencies % self.count)
        copies = copies if inside else frequencies - copies
        return replace(labelled, frequencies=copies, clusters=None).select(np.flatnonzero(copies))


def rotating_folds(count: int, seed: int) -> Folds:
    """Every `count` consecutive rows go to different folds, starting from one that a hash picks.

    So the folds are of one size, neither sorted nor periodic rows spoil them, and chunking changes nothing.
    """
    return Folds(count, partial(_rotate, count, np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]))


def _rotate(count: int, key: np.uint64, positions: Array) -> Array:
    groups = positions // count
    first = int(groups[0]) if len(groups) else 0
    # The mixing function of SplitMix64.
    mixed = np.arange(first, first + len(groups) // count + 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + key
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    turned = positions + (mixed >> np.uint64(33)).astype(np.int64)[groups - first]
    folds: Array = turned - turned // count * count  # several times quicker than NumPy's remainder
    return folds


def split(
    source: Source, folds: Folds, intercept: bool, standardize: bool, thread_count: int | None
) -> tuple[Problem, Pairs]:
    """The problem of all the rows, and those of each fold that has any, made as they are asked for."""
    if is_wide(source):
        return _split_rows(source, folds, intercept, standardize, thread_count)
    summarise = partial(_summarise_block, folds, type(source) is Block, thread_count)
    parts = source.numbered().reduce(summarise, _merge_parts)
    total = reduce(CrossProducts.merge, parts)
    terms, parts = total.terms(intercept), [part for part in parts if part.rows]
    _check_filled(len(parts), total.rows, folds)

    def pairs() -> Pairs:
        # Merging the other folds, and not subtracting this one from the total, keeps a constant column constant.
        empty = CrossProducts.empty(total.schema)
        after = list(accumulate(parts[:0:-1], CrossProducts.merge, initial=empty))
        for before, part in zip(accumulate(parts[:-1], CrossProducts.merge, initial=empty), parts, strict=True):
            yield Tall(before.merge(after.pop()), terms, standardize), Tall(part, terms, standardize)

    return Tall(total, terms, standardize, source, thread_count), pairs()


def split_as_given(block: Block, splits: list[tuple[Array, Array]], intercept: bool) -> tuple[Problem, Pairs]:
    """The same for any pairs of training and held-out row numbers, on the columns as given."""
    labels = np.full(block.count, -1)
    for fold, (_, held) in enumerate(splits):
        labels[held] = fold
    if labels.min() >= 0 and all(
        len(training) + len(held) == block.count and np.array_equal(training, np.flatnonzero(labels != fold))
        for fold, (training, held) in enumerate(splits)
    ):
        return split(block, Folds(len(splits), labels.take), intercept, False, None)

    def problem(rows: Block) -> Problem:
        return problem_of(rows, intercept, False, None)

    return problem(block), ((problem(block.select(a)), problem(block.select(b))) for a, b in splits)


def _split_rows(
    block: Block, folds: Folds, intercept: bool, standardize: bool, thread_count: int | None
) -> tuple[Problem, Pairs]:
    block, omitted = folds.labelled(block)
    terms = terms_of(block, omitted, intercept)
    whole = Wide(block, omitted, terms, standardize, thread_count)
    filled = [fold for fold in range(folds.count) if folds.part(replace(block, features=[]), fold).count]
    _check_filled(len(filled), whole.rows, folds)

    def problem(fold: int, inside: bool) -> Problem:
        return Wide(folds.part(block, fold, inside), NOTHING_OMITTED, terms, standardize, thread_count)

    return whole, ((problem(fold, False), problem(fold, True)) for fold in filled)


def _check_filled(filled: int, rows: int, folds: Folds) -> None:
    if rows < folds.count:
        raise InputError(f"{folds.count} folds need at least as many rows, but there are {rows}")
    if filled < 2:
        raise InputError(f"all {rows} usable rows fell into one fold; leave the others out of the input")


def _summarise_block(folds: Folds, rough: bool, thread_count: int | None, block: Block) -> list[CrossProducts]:
    """The moments of each fold's rows. Those of rows in memory may be rough, as `Tall` can read them again."""
    width = len(block.schema.epsilon) + len(block.schema.targets) + sum(len(c.levels) for c in block.categories)
    if folds.count > 1 + MAX_FOLD_CELLS // (width + 32) ** 2:
        raise InputError(
            f"the moments of {folds.count:,} folds of {width:,} columns are over the limit of {MAX_FOLD_CELLS:,} "
            'cells; use fewer folds, or folds="loo" for ridge regression'
        )
    most = max(threads.SPAN_CELLS // (width + 2), folds.count * max(FEWEST_SPAN_ROWS // 4, ROWS_PER_COLUMN * width))
    spans = threads.spans(block.count, most)
    inner_threads = thread_count if len(spans) == 1 else 1

    def run(span: slice) -> list[CrossProducts]:
        labelled, omitted = folds.labelled(block.select(span))
        parts = (folds.part(labelled, fold) for fold in range(folds.count))
        summaries = [
            summarise_block(part, False, inner_threads) if rough else summarise_checked(part, inner_threads)
            for part in parts
        ]
        return [replace(summaries[0], omitted=omitted), *summaries[1:]]

    return threads.reduce(run, spans, _merge_parts, thread_count)


def _merge_parts(first: list[CrossProducts], second: list[CrossProducts]) -> list[CrossProducts]:
    return list(map(CrossProducts.merge, first, second))

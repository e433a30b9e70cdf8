"""Splits a source into folds, and gives the training and the held-out problem of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from operator import iadd
from typing import TypeVar

import numpy as np

from linreg.errors import InputError
from linreg.kernels import threads
from linreg.limits import MAX_FOLD_CELLS
from linreg.moments.missing import Omitted, usable_rows
from linreg.moments.products import CrossProducts
from linreg.moments.summarise import FEWEST_SPAN_ROWS, ROWS_PER_COLUMN, summarise_block, summarise_checked
from linreg.solvers.problem import Problem
from linreg.solvers.routes import is_wide, problem_of
from linreg.solvers.tall import Tall
from linreg.solvers.wide import Wide, terms_of
from linreg.sources.block import Array, Block, Source
from linreg.sources.positions import scrambled

Result = TypeVar("Result")
Pair = Callable[[], tuple[Problem, Problem]]
"""Makes a fold's training and its held-out problem."""

# Folds are merged in groups of this many, so that hundreds of them do not take folds² merges.
GROUP = 16
# From this many terms a path takes longer than limiting BLAS to a share of the threads does, about 1 ms.
THREADED_WIDTH = 100
# Each fold in progress holds a copy of its rows or its moments. Those of all together stay within this.
CELLS_AT_ONCE = 1 << 26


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


def random_folds(count: int, seed: int) -> Folds:
    """The first rows go one to each fold, so that none is empty, and a hash of its position places each other row.

    Dealing all the rows in turn would make the folds of sorted rows too alike, and their standard error too small.
    """
    return Folds(count, partial(_draw_folds, count, seed))


def _draw_folds(count: int, seed: int, positions: Array) -> Array:
    return np.where(positions < count, positions, scrambled(positions, seed) * count >> 31)


def split(
    source: Source, folds: Folds, intercept: bool, standardize: bool, thread_count: int | None
) -> tuple[Problem, list[Pair]]:
    """The problem of all the rows, and those of each fold that has any."""
    if is_wide(source):
        return _split_rows(source, folds, intercept, standardize, thread_count)
    in_memory = type(source) is Block  # then float64 will do at first, as the rows can be read again

    @cache
    def summaries(precise: bool) -> _Summaries:
        summarise = partial(summarise_block, precise=precise) if in_memory else summarise_checked
        return _Summaries(source.numbered().reduce(partial(_by_fold, folds, summarise, thread_count), _merge_parts))

    first = summaries(False)
    terms = first.total.terms(intercept)
    _check_filled(len(first.parts), first.total.rows, folds)

    def problem(
        choose: Callable[[_Summaries], CrossProducts], rows: Source | None = None, workers: int | None = None
    ) -> Tall:
        sharpen = (lambda: choose(summaries(True))) if in_memory else None
        return Tall(choose(first), terms, standardize, sharpen, rows, workers)

    def pair(fold: int) -> tuple[Problem, Problem]:
        return problem(lambda each: each.without(fold)), problem(lambda each: each.parts[fold])

    whole = problem(lambda each: each.total, source, thread_count)
    return whole, [partial(pair, fold) for fold in range(len(first.parts))]


class _Summaries:
    """The moments of each fold that has rows."""

    def __init__(self, parts: list[CrossProducts]) -> None:
        self.total, self.parts = reduce(CrossProducts.merge, parts), [part for part in parts if part.rows]
        starts = range(0, len(self.parts) if len(self.parts) > GROUP else 0, GROUP)
        self.groups = [reduce(CrossProducts.merge, self.parts[first : first + GROUP]) for first in starts]

    def without(self, fold: int) -> CrossProducts:
        """Merging the other folds, and not subtracting this one from the total, keeps a constant column constant."""
        groups, parts, group, first = self.groups, self.parts, fold // GROUP, fold // GROUP * GROUP
        others = groups[:group] + parts[first:fold] + parts[fold + 1 : first + GROUP] + groups[group + 1 :]
        return reduce(CrossProducts.merge, others)


def run_folds(tasks: Sequence[Callable[[], Result]], whole: Problem, thread_count: int | None) -> list[Result]:
    """A thread to a fold beats threads within BLAS, as a path is mostly small steps."""
    available = thread_count or threads.available_threads()
    workers = 1
    if whole.width >= THREADED_WIDTH:
        workers = min(available, len(tasks), CELLS_AT_ONCE // (whole.width * whole.stored_rows) or 1)
    with threads.blas_threads(available // workers if workers > 1 else None):
        results: list[Result] = threads.reduce(lambda task: [task()], tasks, iadd, workers)
    return results


def split_as_given(block: Block, splits: list[tuple[Array, Array]], intercept: bool) -> tuple[Problem, list[Pair]]:
    """The same for any pairs of training and held-out row numbers, on the columns as given."""
    labels = np.full(block.count, -1)
    for fold, (_, held) in enumerate(splits):
        labels[held] = fold
    if labels.min() >= 0 and all(
        len(training) + len(held) == block.count and np.array_equal(training, np.flatnonzero(labels != fold))
        for fold, (training, held) in enumerate(splits)
    ):
        return split(block, Folds(len(splits), labels.take), intercept, False, None)

    def pair(*both: Array) -> tuple[Problem, Problem]:
        training, held = (problem_of(block.select(rows), intercept, False, None) for rows in both)
        return training, held

    return problem_of(block, intercept, False, None), [partial(pair, *both) for both in splits]


def _split_rows(
    block: Block, folds: Folds, intercept: bool, standardize: bool, thread_count: int | None
) -> tuple[Problem, list[Pair]]:
    block, omitted = folds.labelled(block)
    terms = terms_of(block, omitted, intercept)
    whole = Wide(block, omitted, terms, standardize, thread_count)
    filled = [fold for fold in range(folds.count) if folds.part(replace(block, features=[]), fold).count]
    _check_filled(len(filled), whole.rows, folds)

    def pair(fold: int) -> tuple[Problem, Problem]:
        training, held = (folds.part(block, fold, inside) for inside in (False, True))
        return Wide(training, omitted, terms, standardize, 1), Wide(held, omitted, terms, standardize, 1)

    return whole, [partial(pair, fold) for fold in filled]


def _check_filled(filled: int, rows: int, folds: Folds) -> None:
    if rows < folds.count:
        raise InputError(f"{folds.count} folds need at least as many rows, but there are {rows}")
    if filled < 2:
        raise InputError(f"all {rows} usable rows fell into one fold; leave the others out of the input")


def _by_fold(
    folds: Folds, summarise: Callable[..., CrossProducts], thread_count: int | None, block: Block
) -> list[CrossProducts]:
    width = block.moment_width()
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
        summaries = [summarise(part, thread_count=inner_threads) for part in parts]
        return [replace(summaries[0], omitted=omitted), *summaries[1:]]

    return threads.reduce(run, spans, _merge_parts, thread_count)


def _merge_parts(first: list[CrossProducts], second: list[CrossProducts]) -> list[CrossProducts]:
    return list(map(CrossProducts.merge, first, second))

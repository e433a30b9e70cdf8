"""A source whose blocks live on Dask's workers. Each is summarised where it is, and only summaries travel."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph

from linreg.errors import LinregError
from linreg.kernels.threads import one_thread
from linreg.sources.block import Block, Category, Floats, Schema, Summary
from linreg.sources.levels import check_levels, refuse_identifier

# Summaries merged by one task: few enough to keep the tree's tasks short, enough to keep them few.
FAN_IN = 8

Levels = list[tuple[set[str], int]]
"""For each category, its levels and the rows that have one."""
Opener = Callable[..., Iterator[Block]]


class Partition(NamedTuple):
    parts: tuple[Any, ...]
    """What the opener turns into blocks, as values or as Dask's delayed results."""
    rows: int | None = None
    """Its rows, if they are known without reading it."""


@dataclass(frozen=True)
class PartitionedSource:
    """Dask schedules, moves and retries the tasks, on the active client or else its local threads."""

    sample: Block
    """A block of no rows, which shows the schema and the shape of a result."""
    open_blocks: Opener
    """Runs on a worker, with the position of a partition's first row and then its parts."""
    partitions: Sequence[Partition]
    guessed: frozenset[str] = frozenset()
    """The columns that are categorical only because they hold text, and so are checked."""
    names_its_places: bool = False
    """Whether an error already says which file it is in."""

    rereadable = True

    @property
    def schema(self) -> Schema:
        return self.sample.schema

    def reduce(self, summarise: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        tasks = self._tasks(functools.partial(_reduce_blocks, summarise, merge, self.guessed))
        merge_all = _task(functools.partial(_merge_all, merge), "merge")
        while len(tasks) > 1:
            tasks = [merge_all(*tasks[i : i + FAN_IN]) for i in range(0, len(tasks), FAN_IN)]
        summary: Summary
        summary, levels = tasks[0].compute()
        if self.guessed:
            self._check_all_levels(levels)
        return summary

    def _check_all_levels(self, levels: Levels) -> None:
        """Levels that differ only in case may lie in different partitions, and so may those of an identifier."""
        categories = tuple(Category(np.arange(len(x), dtype=np.int32), tuple(sorted(x))) for x, _ in levels)
        _check_levels(replace(self.sample, categories=categories, locate=lambda _: "the partitions"), self.guessed)
        for name, category, (_, rows) in zip(self.schema.categorical, categories, levels, strict=True):
            if name in self.guessed:
                refuse_identifier(name, category.levels, rows)

    def blocks(self) -> Iterator[Block]:
        for task in self._tasks(list):
            yield from task.compute()

    def numbered(self) -> PartitionedSource:
        """Count the rows of each partition, if need be, which takes a pass."""
        if all(partition.rows is not None for partition in self.partitions):
            return self
        counts = dask.compute(*self._tasks(_count_rows))
        return replace(self, partitions=[p._replace(rows=n) for p, n in zip(self.partitions, counts, strict=True)])

    def map_lazily(self, function: Callable[[Block], Floats]) -> Any:
        """A Dask array of the results of a function that gives one for each row."""
        import dask.array as da

        meta, tasks = function(self.sample), self._tasks(functools.partial(_map_blocks, function))
        counts = [np.nan if partition.rows is None else partition.rows for partition in self.partitions]
        # Not `concatenate`, which drops empty chunks, after which the result no longer lines up with the rows.
        name, corner = f"linreg-rows-{uuid.uuid4().hex}", (0,) * (meta.ndim - 1)
        aliases = {(name, i, *corner): task.key for i, task in enumerate(tasks)}
        graph = HighLevelGraph.from_collections(name, aliases, dependencies=tasks)
        return da.Array(graph, name, (tuple(counts), *((size,) for size in meta.shape[1:])), meta=meta)

    def _tasks(self, consume: Callable[[Iterator[Block]], Any]) -> list[Delayed]:
        counts = [partition.rows for partition in self.partitions]
        starts = [0] * len(counts) if None in counts else accumulate(map(int, counts), initial=0)  # type: ignore[arg-type]
        work = _task(functools.partial(_run, self.open_blocks, consume), "partition")
        return [
            work(None if self.names_its_places else number, start, *partition.parts)
            for number, (partition, start) in enumerate(zip(self.partitions, starts, strict=False))
        ]


def _task(function: Callable[..., Any], name: str) -> Any:
    """The function as one shared object, under a name that Dask's dashboard shows."""
    return delayed(function, name=f"linreg-{name}-{uuid.uuid4().hex}", pure=False)


def _run(open_blocks: Opener, consume: Callable[[Iterator[Block]], Any], number: int | None, *arguments: Any) -> Any:
    try:
        # Dask already runs a task on each core.
        with one_thread():
            return consume(open_blocks(*arguments))
    except LinregError as error:
        if number is None:
            raise
        raise type(error)(f"partition {number}: {error}") from None


def _check_levels(block: Block, guessed: frozenset[str]) -> None:
    """The checks of single levels, but not those that need all the rows."""
    next(check_levels([block], guessed))


def _reduce_blocks(
    summarise: Callable[[Block], Summary],
    merge: Callable[[Summary, Summary], Summary],
    guessed: frozenset[str],
    blocks: Iterator[Block],
) -> tuple[Summary, Levels]:
    def with_levels(block: Block) -> tuple[Summary, Levels]:
        if guessed:
            _check_levels(block, guessed)
        return summarise(block), [(set(levels), int((codes >= 0).sum())) for codes, levels in block.categories]

    return functools.reduce(functools.partial(_merge_all, merge), map(with_levels, blocks))


def _merge_all(merge: Callable[[Summary, Summary], Summary], *parts: tuple[Summary, Levels]) -> tuple[Summary, Levels]:
    summaries, levels = zip(*parts, strict=True)
    columns = (zip(*column, strict=True) for column in zip(*levels, strict=True))
    return functools.reduce(merge, summaries), [(set().union(*names), sum(rows)) for names, rows in columns]


def _count_rows(blocks: Iterator[Block]) -> int:
    return sum(block.count for block in blocks)


def _map_blocks(function: Callable[[Block], Floats], blocks: Iterator[Block]) -> Floats:
    return np.concatenate([function(block) for block in blocks])

"""A count of the rows on the terminal, during long work."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import TypeVar

from linreg.sources.block import Block, Source, Summary
from linreg.sources.wrapper import Wrapper

Item = TypeVar("Item")

# Shorter work shows no progress.
PATIENCE_SECONDS = 1


def counting(items: Iterable[Item], rows_of: Callable[[Item], int]) -> Iterator[Item]:
    """Pass the items on, and show how many rows they have had if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    from tqdm import tqdm

    with tqdm(unit=" rows", unit_scale=True, delay=PATIENCE_SECONDS, leave=False) as bar:
        for item in items:
            yield item
            bar.update(rows_of(item))


class _Counted(Wrapper):
    def blocks(self) -> Iterator[Block]:
        return counting(self.source.blocks(), lambda block: block.count)

    def reduce(self, summarise: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        return reduce(merge, map(summarise, self.blocks()))


def with_progress(source: Source) -> Source:
    """For a source that is read in this process."""
    return source if isinstance(source, Block) else _Counted(source)

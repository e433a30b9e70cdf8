"""Goes over the rows again, for what the moments cannot give: residuals, leverages and robust errors."""

from collections.abc import Callable
from functools import partial

import numpy as np

from linreg.errors import InputError
from linreg.kernels import threads
from linreg.moments.missing import usable_rows
from linreg.sources.block import Block, Floats, Source, Summary

# Enough rows to repay a costly summary, and few enough that their figures take little memory.
PART_ROWS = 200_000


def require_second_pass(source: Source, purpose: str) -> None:
    """Refuse a source that can be read only once, before the first pass uses it up."""
    if not source.rereadable:
        raise InputError(
            f"{purpose} need a second pass over the rows, but this input can be read only once; "
            "give a file or a list in its place"
        )


def reduce_spans(
    source: Source,
    summarise: Callable[[Block], Summary],
    merge: Callable[[Summary, Summary], Summary],
    thread_count: int | None,
) -> Summary:
    """Summarise the rows that a first pass kept, a span at a time. A span may be empty."""
    return source.reduce(partial(_reduce_block, summarise, merge, thread_count), merge)


def _reduce_block(
    summarise: Callable[[Block], Summary],
    merge: Callable[[Summary, Summary], Summary],
    thread_count: int | None,
    block: Block,
) -> Summary:
    all_kept = not block.drop_missing and block.weights is None and block.frequencies is None

    def run(span: slice) -> Summary:
        rows = block.select(span)
        return summarise(rows if all_kept else usable_rows(rows)[0])

    return threads.reduce(run, _spans(block), merge, thread_count)


def reduce_parts(
    source: Source, summarise: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]
) -> Summary:
    """Summarise every row, in its position, for summaries that are too costly to make for each span."""
    return source.reduce(partial(_reduce_block_parts, summarise, merge), merge)


def _reduce_block_parts(
    summarise: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary], block: Block
) -> Summary:
    return threads.reduce(lambda part: summarise(block.select(part)), threads.spans(block.count, PART_ROWS), merge)


def map_blocks(source: Source, function: Callable[[Block], Floats]) -> Floats:
    """Join the results of a function that gives a result for each row of a block."""
    if hasattr(source, "map_lazily"):
        lazy: Floats = source.map_lazily(function)
        return lazy
    results = [function(block) for block in source.blocks()]
    return results[0] if len(results) == 1 else np.concatenate(results)


def map_spans(source: Source, function: Callable[[Block], Floats]) -> Floats:
    """The same, with the function called on a span at a time. No row is left out."""
    return map_blocks(source, partial(map_block_spans, function))


def map_block_spans(function: Callable[[Block], Floats], block: Block) -> Floats:
    first, *others = _spans(block)
    start = function(block.select(first))
    if not others:
        return start
    out = np.empty((block.count, *start.shape[1:]))
    out[first] = start
    threads.for_each(lambda span: np.copyto(out[span], function(block.select(span))), others)
    return out


def _spans(block: Block) -> list[slice]:
    """Short spans, as their results are read again from the cache."""
    width = block.moment_width()
    return threads.spans(block.count, max(threads.SPAN_CELLS // 4 // (width + 2), 1024, 4 * width))

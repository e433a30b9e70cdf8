"""Brings a stream with fewer rows than columns into memory, where its rows are smaller than its moments."""

from dataclasses import replace
from typing import Any

import numpy as np

from linreg.limits import MAX_GATHERED_CELLS, MAX_MOMENT_COLUMNS
from linreg.sources.block import Array, Block, Category, Source
from linreg.sources.streams import Stream


def gathered(source: Source) -> list[Block]:
    """The blocks of a local stream that proves to be wide, or else none."""
    width = len(source.schema.epsilon)
    # A stream that can be read only once is spent if it proves tall, unless it would be refused anyway.
    if not isinstance(source, Stream) or not (source.rereadable or width > MAX_MOMENT_COLUMNS):
        return []
    blocks, rows = [], 0
    for block in source.blocks():
        blocks.append(block)
        rows += block.count
        if rows >= min(width, MAX_GATHERED_CELLS // width):
            return []
    return blocks


def joined(blocks: list[Block]) -> Block:
    """One block of all the rows, in which they no longer know their lines."""
    epsilon = tuple(np.max([block.schema.epsilon for block in blocks], axis=0).tolist())
    labels: dict[str, Any] = {
        role: np.concatenate([getattr(block, role) for block in blocks])
        for role in ("weights", "frequencies", "clusters")
        if getattr(blocks[0], role) is not None
    }
    return replace(
        blocks[0],
        schema=replace(blocks[0].schema, epsilon=epsilon),
        count=sum(block.count for block in blocks),
        features=[np.vstack([_side_by_side(block.features) for block in blocks])],
        targets=[np.vstack([_side_by_side(block.targets) for block in blocks])],
        categories=tuple(map(_joined_category, zip(*(block.categories for block in blocks), strict=True))),
        **labels,
    )


def _side_by_side(pieces: list[Array]) -> Array:
    return np.vstack([piece.T for piece in pieces]).T  # each column stays contiguous


def _joined_category(parts: tuple[Category, ...]) -> Category:
    index = {level: i for i, level in enumerate(dict.fromkeys(level for part in parts for level in part.levels))}
    codes = [np.array([*(index[level] for level in levels), -1], np.int32)[codes] for codes, levels in parts]
    return Category(np.concatenate(codes), tuple(index))

"""Adds categories to the moments from sums by level, so that no indicator column is ever built."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from linreg.kernels import core
from linreg.moments.products import CrossProducts, blank_sums, checked_width
from linreg.sources.block import Array, Block, Category, Floats
from linreg.sources.terms import sort_levels


def _sorted(category: Category) -> Category:
    """Blocks with the same levels in the same order merge without being rearranged."""
    levels = sort_levels(category.levels)
    position = {level: i for i, level in enumerate(levels)}
    return Category(np.array([position[level] for level in category.levels], np.int32)[category.codes], levels)


def _joint_weights(first: Category, second: Category, weights: Floats | None) -> Floats:
    """The weight of each pair of levels, in double-double."""
    shape = len(first.levels), len(second.levels)
    pairs = first.codes * np.int32(shape[1]) + second.codes
    joint = np.zeros((2, shape[0] * shape[1]))
    joint[0] = np.bincount(pairs, minlength=joint.shape[1])
    if weights is not None:
        used = joint[0] > 0
        codes = (np.cumsum(used, dtype=np.int32) - 1)[pairs]
        joint[:, used] = core.group_sums([], codes, int(used.sum()), None, weights)[:, :, 0]
    return joint.reshape(2, *shape)


def with_indicators(numeric: CrossProducts, block: Block, pieces: list[Array], weights: Floats | None) -> CrossProducts:
    """Extend the moments of `pieces`, the block's numbers, by an indicator for each of its levels."""
    categories = [_sorted(category) for category in block.categories]
    levels = tuple(category.levels for category in categories)
    n, q = numeric.width, checked_width(block.schema, levels)
    starts = list(accumulate(map(len, levels), initial=n))
    sums, shift = blank_sums(q), np.zeros(q)
    shift[:n] = numeric.means
    for i, category in enumerate(categories):
        here = np.arange(starts[i], starts[i + 1])
        by_level = core.group_sums(pieces, category.codes, len(here), shift, weights)
        sums[:, here, :n] = by_level[:, :, :n]
        sums[:, here, here] = sums[:, q, here] = by_level[:, :, n]
        for j in range(i):
            joint = _joint_weights(category, categories[j], weights)
            sums[:, starts[i] : starts[i + 1], starts[j] : starts[j + 1]] = joint
    parts = by_level.reshape(-1, n + 1)
    totals = core.group_sums([parts], np.zeros(len(parts), np.int32), 1, None, None)[:, 0]
    sums[:, q, :n], sums[:, q, q] = totals[:, :n], totals[:, n]
    core.centre(sums, shift)
    sums[:, :n, :n] = numeric.sums[:, :n, :n]
    noise = np.zeros(sums.shape[1])
    noise[:n] = numeric.noise[:n]
    exponents = None if numeric.exponents is None else np.insert(numeric.exponents, n, np.zeros(q - n, np.int32))
    return replace(numeric, width=q, sums=sums, noise=noise, levels=levels, exponents=exponents)

"""The pass over the rows: threads share the spans of a block, and a source merges its blocks."""

from functools import partial

import numpy as np

from linreg.errors import InputError
from linreg.kernels import core, threads
from linreg.limits import MAX_MOMENT_COLUMNS
from linreg.moments.indicators import with_indicators
from linreg.moments.missing import Omitted, labels_are_clean, usable_rows
from linreg.moments.products import CrossProducts, checked_width
from linreg.sources.block import Array, Block, Floats, Source

# Float64 results stand if their estimated relative error is within this: a digit inside the promised ten,
# on an estimate that itself errs on the high side.
TOLERANCE = 1e-11
# Below this many cells, double-double costs less than finding out whether it is needed.
TINY_CELLS = 2000
# Every span allocates and merges a matrix of moments, which takes as long as a few hundred rows.
FEWEST_SPAN_ROWS = 4096
UNTHREADED_ROWS = 1024
# In wide data that matrix no longer fits the cache, and its pages must be cleared too.
ROWS_PER_COLUMN = 16
# From this many multiply-adds, about 0.2 ms, a second thread repays waking it.
THREADED_WORK = 1 << 23


def summarise(source: Source, thread_count: int | None) -> CrossProducts:
    """Moments that are accurate enough for any fit, in one pass. Each block picks its own precision."""
    return source.reduce(partial(summarise_checked, thread_count=thread_count), CrossProducts.merge)


def summarise_precisely(source: Source, thread_count: int | None) -> CrossProducts:
    return source.reduce(partial(summarise_block, precise=True, thread_count=thread_count), CrossProducts.merge)


def summarise_checked(block: Block, thread_count: int | None) -> CrossProducts:
    """Float64 if its error is small in every direction of this block's own spread, which a merge preserves."""
    if worth_trying_float64(block) and not block.categories:
        products = summarise_block(block, False, thread_count)
        if not products.rows:
            return products
        share, epsilon = partial(threads.for_each, threads=thread_count), block.schema.epsilon
        errors = core.eliminate(products.sums, products.noise, products.width, epsilon, True, None, False, share)
        if max(errors[2:]) <= TOLERANCE:
            return products
    return summarise_block(block, True, thread_count)


def worth_trying_float64(block: Block) -> bool:
    width = len(block.schema.epsilon) + 1
    return block.count * width >= TINY_CELLS and block.count > width


def summarise_block(block: Block, precise: bool, thread_count: int | None) -> CrossProducts:
    """The moments of a block, in double-double if `precise` and otherwise in float64."""
    schema = block.schema
    if not (schema.features and schema.targets):
        raise InputError(f"there is no {'target' if schema.features else 'feature'} column to fit")
    if block.categories or len(schema.epsilon) + len(schema.targets) > MAX_MOMENT_COLUMNS:
        checked_width(schema, [levels for _, levels in block.categories])
    if block.count <= UNTHREADED_ROWS:
        return _summarise_span(block, precise)
    run = partial(_summarise_rows, block, precise)
    return threads.reduce(run, _spans(block, precise), CrossProducts.merge, thread_count)


def _spans(block: Block, precise: bool) -> list[slice]:
    width = len(block.schema.epsilon) + len(block.schema.targets)
    most = max(threads.SPAN_CELLS // (width + 2), FEWEST_SPAN_ROWS, ROWS_PER_COLUMN * block.moment_width())
    # The 16 stands for reading and packing; double-double takes six times the arithmetic.
    if block.count * (width + 16) ** 2 // 2 * (6 if precise else 1) > THREADED_WORK:
        most = min(most, block.count - 1)
    return threads.spans(block.count, most)


def _summarise_rows(block: Block, precise: bool, span: slice) -> CrossProducts:
    return _summarise_span(block.select(span), precise)


def _summarise_span(block: Block, precise: bool) -> CrossProducts:
    products = None
    if block.weights is block.frequencies is block.clusters is None and not block.categories:
        products = _accumulate(block, block.features + block.targets, None, precise)
    elif block.count and labels_are_clean(block):
        products = _accumulate(block, block.features + block.targets, block.row_weights(), precise)
    return products or _summarise_with_care(*usable_rows(block), precise)


def _summarise_with_care(block: Block, omitted: Omitted, precise: bool) -> CrossProducts:
    """The moments of usable rows, whatever the size of their values."""
    if not block.count:
        return CrossProducts.empty(block.schema, omitted)
    pieces, weights = block.features + block.targets, block.row_weights()
    products = _accumulate(block, pieces, weights, precise)
    if products is None:
        values = np.column_stack(pieces).astype(np.float64, copy=False)
        largest = np.append(np.abs(values).max(axis=0), 1.0 if weights is None else weights.max())
        exponents = np.frexp(largest)[1]
        exponents[-1] -= 1
        weights = None if weights is None else np.ldexp(weights, -exponents[-1])
        products = _accumulate(block, [np.ldexp(values, -exponents[:-1])], weights, precise, exponents)
        assert products is not None
    products.omitted = omitted
    return products


def _accumulate(
    block: Block, pieces: list[Array], weights: Floats | None, precise: bool, exponents: Array | None = None
) -> CrossProducts | None:
    """None if a value is not finite, or is too large or small to square before it is scaled."""
    schema = block.schema
    features = len(schema.epsilon)
    sums, noise, safe = core.accumulate(pieces, block.count, features, weights, precise)
    if not safe and exponents is None:
        return None
    products = CrossProducts(schema, features + len(schema.targets), sums, noise, block.count, (), exponents)
    if block.frequencies is not None:
        products.rows = block.repeated_count()
    if block.weights is not None:
        logs = np.log(block.weights, dtype=np.float64)
        products.log_weights = float((logs if block.frequencies is None else logs * block.frequencies).sum())
    return with_indicators(products, block, pieces, weights) if block.categories else products

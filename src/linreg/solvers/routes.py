"""Chooses between the moments and the rows. It is on the path of every fit, so it imports solvers on use."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, TypeGuard

from linreg.kernels.threads import blas_threads
from linreg.limits import MAX_MOMENT_COLUMNS
from linreg.moments.missing import usable_rows
from linreg.moments.summarise import summarise, summarise_block
from linreg.results.model import Model
from linreg.results.records import Penalty
from linreg.solvers.least_squares import fit_least_squares
from linreg.sources.block import Block, Source

if TYPE_CHECKING:
    from linreg.solvers.problem import Problem

# Up to this many columns, moments in double-double are quicker than the rows however few those are.
NARROW = 128
# From this many columns, moments take long enough to repay reading the start of a stream twice.
GATHERED_WIDTH = 1000


def is_wide(source: Source) -> TypeGuard[Block]:
    """Whether the rows are in memory, and fewer than the terms."""
    if type(source) is not Block:
        return False
    width = len(source.schema.epsilon)
    for category in source.categories:
        width += min(len(category.levels), source.count)
    return width > NARROW and source.count < min(width, MAX_MOMENT_COLUMNS + 1) and bool(source.targets)


def in_memory_if_wide(source: Source) -> Source:
    """The rows of a stream as one block if they are fewer than its columns, and otherwise the source itself."""
    if type(source) is Block or len(source.schema.epsilon) < GATHERED_WIDTH or not source.schema.targets:
        return source
    from linreg.sources.gather import gathered, joined

    blocks = gathered(source)
    for block in blocks:
        usable_rows(block)  # names a bad value while its line is known
    return joined(blocks) if blocks else source


def fit_source(source: Source, intercept: bool, penalty: Penalty | None, threads: int | None) -> Model:
    if type(source) is not Block:
        source = in_memory_if_wide(source)
    if (penalty is None or not penalty.l1) and not is_wide(source):
        return fit_least_squares(source, intercept, penalty, threads)
    with blas_threads(threads):
        return problem_of(source, intercept, penalty is None or penalty.standardize, threads).model(penalty)


def problem_of(source: Source, intercept: bool, standardize: bool, threads: int | None) -> Problem:
    """The standard form of all the rows, in one pass."""
    if is_wide(source):
        from linreg.solvers.wide import Wide, terms_of

        block, omitted = usable_rows(source)
        return Wide(block, omitted, terms_of(block, omitted, intercept), standardize, threads)
    from linreg.solvers.tall import Tall

    if type(source) is Block:
        products, sharpen = summarise_block(source, False, threads), partial(summarise_block, source, True, threads)
    else:
        products, sharpen = summarise(source, threads), None
    return Tall(products, products.terms(intercept), standardize, sharpen, source, threads)

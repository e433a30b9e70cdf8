"""Chooses between the moments and the rows. It is on the path of every fit, so it imports solvers on use."""

from __future__ import annotations

import warnings
from functools import partial
from typing import TYPE_CHECKING, TypeGuard

from linreg.errors import InputError, LinregWarning
from linreg.kernels.threads import blas_threads
from linreg.limits import MAX_MOMENT_COLUMNS
from linreg.moments.missing import usable_rows
from linreg.moments.summarise import summarise, summarise_block
from linreg.results.model import Model
from linreg.results.records import Penalty
from linreg.solvers.least_squares import fit_least_squares
from linreg.sources.block import Block, Source

if TYPE_CHECKING:
    from linreg.solvers.descent import Plan
    from linreg.solvers.problem import Problem
    from linreg.solvers.steps import Steps

# Up to this many columns, moments in double-double are quicker than the rows however few those are.
NARROW = 128
# From this many columns, moments take long enough to repay reading the start of a stream twice.
GATHERED_WIDTH = 1000
# Passes over the rows that checking them and the rate takes, before the first step.
CHECKING_PASSES = 16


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


def choose_steps(source: Source, intercept: bool, l2: float, steps: str, iterations: int, threads: int | None) -> Steps:
    from linreg.solvers.steps import MomentSteps, RowSteps

    if type(source) is not Block:
        if steps == "rows":
            raise InputError('steps="rows" needs the rows in memory; for a file or a stream, leave steps out')
        return MomentSteps(summarise(source, threads), intercept, l2)
    by_rows = steps == "rows" or (steps == "auto" and _rows_are_cheaper(source, iterations))
    if by_rows and source.schema.features and source.targets:  # the moments refuse a block without them
        return RowSteps(source, intercept, l2, threads)
    return MomentSteps(summarise_block(source, False, threads), intercept, l2)


def _rows_are_cheaper(block: Block, iterations: int) -> bool:
    """Counts values read. The pass for the moments does about 16 multiply-adds in the time of one read."""
    rows, width, targets = block.count, len(block.schema.epsilon), len(block.schema.targets)
    passes = CHECKING_PASSES + iterations * targets
    too_large = is_wide(block) or width + targets > MAX_MOMENT_COLUMNS
    return too_large or (not block.categories and passes * rows < (rows / 32 + passes) * width)


def descend_to_convergence(source: Source, intercept: bool, plan: Plan, threads: int | None) -> Model:
    from linreg.solvers.conjugate import FromMoments, FromRows, converge

    if not is_wide(source):
        return converge(FromMoments(summarise(source, threads), intercept, plan.penalty), plan)
    model = converge(FromRows(source, intercept, plan.l2), plan)
    if not plan.l2 and source.count < len(model.names):
        message = "With more columns than rows, many coefficients fit equally well; pass l2 to choose one set."
        warnings.warn(message, LinregWarning, stacklevel=3)
    return model

"""Applies coefficients to blocks of rows."""

import numpy as np

from linreg.kernels import core, threads
from linreg.moments.missing import usable_rows
from linreg.sources.block import Block, Floats
from linreg.sources.terms import Terms


class LinearMap:
    """(columns − shift)·matrix + offset, where the columns are the terms and then, if the matrix has rows
    for them, the targets. A category is looked up by its level. A missing value gives NaN."""

    def __init__(self, terms: Terms, matrix: Floats, offset: Floats, shift: Floats | None = None) -> None:
        self.arguments = terms, matrix, offset, shift
        count, self.outputs = len(terms.names), matrix.shape[1]
        shift = np.zeros(len(matrix)) if shift is None else shift
        self.terms, self.with_targets = terms, len(matrix) > count
        if terms.levels:
            numeric = np.zeros(len(matrix), dtype=bool)
            numeric[terms.numeric_at] = numeric[count:] = True
            # The last two rows are those that MISSING and BASELINE index.
            self.by_term = np.vstack([matrix[:count], np.full(self.outputs, np.nan), np.zeros(self.outputs)])
            offset = offset - shift[~numeric] @ matrix[~numeric]
            matrix, shift = matrix[numeric], shift[numeric]
        # On a Dask worker these may lie anywhere in a message.
        self.projection = core.Projection(
            *(part if part.flags.aligned else part.copy() for part in (matrix, offset, shift))
        )
        self.row_shape = None if terms.levels else (len(matrix),)
        self.span_rows = max(threads.SPAN_CELLS // (len(matrix) + self.outputs), 64)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return LinearMap, self.arguments

    def apply_span(self, block: Block, out: Floats | None = None) -> Floats:
        """The outputs of a few rows on this thread: 1-D if there is one output."""
        pieces = block.features + block.targets if self.with_targets else block.features
        out = self.projection.apply(pieces, block.count, out)
        for category in range(len(self.terms.levels)):
            out += self.by_term.take(self.terms.positions(block, category), axis=0).reshape(out.shape)
        return out

    def apply_rows(self, block: Block) -> Floats:
        """The same, always with a column for each output."""
        return self.apply_span(block).reshape(block.count, self.outputs)

    def apply(self, thread_count: int | None, block: Block) -> Floats:
        if block.count <= self.span_rows:
            return self.apply_span(block)
        out = np.empty(block.count if self.outputs == 1 else (block.count, self.outputs))
        spans = threads.spans(block.count, self.span_rows)
        threads.for_each(lambda span: self.apply_span(block.select(span), out[span]), spans, thread_count)
        return out


def squared_errors(residuals: LinearMap, unit: Floats | float, block: Block) -> Floats:
    """Each target's weighted sum of (residual/unit)², and last the total weight."""
    errors, weights = residuals.apply_rows(block) / unit, block.row_weights()
    squares = np.einsum("ij,ij->j", errors, errors if weights is None else errors * weights[:, None])
    if not np.isfinite(squares).all():
        usable_rows(block)  # names the bad value, if there is one
    return np.append(squares, block.count if weights is None else weights.sum())

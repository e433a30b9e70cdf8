"""The kernels: one source for float32 and float64, compiled once for each instruction set.

Python validates, a `def` wrapper allocates, and one `nogil` block computes. Kernels know nothing of
threads: `kernels/threads.py` calls them on spans of rows. This file holds the product, the gradient
and the standardisation; each included file has one other job.
"""

include "kernels/vector.pxi"
include "kernels/rows.pxi"
include "kernels/pairs.pxi"
include "kernels/moments.pxi"
include "kernels/project.pxi"
include "kernels/eliminate.pxi"
include "kernels/lasso.pxi"
include "kernels/descent.pxi"
include "kernels/shuffle.pxi"

from cpython.buffer cimport PyBUF_STRIDES
from cython cimport floating

cdef enum:
    # The largest matrix that follows C#'s arithmetic. It holds the Boston table, with room to spare.
    SMALL_SIDE = 512
    SMALL_CELLS = 10_000
    # Sums in flight at once: enough to hide the latency of an add, few enough for 16 registers.
    CHAINS = 8
    # Rows of a gradient block that is read column by column: 2 kB runs, which memory streams well.
    GRADIENT_ROWS = 256
    # Two such blocks of this many columns fill half an L2 cache. Wider data prefetches a later column instead.
    CROWDED_COLUMNS = 128
    COLUMNS_AHEAD = 4
    # Cells of a block that is read row by row. Its second reading then comes from the L1 cache.
    GRADIENT_CELLS = 512
    # Short rows are joined into lines of about this many values, so that narrow data fills the vectors.
    LINE = 256
    # Bytes by which the prefetch leads a line: about what arrives during one wait for memory.
    LINE_AHEAD = 4096


cdef inline vec load(const floating* source, Py_ssize_t count) noexcept nogil:
    """1 to LANES values as float64, and zeros after them."""
    if floating is float:
        return vload_floats(source) if count == LANES else vload_first_floats(source, count)
    else:
        return vload(source) if count == LANES else vload_first(source, count)


# The product. Like C#, it sums in index order in the precision of its input, with no FMA.


cdef struct Grid:
    # What a 2-D memoryview holds. Setting up three of those would take longer than a small product.
    const char* data
    Py_ssize_t rows
    Py_ssize_t columns
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    Py_ssize_t itemsize


cdef Grid grid_of(array) except *:
    """Valid for as long as the caller holds the array."""
    cdef Py_buffer view
    cdef Grid grid = Grid(NULL, 0, 0, 0, 0, 0)
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    if view.ndim == 2:
        grid.data, grid.rows, grid.columns = <char*>view.buf, view.shape[0], view.shape[1]
        grid.row_stride, grid.column_stride, grid.itemsize = view.strides[0], view.strides[1], view.itemsize
    PyBuffer_Release(&view)
    return grid


cdef inline const char* address(const Grid* A, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return A.data + row * A.row_stride + column * A.column_stride


cdef inline Py_ssize_t padded(Py_ssize_t count, Py_ssize_t itemsize) noexcept nogil:
    return round_up(count, LANES * sizeof(double) // itemsize)


cdef Scratch padded_copy(Grid A):
    """The rows of A, each filled up with zeros to whole vectors."""
    cdef Py_ssize_t i, j, stride = padded(A.columns, A.itemsize)
    cdef Scratch copy = scratch(A.rows * stride * A.itemsize // sizeof(double))
    for i in range(A.rows):
        for j in range(A.columns):
            if A.itemsize == sizeof(float):
                (<float*>copy.data)[i * stride + j] = (<float*>address(&A, i, j))[0]
            else:
                copy.data[i * stride + j] = (<double*>address(&A, i, j))[0]
    return copy


cdef inline void combine_tile(
    const floating* factors, Py_ssize_t step, Py_ssize_t count,
    const floating* rows, Py_ssize_t stride, floating* out, int vectors,
) noexcept nogil:
    cdef vec[CHAINS] sums
    cdef Py_ssize_t i, v
    for v in range(vectors):
        sums[v] = vset(0)
    for i in range(count):
        for v in range(vectors):
            if floating is float:
                sums[v] = fplus(sums[v], ftimes(fset(factors[i * step]), fload(rows + v * 2 * LANES)))
            else:
                sums[v] = vadd(sums[v], vmul(vset(factors[i * step]), vload(rows + v * LANES)))
        rows += stride
    for v in range(vectors):
        if floating is float:
            fstore(out + v * 2 * LANES, sums[v])
        else:
            vstore(out + v * LANES, sums[v])


cdef void combine(
    const floating* factors, Py_ssize_t step, Py_ssize_t count,
    const floating* rows, Py_ssize_t stride, Py_ssize_t width, floating* out,
) noexcept nogil:
    """out[j] = Σᵢ factors[i·step]·rows[i·stride + j], in whole vectors across j, which keeps the order."""
    cdef Py_ssize_t j = 0, lanes = padded(1, sizeof(floating)), end = padded(width, sizeof(floating))
    while end - j >= CHAINS * lanes:
        combine_tile(factors, step, count, rows + j, stride, out + j, CHAINS)
        j += CHAINS * lanes
    if end - j >= 4 * lanes:
        combine_tile(factors, step, count, rows + j, stride, out + j, 4)
        j += 4 * lanes
    if end - j >= 2 * lanes:
        combine_tile(factors, step, count, rows + j, stride, out + j, 2)
        j += 2 * lanes
    if j < end:
        combine_tile(factors, step, count, rows + j, stride, out + j, 1)


cdef void columns_times_column(Grid A, Grid B, floating* out) noexcept nogil:
    """A has adjacent rows, so it needs no packing. Only its last columns have no room for whole vectors."""
    cdef floating[SMALL_SIDE] sums
    cdef Py_ssize_t i, k, stride = A.column_stride // A.itemsize
    cdef Py_ssize_t roomy = max(A.columns - (padded(A.rows, A.itemsize) - A.rows + stride - 1) // stride, 0)
    combine(<floating*>B.data, B.row_stride // B.itemsize, roomy, <floating*>A.data, stride, A.rows, sums)
    for k in range(roomy, A.columns):
        for i in range(A.rows):
            sums[i] += (<floating*>address(&A, i, k))[0] * (<floating*>address(&B, k, 0))[0]
    for i in range(A.rows):
        out[i] = sums[i]


cdef void rows_times_column(Grid A, Grid B, floating* out) noexcept nogil:
    """For one column, packing would cost more than the scalar sums do."""
    cdef floating[CHAINS] sums
    cdef Py_ssize_t[CHAINS] rows
    cdef Py_ssize_t r, k, first = 0
    while first < A.rows:
        for r in range(CHAINS):
            rows[r], sums[r] = min(first + r, A.rows - 1), 0
        for k in range(A.columns):
            for r in range(CHAINS):
                sums[r] += (<floating*>address(&A, rows[r], k))[0] * (<floating*>address(&B, k, 0))[0]
        for r in range(CHAINS):
            out[rows[r]] = sums[r]
        first += CHAINS


cdef int multiply(Grid A, Grid B, floating* out) except -1:
    cdef Py_ssize_t i, j, step = A.column_stride // A.itemsize, stride = padded(B.columns, B.itemsize)
    cdef floating[SMALL_SIDE] sums
    if B.columns == 1:
        with nogil:
            if A.row_stride == A.itemsize and A.column_stride > 0:
                columns_times_column(A, B, out)
            else:
                rows_times_column(A, B, out)
        return 0
    cdef Scratch rows = padded_copy(B)
    with nogil:
        for i in range(A.rows):
            combine(<floating*>address(&A, i, 0), step, A.columns, <floating*>rows.data, stride, stride, sums)
            for j in range(B.columns):
                out[i * B.columns + j] = sums[j]
    return 0


cpdef inline bint is_small(Py_ssize_t rows, Py_ssize_t columns) noexcept:
    """Whether a float32 running sum along either side is sound, so that C#'s arithmetic is followed."""
    return rows <= SMALL_SIDE and columns <= SMALL_SIDE and 0 < rows * columns <= SMALL_CELLS


def small_product(left, right):
    """Σₖ left[i, k]·right[k, j] for float arrays, or None unless both are small, of one type, and fit."""
    cdef Grid A = grid_of(left), B = grid_of(right)
    if not (is_small(A.rows, A.columns) and is_small(B.rows, B.columns)):
        return None
    if A.columns != B.rows or A.itemsize != B.itemsize:
        return None
    out = new_empty((A.rows, B.columns), left.dtype)
    if A.itemsize == sizeof(float):
        multiply(A, B, <float*>grid_of(out).data)
    else:
        multiply(A, B, <double*>grid_of(out).data)
    return out


# The gradient. It takes a block of rows at a time: first their errors, then, while the block is still in
# the cache, their share of the sums. Memory is read once, and no transpose is formed.


cdef struct Sweep:
    Py_ssize_t first  # the block's rows
    Py_ssize_t count
    const double* coef  # a value for each column
    double* sums
    double* errors  # a value for each row of the block
    const Column* end
    bint crowded  # whether the next block would push this one out of the cache


cdef inline void sweep_tile(
    const floating** rows, Py_ssize_t j, Py_ssize_t count, const Sweep* at, Py_ssize_t ahead,
    vec* per_row, bint summing,
) noexcept nogil:
    """LANES rows by `count` columns. `per_row` gathers each row's error, or holds it when summing."""
    cdef vec coef = load(at.coef + j, count), total = vset(0), cells
    cdef Py_ssize_t r
    for r in range(LANES):
        cells = load(rows[r] + j, count)
        if summing:
            total = vfma(cells, per_row[r], total)
        else:
            per_row[r] = vfma(cells, coef, per_row[r])
            # As much of the next block as this tile reads, but in the order of its addresses.
            if r == 0 or r * LANES * sizeof(floating) % CACHE_LINE == 0:
                prefetch(<const char*>(rows[0] + j * LANES + r * count) + ahead)
    if summing:
        vstore(at.sums + j, vadd(vload(at.sums + j), total))


cdef inline void sweep_rows(
    const floating* data, const Column* column, Sweep at, bint summing
) noexcept nogil:
    """Columns that are adjacent in memory, with vectors along the rows."""
    cdef const floating* rows[MAX_LANES]
    cdef vec[MAX_LANES] per_row
    cdef Py_ssize_t r, j, i = 0, width = column.adjacent, stride = column.stride
    cdef Py_ssize_t ahead = at.count * stride
    while i < at.count:
        for r in range(LANES):
            rows[r] = <const floating*>(<const char*>data + (at.first + min(i + r, at.count - 1)) * stride)
            per_row[r] = vset(at.errors[i + r] if summing else 0)
        j = 0
        while j + LANES <= width:
            sweep_tile(rows, j, LANES, &at, ahead, per_row, summing)
            j += LANES
        if j < width:
            sweep_tile(rows, j, width - j, &at, ahead, per_row, summing)
        if not summing:
            vtranspose(per_row)
            for r in range(1, LANES):
                per_row[0] = vadd(per_row[0], per_row[r])
            vstore(at.errors + i, vadd(vload(at.errors + i), per_row[0]))
        i += LANES


cdef inline void sweep_values(
    const floating* values, const char* ahead, Py_ssize_t stride, Sweep at, bint summing
) noexcept nogil:
    """The block's part of one column, in whole vectors down the rows."""
    cdef vec coef = vset(at.coef[0]), total = vset(0), other = vset(0), cells
    cdef Py_ssize_t i = 0
    while i < at.count:
        cells = load(values + i, LANES)
        if summing:  # two sums take turns, so that neither waits for itself
            total, other = other, vfma(cells, vload(at.errors + i), total)
        else:
            vstore(at.errors + i, vfma(cells, coef, vload(at.errors + i)))
        if at.crowded or not summing:
            prefetch(ahead + i * stride)
        i += LANES
    if summing:
        at.sums[0] += vsum(vadd(total, other))


cdef inline void sweep_column(const Column* column, Sweep at, bint summing) noexcept nogil:
    """One column of any type and stride."""
    cdef double[GRADIENT_ROWS] spare
    cdef const char* start = column.data + at.first * column.stride
    cdef const char* ahead = start + at.count * column.stride
    if at.crowded and column + COLUMNS_AHEAD < at.end:
        ahead = column[COLUMNS_AHEAD].data + at.first * column.stride
    if column.kind == FLOAT32 and column.stride == sizeof(float) and at.count % LANES == 0:
        sweep_values(<float*>start, ahead, column.stride, at, summing)
    else:
        start = <const char*>column_values(column, at.first, at.count, spare)
        sweep_values(<double*>start, ahead, column.stride, at, summing)


cdef inline bint by_rows(const Column* column) noexcept nogil:
    """Fewer adjacent columns would leave most of each vector empty."""
    return column.adjacent >= 3


cdef inline void sweep_block(const Column* column, Py_ssize_t width, Sweep at, bint summing) noexcept nogil:
    cdef const Column* end = column + width
    cdef Py_ssize_t done
    while column < end:
        done = column.adjacent if by_rows(column) else 1
        if not by_rows(column):
            sweep_column(column, at, summing)
        elif column.kind == FLOAT32:
            sweep_rows(<float*>column.data, column, at, summing)
        else:
            sweep_rows(<double*>column.data, column, at, summing)
        column += done
        at.coef += done
        at.sums += done


cdef inline void weigh(Sweep at, const double* weights, vec* total, vec* squares) noexcept nogil:
    """Turn each error e into w·e, and add up w·e and w·e²."""
    cdef Py_ssize_t i
    cdef vec error, weighted
    for i in range(at.count, round_up(at.count, LANES)):
        at.errors[i] = 0
    i = 0
    while i < at.count:
        error = weighted = vload(at.errors + i)
        if weights != NULL:
            weighted = vmul(error, load(weights + at.first + i, min(LANES, at.count - i)))
            vstore(at.errors + i, weighted)
        total[0], squares[0] = vadd(total[0], weighted), vfma(weighted, error, squares[0])
        i += LANES


def gradient(list features, target, weights, parameters):
    """Σ w·e·x, Σ w·e and Σ w·e² in one vector, over rows with e = x·coef + intercept − target.

    `parameters` is coef, then the intercept. `weights` may be None for ones.
    """
    cdef Reader reader = read([*features, target], len(target))
    cdef const Rows* rows = &reader.rows
    cdef Py_ssize_t i, width = rows.width - 1, size = round_up(rows.width, LANES) + LANES
    cdef Py_ssize_t block = GRADIENT_ROWS
    result = new_empty(width + 2)
    cdef double* out = doubles_of(result, width + 2)
    cdef const double* given = doubles_of(parameters, width + 1)
    cdef const double* row_weights = NULL if weights is None else doubles_of(weights, rows.count)
    cdef Scratch space = scratch(GRADIENT_ROWS + 2 * size)
    cdef double* coef = space.data + GRADIENT_ROWS
    cdef Sweep at = Sweep(0, 0, coef, coef + size, space.data, rows.columns + width, width > CROWDED_COLUMNS)
    cdef vec total = vset(0), squares = vset(0)
    with nogil:
        for i in range(width):
            coef[i] = given[i]
        coef[width] = -1  # the target is one more column
        if by_rows(rows.columns):
            block = min(round_up((GRADIENT_CELLS + width - 1) // width, MAX_LANES), block)
        while at.first < rows.count:
            at.count = min(block, rows.count - at.first)
            for i in range(block):
                at.errors[i] = given[width]
            sweep_block(rows.columns, width + 1, at, False)
            weigh(at, row_weights, &total, &squares)
            sweep_block(rows.columns, width, at, True)
            at.first += block
        for i in range(width):
            out[i] = at.sums[i]
        out[width], out[width + 1] = vsum(total), vsum(squares)
    return result


# The standardisation. Both variants take `shifted_sums` and then `rescale`. Single-pass takes the sums once,
# about a value from the data. Two-pass takes them again, about the mean.


cdef struct Lines:
    # A block as lines of `fold` rows. Values that belong to a column are repeated `fold` times to match.
    Py_ssize_t fold
    Py_ssize_t width
    double* centre
    double* first  # the sums, or the scales
    double* second  # the sums of squares


cdef inline void visit_line(
    const floating* x, Py_ssize_t step, floating* out, Py_ssize_t out_step, Py_ssize_t count,
    const double* centre, double* first, double* second,
) noexcept nogil:
    """Add to the sums or, if there is an `out`, rescale. A float32 difference is rounded, as in C#."""
    cdef Py_ssize_t j, done = 0
    cdef vec cells
    cdef double value
    while step == 1 and out_step == 1 and done + LANES <= count:
        cells = vsub(load(x + done, LANES), vload(centre + done))
        prefetch(<const char*>(x + done) + LINE_AHEAD)
        if out == NULL:
            vstore(first + done, vadd(vload(first + done), cells))
            vstore(second + done, vfma(cells, cells, vload(second + done)))
        elif floating is float:
            vstore_floats(out + done, vdiv(vround_to_float(cells), vload(first + done)))
        else:
            vstore(out + done, vdiv(cells, vload(first + done)))
        done += LANES
    for j in range(done, count):
        value = x[j * step] - centre[j]
        if out == NULL:
            first[j] += value
            second[j] += value * value
        else:
            out[j * out_step] = <floating>(<floating>value / first[j])


cdef inline void visit_block(
    const floating[:, :] X, floating[:, :] out, bint rescaling, Py_ssize_t column, Lines lines
) noexcept nogil:
    """Visit `lines.width` columns from `column` on: a line at a time if the rows adjoin, or else a row."""
    cdef Py_ssize_t i = 0, slot = 0, size = sizeof(floating), along = lines.width > 1, rows = 1
    cdef Py_ssize_t step = X.strides[along], out_step = out.strides[along] if rescaling else size
    if X.strides[0] == lines.width * step and (not rescaling or out.strides[0] == lines.width * out_step):
        rows = lines.fold
    while i < X.shape[0]:
        visit_line(
            &X[i, column], step // size, &out[i, column] if rescaling else <floating*>NULL, out_step // size,
            min(rows, X.shape[0] - i) * lines.width,
            lines.centre + slot, lines.first + slot, lines.second + slot,
        )
        i += rows
        slot += rows * lines.width
        if slot == lines.fold * lines.width:
            slot = 0


cdef inline int visit(
    const floating[:, :] X, floating[:, :] out, bint rescaling, const double[::1] centre,
    const double[::1] scale, double[:, ::1] sums,
) except -1:
    """Go through X in the order of its memory: all columns at once, or one after another."""
    cdef Py_ssize_t j, k, column = 0, width = X.shape[1] if abs(X.strides[1]) <= abs(X.strides[0]) else 1
    if X.shape[0] == 0 or X.shape[1] == 0:
        return 0
    # A line is a whole number of vectors, and short enough that setting it up costs little.
    cdef Py_ssize_t fold = round_up(min(LINE // width, X.shape[0] // 128) + 1, LANES) if width < LINE else 1
    cdef Py_ssize_t size = round_up(fold * width, LANES)
    cdef Scratch space = scratch(3 * size)
    cdef Lines lines = Lines(fold, width, space.data, space.data + size, space.data + 2 * size)
    with nogil:
        while column < X.shape[1]:
            for j in range(width):
                for k in range(fold):
                    lines.centre[k * width + j] = centre[column + j]
                    lines.first[k * width + j] = scale[column + j] if rescaling else 0
                    lines.second[k * width + j] = 0
            visit_block(X, out, rescaling, column, lines)
            for j in range(0 if rescaling else width):
                for k in range(1, fold):
                    lines.first[j] += lines.first[k * width + j]
                    lines.second[j] += lines.second[k * width + j]
                sums[0, column + j], sums[1, column + j] = lines.first[j], lines.second[j]
            column += width
    return 0


def shifted_sums(const floating[:, :] X, const double[::1] centre, double[:, ::1] sums):
    """sums[0, j] = Σᵢ (X[i, j] − centre[j]) and sums[1, j] = Σᵢ (X[i, j] − centre[j])², in float64."""
    visit[floating](X, None, False, centre, None, sums)


def rescale(const floating[:, :] X, const double[::1] centre, const double[::1] scale, floating[:, :] out):
    """out[i, j] = (X[i, j] − centre[j]) / scale[j]. `out` may be X itself."""
    visit[floating](X, out, True, centre, scale, None)

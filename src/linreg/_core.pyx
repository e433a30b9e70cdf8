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

from cython cimport floating

cdef enum:
    # Sums in flight at once: enough to hide the latency of an add, few enough for 16 registers.
    CHAINS = 8
    # Rows of a gradient block that is read column by column: 2 kB runs, which memory streams well.
    GRADIENT_ROWS = 256
    # Cells of a block that is read row by row. Its second reading then comes from the L1 cache.
    GRADIENT_CELLS = 1024
    # Short rows are joined into lines of about this many values, so that narrow data fills the vectors.
    LINE = 256


cdef inline vec load(const floating* source, Py_ssize_t count) noexcept nogil:
    """1 to LANES values as float64, and zeros after them."""
    if floating is float:
        return vload_floats(source) if count == LANES else vload_first_floats(source, count)
    else:
        return vload(source) if count == LANES else vload_first(source, count)


# The product. Like C#, it sums in index order in the precision of its input, with no FMA.


cdef inline Py_ssize_t padded(Py_ssize_t count, Py_ssize_t itemsize) noexcept nogil:
    return round_up(count, LANES * sizeof(double) // itemsize)


cdef Scratch padded_copy(const floating[:, :] A):
    """The rows of A, each filled up with zeros to whole vectors."""
    cdef Py_ssize_t i, j, stride = padded(A.shape[1], sizeof(floating))
    cdef Scratch copy = scratch(A.shape[0] * stride * sizeof(floating) // sizeof(double))
    cdef floating* out = <floating*>copy.data
    for i in range(A.shape[0]):
        for j in range(A.shape[1]):
            out[i * stride + j] = A[i, j]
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
    const floating* rows, Py_ssize_t width, floating* out,
) noexcept nogil:
    """out[j] = Σᵢ factors[i·step]·rows[i, j], for padded rows. Vectors across j keep the order."""
    cdef Py_ssize_t j = 0, lanes = padded(1, sizeof(floating)), stride = padded(width, sizeof(floating))
    while stride - j >= CHAINS * lanes:
        combine_tile(factors, step, count, rows + j, stride, out + j, CHAINS)
        j += CHAINS * lanes
    if stride - j >= 4 * lanes:
        combine_tile(factors, step, count, rows + j, stride, out + j, 4)
        j += 4 * lanes
    if stride - j >= 2 * lanes:
        combine_tile(factors, step, count, rows + j, stride, out + j, 2)
        j += 2 * lanes
    if j < stride:
        combine_tile(factors, step, count, rows + j, stride, out + j, 1)


cdef void times_column(const floating[:, :] A, const floating[:, :] B, floating* out) noexcept nogil:
    """A product with one column, for which packing would cost more than the scalar sums do."""
    cdef floating[CHAINS] sums
    cdef Py_ssize_t[CHAINS] rows
    cdef Py_ssize_t r, k, first = 0
    while first < A.shape[0]:
        for r in range(CHAINS):
            rows[r], sums[r] = min(first + r, A.shape[0] - 1), 0
        for k in range(A.shape[1]):
            for r in range(CHAINS):
                sums[r] += A[rows[r], k] * B[k, 0]
        for r in range(CHAINS):
            out[rows[r]] = sums[r]
        first += CHAINS


cdef int multiply(const floating[:, :] A, const floating[:, :] B, floating[:, ::1] out) except -1:
    cdef Py_ssize_t i, j, width = B.shape[1], step = A.strides[1] // <Py_ssize_t>sizeof(floating)
    if width == 1:
        with nogil:
            times_column(A, B, &out[0, 0])
        return 0
    cdef Scratch rows = padded_copy(B), row = scratch(padded(width, sizeof(floating)))
    with nogil:
        for i in range(A.shape[0]):
            combine(&A[i, 0], step, A.shape[1], <floating*>rows.data, width, <floating*>row.data)
            for j in range(width):
                out[i, j] = (<floating*>row.data)[j]
    return 0


def product(A, B, out):
    """out[i, j] = Σₖ A[i, k]·B[k, j], for small matrices that are not empty. `out` is a new array."""
    # Cython's own choice between fused types would take longer than the product.
    if out.itemsize == sizeof(float):
        multiply[float](A, B, out)
    else:
        multiply[double](A, B, out)


# The gradient. It takes a block of rows at a time: first their errors, then, while the block is still in
# the cache, their share of the sums. Memory is read once, and no transpose is formed.


cdef struct Sweep:
    Py_ssize_t first  # the block's rows
    Py_ssize_t count
    const double* shift  # a value for each column
    const double* coef
    double* sums
    double* errors  # a value for each row of the block


cdef inline void sweep_tile(
    const floating** rows, Py_ssize_t j, Py_ssize_t count, const Sweep* at, Py_ssize_t ahead,
    vec* per_row, bint summing,
) noexcept nogil:
    """LANES rows by `count` columns. `per_row` gathers each row's error, or holds it when summing."""
    cdef vec shift = load(at.shift + j, count), coef = load(at.coef + j, count), total = vset(0), cells
    cdef Py_ssize_t r
    for r in range(LANES):
        cells = vsub(load(rows[r] + j, count), shift)
        if summing:
            total = vfma(cells, per_row[r], total)
        else:
            per_row[r] = vfma(cells, coef, per_row[r])
            prefetch(<const char*>(rows[r] + j) + ahead)
    if summing:
        vstore(at.sums + j, vadd(vload(at.sums + j), total))


cdef inline void sweep_rows(
    const floating* data, const Column* column, Sweep at, bint summing
) noexcept nogil:
    """Columns that are adjacent in memory, with vectors along the rows."""
    cdef const floating* rows[MAX_LANES]
    cdef vec[MAX_LANES] per_row
    cdef Py_ssize_t r, j, i = 0, width = column.adjacent, stride = column.stride
    cdef Py_ssize_t ahead = 2 * at.count * stride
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


cdef inline void sweep_column(const Column* column, Sweep at, bint summing) noexcept nogil:
    """One column of any type and stride, with vectors down the rows."""
    cdef double[GRADIENT_ROWS] spare
    cdef const double* values = column_values(column, at.first, at.count, spare)
    cdef const char* ahead = column.data + (at.first + at.count) * column.stride
    cdef vec shift = vset(at.shift[0]), coef = vset(at.coef[0]), total = vset(0), cells
    cdef Py_ssize_t i = 0
    while i < at.count:
        cells = vsub(vload(values + i), shift)
        if summing:
            total = vfma(cells, vload(at.errors + i), total)
        else:
            vstore(at.errors + i, vfma(cells, coef, vload(at.errors + i)))
            prefetch(ahead + i * column.stride)
        i += LANES
    if summing:
        at.sums[0] += vsum(total)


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
        at.shift += done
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


def gradient(
    list features, target, const double[::1] weights, const double[::1] shift, const double[::1] parameters,
    double[::1] out,
):
    """out = Σ w·e·(x − shift), Σ w·e, Σ w·e², over rows with e = (x − shift)·coef + intercept − target.

    `parameters` is coef, then the intercept. `weights` may be None for ones, and `shift` for zeros.
    """
    cdef Reader reader = read([*features, target], len(target))
    cdef const Rows* rows = &reader.rows
    cdef Py_ssize_t i, width = rows.width - 1, size = round_up(rows.width, LANES) + LANES
    cdef Py_ssize_t block = GRADIENT_ROWS
    cdef Scratch space = scratch(GRADIENT_ROWS + 3 * size)
    cdef double* shifts = space.data + GRADIENT_ROWS
    cdef double* coef = shifts + size
    cdef Sweep at = Sweep(0, 0, shifts, coef, coef + size, space.data)
    cdef const double* row_weights = NULL
    cdef vec total = vset(0), squares = vset(0)
    with nogil:
        if weights is not None and rows.count:
            row_weights = &weights[0]
        for i in range(width):
            shifts[i], coef[i] = 0 if shift is None else shift[i], parameters[i]
        coef[width] = -1  # the target is one more column
        if by_rows(rows.columns):
            block = min(round_up(GRADIENT_CELLS // width + 1, MAX_LANES), block)
        while at.first < rows.count:
            at.count = min(block, rows.count - at.first)
            for i in range(block):
                at.errors[i] = parameters[width]
            sweep_block(rows.columns, width + 1, at, False)
            weigh(at, row_weights, &total, &squares)
            sweep_block(rows.columns, width, at, True)
            at.first += block
        for i in range(width):
            out[i] = at.sums[i]
        out[width], out[width + 1] = vsum(total), vsum(squares)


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
        prefetch(<const char*>(x + done) + 4096)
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
    cdef Py_ssize_t fold = round_up(min(LINE // width, X.shape[0] // 32) + 1, LANES) if width < LINE else 1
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

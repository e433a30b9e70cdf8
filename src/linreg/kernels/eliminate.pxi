# Least squares from the moments, by symmetric elimination in the order of the columns.
#
# Row j of the unit lower triangle T is the combination of columns that remains of column j once the earlier
# kept features are projected out, so T·C·Tᵀ is the diagonal of pivots. A target is eliminated like a feature:
# its row holds its coefficients, and its pivot is the residual sum of squares. The means ride along as a last
# column, where they turn into intercepts.

from libc.math cimport INFINITY, fabs, sqrt

cdef enum:
    # A panel of rows is updated this many columns at a time, which stay in the L2 cache. Each chunk is a task.
    CHUNK = 6 * PANEL

# A column is dependent when its remainder is within this many roundings of the columns that cancel in it.
cdef double INPUT_ROUNDINGS = 2
# What double-double sums leave of an exactly dependent column, relative to the centred norms: the square
# root of their worst error, 1e-29, with a margin.
cdef double PRECISE_FLOOR = 2.0 ** -47

cdef struct Elimination:
    PairArray upper  # row j: what remains of the cross-products of column j with later ones, then its mean
    PairArray lower  # T
    PairArray inverse_pivots
    double* totals
    double* pivots
    double* offsets
    double* noise
    double* rounding  # the norm of each feature's input rounding
    Py_ssize_t features
    Py_ssize_t width
    Py_ssize_t stride
    bint precise
    bint in_doubt


cdef void load_moments(Elimination* job, PairArray sums, const double* noise, bint intercept) noexcept nogil:
    cdef Py_ssize_t i, j, q = job.width, stride = job.stride
    cdef PairArray row, means = offset_by(sums, q * stride)
    cdef bint rounded = not job.precise
    for j in range(q):
        rounded |= noise[j] > 0 and not intercept
    for j in range(q):
        row = offset_by(job.upper, j * stride)
        for i in range(j, q + 1):
            row.hi[i] = sums.hi[i * stride + j]
        for i in range(j, q + 1 if job.precise else 0):
            row.lo[i] = sums.lo[i * stride + j]
        if not intercept:
            add_row(job, row, pair_product(pair_at(means, q), pair_at(means, j)), means, j, q)
        job.lower.hi[j * stride + j] = 1
        job.totals[j] = max(row.hi[j], 0)
        job.noise[j] = noise[j] + (PLAIN_ROUNDING / 2 * job.totals[j] if rounded else 0)


cdef inline void add_row(
    const Elimination* job, PairArray row, Pair factor, PairArray other, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """row += factor·other, over the whole vectors that cover `start` to `stop`."""
    cdef Py_ssize_t i = start // LANES * LANES
    if job.precise:
        add_multiple(offset_by(row, i), offset_by(row, i), factor, offset_by(other, i), stop - i)
        return
    while i < stop:
        vstore(row.hi + i, vfma(vset(factor.hi), vload(other.hi + i), vload(row.hi + i)))
        i += LANES


cdef inline Pair multiplier(const Elimination* job, Py_ssize_t kept, Py_ssize_t j) noexcept nogil:
    """The multiple of row `kept` that takes that feature out of row j."""
    if job.precise:
        return negated(pair_product(pair_at(job.upper, kept * job.stride + j), pair_at(job.inverse_pivots, kept)))
    return Pair(-job.upper.hi[kept * job.stride + j] * job.inverse_pivots.hi[kept], 0)


cdef inline void project_out(const Elimination* job, Py_ssize_t kept, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t source = kept * job.stride, target = j * job.stride
    cdef Pair factor = multiplier(job, kept, j)
    add_row(job, offset_by(job.upper, target), factor, offset_by(job.upper, source), j, job.width + 1)
    add_row(job, offset_by(job.lower, target), factor, offset_by(job.lower, source), 0, kept + 1)


cdef inline double weighted_squares(const double* row, const double* weights, Py_ssize_t count) noexcept nogil:
    """Σ rowₖ²·weightsₖ over whole vectors, of a row that is zero past `count`."""
    cdef vec total = vset(0)
    cdef Py_ssize_t k = 0
    while k < count:
        total = vfma(vmul(vload(row + k), vload(weights + k)), vload(row + k), total)
        k += LANES
    return vsum(total)


cdef bint keep_or_drop(Elimination* job, Py_ssize_t j) noexcept nogil:
    """Record feature j's pivot, or 0 if it is dependent. False if the noise hides which it is."""
    cdef double* row = job.lower.hi + j * job.stride
    cdef Py_ssize_t k, at = j * job.stride + j
    cdef double limit = 0
    cdef Pair inverse, pivot = Pair(job.upper.hi[at], job.upper.lo[at] if job.precise else 0)
    for k in range(j + 1):
        limit += fabs(row[k]) * job.rounding[k]
    # The second test is for a constant column, whose pivot a penalty props up.
    if pivot.hi <= limit * limit or job.totals[j] <= job.rounding[j] * job.rounding[j]:
        return weighted_squares(row, job.noise, j + 1) <= limit * limit
    inverse = reciprocal(pivot)
    job.pivots[j], job.inverse_pivots.hi[j], job.inverse_pivots.lo[j] = pivot.hi, inverse.hi, inverse.lo
    return True


cdef void project_out_chunk(
    const Elimination* job, Py_ssize_t first, Py_ssize_t column, double* factors
) noexcept nogil:
    """`project_out` of every feature before `first` from the next panel of rows, in the chunk at `column`.

    Before `first` the chunk is one of `lower`, and from there on one of `upper`.
    """
    cdef bint in_lower = column < first
    cdef PairArray matrix = job.lower if in_lower else job.upper
    cdef Py_ssize_t j, k, depth, stop, start = column if in_lower else 0, stride = job.stride
    cdef Py_ssize_t count = min(PANEL, job.width - first), finished = min(first, job.features)
    while start < finished:
        depth = min(PROJECTED_COLUMNS, finished - start)
        stop = min(column + CHUNK, start + depth if in_lower else job.width + 1)
        for k in range(start, start + depth):
            if not job.precise:
                for j in range(round_up(count, TILE_ROWS)):
                    factors[cell(k - start) + j * LANES] = multiplier(job, k, first + j).hi if j < count else 0
            elif job.pivots[k]:
                for j in range(first, first + count):
                    add_row(
                        job, offset_by(matrix, j * stride), multiplier(job, k, j), offset_by(matrix, k * stride),
                        column, stop,
                    )
        if not job.precise:
            add_product(
                factors, count, depth, matrix.hi + start * stride + column, stop - column,
                matrix.hi + first * stride + column, stride,
            )
        start += depth


cdef class PanelUpdate:
    """Runs a chunk on any thread. It holds the arrays, as after Ctrl-C it may outlive its caller."""
    cdef Elimination job
    cdef Py_ssize_t first
    cdef object arrays

    def __call__(self, Py_ssize_t column):
        cdef Scratch factors = scratch(panel_size(PROJECTED_COLUMNS))
        with nogil:
            project_out_chunk(&self.job, self.first, column, factors.data)


cdef int update_panel(const Elimination* job, Py_ssize_t first, arrays, for_each) except -1:
    cdef PanelUpdate update = PanelUpdate()
    update.job, update.first, update.arrays = job[0], first, arrays
    columns = [*range(first, job.width + 1, CHUNK), *range(0, first, CHUNK)]
    if for_each is not None and job.width > CHUNK:
        for_each(update, columns)
        return 0
    for column in columns:
        update(column)
        PyErr_CheckSignals()
    return 0


cdef void sweep_panel(Elimination* job, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t j, k, stop = min(first + PANEL, job.width)
    for k in range(first, min(stop, job.features)):
        if not keep_or_drop(job, k):
            job.in_doubt = True
        if job.pivots[k]:
            for j in range(k + 1, stop):
                project_out(job, k, j)


cdef (double, double) estimate_errors(const Elimination* job) noexcept nogil:
    """The relative errors that the noise N causes in the coefficients and in the residual sums of squares.

    With D = diag(C) and a target's row t: tr(C⁻¹N) for the standard errors, √(tr(C⁻¹D)·tr(C⁻¹N)·tᵀNt/βᵀDβ)
    for the standardised coefficients, and tᵀNt/RSS for the sum of squares.
    """
    cdef double inflation = 0, error = 0, coefficient_error, residual_error = 0, noise, size
    cdef double* row
    cdef Py_ssize_t j
    for j in range(job.features):
        row = job.lower.hi + j * job.stride
        if job.pivots[j]:
            inflation += weighted_squares(row, job.totals, j + 1) * job.inverse_pivots.hi[j]
            error += weighted_squares(row, job.noise, j + 1) * job.inverse_pivots.hi[j]
    coefficient_error = INFINITY if job.in_doubt else error
    for j in range(job.features, job.width):
        row = job.lower.hi + j * job.stride
        noise = weighted_squares(row, job.noise, j + 1)
        row[j] = 0
        size = weighted_squares(row, job.totals, j + 1)
        if noise:
            if error:
                coefficient_error = max(sqrt(inflation * error * noise / size), coefficient_error)
            residual_error = max(noise / job.pivots[j], residual_error)
    return coefficient_error, residual_error


def eliminate(moments, noise, Py_ssize_t width, tuple epsilon, bint intercept, ridge, bint precise, for_each=None):
    """Solve for every target, with `ridge` added to the diagonal of the len(epsilon) features.

    Returns an array, the rank and the two errors of `estimate_errors`, the first infinite if the rank is in
    doubt. The array has a row of T for each feature, a row of coefficients for each target, padding, and three last
    rows: the diagonal of C, the pivots (0 for a dependent feature), and each row of T applied to the means.
    `for_each(run, tasks)` may share out the work of a wide problem, which changes no bit of the result.
    """
    cdef Py_ssize_t j, k, first = PANEL, rank = 0, stride = stride_for(width)
    cdef Py_ssize_t size = stride * stride, features = len(epsilon)
    if features > width:
        raise ValueError("a kernel was given more features than columns")
    result = new_zeros((stride + 3, stride))
    cdef double* out = doubles_of(result, size + 3 * stride)
    cdef const double* column_noise = doubles_of(noise, stride)
    cdef const double* penalties = NULL if ridge is None else doubles_of(ridge, features)
    cdef Scratch space = scratch(4 * stride + (3 * size if precise else size))
    cdef double* matrices = space.data + 4 * stride
    cdef double* lo = matrices + precise * size  # float64 rows never use their lo parts
    cdef PairArray sums = planes(moments, stride, stride)
    cdef double mean, weight = sums.hi[width * stride + width]
    cdef (double, double) errors
    cdef Elimination job = Elimination(
        PairArray(matrices, lo), PairArray(out, lo + precise * size),
        PairArray(space.data, space.data + stride), out + size, out + size + stride, out + size + 2 * stride,
        space.data + 2 * stride, space.data + 3 * stride, features, width, stride, precise, False,
    )
    for j in range(features):
        job.rounding[j] = INPUT_ROUNDINGS * <double>epsilon[j]
    with nogil:
        load_moments(&job, sums, column_noise, intercept)
        for j in range(features):
            mean = sums.hi[width * stride + j]
            job.rounding[j] *= sqrt(max(sums.hi[j * stride + j], 0) + weight * mean * mean)
            job.rounding[j] += PRECISE_FLOOR * sqrt(job.totals[j])
            if penalties:
                add_to_diagonal(&job, j, penalties[j])
        sweep_panel(&job, 0)
        while first < width:
            with gil:
                update_panel(&job, first, (space, result), for_each)
            sweep_panel(&job, first)
            first += PANEL
        for j in range(width):
            job.offsets[j] = job.upper.hi[j * stride + width] if intercept else 0
            if j >= features:
                job.pivots[j] = max(job.upper.hi[j * stride + j], 0)
            elif job.pivots[j]:
                rank += 1
        errors = estimate_errors(&job)
        for j in range(features, width):
            for k in range(features):
                out[j * stride + k] = 0 - out[j * stride + k]  # not −out, which would make zeros negative
    return result, rank, errors[0], errors[1]


cdef inline void add_to_diagonal(Elimination* job, Py_ssize_t j, double value) noexcept nogil:
    cdef Py_ssize_t at = j * job.stride + j
    cdef Pair total = pair_sum(Pair(job.upper.hi[at], job.upper.lo[at] if job.precise else 0), Pair(value, 0))
    job.upper.hi[at] = total.hi
    if job.precise:
        job.upper.lo[at] = total.lo

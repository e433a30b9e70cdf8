# Runs of gradient steps at a fixed rate, where a step is too short to return to Python after each.
#
# The intercept is the parameter of a last column of ones. Each kernel takes a step for each item of `losses`,
# and writes there the mean squared error before that step. `single` rounds the parameters to float32.

from cython cimport floating

cdef enum:
    # A tile of the moment step is 2 vectors of outputs by 4 partial sums, which hides an FMA's latency.
    STEP_VECTORS = 2
    STEP_SUMS = 4
    STEP_TILE = STEP_VECTORS * LANES


cdef inline floating loss_sum(const floating* a, const floating* b, Py_ssize_t count) noexcept nogil:
    """Σ a·b. Only float32 has C#'s digits to keep, and so has to wait for each addition in turn."""
    cdef floating total = 0
    cdef vec totals = vset(0)
    cdef Py_ssize_t i
    if floating is float:
        for i in range(count):
            total += a[i] * b[i]
    else:
        for i in range(round_up(count, LANES) // LANES):
            totals = vfma(vload(a + i * LANES), vload(b + i * LANES), totals)
    return total + <floating>vsum(totals)


def row_steps(
    X, const floating[::1] y, const floating[::1] weights, const floating[::1] l2,
    floating total_weight, floating rate, bint single, double[::1] parameters, double[::1] losses,
):
    """e = X·w − y, then w −= (Xᵀ(weights·e)·(2/total_weight) + 2·l2·w)·rate, in C#'s order of operations.

    X is small, and of the type of y. It is packed both ways, to have vectors across the outputs.
    """
    cdef Py_ssize_t i, j, step, pending = 0, count = X.shape[0], width = X.shape[1]
    cdef Py_ssize_t height = padded(count, sizeof(floating)), stride = padded(width, sizeof(floating))
    cdef Py_ssize_t size = max(height, stride)
    cdef Scratch rows = padded_copy(grid_of(X)), columns = padded_copy(grid_of(X.T))
    cdef Scratch space = scratch(4 * size)
    cdef floating* w = <floating*>space.data
    cdef floating* slope = w + size
    cdef floating* errors = slope + size
    cdef floating* weighted = errors + size
    cdef floating two = 2, factor = two / total_weight
    with nogil:
        for j in range(width):
            w[j] = <floating>parameters[j]
        for step in range(losses.shape[0]):
            combine(w, 1, width, <floating*>columns.data, height, count, errors)
            for i in range(count):
                errors[i] -= y[i]
                weighted[i] = errors[i] * weights[i]
            combine(weighted, 1, count, <floating*>rows.data, stride, width, slope)
            losses[step] = loss_sum(weighted, errors, count) / total_weight
            for j in range(width):
                w[j] -= (slope[j] * factor + two * l2[j] * w[j]) * rate
                if single:
                    w[j] = <float>w[j]
            allow_interrupt(&pending, 4 * count * (width + MAX_LANES))
        for j in range(width):
            parameters[j] = w[j]


cdef inline void moment_tile(
    const double* tile, const double* w, Py_ssize_t depth, const double* start, vec* out
) noexcept nogil:
    """out = start + Σₖ w[k]·tile[k], for STEP_TILE outputs."""
    cdef vec[STEP_SUMS][STEP_VECTORS] sums
    cdef Py_ssize_t s, v, k = 0
    for s in range(STEP_SUMS):
        for v in range(STEP_VECTORS):
            sums[s][v] = vset(0) if s else vload(start + v * LANES)
    while k < depth:
        for s in range(STEP_SUMS):
            for v in range(STEP_VECTORS):
                sums[s][v] = vfma(vset(w[k + s]), vload(tile + (k + s) * STEP_TILE + v * LANES), sums[s][v])
        k += STEP_SUMS
    for v in range(STEP_VECTORS):
        out[v] = vadd(vadd(sums[0][v], sums[1][v]), vadd(sums[2][v], sums[3][v]))


def moment_steps(
    const double[:, ::1] gram, const double[::1] cross, const double[::1] covariance,
    const double[::1] origin, double variance, const double[::1] l2, double rate, bint single,
    double[::1] parameters, double[::1] losses,
):
    """h = gram·w − cross, then w −= 2·rate·(h + l2·w), where gram and cross are the means of x·xᵀ and x·y.

    The loss is (w − origin)·h − w·covariance + variance, with the mean of y as the intercept's origin.
    Unlike the plain quadratic form, that does not cancel when y has a large offset.
    """
    cdef Py_ssize_t j, k, v, step, pending = 0, width = parameters.shape[0]
    cdef Py_ssize_t depth = round_up(width, STEP_SUMS), size = round_up(width, STEP_TILE)
    cdef Scratch space = scratch((6 + depth) * size)
    cdef double* w = space.data
    cdef double* following = w + size
    cdef double* start = w + 2 * size
    cdef double* origins = w + 3 * size
    cdef double* covariances = w + 4 * size
    cdef double* decay = w + 5 * size
    cdef double* tiles = w + 6 * size
    cdef vec[STEP_VECTORS] half
    cdef vec old, new, loss, stride = vset(-2 * rate)
    with nogil:
        for j in range(width):
            w[j], start[j], decay[j] = parameters[j], -cross[j], -2 * rate * l2[j]
            origins[j], covariances[j] = origin[j], -covariance[j]
            for k in range(width):
                tiles[(j // STEP_TILE * depth + k) * STEP_TILE + j % STEP_TILE] = gram[j, k]
        for step in range(losses.shape[0]):
            loss, j = vset(0), 0
            while j < size:
                moment_tile(tiles + j * depth, w, depth, start + j, half)
                for v in range(STEP_VECTORS):
                    old = vload(w + j)
                    new = vfma(stride, half[v], vfma(vload(decay + j), old, old))
                    vstore(following + j, vround_to_float(new) if single else new)
                    loss = vfma(old, vload(covariances + j), loss)
                    loss = vfma(vsub(old, vload(origins + j)), half[v], loss)
                    j += LANES
            losses[step] = max(vsum(loss) + variance, 0)
            w, following = following, w
            allow_interrupt(&pending, depth * size)
        for j in range(width):
            parameters[j] = w[j]

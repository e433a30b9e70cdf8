# The pass that turns rows into moments, in float64 or in double-double, and the merge of two results.
#
# The moments of q columns are an array `sums` of shape (2, m, m): the hi and the lo parts of a lower
# triangle, with m = q + 1 rounded up to MAX_LANES. Rows 0 to q − 1 hold Σw·(xᵢ − x̄ᵢ)(xⱼ − x̄ⱼ), row q the
# means, and the corner (q, q) the total weight. What lies above the diagonal means nothing.
#
# The pass appends a column of ones, so that one product gives the cross-products, the sums and the weight.

from libc.math cimport isfinite

cdef enum:
    # A tile of TILE_ROWS × TILE_VECTORS sums fills the registers, less the few that its operands need.
    TILE_ROWS = REGISTERS // 4
    TILE_VECTORS = 3
    # A panel of this many columns, 400 kB, stays in the L2 cache while every later column is multiplied by it.
    BAND = 768
    # Float64 sums run over this many rows before they move into double-double, which bounds their error.
    PLAIN_RUN = 64 * PANEL
    # So few cells are likely to be in the L2 cache already, and fetching them ahead only costs time.
    CACHED_CELLS = 32768
    # On repeated values a panel's double-double error grows as the square of its rows. This holds it to 1e-29.
    PRECISE_PANEL = PANEL // 2

# The error of a float64 cross-product, relative to the norms of its two shifted columns.
cdef double PLAIN_ROUNDING = 2.0 ** -51
# Within these bounds on a mean square or a total weight, no later product leaves float64's range.
cdef double SMALLEST_SAFE = 1e-80, LARGEST_SAFE = 1e80

cdef struct Pass:
    const Rows* rows
    const double* weights  # or NULL
    Py_ssize_t features
    Py_ssize_t width  # with the ones
    Py_ssize_t stride  # of the sums
    double* shift
    double* norms
    double* zeros
    PairArray panel
    PairArray weighted  # the same panel where there are no weights
    Ahead ahead


cdef inline Py_ssize_t stride_for(Py_ssize_t q) noexcept nogil:
    return round_up(q + 1, MAX_LANES)


cdef PairArray planes(sums, Py_ssize_t rows, Py_ssize_t stride) except *:
    cdef double* hi = doubles_of(sums, 2 * rows * stride)
    return PairArray(hi, hi + rows * stride)


cdef Scratch start_pass(Pass* job, const Rows* rows, weights, bint precise):
    cdef Py_ssize_t stride = stride_for(rows.width), size = panel_size(stride)
    cdef Py_ssize_t panels = 1 if not precise else 2 if weights is None else 4
    cdef Scratch space = scratch(3 * stride + panels * size + ahead_size(rows.width))
    cdef double* panel = space.data + 3 * stride
    job.rows, job.width, job.stride = rows, rows.width + 1, stride
    job.weights = NULL if weights is None else doubles_of(weights, rows.count)
    job.shift, job.norms, job.zeros = space.data, space.data + stride, space.data + 2 * stride
    job.panel = PairArray(panel, panel + size)
    job.weighted = offset_by(job.panel, 2 * size if panels == 4 else 0)
    job.ahead = Ahead(<const char**>(panel + panels * size), 0, 0, False)
    return space


cdef Py_ssize_t heaviest_row(const double* weights, Py_ssize_t count) noexcept nogil:
    """Find the heaviest panel by vectors, then the heaviest row in it or in the rows left over."""
    cdef double[MAX_LANES] lanes
    cdef Py_ssize_t i, k, first = 0, best_panel = 0, best = count - 1
    cdef double heaviest = 0
    cdef vec largest
    while first + PANEL <= count:
        largest = vload(weights + first)
        for k in range(1, PANEL // LANES):
            largest = vmax(largest, vload(weights + first + k * LANES))
        vstore(lanes, largest)
        for k in range(LANES):
            if lanes[k] > heaviest:
                heaviest, best_panel = lanes[k], first
        first += PANEL
    for i in range(best_panel, min(best_panel + PANEL, count)):
        best = i if weights[i] > weights[best] else best
    for i in range(first, count):
        best = i if weights[i] > weights[best] else best
    return best


cdef void choose_shift(Pass* job) noexcept nogil:
    """The mean of the panel around the heaviest row, summed about that row so that a constant is exact."""
    cdef Py_ssize_t anchor = heaviest_row(job.weights, job.rows.count) if job.weights else 0
    cdef Py_ssize_t i, j = 0, first = anchor // PANEL * PANEL, count = min(PANEL, job.rows.count - first)
    cdef const double* weights = job.weights + first if job.weights else ONE_COLUMN
    cdef const double* strip
    cdef double weight = 0
    cdef vec base, total
    pack(job.rows, job.width, first, count, job.zeros, ONE_COLUMN, job.panel.hi)
    for i in range(count):
        weight += weights[i]
    while j < job.width:
        strip = job.panel.hi + cell(j)
        base, total = vload(strip + (anchor - first) * LANES), vset(0)
        for i in range(count):
            total = vfma(vsub(vload(strip + i * LANES), base), vset(weights[i]), total)
        vstore(job.shift + j, vfma(total, vset(1 / weight), base))
        j += LANES
    job.shift[job.width - 1] = 0


cdef void pack_plain(Pass* job, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """panel = √w·(x − shift), with rows of zeros up to a multiple of 4, which a tile may read."""
    cdef double[PANEL] roots
    cdef Py_ssize_t k, strip
    if job.weights:
        for k in range(PANEL):
            roots[k] = 0
        convert(<double*>job.weights + first, 1, count, roots)
        for k in range(PANEL // LANES):
            vstore(roots + k * LANES, vsqrt(vload(roots + k * LANES)))
    pack(job.rows, job.width, first, count, job.shift, &roots[0] if job.weights else &ONE_COLUMN[0], job.panel.hi)
    for k in range(count, round_up(count, 4)):
        for strip in range(job.stride // LANES):
            vstore(job.panel.hi + strip * STRIP + k * LANES, vset(0))


cdef void pack_precise(Pass* job, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """panel = x − shift and weighted = w·panel, both unrounded; norms = 2·√Σw·panel²."""
    cdef Py_ssize_t i, at, j = 0
    cdef Pairs value, weighted
    cdef vec squares, minus_shift
    cdef PairArray panel = job.panel, weighted_panel = job.weighted
    cdef const double* weights = job.weights
    pack(job.rows, job.width, first, count, job.zeros, ONE_COLUMN, panel.hi)
    while j < job.width:
        squares, minus_shift = vset(0), vsub(vset(0), vload(job.shift + j))
        for i in range(count):
            at = cell(j) + i * LANES
            value = exact_sum(vload(panel.hi + at), minus_shift)
            store_pairs(panel, at, value)
            weighted = value
            if weights:
                weighted = times(value, spread(Pair(weights[first + i], 0)))
                store_pairs(weighted_panel, at, weighted)
            squares = vfma(weighted.hi, value.hi, squares)
        vstore(job.norms + j, vmul(vsqrt(squares), vset(2)))
        j += LANES


cdef inline void plain_tile(
    const double* left, const double* right, Py_ssize_t count, int height, int vectors,
    double* out, Py_ssize_t stride,
) noexcept nogil:
    """out += leftᵀ·right, for `height` columns of the panel by `vectors` strips."""
    cdef vec[8][TILE_VECTORS] sums
    cdef vec[TILE_VECTORS] row
    cdef vec value
    cdef Py_ssize_t i = 0
    # A low tile has too few sums to hide the latency of an add, so successive rows go to sums of their own.
    cdef int r, v, k, turns = TILE_ROWS // height if height * vectors < 8 else 1
    for r in range(height * turns):
        for v in range(vectors):
            sums[r][v] = vset(0)
            prefetch_near(out + r % height * stride + v * LANES)
    while i < count:
        for k in range(turns):
            for v in range(vectors):
                row[v] = vload(right + v * STRIP + (i + k) * LANES)
            for r in range(height):
                value = vset(left[cell(r) + (i + k) * LANES])
                for v in range(vectors):
                    sums[k * height + r][v] = vfma(value, row[v], sums[k * height + r][v])
        i += turns
    for r in range(height, height * turns):
        for v in range(vectors):
            sums[r % height][v] = vadd(sums[r % height][v], sums[r][v])
    for r in range(height):
        for v in range(vectors):
            vstore(out + r * stride + v * LANES, vadd(vload(out + r * stride + v * LANES), sums[r][v]))


cdef inline void plain_tile_of_height(
    const double* left, const double* right, Py_ssize_t count, int height, int vectors,
    double* out, Py_ssize_t stride,
) noexcept nogil:
    # Constant sizes let the compiler unroll each case and keep its sums in registers.
    if vectors == 3:
        plain_tile(left, right, count, height, 3, out, stride)
    elif vectors == 2:
        plain_tile(left, right, count, height, 2, out, stride)
    else:
        plain_tile(left, right, count, height, 1, out, stride)


cdef inline void precise_tile(
    const Pass* job, Py_ssize_t row, Py_ssize_t column, Py_ssize_t count, int height, PairArray out
) noexcept nogil:
    """out += weightedᵀ·panel in double-double, for `height` columns of the panel by one strip.

    Each sum starts from a bias of four times its bound, so it stays within a factor of two of that. What
    a step adds is then exactly the difference of two sums, and the rest of the product is its error.
    """
    cdef PairArray left = offset_by(job.weighted, cell(row)), right = offset_by(job.panel, cell(column))
    cdef Pairs[4] sums
    cdef Pairs a, b
    cdef vec total, norms = vload(job.norms + column)
    cdef Py_ssize_t i
    cdef int r
    for r in range(height):
        sums[r] = Pairs(vmul(norms, vset(job.norms[row + r])), vset(0))
    for i in range(count):
        b = load_pairs(right, i * LANES)
        for r in range(height):
            a = spread(pair_at(left, cell(r) + i * LANES))
            total = vfma(a.hi, b.hi, sums[r].hi)
            sums[r] = Pairs(total, vadd(sums[r].lo, product_remainder(a, b, vsub(total, sums[r].hi))))
    for r in range(height):
        a = exact_sum(vsub(sums[r].hi, vmul(norms, vset(job.norms[row + r]))), sums[r].lo)
        store_pairs(out, r * job.stride, plus(load_pairs(out, r * job.stride), a))


cdef void add_band(Pass* job, Py_ssize_t band, Py_ssize_t count, bint precise, PairArray sums) noexcept nogil:
    """Add a band of a panel's lower triangle of products, tile by tile. Float64 sums collect in the lo plane."""
    cdef Py_ssize_t row = band, column, strips, stop, width = job.width, stride = job.stride
    cdef int height, vectors, tallest = 4 if precise else TILE_ROWS, widest = 1 if precise else TILE_VECTORS
    cdef Py_ssize_t share = job.ahead.count // max(1, width * width // (2 * tallest * widest * LANES)) + 1
    cdef const double* left
    cdef PairArray out
    share = min(share, job.ahead.count * tallest // round_up(width, tallest) + 1)
    while row < width:
        height = tallest if width - row >= tallest - 1 else 4 if width - row >= 3 else 2
        left, column, stop = job.panel.hi + cell(row), band, min(row + height, band + BAND)
        while column < stop:
            strips = (stop - column + LANES - 1) // LANES
            vectors = min(widest, 2 if strips == 4 else strips)
            out = offset_by(sums, row * stride + column)
            fetch_share(&job.ahead, share)
            if job.features <= column and column + vectors * LANES <= row and row + height < width:
                pass  # no fit needs the product of two different targets
            elif precise and height == 4:
                precise_tile(job, row, column, count, 4, out)
            elif precise:
                precise_tile(job, row, column, count, 2, out)
            elif height == TILE_ROWS:
                plain_tile_of_height(left, job.panel.hi + cell(column), count, TILE_ROWS, vectors, out.lo, stride)
            elif height == 4:
                plain_tile_of_height(left, job.panel.hi + cell(column), count, 4, vectors, out.lo, stride)
            else:
                plain_tile_of_height(left, job.panel.hi + cell(column), count, 2, vectors, out.lo, stride)
            column += vectors * LANES
        row += height


cdef bint settle(PairArray sums, Py_ssize_t width, Py_ssize_t stride) noexcept nogil:
    """Carry what the lo plane has collected into the hi plane, and say whether the sums are finite."""
    cdef Py_ssize_t i, j
    for i in range(width):
        j = i * stride
        while j <= i * stride + i:
            store_pairs(sums, j, exact_sum(vload(sums.hi + j), vload(sums.lo + j)))
            j += LANES
        if not isfinite(sums.hi[i * stride + i]):
            return False
    return True


cdef void centre_sums(PairArray sums, Py_ssize_t q, Py_ssize_t stride, const double* shift) noexcept nogil:
    """From sums S, s and W about `shift` to moments: S − s·sᵀ/W, and the means shift + s/W."""
    cdef PairArray row, totals = offset_by(sums, q * stride)
    cdef Pair mean, inverse_weight = reciprocal(pair_at(totals, q))
    cdef Py_ssize_t i
    for i in range(q - 1, -1, -1):  # backwards, so that a total is replaced after its last use
        row = offset_by(sums, i * stride)
        mean = pair_product(pair_at(totals, i), inverse_weight)
        add_multiple(row, row, negated(mean), totals, i + 1)
        mean = pair_sum(mean, Pair(shift[i], 0))
        totals.hi[i], totals.lo[i] = mean.hi, mean.lo


cdef bint all_zero(const Rows* rows, Py_ssize_t column) noexcept nogil:
    cdef double[PANEL] spare
    cdef const double* values
    cdef Py_ssize_t i, count, first = 0, nonzero = 0
    while first < rows.count and not nonzero:
        count = min(PANEL, rows.count - first)
        values = column_values(rows.columns + column, first, count, spare)
        for i in range(count):
            nonzero += values[i] != 0
        first += count
    return not nonzero


cdef bint in_safe_range(const Rows* rows, const double* sums, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t j, q = rows.width
    cdef double size, weight = sums[q * stride + q]
    for j in range(q):
        size = sums[j * stride + j] / weight + sums[q * stride + j] * sums[q * stride + j]
        if not SMALLEST_SAFE < size < LARGEST_SAFE and not (size == 0 and all_zero(rows, j)):
            return False
    return SMALLEST_SAFE < weight < LARGEST_SAFE


def accumulate(list pieces, Py_ssize_t count, Py_ssize_t features, weights, bint precise):
    """The moments of at least one row, whose columns after the first `features` are targets.

    Returns the sums; the noise, such that cross-product (i, j) is in error by about √(noiseᵢ·noiseⱼ); and
    whether all is finite and in the safe range.
    """
    cdef Reader reader = read(pieces, count)
    cdef Pass job
    cdef Scratch _space = start_pass(&job, &reader.rows, weights, precise)
    result, noise_result = new_zeros((2, job.stride, job.stride)), new_zeros(job.stride)
    cdef double* noise = doubles_of(noise_result, job.stride)
    cdef PairArray sums = planes(result, job.stride, job.stride)
    cdef Py_ssize_t j, rows, first = 0, pending = 0, q = job.width - 1
    cdef bint safe = count > 0
    job.features = features
    with nogil:
        if safe:
            choose_shift(&job)
        while first < count and safe:
            rows = min(PRECISE_PANEL if precise else PANEL, count - first)
            if precise:
                pack_precise(&job, first, rows)
            else:
                pack_plain(&job, first, rows)
            first += rows
            if count * q > CACHED_CELLS:
                look_ahead(job.rows, first, &job.ahead)
            for j in range((job.width + BAND - 1) // BAND):
                add_band(&job, j * BAND, rows, precise, sums)
            if first % PLAIN_RUN == 0 or first == count:
                safe = settle(sums, job.width, job.stride)
            allow_interrupt(&pending, PANEL * q * q)
        if safe:
            for j in range(0 if precise else q):
                noise[j] = PLAIN_ROUNDING * sums.hi[j * job.stride + j]
            centre_sums(sums, q, job.stride, job.shift)
            safe = in_safe_range(job.rows, sums.hi, job.stride)
    return result, noise_result, safe


def centre(moments, const double[::1] shift):
    """Turn sums about `shift`, with the totals in the row of the means, into moments in place."""
    cdef Py_ssize_t q = shift.shape[0], stride = stride_for(q)
    cdef PairArray sums = planes(moments, stride, stride)
    with nogil:
        centre_sums(sums, q, stride, &shift[0])


def merge(first, second, Py_ssize_t q):
    """C = C₁ + C₂ + (W₁W₂/W)·δδᵀ and mean = mean₁ + (W₂/W)·δ, where δ = mean₂ − mean₁ (Chan et al.)."""
    cdef Py_ssize_t i, at, stride = stride_for(q), last = q * stride
    result = new_zeros((2, stride, stride))
    cdef Scratch space = scratch(2 * stride)
    cdef PairArray a = planes(first, stride, stride), b = planes(second, stride, stride)
    cdef PairArray row, out = planes(result, stride, stride)
    cdef PairArray delta = PairArray(space.data, space.data + stride)
    cdef Pair weight = pair_sum(pair_at(a, last + q), pair_at(b, last + q))
    cdef Pair share = pair_product(pair_at(b, last + q), reciprocal(weight))
    cdef Pair factor = pair_product(pair_at(a, last + q), share)
    with nogil:
        add_multiple(delta, offset_by(b, last), Pair(-1, 0), offset_by(a, last), q)
        for i in range(q):
            at = i * stride
            row = offset_by(out, at)
            add_multiple(row, offset_by(a, at), Pair(1, 0), offset_by(b, at), i + 1)
            add_multiple(row, row, pair_product(factor, pair_at(delta, i)), delta, i + 1)
        add_multiple(offset_by(out, last), offset_by(a, last), share, delta, q)
        out.hi[last + q], out.lo[last + q] = weight.hi, weight.lo
    return result


def group_sums(list pieces, const int32_t[::1] codes, Py_ssize_t groups, const double[::1] shift, weights):
    """Σw·[x − shift, 1] over the rows of each group, in double-double: shape (2, groups, columns + 1)."""
    cdef Reader reader = read(pieces, codes.shape[0])
    cdef Pass job
    cdef Scratch _space = start_pass(&job, &reader.rows, weights, True)
    result = new_zeros((2, groups, job.stride))
    cdef PairArray row, sums = planes(result, groups, job.stride)
    cdef Py_ssize_t i, j, rows, first = 0
    for j in range(min(shift.shape[0], job.width - 1) if shift is not None else 0):
        job.shift[j] = shift[j]
    with nogil:
        while first < codes.shape[0]:
            rows = min(PANEL, codes.shape[0] - first)
            pack_precise(&job, first, rows)
            for i in range(rows):
                if not 0 <= codes[first + i] < groups:
                    raise ValueError("a kernel was given a code outside its groups")
                row, j = offset_by(sums, codes[first + i] * job.stride), 0
                while j < job.width:
                    store_pairs(row, j, plus(load_pairs(row, j), load_pairs(job.weighted, cell(j) + i * LANES)))
                    j += LANES
            first += rows
    return result[:, :, :job.width]

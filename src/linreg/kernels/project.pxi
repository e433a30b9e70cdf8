# (X − shift)·B + offset for rows of any layout: predictions, residuals and whitened columns.

cdef enum:
    # Columns are packed this many at a time, so that a panel stays in the L1 cache however wide X is.
    PROJECTED_COLUMNS = 48
    # Below this many outputs, vectors run along each row; from here on, across the outputs.
    MANY_OUTPUTS = 4
    # Rows that are read in place are fetched about this far ahead, which covers the memory's latency.
    PREFETCHED_VALUES = 512
    # A matrix with rows this long is not in the cache, and the CPU does not foresee a walk down its columns.
    DISTANT_ROWS = 256


cdef inline void dot_rows(
    const double* rows, Py_ssize_t count, Py_ssize_t width, const double* coefficients, double* out,
    const double* shift, Py_ssize_t row_step, bint packed,
) noexcept nogil:
    """out[i] += (rows[i] − shift)·coefficients, for a packed panel or for float64 rows where they lie."""
    cdef vec[MAX_LANES] sums
    cdef vec factor, value
    cdef const double* source
    cdef Py_ssize_t j, r, i = 0, lead = (LANES + PREFETCHED_VALUES // width) * row_step
    while i < count:
        for r in range(LANES):
            sums[r] = vset(0)
        j = 0
        while j < width:
            factor = vload(coefficients + j)
            for r in range(LANES):
                if packed:
                    value = vload(rows + cell(j) + (i + r) * LANES)
                else:
                    source = rows + (i + r) * row_step + j
                    prefetch(source + lead)
                    value = vload(source) if j + LANES <= width else vload_first(source, width - j)
                    value = vsub(value, vload(shift + j))
                sums[r] = vfma(value, factor, sums[r])
            j += LANES
        vtranspose(sums)
        for r in range(1, LANES):
            sums[0] = vadd(sums[0], sums[r])
        vstore(out + i, vadd(vload(out + i), sums[0]))
        i += LANES


cdef inline void project_tile(
    const double* rows, Py_ssize_t width, const double* matrix, int vectors, double* out, Py_ssize_t stride
) noexcept nogil:
    """out += rows·matrix, for TILE_ROWS rows of a panel and `vectors` vectors of outputs."""
    cdef vec[8][2] sums
    cdef vec[2] factors
    cdef Py_ssize_t j
    cdef int r, v
    for r in range(TILE_ROWS):
        for v in range(vectors):
            sums[r][v] = vload(out + r * stride + v * LANES)
    for j in range(width):
        for v in range(vectors):
            factors[v] = vload(matrix + j * stride + v * LANES)
        for r in range(TILE_ROWS):
            for v in range(vectors):
                sums[r][v] = vfma(vset(rows[cell(j) + r * LANES]), factors[v], sums[r][v])
    for r in range(TILE_ROWS):
        for v in range(vectors):
            vstore(out + r * stride + v * LANES, sums[r][v])


cdef void add_product(
    const double* panel, Py_ssize_t count, Py_ssize_t width, const double* matrix, Py_ssize_t outputs, double* out,
    Py_ssize_t stride,
) noexcept nogil:
    """out += panel·matrix, in whole tiles. The rows of `matrix` and of `out` are `stride` apart."""
    cdef Py_ssize_t i, j, k = 0, share = width * TILE_ROWS // count + 1 if stride > DISTANT_ROWS else 0
    while k < outputs:
        i = 0
        while i < count:
            for j in range(i // TILE_ROWS * share, min((i // TILE_ROWS + 1) * share, width)):
                prefetch(matrix + j * stride + k + 3 * LANES)
                prefetch(matrix + j * stride + k + 4 * LANES)
            if k + LANES < outputs:
                project_tile(panel + i * LANES, width, matrix + k, 2, out + i * stride + k, stride)
            else:
                project_tile(panel + i * LANES, width, matrix + k, 1, out + i * stride + k, stride)
            i += TILE_ROWS
        k += 2 * LANES


cdef class Projection:
    """A linear map, laid out once for the kernels. Any number of threads may apply it at once."""
    cdef Scratch space
    cdef double* shift
    cdef double* offset
    cdef double* matrix  # a row for each column of X, or with few outputs a row for each output
    cdef Py_ssize_t width, outputs, stride
    cdef bint many

    def __init__(self, const double[:, :] matrix, const double[:] offset, const double[:] shift):
        cdef Py_ssize_t j, k, width = matrix.shape[0], outputs = matrix.shape[1]
        cdef Py_ssize_t padded_width = round_up(width, MAX_LANES), padded_outputs = round_up(outputs, MAX_LANES)
        if offset.shape[0] != outputs or shift.shape[0] != width:
            raise ValueError("a kernel needs an offset for each output and a shift for each column")
        self.width, self.outputs, self.many = width, outputs, outputs >= MANY_OUTPUTS
        self.stride = padded_outputs if self.many else padded_width
        self.space = scratch(padded_width + padded_outputs + self.stride * (width if self.many else outputs))
        self.shift = self.space.data
        self.offset = self.shift + padded_width
        self.matrix = self.offset + padded_outputs
        for k in range(outputs):
            self.offset[k] = offset[k]
        for j in range(width):
            self.shift[j] = shift[j]
            for k in range(outputs):
                self.matrix[j * self.stride + k if self.many else k * self.stride + j] = matrix[j, k]

    def apply(self, list pieces, Py_ssize_t count, out=None):
        """The outputs of each row, in `out` or in a new array, which is 1-D if there is one output."""
        cdef Reader reader = read(pieces, count)
        if out is None:
            out = new_empty(count) if self.outputs == 1 else new_empty((count, self.outputs))
        cdef Py_ssize_t size = panel_size(min(self.width, PROJECTED_COLUMNS))
        cdef Py_ssize_t sums_size = PANEL * (self.stride if self.many else self.outputs)
        cdef Scratch space = scratch(size + sums_size + (ahead_size(self.width) if count > PANEL else 0))
        cdef Ahead ahead = Ahead(<const char**>(space.data + size + sums_size), 0, 0, False)
        cdef Py_ssize_t rows, first = 0, pending = 0
        cdef double* target = doubles_of(out, count * self.outputs)
        if reader.rows.width != self.width:
            raise ValueError(f"a kernel needs {self.width} columns")
        with nogil:
            while first < count:
                rows = min(PANEL, count - first)
                self.project_panel(&reader.rows, first, rows, &ahead, space.data, space.data + size)
                self.write_out(space.data + size, rows, target + first * self.outputs)
                first += rows
                allow_interrupt(&pending, sums_size * self.width)
        return out

    cdef void project_panel(
        self, const Rows* source, Py_ssize_t first, Py_ssize_t count, Ahead* ahead, double* panel, double* sums
    ) noexcept nogil:
        cdef Py_ssize_t j, k, width, start = 0, stride = self.stride
        cdef Py_ssize_t share
        cdef const double* in_place
        cdef const Column* column = source.columns
        memset(sums, 0, (round_up(count, 8) * stride if self.many else PANEL * self.outputs) * sizeof(double))
        if self.outputs == 1 and column.kind == FLOAT64 and column.adjacent == self.width and count % LANES == 0:
            # A single use of each value does not repay packing it.
            in_place = <const double*>(column.data + first * column.stride)
            dot_rows(in_place, count, self.width, self.matrix, sums, self.shift, column.stride // 8, False)
            return
        look_ahead(source, first + count, ahead)
        share = ahead.count * LANES // max(self.width, 1) + 1
        while start < self.width:
            width, j = min(PROJECTED_COLUMNS, self.width - start), 0
            while j < width:
                fetch_share(ahead, share)
                pack_strip(
                    source.columns + start + j, min(LANES, width - j), first, count,
                    self.shift + start + j, ONE_COLUMN, panel + cell(j),
                )
                j += LANES
            if self.many:
                add_product(panel, count, width, self.matrix + start * stride, self.outputs, sums, stride)
            else:
                for k in range(self.outputs):
                    dot_rows(panel, count, width, self.matrix + k * stride + start, sums + k * PANEL, NULL, 0, True)
            start += width

    cdef void write_out(self, const double* sums, Py_ssize_t count, double* out) noexcept nogil:
        cdef Py_ssize_t i, k, outputs = self.outputs, stride = self.stride
        cdef const double* offset = self.offset
        if self.many:
            for i in range(count):
                for k in range(outputs):
                    out[i * outputs + k] = sums[i * stride + k] + offset[k]
        else:
            for k in range(outputs):
                for i in range(count):
                    out[i * outputs + k] = sums[k * PANEL + i] + offset[k]

# Reads rows of any layout into panels that fit the cache, so that no kernel needs a copy of its input.
#
# A panel holds up to PANEL rows as float64, cut into strips one vector wide: the value at (row, column)
# is at panel[cell(column) + row·LANES].

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t, uint8_t

cdef enum:
    # 64 rows of up to 60 columns stay in a 32 kB L1 cache, and repay loading and storing a register tile.
    PANEL = 64
    # The spare row keeps the strips from all falling into the same cache sets.
    STRIP = (PANEL + 1) * LANES
    # Up to this width, the next rows fit in L1 beside the panel.
    NEAR_COLUMNS = 16
    # From there up to this one, L2 has room to fetch a panel further ahead, which columns that lie apart need.
    FAR_COLUMNS = 256

cdef enum Kind:
    FLOAT64
    FLOAT32
    INT64
    INT32
    UINT8
    ONES
    UNSUPPORTED

ctypedef fused number:
    double
    float
    int64_t
    int32_t
    uint8_t

cdef struct Column:
    const char* data
    Py_ssize_t stride  # bytes from one row to the next
    Py_ssize_t adjacent  # floats that follow each other in memory from this column on
    Kind kind

cdef struct Rows:
    Column* columns
    Py_buffer* pieces
    Py_ssize_t piece_count
    Py_ssize_t width
    Py_ssize_t count

cdef struct Ahead:
    # The cache lines of the next panel, to be fetched a share at a time while this one is worked on.
    const char** lines
    Py_ssize_t count
    Py_ssize_t done
    bint near


cdef inline Py_ssize_t cell(Py_ssize_t column) noexcept nogil:
    return column // LANES * STRIP + column % LANES


cdef inline Py_ssize_t panel_size(Py_ssize_t width) noexcept nogil:
    return round_up(width, MAX_LANES) // LANES * STRIP


cdef Kind kind_of(const Py_buffer* piece) noexcept:
    """NumPy marks an unaligned or byte-swapped buffer with a prefix, which makes it UNSUPPORTED here."""
    cdef char code = piece.format[0]
    if code == b"d":
        return FLOAT64
    if code == b"f":
        return FLOAT32
    if code in b"ilq":
        return INT64 if piece.itemsize == 8 else INT32
    return UINT8 if code == b"B" else UNSUPPORTED


cdef inline Py_ssize_t width_of(const Py_buffer* piece) noexcept nogil:
    return piece.shape[1] if piece.ndim == 2 else 1


cdef double* doubles_of(array, Py_ssize_t count) except? NULL:
    """The `count` values of a C-ordered float64 array, for as long as the caller holds the array.

    A memoryview takes 0.3 µs to set up, and a whole small fit has only 7.
    """
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef double* values = <double*>view.buf
    cdef bint fits = view.itemsize == 8 and view.len == 8 * count
    PyBuffer_Release(&view)
    if not fits:
        raise ValueError(f"a kernel needs an array of {count} float64 values")
    return values


cdef class Reader:
    """Holds the buffers of 1-D or 2-D arrays that stand side by side, and a last column of ones."""
    cdef Rows rows

    def __dealloc__(self):
        for i in range(self.rows.piece_count):
            PyBuffer_Release(&self.rows.pieces[i])
        free(self.rows.pieces)
        free(self.rows.columns)

    cdef int hold(self, piece) except -1:
        cdef Py_buffer* view = &self.rows.pieces[self.rows.piece_count]
        try:
            PyObject_GetBuffer(piece, view, PyBUF_RECORDS_RO)
        except ValueError:  # NumPy exports no byte-swapped long double
            return self.hold(piece.astype("float64"))
        if kind_of(view) == UNSUPPORTED:
            # Callers pass a span at a time, so this copy is small.
            PyBuffer_Release(view)
            return self.hold(piece.astype("float64"))
        self.rows.piece_count += 1
        if not 1 <= view.ndim <= 2 or view.shape[0] != self.rows.count:
            raise ValueError(f"a kernel needs pieces of {self.rows.count} rows")
        self.rows.width += width_of(view)
        return 0


cdef Reader read(list pieces, Py_ssize_t count):
    cdef Reader reader = Reader.__new__(Reader)
    cdef Rows* rows = &reader.rows
    cdef Py_buffer* view
    cdef Column* column
    cdef Py_ssize_t i, j, step
    cdef Kind kind
    rows.count = count
    rows.pieces = <Py_buffer*>malloc((len(pieces) + 1) * sizeof(Py_buffer))
    if rows.pieces == NULL:
        raise MemoryError()
    for piece in pieces:
        reader.hold(piece)
    rows.columns = <Column*>malloc((rows.width + 1) * sizeof(Column))
    column = rows.columns
    if column == NULL:
        raise MemoryError()
    for i in range(rows.piece_count):
        view = &rows.pieces[i]
        kind = kind_of(view)
        step = view.strides[1] if view.ndim == 2 else 0
        for j in range(width_of(view)):
            column[0] = Column(<const char*>view.buf + j * step, view.strides[0], 0, kind)
            if kind <= FLOAT32 and step == view.itemsize and width_of(view) > 1:
                column.adjacent = width_of(view) - j
            column += 1
    column[0] = Column(NULL, 0, 0, ONES)
    return reader


cdef inline void convert(const number* source, Py_ssize_t step, Py_ssize_t count, double* out) noexcept nogil:
    cdef Py_ssize_t i
    if step == 1:  # its own loop, for the compiler to vectorise
        for i in range(count):
            out[i] = <double>source[i]
    else:
        for i in range(count):
            out[i] = <double>source[i * step]


cdef const double* column_values(
    const Column* column, Py_ssize_t first, Py_ssize_t count, double* spare
) noexcept nogil:
    """A column's rows as whole vectors of float64: where they lie if possible, or else in `spare`."""
    cdef const char* source = column.data + first * column.stride
    cdef Py_ssize_t i
    if column.kind == FLOAT64:
        if column.stride == 8 and count % LANES == 0:
            return <const double*>source
        convert(<double*>source, column.stride // 8, count, spare)
    elif column.kind == FLOAT32:
        convert(<float*>source, column.stride // 4, count, spare)
    elif column.kind == INT64:
        convert(<int64_t*>source, column.stride // 8, count, spare)
    elif column.kind == INT32:
        convert(<int32_t*>source, column.stride // 4, count, spare)
    else:
        convert(<uint8_t*>source, column.stride, count, spare)
    for i in range(count, round_up(count, LANES)):
        spare[i] = 0
    return spare


cdef double[PANEL] ZERO_COLUMN
cdef double[PANEL] ONE_COLUMN = [1.0 for _ in range(PANEL)]
# Loaded from MAX_LANES − j on, this is the vector with a 1 in lane j.
cdef double[2 * MAX_LANES] UNIT
UNIT[MAX_LANES] = 1


cdef inline void pack_whole(
    const char* source, Py_ssize_t stride, Py_ssize_t count, bint single, vec shift, const double* factors,
    double* strip,
) noexcept nogil:
    cdef Py_ssize_t i
    cdef vec row
    for i in range(count):
        row = vload_floats(<float*>(source + i * stride)) if single else vload(<double*>(source + i * stride))
        vstore(strip + i * LANES, vmul(vsub(row, shift), vset(factors[i])))


cdef void pack_partial(
    const Column* columns, Py_ssize_t width, Py_ssize_t first, Py_ssize_t count, const double** values,
    const double* shift, const double* factors, double* strip,
) noexcept nogil:
    """A strip in which the adjacent columns end. What usually follows, a target and the ones, joins the vector."""
    cdef Py_ssize_t i, j, stride = columns.stride, run = min(columns.adjacent, width)
    cdef const char* source = columns.data + first * stride
    cdef const double* next_column = values[run]
    cdef bint ones_follow = width > run + 1 and columns[width - 1].kind == ONES, single = columns.kind == FLOAT32
    cdef vec row, next_lane = vload(UNIT + MAX_LANES - run), offset = vload(shift)
    if ones_follow:
        offset = vsub(offset, vload(UNIT + MAX_LANES - (width - 1)))
    for i in range(count):
        row = vset(0)
        if run:
            row = vload_first_floats(<float*>source, run) if single else vload_first(<double*>source, run)
        row = vfma(vset(next_column[i]), next_lane, row)
        vstore(strip + i * LANES, vmul(vsub(row, offset), vset(factors[i])))
        source += stride
    for j in range(run + 1, width - ones_follow):
        for i in range(count):
            strip[i * LANES + j] = (values[j][i] - shift[j]) * factors[i]


cdef void pack_strip(
    const Column* columns, Py_ssize_t width, Py_ssize_t first, Py_ssize_t count,
    const double* shift, const double* factors, double* strip,
) noexcept nogil:
    """Pack up to LANES columns: by vector loads along the rows where they are adjacent, or by transposing."""
    cdef double[MAX_LANES][PANEL] spare
    cdef const double* values[MAX_LANES]
    cdef vec[MAX_LANES] square
    cdef Py_ssize_t i, j, run = min(columns.adjacent, width)
    cdef vec offset = vload(shift)

    if run == LANES:
        if columns.kind == FLOAT32:
            pack_whole(columns.data + first * columns.stride, columns.stride, count, True, offset, factors, strip)
        else:
            pack_whole(columns.data + first * columns.stride, columns.stride, count, False, offset, factors, strip)
        return
    for j in range(run, LANES):
        if j >= width:
            values[j] = ZERO_COLUMN
        elif columns[j].kind == ONES:
            values[j] = ONE_COLUMN
        else:
            values[j] = column_values(&columns[j], first, count, spare[j])
    if run or width <= 2 < LANES and columns[width - 1].kind == ONES:
        pack_partial(columns, width, first, count, values, shift, factors, strip)
        return
    i = 0
    while i < count:
        for j in range(LANES):
            square[j] = vload(values[j] + i)
        vtranspose(square)
        for j in range(LANES):
            vstore(strip + (i + j) * LANES, vmul(vsub(square[j], offset), vset(factors[i + j])))
        i += LANES


cdef void pack(
    const Rows* rows, Py_ssize_t width, Py_ssize_t first, Py_ssize_t count,
    const double* shift, const double* factors, double* panel,
) noexcept nogil:
    """panel[i, j] = (rows[first + i, j] − shift[j])·factors[i], for the first `width` columns.

    `shift` is zero up to a whole vector, `factors` has PANEL values, and rows past `count` are junk. A value
    that is not finite may spread to the rest of its row.
    """
    cdef Py_ssize_t j = 0
    while j < width:
        pack_strip(rows.columns + j, min(LANES, width - j), first, count, shift + j, factors, panel + cell(j))
        j += LANES


cdef inline Py_ssize_t ahead_size(Py_ssize_t width) noexcept nogil:
    """Room for the lines of one panel: 8 bytes a value, and a line more for each row or column."""
    return (PANEL // 8 + 1) * width + 2 * PANEL


cdef void look_ahead(const Rows* rows, Py_ssize_t first, Ahead* ahead) noexcept nogil:
    """List the cache lines of the panel at row `first`, or of the one after, in the order of their addresses."""
    first += PANEL if NEAR_COLUMNS < rows.width <= FAR_COLUMNS else 0
    cdef Py_ssize_t p, i, k, runs, run_bytes, run_step, row_step, column_step, width, lines
    cdef Py_ssize_t count = min(PANEL, rows.count - first), room = ahead_size(rows.width), used = 0
    cdef const Py_buffer* piece
    cdef const char* start
    cdef const char** out = ahead.lines
    for p in range(rows.piece_count if count > 0 else 0):
        piece = &rows.pieces[p]
        width, row_step = width_of(piece), piece.strides[0]
        column_step = piece.strides[1] if width > 1 else piece.itemsize
        if row_step == width * column_step:
            runs, run_bytes, run_step = 1, count * row_step, 0
        elif row_step > column_step:
            runs, run_bytes, run_step = count, width * column_step, row_step
        else:
            runs, run_bytes, run_step = width, count * row_step, column_step
        lines = (run_bytes + CACHE_LINE - 1) // CACHE_LINE
        if lines <= 0 or used + runs * lines > room:
            continue
        for i in range(runs):
            start = <const char*>piece.buf + first * row_step + i * run_step
            for k in range(lines):
                out[used + k] = start + k * CACHE_LINE
            used += lines
    ahead.count, ahead.done, ahead.near = used, 0, rows.width <= NEAR_COLUMNS


cdef inline void fetch_share(Ahead* ahead, Py_ssize_t lines) noexcept nogil:
    cdef Py_ssize_t k, stop = min(ahead.done + lines, ahead.count)
    for k in range(ahead.done, stop):
        if ahead.near:
            prefetch_near(ahead.lines[k])
        else:
            prefetch(ahead.lines[k])
    ahead.done = stop

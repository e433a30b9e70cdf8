# The lasso and the elastic net on a Gram matrix G of unit diagonal, by an active-set method:
#
#     minimise ½·bᵀ(G + diag(ridge))b − cᵀb + Σ thresholdsⱼ·|bⱼ|
#
# With the signs of the nonzero coefficients (the members) fixed, that is a linear system, whose Cholesky factor
# UᵀU is updated as members come and go. Each pass computes the gradient afresh, admits the columns that break
# their optimality condition, and takes a Newton step, on which a member leaves if it reaches zero. Unlike
# coordinate descent, this does not slow down on correlated columns, and it ends at the solution, not near it.

cimport cython
from libc.math cimport INFINITY, copysign, fabs, isfinite, sqrt
from libc.string cimport memcpy, memmove

cdef enum:
    # Rows that are subtracted in one sweep over the result.
    COMBINED = MAX_LANES

# Sixteen roundings: what the conditions may miss by, per unit of 1 + ‖b‖₁, and the smallest pivot.
cdef double GRAM_ROUNDING = 2.0 ** -48
# A column with a smaller pivot all but depends on the members. It enters alone, to take the place of one.
cdef double SAFE_PIVOT = 1e-8
# Of two columns that tie this closely, the earlier one enters, so that rounding does not choose among duplicates.
cdef double TIE = 1 + 1e-9


cdef void subtract_rows(
    double* out, const double** rows, const double* factors, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """out[start:stop] −= Σ factorsᵣ·rowsᵣ[start:stop], over COMBINED rows."""
    cdef vec[COMBINED] minus
    cdef const double* source[COMBINED]
    cdef vec even, odd
    cdef Py_ssize_t r, i = start
    for r in range(COMBINED):
        minus[r], source[r] = vset(-factors[r]), rows[r]
    while i + LANES <= stop:
        even = odd = vset(0)
        for r in range(COMBINED // 2):
            even = vfma(minus[2 * r], vload(source[2 * r] + i), even)
            odd = vfma(minus[2 * r + 1], vload(source[2 * r + 1] + i), odd)
        vstore(out + i, vadd(vload(out + i), vadd(even, odd)))
        i += LANES
    while i < stop:
        for r in range(COMBINED):
            out[i] -= factors[r] * source[r][i]
        i += 1


cdef inline double padded_dot(const double* a, const double* b, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Σ aᵢ·bᵢ over the whole vectors that cover `start` to `stop`, last to first: the first is the newest."""
    cdef vec even = vset(0), odd = vset(0)
    cdef Py_ssize_t i = round_up(stop, LANES), first = start // LANES * LANES
    while i - 2 * LANES >= first:
        i -= 2 * LANES
        odd = vfma(vload(a + i + LANES), vload(b + i + LANES), odd)
        even = vfma(vload(a + i), vload(b + i), even)
    if i > first:
        odd = vfma(vload(a + first), vload(b + first), odd)
    return vsum(vadd(even, odd))


@cython.final
cdef class Cholesky:
    """The factor U of a matrix that gains and loses columns. Vectors are padded with zeros, as is `upper`."""
    cdef Scratch space
    cdef double* upper  # without the diagonal
    cdef double* inverse_diagonal
    cdef double* column  # the next column of the matrix, and then of U
    cdef Py_ssize_t size, stride

    def __init__(self, Py_ssize_t capacity):
        # An odd number of cache lines to a row keeps a column out of one cache set.
        self.stride = round_up(capacity + 1, MAX_LANES) | MAX_LANES
        self.space = scratch((self.stride + 2) * self.stride)
        self.inverse_diagonal, self.column = self.space.data, self.space.data + self.stride
        self.upper = self.column + self.stride

    cdef void forward(self, double* x) noexcept nogil:
        """x = U⁻ᵀx"""
        cdef const double* rows[COMBINED]
        cdef Py_ssize_t r, j, count, first = 0
        while first < self.size:
            count = min(COMBINED, self.size - first)
            for r in range(count):
                rows[r] = self.upper + (first + r) * self.stride
                for j in range(r):
                    x[first + r] -= x[first + j] * rows[j][first + r]
                x[first + r] *= self.inverse_diagonal[first + r]
            if count == COMBINED:
                subtract_rows(x, rows, x + first, first + COMBINED, round_up(self.size, LANES))
            first += COMBINED

    cdef void solve(self, double* x) noexcept nogil:
        """x = (UᵀU)⁻¹x"""
        cdef Py_ssize_t i
        memset(x + self.size, 0, (self.stride - self.size) * sizeof(double))
        self.forward(x)
        for i in range(self.size - 1, -1, -1):
            x[i] = (x[i] - padded_dot(self.upper + i * self.stride, x, i + 1, self.size)) * self.inverse_diagonal[i]

    cdef double pivot(self, double diagonal) noexcept nogil:
        """What the present columns leave of the diagonal entry of `column`."""
        memset(self.column + self.size, 0, (self.stride - self.size) * sizeof(double))
        self.forward(self.column)
        return diagonal - padded_dot(self.column, self.column, 0, self.size)

    cdef void append(self, double pivot) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            self.upper[i * self.stride + self.size] = self.column[i]
        self.inverse_diagonal[self.size] = 1 / sqrt(pivot)
        self.size += 1

    cdef void remove(self, Py_ssize_t gone) noexcept nogil:
        """Rotate row `gone` into the later rows (Givens), and close the gap."""
        cdef double* x = self.column
        cdef double* row
        cdef double diagonal, inverse
        cdef vec cosine, sine, old
        cdef Py_ssize_t i, j, size = self.size, stride = self.stride
        memcpy(x, self.upper + gone * stride, stride * sizeof(double))
        for i in range(gone):
            row = self.upper + i * stride
            memmove(row + gone, row + gone + 1, (size - gone) * sizeof(double))
        for i in range(gone + 1, size):
            row, diagonal = self.upper + i * stride, 1 / self.inverse_diagonal[i]
            inverse = 1 / sqrt(diagonal * diagonal + x[i] * x[i])
            cosine, sine = vset(diagonal * inverse), vset(x[i] * inverse)
            x[i], j = 0, i // LANES * LANES
            while j < size:
                old = vload(row + j)
                vstore(row + j, vfma(cosine, old, vmul(sine, vload(x + j))))
                vstore(x + j, vfms(cosine, vload(x + j), vmul(sine, old)))
                j += LANES
            self.inverse_diagonal[i - 1] = inverse
            memcpy(row - stride + i, row + i + 1, (size - i) * sizeof(double))
        self.size -= 1

    cdef void clear(self) noexcept nogil:
        memset(self.upper, 0, self.size * self.stride * sizeof(double))
        self.size = 0


@cython.final
cdef class ActiveSet:
    """Solves one problem after another in `coef`, each from the last one's solution and factor.

    Between calls the caller may fill in further columns of `gram`, but must leave `coef` alone.
    """
    cdef const double[:, ::1] gram
    cdef double[::1] coef
    cdef Cholesky factor
    cdef Scratch space
    # By column:
    cdef const double* thresholds
    cdef const double* ridge
    cdef double* gradient  # c − Gb
    cdef double* signs  # 0 unless a member
    cdef double* factored_ridge
    # By member:
    cdef Py_ssize_t* members
    cdef double* misses  # by how much its condition fails
    cdef double* step
    cdef Py_ssize_t width, pending, stale_work

    def __init__(self, const double[:, ::1] gram, double[::1] coef):
        if not gram.shape[0] == gram.shape[1] == coef.shape[0]:
            raise ValueError("a kernel needs a coefficient for each column of a square matrix")
        self.gram, self.coef, self.factor = gram, coef, Cholesky(coef.shape[0])
        cdef Py_ssize_t stride = self.factor.stride
        self.space = scratch(6 * stride)
        cdef double* data = self.space.data
        self.gradient, self.signs, self.factored_ridge = data, data + stride, data + 2 * stride
        self.members, self.misses, self.step = <Py_ssize_t*>(data + 3 * stride), data + 4 * stride, data + 5 * stride

    def solve(self, const double[::1] correlations, const double[::1] thresholds, const double[::1] ridge):
        """Solve on the first len(correlations) columns. Returns the passes, or 0 if the conditions were not met."""
        self.width = correlations.shape[0]
        if not 0 < self.width == thresholds.shape[0] == ridge.shape[0] <= self.coef.shape[0]:
            raise ValueError("a kernel needs both penalties for each column")
        self.thresholds, self.ridge = &thresholds[0], &ridge[0]
        cdef Py_ssize_t passes
        with nogil:
            passes = self.iterate(&correlations[0])
        return passes

    cdef Py_ssize_t iterate(self, const double* correlations) except -1 nogil:
        cdef Py_ssize_t i, j, passes, size = self.factor.size
        cdef double tolerance, miss, excess, last = INFINITY
        cdef bint stale = False, unusable = size == 0
        for i in range(size):
            j = self.members[i]
            stale |= self.ridge[j] < self.factored_ridge[j]
            unusable |= self.ridge[j] > self.factored_ridge[j]
        if unusable:
            self.factorise()
        # In exact arithmetic every pass lowers the objective. The bound is for when rounding prevents that.
        for passes in range(1, 1000 + 20 * self.width):
            size = self.factor.size
            # The factor of a larger ridge gives steps that are safe but short. Keep it until they cost a new one.
            self.stale_work += stale * (size + self.width)
            if self.stale_work > size * size // 6:
                self.factorise()
                stale = False
            tolerance = GRAM_ROUNDING * (1 + self.update_gradient(correlations))
            if not isfinite(tolerance):
                break
            miss = self.update_misses()
            self.worst_outsider(&excess)
            # Roundings mostly cancel, but those of equal terms add up. Allow for that once progress stops.
            if max(miss, excess) <= tolerance or last <= max(miss, excess) <= tolerance * (1 + size // COMBINED):
                return passes
            last = max(miss, excess)
            if excess > miss:
                self.admit(max(miss, tolerance))
            while not self.descend():
                allow_interrupt(&self.pending, 8 * size * size)
            allow_interrupt(&self.pending, 8 * size * self.width)
        return 0

    cdef int factorise(self) except -1 nogil:
        """Make members of the nonzero coefficients, bar any that depend on others."""
        cdef Py_ssize_t j
        cdef double pivot
        self.factor.clear()
        self.stale_work = 0
        for j in range(self.width):
            self.signs[j] = 0
            pivot = self.pivot(j) if self.coef[j] else 0
            if pivot > GRAM_ROUNDING:
                self.enter(j, pivot, self.coef[j])
            else:
                self.coef[j] = 0
        return 0

    cdef double pivot(self, Py_ssize_t j) except? -1 nogil:
        cdef Py_ssize_t i, size = self.factor.size
        cdef const double* row = &self.gram[j, 0]
        allow_interrupt(&self.pending, 4 * size * size)
        for i in range(size):
            self.factor.column[i] = row[self.members[i]]
        return self.factor.pivot(row[j] + self.ridge[j])

    cdef void enter(self, Py_ssize_t j, double pivot, double direction) noexcept nogil:
        self.members[self.factor.size] = j
        self.signs[j], self.factored_ridge[j] = copysign(1, direction), self.ridge[j]
        self.factor.append(pivot)

    cdef double update_gradient(self, const double* correlations) noexcept nogil:
        """Returns ‖b‖₁, which bounds the terms of the sum."""
        cdef const double* rows[COMBINED]
        cdef double[COMBINED] factors
        cdef Py_ssize_t r, j, first = 0, size = self.factor.size
        cdef double norm = 0
        memcpy(self.gradient, correlations, self.width * sizeof(double))
        while first < size:
            for r in range(COMBINED):
                j = self.members[min(first + r, size - 1)]
                rows[r], factors[r] = &self.gram[j, 0], self.coef[j] if first + r < size else 0
                norm += fabs(factors[r])
            subtract_rows(self.gradient, rows, factors, 0, self.width)
            first += COMBINED
        return norm

    cdef double update_misses(self) noexcept nogil:
        """A member needs gradient − ridge·b = threshold·sign(b). Returns the largest miss."""
        cdef Py_ssize_t i, j
        cdef double largest = 0
        for i in range(self.factor.size):
            j = self.members[i]
            self.misses[i] = self.gradient[j] - self.ridge[j] * self.coef[j] - self.thresholds[j] * self.signs[j]
            largest = max(largest, fabs(self.misses[i]))
        return largest

    cdef Py_ssize_t worst_outsider(self, double* excess) noexcept nogil:
        """Any other column needs |gradient| ≤ threshold. Finds the one that exceeds it most."""
        cdef Py_ssize_t j, worst = 0
        cdef double largest = 0
        for j in range(self.width):
            if fabs(self.gradient[j]) - self.thresholds[j] > largest * TIE and not self.signs[j]:
                worst, largest = j, fabs(self.gradient[j]) - self.thresholds[j]
        excess[0] = largest
        return worst

    cdef int admit(self, double least) except -1 nogil:
        """Let in the worst few at once, which saves passes, while few enough that most will stay."""
        cdef Py_ssize_t j, admitted
        cdef double pivot, excess
        for admitted in range(4 + self.factor.size // 8):
            j = self.worst_outsider(&excess)
            if excess <= least:
                break
            pivot = self.pivot(j)
            if pivot > SAFE_PIVOT or not admitted:
                self.misses[self.factor.size] = copysign(excess, self.gradient[j])
                self.enter(j, max(pivot, GRAM_ROUNDING), self.gradient[j])
            if pivot <= SAFE_PIVOT:
                break
        return 0

    cdef bint descend(self) noexcept nogil:
        """Take the Newton step and return True, or go as far as the first zero and remove that member."""
        cdef Py_ssize_t i, j, blocking = -1, size = self.factor.size
        cdef double length = 1
        memcpy(self.step, self.misses, size * sizeof(double))
        self.factor.solve(self.step)
        for i in range(size):
            j = self.members[i]
            if (self.coef[j] + length * self.step[i]) * self.signs[j] < 0:
                blocking, length = i, -self.coef[j] / self.step[i]
        for i in range(size - 1, -1, -1):
            j = self.members[i]
            self.coef[j] += length * self.step[i]
            self.misses[i] *= 1 - length
            if i == blocking or self.coef[j] * self.signs[j] <= 0 and self.step[i] * self.signs[j] < 0:
                self.leave(i)
        return blocking < 0

    cdef void leave(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t later = self.factor.size - i - 1
        self.coef[self.members[i]] = self.signs[self.members[i]] = 0
        memmove(self.members + i, self.members + i + 1, later * sizeof(Py_ssize_t))
        memmove(self.misses + i, self.misses + i + 1, later * sizeof(double))
        self.factor.remove(i)

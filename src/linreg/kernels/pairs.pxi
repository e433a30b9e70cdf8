# Double-double arithmetic: a value is the unrounded sum hi + lo, which carries about 32 digits.

cdef struct Pair:
    double hi
    double lo

cdef struct Pairs:
    vec hi
    vec lo

cdef struct PairArray:
    double* hi
    double* lo


cdef inline PairArray offset_by(PairArray values, Py_ssize_t count) noexcept nogil:
    return PairArray(values.hi + count, values.lo + count)


cdef inline Pair pair_at(PairArray values, Py_ssize_t i) noexcept nogil:
    return Pair(values.hi[i], values.lo[i])


cdef inline Pairs load_pairs(PairArray values, Py_ssize_t i) noexcept nogil:
    return Pairs(vload(values.hi + i), vload(values.lo + i))


cdef inline void store_pairs(PairArray values, Py_ssize_t i, Pairs a) noexcept nogil:
    vstore(values.hi + i, a.hi)
    vstore(values.lo + i, a.lo)


cdef inline Pairs spread(Pair a) noexcept nogil:
    return Pairs(vset(a.hi), vset(a.lo))


cdef inline Pair first_pair(Pairs a) noexcept nogil:
    return Pair(vfirst(a.hi), vfirst(a.lo))


cdef inline Pair negated(Pair a) noexcept nogil:
    return Pair(-a.hi, -a.lo)


cdef inline Pairs exact_sum(vec a, vec b) noexcept nogil:
    """a + b with its rounding error (Knuth)."""
    cdef vec total = vadd(a, b)
    cdef vec b_part = vsub(total, a)
    return Pairs(total, vadd(vsub(a, vsub(total, b_part)), vsub(b, b_part)))


cdef inline vec upper_half(vec a) noexcept nogil:
    """The leading 26 bits of a (Veltkamp), so that products of halves are exact."""
    cdef vec scaled = vmul(a, vset(134217729.0))
    return vsub(scaled, vsub(scaled, a))


cdef inline vec product_minus(vec a, vec b, vec close) noexcept nogil:
    """a·b − close, from the unrounded product: by FMA, or else from halves (Dekker)."""
    if HAS_FMA:
        return vfms(a, b, close)
    cdef vec a_hi = upper_half(a), b_hi = upper_half(b)
    cdef vec a_lo = vsub(a, a_hi), b_lo = vsub(b, b_hi)
    return vfma(a_lo, b_lo, vfma(a_lo, b_hi, vfma(a_hi, b_lo, vfms(a_hi, b_hi, close))))


cdef inline vec product_remainder(Pairs a, Pairs b, vec close) noexcept nogil:
    """a·b − close, where `close` is near the product."""
    return vfma(a.lo, b.hi, vfma(a.hi, b.lo, product_minus(a.hi, b.hi, close)))


cdef inline Pairs times(Pairs a, Pairs b) noexcept nogil:
    cdef vec product = vmul(a.hi, b.hi)
    return Pairs(product, product_remainder(a, b, product))


cdef inline Pairs plus(Pairs a, Pairs b) noexcept nogil:
    cdef Pairs total = exact_sum(a.hi, b.hi)
    cdef vec lo = vadd(total.lo, vadd(a.lo, b.lo))
    cdef vec hi = vadd(total.hi, lo)
    return Pairs(hi, vsub(lo, vsub(hi, total.hi)))


cdef inline Pair pair_product(Pair a, Pair b) noexcept nogil:
    return first_pair(times(spread(a), spread(b)))


cdef inline Pair pair_sum(Pair a, Pair b) noexcept nogil:
    return first_pair(plus(spread(a), spread(b)))


cdef Pair reciprocal(Pair a) noexcept nogil:
    cdef double guess = 1 / a.hi
    cdef double excess = vfirst(product_remainder(spread(a), spread(Pair(guess, 0)), vset(1)))
    return Pair(guess, -excess * guess)


cdef void add_multiple(
    PairArray out, PairArray base, Pair factor, PairArray values, Py_ssize_t count
) noexcept nogil:
    """out = base + factor·values, over the whole vectors that cover `count` values."""
    cdef Py_ssize_t i = 0
    while i < count:
        store_pairs(out, i, plus(load_pairs(base, i), times(spread(factor), load_pairs(values, i))))
        i += LANES

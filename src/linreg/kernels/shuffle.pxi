# .NET's seeded System.Random, which is Knuth's subtractive generator, and the shuffle that the tutorial makes
# with it.

from libc.stdint cimport INT32_MAX, INT32_MIN, uint32_t

cdef enum:
    LONG_LAG = 55
    SHORT_LAG = 21
    GOLDEN_SEED = 161803398


cdef inline int32_t lagged_difference(int32_t a, int32_t b) noexcept nogil:
    """a − b, brought up to at least 0. It wraps round as C#'s does, which large seeds depend on."""
    cdef int32_t difference = <int32_t>(<uint32_t>a - <uint32_t>b)
    return difference + INT32_MAX if difference < 0 else difference


cdef void seed_state(int32_t seed, int32_t* state) noexcept nogil:
    cdef int32_t previous = GOLDEN_SEED - (INT32_MAX if seed == INT32_MIN else max(seed, -seed)), current = 1
    cdef Py_ssize_t i
    state[LONG_LAG - 1] = previous
    for i in range(1, LONG_LAG):
        state[SHORT_LAG * i % LONG_LAG - 1] = current
        previous, current = current, lagged_difference(previous, current)
    for i in range(4 * LONG_LAG):
        state[i % LONG_LAG] = lagged_difference(state[i % LONG_LAG], state[(i + 31) % LONG_LAG])


def shuffle(Py_ssize_t[::1] order, int32_t seed):
    """For i from the last index down to 1, swap order[i] with order[Next(i + 1)]."""
    cdef int32_t[LONG_LAG] state
    cdef int32_t sample
    cdef Py_ssize_t i, j, slot = 0, pending = 0
    with nogil:
        seed_state(seed, state)
        for i in range(order.shape[0] - 1, 0, -1):
            sample = min(lagged_difference(state[slot], state[(slot + SHORT_LAG) % LONG_LAG]), INT32_MAX - 1)
            state[slot] = sample
            slot = (slot + 1) % LONG_LAG
            j = <Py_ssize_t>(sample * (1.0 / <double>INT32_MAX) * (i + 1))
            order[i], order[j] = order[j], order[i]
            allow_interrupt(&pending, 100)  # a cache miss takes as long as that many multiply-adds

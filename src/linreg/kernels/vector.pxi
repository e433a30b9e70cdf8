# The primitives of vector.h, and the few helpers that every kernel shares.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

import numpy

# C variables, which spare a small call the look-up of a global.
cdef object new_zeros = numpy.zeros, new_empty = numpy.empty

cdef extern from "vector.h" nogil:
    ctypedef struct vec:
        void* opaque  # no such field, but it stops Cython from writing an unused conversion to a dict
    enum:
        LANES
        REGISTERS
        HAS_FMA
    vec vload(const double* source)
    vec vload_first(const double* source, Py_ssize_t count)
    vec vload_floats(const float* source)
    vec vload_first_floats(const float* source, Py_ssize_t count)
    void vstore(double* target, vec a)
    void vstore_floats(float* target, vec a)
    vec vset(double value)
    vec vadd(vec a, vec b)
    vec vsub(vec a, vec b)
    vec vmul(vec a, vec b)
    vec vfma(vec a, vec b, vec c)  # a·b + c
    vec vfms(vec a, vec b, vec c)  # a·b − c
    vec vdiv(vec a, vec b)
    vec vround_to_float(vec a)
    vec vsqrt(vec a)
    vec vmax(vec a, vec b)
    double vfirst(vec a)
    double vsum(vec a)
    void vtranspose(vec* square)
    vec fload(const float* source)
    void fstore(float* target, vec a)
    vec fset(float value)
    vec fplus(vec a, vec b)
    vec ftimes(vec a, vec b)
    void prefetch(const void* address)
    void prefetch_near(const void* address)

cdef enum:
    MAX_LANES = 8
    CACHE_LINE = 64
    # About 10 ms of multiply-adds: rare enough to cost nothing, often enough for Ctrl-C.
    WORK_BETWEEN_SIGNALS = 200_000_000


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t multiple) noexcept nogil:
    return (count + multiple - 1) // multiple * multiple


cdef inline int allow_interrupt(Py_ssize_t* pending, Py_ssize_t work) except -1 nogil:
    """Count `work` multiply-adds, and run Python's signal handlers once enough are done."""
    pending[0] += work
    if pending[0] > WORK_BETWEEN_SIGNALS:
        pending[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0


cdef class Scratch:
    """Zeroed doubles that start on a cache line and live as long as this object."""
    cdef void* allocation
    cdef double* data

    def __dealloc__(self):
        free(self.allocation)


cdef Scratch scratch(Py_ssize_t doubles):
    cdef Scratch space = Scratch.__new__(Scratch)
    space.allocation = malloc(doubles * sizeof(double) + CACHE_LINE)
    if space.allocation == NULL:
        raise MemoryError()
    space.data = <double*>((<uintptr_t>space.allocation + CACHE_LINE - 1) & ~<uintptr_t>(CACHE_LINE - 1))
    memset(space.data, 0, doubles * sizeof(double))
    return space

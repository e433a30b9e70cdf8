"""CPU detection, built with no instruction-set flags so that it imports anywhere."""

cdef extern from "cpu.h":
    int cpu_level()


def level():
    """0 for the baseline, 1 for AVX2 with FMA, 2 for AVX-512."""
    return cpu_level()

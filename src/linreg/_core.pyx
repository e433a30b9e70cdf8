"""The kernels: one source for float32 and float64, compiled once for each instruction set.

Python validates, a `def` wrapper allocates, and one `nogil` block computes. Kernels know nothing of
threads: `kernels/threads.py` calls them on spans of rows. This file holds the product, the gradient
and the standardisation; each included file has one other job.
"""

include "kernels/vector.pxi"
include "kernels/rows.pxi"
include "kernels/pairs.pxi"
include "kernels/moments.pxi"
include "kernels/eliminate.pxi"
include "kernels/project.pxi"

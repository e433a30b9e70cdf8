"""The same values, laid out in memory in every way that a kernel must handle."""

import numpy as np


def _inside(values, steps):
    """A view with these steps into a larger array, whose other cells are NaN and so spoil any stray read."""
    space = np.full(
        [abs(step) * side + 2 for step, side in zip(steps, values.shape, strict=True)], np.nan, values.dtype
    )
    view = space[1:-1, 1:-1][:: steps[0], :: steps[1]]
    view[:] = values
    return view


LAYOUTS = {
    "C": lambda values: values.copy("C"),
    "F": lambda values: values.copy("F"),
    "window": lambda values: _inside(values, (1, 1)),
    "F window": lambda values: _inside(values.T, (1, 1)).T,
    "reversed": lambda values: _inside(values, (-1, -1)),
    "rows reversed": lambda values: _inside(values, (-1, 1)),
    "F columns reversed": lambda values: _inside(values.T, (-1, 1)).T,
    "strided": lambda values: _inside(values, (2, 3)),
}

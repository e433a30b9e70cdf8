"""Types of the kernels. Their formulas are in `_core.pyx` and the files that it includes."""

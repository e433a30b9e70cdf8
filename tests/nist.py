"""Reads the linear regression sets of NIST's Statistical Reference Datasets."""

import re

import numpy as np


def read_linear_set(path):
    """X, y, whether there is an intercept, and each parameter's certified estimate and standard error."""
    lines = path.read_text().splitlines()
    certified = np.array([line.split()[1:] for line in lines[:60] if re.match(r"\s*B\d+\s", line)], float)
    data, intercept = np.loadtxt(lines[60:]), not path.stem.startswith("NoInt")
    y, X = data[:, 0], data[:, 1:]
    if X.shape[1] == 1:
        X = np.column_stack([X[:, 0] ** k for k in range(1, len(certified) + 1 - intercept)])
    return X, y, intercept, certified


def digits(found, certified):
    """Of the worst value, up to the 15 that are certified."""
    return abs(np.log10(np.clip(np.abs(found / certified - 1).max(), 1e-15, 1)))

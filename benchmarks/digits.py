"""Correct digits on NIST's linear regression sets: python benchmarks/digits.py FOLDER"""

import sys
import warnings
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import linreg

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from exact import exact_fit
from nist import digits, read_linear_set


def row(path):
    X, y, intercept, certified = read_linear_set(path)
    design = sm.add_constant(X) if intercept else X
    exact, ours = exact_fit(X, y, intercept=intercept), linreg.fit(X, y, intercept=intercept).inference()
    estimator = LinearRegression(fit_intercept=intercept).fit(X, y)
    estimates = (
        np.append([exact.intercept] * intercept, exact.coef),
        ours.estimate,
        np.linalg.lstsq(design, y)[0],
        np.append([estimator.intercept_] * intercept, estimator.coef_),
        sm.OLS(y, design).fit().params,
    )
    cells = [f"{digits(found, certified[:, 0]):.1f}" for found in estimates]
    for found in exact.stderr, ours.stderr:
        cells.append(f"{digits(found, certified[:, 1]):.1f}" if certified[:, 1].all() else f"{found.max():.0e}")
    return f"| {path.stem} | {' | '.join(cells)} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| set | ceiling | linreg | NumPy `lstsq` | scikit-learn | statsmodels | errors: ceiling | errors: linreg |")
    print("|---" * 8 + "|")
    for path in sorted(Path(sys.argv[1]).glob("*.dat")):
        print(row(path))

"""`fit`, robust errors and `predict` beside every peer that is installed.

python benchmarks/least_squares.py            the rows of the speed table
python benchmarks/least_squares.py 50000x77   other shapes
"""

import importlib
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
from harness import race, report

import linreg
from linreg.kernels.threads import available_threads

# Each shape with its target against the fastest peer.
SHAPES = {
    (506, 13): 2,
    (10_000, 20): 2,
    (2_000_000, 8): 2,
    (1_000_000, 13): 2,
    (1_000_000, 32): 2,
    (400_000, 57): 2,
    (200_000, 128): 2,
    (20_000, 1000): 1.2,
}
LARGE_CELLS = 10_000_000


def make_data(rows, width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, width))
    return X, X @ rng.normal(size=width) + rng.normal(size=rows)


def installed(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        print(f"({module} is not installed)", file=sys.stderr)
        return None


def peers(X, y):
    """Each returns its coefficients. scikit-learn 1.9's LinearRegression keeps its default tol=1e-6."""
    sides = {}
    if sklearn := installed("sklearn.linear_model"):
        sides["LinearRegression"] = lambda: sklearn.LinearRegression().fit(X, y).coef_
        sides["Cholesky Ridge"] = lambda: sklearn.Ridge(alpha=0, solver="cholesky").fit(X, y).coef_
    if intelex := installed("sklearnex.linear_model"):
        sides["intelex"] = lambda: intelex.LinearRegression().fit(X, y).coef_
    if polars_ds := installed("polars_ds.linear_models"):
        sides["polars-ds"] = lambda: polars_ds.LR(has_bias=True).fit(X, y).coeffs()
    if glum := installed("glum"):
        sides["glum"] = lambda: glum.GeneralizedLinearRegressor(alpha=0).fit(X, y).coef_
    if statsmodels := installed("statsmodels.api"):
        sides["statsmodels"] = lambda: statsmodels.OLS(y, statsmodels.add_constant(X)).fit().params[1:]
    return sides


def reference(X, y):
    """Householder QR of the centred data, refined with residuals in long double."""
    centred, coef = X - X.mean(axis=0), np.zeros(X.shape[1])
    upper = np.linalg.qr(centred, mode="r")
    for _ in range(3):
        residuals = y - np.einsum("ij,j->i", X, coef, dtype=np.longdouble)
        gradient = np.einsum("ij,i->j", X, residuals - residuals.mean()).astype(float)
        coef += np.linalg.solve(upper, np.linalg.solve(upper.T, gradient))
    return coef


def error(found, expected):
    return np.linalg.norm(np.ravel(found) - expected) / np.linalg.norm(expected)


def extra_megabytes(call):
    """The rise in resident memory during a call, sampled every millisecond, which sees native allocations too."""
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch():
        while not done.wait(0.001):
            samples.append(process.memory_info().rss)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(watch)
        call()
        done.set()
    return (max(samples) - samples[0]) / 1e6


def hardware_limit(X):
    """The time to read X once, or to do its multiply-adds at the rate of a large BLAS product, whichever is more."""
    square, ones, count = np.ones((1500, 1500)), np.ones(X.shape[1]), available_threads()
    with ThreadPoolExecutor(count) as pool:
        parts = np.array_split(X.ravel(), count)
        times = race(
            {"gemv": lambda: X @ ones, "max": lambda: list(pool.map(np.max, parts)), "gemm": lambda: square @ square},
            budget=0.2,
            rounds=1,
        )
    reading = min(times["gemv"].seconds, times["max"].seconds)
    multiplying = times["gemm"].seconds * X.size * (X.shape[1] + 3) / 2 / 1500**3
    return max((reading, "memory bandwidth"), (multiplying, "FMA"))


def fit_rows(rows, width, target=2):
    X, y = make_data(rows, width)
    sides, expected = {"linreg": lambda: linreg.fit(X, y).coef, **peers(X, y)}, reference(X, y)
    times = race(sides, budget=0.45)
    ours = times["linreg"]
    fastest = min(times.keys() - {"linreg"}, key=lambda name: times[name].seconds)
    work, large = f"fit {rows:,} x {width:,}", X.size >= LARGE_CELLS
    report(work, ours, fastest, times[fastest], target, error(ours.result, expected))
    if large and target == 2 and "LinearRegression" in times:
        report(work, ours, "LinearRegression", times["LinearRegression"], 20, error(ours.result, expected))
    for name, timing in times.items():
        print(
            f"    {name:<18} {timing.seconds * 1e3:>10.4g} ms, error {error(timing.result, expected):.0e},"
            f" peak +{extra_megabytes(sides[name]):.0f} MB"
        )
    if large:
        limit, kind = hardware_limit(X)
        print(f"    linreg takes {ours.seconds / limit:.2f}x the {kind} limit")


def layout_rows():
    import pandas as pd
    import polars as pl

    X, y = make_data(1_000_000, 32)
    fortran, single, weights = np.asfortranarray(X), X.astype(np.float32), np.linspace(1, 1.001, len(y))
    columns = {f"x{j}": fortran[:, j] for j in range(32)} | {"y": y}
    pandas, polars = pd.DataFrame(columns), pl.DataFrame(columns)
    times = race(
        {
            "C order": lambda: linreg.fit(X, y).coef,
            "Fortran order": lambda: linreg.fit(fortran, y).coef,
            "float32": lambda: linreg.fit(single, y).coef,
            "weights": lambda: linreg.fit(X, y, weights=weights).coef,
            "pandas": lambda: linreg.fit(pandas, "y").coef,
            "Polars": lambda: linreg.fit(polars, "y").coef,
        }
    )
    plain = times.pop("C order")
    for name, timing in times.items():
        report(
            f"fit 1,000,000 x 32, {name}", timing, "linreg, C order", plain, 0.67, error(timing.result, plain.result)
        )


def ill_conditioned_row():
    X, y = make_data(1_000_000, 32)
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    design = np.column_stack([X, np.ones(len(y))])
    times = race({"ours": lambda: linreg.fit(X, y).coef, "lstsq": lambda: np.linalg.lstsq(design, y)[0][:-1]})
    ours, peer = times.values()
    report("fit 1,000,000 x 32, ill-conditioned", ours, "lstsq", peer, 5, error(ours.result, peer.result))


def robust_row():
    if not (pyfixest := installed("pyfixest")):
        return
    import pandas as pd

    X, y = make_data(1_000_000, 32)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    plain = pyfixest.ssc(k_adj=False)  # by default it multiplies HC3 by n / (n − k)
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    ours, peer = race(
        {
            "ours": lambda: linreg.fit(frame, "y", cov="HC3").stderr,
            "pyfixest": lambda: pyfixest.feols(formula, frame, vcov="HC3", ssc=plain).se().to_numpy()[1:],
        }
    ).values()
    report("fit 1,000,000 x 32, HC3", ours, "pyfixest", peer, 8, error(ours.result, peer.result))


def predict_rows():
    from sklearn.linear_model import LinearRegression

    X, y = make_data(1_000_000, 32)
    model, estimator = linreg.fit(X[:9999], y[:9999]), LinearRegression().fit(X[:9999], y[:9999])
    for rows, target in (X[:1], 15), (X, 2):
        ours, peer = race(
            {"ours": lambda r=rows: model.predict(r), "peer": lambda r=rows: estimator.predict(r)}
        ).values()
        report(f"predict {len(rows):,} x 32", ours, "scikit-learn", peer, target, error(ours.result, peer.result))


def import_row():
    def importing(module):
        return lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True)

    ours, peer = race({"ours": importing("linreg"), "peer": importing("numpy")}, budget=1.5).values()
    report("import linreg", ours, "import numpy", peer, 0.77, 0)


def main():
    warnings.simplefilter("ignore")
    for shape, target in SHAPES.items():
        fit_rows(*shape, target)
    for rows in layout_rows, ill_conditioned_row, robust_row, predict_rows, import_row:
        rows()


if __name__ == "__main__":
    for shape in sys.argv[1:]:
        fit_rows(*map(int, shape.split("x")))
    if not sys.argv[1:]:
        main()

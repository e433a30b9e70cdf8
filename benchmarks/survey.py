"""Every interface on inputs that no kernel was tuned for, to find the worst gap.

python benchmarks/survey.py           all parts
python benchmarks/survey.py forms     or some: widths, forms, frames, features, growth
Set LINREG_SIMD or OMP_NUM_THREADS to survey another instruction set or thread count.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from harness import race, report
from least_squares import error, make_data, peers
from sklearn.linear_model import Ridge

import linreg
import linreg.sklearn

CELLS = 12_000_000
quick_race = partial(race, budget=0.2, rounds=2)


def against(work, ours, peer_name, peer, target):
    ours, peer = quick_race({"ours": ours, "peer": peer}).values()
    report(work, ours, peer_name, peer, target, error(ours.result, np.ravel(peer.result)))


def coef_of(*arguments, method=linreg.fit, **options):
    return lambda: method(*arguments, **options).coef


def widths():
    tall = [(max(CELLS // width, 2 * width), width) for width in (1, 2, 3, 5, 11, 23, 45, 91, 191, 401, 1234, 3000)]
    for shape in [(20, 1), (100, 3), (1500, 7), (3000, 41), (30_000, 5), (700, 150), *tall]:
        X, y = make_data(*shape)
        quickest = {
            name: call for name, call in peers(X, y).items() if name in ("intelex", "polars-ds", "Cholesky Ridge")
        }
        times = quick_race({"ours": coef_of(X, y), **quickest})
        ours, name = times.pop("ours"), min(quickest, key=lambda name: times[name].seconds)
        target = 2 if shape[1] <= 128 else 1.2
        report(
            f"fit {shape[0]:,} x {shape[1]:,}", ours, name, times[name], target, error(ours.result, times[name].result)
        )


def forms():
    for width in 1, 3, 11, 45, 401:
        X, y = make_data(CELLS // width, width)
        X = np.round(X * 100)
        frame = pd.DataFrame(X).assign(y=y)
        sides = {
            "plain": coef_of(X, y),
            "Fortran": coef_of(np.asfortranarray(X), y),
            "float32": coef_of(X.astype(np.float32), y),
            "int64": coef_of(X.astype(np.int64), y),
            "int16": coef_of(X.astype(np.int16), y),
            "weights": coef_of(X, y, weights=np.full(len(y), 3.0)),
            "frequencies": coef_of(X, y, frequencies=np.full(len(y), 3)),
            "Matrix": coef_of(linreg.Matrix(X), y),
            "pandas": coef_of(frame, "y"),
            "Polars": coef_of(pl.from_pandas(frame), "y"),
            "Moments": lambda X=X, y=y: linreg.Moments(X, y).fit().coef,
            "estimator": lambda X=X, y=y: linreg.sklearn.LinearRegression().fit(X, y).coef_,
        }
        times = quick_race(sides)
        plain = times.pop("plain")
        for name, timing in times.items():
            report(
                f"fit {len(y):,} x {width}, {name}",
                timing,
                "linreg, plain",
                plain,
                0.67,
                error(timing.result, plain.result),
            )


def frames():
    X, y = make_data(506, 13)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    tables = {"pandas": frame, "Polars": pl.from_pandas(frame), "Arrow": pa.Table.from_pandas(frame)}
    sides = {name: coef_of(table, "y") for name, table in tables.items()}
    times = quick_race({"array": coef_of(X, y), **sides, "pandas X and y": coef_of(frame.iloc[:, :-1], frame["y"])})
    for name, timing in times.items():
        print(f"fit 506 x 13, {name}: {timing.seconds * 1e3:.3f} ms; a frame may add 0.5")
    for rows, levels in (2000, 20), (200_000, 5), (200_000, 300), (100_000, 1500):
        X, y = make_data(rows, 6)
        codes = np.random.default_rng(1).integers(levels, size=rows)
        frame = pd.DataFrame(X).add_prefix("x").assign(town=[f"t{code:04}" for code in codes])

        def peer(frame=frame, y=y):
            return Ridge(0, solver="cholesky").fit(pd.get_dummies(frame, drop_first=True).to_numpy(float), y).coef_

        for name, table in ("pandas", frame), ("Polars", pl.from_pandas(frame)):
            against(f"fit {rows:,} x 6 and {levels} levels, {name}", coef_of(table, y), "dummies, Ridge", peer, 2)


def features():
    """Each beside a plain fit, as a multiple of its time."""
    for shape in (700, 9), (500_000, 21):
        X, y = make_data(*shape)
        model, groups, holes = linreg.fit(X, y), np.arange(len(y)) // 7, X.copy()
        many, holes[::50, 2], fortran = y[:, None] + X[:, :1] * np.arange(40), np.nan, np.asfortranarray(X)
        calls = {
            "fit": partial(linreg.fit, X, y),
            "40 targets": partial(linreg.fit, X, many),
            "2% of rows dropped": partial(linreg.fit, holes, y, missing="drop"),
            "HC1": partial(linreg.fit, X, y, cov="HC1"),
            "clusters": partial(linreg.fit, X, y, clusters=groups),
            "lasso": partial(linreg.fit, X, y, l1=0.01),
            "fit_cv": partial(linreg.fit_cv, X, y),
            "fit_cv, Fortran": partial(linreg.fit_cv, fortran, y),
            "train to convergence": partial(linreg.train, X, y),
            "predict": partial(model.predict, X),
            "predict, Fortran": partial(model.predict, fortran),
            "mse": partial(model.mse, X, y),
            "intervals": partial(model.intervals, X),
            "diagnostics": partial(model.diagnostics, X, y),
            "Scaler": lambda X=X: linreg.Scaler.fit(X).transform(X),
            "table": model.summary,
        }
        times = quick_race(calls)
        for name, timing in times.items():
            multiple = timing.seconds / times["fit"].seconds
            print(f"{shape[0]:,} x {shape[1]}, {name:<22} {timing.seconds * 1e3:>9.3f} ms {multiple:>7.1f} fits")


def growth():
    """Ten times the rows should take about ten times as long."""
    X, y = make_data(5_000_000, 9)
    groups = np.arange(len(y)) // 5
    frame = pl.DataFrame(X).with_columns(y=y, town=pl.Series(groups % 200).cast(pl.String) + "x")
    calls = {
        "fit": lambda n: linreg.fit(X[:n], y[:n]),
        "HC3": lambda n: linreg.fit(X[:n], y[:n], cov="HC3"),
        "clusters": lambda n: linreg.fit(X[:n], y[:n], clusters=groups[:n]),
        "fit_cv": lambda n: linreg.fit_cv(X[:n], y[:n]),
        "leave-one-out": lambda n: linreg.fit_cv(X[:n], y[:n], l1_ratio=0, folds="loo"),
        "200 levels": lambda n: linreg.fit(frame[:n], "y", categorical="town"),
    }
    for name, call in calls.items():
        short, long = quick_race({n: partial(call, n) for n in (len(y) // 10, len(y))}).values()
        print(f"{name:<14} {long.seconds * 1e3:>8.1f} ms, {long.seconds / short.seconds:.1f}x the time of a tenth")


PARTS = {part.__name__: part for part in (widths, forms, frames, features, growth)}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()

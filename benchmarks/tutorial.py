"""The tutorials' work beside the same in NumPy: `train`, the C# listing, `gradient`, `standardize` and products.

python benchmarks/tutorial.py
"""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
from harness import race, report

from linreg import Matrix, gradient, train

ROOT = Path(__file__).parent.parent
PORT = runpy.run_path(str(ROOT / "examples" / "csharp_port.py"))
RATE, ITERATIONS = PORT["LEARNING_RATE"], PORT["ITERATIONS"]
PRODUCTS = {
    "tall": (1_000_000, 32, 1),
    "tall, 8 outputs": (500_000, 32, 8),
    "thin": (32, 1_000_000, 1),
    "thin, 32 outputs": (32, 500_000, 32),
    "square": (1000, 1000, 1000),
}


def distance(ours, theirs):
    ours, theirs = np.ravel(ours), np.ravel(theirs)
    return np.abs(ours - theirs).max() / np.abs(theirs).max()


def numpy_loop(X, y):
    """As short as NumPy allows, with one multiplication for 2/n and the rate."""
    w, step = np.zeros(X.shape[1], X.dtype), RATE * 2 / len(X)
    for _ in range(ITERATIONS):
        w -= step * (X.T @ (X @ w - y))
    return w


def numpy_listing(x, y):
    """The lines of `learn` in the port."""
    ab, x_t, two_over_n = np.zeros((x.shape[1], 1), x.dtype), x.T.copy(), 2 / len(x)
    for iteration in range(1, ITERATIONS + 1):
        predictions = x @ ab
        errors = predictions - y
        delta = x_t @ errors * two_over_n
        ab = ab - delta * RATE
        if iteration % PORT["PRINT_EVERY"] == 0:
            (errors**2).mean()
    return ab


def boston():
    x, y = PORT["features_and_target"](PORT["get_data"](ROOT / "data" / "boston.csv")[0])
    for dtype in "float32", "float64":
        design, target = np.array(x, dtype), np.array(y, dtype).ravel()
        run = partial(train, design[:, :-1].copy(), target, learning_rate=RATE, iterations=ITERATIONS)
        sides = {steps: partial(run, steps=steps) for steps in ("moments", "rows")}
        times = race({**sides, "peer": partial(numpy_loop, design, target)})
        for steps, goal in ("moments", 100), ("rows", 4):
            model, peer = times[steps].result, times["peer"]
            error = distance(np.append(model.coef, model.intercept), peer.result)
            report(f"train, 48,000 steps, {steps}, {dtype}", times[steps], "NumPy loop", peer, goal, error)
    ours = partial(PORT["learn"], x, y, show=lambda line: None)
    compare("the C# listing on Matrix", ours, partial(numpy_listing, np.array(x), np.array(y)), 0.67)


def compare(work, ours, peer, goal):
    times = race({"ours": ours, "peer": peer})
    report(work, times["ours"], "NumPy", times["peer"], goal, distance(*(side.result for side in times.values())))


def tall(rng):
    X, y, w = rng.random((1_000_000, 32)), rng.random(1_000_000), rng.random(32)
    compare("gradient, 1M x 32", lambda: gradient(X, y, w, 0.0)[0], lambda: X.T @ (X @ w - y) * (2 / len(X)), 2)

    def in_numpy():
        mean, deviation = X.mean(axis=0), X.std(axis=0)
        return np.divide(np.subtract(X, mean, out=X), deviation, out=X)

    def in_place(matrix, method):
        getattr(matrix, method)()
        return matrix

    for method in "standardize", "standardize_single_pass":
        compare(f"{method}, 1M x 32", partial(in_place, Matrix(3 * X + 1), method), in_numpy, 5)


def products(rng):
    for name, (rows, terms, columns) in PRODUCTS.items():
        for dtype in "float64", "float32":
            A, B = rng.random((rows, terms), dtype), rng.random((terms, columns), dtype)
            ours = partial(Matrix(A, copy=False).multiply_dot, Matrix(B, copy=False))
            compare(f"multiply_dot, {name}, {dtype}", ours, partial(np.matmul, A, B), 0.9)


def main():
    rng = np.random.default_rng(0)
    boston()
    tall(rng)
    products(rng)


if __name__ == "__main__":
    main()

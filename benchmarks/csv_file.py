"""`linreg fit` on a 450 MB CSV against pandas with scikit-learn, each as a whole process. Unix only.

python benchmarks/csv_file.py FOLDER            writes the file there once, and races
python benchmarks/csv_file.py FOLDER --times 10 runs linreg alone on a file that much longer, for its memory
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROWS, FEATURES, ROUNDS = 3_000_000, 15, 5

WRITE = f"""
import sys, numpy as np, polars as pl
rng = np.random.default_rng(0)
X = rng.normal(size=({ROWS}, {FEATURES}))
frame = pl.DataFrame(X, [f"x{{j}}" for j in range({FEATURES})])
frame = frame.with_columns(y=X @ rng.normal(size={FEATURES}) + rng.normal(size={ROWS}))
frame.write_csv(sys.argv[1], float_precision=6)
"""
PEER = """
import json, sys, pandas
from sklearn.linear_model import LinearRegression
frame = pandas.read_csv(sys.argv[1])
model = LinearRegression().fit(frame.drop(columns="y"), frame["y"])
print(json.dumps({"terms": [{"coef": coef} for coef in [model.intercept_, *model.coef_]]}))
"""


def make_file(folder, times):
    # In another process, as a child's peak memory starts from its parent's.
    short, path = folder / "rows-1.csv", folder / f"rows-{times}.csv"
    if not short.exists():
        subprocess.run([sys.executable, "-c", WRITE, short], check=True)
    if not path.exists():
        with path.open("wb") as longer:
            for copy in range(times):
                with short.open("rb") as rows:
                    header = rows.readline()
                    longer.write(b"" if copy else header)
                    shutil.copyfileobj(rows, longer)
    return path


def run(arguments):
    """The seconds, the peak resident megabytes and the coefficients."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak / 1e6, [term["coef"] for term in json.loads(output)["terms"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--times", type=int, default=1)
    options = parser.parse_args()
    path = make_file(options.folder, options.times)
    sides = {"linreg fit": ["-m", "linreg.cli.main", "fit", path, "--json"]}
    if options.times == 1:
        sides["pandas + scikit-learn"] = ["-c", PEER, path]
    rounds = [[run(side) for side in sides.values()] for _ in range(ROUNDS if options.times == 1 else 1)]
    print(f"{path.stat().st_size / 1e6:,.0f} MB, {ROWS * options.times:,} x {FEATURES + 1}")
    seconds = []
    for name, runs in zip(sides, zip(*rounds, strict=True), strict=True):
        seconds.append(statistics.median(one[0] for one in runs))
        print(f"{name:<22} {seconds[-1]:6.2f} s {max(one[1] for one in runs):6,.0f} MB")
    if options.times == 1:
        error = max(abs(ours - theirs) for ours, theirs in zip(rounds[0][0][2], rounds[0][1][2], strict=True))
        print(f"{seconds[1] / seconds[0]:.2f}x, target 3; the coefficients differ by {error:.0e}")


if __name__ == "__main__":
    main()

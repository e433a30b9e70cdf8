"""For an emulated CPU that has only the baseline kernels: check the choice, `linreg-boston` and `fit`."""

import platform
import subprocess
import sys

import numpy as np

import linreg
from linreg.kernels import SIMD, SUPPORTED

assert (SIMD, SUPPORTED) == ("baseline", ("baseline",))

command = [sys.executable, "-c", "from linreg.cli.boston import main; raise SystemExit(main())"]
output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
assert all(figure in output for figure in ("19.43581", "-3.8503", "29.49182")), output

rng = np.random.default_rng(0)
for rows, columns in [(50, 3), (100_000, 21), (2_000, 600)]:
    X = rng.integers(-100, 100, (rows, columns))
    coef = rng.integers(1, 10, columns)
    model = linreg.fit(X.astype(float), X @ coef + 7)
    np.testing.assert_allclose([*model.coef, model.intercept], [*coef, 7], rtol=1e-9)
    assert "(intercept)" in str(model)

print(f"linreg-boston and fit are right on the {platform.machine()} baseline")

"""The rest of the suite runs on the chosen instruction set. This runs its `simd` tests on the others."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from linreg.kernels import SIMD, SUPPORTED


def run_python(level, *arguments):
    return subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, "LINREG_SIMD": level},
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("level", [level for level in SUPPORTED if level != SIMD])
def test_kernel_tests_pass_on_every_other_variant(level):
    assert run_python(level, "-c", "from linreg.kernels import SIMD; print(SIMD)").stdout.strip() == level
    result = run_python(level, "-m", "pytest", "-q", "-x", "-m", "simd", "-p", "no:cacheprovider")
    assert result.returncode == 0, result.stdout


def test_an_unknown_level_is_refused():
    assert "must be one of baseline, avx2, avx512" in run_python("sse9", "-c", "import linreg.kernels").stderr

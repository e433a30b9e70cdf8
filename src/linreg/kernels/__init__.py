"""The compiled kernels, as `core`, built for the widest instruction set that this machine runs."""

import importlib
import os
from typing import TYPE_CHECKING

from linreg.errors import InputError
from linreg.kernels import _cpu

MODULES = {"baseline": "linreg._core", "avx2": "linreg._core_avx2", "avx512": "linreg._core_avx512"}
SUPPORTED = tuple(MODULES)[: _cpu.level() + 1]


def _choose_level() -> str:
    """LINREG_SIMD may lower the choice, never raise it."""
    wanted = os.environ.get("LINREG_SIMD", "").lower()
    if wanted and wanted not in MODULES:
        raise InputError(f"LINREG_SIMD is {wanted!r}; it must be one of {', '.join(MODULES)}")
    return wanted if wanted in SUPPORTED else SUPPORTED[-1]


SIMD = _choose_level()

if TYPE_CHECKING:
    from linreg import _core as core
else:
    # Only now is the import safe: a variant's flags also reach its module set-up code.
    core = importlib.import_module(MODULES[SIMD])

__all__ = ["SIMD", "SUPPORTED", "core"]

#!/usr/bin/env bash
# Run linreg-boston and `fit` on an emulated x86-64 CPU that has no AVX. Needs qemu-user.
. "$(dirname "$0")/common.sh"

install_tools
build_wheel
new_environment
uv pip install "$wheel"

emulate qemu-x86_64 -cpu Nehalem "$VIRTUAL_ENV/bin/python"
# The emulator must refuse AVX, or the run after this one would prove nothing.
if (ulimit -c 0 && "$emulated" -c 'import numpy, linreg._core_avx2') 2>/dev/null; then
    echo "the emulated CPU ran the AVX2 kernels"
    exit 1
fi
LINREG_SIMD=avx512 "$emulated" tools/run_on_baseline.py

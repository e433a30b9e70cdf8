#!/usr/bin/env bash
# Run linreg-boston and `fit` on an emulated x86-64 CPU that has no AVX. Needs qemu-user and micromamba.
. "$(dirname "$0")/common.sh"

install_tools
build_wheel
# NumPy and SciPy on the reference BLAS. OpenBLAS would obey an OPENBLAS_CORETYPE that describes the real CPU.
micromamba create --quiet --yes --prefix "$scratch/env" --channel conda-forge python=3.11 numpy scipy 'libblas=*=*netlib'
uv pip install --python "$scratch/env/bin/python" "$wheel"

emulate qemu-x86_64 -cpu Nehalem "$scratch/env/bin/python"
LINREG_SIMD=avx512 "$emulated" tools/run_on_baseline.py

echo "The AVX2 kernels must now meet an illegal instruction, or that run proved nothing:"
ulimit -c 0
status=0
"$emulated" -c 'import linreg._core_avx2' || status=$?
test "$(kill -l $status)" = ILL

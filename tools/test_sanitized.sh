#!/usr/bin/env bash
# Run the suite on a bounds-checked build under AddressSanitizer and UBSan. Arguments go to pytest. Needs gcc on Linux.
. "$(dirname "$0")/common.sh"

install_tools
# Python's own flags define signed overflow, but MSVC has no such flag, so it must count as a fault.
sanitizers="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-wrapv"
LINREG_BUILD_CHECKED=1 CC=gcc CFLAGS="$sanitizers -fno-omit-frame-pointer" build_wheel
new_environment
install_for_tests

# Python is not built with ASan, so its runtime comes first, with the C++ library whose exceptions it intercepts.
preload="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)"
# Reports go to files, as a test may expect a child process to fail, or hide its output. Python frees little at exit.
export ASAN_OPTIONS=log_path=$scratch/report:detect_leaks=0:allocator_may_return_null=1
export UBSAN_OPTIONS=log_path=$scratch/report:print_stacktrace=1
status=0
LD_PRELOAD=$preload PYTHONMALLOC=malloc python -m pytest --capture=sys "$@" || status=$?
if grep -qsE 'ERROR: AddressSanitizer|runtime error' "$scratch"/report.*; then
    cat "$scratch"/report.*
    exit 1
fi
exit $status

#!/usr/bin/env bash
# Build with clang, with warnings as errors, and run the suite. Arguments go to pytest. Needs clang.
. "$(dirname "$0")/common.sh"

install_tools
CC=clang CFLAGS="-Wall -Wsign-compare -Werror" build_wheel
new_environment
install_for_tests
python -m pytest "$@"

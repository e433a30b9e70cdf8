#!/usr/bin/env bash
# Lint all code and type-check the source, in an environment that has the `test` and `lint` extras.
set -euo pipefail
cd "$(dirname "$0")/.."

ruff check
ruff format --check
find src \( -name '*.pyx' -o -name '*.pxi' \) -exec cython-lint {} +
mypy

#!/usr/bin/env bash
# Usage: test_dependencies.sh oldest|newest [PYTHON_VERSION] [PYTEST_OPTION...]
# Build and run the suite with the oldest or the newest dependencies that we declare, Cython and setuptools included.
. "$(dirname "$0")/common.sh"
age=${1:?say oldest or newest}

install_tools
new_environment "${2:-3.11}"
if [ "$age" = oldest ]; then
    python - >"$scratch/pins.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    print("\n".join(tomllib.load(file)["build-system"]["requires"]).replace(">=", "=="))
PYTHON
    export UV_BUILD_CONSTRAINT=$scratch/pins.txt
fi
build_wheel
install_for_tests "$age"
python -m pytest "${@:3}"

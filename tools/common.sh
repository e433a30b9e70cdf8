# Sourced by each check: a scratch folder that goes when the check ends, and nothing of the caller's Python set-up.
# shellcheck shell=bash
set -euo pipefail
unset PYTHONPATH PYTHONDONTWRITEBYTECODE LINREG_SIMD LINREG_BUILD_ONLY LINREG_BUILD_CHECKED

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$checkout"

# new_environment [PYTHON]: make an empty virtual environment and activate it.
new_environment() {
    local folder
    folder=$(mktemp -d -p "$scratch")
    "${1:-python3}" -m venv "$folder"
    # shellcheck source=/dev/null
    . "$folder/bin/activate"
}

# Sourced by each check: a scratch folder that goes when the check ends, and nothing of the caller's Python set-up.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
unset PYTHONPATH PYTHONDONTWRITEBYTECODE LINREG_SIMD LINREG_BUILD_ONLY LINREG_BUILD_CHECKED

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$checkout"

# new_environment [VERSION]: make an empty virtual environment and activate it. pyenv needs to be told the version.
new_environment() {
    local folder
    folder=$(mktemp -d -p "$scratch")
    env ${1:+PYENV_VERSION=$1} "python${1:-3}" -m venv "$folder"
    # shellcheck source=/dev/null
    . "$folder/bin/activate"
}

# install_tools PACKAGE...: put programs on the PATH, from an environment apart from those under test.
# uv is always among them: it can choose the oldest versions, and its cache makes each new environment quick.
install_tools() {
    python3 -m venv "$scratch/tools"
    "$scratch/tools/bin/pip" install --quiet uv "$@"
    PATH=$PATH:$scratch/tools/bin
}

# build_wheel: build $sdist, and $wheel from it. It works on a copy, which has no earlier build's files.
build_wheel() {
    mkdir "$scratch/source"
    git ls-files -z --cached --others --exclude-standard | tar -c --null -T - --ignore-failed-read |
        tar -x -C "$scratch/source"
    uv build --python python3 --out-dir "$scratch/dist" "$scratch/source" >"$scratch/build.log" 2>&1 ||
        { cat "$scratch/build.log"; return 1; }
    sdist=$(echo "$scratch"/dist/*.tar.gz)
    wheel=$(echo "$scratch"/dist/*.whl)
}

# install_dependencies oldest|newest [OPTION...]: of the versions that we declare, those with wheels for this Python.
install_dependencies() {
    local -A resolutions=([oldest]=lowest-direct [newest]=highest)
    uv pip install --upgrade --only-binary :all: --resolution "${resolutions[$1]}" \
        -r "$checkout/pyproject.toml" "${@:2}"
}

# install_for_tests [oldest|newest]: add $wheel and the `test` extra to the active environment.
install_for_tests() {
    install_dependencies "${1:-newest}" --extra test
    uv pip install --no-deps "$wheel"
}

# emulate QEMU [OPTION...] PYTHON: write $emulated, which runs that Python and is its `sys.executable`, so that the
# processes which it starts are emulated too.
emulate() {
    emulated=$(dirname "${!#}")/emulated-python
    printf '#!/usr/bin/env bash\nexec %s "$@"\n' "$(printf '%q ' "$1" -0 "$emulated" "${@:2}")" >"$emulated"
    chmod +x "$emulated"
}

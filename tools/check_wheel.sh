#!/usr/bin/env bash
# Usage: check_wheel.sh [PYTHON_VERSION...]
# Build the sdist and a wheel from it, with warnings as errors, and audit them. Then, on each Python, install the wheel
# and the last commit's git URL, and run both commands with the newest and the oldest dependencies. Needs Linux.
. "$(dirname "$0")/common.sh"
[ $# -gt 0 ] || set -- 3.11 3.12 3.13

# expect_files ARCHIVE_LISTING: read the names that it must hold, and refuse anything that a build leaves behind.
expect_files() {
    if grep -vxFf "$1" || grep -E '\.(c|o|pyc)$|(^|/)build/' "$1"; then
        echo "the files above are missing from $(basename "$1"), or do not belong there"
        return 1
    fi
}

run_commands() (
    cd "$(mktemp -d -p "$scratch")"
    cp "$checkout/data/boston.csv" .
    linreg-boston | grep -F 29.49182
    linreg fit boston.csv --save model.json | grep -F lstat
    linreg predict model.json boston.csv -o predictions.csv
    test "$(wc -l <predictions.csv)" -eq "$(wc -l <boston.csv)"
)

run_commands_with_both_ages() {
    run_commands
    install_dependencies oldest
    run_commands
}

install_tools auditwheel abi3audit patchelf
CFLAGS="-Wall -Wsign-compare -Werror" build_wheel

tar -tf "$sdist" | cut -d/ -f2- >"$scratch/sdist"
git ls-files src data tests LICENSE | expect_files "$scratch/sdist"
python3 -c 'import sys, zipfile; print(*zipfile.ZipFile(sys.argv[1]).namelist(), sep="\n")' "$wheel" >"$scratch/wheel"
{
    git ls-files 'src/*.py' 'src/*.pyi' 'src/*.typed' | cut -d/ -f2-
    git ls-files data | sed 's|^|linreg/|'
} | expect_files "$scratch/wheel"

auditwheel repair --wheel-dir "$scratch/release" "$wheel"
abi3audit --strict --summary "$scratch"/release/linreg-*-cp311-abi3-manylinux*.whl

for version in "$@"; do
    echo "Python $version: the wheel, with no index, from a folder that also has its dependencies"
    new_environment "$version"
    python -m pip download --quiet --dest "$scratch/release" "$scratch"/release/linreg-*.whl
    python -m pip install --quiet --no-compile linreg --no-index --find-links "$scratch/release"
    run_commands_with_both_ages

    echo "Python $version: the git URL"
    new_environment "$version"
    python -m pip install --quiet --no-compile "git+file://$checkout"
    run_commands_with_both_ages
done

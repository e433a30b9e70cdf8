#!/usr/bin/env bash
# Check the GitHub workflows and the wheels' configuration, without running them. Needs actionlint and shellcheck.
. "$(dirname "$0")/common.sh"

actionlint
shellcheck --severity=warning --external-sources --source-path=SCRIPTDIR --source-path=. .ci/run tools/*.sh

install_tools "$(grep -oE 'cibuildwheel==[0-9.]+' .github/workflows/wheels.yml)"
for target in linux:x86_64 linux:aarch64 macos:x86_64 macos:arm64 windows:AMD64; do
    cibuildwheel --print-build-identifiers --platform "${target%:*}" --archs "${target#*:}" | grep -E '^cp3'
done

# Each runner tests its wheel, so every test dependency needs a wheel there.
for platform in {x86_64,aarch64}-{manylinux_2_28,apple-darwin} x86_64-pc-windows-msvc; do
    for version in 3.11 3.12 3.13; do
        uv pip compile --quiet pyproject.toml --extra test --only-binary :all: \
            --python-platform "$platform" --python-version "$version" >/dev/null
    done
done

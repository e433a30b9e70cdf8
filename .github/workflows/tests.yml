name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install ".[test]"
      - run: python -m pytest

  checks:
    strategy:
      fail-fast: false
      matrix:
        include:
          - command: .ci/run
          - command: tools/check_wheel.sh
          - command: tools/test_dependencies.sh oldest
          - command: tools/test_sanitized.sh
          - command: tools/test_clang.sh
          - command: tools/test_without_avx.sh
            emulated: true
    name: ${{ matrix.command }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          # The last one is the default.
          python-version: |
            3.13
            3.12
            3.11
      - if: matrix.emulated
        run: sudo apt-get update && sudo apt-get install --yes qemu-user
      - if: matrix.emulated
        uses: mamba-org/setup-micromamba@v2
      - run: bash ${{ matrix.command }}

#!/usr/bin/env bash
# Cross-compile the NEON kernels, then run the `simd` tests and linreg-boston on an emulated Arm CPU.
# Arguments go to pytest. Needs Debian 12 with qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
. "$(dirname "$0")/common.sh"
root=$scratch/root

# Debian's Python for Arm, unpacked in the scratch folder. The system's package lists stay as they are.
mkdir -p "$scratch"/apt/{lists,archives}/partial
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$scratch/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$scratch/apt" -o Debug::NoLocking=1)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends python3.11 libpython3.11-dev libstdc++6
for package in "$scratch"/apt/archives/*.deb; do
    dpkg-deb --extract "$package" "$root"
done

install_tools
CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" _PYTHON_HOST_PLATFORM=linux-aarch64 \
    CFLAGS="-Wall -Wsign-compare -Werror -I$root/usr/include/python3.11 -idirafter $root/usr/include" build_wheel
for_arm=(--python python3 --python-version 3.11 --python-platform aarch64-manylinux_2_28
    --target "$root/usr/lib/python3/dist-packages")
install_dependencies newest --extra test "${for_arm[@]}"
uv pip install --no-deps "${for_arm[@]}" "$wheel"

emulate qemu-aarch64 -L "$root" -cpu neoverse-n1 "$root/usr/bin/python3.11"
"$emulated" tools/run_on_baseline.py
"$emulated" -m pytest -m simd "$@"

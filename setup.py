"""Build the one kernel source, `_core.pyx`, once for each instruction set.

LINREG_BUILD_ONLY=avx512 builds just that variant, for a quick edit-and-test loop.
LINREG_BUILD_CHECKED=1 restores Cython's bounds checks.
"""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

PACKAGE = Path("src/linreg")
PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
MACOS = PLATFORM.startswith("macosx")
# On macOS one build may be for both architectures: that is the default with python.org's installers.
TARGET = os.environ.get("ARCHFLAGS", PLATFORM) if MACOS else PLATFORM
X86 = any(name in TARGET for name in ("x86_64", "amd64", "universal2"))
CHECKED = os.environ.get("LINREG_BUILD_CHECKED") == "1"
# A folder of its own, so that neither kind of build takes the other's files as up to date.
BUILD = "build/checked" if CHECKED else "build"

if MSVC:
    FLAGS = ["/O2", "/fp:precise", "/utf-8"]
    VARIANTS = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
    INLINE = "__forceinline"
else:
    # Compensated sums and C#'s float32 digits both break if the compiler fuses a multiply and an add.
    FLAGS = ["-O3", "-ffp-contract=off", "-fno-math-errno", "-g" if CHECKED else "-g0"]
    VARIANTS = {
        "avx2": ["-mavx2", "-mfma"],
        "avx512": ["-mfma", "-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw"],
    }
    INLINE = "inline __attribute__((always_inline, unused))"


def extension(name, source, flags):
    return Extension(
        f"linreg.{name}",
        [source.as_posix()],
        include_dirs=[(PACKAGE / "kernels").as_posix()],
        depends=[header.as_posix() for header in PACKAGE.glob("kernels/*.h")],
        # A register tile is an inline function of constant sizes, which must be inlined to unroll.
        define_macros=[("Py_LIMITED_API", "0x030B0000"), ("CYTHON_INLINE", INLINE)],
        py_limited_api=True,
        extra_compile_args=FLAGS + flags,
    )


def variant(level):
    """Each variant has a file of its own: one name compiled twice races in a parallel build."""
    if level == "baseline":
        return extension("_core", PACKAGE / "_core.pyx", [])
    source = Path(f"build/variants/_core_{level}.pyx")
    if not source.exists():
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text('include "_core.pyx"\n')
    flags = VARIANTS[level]
    if MACOS:  # the Arm half of a universal build would refuse them
        flags = [word for flag in flags for word in ("-Xarch_x86_64", flag)]
    return extension(f"_core_{level}", source, flags)


class ParallelBuild(build_ext):
    def finalize_options(self):
        super().finalize_options()
        self.parallel = self.parallel or True


class BuildWithData(build_py):
    """A wheel holds data/ inside the package. In a checkout, the package reads it where it is."""

    def run(self):
        super().run()
        if not self.editable_mode:
            self.copy_tree("data", os.path.join(self.build_lib, "linreg", "data"))


only = os.environ.get("LINREG_BUILD_ONLY")
levels = [only] if only else ["baseline", *(VARIANTS if X86 else [])]
setup(
    ext_modules=cythonize(
        [extension("kernels._cpu", PACKAGE / "kernels/_cpu.pyx", []), *map(variant, levels)],
        build_dir=f"{BUILD}/c",
        include_path=[PACKAGE.as_posix()],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build": {"build_base": BUILD}, "bdist_wheel": {"py_limited_api": "cp311"}},
    cmdclass={"build_ext": ParallelBuild, "build_py": BuildWithData},
)

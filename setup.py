"""Build the Cython kernels, with GCC or Clang.

``SKLEARN_MRF_BOUNDSCHECK=1`` checks every memoryview access.
"""

import os
import subprocess
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

KERNELS = Path("sklearn_mrf", "_kernels")
# Without contraction, every SIMD clone rounds alike and seeded samples agree.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
OPTIONAL_FLAGS = [
    # Honour the `omp simd` hints on loops. It starts no threads and links nothing.
    "-fopenmp-simd",
    # GCC's unroll-and-jam turns the loops over SIMD lanes back into scalar code.
    "-fno-loop-unroll-and-jam",
]


class BuildKernels(build_ext):
    def accepts(self, flag):
        """Return whether the compiler takes a flag without an error or a warning."""
        check_nothing = ["-fsyntax-only", "-x", "c", os.devnull]
        command = [*self.compiler.compiler_so, flag, *check_nothing]
        probe = subprocess.run(command, capture_output=True, text=True)
        return probe.returncode == 0 and flag not in probe.stderr

    def run(self):
        # pip gives each editable install a new folder, and would compile it all again.
        if self.inplace:
            self.build_lib = str(Path("build", "inplace"))
        super().run()

    def build_extensions(self):
        optional = [flag for flag in OPTIONAL_FLAGS if self.accepts(flag)]
        for extension in self.extensions:
            extension.extra_compile_args = FLAGS + optional
        super().build_extensions()


extensions = [
    Extension(
        f"sklearn_mrf._kernels.{path.stem}",
        [str(path)],
        include_dirs=[str(KERNELS)],
        depends=[str(header) for header in KERNELS.glob("*.h")],
    )
    for path in sorted(KERNELS.glob("*.pyx"))
]
directives = {
    "language_level": 3,
    "boundscheck": bool(os.environ.get("SKLEARN_MRF_BOUNDSCHECK")),
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
}
setup(
    ext_modules=cythonize(
        extensions, build_dir="build", compiler_directives=directives
    ),
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"parallel": os.cpu_count()}},
)

"""Build the Cython kernels, with OpenMP where the compiler has it.

``SKLEARN_MRF_NO_OPENMP=1`` builds single-threaded kernels, and
``SKLEARN_MRF_BOUNDSCHECK=1`` checks every memoryview access.
"""

import os
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

KERNELS = Path("sklearn_mrf", "_kernels")
# Without contraction, every SIMD clone rounds alike and seeded samples agree.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
# GCC's unroll-and-jam turns the loops over SIMD lanes back into scalar code.
OPTIONAL_FLAGS = ["-fopenmp-simd", "-fno-loop-unroll-and-jam"]
OPENMP = "#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n"


class BuildKernels(build_ext):
    def accepts(self, flag, program="int main(void) { return 0; }"):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(program)
            try:
                objects = self.compiler.compile(
                    [str(source)], folder, extra_postargs=[flag]
                )
                self.compiler.link_executable(
                    objects, "probe", folder, extra_postargs=[flag]
                )
            except (CompileError, LinkError):
                return False
        return True

    def build_extensions(self):
        wanted = not os.environ.get("SKLEARN_MRF_NO_OPENMP")
        openmp = ["-fopenmp"] if wanted and self.accepts("-fopenmp", OPENMP) else []
        optional = [flag for flag in OPTIONAL_FLAGS if self.accepts(flag)]
        for extension in self.extensions:
            extension.extra_compile_args = FLAGS + optional + openmp
            extension.extra_link_args = openmp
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

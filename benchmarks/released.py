"""Time a call under version 0.1.0, which ``make bench`` installs beside this one."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import cloudpickle

from .peers import timed
from .report import Row

T = TypeVar("T")

NAME = "version 0.1.0"
PYTHON = Path(sys.prefix, "released", "bin", "python")

_RUN = """
import pickle, sys, warnings
warnings.simplefilter("ignore")
with open(sys.argv[1], "rb") as file:
    job = pickle.load(file)
with open(sys.argv[1], "wb") as file:
    pickle.dump(job(), file)
"""


def timed_in_release(job: Callable[[], T]) -> tuple[float, T]:
    """Return what `peers.timed` does, with ``job`` run by the released library.

    The job travels by value. So it must be a closure that reaches the library
    through the package, as in ``mrf.GaussianMRF``, and returns plain arrays.
    """
    cloudpickle.register_pickle_by_value(sys.modules[timed.__module__])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job")
        path.write_bytes(cloudpickle.dumps(lambda: timed(job)))
        # Isolated, so that this checkout does not shadow the installed release.
        subprocess.run([PYTHON, "-I", "-c", _RUN, path], check=True)
        return pickle.loads(path.read_bytes())


def against_release(
    workload: str,
    job: Callable[[], T],
    target: float | None,
    as_good: Callable[[T, T], bool],
) -> Row:
    """Time a job under both versions; ``as_good(ours, theirs)`` checks its answer."""
    seconds, ours = timed(job)
    if not PYTHON.exists():
        return Row(workload, seconds, NAME, None, target, True)
    peer, theirs = timed_in_release(job)
    return Row(workload, seconds, NAME, peer, target, bool(as_good(ours, theirs)))

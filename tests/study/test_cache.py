"""The cache must miss after any change, and hit after none."""

import importlib
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from sklearn_mrf import BoltzmannMachine, bias_variance_study
from sklearn_mrf.study._fingerprint import fingerprint

from ..helpers import reference_model
from .entrants import Logged

NOTEBOOK = """
import abc, dataclasses, enum, functools, logging, re, threading, typing
import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn_mrf import BoltzmannMachine

WORDS = {"alpha", "beta", "gamma", "delta"}
TABLE = np.arange(3.0)
PATTERN = re.compile("a+")
LOG = logging.getLogger("mine")
LOCK = threading.Lock()

class Kind(enum.Enum):
    WEAK = 11
    STRONG = 12

@dataclasses.dataclass(frozen=True)
class Prior:
    scale: float = 13.0

class Pair(typing.NamedTuple):
    first: int = 14

@functools.cache
def depth(n, *, base=15):
    return depth(n - 1) if n else base

def scaled(factor):
    return lambda x: factor * x

class Base(abc.ABC, typing.Generic[typing.TypeVar("T")]):
    shift = 16

    @functools.cached_property
    def extra(self):
        return 17

class Mine(Base, BaseEstimator):
    def __init__(self, link=scaled(18), kinds=frozenset(Kind)):
        self.link = link
        self.kinds = kinds

    def fit(self, X, sample_weight=None):
        import helper
        with LOCK:
            LOG.debug("%s", (PATTERN, expit(TABLE), Pair(), "x" in {"x", "y", "z"}))
        print("fitted")
        l2 = Prior().scale + depth(2) + len(WORDS) + helper.prior()
        self.model_ = BoltzmannMachine(l2=l2).fit(X).model_
        return self
"""
STUDY = """
from sklearn_mrf import bias_variance_study, datasets
truth = datasets.make_grid_model(2, 2, random_state=0)
for folder in ("first", "second", "first"):
    bias_variance_study(truth, {"mine": Mine()}, 200, n_datasets=2, memory=folder)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder of a user's modules, one of which imports the other only when run."""
    helper = "def prior():\n    from constants import PRIOR\n    return PRIOR\n"
    (tmp_path / "helper.py").write_text(helper)
    (tmp_path / "constants.py").write_text("PRIOR = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in ("helper", "constants"):
        sys.modules.pop(name, None)


def cell_fingerprint(source, filename="cell"):
    notebook = {"__name__": "__main__"}
    exec(compile(source, filename, "exec"), notebook)
    return fingerprint(notebook["Mine"]())


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1, 1.0),
        ("x", "y"),
        ([1], [2]),
        ({"k": 1}, {"k": 2}),
        ({"x"}, {"y"}),
        (np.zeros(2), np.ones(2)),
        (np.sin, np.cos),
        (np.mean, np.median),
        ([1].count, [2].count),
        (lambda: 1, lambda: 2),
        (partial(max, 1), partial(max, 2)),
        (np, os),
        (Logged, BoltzmannMachine),
        (BoltzmannMachine(l2=1), BoltzmannMachine(l2=2)),
    ],
)
def test_a_repeated_option_counts(a, b):
    options = [(a, b, a), (a, b, b), (a, a, b), (a, b)]
    assert len({fingerprint(option) for option in options}) == len(options)


def test_a_rerun_cell_hits_and_each_edit_misses(project):
    original = cell_fingerprint(NOTEBOOK)
    assert cell_fingerprint(f"\n\nunused = 1\n{NOTEBOOK}", "another cell") == original
    edits = [(str(number), "99") for number in range(11, 19)]
    edits += [("delta", "omega"), ("(3.0)", "(4.0)"), ("a+", "b+"), ('"z"', '"w"')]
    for edit in edits:
        assert cell_fingerprint(NOTEBOOK.replace(*edit)) != original, edit


def test_a_module_is_followed_both_on_disk_and_in_memory(project):
    prints = [cell_fingerprint(NOTEBOOK)]
    constants = importlib.import_module("constants")
    (project / "constants.py").write_text("PRIOR = 200\n")
    prints.append(cell_fingerprint(NOTEBOOK))
    importlib.reload(constants)
    prints.append(cell_fingerprint(NOTEBOOK))
    constants.PRIOR = 3
    prints.append(cell_fingerprint(NOTEBOOK))
    assert len(set(prints)) == 4


def test_a_script_hits_in_a_new_process_with_another_hash_seed(project):
    (project / "script.py").write_text(NOTEBOOK + STUDY)

    def count_fits(hash_seed):
        root = str(Path(__file__).parents[2])
        environment = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": root}
        command = [sys.executable, "script.py"]
        output = subprocess.check_output(command, cwd=project, env=environment)
        return output.count(b"fitted")

    assert [count_fits("1"), count_fits("2")] == [4, 0]


@pytest.mark.parametrize("prior", ["next(PRIORS)", "globals()['PRIOR']"])
def test_what_cannot_be_fingerprinted_is_fitted_anew(prior, tmp_path):
    source = (
        "PRIORS = (PRIOR for _ in range(9))\nclass Mine:\n    def fit(self, X):\n"
        f"        self.model_ = BoltzmannMachine(l2={prior}).fit(X).model_"
    )
    notebook = {"__name__": "__main__", "BoltzmannMachine": BoltzmannMachine}
    exec(source, notebook)
    options = {"n_datasets": 2, "random_state": 0, "memory": tmp_path}
    sizes = []
    for value in (0.1, 1000):
        notebook["PRIOR"] = value
        entrants = {"mine": notebook["Mine"]()}
        with pytest.warns(UserWarning, match="'mine' are not kept"):
            result = bias_variance_study(reference_model(), entrants, 200, **options)
        weights = result.estimates["mine", 200].iloc[:, : len(reference_model().edges)]
        sizes.append(weights.abs().mean(axis=None))
    assert sizes[1] < sizes[0] / 5

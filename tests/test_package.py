"""The package as a whole: an unbuilt folder, and Ctrl-C."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sklearn_mrf
from sklearn_mrf import (
    BinaryModel,
    BoltzmannMachine,
    IsingStructure,
    RestrictedBoltzmannMachine,
    datasets,
    graphs,
    inference,
    learning,
)

from .helpers import assert_ctrl_c_ends


def test_an_unbuilt_folder_says_what_to_run(tmp_path):
    ignored = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(
        Path(sklearn_mrf.__file__).parent, tmp_path / "sklearn_mrf", ignore=ignored
    )
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import sklearn_mrf"
    assert (
        "make build"
        in subprocess.run(
            [sys.executable, "-S", "-c", code], capture_output=True, text=True
        ).stderr
    )


STIFF = BinaryModel.from_spins(1.0 * graphs.grid(40, 40), np.zeros(1600))
BITS = np.random.default_rng(0).random((3000, 300)) < 0.5
FOREVER = 2**31 - 1
ENDLESS = {
    "gibbs": lambda: inference.sample(STIFF, 16, method="gibbs", n_sweeps=10**8),
    "wolff": lambda: inference.marginals(STIFF, method="wolff", n_sweeps=FOREVER),
    "cftp": lambda: inference.sample(STIFF, 16, method="cftp", n_sweeps=FOREVER),
    "bp": lambda: inference.marginals(STIFF, method="bp", max_iter=FOREVER, tol=0),
    "mean-field": lambda: inference.marginals(
        STIFF, method="mean-field", max_iter=FOREVER, tol=0
    ),
    "cd": lambda: BoltzmannMachine("cd", k=50, max_iter=10**6).fit(BITS),
    "rbm": lambda: RestrictedBoltzmannMachine(k=200, n_iter=10**6).fit(BITS),
    "nodewise": lambda: [
        IsingStructure(alpha=1e-5, n_jobs=2).fit(BITS) for _ in range(10**6)
    ],
    "glasso": lambda: [
        learning.graphical_lasso(np.cov(BITS[:30].T), 1e-5) for _ in range(10**6)
    ],
    "exact": lambda: [
        inference.marginals(datasets.make_grid_model(20, 20)) for _ in range(10**6)
    ],
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_ends_a_call_that_would_not_end(name):
    assert_ctrl_c_ends(ENDLESS[name], after=0.4)

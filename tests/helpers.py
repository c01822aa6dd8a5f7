"""Brute force, small models and outside data, shared by the tests."""

import gc
import json
import signal
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sklearn_mrf import BinaryModel

from .hard_cases import enumerate_binary

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def data_path(name):
    """Return a file of the reference data, or skip where it is absent."""
    if not (DATA / name).exists():
        pytest.skip(f"needs the reference data ../shared/data/{name}")
    return DATA / name


def read_csv(name):
    return pd.read_csv(data_path(name))


def read_json(name):
    return json.loads(data_path(name).read_text())


def reference_model():
    """A four-cycle with log Z 3.162637."""
    edges = [(0, 1), (1, 2), (2, 3), (0, 3)]
    return BinaryModel.from_edges(edges, [1, -0.5, 0.8, 0.3], [-0.2, 0.1, 0.4, -0.6])


def random_model(seed, p=7, density=0.5, scale=1.0, attractive=False):
    rng = np.random.default_rng(seed)
    W = rng.uniform(0 if attractive else -scale, scale, (p, p))
    W = np.triu(W * (rng.random((p, p)) < density), 1)
    W += W.T
    return BinaryModel(W, rng.uniform(-scale, scale, p) / 2 - W.sum(axis=1) / 2)


def random_evidence(seed, p, share=0.3):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(p) < share, rng.integers(2, size=p), np.nan)


def brute_force(model, evidence=None):
    """Return every state, its probability given the evidence vector, and log Z."""
    states, log_p, log_z = enumerate_binary(model.weights.toarray(), model.biases)
    if evidence is not None:
        agrees = ((states == evidence) | np.isnan(evidence)).all(axis=1)
        log_p = np.where(agrees, log_p, -np.inf)
    log_mass = np.logaddexp.reduce(log_p)
    return states, np.exp(log_p - log_mass), log_z + log_mass + model.offset


def brute_marginals(model, evidence=None):
    """Return the node and edge means."""
    states, chances, _ = brute_force(model, evidence)
    i, j = model.edges.T
    return chances @ states, chances @ (states[:, i] * states[:, j])


def goodness_of_fit(samples, model, evidence=None):
    """Return the chi-square p-value of independent samples against enumeration."""
    _, chances, _ = brute_force(model, evidence)
    index = samples.astype(int) @ (1 << np.arange(model.n_nodes))
    seen, expected = np.bincount(index, minlength=len(chances)), chances * len(samples)
    assert not seen[chances == 0].any()
    rare = expected < 5
    seen = np.append(seen[~rare], seen[rare].sum())
    expected = np.append(expected[~rare], expected[rare].sum())
    return stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue


def continuous_reference(name):
    """Return the complete rows of a continuous data set, and R's answers."""
    suffix = ".csv.gz" if name == "sachs" else ".csv"
    return read_csv(f"continuous/{name}{suffix}").dropna(), read_json(
        f"continuous/{name}.json"
    )


def binary_reference(name):
    """Return the complete rows of a binary data set, and R's answers."""
    reference = read_json(f"binary/{name}.json")
    return read_csv(f"binary/{name}.csv")[reference["variables"]].dropna(), reference


def density_split(name):
    """Return the training, validation and test rows of a density benchmark."""
    suffix = ".csv" if name == "nltcs" else ".csv.gz"
    files = [".train.csv.gz", f".valid{suffix}", f".test{suffix}"]
    return [read_csv(f"density/{name}{file}").to_numpy() for file in files]


def with_gaps(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(np.shape(X)) < share, np.nan, X)


def assert_ctrl_c_ends(call, after):
    """Press Ctrl-C once, ``after`` seconds into a call, and expect it to end the call.

    The pressing thread only runs if the call releases the GIL.
    """
    press = threading.Timer(after, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    # Python discards an exception raised in a callback of the garbage collector, and
    # hypothesis installs one.
    gc.disable()
    try:
        with pytest.raises(KeyboardInterrupt):
            press.start()
            call()
    finally:
        # A call that ended some other way must not leave the press to a later test.
        press.cancel()
        gc.enable()
        signal.signal(signal.SIGINT, previous)

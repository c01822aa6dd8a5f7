"""Estimators with known faults. Workers import them from here."""

import os
import signal
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator

from sklearn_mrf import BinaryModel, BoltzmannMachine


class Noisy(BaseEstimator):
    """The truth plus noise, with ``shift`` added to the weights."""

    def __init__(self, truth, shift=0.0, skewed=False, random_state=None):
        self.truth, self.shift, self.skewed, self.random_state = (
            truth,
            shift,
            skewed,
            random_state,
        )

    def fit(self, X):
        rng, truth = np.random.default_rng(self.random_state), self.truth
        shape = len(truth.edges) + truth.n_nodes
        noise = (
            rng.exponential(size=shape) - 1 if self.skewed else rng.normal(size=shape)
        )
        weights, biases = np.split(noise, [len(truth.edges)])
        self.model_ = BinaryModel.from_edges(
            truth.edges,
            truth.edge_weights + weights + self.shift,
            truth.biases + biases,
        )
        return self


class Picky:
    """No scikit-learn estimator. It spoils its input, and fails on half of them."""

    def fit(self, X):
        if X[0, 0]:
            raise RuntimeError("the first cell is on")
        self.model_ = BoltzmannMachine().fit(X).model_
        X[:] = 0


class Logged(BaseEstimator):
    """Notes each finished fit, and kills its process at the count in ``$KILL_AT``."""

    def __init__(self, log, l2=0.1):
        self.log, self.l2 = log, l2

    def fit(self, X):
        log = Path(self.log)
        if log.exists() and str(log.stat().st_size) == os.environ.get("KILL_AT"):
            os.kill(os.getpid(), signal.SIGKILL)
        self.model_ = BoltzmannMachine(l2=self.l2).fit(X).model_
        with log.open("a") as file:
            file.write(".")
        return self

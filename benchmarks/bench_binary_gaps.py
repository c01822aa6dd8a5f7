"""Binary fits with missing values, against version 0.1.0."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import sklearn_mrf as mrf

from . import data, released
from .ordinary import Array, with_gaps
from .peers import timed
from .report import Row

TARGET = 10
# Under two seeds, the edges of one version overlap by a little over 0.9.
LEAST_OVERLAP = 0.85
# Draws leave about this factor between the errors of two runs.
NOISE = 1.02


def _overlap(first: Array, second: Array) -> float:
    """Return the F1 score of one network's edges against another's."""
    shared = np.count_nonzero(first * second)
    return 2 * shared / (np.count_nonzero(first) + np.count_nonzero(second))


def _network(X: Array, **options: str) -> Array:
    return mrf.IsingStructure(random_state=0, **options).fit(X).weights_


def _structure_rows() -> Iterator[Row]:
    table = data.read("density/nips.train")
    if table is None:
        return
    complete = table.to_numpy(float)
    X = with_gaps(complete, 0.05)
    peer = theirs = None
    if released.PYTHON.exists():
        # Its default was the nodewise lasso.
        peer, theirs = released.timed_in_release(
            lambda: mrf.IsingStructure(random_state=0).fit(X).weights_
        )

    seconds, ours = timed(partial(_network, X, method="l1-logistic"))
    agrees = theirs is None or _overlap(ours, theirs) >= LEAST_OVERLAP
    yield Row(
        "l1-logistic, nips, 5% gaps", seconds, released.NAME, peer, TARGET, agrees
    )

    # The search finds more edges, so it is to recover as many of the complete table's.
    seconds, ours = timed(partial(_network, X))
    found = _network(complete)
    n_theirs = 0 if theirs is None else np.count_nonzero(theirs * found)
    agrees = np.count_nonzero(ours * found) >= n_theirs
    yield Row(
        "IsingStructure, nips, 5% gaps", seconds, released.NAME, peer, TARGET, agrees
    )


def _machine_row() -> Row:
    truth = mrf.datasets.make_grid_model(10, 20, random_state=0)
    weights = truth.weights.toarray()
    X = with_gaps(mrf.inference.sample(truth, 1000, random_state=0), 0.1)

    def is_as_near(ours: Array, theirs: Array) -> bool:
        return np.std(ours - weights) <= NOISE * np.std(theirs - weights)

    return released.against_release(
        "pl, 1000 x 200, 10% gaps",
        lambda: mrf.BoltzmannMachine("pl", random_state=0).fit(X).weights_,
        TARGET,
        is_as_near,
    )


def rows() -> Iterator[Row]:
    yield from _structure_rows()
    yield _machine_row()

"""Binary fits on one-hot columns, on rare items and on many rows."""

from collections.abc import Iterator

import numpy as np

import sklearn_mrf as mrf

from . import data, ordinary, workloads
from .peers import timed
from .released import against_release
from .report import Row

# Ten times the rows may take this many times as long.
MOST_GROWTH = 12
# Of a weight, where the weakest edge has 0.5.
LARGEST_ERROR = 0.25


def same_network(ours, theirs):
    same_edges = np.array_equal(ours != 0, theirs != 0)
    return same_edges and np.abs(ours - theirs).max() < 2e-3


def against_old(name, kind, method, X, target):
    def job():
        return getattr(mrf, kind)(method).fit(X).weights_

    return against_release(f"{kind}({method}), {name}", job, target, same_network)


def growth(X, W, n):
    """Compare n rows with ten fits of a tenth as many."""
    search = mrf.IsingStructure("l1-logistic")
    small, _ = timed(lambda: search.fit(X[: n // 10]))
    large, _ = timed(lambda: search.fit(X[:n]))
    agrees = np.abs(search.weights_ - W.toarray()).max() < LARGEST_ERROR
    name = f"l1-logistic, 7x7, {n} rows"
    return Row(name, large, "10 x a tenth", 10 * small, 10 / MOST_GROWTH, agrees)


def rows() -> Iterator[Row]:
    mushrooms = data.read("density/mushrooms.train")
    if mushrooms is not None:
        yield against_old("mushrooms", "IsingStructure", "pl", mushrooms.to_numpy(), 6)
    baskets = ordinary.baskets(20000, 500)
    yield against_old("baskets", "BoltzmannMachine", "pl", baskets, 4)
    yield against_old("baskets", "IsingStructure", "pl", baskets, 4)
    yield against_old("baskets", "IsingStructure", "l1-logistic", baskets, 4)
    X, W = workloads.elasso_data(49, 200_000)
    for n in (50_000, 200_000):
        yield growth(X, W, n)

"""Dealing each class's cases into folds, without a seed.

Rows are sorted by their contents and dealt in turn. So the folds do not depend on the
rows' order or the columns' units, and cannot tell a weight from a repeated row.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._utils.arrays import as_dense
from .._utils.types import Floats, Ints
from ._classes import ClassTable, count_shown

N_FOLDS = 3
# Once every class has had so many cases held out, another fold is not worth its time.
_ENOUGH_CASES = 500


class Folds(NamedTuple):
    """The parts of a table to hold out, one at a time."""

    #: For each fold, how much of each row's frequency it holds.
    held: Floats
    #: The same for the rest, on which the fold's densities are fitted.
    rest: Floats
    #: Numbers the distinct rows, with their classes, in sorted order.
    identity: Ints
    #: The independent cases that a unit of frequency is worth.
    worth: float
    #: The classes that have a case in every fold.
    classes: Ints


def deal(table: ClassTable) -> Folds:
    """Return as many of three stratified folds as are needed."""
    identity = _identify(table)
    # A row of NaN teaches nothing, and tests nothing.
    frequencies = table.frequencies * (count_shown(table.X) > 0)
    order = np.argsort(identity, kind="stable")
    order = order[frequencies[order] > 0]
    starts, ends = _cases(table, identity[order], order)

    held = np.zeros((N_FOLDS, len(identity)))
    for fold in range(N_FOLDS):
        # Case number c goes to fold c mod 3, and a row spans the cases [start, end).
        n_held = np.ceil((ends - fold) / N_FOLDS) - np.ceil((starts - fold) / N_FOLDS)
        held[fold, order] = n_held * (frequencies[order] / (ends - starts))
    worth = ends[-1] / frequencies.sum() if len(order) else 1.0

    counts = worth * np.array([np.bincount(table.classes, part) for part in held])
    classes = np.flatnonzero((counts > 0).all(axis=0))
    too_few = (counts[:, classes].cumsum(axis=0) < _ENOUGH_CASES).any(axis=1)
    held = held[: 1 + too_few.sum()]
    return Folds(held, frequencies - held, identity, worth, classes)


def _cases(table: ClassTable, identity: Ints, order: Ints) -> tuple[Floats, Floats]:
    """Number the cases, and return where each of the sorted rows starts and ends."""
    is_new = np.diff(identity, prepend=-1) > 0
    frequencies = table.frequencies[order]
    if not _repeat_by_chance(table.X[order[is_new]]):
        # Repeats are then copies of one case, as after oversampling. On both sides of
        # a fold, they would make the densities look better than they are.
        sizes = np.ones(len(order))
        ends = np.cumsum(is_new, dtype=np.float64)
    else:
        are_counts = (frequencies % 1 == 0).all()
        sizes = frequencies if are_counts else np.ones(len(order))
        ends = np.cumsum(sizes)
    return ends - sizes, ends


def _ranks(X: Any) -> Iterator[Ints]:
    """Yield each column as the ranks of its distinct values, with NaN last."""
    X = X.tocsc() if sparse.issparse(X) else X
    for j in range(X.shape[1]):
        yield np.unique(as_dense(X[:, [j]]).ravel(), return_inverse=True)[1]


def _identify(table: ClassTable) -> Ints:
    """Number the distinct rows in the order of their class, then of each column."""
    identity = table.classes
    for ranks in _ranks(table.X):
        pairs = identity * (ranks.max() + 1) + ranks
        identity = np.unique(pairs, return_inverse=True)[1]
        if identity.max() + 1 == len(identity):
            break
    return identity


def _repeat_by_chance(distinct: Any) -> bool:
    """Return whether so many rows of independent columns should hold an equal pair."""
    n_rows = distinct.shape[0]
    expected = n_rows * (n_rows - 1) / 2
    for ranks in _ranks(distinct):
        # Two rows agree in a column with the sum of its values' squared shares.
        expected *= ((np.bincount(ranks) / n_rows) ** 2).sum()
        if expected < 1:
            return False
    return True


class Picked(NamedTuple):
    """Distinct rows, and the frequency that each stands for."""

    rows: Ints
    weights: Floats


def spread(folds: Folds, frequencies: Floats, size: int) -> Picked:
    """Pick ``size`` cases, evenly along the sorted rows."""
    first = np.unique(folds.identity, return_index=True)[1]
    ends = np.cumsum(np.bincount(folds.identity, frequencies))
    spacing = ends[-1] / size
    picks = np.diff(np.round(ends / spacing), prepend=0)
    return Picked(first[picks > 0], picks[picks > 0] * spacing)

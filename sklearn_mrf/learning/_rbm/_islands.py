"""Clusters of rows that lie too far apart for Gibbs steps to cross.

The gradient of a rare one is as small as its share. It would be learnt long after the
others, if any hidden unit were still free, and few chains would be there to weigh it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from ..._utils.parallel import short_slices
from ..._utils.types import Floats, Ints
from ._classes import latent_classes
from ._data import VisibleRows
from ._mixture import LEAST_GAP, Mixture

# The latent classes come from so many rows and cells, and are so many at most.
# The second limit holds if this share of the first are islands, as more may be left.
_MOST_ROWS = 4000
_MOST_CELLS = 2**19
_MOST_CLASSES = 12, 32
_CROWDED_SHARE = 0.9
_EM_STEPS = 10
# Fewer cases than this are outliers, which show no cluster's shape.
_LEAST_CASES = 3
# A rare island is raised to this share, or to its part of the second, if that is less.
_RAISED_SHARE = 0.05
_RAISED_TOTAL = 0.25
# A class under this share is lost unless it is raised, and the prior blurs its centre.
# So its reach is cut to this part. The far tail of one cluster lies within a half.
_RARE_SHARE = 0.02
_RARE_REACH = 2 / 3


def _linked(classes: Mixture, *, are_all: bool) -> Ints:
    """Number the sets of classes whose centres are no farther apart than their rows.

    Unless these ``are_all`` of the table's classes, a rare one may be any of many
    small parts of a blurred one.
    """
    spreads = (classes.chances * (1 - classes.chances)).sum(axis=1)
    reaches = np.maximum((spreads + spreads[:, None]) / 2, LEAST_GAP)
    rare = (classes.shares < _RARE_SHARE) & are_all
    reaches[rare[:, None] | rare] *= _RARE_REACH
    distances = cdist(classes.chances, classes.chances, "sqeuclidean")
    return connected_components(distances < reaches)[1]


def _likeliest(classes: Mixture, rows: np.ndarray) -> Ints:
    return classes.observed_scores(rows == 1, rows == 0).argmax(axis=1)


def _classes_of_rows(classes: Mixture, data: VisibleRows) -> Ints:
    parts = short_slices(len(data.frequencies), 2000 * data.n_nodes)
    return np.concatenate([_likeliest(classes, data.dense(part)) for part in parts])


def _sample_classes(data: VisibleRows) -> tuple[Mixture, bool]:
    """Return the latent classes of a sample, and whether they are all that it shows."""
    n_rows = min(data.n_cases, _MOST_ROWS, _MOST_CELLS // data.n_nodes + 1)
    rows = data.dense(data.draw(data.frequencies, n_rows, np.random.default_rng(0)))
    for most in _MOST_CLASSES:
        classes = latent_classes(rows, data.means, most, _EM_STEPS)
        are_all = len(classes.shares) < most
        n_islands = _linked(classes, are_all=are_all).max() + 1
        if are_all or n_islands < _CROWDED_SHARE * most:
            break
    return classes, are_all


@dataclass(frozen=True, eq=False)
class Islands:
    """Two or more islands, each a set of latent classes."""

    classes: Mixture
    #: The island of each class, and of each row of the table.
    of_classes: Ints
    of_rows: Ints
    #: Each island's share of the table's cases.
    shares: Floats

    @classmethod
    def find(cls, data: VisibleRows) -> Self | None:
        """Return the islands of a table, or None if it is all one."""
        classes, are_all = _sample_classes(data)
        # One row of the sample may stand for several in the table.
        labels = _classes_of_rows(classes, data)
        totals = np.bincount(labels, data.frequencies, len(classes.shares))
        kept = np.round(totals * data.n_cases / data.total) >= _LEAST_CASES
        if kept.sum() < 2:
            return None
        classes = Mixture.of(classes.shares[kept], classes.chances[kept])
        of_classes = _linked(classes, are_all=are_all)
        if not of_classes.any():
            return None
        of_rows = of_classes[_classes_of_rows(classes, data)]
        shares = np.bincount(of_rows, data.frequencies) / data.total
        return cls(classes, of_classes, of_rows, shares)

    def locate(self, rows: np.ndarray) -> Ints:
        """Return the island of each of some other rows."""
        return self.of_classes[_likeliest(self.classes, rows)]

    @property
    def raised_shares(self) -> Floats:
        """Shares at which every island is learnt soon, and holds several chains."""
        least = min(_RAISED_SHARE, _RAISED_TOTAL / len(self.shares))
        raised = np.maximum(self.shares, least)
        return raised / raised.sum()

    def raised(self, weights: Floats) -> Floats:
        """Return the rows' weights, scaled to give the islands those shares."""
        return weights * (self.raised_shares / self.shares)[self.of_rows]

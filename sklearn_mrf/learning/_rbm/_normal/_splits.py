"""Guesses at what hidden units could stand for: a column of 0 and 1 for each unit."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist
from scipy.special import expit

from ...._utils.types import Floats, Ints
from ._sketch import Sample, Sketch

_LLOYD_STEPS = 15
# A new cluster is the best of so many, which start at rows far from their centres.
_SEEDS = 4
# Cuts are looked for along so many principal axes, and from so many random directions.
_AXES = 4
_RANDOM_DIRECTIONS = 12
# No cut leaves less than this share of the rows on one side.
_LEAST_SIDE = 0.01
_TINY = 1e-12


def _lloyd(
    rows: Floats, shares: Floats, centres: Floats
) -> tuple[Floats, Ints, Floats]:
    """Return k-means' centres, and each row's cluster and squared distance from it."""
    for _ in range(_LLOYD_STEPS):
        distances = (centres**2).sum(axis=1) - 2 * rows @ centres.T
        labels = distances.argmin(axis=1)
        members = (labels == np.unique(labels)[:, None]) * shares
        before = centres
        centres = members @ rows / members.sum(axis=1, keepdims=True)
        if np.array_equal(before, centres):
            break
    labels = np.unique(labels, return_inverse=True)[1]
    return centres, labels, ((rows - centres[labels]) ** 2).sum(axis=1)


def clusterings(
    sample: Sample, n_most: int, rng: np.random.Generator
) -> Iterator[Ints]:
    """Yield the rows' labels for two clusters, then three, and so on.

    Each next one measures the columns by their spread within the clusters so far.
    """
    shares = sample.shares
    centres = sample.mean[None, :]
    labels = np.zeros(len(shares), dtype=int)
    for _ in range(n_most - 1):
        squares = (sample.rows - centres[labels]) ** 2
        # A column that the clusters fix must not come to rule the distances.
        scales = np.sqrt(shares @ squares + _LEAST_SIDE)
        pull = squares @ scales**-2 * shares
        if pull.sum() < _TINY:
            return
        rows = sample.rows / scales
        seeds = rng.choice(len(rows), _SEEDS, p=pull / pull.sum())
        runs = [
            _lloyd(rows, shares, np.vstack([centres / scales, rows[s]])) for s in seeds
        ]
        centres, labels, _ = min(runs, key=lambda run: shares @ run[2])
        centres = centres * scales
        yield labels


def one_hot(labels: Ints) -> Floats:
    """Return a unit for each cluster, which suits clusters all far from each other."""
    return np.eye(labels.max() + 1)[labels]


def centroids(labels: Ints, sample: Sample) -> tuple[Floats, Floats]:
    """Return each cluster's share of the rows, and its mean."""
    members = one_hot(labels).T * sample.shares
    sizes = members.sum(axis=1)
    return sizes, members @ sample.rows / sizes[:, None]


def along_tree(labels: Ints, sample: Sample) -> Floats:
    """Return a unit for each edge of the clusters' shortest tree, on beyond that edge.

    This suits clusters in a row.
    """
    _, centres = centroids(labels, sample)
    tree = csgraph.minimum_spanning_tree(cdist(centres, centres) + 1)
    order, parents = csgraph.breadth_first_order(tree, 0, directed=False)
    codes = np.eye(len(centres))
    for cluster in order[1:]:
        codes[cluster] += codes[parents[cluster]]
    return codes[labels, 1:]


def _best_cut(along: Floats, shares: Floats) -> tuple[float, Floats]:
    """Return what two normals of one variance gain over one, and the rows' sides."""
    order = np.argsort(along)
    centred = along - shares @ along
    below = np.cumsum(shares[order]).clip(_TINY, 1 - _TINY)
    sums = np.cumsum((shares * centred)[order])
    explained = sums**2 / (below * (1 - below)) / (shares @ centred**2 + _TINY)
    gains = -np.log(np.maximum(1 - explained, _LEAST_SIDE)) / 2
    gains += below * np.log(below) + (1 - below) * np.log1p(-below)
    gains[np.minimum(below, 1 - below) < _LEAST_SIDE] = -np.inf
    best = gains.argmax()
    return gains[best], (along > along[order[best]]).astype(float)


def cuts(sketch: Sketch, sample: Sample, rng: np.random.Generator) -> list[Floats]:
    """Return the sides of cuts through what the sketch's units leave unexplained.

    The first is across the widest direction, and the others come by what they gain.
    """
    shares = sample.shares
    units = expit(sketch.fields(sample.rows))
    rest = sample.rows - units @ sketch.shifts
    rest = (rest - shares @ rest) / np.sqrt(sketch.noise.variances)
    axes = np.linalg.eigh(rest.T * shares @ rest)[1][:, ::-1][:, :_AXES]
    white = rest @ sketch.noise.root(-0.5)
    found = [_best_cut(along, shares) for along in (rest @ axes).T]
    starts = white @ rng.standard_normal((white.shape[1], _RANDOM_DIRECTIONS))
    for along in starts.T:
        # The line between the two sides' means turns towards any real gap.
        for _ in range(_AXES):
            gain, sides = _best_cut(along, shares)
            along = white @ (shares * sides @ white)
        found.append((gain, sides))
    found[1:] = sorted(found[1:], key=lambda cut: -cut[0])
    return [sides for _, sides in found if sides.any()]


def attracting_pairs(units: Floats, couplings: Floats) -> Ints:
    """Return the pairs of units that are never on together, the most coupled first.

    Two clusters that lie the same way from the centre attract each other's units, so
    the machine has mass where both are on. A third unit, their union, can take over
    their common part.
    """
    overlaps = units.T @ units
    sizes = overlaps.diagonal()
    pairs = np.argwhere(np.triu(overlaps == 0, 1))
    pairs = pairs[np.argsort(-couplings[tuple(pairs.T)], kind="stable")]
    # A unit of the same size that holds both is their union already.
    is_new = [
        not ((overlaps[pair].sum(axis=0) == sizes) & (sizes == sizes[pair].sum())).any()
        for pair in pairs
    ]
    return pairs[np.flatnonzero(is_new)]

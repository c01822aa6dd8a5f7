"""Finding a binary model's modes: groups of states that a Gibbs chain does not leave.

Chains start from wherever a mode may lie. Two are in one mode if their mean states
differ by little more than the two halves of one chain do.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster import hierarchy
from scipy.sparse import csgraph
from scipy.spatial import distance

from ..._utils.edges import node_sums
from ..._utils.random import draw_seed
from ..._utils.types import Bools, Floats, Ints
from ...models import BinaryModel
from ._gibbs import LANES, GibbsChains, temperatures

# A chain settles for this many sweeps, and each half of its record is as long.
_SETTLING_SWEEPS = 20
# Chains that are still apart get this long again, before they count as separated.
_PATIENT_SWEEPS = 100
_COUPLING_SWEEPS = 30
_COOLING_SWEEPS = 100
# No single node can be stuck on its own, so modes differ by more than one node does.
_ONE_NODE = 1.0
# A mode reaches this many times as far, in squared distance, as the chains seen in it.
_REACH = 2.0
# A node whose mean differs by more than this between two modes tells them apart.
_DIFFERENT_MEAN = 0.2
# With a total influence of a on any node, chains mix in about 1 / (1 - a) sweeps.
_MOST_INFLUENCE = 0.95


class Tracks(NamedTuple):
    """Where some chains spent their time."""

    #: Each chain's mean state.
    means: Floats
    #: The squared distance between the mean states of its two halves. That is twice
    #: what chance would put between the means of two whole chains in one mode.
    noise: Floats

    @classmethod
    def of_halves(cls, early: Floats, late: Floats) -> Self:
        """Return the tracks of chains with these means in two equal stretches."""
        return cls((early + late) / 2, ((early - late) ** 2).sum(axis=1))

    def labels(self) -> Ints:
        """Return a number for each chain, equal for those that share a mode."""
        scale = self.noise[:, None] + self.noise + _ONE_NODE
        apart = distance.pdist(self.means, "sqeuclidean")
        apart /= distance.squareform(scale, checks=False)
        return (
            hierarchy.fcluster(hierarchy.linkage(apart, "average"), 1, "distance") - 1
        )


def follow(
    model: BinaryModel, starts: np.ndarray, rng: np.random.Generator, n_jobs: int | None
) -> Tracks:
    """Return the tracks of one chain from each start, once it has settled."""
    chains = GibbsChains.at(model, starts, draw_seed(rng), n_jobs)
    return _record(chains, len(starts), _SETTLING_SWEEPS)


def _record(chains: GibbsChains, n_chains: int, n_sweeps: int) -> Tracks:
    chains.run(n_sweeps)
    early = chains.node_means(n_sweeps)[:n_chains]
    late = chains.node_means(n_sweeps)[:n_chains]
    return Tracks.of_halves(early, late)


@dataclass(frozen=True, eq=False)
class Modes:
    """Separated modes, from the heaviest."""

    centres: Floats
    #: The squared distance from its centre within which a chain is in a mode.
    reaches: Floats
    #: Their shares of the weight of the chains that showed them.
    shares: Floats

    def __len__(self) -> int:
        return len(self.centres)

    @classmethod
    def of(cls, tracks: Tracks, weights: Floats | None = None) -> Self:
        """Return the modes of some chains, which count equally by default."""
        labels = tracks.labels()
        totals = np.bincount(labels, weights)
        order = np.argsort(-totals, kind="stable")
        centres = []
        reaches = []
        for label in order:
            means = tracks.means[labels == label]
            centres.append(means.mean(axis=0))
            spread = ((means - centres[-1]) ** 2).sum(axis=1).max()
            reaches.append(_REACH * spread + tracks.noise[labels == label].mean())
        return cls(np.array(centres), np.array(reaches), totals[order] / totals.sum())

    def first(self, n: int) -> Self:
        """Return the n heaviest, whose shares then sum to less than 1."""
        return type(self)(self.centres[:n], self.reaches[:n], self.shares[:n])

    def beside(self, other: Self) -> Self:
        """Return the modes of both."""
        return type(self)(
            np.vstack([self.centres, other.centres]),
            np.concatenate([self.reaches, other.reaches]),
            np.concatenate([self.shares, other.shares]),
        )

    def nearest(self, tracks: Tracks) -> Ints:
        """Return the number of the mode whose centre is nearest to each chain."""
        return distance.cdist(tracks.means, self.centres, "sqeuclidean").argmin(axis=1)

    def hold(self, tracks: Tracks) -> Bools:
        """Return which chains are in one of these modes."""
        apart = distance.cdist(tracks.means, self.centres, "sqeuclidean")
        return (apart <= self.reaches + tracks.noise[:, None] + _ONE_NODE).any(axis=1)


def is_weakly_coupled(model: BinaryModel) -> bool:
    """Return whether Dobrushin's condition proves that chains mix quickly."""
    influence = np.tanh(np.abs(model.edge_weights) / 4)
    return bool(
        node_sums(model.edges, influence, model.n_nodes).max(initial=0)
        < _MOST_INFLUENCE
    )


def far_apart_starts(
    model: BinaryModel, n_starts: int, rng: np.random.Generator, n_jobs: int | None
) -> np.ndarray:
    """Return so many states, or at least eight, and then any modes known to the model.

    Cooling finds the wide modes. A narrow, deep one satisfies the couplings, though the
    fields lead away from it: so it lies near a ground state of the couplings alone, or
    near its opposite. That holds however the nodes are coded.
    """
    p = model.n_nodes
    quarter = max(n_starts // 4, 2)

    def cooled(model: BinaryModel, n_sweeps: int) -> np.ndarray:
        chains = GibbsChains(model, quarter, draw_seed(rng), n_jobs)
        chains.cool(temperatures(model, n_sweeps))
        return chains.states[:quarter]

    no_field = -node_sums(model.edges, model.edge_weights, p) / 2
    aligned = cooled(model._with(model.edge_weights, no_field), _COUPLING_SWEEPS)
    # Random states, from all off to all on.
    shares = np.linspace(0, 1, quarter, dtype=np.float32)[:, None]
    scattered = rng.random((quarter, p), dtype=np.float32) < shares
    starts = [cooled(model, _COOLING_SWEEPS), aligned, 1 - aligned, scattered]
    return np.vstack([*starts, model._modes], dtype=np.uint8)


def crossings(model: BinaryModel, modes: Modes, most: int) -> np.ndarray:
    """Return the heaviest mode with one connected part at a time taken from another.

    Where distant parts of a graph each have their own modes, the combinations are too
    many to meet by chance.
    """
    best = modes.centres[0]
    found: dict[bytes, np.ndarray] = {}
    for other in modes.centres[1:]:
        differing = np.flatnonzero(np.abs(other - best) > _DIFFERENT_MEAN)
        links = model.weights[differing][:, differing]
        n_parts, part = csgraph.connected_components(links, directed=False)
        # With one part, the cross is the other mode itself.
        for number in range(n_parts if 1 < n_parts <= LANES else 0):
            nodes = differing[part == number]
            if len(nodes) > 1:
                state = (best > 0.5).astype(np.uint8)
                state[nodes] = other[nodes] > 0.5
                found[state.tobytes()] = state
    return np.reshape(list(found.values())[:most], (-1, model.n_nodes)).astype(np.uint8)


def has_one_mode(
    model: BinaryModel, rng: np.random.Generator, n_jobs: int | None
) -> bool:
    """Return whether chains from far-apart starts soon meet."""
    if is_weakly_coupled(model):
        return True
    starts = far_apart_starts(model, 2 * LANES, rng, n_jobs)
    chains = GibbsChains.at(model, starts, draw_seed(rng), n_jobs)
    records = (
        _record(chains, len(starts), n) for n in (_SETTLING_SWEEPS, _PATIENT_SWEEPS)
    )
    return any(not tracks.labels().any() for tracks in records)

"""Centrality against igraph, and resampling against NetworkComparisonTest."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from sklearn_mrf import BinaryModel, GaussianMRF, network

from . import data
from .peers import timed
from .report import Row

OPTIONS = {"random_state": 0, "verbose": 0}
#: How closely the statistics of the same estimator should agree.
SAME_STATISTIC = 0.01
#: Two p-values may differ by so many standard errors of their permutations.
SAME_P_VALUE = 3
#: For 1000 resamples with gaps, which no peer's bootstrap fits by EM.
MOST_SECONDS = 10
#: The resamples of an edge this strong should centre on it, to within the tolerance.
STRONG = 0.2
CENTRED = 0.02


def comparisons(bfi, groups, reference) -> Iterator[Row]:
    """The peer selects by EBIC, so the default is checked against plain fits."""
    X = bfi.dropna()
    is_man = groups["gender"][X.index] == 1
    n = reference["n_permutations"]

    def compare(estimator):
        return timed(
            lambda: network.compare(estimator, X[is_man], X[~is_man], n, **OPTIONS)
        )

    peer = "NCT, recorded", reference["cpu_seconds"]
    seconds, result = compare(GaussianMRF())
    first, second = (
        GaussianMRF().fit(X[side]).partial_correlation_ for side in (is_man, ~is_man)
    )
    expected = (
        abs(np.abs(first).sum() - np.abs(second).sum()) / 2,
        abs(first - second).max(),
    )
    found = result.strength.statistic, result.structure.statistic
    agrees = not result.n_failed and np.allclose(found, expected, atol=SAME_STATISTIC)
    yield Row(f"{n} permutations, bfi", seconds, *peer, 10, agrees)

    seconds, result = compare(GaussianMRF(alpha="ebic"))
    agrees = not result.n_failed
    for name in "strength", "structure":
        ours = getattr(result, name)
        p = reference[name]["p_value"]
        agrees &= abs(ours.statistic - reference[name]["statistic"]) <= SAME_STATISTIC
        agrees &= abs(ours.p_value - p) <= SAME_P_VALUE * np.sqrt(2 * p * (1 - p) / n)
    yield Row(f"{n} permutations, bfi, EBIC", seconds, *peer, 4, agrees)


def with_gaps(bfi) -> Row:
    seconds, result = timed(lambda: network.bootstrap(GaussianMRF(), bfi, **OPTIONS))
    weights = result.edges["weight"].to_numpy()
    drift = np.abs(result.samples.mean(axis=0) - weights)[np.abs(weights) > STRONG]
    agrees = not result.n_failed and drift.max() <= CENTRED
    return Row(
        "1000 resamples, bfi with gaps", seconds, "a limit", MOST_SECONDS, 1, agrees
    )


def igraph_centrality(n_nodes, edges, weights):
    """Return the four measures, a column each, as ``network.centrality`` has them."""
    import igraph

    graph = igraph.Graph(n_nodes, edges.tolist())
    sizes = np.abs(weights)
    lengths = (1 / sizes).tolist()

    def measure():
        return np.column_stack(
            [
                graph.strength(weights=sizes.tolist()),
                graph.strength(weights=weights.tolist()),
                graph.closeness(weights=lengths, normalized=False),
                2 * np.array(graph.betweenness(weights=lengths)),
            ]
        )

    return timed(measure)


def centrality(n_nodes=1000, n_edges=22_000) -> Row:
    rng = np.random.default_rng(0)
    pairs = np.column_stack(np.triu_indices(n_nodes, 1))
    edges = rng.choice(pairs, n_edges, replace=False)
    weights = rng.choice([-1, 1], n_edges) * rng.uniform(0.05, 0.5, n_edges)
    model = BinaryModel.from_edges(edges, weights, np.zeros(n_nodes))
    seconds, ours = timed(lambda: network.centrality(model))
    peer, expected = None, ours
    if find_spec("igraph"):
        peer, expected = igraph_centrality(n_nodes, edges, weights)
    agrees = np.allclose(ours, expected, rtol=1e-9, atol=1e-12)
    return Row(f"Centrality, {n_nodes} nodes", seconds, "igraph", peer, 2, agrees)


def rows() -> Iterator[Row]:
    yield centrality()
    if (bfi := data.read("continuous/bfi")) is None:
        return
    if (groups := data.read("groups/bfi_groups")) is not None:
        yield from comparisons(bfi, groups, data.answers("groups/bfi_groups")["nct"])
    yield with_gaps(bfi)

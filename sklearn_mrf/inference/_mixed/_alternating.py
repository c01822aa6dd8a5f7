"""Gibbs chains that keep a model's continuous nodes, where integrating them is dear.

A sweep draws all the continuous nodes given the levels, and then the discrete nodes,
one set of unlinked ones at a time. The graph stays as sparse as it was.
"""

from collections.abc import Iterator

import networkx as nx
import numpy as np
from scipy import sparse

from ..._utils.linear import factorise
from ..._utils.types import Floats, Ints
from ...models import MixedModel
from ._cells import cell_ends, cell_sources
from ._gibbs import LevelChains

# Stands for the log potential of a forbidden pair, since -inf times 0 is not a number.
_FORBIDDEN = -1e200


def _unlinked_sets(model: MixedModel) -> Iterator[Ints]:
    """Yield the discrete nodes in sets of one width, with no edge inside a set."""
    nodes = np.flatnonzero(model.n_levels)
    graph = nx.empty_graph(nodes.tolist())
    graph.add_edges_from(model.edges[model.n_levels[model.edges].all(axis=1)].tolist())
    colour_of = nx.greedy_color(graph)
    colours = np.array([colour_of[node] for node in nodes.tolist()])
    keys = model.n_levels[nodes] * len(nodes) + colours
    for key in np.unique(keys):
        yield nodes[keys == key]


def alternating_trace(
    model: MixedModel, n_chains: int, n_burn_in: int, n_kept: int, seed: int
) -> Floats:
    """Return the states after a burn-in, of shape (n_kept, n_chains, n_nodes)."""
    rng = np.random.default_rng(seed)
    size = len(model.own)
    terms = model.tables[cell_sources(model)].clip(_FORBIDDEN)
    half = sparse.csr_array((terms, cell_ends(model)), shape=(size, size))
    links = half + half.T
    own = model.own[:, None]
    discrete = model.n_levels > 0
    firsts = model.own_starts[:-1]
    measured = firsts[~discrete]
    is_level = np.repeat(discrete, model.widths)
    from_levels = links[measured] @ sparse.diags_array(is_level.astype(np.float64))
    factor = factorise(model._precision, direct=True)
    sets = []
    for nodes in _unlinked_sets(model):
        cells = firsts[nodes] + np.arange(model.n_levels[nodes[0]])[:, None]
        sets.append((nodes, cells, links[cells.ravel()]))

    # The levels start in allowed states, with the continuous nodes near their means.
    even = 1 / np.repeat(model.widths, model.widths)
    centre = np.full(model.n_nodes, np.nan)
    centre[~discrete] = factor.solve(model.own[measured] + from_levels @ even)
    starts = LevelChains.allowed(model.condition(centre), n_chains, seed).states
    states = np.empty((model.n_nodes, n_chains))
    features = np.zeros((size, n_chains))
    marked = firsts[discrete, None] + starts[:n_chains].T
    np.put_along_axis(features, marked, 1.0, axis=0)

    kept = np.empty((n_kept, n_chains, model.n_nodes))
    for sweep in range(-n_burn_in, n_kept):
        means = factor.solve(own[measured] + from_levels @ features)
        noise = factor.colour(rng.standard_normal(means.shape))
        states[~discrete] = features[measured] = means + noise
        for nodes, cells, their_links in sets:
            logs = own[cells] + (their_links @ features).reshape(*cells.shape, -1)
            totals = np.exp(logs - logs.max(axis=0)).cumsum(axis=0)
            points = rng.random(totals.shape[1:]) * totals[-1]
            states[nodes] = levels = (totals[:-1] <= points).sum(axis=0)
            features[cells] = levels == np.arange(len(cells))[:, None, None]
        if sweep >= 0:
            kept[sweep] = states.T
    return kept

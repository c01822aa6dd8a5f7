"""Discrete models with separated modes, each with an exact log Z and marginals."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from sklearn_mrf import MixedModel, graphs, inference


class Case(NamedTuple):
    model: MixedModel
    log_z: float
    chances: np.ndarray


def solved(unary, pairwise):
    """Return a case that the junction tree can answer."""
    model = MixedModel.from_tables(unary, pairwise)
    log_z = inference.log_partition(model, method="exact").value
    nodes = inference.marginals(model, method="exact").nodes
    return Case(model, log_z, np.concatenate(nodes))


def on_grid(side, table):
    return {
        (i, j): table for i, j in graphs.edge_list(graphs.grid(side, side)).tolist()
    }


def complete_potts(rng, n, coupling, fields):
    """Every pair is joined, so Z is a sum over the numbers of nodes at each level.

    Each node has its levels in an order of its own.
    """
    counts = np.arange(n + 1)
    pairs = coupling * counts * (counts - 1) / 2 - gammaln(counts + 1)
    terms = pairs + np.outer(fields, counts)
    rest = counts[:, None] - counts

    def log_sum(terms):
        total = terms[0]
        for level in terms[1:]:
            splits = np.where(rest >= 0, total + level[rest], -np.inf)
            total = np.logaddexp.reduce(splits, axis=1)
        return total[n] + gammaln(n + 1)

    with np.errstate(divide="ignore"):
        shares = np.log(counts / n)
    marked = np.eye(len(fields), dtype=bool)[:, :, None]
    log_z = log_sum(terms)
    chances = np.exp(
        [log_sum(np.where(m, terms + shares, terms)) - log_z for m in marked]
    )
    orders = [rng.permutation(len(fields)) for _ in range(n)]
    tables = {
        (i, j): coupling * (orders[i][:, None] == orders[j])
        for i, j in combinations(range(n), 2)
    }
    model = MixedModel.from_tables([fields[order] for order in orders], tables)
    return Case(model, log_z, chances[np.concatenate(orders)])


def first_order(rng, n=60, n_levels=10):
    """At the transition, where order and disorder both have mass."""
    critical = 2 * (n_levels - 1) / (n_levels - 2) * np.log(n_levels - 1) / n
    return complete_potts(rng, n, 0.98 * critical, rng.normal(0, 0.01, n_levels))


def narrow_deep_modes(rng, n=30, n_levels=21):
    """One mode a level, all of which cooling passes by."""
    return complete_potts(rng, n, 0.3, rng.normal(0, 0.05, n_levels))


def cold_potts_grid(rng, side=7, n_levels=4):
    fields = rng.normal(0, 0.1, (side**2, n_levels))
    return solved(list(fields), on_grid(side, 2.2 * np.eye(n_levels)))


def random_grid(rng, side=7, n_levels=4):
    shape = n_levels, n_levels
    tables = {edge: rng.normal(0, 2, shape) for edge in on_grid(side, None)}
    return solved(list(rng.normal(size=(side**2, n_levels))), tables)


def latent_classes(rng, n_items=40, n_classes=8):
    """Answers that a class all but decides, so no chain changes its class."""
    shares = np.log(rng.dirichlet(np.full(n_classes, 2)))
    answers = 0.02 + rng.dirichlet(np.full(4, 0.3), (n_items, n_classes))
    tables = {(0, 1 + k): np.log(table) for k, table in enumerate(answers)}
    return solved([shares, *np.zeros((n_items, 4))], tables)


def stored_patterns(rng, n=10, n_levels=4):
    """What a fit makes of clustered answers: a complete graph with a mode a cluster."""
    patterns = np.eye(n_levels)[rng.integers(n_levels, size=(n, 5))] - 1 / n_levels
    tables = {
        (i, j): 2 * patterns[i].T @ patterns[j] for i, j in combinations(range(n), 2)
    }
    return solved(list(rng.normal(0, 0.3, (n, n_levels))), tables)


def colourings(rng, side=7):
    different = np.where(np.eye(3), -np.inf, 0)
    return solved(list(rng.normal(0, 0.7, (side**2, 3))), on_grid(side, different))


def tied_chain(rng, n=40):
    """All nodes must agree, though the two halves want different levels."""
    fields = rng.normal(0, 0.1, (n, 3))
    fields[: n // 2, 0] += 1
    fields[n // 2 :, 1] += 1
    same = np.where(np.eye(3), 0, -np.inf)
    return solved(list(fields), {(k, k + 1): same for k in range(n - 1)})


def tied_pairs(rng, n_pairs=30):
    """No single update is ever possible, and the parts are too many to list."""
    same = np.where(np.eye(3), 0, -np.inf)
    tables = {(k, k + 1): same for k in range(0, 2 * n_pairs, 2)}
    tables |= {(k, k + 1): 0.5 * np.eye(3) for k in range(1, 2 * n_pairs - 1, 2)}
    return solved(list(rng.normal(0, 0.7, (2 * n_pairs, 3))), tables)


def narrow_part(rng, n=25):
    """One state, which the constraints cut off, weighs as much as all the others."""
    table = np.zeros((4, 4))
    table[0, 1:] = table[1:, 0] = -np.inf
    fields = np.zeros((n, 4))
    fields[:, 0] = np.log(3) + rng.normal(0, 0.1, n)
    return solved(list(fields), {(k, k + 1): table for k in range(n - 1)})


FAMILIES = (
    cold_potts_grid,
    random_grid,
    latent_classes,
    stored_patterns,
    first_order,
    narrow_deep_modes,
    colourings,
    tied_chain,
    tied_pairs,
    narrow_part,
)

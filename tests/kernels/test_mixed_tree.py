"""The mixed junction tree beside its naive twin: one array over all states."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from sklearn_mrf._kernels.mixed_rows import MixedRows
from sklearn_mrf._kernels.mixed_tree import MixedTree

from ..inference.mixed_oracle import random_model


def joint_table(model):
    def spread(table, *nodes):
        others = set(range(model.n_nodes)) - set(nodes)
        return np.expand_dims(table, tuple(others))

    own = np.split(model.own, model.own_starts[1:-1])
    terms = [spread(table, node) for node, table in enumerate(own)]
    terms += [spread(model._table(k), *pair) for k, pair in enumerate(model.edges)]
    return sum(terms)


# Cliques this large are formed in several blocks, and the larger scale needs logs.
@pytest.mark.parametrize("scale", [1, 300])
@pytest.mark.parametrize("density", [0.6, 1])
def test_the_tree_equals_the_joint_table(scale, density):
    levels = [3, 5, 2, 7, 4, 3, 6, 2, 3]
    model = random_model(np.random.default_rng(0), levels, density, 0.05, scale)
    scores = joint_table(model)
    chances = np.exp(scores - logsumexp(scores))
    margins = {
        nodes: chances.sum(axis=tuple(set(range(9)) - set(nodes))).ravel()
        for nodes in [*combinations(range(9), 1), *map(tuple, model.edges)]
    }
    expected = np.concatenate(list(margins.values()))

    tree = MixedTree(*model._arcs, model.n_levels, 1e9)
    potentials = model.own, model.own_starts, model.tables, model.table_starts
    nodes = np.zeros(len(model.own))
    pairs = np.zeros(len(model.tables))
    log_z = tree.run(
        *potentials, nodes=nodes, pairs=pairs, pair_starts=model.table_starts
    )
    assert_allclose(log_z, logsumexp(scores))
    assert_allclose(np.concatenate([nodes, pairs]), expected, atol=1e-11)
    mode = np.empty((1, 9), dtype=np.int32)
    assert_allclose(tree.run(*potentials, maximise=True, states=mode), scores.max())
    assert_allclose(scores[tuple(mode[0])], scores.max())

    arrays = *potentials[:2], model.precisions, *potentials[2:]
    rows = MixedRows(*model._arcs, model.n_levels, *arrays, 1e9, 1, 0)
    row = np.full((1, 9), np.nan)
    row[0, 1] = mode[0, 1]
    assert_allclose(rows.log_masses(row), logsumexp(scores[:, mode[0, 1]]))

"""The kernels for nodes with any numbers of levels, against naive twins."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from sklearn_mrf import inference
from sklearn_mrf.inference._mixed._gibbs import LevelChains
from sklearn_mrf.inference._mixed._schedules import Schedule

from ..inference.mixed_oracle import random_model

# Small tables are stored as entries, and large ones as one or several strips of rows.
LEVELS = [2, 3, 19, 8, 2, 5]


def test_a_cold_sweep_gives_each_node_its_best_level_in_turn():
    rng = np.random.default_rng(0)
    model = random_model(rng, LEVELS, density=1, zeros=0.1)
    chains = LevelChains.allowed(model, 32, seed=0)
    states = chains.states
    for state in states:
        for node, n_levels in enumerate(LEVELS):
            options = np.tile(state, (n_levels, 1))
            options[:, node] = range(n_levels)
            state[node] = model.log_potential(options).argmax()
    chains.cool(Schedule.hard(np.array([1e7])))
    assert_array_equal(chains.states, states)


def test_propagation_reaches_the_fixed_point_of_plain_messages():
    model = random_model(np.random.default_rng(1), LEVELS, density=1, zeros=0.1)
    own = np.split(np.exp(model.own), model.own_starts[1:-1])
    tables = {}
    for edge, (i, j) in enumerate(model.edges.tolist()):
        tables[i, j] = np.exp(model._table(edge))
        tables[j, i] = tables[i, j].T
    messages = {(i, j): np.ones(LEVELS[j]) for i, j in tables}

    def belief(i, without=None):
        heard = [m for (k, to), m in messages.items() if to == i and k != without]
        return own[i] * np.prod(heard, axis=0)

    for _ in range(60):
        for (i, j), table in tables.items():
            messages[i, j] = softmax(np.log(belief(i, j) @ table))
    found = inference.marginals(model, method="bp").nodes
    for node, chances in enumerate(found):
        assert_allclose(chances, belief(node) / belief(node).sum(), atol=1e-7)

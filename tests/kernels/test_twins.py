"""Each kernel beside a naive twin. Brute force is the junction tree's, in inference."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from sklearn_mrf import BinaryModel, datasets, graphs, inference
from sklearn_mrf._kernels import contrastive, counts, inverse, logistic, rbm
from sklearn_mrf._kernels.graphical_lasso import Dual, blend, shared_edges
from sklearn_mrf._kernels.inverse import invert_dense
from sklearn_mrf._utils.edges import padded_to_four, with_loops
from sklearn_mrf.inference._binary._gibbs import GibbsChains
from sklearn_mrf.inference._binary._junction_tree import tree_of
from sklearn_mrf.inference._binary._propagation import edge_appearances, propagate
from sklearn_mrf.inference._binary._wolff import WolffChains
from sklearn_mrf.learning._binary._data import BinaryData
from sklearn_mrf.learning._binary._nodewise import _Regressions
from sklearn_mrf.learning._binary._persistent import Chains, Network
from sklearn_mrf.learning._settings import PathSettings

from ..helpers import brute_force, brute_marginals, random_model, reference_model


@pytest.mark.parametrize("shape", [(1, 1), (63, 5), (64, 3), (130, 600)])
@pytest.mark.parametrize("weighted", [False, True])
def test_counts(shape, weighted):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=shape, dtype=np.int8)
    weights = rng.random(len(X)) if weighted else None
    w, bits = np.ones(len(X)) if weights is None else weights, counts.pack_columns(X)
    pairs = rng.integers(shape[1], size=(50, 2))
    assert_allclose(
        counts.pair_counts(bits, pairs, weights), w @ X[:, pairs].prod(axis=2)
    )


@pytest.mark.parametrize("share", [0.4, 1])
def test_products_of_pairs(share):
    rng = np.random.default_rng(0)
    X = (rng.random((300, 12)) < 0.7).astype(np.int8)
    pairs = rng.permutation(np.argwhere(np.triu(rng.random((12, 12)) < share)))
    totals = np.zeros((len(pairs), len(pairs)))
    for part in X[:100], X[100:]:
        counts.add_pair_products(counts.pack_columns(part), pairs, totals)
    statistics = X[:, pairs].prod(axis=2)
    assert (totals == statistics.T @ statistics).all()


@pytest.mark.parametrize("width", [1, 7, 1100])
def test_softplus_sums(width):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(6, width)) * np.logspace(-3, 3, 6)[:, None]
    work = z.copy()
    assert_allclose(
        logistic.softplus_sums(work),
        np.logaddexp(0, z).sum(axis=1),
        rtol=1e-13,
        atol=1e-15,
    )
    assert_allclose(work, expit(z), rtol=1e-14, atol=1e-300)


def site_matrices(model):
    """Return the transition matrix of one Gibbs update at each site."""
    states = brute_force(model)[0]
    on, index = expit(states @ model.weights + model.biases), np.arange(len(states))
    matrices = np.zeros((model.n_nodes, len(states), len(states)))
    for i, matrix in enumerate(matrices):
        matrix[index, index | 1 << i], matrix[index, index & ~(1 << i)] = (
            on[:, i],
            1 - on[:, i],
        )
    return matrices


def test_one_gibbs_sweep_follows_its_transition_matrix():
    model = random_model(1, p=6, density=1, scale=2)
    sweep = np.linalg.multi_dot(site_matrices(model))
    assert_allclose(brute_force(model)[1] @ sweep, brute_force(model)[1])
    chains = GibbsChains(model, 160_000, 0)
    chains.restart_at(np.tile([1, 0, 1, 1, 0, 0], (160_000, 1)))
    chains.run(1)
    seen = np.bincount(chains.states @ (1 << np.arange(6)), minlength=64)
    assert stats.chisquare(seen, 160_000 * sweep[0b001101]).pvalue > 1e-3


def test_gibbs_noise_reaches_the_tails():
    biases = np.repeat([-9.0, 9.0], 500)
    means, _ = GibbsChains(BinaryModel.from_edges([], [], biases), 16, 0).count(2000)
    expected = 16 * 2000 * 500 * expit(-9)
    for rare in (means[:, :500], 1 - means[:, 500:]):
        assert abs(rare.sum() * 2000 - expected) < 4 * np.sqrt(expected)


def test_one_contrastive_step_follows_its_transition_matrix():
    model, k, n_steps = reference_model(), 2, 2000
    states, pairs = brute_force(model)[0], with_loops(model.edges, 4)
    T = states[:, pairs].prod(axis=2)
    moved = np.linalg.matrix_power(site_matrices(model).mean(axis=0), 4 * k)
    theta = np.concatenate([model.edge_weights, model.biases])
    start, step = theta.copy(), 1e-9
    contrastive.ascend(
        states.astype(np.int8),
        np.tile([3, 8], (n_steps, contrastive.BATCH_SIZE // 2)),
        np.full(n_steps, step),
        **padded_to_four(model._arcs)._asdict(),
        pairs=pairs,
        centre=np.zeros(4),
        scale=np.ones(8),
        theta=theta,
        velocity=np.zeros(8),
        theta_sum=np.zeros(8),
        momentum=0,
        ridge=0,
        positive=False,
        k=k,
        seed=0,
        n_threads=2,
    )
    expected = (T - moved @ T)[[3, 8]].mean(axis=0)
    assert_allclose((theta - start) / (step * n_steps), expected, atol=0.004)


def test_held_chains_draw_from_their_conditionals():
    model = reference_model()
    evidence = np.array([[1, np.nan, np.nan, 0], [np.nan, 0, np.nan, np.nan]])
    rows = np.tile(evidence, (64, 1))
    network = Network(model.edges, 4, n_jobs=2)
    network.set(model.edge_weights, model.biases)
    chains = Chains(rows == 1, 0, held=~np.isnan(rows))
    bits = chains.run(network, 500).view(np.uint8)
    draws = np.unpackbits(bits, axis=1, bitorder="little").T
    assert (draws[-len(rows) :] == chains.rows).all()
    for k, seen in enumerate(evidence):
        expected = brute_marginals(model, seen)[0]
        assert_allclose(draws[k::2].mean(axis=0), expected, atol=0.012)


def test_wolff_cluster_sizes_follow_percolation():
    """On a long chain in equilibrium, a cluster's mean size is exp(2J)."""
    chains = WolffChains(
        BinaryModel.from_spins(0.8 * graphs.grid(1, 3000), np.zeros(3000)), 8, 0
    )
    chains.run(10)
    assert chains._flip(20_000, 0) == pytest.approx(np.exp(1.6), rel=0.03)


@pytest.mark.parametrize("reweighted", [False, True])
@pytest.mark.parametrize("scale", [1, 400])
def test_propagation(reweighted, scale):
    model = random_model(3, p=40, scale=scale)
    rho = edge_appearances(model) if reweighted else np.ones(len(model.edges))
    (i, j), messages = model.edges.T, np.zeros((2, len(model.edges)))

    def fields():
        return (
            model.biases
            + np.bincount(j, rho * messages[0], 40)
            + np.bincount(i, rho * messages[1], 40)
        )

    for _ in range(3):
        cavity = fields()[[i, j]] - messages[::-1]
        messages = np.logaddexp(0, cavity + model.edge_weights / rho) - np.logaddexp(
            0, cavity
        )
    beliefs = propagate(
        model, rho=rho if reweighted else None, damping=0, max_iter=3, tol=0
    )
    assert_allclose(beliefs.messages, messages, atol=1e-11 * scale)
    assert_allclose(beliefs.fields, fields(), atol=1e-10 * scale)


def test_mean_field():
    model, means = random_model(2), np.full(7, 0.501)
    W = model.weights.toarray()
    for i in [*range(7)] * 2:
        means[i] = expit(model.biases[i] + W[i] @ means)
    assert_allclose(
        inference.marginals(model, method="mean-field", max_iter=2, tol=0).nodes, means
    )


@pytest.mark.parametrize("seed", range(4))
def test_graph_cut_matches_a_maximum_flow(seed):
    base = datasets.make_random_edges_model(14, 14, 0.025, 3, random_state=seed)
    excess = base.biases * (seed + 1)
    model = BinaryModel(base.weights, excess - base.weights.sum(axis=1) / 2)
    graph = nx.DiGraph()
    for (i, j), w in zip(model.edges.tolist(), model.edge_weights, strict=True):
        graph.add_edges_from([(i, j), (j, i)], capacity=w / 2)
    for i, c in enumerate(excess):
        graph.add_edge(*(("source", i) if c > 0 else (i, "sink")), capacity=abs(c))
    best = excess.clip(0).sum() - nx.maximum_flow_value(graph, "source", "sink")
    assert_allclose(
        model.log_potential(inference.map_state(model, method="graph-cut")), best
    )


@pytest.mark.parametrize("seed", range(4))
def test_elimination_is_as_narrow_as_networkx(seed):
    graph = nx.gnm_random_graph(70, 170, seed)
    width, _ = nx.approximation.treewidth_min_fill_in(graph)
    assert tree_of(datasets.make_binary_model(graph)).width <= width + 1


def test_elimination_finds_known_widths():
    shuffled = np.random.default_rng(0).permutation(400)
    assert (
        tree_of(
            datasets.make_binary_model(graphs.grid(20, 20)[shuffled][:, shuffled])
        ).width
        <= 21
    )
    assert tree_of(datasets.make_grid_model(20, 20)).width == 20
    assert tree_of(datasets.make_binary_model(nx.star_graph(5000))).width == 1
    assert tree_of(datasets.make_binary_model(graphs.complete(100))).width == 99


@pytest.mark.parametrize(
    ("p", "density"), [(1, 1), (6, 1), (150, 0.0), (150, 0.02), (150, 0.3)]
)
def test_inverse(p, density):
    W = random_model(0, p, density).weights.toarray()
    K = W + (0.1 - np.linalg.eigvalsh(W)[0]) * np.eye(p)
    C, log_det = inverse.invert(K)
    assert_allclose(C, np.linalg.inv(K), atol=1e-11)
    assert_allclose(log_det, np.linalg.slogdet(K)[1])
    assert inverse.invert(K - 0.2 * np.eye(p)) is None


def test_the_small_parts_of_a_path():
    near, far = np.random.default_rng(0).normal(size=(2, 7, 7))
    C, log_det = invert_dense(near @ near.T)
    assert_allclose(C, np.linalg.inv(near @ near.T))
    assert log_det == pytest.approx(np.linalg.slogdet(near @ near.T)[1])
    assert invert_dense(near + near.T) is None
    line = near - 0.7 * (far - near)
    assert_allclose(blend(near, far, -0.7, False), line)
    assert_allclose(blend(near, far, -0.7, True), line * (line * near > 0))
    assert shared_edges(near, far) == np.tril(near * far > 0, -1).sum()


@pytest.mark.parametrize(("p", "overshoot"), [(40, 0), (12, 0.3)])
def test_one_graphical_lasso_sweep(p, overshoot):
    X = np.random.default_rng(0).normal(size=(30, p))
    S, alpha = np.corrcoef(X.T), 0.1
    W = 0.9 * S + 0.1 * np.eye(p)
    expected = W.copy()
    for j in range(p):
        rest, beta = np.arange(p) != j, np.zeros(p - 1)
        block = expected[np.ix_(rest, rest)]
        before = np.inf
        while np.abs(beta - before).max() > 1e-10:
            before = beta.copy()
            for k, target in enumerate(S[j, rest]):
                pull = target - block[k] @ beta + beta[k]
                beta[k] = pull - min(max(pull, -alpha), alpha)
        column = block @ beta + overshoot * (block @ beta - expected[j, rest])
        column = column.clip(S[j, rest] - alpha, S[j, rest] + alpha)
        expected[j, rest] = expected[rest, j] = column
    Dual(S, np.array([[alpha]]), np.ones(p), W, None).sweep(1e-13, overshoot)
    assert_allclose(W, expected, atol=1e-7)


def test_nodewise_regression_matches_scikit_learn():
    X = inference.sample(random_model(0, p=9, scale=2), 700, random_state=0)
    data, edges = BinaryData(X.astype(np.int8)), np.column_stack(np.triu_indices(9, 1))
    solver, _ = _Regressions(data, edges, PathSettings(tol=1e-10), False).start(0)
    _, size = solver.solve(0.01)
    peer = LogisticRegression(
        C=1 / 7, l1_ratio=1, solver="saga", tol=1e-12, max_iter=10**4, random_state=0
    )
    if peer.get_params().get("penalty") == "l2":
        peer.set_params(penalty="elasticnet")
    peer.fit(X[:, 1:], X[:, 0])
    assert_allclose(solver.coefficients[:8], peer.coef_[0], atol=1e-6)
    assert 0 < size == np.count_nonzero(peer.coef_) < 8


def test_rbm_draws():
    fields = np.linspace(-6, 6, 19, dtype=np.float32)
    states = np.tile(fields, (10_000, 1))
    rbm.draw(states, 0)
    assert set(np.unique(states)) == {0, 1}
    assert_allclose(states.mean(axis=0), expit(fields), atol=0.02)


@pytest.mark.parametrize("width", [1, 16, 37, 2500])
def test_rbm_softplus_sums(width):
    fields = np.random.default_rng(0).normal(size=(4, width)) * [[0], [1], [9], [200]]
    sums = rbm.softplus_sums(fields.astype(np.float32))
    assert_allclose(sums, np.logaddexp(0, fields).sum(axis=1), rtol=2e-6, atol=1e-6)


@pytest.mark.parametrize("share", [0.5, 1])
def test_rbm_flips(share):
    rng = np.random.default_rng(0)
    W, a, c = rng.normal(size=(6, 20)), rng.normal(size=6), rng.normal(size=20)
    rows, thresholds = 1.0 * (rng.random((9, 6)) < 0.5), rng.logistic(size=(9, 3))
    blocks = [[0, 3], [5], [3, 1, 2]]
    flipped, fields = np.float32(rows), np.float32(rows @ W + c)
    columns, ends = np.concatenate(blocks), np.array([2, 3, 6])
    free = rng.random((9, 6)) < share
    marks = None if share == 1 else free.view(np.uint8)
    gains = rbm.flip_blocks(
        flipped, fields, np.float32(W), np.float32(a), columns, ends, thresholds, marks
    )

    def potential(x):
        return x @ a + np.logaddexp(0, x @ W + c).sum(axis=1)

    for b, block in enumerate(blocks):
        other = np.abs(rows - free * np.isin(np.arange(6), block))
        gain = potential(other) - potential(rows)
        assert_allclose(gains[:, b], gain, atol=1e-4)
        rows = np.where((gain > thresholds[:, b])[:, None], other, rows)
    assert_allclose(flipped, rows)
    assert_allclose(fields, rows @ W + c, atol=1e-5)


@pytest.mark.parametrize(
    ("dtype", "max_gain"), [(np.float32, 1), (np.float32, 2), (np.float64, 1)]
)
@pytest.mark.parametrize(("persistent", "k"), [(True, 1), (True, 3), (False, 2)])
@pytest.mark.parametrize("masked", [False, True])
def test_rbm_updates(dtype, max_gain, persistent, k, masked):
    """Huge visible biases decide the model's rows, which leaves the updates certain."""
    rng = np.random.default_rng(0)
    rows, mask = rng.random((7, 6)), rng.random((4, 6)) < (0.7 if masked else 2)
    fantasy = np.array([1.0, 0, 0, 1, 1, 0])
    W, a, c = rng.normal(size=(4, 6)) * mask, 60 * (2 * fantasy - 1), rng.normal(size=4)
    mv, mh = rng.random(6), rng.random(4)
    names = ["W", "visible_biases", "hidden_biases", "visible_centre", "hidden_centre"]
    state = {n: x.astype(dtype) for n, x in zip(names, [W, a, c, mv, mh], strict=True)}
    rbm.train(
        rows.astype(dtype),
        None,
        np.array([0.3, 0.2]),
        **state,
        chains=np.zeros((5, 4), dtype),
        mask=mask.astype(dtype) if masked else None,
        persistent=persistent,
        k=k,
        ridge=0,
        positive=False,
        gain_slope=0.8,
        max_gain=max_gain,
        bias_gain=3,
        seed=0,
    )
    for V, step in [(rows[:5], 0.3), (rows[5:], 0.2)]:
        H, h, n = expit(V @ W.T + c) - mh, expit(W @ fantasy + c) - mh, len(V)
        dW = step / 5 * (H.T @ (V - mv) - n * np.outer(h, fantasy - mv)) * mask
        dW *= np.minimum(1 + 0.8 * np.abs(W), max_gain)
        mh = mh + 0.01 / 5 * H.sum(axis=0)
        a = a + step / 5 * (V - fantasy).sum(axis=0) - mh @ dW
        W, c = W + dW, c + 3 * step / 5 * (H - h).sum(axis=0) - dW @ mv
    for name, expected in zip(names, [W, a, c, mv, mh], strict=True):
        assert_allclose(
            state[name], expected, atol=3e-5 if dtype is np.float32 else 1e-12
        )


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_training_that_skips_zeros_is_that_of_blas(ridge):
    """Only single precision skips them. Both precisions draw the same noise."""
    rng = np.random.default_rng(0)
    p, q, size = 1003, 135, 50
    rows = (rng.random((2 * size, p)) < 0.1) * rng.choice([0.5, 1], (2 * size, p))
    start = {
        "W": rng.normal(0, 0.02, (q, p)),
        "visible_biases": np.full(p, -2.0),
        "hidden_biases": np.zeros(q),
        "visible_centre": rows.mean(axis=0),
        "hidden_centre": np.full(q, 0.5),
        "chains": np.zeros((size, q)),
    }
    ends = []
    for dtype in (np.float32, np.float64):
        ends.append({name: x.astype(dtype) for name, x in start.items()})
        rbm.train(
            rows.astype(dtype),
            None,
            np.array([0.1, 0.1]),
            **ends[-1],
            mask=None,
            persistent=True,
            k=1,
            ridge=ridge,
            positive=False,
            gain_slope=0,
            max_gain=1,
            bias_gain=1,
            seed=0,
        )
    for name in start:
        assert_allclose(ends[0][name], ends[1][name], atol=3e-5)

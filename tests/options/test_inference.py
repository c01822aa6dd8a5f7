"""The options of the inference functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import BinaryModel, GaussianModel, inference

from .tables import all_states, distance

CYCLE = BinaryModel.from_edges(
    [(0, 1), (1, 2), (2, 3), (0, 3)], [2, -1, 1.6, 0.6], [-0.8, 0.1, 0.4, -0.9]
)

allow_unconverged = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning"
)


def spin_glass(n_nodes, strength):
    """Return a complete graph of couplings with random signs."""
    rng = np.random.default_rng(0)
    couplings = np.triu(rng.normal(0, strength, (n_nodes, n_nodes)), 1)
    return BinaryModel.from_spins(couplings + couplings.T, np.zeros(n_nodes))


def free_coins(n_nodes):
    return BinaryModel.from_edges([], [], np.full(n_nodes, 0.3))


def test_max_memory_decides_whether_auto_is_exact():
    for ask in (inference.marginals, inference.log_partition):
        assert ask(CYCLE, method="auto", max_memory=1e6).kind == "exact"
        small = ask(CYCLE, method="auto", max_memory=8, random_state=0)
        assert small.kind == "estimate"
    with pytest.warns(UserWarning, match="annealing"):
        inference.map_state(CYCLE, method="auto", max_memory=8, random_state=0)


@pytest.mark.parametrize("name", ["marginals", "log_partition", "map_state", "sample"])
def test_max_memory_bounds_the_junction_tree(name):
    ask = getattr(inference, name)
    arguments = (CYCLE, 5) if name == "sample" else (CYCLE,)
    ask(*arguments, method="exact", max_memory=1e6)
    with pytest.raises(ValueError, match="too wide"):
        ask(*arguments, method="exact", max_memory=8)


@allow_unconverged
@pytest.mark.parametrize("method", ["gibbs", "wolff"])
@pytest.mark.parametrize("option", ["n_chains", "n_sweeps"])
def test_sixteen_times_the_draws_quarter_the_error_of_marginals(method, option):
    few = {"n_chains": 32, "n_sweeps": 50}
    many = few | {option: 16 * few[option]}
    rough, fine = (
        inference.marginals(CYCLE, method=method, random_state=0, **size).stderr.mean()
        for size in (few, many)
    )
    assert rough / fine == pytest.approx(4, rel=0.3)


def test_more_runs_and_temperatures_lower_the_error_of_annealed_sampling():
    def estimate(n_chains, n_sweeps):
        return inference.log_partition(
            spin_glass(10, 0.2),
            method="ais",
            n_chains=n_chains,
            n_sweeps=n_sweeps,
            random_state=0,
        )

    rough = estimate(128, 30)
    assert 64 < rough.effective_size <= 128
    assert rough.stderr / estimate(2048, 30).stderr == pytest.approx(4, rel=0.3)
    assert rough.stderr / estimate(128, 480).stderr == pytest.approx(4, rel=0.3)


@pytest.mark.parametrize("more", [{"n_chains": 512}, {"n_sweeps": 300}], ids=str)
def test_more_runs_or_temperatures_anneal_to_a_likelier_state(more):
    model = spin_glass(100, 1)

    def height(**size):
        state = inference.map_state(model, method="anneal", random_state=0, **size)
        return model.log_potential(state)

    few = {"n_chains": 1, "n_sweeps": 1}
    assert height(**few | more) > height(**few)


@pytest.mark.parametrize("method", ["bp", "trw", "mean-field"])
def test_marginals_near_their_fixed_point_with_max_iter_and_tol(method):
    limit = inference.marginals(CYCLE, method=method, tol=1e-13).nodes

    def error(**options):
        nodes = inference.marginals(CYCLE, method=method, **options).nodes
        return distance(nodes, limit)

    assert error(tol=1e-2) > 1e-5 > error(tol=1e-7)
    with pytest.warns(ConvergenceWarning):
        assert error(max_iter=1) > error(max_iter=4) > 1e-7


@allow_unconverged
@pytest.mark.parametrize("method", ["bp", "trw", "mean-field", "logdet", "cardinality"])
def test_log_partition_nears_its_limit_with_max_iter(method):
    limit, short, longer = (
        inference.log_partition(CYCLE, method=method, max_iter=max_iter).value
        for max_iter in (500, 1, 4)
    )
    assert abs(short - limit) > abs(longer - limit)


@pytest.mark.parametrize("method", ["bp", "trw", "mean-field", "logdet"])
def test_log_partition_nears_its_limit_with_tol(method):
    limit, loose, tight = (
        inference.log_partition(CYCLE, method=method, tol=tol).value
        for tol in (1e-12, 0.1, 1e-8)
    )
    assert abs(loose - limit) > 1e-7 > abs(tight - limit)


@allow_unconverged
@pytest.mark.parametrize("method", ["bp", "trw"])
def test_damping_slows_the_messages_and_keeps_their_fixed_point(method):
    def answers(**options):
        nodes = inference.marginals(CYCLE, method=method, **options).nodes
        log_z = inference.log_partition(CYCLE, method=method, **options).value
        return np.append(nodes, log_z)

    limit = answers(damping=0.1)
    assert_allclose(answers(damping=0.9), limit, atol=1e-6)
    light = np.abs(answers(damping=0.1, max_iter=10) - limit)
    heavy = np.abs(answers(damping=0.9, max_iter=10) - limit)
    assert (heavy > 10 * light).all()


def test_return_std_adds_the_deviations_of_a_sparse_gaussian():
    precision = np.array([[2.0, -1, 0], [-1, 2, -1], [0, -1, 3]])
    model = GaussianModel(sparse.csr_array(precision))
    assert inference.marginals(model, method="exact", return_std=False).std is None
    result = inference.marginals(model, method="exact", return_std=True)
    assert_allclose(result.std**2, np.linalg.inv(precision).diagonal())


@allow_unconverged
@pytest.mark.parametrize("method", ["gibbs", "wolff"])
def test_longer_chains_forget_their_random_start(method):
    model = spin_glass(8, 1.5)
    potentials = model.log_potential(all_states(8))
    expected = softmax(potentials) @ potentials

    def error(n_sweeps):
        rows = inference.sample(
            model, 300, method=method, n_sweeps=n_sweeps, random_state=0
        )
        return abs(model.log_potential(rows).mean() - expected)

    assert error(1) > 4 > error(200)


def test_n_sweeps_bounds_how_far_back_coupling_goes():
    model = BinaryModel.from_spins(0.25 * (1 - np.eye(8)), np.zeros(8))
    inference.sample(model, 20, method="cftp", n_sweeps=4096, random_state=0)
    with pytest.raises(RuntimeError, match="n_sweeps"):
        inference.sample(model, 20, method="cftp", n_sweeps=2, random_state=0)


@pytest.mark.parametrize("method", ["exact", "cftp", "gibbs", "wolff"])
def test_samples_follow_dtype_and_random_state(method):
    def draw(seed, dtype):
        return inference.sample(
            CYCLE, 30, method=method, dtype=dtype, random_state=seed
        )

    assert draw(1, np.int8).dtype == np.int8
    assert draw(1, np.float32).dtype == np.float32
    assert (draw(1, np.int8) == draw(1, np.float32)).all()
    assert (draw(1, float) != draw(2, float)).any()


@pytest.mark.parametrize(
    ("name", "method", "field"),
    [
        ("marginals", "gibbs", "nodes"),
        ("marginals", "wolff", "nodes"),
        ("log_partition", "ais", "value"),
    ],
)
def test_random_state_seeds_an_estimate(name, method, field):
    ask = getattr(inference, name)
    first, again, other = (
        getattr(ask(CYCLE, method=method, n_sweeps=200, random_state=seed), field)
        for seed in (1, 1, 2)
    )
    assert distance(first, again) == 0 < distance(first, other)


@pytest.mark.parametrize("method", ["gibbs", "wolff"])
def test_a_trace_has_its_chains_sweeps_and_evidence(method):
    def run(seed):
        return inference.trace(
            free_coins(4), 700, {2: 0}, method=method, n_chains=3, random_state=seed
        )

    states = run(1)
    assert states.shape == (3, 700, 4)
    assert not states[..., 2].any()
    assert states[..., [0, 1, 3]].mean() == pytest.approx(expit(0.3), abs=0.03)
    assert (states == run(1)).all()
    assert (states != run(2)).any()


def test_a_wolff_trace_crosses_between_modes_where_gibbs_stays():
    magnet = BinaryModel.from_spins(1 - np.eye(8), np.zeros(8))
    gibbs, wolff = (
        inference.trace(magnet, 400, method=method, random_state=0)[0, 20:].mean()
        for method in ("gibbs", "wolff")
    )
    assert abs(gibbs - 0.5) > 0.45
    assert abs(wolff - 0.5) < 0.15


def test_more_samples_find_the_best_query_more_often():
    """Only node 3 is in doubt."""
    model = BinaryModel.from_edges([], [], [1, 1, -1, 0, 1])

    def queries(n_samples):
        return [
            inference.next_query(
                model, None, method="samples", n_samples=n_samples, random_state=seed
            )
            for seed in range(10)
        ]

    assert set(queries(1000)) == {3}
    assert len(set(queries(4))) > 1
    assert queries(4) == queries(4)


def test_only_the_sampled_query_sees_the_biases():
    """Without biases nodes 3 to 5 are in doubt, and with them only node 1 is."""
    edges = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 6)]
    model = BinaryModel.from_edges(edges, np.ones(6), [0, -2, 0, 9, 9, 9, 0])
    evidence = {0: 1, 2: 1, 6: 0}
    assert inference.next_query(model, evidence, method="harmonic") in (3, 4, 5)
    assert inference.next_query(model, evidence, method="samples", random_state=0) == 1

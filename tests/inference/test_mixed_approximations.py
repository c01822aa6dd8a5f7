"""Chains, annealing, belief propagation and graph cuts on discrete models."""

from itertools import combinations, pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import MixedModel, datasets, inference, io
from sklearn_mrf.inference import _across_modes

from ..helpers import assert_ctrl_c_ends, data_path
from . import level_cases as cases
from .mixed_oracle import Enumerated, random_model

LEVELS = [2, 3, 11, 4, 1, 5]
# No junction tree fits in one byte.
PAST_THE_TREE = {"max_memory": 1, "random_state": 0}
SAME = np.where(np.eye(3), 0, -np.inf)


def flat(parts):
    return np.concatenate(parts, axis=None)


def chances_of(truth):
    return flat([truth.mean(node) for node in range(truth.model.n_nodes)])


def pairs_of(truth):
    return flat([truth.pair(*edge) for edge in truth.model.edges])


@pytest.mark.parametrize("zeros", [0, 0.15])
def test_chains_and_annealing_match_enumeration(zeros):
    model = random_model(np.random.default_rng(1), LEVELS, zeros=zeros)
    truth = Enumerated(model)
    means = inference.marginals(model, method="gibbs", random_state=0)
    errors = flat(means.nodes) - chances_of(truth)
    assert means.converged
    assert 0.4 < np.linalg.norm(errors) / np.linalg.norm(flat(means.stderr)) < 2
    assert_allclose(flat(means.edges), pairs_of(truth), atol=0.02)
    log_z = inference.log_partition(model, method="ais", random_state=0)
    assert abs(log_z.value - truth.log_z) < 4 * log_z.stderr < 0.15
    entropy = inference.entropy(model, method="ais", random_state=0)
    assert abs(entropy.value - truth.entropy) < 4 * entropy.stderr < 0.2


def test_gibbs_samples_are_allowed_and_have_the_right_distribution():
    model = random_model(np.random.default_rng(2), [3, 4, 3], density=1, zeros=0.2)
    chances = Enumerated(model).chances
    rows = inference.sample(model, 4000, method="gibbs", n_sweeps=60, random_state=0)
    seen = np.bincount(
        np.ravel_multi_index(rows.astype(int).T, [3, 4, 3]), minlength=36
    )
    assert not seen[chances == 0].any()
    assert stats.chisquare(seen[chances > 0], 4000 * chances[chances > 0]).pvalue > 1e-3


@pytest.mark.parametrize(
    "make",
    [cases.cold_potts_grid, cases.latent_classes, cases.first_order, cases.narrow_part],
)
def test_separated_modes_get_their_own_mass(make):
    sizes = {"n": 30, "n_levels": 12} if make is cases.first_order else {}
    model, log_z, chances = make(np.random.default_rng(0), **sizes)
    found = inference.log_partition(model, **PAST_THE_TREE)
    assert found.kind == "estimate"
    assert abs(found.value - log_z) < 4 * found.stderr < 0.3
    means = inference.marginals(model, **PAST_THE_TREE)
    assert_allclose(flat(means.nodes), chances, atol=0.05)
    rows = inference.sample(model, 1000, n_sweeps=60, **PAST_THE_TREE)
    first = np.bincount(rows[:, 0].astype(int), minlength=model.n_levels[0]) / 1000
    assert_allclose(first, chances[: len(first)], atol=0.07)


def test_plain_chains_say_when_constraints_split_the_states():
    model = cases.narrow_part(np.random.default_rng(0)).model
    with pytest.warns(ConvergenceWarning, match="not mixed"):
        assert not inference.marginals(model, method="gibbs", random_state=0).converged
    with pytest.warns(ConvergenceWarning, match="not mixed"):
        inference.sample(model, 5, method="gibbs", random_state=0)


def test_the_warning_names_the_node_of_the_level_that_is_stuck():
    unary = {"a": np.zeros(7), "b": np.zeros(3), "c": np.zeros(3)}
    model = MixedModel.from_tables(unary, {("b", "c"): SAME})
    with pytest.warns(ConvergenceWarning, match="node .?b"):
        inference.marginals(model, method="gibbs", random_state=0)


def test_huge_finite_penalties_cost_no_precision():
    model = random_model(np.random.default_rng(3), LEVELS, zeros=0.15)
    model = model._replace(tables=np.maximum(model.tables, -1e9))
    found = inference.log_partition(model, method="ais", random_state=0)
    assert abs(found.value - Enumerated(model).log_z) < 4 * found.stderr < 0.15


def test_levels_past_a_byte():
    own = np.where(np.arange(300) == 299, 30, 0)
    model = MixedModel.from_tables([own, own], {(0, 1): np.eye(300)})
    rows = inference.sample(model, 3, method="gibbs", n_sweeps=4, random_state=0)
    assert (rows == 299).all()


@pytest.mark.parametrize(
    ("ask", "method"),
    [
        (inference.log_partition, "ais"),
        (inference.marginals, "gibbs"),
        (inference.map_state, "anneal"),
        (inference.map_state, "expansion"),
    ],
)
def test_a_model_without_an_allowed_state_is_an_error(ask, method):
    different = np.where(np.eye(3), -np.inf, 0)
    tables = dict.fromkeys(combinations(range(4), 2), different)
    with pytest.raises(ValueError, match="no allowed state"):
        ask(MixedModel.from_tables(np.zeros((4, 3)), tables), method=method)


@pytest.mark.parametrize("method", ["bp", "gibbs"])
def test_impossible_evidence_is_an_error(method):
    chain = {(k, k + 1): SAME for k in range(4)}
    model = MixedModel.from_tables(np.zeros((5, 3)), chain)
    with pytest.raises(ValueError, match="evidence is impossible"):
        inference.marginals(model, {0: 0, 4: 1}, method=method)


def test_chains_start_in_an_allowed_state_that_no_annealing_finds():
    # Three colours suit the chain but not the clique, so all must take level 3.
    table = np.where(np.eye(4), -np.inf, 0)
    table[3, :3] = table[:3, 3] = -np.inf
    table[3, 3] = 0
    tables = dict.fromkeys(combinations(range(4), 2), table)
    tables |= {(k, k + 1): table for k in range(3, 60)}
    model = MixedModel.from_tables(np.zeros((61, 4)), tables)
    with pytest.warns(ConvergenceWarning):
        rows = inference.sample(model, 2, method="gibbs", n_sweeps=2, random_state=0)
    assert (rows == 3).all()


def test_threads_change_nothing():
    model = cases.cold_potts_grid(np.random.default_rng(0), side=5).model
    one, two = (inference.marginals(model, n_jobs=n, **PAST_THE_TREE) for n in (1, 2))
    assert_array_equal(flat(one.nodes + one.edges), flat(two.nodes + two.edges))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "gibbs", "n_sweeps": 10**8},
        {"method": "bp", "max_iter": 10**8, "damping": 0.999},
    ],
)
def test_ctrl_c(options):
    scores = np.random.default_rng(0).normal(size=(40, 40, 4))
    model = datasets.segmentation_model(scores, 1)
    assert_ctrl_c_ends(lambda: inference.marginals(model, **options), after=0.05)


def test_annealing_finds_the_published_log_z():
    model = io.read_uai(data_path("uai/CSP_11.uai"))
    found = inference.log_partition(model, method="ais", random_state=0)
    assert abs(found.value - 13.563 * np.log(10)) < 4 * found.stderr < 0.15


@pytest.mark.parametrize(("scale", "zeros"), [(1, 0), (1, 0.3), (1000, 0.3)])
def test_propagation_is_exact_on_a_tree(scale, zeros):
    rng = np.random.default_rng(4)
    full = random_model(rng, LEVELS, density=1, zeros=zeros, scale=scale)
    kept = [0, 1, 9, 10, 11]
    model = full._replace(edges=full.edges[kept], table_starts=full.table_starts[kept])
    truth = Enumerated(model)
    beliefs = inference.marginals(model, method="bp")
    assert beliefs.converged
    assert_allclose(flat(beliefs.nodes), chances_of(truth), atol=1e-8)
    assert_allclose(flat(beliefs.edges), pairs_of(truth), atol=1e-8)
    assert_allclose(inference.log_partition(model, method="bp").value, truth.log_z)


def test_propagation_on_loops_matches_the_binary_kernel_and_says_if_it_stops_short():
    scores = np.random.default_rng(0).normal(size=(5, 5))
    binary = datasets.segmentation_model(scores, 0.6)
    model = datasets.segmentation_model(np.stack([0 * scores, scores], axis=2), 0.6)
    ours, theirs = (inference.marginals(m, method="bp") for m in (model, binary))
    assert_allclose(np.array(ours.nodes)[:, 1], theirs.nodes, atol=1e-7)
    errors = [
        inference.log_partition(m, method="bp").value - inference.log_partition(m).value
        for m in (model, binary)
    ]
    assert_allclose(*errors, atol=1e-7)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        assert not inference.marginals(model, method="bp", max_iter=2).converged


@pytest.mark.parametrize("seed", range(5))
def test_no_move_improves_on_expansion(seed):
    rng = np.random.default_rng(seed)
    steps = np.abs(np.subtract.outer(range(4), range(4))).clip(max=2)
    tables = {edge: -rng.random() * steps for edge in cases.on_grid(3, None)}
    model = MixedModel.from_tables(rng.normal(size=(9, 4)), tables)
    state = inference.map_state(model, method="expansion")
    moving = np.array(list(product([False, True], repeat=9)))
    moves = np.where(moving, np.arange(4)[:, None, None], state)
    assert_allclose(model.log_potential(moves).max(), model.log_potential(state))


@pytest.mark.parametrize("seed", range(5))
def test_searches_find_the_mode_of_any_tables_and_stay_allowed(seed):
    model = random_model(np.random.default_rng(seed), LEVELS, zeros=0.3, scale=2)
    best = Enumerated(model).scores.max()
    annealed = inference.map_state(model, method="anneal", random_state=0)
    assert_allclose(model.log_potential(annealed), best)
    with pytest.warns(UserWarning, match="may not be the mode"):
        assert_allclose(
            model.log_potential(inference.map_state(model, **PAST_THE_TREE)), best
        )
    expanded = inference.map_state(model, method="expansion", random_state=0)
    assert model.log_potential(expanded) > -np.inf


def test_auto_finds_a_mode_that_cooling_passes_by():
    model, _, _ = cases.complete_potts(np.random.default_rng(0), 20, 0.3, np.eye(21)[0])
    with pytest.warns(UserWarning, match="may not be the mode"):
        state = inference.map_state(model, n_sweeps=50, **PAST_THE_TREE)
    assert_allclose(model.log_potential(state), 0.3 * 190 + 20)


@pytest.mark.parametrize("seed", range(5))
def test_auto_cuts_two_attracting_levels_exactly(seed):
    rng = np.random.default_rng(seed)
    tables = {}
    for edge in combinations(range(8), 2):
        effects = rng.normal(size=(2, 1)) + rng.normal(size=2)
        tables[edge] = effects + rng.random() / 2 * np.eye(2)
    tables[0, 1][0, 1] = tables[2, 5][1, 0] = -np.inf
    unary = rng.normal(size=(8, 2))
    unary[3, seed % 2] = -np.inf
    model = MixedModel.from_tables(unary, tables)
    state = inference.map_state(model, max_memory=1)
    assert_allclose(model.log_potential(state), Enumerated(model).scores.max())


def test_a_single_cut_refuses_more_levels():
    model = datasets.segmentation_model(np.zeros((2, 2, 3)), 1)
    with pytest.raises(ValueError, match="method='expansion'"):
        inference.map_state(model, method="graph-cut")


def test_annealing_says_when_no_run_ends_in_an_allowed_state():
    links = dict.fromkeys(pairwise(range(500)), SAME)
    model = MixedModel.from_tables(np.zeros((500, 3)), links)
    with pytest.raises(RuntimeError, match=r"No annealing run.*Raise n_sweeps"):
        inference.log_partition(model, n_sweeps=1, n_chains=16, **PAST_THE_TREE)


@pytest.mark.parametrize("coupling", [1.0, 4.5])
def test_a_long_job_gives_independent_rows(coupling, monkeypatch):
    monkeypatch.setattr(_across_modes, "_LONG_JOB", 0)
    links = dict.fromkeys(pairwise(range(4)), coupling * np.eye(3))
    model = MixedModel.from_tables([[0.2, 0, 0]] * 4, links)
    rows = inference.sample(model, 3000, **PAST_THE_TREE)
    assert rows.shape == (3000, 4)
    shares = (rows[:, :, None] == np.arange(3)).mean(axis=0)
    assert_allclose(shares.ravel(), chances_of(Enumerated(model)), atol=0.035)
    # Rows so far apart would come from one chain.
    assert abs(np.corrcoef(rows[256:, 0], rows[:-256, 0])[0, 1]) < 0.07

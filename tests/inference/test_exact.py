import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_mrf import BinaryModel, datasets, graphs, inference, io

from .. import hard_cases
from ..helpers import (
    brute_force,
    brute_marginals,
    data_path,
    random_evidence,
    random_model,
    reference_model,
)


@settings(max_examples=200)
@given(
    seed=st.integers(0, 10**6),
    p=st.integers(1, 12),
    density=st.sampled_from([0, 0.1, 0.3, 0.6, 1]),
    scale=st.sampled_from([1, 30, 300, 1000]),
    share=st.sampled_from([0, 0.3, 1]),
)
def test_every_answer_equals_brute_force(seed, p, density, scale, share):
    model, evidence = (
        random_model(seed, p, density, scale),
        random_evidence(seed, p, share),
    )
    states, chances, log_z = brute_force(model, evidence)
    nodes, edges = brute_marginals(model, evidence)
    result = inference.marginals(model, evidence)
    assert result.kind == "exact"
    assert_allclose(result.nodes, nodes, atol=1e-9)
    assert_allclose(result.edges, edges, atol=1e-9)
    assert_allclose(inference.log_partition(model, evidence).value, log_z, atol=1e-9)
    mode = inference.map_state(model, evidence, method="exact")
    assert_allclose(
        model.log_potential(mode),
        model.log_potential(states[chances.argmax()]),
        atol=1e-9,
    )


@pytest.mark.parametrize(("density", "scale"), [(1, 0.5), (0.75, 0.5), (0.75, 200)])
def test_tables_large_enough_for_threads(density, scale):
    model = random_model(0, 19, density, scale)
    one, two = (inference.marginals(model, n_jobs=n) for n in (1, 2))
    nodes, edges = brute_marginals(model)
    assert_allclose(one.nodes, nodes, atol=1e-9)
    assert_allclose(one.edges, edges, atol=1e-9)
    assert (one.nodes == two.nodes).all()
    assert (one.edges == two.edges).all()


def test_reference_model():
    model = reference_model()
    assert inference.log_partition(model).value == pytest.approx(3.162637, abs=1e-6)
    assert_allclose(
        inference.marginals(model).nodes,
        [0.627812, 0.597036, 0.620549, 0.520909],
        atol=1e-6,
    )
    assert inference.map_state(model).tolist() == [1, 1, 1, 1]


def test_strong_couplings():
    W, b, log_z, means = hard_cases.strong_couplings()
    assert_allclose(
        inference.log_partition(BinaryModel(W, b)).value, log_z, atol=1e-9, rtol=0
    )
    assert_allclose(
        inference.marginals(BinaryModel(W, b)).nodes, means, atol=1e-9, rtol=0
    )


def test_a_tied_mode_is_a_mode():
    assert inference.map_state(BinaryModel([[0, -2], [-2, 0]], [1, 1])).sum() == 1


def test_too_wide_is_refused_with_the_width_and_the_way_out():
    model = datasets.make_grid_model(40, 40, 0.1, random_state=0)
    with pytest.raises(ValueError, match=r"width 40 and needs .* GiB.*method='auto'"):
        inference.marginals(model, method="exact")
    assert inference.marginals(model, n_sweeps=200, random_state=0).kind == "estimate"
    small = datasets.make_grid_model(8, 8, random_state=0)
    assert (
        inference.log_partition(small, max_memory=1000, random_state=0).kind
        == "estimate"
    )


@pytest.mark.parametrize("name", ["Grids_11", "Grids_12", "Segmentation_11", "DBN_11"])
def test_competition_answers(name):
    model = io.read_uai(data_path(f"uai/{name}.uai"))
    log10_z = float(data_path(f"uai/{name}.uai.PR").read_text().split()[1])
    means = np.array(data_path(f"uai/{name}.uai.MAR").read_text().split()[4::3], float)
    assert inference.log_partition(model).value / np.log(10) == pytest.approx(
        log10_z, rel=5e-6
    )
    assert_allclose(inference.marginals(model).nodes, means, atol=2e-6)


@pytest.mark.parametrize("shape", [(3, 8), (8, 3)])
def test_two_layer_models_equal_brute_force(shape):
    model = datasets.make_bipartite_model(*shape, 3, attractive=False, random_state=0)
    for share in (0, 0.3, 0.8, 1):
        evidence = random_evidence(1, 11, share)
        nodes, edges = brute_marginals(model.to_binary(), evidence)
        result = inference.marginals(model, evidence)
        assert_allclose(result.nodes, nodes)
        assert_allclose(result.edges, edges)
        assert_allclose(
            inference.log_partition(model, evidence).value,
            brute_force(model.to_binary(), evidence)[2],
        )


def test_enumeration_in_blocks_equals_the_junction_tree():
    model = datasets.make_bipartite_model(40, 15, 1, attractive=False, random_state=0)
    assert_allclose(
        inference.marginals(model).edges, inference.marginals(model.to_binary()).edges
    )
    assert_allclose(
        inference.log_partition(model).value,
        inference.log_partition(model.to_binary()).value,
    )


@pytest.mark.parametrize("seed", range(20))
def test_graph_cut_and_annealing_reach_the_optimum(seed):
    evidence = random_evidence(seed, 10, 0.2)
    for method, attractive in (("graph-cut", True), ("anneal", False)):
        model = random_model(
            seed, 10, scale=10.0 ** (seed % 5 - 2), attractive=attractive
        )
        states, chances, _ = brute_force(model, evidence)
        state = inference.map_state(model, evidence, method=method, random_state=seed)
        assert (state == states[chances.argmax()]).all()


def test_auto_says_when_the_mode_is_not_certain():
    with pytest.warns(UserWarning, match="annealing"):
        inference.map_state(
            datasets.make_binary_model(graphs.complete(40), random_state=0)
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "exakt"}, "choose from 'auto', 'exact'"),
        ({"n_sweeps": 0}, "n_sweeps"),
        ({"damping": 1}, "damping"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        inference.marginals(reference_model(), **options)

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import BinaryModel, datasets, graphs, inference
from sklearn_mrf.inference._binary._propagation import _forest_shares, edge_appearances

from ..helpers import (
    brute_force,
    brute_marginals,
    random_evidence,
    random_model,
    reference_model,
)


@pytest.mark.parametrize(
    ("method", "value", "kind"),
    [
        ("mean-field", 3.106781, "lower"),
        ("bp", 3.163021, "approximation"),
        ("trw", 3.181559, "upper"),
        ("logdet", 3.935378, "upper"),
        ("cardinality", 3.63196, "upper"),
    ],
)
def test_reference_values(method, value, kind):
    result = inference.log_partition(reference_model(), method=method)
    assert (result.value, result.kind) == (pytest.approx(value, abs=2e-5), kind)


@pytest.mark.parametrize("seed", range(18))
def test_bounds_hold(seed):
    model = random_model(
        seed, 1 + seed % 8, 0.3 + 0.7 * (seed % 2), scale=[0.3, 2, 5][seed % 3]
    )
    evidence = random_evidence(seed, model.n_nodes, 0.2)
    log_z = brute_force(model, evidence)[2]
    assert (
        inference.log_partition(model, evidence, method="mean-field").value
        <= log_z + 1e-9
    )
    for method in ("trw", "logdet", "cardinality"):
        assert (
            inference.log_partition(
                model,
                evidence,
                method=method,
                max_iter=20_000 if method == "trw" else None,
            ).value
            >= log_z - 1e-7
        )


def test_the_cardinality_bound_is_exact_for_equal_parameters():
    model = BinaryModel(0.4 * graphs.complete(6), np.full(6, -0.7))
    assert_allclose(
        inference.log_partition(model, method="cardinality").value,
        brute_force(model)[2],
    )


@pytest.mark.parametrize("method", ["bp", "trw"])
@pytest.mark.parametrize("d", [1, 500])
def test_propagation_is_exact_on_forests(method, d):
    forest = nx.disjoint_union(nx.balanced_tree(2, 2), nx.path_graph(3))
    forest.add_node(10)
    model, evidence = (
        datasets.make_binary_model(forest, d, random_state=0),
        random_evidence(0, 11, 0.2),
    )
    result = inference.marginals(model, evidence, method=method)
    for found, expected in zip(
        (result.nodes, result.edges), brute_marginals(model, evidence), strict=True
    ):
        assert_allclose(found, expected, atol=1e-7)
    assert_allclose(
        inference.log_partition(model, evidence, method=method).value,
        brute_force(model, evidence)[2],
        atol=1e-6,
    )


def test_edge_appearances_average_spanning_forests():
    model = random_model(0, 14, 0.2)
    n_components = nx.number_connected_components(
        nx.from_scipy_sparse_array(model.weights)
    )
    for rho in (edge_appearances(model), _forest_shares(model)):
        assert rho.sum() == pytest.approx(14 - n_components)
        assert ((rho > 0) & (rho < 1 + 1e-12)).all()


def test_damping_settles_what_oscillates():
    model = BinaryModel.from_spins(-0.6 * graphs.complete(5), np.full(5, 0.1))
    with pytest.warns(ConvergenceWarning, match="damping"):
        assert not inference.marginals(model, method="bp", damping=0).converged
    assert inference.marginals(model, method="bp", damping=0.8).converged


def test_trw_is_no_bound_until_it_converges():
    with pytest.warns(ConvergenceWarning):
        assert (
            inference.log_partition(reference_model(), method="trw", max_iter=2).kind
            == "approximation"
        )


def test_harmonic_interpolates_and_fills_a_lone_component():
    model = BinaryModel.from_edges(
        [(0, 1), (1, 2), (2, 3), (3, 4), (5, 6)], np.ones(5), np.arange(7)
    )
    result = inference.marginals(model, {0: 0, 4: 1}, method="harmonic")
    assert_allclose(result.nodes, [0, 0.25, 0.5, 0.75, 1, 0.5, 0.5])


def test_attractive_methods_refuse_negative_weights():
    for call, method in (
        (inference.marginals, "harmonic"),
        (inference.map_state, "graph-cut"),
        (inference.next_query, "harmonic"),
    ):
        with pytest.raises(ValueError, match=r"negative: \(1, 2\)"):
            call(reference_model(), {}, method=method)


@pytest.mark.parametrize("method", ["logdet", "cardinality"])
def test_dense_bounds_refuse_large_models(method):
    with pytest.raises(ValueError, match=r"limited to .* method='trw'"):
        inference.log_partition(datasets.make_grid_model(50, 50), method=method)

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_mrf import BinaryModel, BipartiteModel, GaussianModel, datasets

from ..helpers import brute_force, random_evidence, random_model, reference_model


def test_spins_describe_the_same_distribution():
    model = random_model(0)
    states, chances, _ = brute_force(model)
    J, h = model.to_spins()
    spins = 2 * states - 1
    scores = (spins @ J * spins).sum(axis=1) / 2 + spins @ h
    assert_allclose(np.exp(scores) / np.exp(scores).sum(), chances)
    assert_allclose(
        BinaryModel.from_spins(J, h).log_potential(states), scores, atol=1e-12
    )


@pytest.mark.parametrize("seed", range(5))
def test_conditioning_keeps_the_evidence_in_the_offset(seed):
    layers = datasets.make_bipartite_model(4, 3, 2, attractive=False, random_state=seed)
    evidence, model = random_evidence(seed, 7, 0.5), layers.to_binary()
    expected = brute_force(model, evidence)[2]
    assert_allclose(brute_force(model.condition(evidence))[2], expected)
    assert_allclose(brute_force(layers.condition(evidence).to_binary())[2], expected)


def test_evidence_by_name_or_position():
    model = BinaryModel(reference_model().weights, np.zeros(4), names=list("abcd"))
    for evidence in ({"b": 1}, {1: True}, [None, 1, None, None], pd.Series({"b": 1})):
        rest = model.condition(evidence)
        assert rest.names == ("a", "c", "d")
        assert rest.biases.tolist() == [1, -0.5, 0]
    for evidence, message in [
        ({"x": 1}, "'x'"),
        ({"a": -1}, "'a' is -1"),
        ([1], "4 nodes"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.condition(evidence)


def test_a_stored_zero_is_an_edge():
    weights = sparse.csr_array(([0.0, 0.0], ([0, 2], [2, 0])), shape=(3, 3))
    model = BinaryModel(weights, np.zeros(3))
    assert model.edges.tolist() == [[0, 2]]
    assert BinaryModel(model.weights, model.biases).edges.tolist() == [[0, 2]]


def test_models_are_immutable_copies():
    W = np.array([[0.0, 1], [1, 0]])
    model = pickle.loads(pickle.dumps(BinaryModel(W, [0, 0])))
    W[:] = 0
    assert model.weights[0, 1] == 1
    with pytest.raises(AttributeError, match="immutable"):
        model.offset = 1
    for array in (model.biases, model.edges, model.weights.data):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 5


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: BinaryModel([[0, 1], [0, 0]], [0, 0]), "symmetric"),
        (lambda: BinaryModel([[1, 0], [0, 0]], [0, 0]), "diagonal"),
        (lambda: BinaryModel(np.zeros((2, 2)), [0]), "1 x 1"),
        (lambda: BinaryModel(np.zeros((2, 2)), [0, np.inf]), "finite"),
        (lambda: BinaryModel(np.zeros((2, 2)), [0, 0], names="aa"), "repeat"),
        (lambda: BinaryModel.from_edges([(0, 2)], [1], [0, 0]), "different nodes"),
        (lambda: BipartiteModel(np.ones((2, 3)), [0, 0], [0, 0, 0]), "n_hidden"),
        (lambda: GaussianModel([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: GaussianModel(sparse.csr_array([[1, 0.5], [0, 1]])), "symmetric"),
        (lambda: GaussianModel(np.eye(2), [0]), "square"),
    ],
)
def test_bad_parameters(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize(
    "model",
    [
        GaussianModel(np.eye(2), [0, 1], names=["a", "b"]),
        BinaryModel([[0, 1], [1, 0]], [-1, 2], names=["a", "b"]),
        BipartiteModel([[1]], [-1], [2], names=["a", "b"]),
    ],
    ids=repr,
)
def test_states_are_read_by_name_and_checked_for_width(model):
    expected = model.log_potential([0, 1])
    assert expected != model.log_potential([1, 0])
    assert model.log_potential(pd.DataFrame({"b": [1], "a": [0]})) == [expected]
    assert model.log_potential(pd.Series({"b": 1, "a": 0})) == expected
    with pytest.raises(ValueError, match="Missing: 'a'"):
        model.log_potential(pd.Series({"b": 1, "c": 0}))
    with pytest.raises(ValueError, match="each of the 2 nodes"):
        model.log_potential(np.ones((3, 1)))

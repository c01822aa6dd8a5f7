"""Conditioning and log potentials, against the textbook formulas."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.sparse import csgraph

from sklearn_mrf import BipartiteModel, GaussianModel, graphs, io

COVARIANCE = np.cov(np.random.default_rng(0).normal(size=(5, 12)))
MEAN = np.array([1.0, -2.0, 0.5, 3.0, 0.0])
STATE = np.array([0.3, -1.0, 2.0, 2.5, -0.7])
FREE = [0, 2, 4]
SEEN = [1, 3]
EVIDENCE = {"b": -1.0, "d": 2.5}
OFFSET = 1.25


@pytest.fixture(params=[np.array, sparse.csr_array], ids=["dense", "sparse"])
def form(request):
    return request.param


@pytest.fixture
def model(form):
    precision = form(np.linalg.inv(COVARIANCE))
    return GaussianModel(precision, MEAN, names="abcde", offset=OFFSET)


def dense(matrix):
    return sparse.csr_array(matrix).toarray()


def log_z(model):
    """The Gaussian integral: offset - log det(K / 2 pi) / 2."""
    return model.offset - np.linalg.slogdet(dense(model.precision) / (2 * np.pi))[1] / 2


def test_the_gaussian_log_potential_is_the_log_density_plus_log_z(model):
    X = np.random.default_rng(1).normal(size=(5, 5))
    expected = stats.multivariate_normal(MEAN, COVARIANCE).logpdf(X) + log_z(model)
    assert_allclose(model.log_potential(X), expected)
    assert model.log_potential(list(X[0])) == pytest.approx(expected[0])
    assert model.log_potential(MEAN) == OFFSET


def test_conditioning_is_the_regression_on_the_evidence(model):
    seen = COVARIANCE[np.ix_(SEEN, SEEN)]
    cross = COVARIANCE[np.ix_(FREE, SEEN)]
    slopes = cross @ np.linalg.inv(seen)
    residual = COVARIANCE[np.ix_(FREE, FREE)] - slopes @ cross.T
    log_evidence = stats.multivariate_normal(MEAN[SEEN], seen).logpdf(STATE[SEEN])

    rest = model.condition(EVIDENCE)
    assert rest.names == ("a", "c", "e")
    assert sparse.issparse(rest.precision) == sparse.issparse(model.precision)
    assert_allclose(rest.mean, MEAN[FREE] + slopes @ (STATE - MEAN)[SEEN])
    assert_allclose(np.linalg.inv(dense(rest.precision)), residual)
    assert log_z(rest) - log_z(model) == pytest.approx(log_evidence)
    assert rest.log_potential(STATE[FREE]) == pytest.approx(model.log_potential(STATE))


def test_evidence_can_come_in_steps_or_not_at_all(model):
    stepwise = model.condition({"d": 2.5}).condition({"b": -1.0})
    at_once = model.condition([np.nan, -1.0, np.nan, 2.5, np.nan])
    assert_allclose(stepwise.mean, at_once.mean)
    assert stepwise.offset == pytest.approx(at_once.offset)
    assert model.condition({}) is model
    with pytest.raises(ValueError, match="'a' is inf"):
        model.condition({"a": np.inf})


def test_with_everything_observed_only_the_offset_is_left(model):
    rest = model.condition(STATE)
    log_density = stats.multivariate_normal(MEAN, COVARIANCE).logpdf(STATE)
    assert (rest.n_nodes, rest.names, rest.edges.shape) == (0, (), (0, 2))
    assert rest.log_potential([]) == pytest.approx(log_density + log_z(model))
    assert pickle.loads(pickle.dumps(rest)).offset == rest.offset


def test_a_chain_laplacian_interpolates_its_ends(form):
    laplacian = csgraph.laplacian(graphs.grid(1, 5).toarray().astype(float))
    rest = GaussianModel(form(laplacian)).condition({0: 1.0, 4: 9.0})
    assert_allclose(rest.mean, [3, 5, 7])
    # Four steps of 2 have the energy 4 * 2^2 / 2.
    assert rest.offset == pytest.approx(-8)
    two_chains = GaussianModel(form(np.kron(np.eye(2), laplacian)))
    with pytest.raises(ValueError, match="observe a node in every component"):
        two_chains.condition({0: 1.0})


def test_a_conditioned_model_is_immutable_and_can_be_stored(model, tmp_path):
    rest = model.condition(EVIDENCE)
    io.save(rest, tmp_path / "rest")
    for copy in (rest, pickle.loads(pickle.dumps(rest)), io.load(tmp_path / "rest")):
        assert (copy.names, copy.offset) == (rest.names, rest.offset)
        assert np.array_equal(copy.mean, rest.mean)
        assert np.array_equal(dense(copy.precision), dense(rest.precision))
        assert not copy.mean.flags.writeable


def test_the_bipartite_log_potential(form):
    W = np.array([[1.0, 0.0, -2.0], [0.5, 3.0, 0.0]])
    a = np.array([0.1, -0.2, 0.3])
    c = np.array([-1.0, 0.7])
    model = BipartiteModel(form(W), a, c, offset=OFFSET)
    states = np.array(list(itertools.product([0, 1], repeat=5)))
    expected = [s[3:] @ W @ s[:3] + a @ s[:3] + c @ s[3:] + OFFSET for s in states]
    assert_allclose(model.log_potential(states), expected)
    assert_allclose(model.to_binary().log_potential(states), expected)
    assert model.log_potential([1] * 5) == pytest.approx(expected[-1])
    assert model.condition([1] * 5).log_potential([]) == pytest.approx(expected[-1])

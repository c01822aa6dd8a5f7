import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.sparse import csgraph

from sklearn_mrf import GaussianModel, datasets, graphs, inference

EVIDENCE = {1: 2.0, 7: -1.0, 8: 0.5}


@pytest.fixture(params=["dense", "sparse"])
def model(request):
    K = datasets.make_gaussian_model(graphs.grid(3, 4), random_state=0).precision
    return GaussianModel(
        K.toarray() if request.param == "dense" else K, np.arange(12) / 5
    )


def schur(model):
    """Condition through the covariance, which the library never forms."""
    C, seen = np.linalg.inv(sparse.csr_array(model.precision).toarray()), list(EVIDENCE)
    gain = C[:, seen] @ np.linalg.inv(C[np.ix_(seen, seen)])
    mean = model.mean + gain @ (list(EVIDENCE.values()) - model.mean[seen])
    return mean, C - gain @ C[seen], C[np.ix_(seen, seen)]


def test_conditional_moments(model):
    mean, covariance, _ = schur(model)
    result = inference.marginals(model, EVIDENCE, return_std=True)
    assert_allclose(result.nodes, mean)
    assert_allclose(result.std**2, covariance.diagonal(), atol=1e-12)
    assert_allclose(
        result.edges,
        (covariance + np.outer(mean, mean))[tuple(model.edges.T)],
        atol=1e-12,
    )
    assert_allclose(inference.map_state(model, EVIDENCE), mean)


def test_samples(model):
    mean, covariance, _ = schur(model)
    samples = inference.sample(model, 100_000, EVIDENCE, random_state=0)
    assert_allclose(samples.mean(axis=0), mean, atol=0.015)
    assert_allclose(np.cov(samples.T), covariance, atol=0.015)


def test_log_partition_gives_the_evidences_density(model):
    density = stats.multivariate_normal(model.mean[list(EVIDENCE)], schur(model)[2])
    difference = (
        inference.log_partition(model, EVIDENCE).value
        - inference.log_partition(model).value
    )
    assert_allclose(difference, density.logpdf(list(EVIDENCE.values())))


@pytest.mark.parametrize("shape", [(60, 60), (3, 2000), (2000, 3)])
def test_a_laplacian_interpolates_between_two_sides(shape):
    """Multigrid solves the first two, and a factor the narrow band."""
    model = GaussianModel(csgraph.laplacian(graphs.grid(*shape).astype(float)))
    evidence = np.full(shape, np.nan)
    evidence[:, 0], evidence[:, -1] = 0, 1
    means = inference.marginals(model, evidence.ravel(), method="harmonic").nodes
    assert_allclose(
        means.reshape(shape),
        np.tile(np.linspace(0, 1, shape[1]), (shape[0], 1)),
        atol=1e-9,
    )


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_improper_conditional_is_refused(form):
    laplacian = csgraph.laplacian(0.1 * graphs.grid(4, 4).toarray())
    for K in (laplacian, [[1.0, 2], [2, 1]]):
        with pytest.raises(ValueError, match="not positive definite"):
            inference.marginals(GaussianModel(form(K)))

"""The kernels of logistic conditionals, against the same sums in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_mrf._kernels.logistic import BAND_WIDTH, CodedRows
from sklearn_mrf._utils.edges import symmetric_matrix
from sklearn_mrf.learning._binary._conditionals import Conditionals
from sklearn_mrf.learning._binary._data import BinaryData
from sklearn_mrf.learning._binary._lookup import lookup_loss
from sklearn_mrf.learning._binary._nodewise import _Regressions
from sklearn_mrf.learning._binary._optimise import Centred, Curvature, minimise
from sklearn_mrf.learning._settings import PathSettings, Settings


def table(n, p, on=0.5, gaps=0.0):
    """Return weighted rows, in which each odd column often copies the one before."""
    rng = np.random.default_rng(n)
    X = (rng.random((n, p)) < on).astype(np.int8)
    copies = rng.random((n, p // 2)) < 0.5
    X[:, 1::2] = np.where(copies, X[:, : p - 1 : 2], X[:, 1::2])
    X[rng.random((n, p)) < gaps] = -1
    return BinaryData(X, 0.1 + rng.random(n))


def graph(p, density, scale=1.0):
    rng = np.random.default_rng(p)
    edges = np.argwhere(np.triu(rng.random((p, p)) < density, 1))
    return edges, scale * rng.normal(size=len(edges)), rng.normal(size=p)


def naive_terms(data, W, biases, fill):
    seen = data.rows >= 0
    X = np.where(seen, data.rows, fill)
    fields = X @ W + biases
    shares = seen * data.frequencies[:, None] / data.total
    R = shares * (expit(fields) - X)
    return (shares * np.logaddexp(0, (1 - 2 * X) * fields)).sum(), X.T @ R, R.sum(0)


@pytest.mark.parametrize("form", [Conditionals, lookup_loss])
@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize(
    ("n", "p", "on", "density"),
    [(1, 2, 0.5, 1), (64, 5, 0.5, 0), (1100, 37, 0.5, 0.2), (700, 33, 0.02, 0.9)],
)
def test_both_forms_of_the_pseudo_likelihood(form, gaps, n, p, on, density):
    data = table(n, p, on, gaps)
    edges, weights, biases = graph(p, density)
    fill = np.linspace(0.1, 0.9, p)
    found = form(data, edges, fill if gaps else None, 2)(weights, biases)
    W = symmetric_matrix(edges, weights, p)
    value, cross, d_biases = naive_terms(data, W, biases, fill)
    expected = value, (cross + cross.T)[tuple(edges.T)], d_biases
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one, other, rtol=1e-12, atol=1e-14)


# Odds serve the first scale, underflow in a product at the next, and overflow at last.
@pytest.mark.parametrize("scale", [1, 25, 1e4])
@pytest.mark.parametrize("run", [1, 3, 6])
def test_look_ups_hold_for_any_weights(scale, run):
    p = BAND_WIDTH
    data = table(200, p)
    W = scale * (1 - np.eye(p))
    biases = np.linspace(-1, 1, p)
    rows = CodedRows(data.rows, data.frequencies / data.total, None, run)
    d_W, d_biases = np.empty((p, p)), np.empty(p)
    found = rows.terms(0, W, biases, d_W, d_biases), d_W, d_biases
    for one, other in zip(found, naive_terms(data, W, biases, 0), strict=True):
        assert_allclose(one, other, rtol=1e-12, atol=1e-14)


def test_hessian_is_the_gradients_derivative_and_its_blocks_invert():
    data = table(600, 14)
    edges, weights, biases = graph(14, 0.6, 0.3)
    loss, space = Conditionals(data, edges, None, None), Centred(data, edges)
    assert 0 < np.count_nonzero(loss.n_cases == 600) < 14
    theta = np.concatenate([weights, biases])
    blocks, diagonal = loss.hessian(*space.unpack(theta))
    units = np.eye(len(theta))
    H = np.array([blocks.times(unit) for unit in units])

    def gradient(at):
        return space.gradient(*loss(*space.unpack(at))[1:])

    slopes = [(gradient(theta + h) - gradient(theta - h)) / 2e-5 for h in 1e-5 * units]
    assert_allclose(H, slopes, atol=1e-7)
    assert_allclose(diagonal, H.diagonal())
    is_free = np.arange(len(theta)) % 3 > 0
    expected = np.zeros_like(H)
    for i in range(14):
        own = is_free & np.append((edges == i).any(axis=1), np.arange(14) == i)
        expected[np.ix_(own, own)] += np.linalg.inv(H[np.ix_(own, own)])
    inverses = blocks.local_inverses(diagonal, is_free.view(np.uint8))
    assert_allclose([inverses.times(unit) for unit in units], expected, atol=1e-9)


@pytest.mark.parametrize(("l1", "positive"), [(0, False), (0.004, False), (0, True)])
def test_newton_finds_the_same_optimum_in_few_steps(l1, positive):
    levels = np.random.default_rng(0).integers(3, size=(300, 4))
    levels[:200, 1] = levels[:200, 0]
    data = BinaryData(np.eye(3, dtype=np.int8)[levels].reshape(300, 12))
    edges = graph(12, 1)[0]
    loss = Conditionals(data, edges, None, None)
    settings = Settings(l2=0.01, positive=positive, tol=1e-8)
    slow = minimise(loss, data, edges, settings, None, l1, 2)
    curvature = Curvature(loss.hessian, 1)
    quick = minimise(loss, data, edges, settings, None, l1, 2, curvature)
    assert quick.problem is None
    assert quick.n_iter < 20
    assert_allclose(quick.model.edge_weights, slow.model.edge_weights, atol=1e-3)
    assert_allclose(quick.loss, slow.loss, atol=1e-6)
    short = replace(settings, max_iter=2)
    cut = minimise(loss, data, edges, short, None, l1, 2, curvature)
    assert "after 2 iterations" in cut.problem


@pytest.mark.parametrize(("n", "on"), [(90, 0.5), (3000, 0.5), (3000, 0.05)])
def test_nodewise_path_meets_the_optimality_conditions(n, on):
    data = table(n, 14, on)
    settings = PathSettings(tol=1e-10)
    solver, largest = _Regressions(data, graph(14, 1)[0], settings, False).start(1)
    centred = np.column_stack([np.delete(data.rows - data.means, 1, 1), np.ones(n)])
    shares = data.frequencies / data.total
    for alpha in largest * 0.7 ** np.arange(20):
        loss, size = solver.solve(alpha)
        beta = solver.coefficients
        fields, y = centred @ beta, data.rows[:, 1]
        assert_allclose(loss, shares @ (np.logaddexp(0, fields) - y * fields))
        gradient = (shares * (expit(fields) - y)) @ centred
        is_in = beta[:-1] != 0
        assert size == is_in.sum()
        assert np.abs(gradient).max() < alpha + 1e-9
        wanted = -alpha * np.sign(beta[:-1])
        assert_allclose(gradient[:-1][is_in], wanted[is_in], atol=1e-9)
        assert abs(gradient[-1]) < 1e-9
    assert size > 10

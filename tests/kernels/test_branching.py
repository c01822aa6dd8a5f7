import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp, softmax

from sklearn_mrf._kernels import branching, rbm

M, Q = 7, 19
STATES = np.array(list(itertools.product([0.0, 1.0], repeat=M)))


def cells(scale):
    """Return the kernel's arguments, and the naive log potential of some rows."""
    rng = np.random.default_rng(0)
    W, J = rng.normal(0, scale, (M, Q)), np.triu(rng.normal(0, scale, (M, M)), 1)
    a, c = rng.normal(0, scale, M), rng.normal(0, scale, Q)

    def score(X):
        return X @ a + (X @ J * X).sum(axis=1) + np.logaddexp(0, X @ W + c).sum(axis=1)

    links = np.ascontiguousarray(np.hstack([W, (J + J.T)[:, ::-1]]))
    return (links, np.r_[c, a[::-1]], rng.random(M)), score


@pytest.mark.parametrize("scale", [0.5, 8])
def test_enough_particles_are_every_state(scale):
    arguments, score = cells(scale)
    log_sum, states, shares, chances = branching.grow(*arguments, 2**M, 0)
    assert log_sum == pytest.approx(logsumexp(score(STATES)), rel=1e-12)
    assert (states.T == STATES).all()
    assert_allclose(shares, softmax(score(STATES)), rtol=1e-10)
    assert (chances == 1).all()


def test_few_particles_are_unbiased():
    arguments, score = cells(0.4)
    log_z = logsumexp(score(STATES))
    sums = []
    for seed in range(2000):
        log_sum, states, shares, chances = branching.grow(*arguments, 6, seed)
        weights = shares * np.exp(log_sum - log_z)
        sums.append([weights.sum(), *states @ weights])
    assert_allclose(weights * chances, np.exp(score(states.T) - log_z))
    errors = np.mean(sums, axis=0) - [1, *softmax(score(STATES)) @ STATES]
    assert (np.abs(errors) < 4 * np.std(sums, axis=0) / np.sqrt(len(sums))).all()


def test_equal_particles_do_not_all_take_one_value():
    states = branching.grow(np.zeros((30, 30)), np.zeros(30), np.zeros(30), 256, 0)[1]
    assert_allclose(states.mean(axis=1), 0.5, atol=4 * 0.5 / 16)


def test_flip_ratios():
    rng = np.random.default_rng(0)
    W, a, c = rng.normal(0, 3, (M, Q)), rng.normal(size=M), rng.normal(size=Q)

    def score(X):
        return X @ a + np.logaddexp(0, X @ W + c).sum(axis=1)

    gains = [score(np.abs(STATES - flip)) - score(STATES) for flip in np.eye(M)]
    found = branching.flip_ratios(STATES @ W + c, W, a, STATES.T)
    assert_allclose(found, np.exp(gains), rtol=1e-10)


@pytest.mark.parametrize(("p", "q"), [(5, 3), (70, 131)])
def test_annealed_layers_track_their_potentials_and_weights(p, q):
    rng = np.random.default_rng(0)
    W, b = rng.normal(size=(p, q)), rng.normal(size=p + q)
    log_odds, constants = rng.normal(size=(3, p + q)), rng.normal(size=3)
    tables = (
        rbm.LayerTables(W, b[:p], log_odds[:, :p]),
        rbm.LayerTables(W.T, b[p:], log_odds[:, p:]),
    )
    states = (rng.random((16, p + q)) < expit(log_odds[0])).astype(np.uint8)

    def potential():
        return states @ b + (states[:, :p] @ W * states[:, p:]).sum(axis=1)

    def tempered(beta):
        scores = states @ log_odds.T + constants
        return beta * potential() + logsumexp((1 - beta) * scores, axis=1)

    before, expected = potential(), tempered(0.5) - tempered(0.2)
    potentials, log_weights = before.copy(), np.zeros(16)
    betas = np.array([0.2, 0.5])
    rbm.anneal(*tables, states, p, constants, betas, potentials, log_weights, 0)
    assert_allclose(log_weights, expected, atol=1e-4)
    assert_allclose(potentials, potential(), atol=1e-3)
    assert (potentials != before).mean() > 0.5

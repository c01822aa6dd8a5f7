import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import BernoulliRBM

from sklearn_mrf import BipartiteModel, IsingStructure, datasets, inference
from sklearn_mrf import RestrictedBoltzmannMachine as RBM
from sklearn_mrf.inference._binary._visible_rows import free_scores
from sklearn_mrf.learning import Settings
from sklearn_mrf.learning._rbm import _losses

from .. import hard_cases
from ..helpers import brute_force, density_split, with_gaps

METHODS = ["pcd", "cd", "exact", "bp", "pl"]


@pytest.fixture(scope="module")
def digits():
    X = np.random.default_rng(0).permutation(datasets.load_binary_digits()[0])
    return X[:1400], X[1400:]


@pytest.fixture(scope="module")
def mixture():
    """Two prototypes, each seen through 15% noise."""
    rng = np.random.default_rng(0)
    return (
        (rng.integers(2, size=(1200, 1)) == np.arange(8) % 2)
        ^ (rng.random((1200, 8)) < 0.15)
    ).astype(float)


@pytest.mark.parametrize(
    ("make_loss", "model"),
    [
        (_losses.exact_loss, datasets.make_bipartite_model(5, 3, 1, random_state=0)),
        (_losses.exact_loss, datasets.make_bipartite_model(3, 5, 1, random_state=0)),
        (_losses.exact_loss, datasets.make_checkerboard_model(4, 7, random_state=0)),
        (_losses.bethe_loss, datasets.make_bipartite_model(5, 3, 1, random_state=0)),
        (
            lambda *_: _losses.marginal_pseudo_loss,
            datasets.make_bipartite_model(5, 3, 1, random_state=0),
        ),
    ],
)
def test_gradients_equal_finite_differences(make_loss, model):
    loss, mask, rng = (
        make_loss(model, Settings()),
        model.connectivity,
        np.random.default_rng(0),
    )
    X, shares = (
        rng.integers(2, size=(9, model.n_visible)).astype(float),
        rng.dirichlet(np.ones(9)),
    )

    def terms(theta):
        W, (edges, a, c) = (
            np.zeros(mask.shape),
            np.split(theta, np.cumsum([mask.sum(), model.n_visible])),
        )
        W[mask] = edges
        return loss(X, shares, W, a, c)

    theta = np.r_[model.weights[mask], model.visible_biases, model.hidden_biases]
    _, dW, da, dc = terms(theta)
    assert_allclose(
        np.r_[dW[mask], da, dc],
        optimize.approx_fprime(theta, lambda t: terms(t)[0], 1e-6),
        atol=1e-5,
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("share", [0, 0.3])
def test_every_method_finds_a_mixture(method, share, mixture):
    agreements = (mixture == np.arange(8) % 2).sum(axis=1)
    truth = np.log(
        sum(0.85**k * 0.15 ** (8 - k) for k in (agreements, 8 - agreements)) / 2
    ).mean()
    machine = RBM(1, method=method, random_state=0).fit(with_gaps(mixture, share))
    assert machine.score(mixture) == pytest.approx(truth, abs=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_connectivity_sign_and_prior(method, mixture):
    mask = np.arange(8) % 2 == np.arange(2)[:, None]
    mask[0, 1] = True
    free, prior = (
        RBM(2, method=method, connectivity=mask, positive=True, l2=l2, random_state=0)
        .fit(mixture)
        .components_
        for l2 in (0.1, 30)
    )
    assert not free[~mask].any()
    assert free.min() >= 0
    assert free[0, 1] < 0.05
    assert free[1, 1] > 2
    assert np.abs(prior).sum() < 0.8 * np.abs(free).sum()


def test_init_survives_clone_and_is_the_start():
    truth = datasets.make_checkerboard_model(3, 4, random_state=0)
    X = inference.sample(truth, 50, random_state=0)[:, :6]
    machine = clone(RBM(6, init=truth, learning_rate=1e-9, n_iter=1)).fit(X)
    assert_allclose(machine.components_, truth.weights, atol=1e-6)
    assert (machine.model_.connectivity == truth.connectivity).all()
    with pytest.raises(ValueError, match="n_components is 256"):
        RBM(init=truth).fit(X)


@pytest.mark.parametrize("method", ["pcd", "cd"])
def test_ais_agrees_with_enumeration(method, digits):
    model = RBM(20, method=method, n_iter=30, random_state=0).fit(digits[0]).model_
    estimate, exact = (
        inference.log_partition(model, method=m, random_state=0)
        for m in ("ais", "auto")
    )
    assert exact.kind == "exact"
    assert abs(estimate.value - exact.value) < 3 * estimate.stderr < 0.15


@pytest.mark.slow
def test_sparse_pixels():
    train, test, baseline, truth = hard_cases.sparse_pixels()
    machine = RBM(16, random_state=0).fit(sparse.csr_array(train[:500]))
    assert machine.score(test) > (baseline + 3 * truth) / 4
    assert (machine.transform(test).std(axis=0) > 0.2).sum() >= 8


@pytest.mark.slow
def test_beats_bernoulli_rbm(digits):
    train, test = digits
    ours, peer = RBM(random_state=0).fit(train), BernoulliRBM(random_state=0).fit(train)
    theirs = BipartiteModel(
        peer.components_, peer.intercept_visible_, peer.intercept_hidden_
    )
    assert ours.log_partition().stderr < 0.1
    assert (
        ours.score(test)
        > 1
        + free_scores(theirs, test).mean()
        - inference.log_partition(theirs, random_state=0).value
    )


@pytest.mark.slow
def test_defaults_beat_chow_liu_on_nltcs():
    train, _, test = density_split("nltcs")
    assert (
        RBM(random_state=0).fit(train).score(test)
        > IsingStructure("chow-liu").fit(train).score(test) + 0.6
    )


def test_it_drops_in_for_bernoulli_rbm():
    X = (load_digits().data[:200] / 16).astype(np.float32)
    peer = BernoulliRBM(5, n_iter=2, random_state=0).fit(X)
    ours = RBM(**peer.get_params()).fit(X)
    for name in (
        "components_",
        "intercept_visible_",
        "intercept_hidden_",
        "h_samples_",
    ):
        assert (getattr(ours, name).shape, getattr(ours, name).dtype) == (
            getattr(peer, name).shape,
            np.float32,
        )
        setattr(peer, name, getattr(ours, name))
    assert_allclose(ours.transform(sparse.csr_array(X)), peer.transform(X), atol=1e-6)
    assert ours.gibbs(X).dtype == bool
    assert ours.gibbs(X[0]).shape == (64,)
    with pytest.raises(ValueError, match="grey values have no likelihood"):
        ours.score_samples(X)
    with pytest.raises(ValueError, match="MinMaxScaler"):
        ours.fit(16 * X)


@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array])
def test_the_pseudo_likelihood_of_grey_values_is_the_mean_of_bernoulli_rbms(container):
    X = load_digits().data[:40, 18:23] / 16
    X[0] = X[0].round()
    peer = BernoulliRBM(3, learning_rate=1, random_state=0).fit(X)
    W, a, c = peer.components_, peer.intercept_visible_, peer.intercept_hidden_
    ours = RBM(3, init=BipartiteModel(W, a, c), n_iter=0).fit(X)

    def potential(rows):
        return np.exp(rows @ a) * (1 + np.exp(rows @ W.T + c)).prod(axis=1)

    flipped = np.array([potential(abs(cell - X)) for cell in np.eye(5)])
    terms = np.log(potential(X) / (potential(X) + flipped))
    assert_allclose(ours.pseudo_log_likelihood(container(X)), terms.sum(axis=0))
    # The peer takes one cell of each row at random.
    assert np.isclose(5 * terms, peer.score_samples(X)).any(axis=0).all()
    with pytest.raises(ValueError, match="grey values and NaN"):
        ours.pseudo_log_likelihood(with_gaps(X, 0.1))


def test_gibbs_steps_reach_the_model(mixture):
    machine, states = (
        RBM(2, n_iter=1, random_state=0).fit(mixture[:, :4]),
        np.zeros((20_000, 4)),
    )
    for _ in range(30):
        states = machine.gibbs(states)
    joint, chances, _ = brute_force(machine.model_.to_binary())
    assert_allclose(
        states.T @ states.astype(float) / 20_000,
        ((joint.T * chances) @ joint)[:4, :4],
        atol=0.015,
    )


@pytest.mark.parametrize("size", [1, 7, 10, 1000])
def test_partial_fit_moves_as_far_for_any_chunk_size(size):
    """Far from the data, the visible biases move at a known speed."""
    start = BipartiteModel(
        np.zeros((1, 3)), np.full(3, -30.0), [0], connectivity=np.zeros((1, 3))
    )
    machine = RBM(1, init=start, learning_rate=0.01, random_state=0)
    for first in range(0, 1000, size):
        machine.partial_fit(np.ones((1000, 3))[first : first + size])
    assert_allclose(
        machine.intercept_visible_ + 30, 0.01 * 5000 * np.log1p(100 / 5000), rtol=1e-3
    )


def test_a_small_chunk_leaves_its_modes_though_its_array_is_reused():
    X = 1.0 * (np.random.default_rng(0).random((10, 64)) < 0.2)
    weights = 1.0 + np.arange(10)
    at_once, later = (
        RBM(100, random_state=0).partial_fit(X, None, weights).model_ for _ in range(2)
    )
    expected = at_once._modes
    X[:] = 1 - X
    weights[:] = 1
    assert len(expected) > 0
    assert (pickle.loads(pickle.dumps(later))._modes == expected).all()


def test_partial_fit_learns(mixture):
    machine = RBM(2, random_state=0)
    for chunk in np.array_split(np.tile(mixture, (8, 1)), 300):
        machine.partial_fit(chunk)
    assert (
        machine.score(mixture)
        > RBM(2, method="exact", random_state=0).fit(mixture).score(mixture) - 0.1
    )


def test_early_stopping_keeps_the_best_epoch(digits, capsys):
    machine = RBM(
        64,
        n_iter=500,
        early_stopping=True,
        n_iter_no_change=10,
        verbose=1,
        random_state=0,
    ).fit(digits[0][:150])
    curve = machine.learning_curve_
    assert len(curve) - 1 == machine.n_iter_ == curve["validation"].idxmax() + 10 < 500
    assert curve["train"].iloc[-1] > curve["train"].iloc[0]
    assert "Epochs" in capsys.readouterr().err


def test_the_learning_curve_estimates_the_pseudo_likelihood(mixture):
    machine = RBM(2, n_iter=5, random_state=0).fit(mixture)
    assert machine.learning_curve_["train"].iloc[-1] == pytest.approx(
        machine.pseudo_log_likelihood(mixture).mean(), rel=0.15
    )


@pytest.mark.parametrize("rate", [30, 1e6, 1e38])
def test_divergence_is_an_error(rate, digits):
    with pytest.raises(ValueError, match=r"diverged.*Lower learning_rate"):
        RBM(16, learning_rate=rate, n_iter=2, random_state=0).fit(
            digits[0].astype(np.float32)
        )


def test_pl_says_when_it_runs_off():
    X = np.repeat([[0, 0, 0], [1, 1, 1], [1, 1, 0]], 30, axis=0)
    with pytest.warns(ConvergenceWarning, match="at infinity"):
        RBM(2, method="pl", l2=0, random_state=0).fit(X)


def test_bp_says_when_it_fails(mixture):
    start = BipartiteModel(np.full((4, 8), 3.0), np.full(8, -6.0), np.full(4, -12.0))
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        RBM(4, method="bp", init=start).fit(mixture[:, [0, 2, 4, 6] * 2])


def test_exact_refuses_two_large_layers(digits):
    with pytest.raises(ValueError, match=r"too wide.*method='pcd'"):
        RBM(40, method="exact").fit(digits[0])


def test_transform_marginalises_missing_grey_cells():
    model = datasets.make_bipartite_model(3, 1, 2, random_state=0)
    machine = RBM(1, init=model, n_iter=0).fit([[0.2, 0.5, 1]])
    (w0, w1, w2), a = model.weights[0], model.visible_biases[2]
    odds = (
        model.hidden_biases[0]
        + 0.3 * w0
        + w1
        + np.logaddexp(0, a + w2)
        - np.logaddexp(0, a)
    )
    assert machine.transform([[0.3, 1, np.nan]])[0, 0] == pytest.approx(expit(odds))


@pytest.mark.parametrize("seed", range(3))
def test_the_default_step_suits_strongly_clustered_rows(seed):
    rng = np.random.default_rng(0)
    X = (rng.random((500, 1)) < 0.5) ^ (rng.random((500, 40)) < 0.05)
    assert RBM(random_state=seed).fit(X).score(X) > 0.6 * 40 * np.log(0.5)


def test_population_sized_weights(mixture):
    machine = RBM(1, n_iter=2, weight_kind="frequency", random_state=0).fit(
        mixture, sample_weight=np.full(1200, 1e12)
    )
    assert (
        machine.score(mixture)
        > RBM(1, method="exact", random_state=0).fit(mixture).score(mixture) - 0.02
    )


def test_a_chunk_without_usable_rows_changes_nothing(mixture):
    machine = RBM(2, missing="drop").partial_fit(mixture)
    before = machine.components_
    assert (
        machine.partial_fit([[np.nan, *mixture[0, 1:]]]).components_ == before
    ).all()

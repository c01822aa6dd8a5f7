"""The options of RestrictedBoltzmannMachine."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import BipartiteModel, RestrictedBoltzmannMachine

from .tables import distance, two_clusters

SAMPLED = ["pcd", "cd"]
BATCH = ["exact", "bp", "pl"]
X = two_clusters()

sampled = pytest.mark.parametrize("method", SAMPLED)
both_ways_to_train = pytest.mark.parametrize("train", ["fit", "partial_fit"])


def machine(method, n_components=1, **options):
    defaults = {"l2": 0.1, "random_state": 0}
    return RestrictedBoltzmannMachine(n_components, method=method, **defaults | options)


def never_on(n_columns):
    """Return a model whose chains stay off, so a bias's gradient is its data mean."""
    no_edges = np.zeros((1, n_columns))
    biases = np.full(n_columns, -40.0)
    return BipartiteModel(no_edges, biases, [0], connectivity=no_edges)


@pytest.mark.parametrize("method", SAMPLED + BATCH)
def test_n_components_counts_the_hidden_units(method):
    fit = machine(method, 3, n_iter=2, tol=1).fit(X)
    assert fit.components_.shape == (3, 6)
    assert fit.transform(X[:4]).shape == (4, 3)


@pytest.mark.parametrize("method", SAMPLED + BATCH)
@pytest.mark.parametrize("sign", [1, -1])
def test_init_decides_which_cluster_turns_the_hidden_unit_on(method, sign):
    start = BipartiteModel(np.full((1, 6), sign), np.full(6, -sign / 2), [-3 * sign])
    assert (sign * machine(method, init=start).fit(X).components_ > 1).all()


@sampled
@both_ways_to_train
@pytest.mark.parametrize(("rate", "batch_size"), [(0.01, 5), (0.03, 20)])
def test_an_epoch_takes_one_step_of_learning_rate_a_batch(
    method, train, rate, batch_size
):
    fit = machine(
        method, init=never_on(3), learning_rate=rate, batch_size=batch_size, n_iter=1
    )
    getattr(fit, train)(np.ones((100, 3)))
    n_steps = 100 // batch_size
    taken = np.arange(n_steps)
    decay = 1 - taken / n_steps if train == "fit" else 1 / (1 + taken / 5000)
    assert_allclose(fit.intercept_visible_ + 40, rate * decay.sum(), rtol=1e-6)
    assert fit.learning_rate_ == rate
    assert fit.h_samples_.shape == (batch_size, 1)


@sampled
@pytest.mark.parametrize("n_iter", [2, 7])
def test_n_iter_counts_the_epochs(method, n_iter):
    fit = machine(method, n_iter=n_iter).fit(X)
    assert fit.n_iter_ == n_iter
    assert len(fit.learning_curve_) == n_iter + 1


@pytest.mark.parametrize("method", BATCH)
@pytest.mark.parametrize("n_iter", [1, 3])
def test_n_iter_cuts_the_optimiser_short(method, n_iter):
    with pytest.warns(ConvergenceWarning, match="n_iter"):
        assert machine(method, n_iter=n_iter).fit(X).n_iter_ == n_iter


@pytest.mark.parametrize("method", BATCH)
def test_a_smaller_tol_comes_closer_to_the_optimum(method):
    loose, tight, optimum = (machine(method, tol=t).fit(X) for t in (1e-2, 1e-6, 1e-7))
    assert loose.n_iter_ < tight.n_iter_
    assert distance(tight.components_, optimum.components_) < 1e-3
    assert distance(loose.components_, optimum.components_) > 1e-2


@sampled
@both_ways_to_train
@pytest.mark.parametrize("k", [1, 4])
def test_k_counts_the_gibbs_steps_of_an_update(method, train, k):
    """One tiny update leaves the chains' hidden unit k steps from its start."""
    weight = 4.0
    start = BipartiteModel([[weight, weight]], [-2.0, -2.0], [-6.0])
    n_chains = 20_000
    fit = machine(
        method, init=start, k=k, batch_size=n_chains, n_iter=1, learning_rate=1e-9
    )
    getattr(fit, train)(np.ones((n_chains, 2)))

    # The hidden unit is a two-state Markov chain, through the count of units on.
    on = expit(-2 + weight * np.array([0, 1]))
    counts = np.column_stack([(1 - on) ** 2, 2 * on * (1 - on), on**2])
    from_off, from_on = counts @ expit(-6 + weight * np.arange(3))
    chance = expit(-6 + 2 * weight)
    for _ in range(k):
        chance = chance * from_on + (1 - chance) * from_off
    assert fit.h_samples_.mean() == pytest.approx(chance, abs=0.015)


@sampled
def test_partial_fit_honours_l2_positive_and_connectivity(method):
    rows = np.tile(np.abs(X - [0, 0, 0, 0, 0, 1]), (10, 1))
    start = BipartiteModel(np.ones((1, 6)), np.full(6, -0.5), [-3])

    def weights(**options):
        fit = machine(method, init=start, learning_rate=0.1, **options)
        return fit.partial_fit(rows).components_[0]

    free = weights()
    assert free[5] < -1
    assert weights(positive=True).min() >= 0
    assert np.abs(weights(l2=1000)).sum() < np.abs(free).sum() / 2
    masked = weights(connectivity=[[1, 1, 0, 1, 0, 0]])
    assert np.flatnonzero(masked).tolist() == [0, 1, 3]


@sampled
@pytest.mark.parametrize("fraction", [0.25, 0.7])
def test_validation_fraction_is_kept_out_of_training(method, fraction):
    """In batches of one, the biases move half a step for each training row."""
    fit = machine(method, init=never_on(3), learning_rate=1e-3, batch_size=1, n_iter=1)
    fit.set_params(early_stopping=True, validation_fraction=fraction)
    fit.fit(np.ones((4000, 3)))
    n_trained = 2 * (fit.intercept_visible_ + 40) / 1e-3
    assert_allclose(n_trained / 4000, 1 - fraction, atol=0.03)


@sampled
@pytest.mark.parametrize("patience", [2, 7])
def test_early_stopping_waits_n_iter_no_change_epochs(method, patience):
    fit = machine(method, 4, n_iter=100, n_iter_no_change=patience)
    fit.set_params(early_stopping=True).fit(X)
    assert fit.n_iter_ == fit.learning_curve_["validation"].idxmax() + patience < 100
    fit.set_params(early_stopping=False).fit(X)
    assert fit.n_iter_ == 100
    assert "validation" not in fit.learning_curve_


def test_max_memory_bounds_the_junction_tree():
    """Both layers are too large to enumerate, but each unit has one neighbour."""
    rows = np.tile(X, 5)
    fit = machine("exact", 30, connectivity=np.eye(30, dtype=bool), tol=1e-2)
    assert fit.set_params(max_memory=1e6).fit(rows).components_.any()
    with pytest.raises(ValueError, match="too wide"):
        fit.set_params(max_memory=8).fit(rows)


@sampled
@pytest.mark.parametrize("verbose", [0, 1])
def test_verbose_shows_a_progress_bar(method, verbose, capsys):
    machine(method, n_iter=2, verbose=verbose).fit(X)
    assert ("Epochs" in capsys.readouterr().err) == bool(verbose)


@pytest.mark.parametrize("method", SAMPLED + BATCH)
def test_random_state_seeds_the_training(method):
    first, again, other = (
        machine(method, n_iter=2, tol=1, random_state=seed).fit(X).components_
        for seed in (1, 1, 2)
    )
    assert distance(first, again) == 0 < distance(first, other)

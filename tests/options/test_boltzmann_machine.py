"""The options of BoltzmannMachine and of its summary."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import BoltzmannMachine

from .tables import all_states, binary_chain, distance, two_clusters

ITERATIVE = ["exact", "pl", "bp"]
CHAIN = [(0, 1), (1, 2), (2, 3), (3, 4)]
X = binary_chain()


def machine(method, **options):
    defaults = {"l2": 0.1, "graph": CHAIN, "random_state": 0}
    return BoltzmannMachine(method=method, **defaults | options)


@pytest.mark.parametrize("method", [*ITERATIVE, "cd", "pmm"])
def test_graph_holds_the_only_weights(method):
    edges = [[0, 1], [0, 4], [2, 3]]
    weights = machine(method, graph=edges).fit(X).weights_
    assert np.argwhere(np.triu(weights)).tolist() == edges


@pytest.mark.parametrize("method", ITERATIVE)
@pytest.mark.parametrize("l2", [2, 30])
def test_l2_balances_the_gradient_of_the_total_likelihood(method, l2):
    """At the optimum the slope in each weight is l2 times that weight."""
    fit = machine(method, l2=l2).fit(X)
    if method == "pl":
        residuals = X - expit(X @ fit.weights_ + fit.biases_)
        slopes = X.T @ residuals + residuals.T @ X
    else:
        # On a chain, belief propagation is exact.
        states = all_states(5)
        counts = len(X) * np.exp(fit.score_samples(states))
        slopes = X.T @ X - (states.T * counts) @ states
    assert_allclose(np.diag(slopes, 1), l2 * np.diag(fit.weights_, 1), atol=0.01)


def test_l2_shrinks_contrastive_divergence_as_it_does_the_likelihood():
    weak, strong = (machine("exact", l2=l2).fit(X).weights_ for l2 in (0.1, 30))
    sampled = machine("cd", l2=30).fit(X).weights_
    assert distance(sampled, strong) < 0.05
    assert distance(sampled, weak) > 0.5


def test_l2_is_a_number_of_uniform_rows_for_moment_matching():
    smoothed = machine("pmm", l2=32).fit(X)
    padded = machine("pmm", l2=0).fit(np.vstack([X, all_states(5)]))
    assert_allclose(smoothed.weights_, padded.weights_)
    assert_allclose(smoothed.biases_, padded.biases_)


@pytest.mark.parametrize("method", [*ITERATIVE, "cd"])
def test_positive_holds_a_negative_weight_at_zero(method):
    assert machine(method, positive=False).fit(X).weights_[1, 2] < -1
    held = machine(method, positive=True).fit(X).weights_
    assert held[1, 2] == pytest.approx(0, abs=1e-3)
    assert held[0, 1] > 1


def test_more_gibbs_steps_take_contrastive_divergence_to_the_likelihood():
    """On the wrong graph, short chains settle somewhere else."""
    rows = two_clusters(2000)[:, :5]
    exact = machine("exact").fit(rows).weights_
    short, long = (machine("cd", k=k).fit(rows).weights_ for k in (1, 20))
    assert distance(long, exact) < 0.05
    assert distance(short, exact) > 0.2


@pytest.mark.parametrize("method", ITERATIVE)
@pytest.mark.parametrize("max_iter", [1, 3])
def test_max_iter_cuts_the_fit_short(method, max_iter):
    with pytest.warns(ConvergenceWarning):
        assert machine(method, max_iter=max_iter).fit(X).n_iter_ == max_iter


@pytest.mark.parametrize("method", ITERATIVE)
def test_a_smaller_tol_comes_closer_to_the_optimum(method):
    loose, tight, optimum = (machine(method, tol=t).fit(X) for t in (3e-2, 1e-6, 1e-7))
    assert loose.n_iter_ < tight.n_iter_
    assert distance(tight.weights_, optimum.weights_) < 1e-4
    assert distance(loose.weights_, optimum.weights_) > 1e-3


def test_contrastive_divergence_runs_max_iter_updates_and_is_judged_by_tol():
    assert machine("cd", max_iter=40, tol=10).fit(X).n_iter_ == 40
    with pytest.warns(ConvergenceWarning, match="80 updates.*tol=1e-06"):
        machine("cd", max_iter=80, tol=1e-6).fit(X)


@pytest.mark.parametrize("method", ITERATIVE)
def test_warm_start_leaves_nothing_to_do(method):
    cold = machine(method, warm_start=False).fit(X)
    first = cold.n_iter_
    assert cold.fit(X).n_iter_ == first > 3
    assert cold.set_params(warm_start=True).fit(X).n_iter_ <= 1


def test_warm_start_gives_contrastive_divergence_a_head_start():
    optimum = machine("exact").fit(X).weights_

    def error(warm_start):
        fit = machine("exact", warm_start=warm_start).fit(X)
        fit.set_params(method="cd", max_iter=4, tol=np.finfo(float).max)
        return distance(fit.fit(X).weights_, optimum)

    assert error(True) < error(False) / 2


def test_random_state_seeds_contrastive_divergence():
    first, again, other = (
        machine("cd", max_iter=40, tol=10, random_state=seed).fit(X).weights_
        for seed in (1, 1, 2)
    )
    assert distance(first, again) == 0 < distance(first, other)


def test_max_memory_bounds_the_junction_tree():
    assert machine("exact", max_memory=1e5).fit(X).weights_.any()
    with pytest.raises(ValueError, match="too wide"):
        machine("exact", max_memory=8).fit(X)


@pytest.mark.parametrize("method", ["exact", "pl"])
@pytest.mark.parametrize("level", [0.5, 0.99])
def test_level_sets_the_width_of_the_intervals(method, level):
    table = machine(method).fit(X).summary(X, level=level)
    low, high = stats.norm.interval(level, table["estimate"], table["std_error"])
    assert_allclose(table["low"], low)
    assert_allclose(table["high"], high)


@pytest.mark.parametrize("method", ["exact", "pl"])
def test_four_times_the_weight_halves_the_standard_errors(method):
    # With so many cases, the sandwich's correction for leverage has faded.
    weights = np.full(len(X), 1000)
    fit = machine(method, l2=0, weight_kind="frequency")
    plain = fit.fit(X, sample_weight=weights).summary(X, sample_weight=weights)
    fit.fit(X, sample_weight=4 * weights)
    heavy = fit.summary(X, sample_weight=4 * weights)
    assert_allclose(heavy["std_error"], plain["std_error"] / 2, rtol=1e-4)

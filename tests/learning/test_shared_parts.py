"""What every family plugs into: settings, learner records, EM and path selection."""

from dataclasses import FrozenInstanceError, replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_mrf import BoltzmannMachine, GaussianMRF, IsingStructure, inference
from sklearn_mrf.learning import Fit, PathSettings, Settings
from sklearn_mrf.learning._binary import GRAPH_LEARNERS, BinaryData
from sklearn_mrf.learning._em import Settling, expectation_maximisation
from sklearn_mrf.learning._selection import Candidate, least_ebic

from ..helpers import random_model, with_gaps

BITS = inference.sample(random_model(0, 6, scale=2.5), 400, random_state=0)


def test_settings_are_frozen_and_know_their_names():
    with pytest.raises(TypeError, match="l_2"):
        Settings(l_2=1)
    with pytest.raises(AttributeError, match="l_2"):
        _ = Settings().l_2
    with pytest.raises(FrozenInstanceError):
        Settings().l2 = 1
    with pytest.raises(ValueError, match="l2 must be a number of at least 0"):
        replace(PathSettings(), l2=-1)


@pytest.mark.parametrize("method", ["exact", "pl", "pmm"])
def test_wrapping_a_learner_leaves_its_fit_alone(method, monkeypatch):
    X = with_gaps(BITS, 0.2)
    machine = BoltzmannMachine(method, l2=2, random_state=0)
    expected = machine.fit(X).weights_
    learner = GRAPH_LEARNERS[method]
    monkeypatch.setitem(
        GRAPH_LEARNERS, method, replace(learner, fit=partial(learner.fit))
    )
    assert_array_equal(machine.fit(X).weights_, expected)


class Linkage:
    """Dempster, Laird & Rubin's counts (125, 18, 20, 34), whose first cell is a sum."""

    def expect(self, theta):
        return 125 * theta / (2 + theta)

    def change(self, before, after):
        return abs(after - before)

    @staticmethod
    def maximise(hidden, _):
        return Fit((hidden + 34) / (hidden + 34 + 18 + 20))


def test_em_reaches_a_closed_form_optimum_or_says_that_it_has_not():
    settling = Settling(tolerance=1e-12, max_steps=99, complaint="{steps} steps")
    settled = expectation_maximisation(0.0, Linkage.maximise, Linkage(), settling)
    # The likelihood equation is 197 t^2 - 15 t - 68 = 0.
    assert settled.fit.model == pytest.approx(np.roots([197, -15, -68]).max())
    assert settled.problem is None
    hasty = replace(settling, max_steps=2)
    settled = expectation_maximisation(0.0, Linkage.maximise, Linkage(), hasty)
    assert settled.annotate(settled.fit).problem == "2 steps"


@pytest.mark.parametrize(("first_of_ties", "expected"), [(True, "b"), (False, "c")])
def test_ebic_settles_ties_as_asked(first_of_ties, expected):
    path = [Candidate("a", 9, 0, 0), Candidate("b", 4, 1, 1), Candidate("c", 2, 2, 2)]
    best = least_ebic(path, 2, lambda *_: False, first_of_ties=first_of_ties)
    assert (best.fit, best.scores) == (expected, [9, 6, 6])


@pytest.mark.parametrize(
    "estimator",
    [
        BoltzmannMachine("pl", graph=[(0, 1), (2, 5)]),
        IsingStructure("l1-logistic", alpha="cv", n_alphas=10),
        GaussianMRF("glasso", alpha="cv", n_alphas=10),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_every_visible_density_has_an_adjacency_and_n_jobs(estimator):
    X = with_gaps(BITS, 0.1)
    one = estimator.set_params(n_jobs=1, random_state=0).fit(X)
    matrix = getattr(one, "weights_", getattr(one, "partial_correlation_", None))
    assert 0 < one.adjacency_.sum() < 36
    assert_array_equal(one.adjacency_, matrix != 0)
    expected = one.transform(X), one.predict(X)
    two = estimator.set_params(n_jobs=2).fit(X)
    assert_allclose((two.transform(X), two.predict(X)), expected, atol=1e-12)


@pytest.mark.parametrize("n_pairs", [3, 190])
def test_weighted_pair_means_of_few_pairs_and_of_all(n_pairs):
    rng = np.random.default_rng(0)
    rows = (rng.random((70, 20)) < 0.2).astype(np.int8)
    weights = rng.uniform(0.5, 2, 70)
    pairs = np.column_stack(np.triu_indices(20, 1))[:n_pairs]
    found = BinaryData(rows, weights=weights).pair_means(pairs)
    both = rows[:, pairs].all(axis=2)
    assert_allclose(found, weights @ both / weights.sum(), rtol=1e-12)

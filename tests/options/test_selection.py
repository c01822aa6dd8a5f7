"""The options by which the two structure learners choose a penalty."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from sklearn_mrf import GaussianMRF, IsingStructure

from .tables import all_states, binary_chain, gaussian_chain

LEARNERS = {
    "gaussian": GaussianMRF(method="glasso", alpha="ebic"),
    **{
        method: IsingStructure(method=method, alpha="ebic", calibrate=False)
        for method in ("l1-logistic", "pl", "exact", "glasso")
    },
}
every_learner = pytest.mark.parametrize("name", LEARNERS)

pytestmark = pytest.mark.filterwarnings("ignore:The selected graph is empty")


def learner(name, **options):
    short_path = {"n_alphas": 4, "min_ratio": 0.2, "random_state": 0}
    return clone(LEARNERS[name]).set_params(**short_path | options)


def rows_for(name):
    return gaussian_chain() if name == "gaussian" else binary_chain()


def one_path(fit):
    """Return the path, or the first node's where each node has its own."""
    return fit.path_.query("node == 0") if "node" in fit.path_ else fit.path_


@every_learner
def test_gamma_adds_its_charge_to_each_edge(name):
    X = rows_for(name)
    bic = one_path(learner(name, alpha="ebic", gamma=0).fit(X))
    ebic = one_path(learner(name, alpha="ebic", gamma=0.7).fit(X))
    # A regression picks among p - 1 neighbours, and a joint model among p^2 pairs.
    p = X.shape[1]
    charge = 2 * np.log(p - 1) if name == "l1-logistic" else 4 * np.log(p)
    assert bic["n_edges"].max() > 0
    assert_allclose(
        ebic["score"] - bic["score"], 0.7 * charge * bic["n_edges"], atol=1e-6
    )


@every_learner
def test_a_larger_gamma_selects_fewer_edges(name):
    X = rows_for(name)
    fits = [learner(name, alpha="ebic", gamma=g, n_alphas=8) for g in (0, 3, 6, 100)]
    sizes = [fit.fit(X).adjacency_.sum() for fit in fits]
    assert sizes == sorted(sizes, reverse=True)
    assert len(set(sizes)) >= 3
    assert sizes[-1] == 0


@every_learner
@pytest.mark.parametrize("alpha", ["ebic", "cv"])
@pytest.mark.parametrize(("n_alphas", "min_ratio"), [(3, 0.5), (5, 0.3)])
def test_n_alphas_and_min_ratio_lay_out_the_path(name, alpha, n_alphas, min_ratio):
    fit = learner(name, alpha=alpha, n_alphas=n_alphas, min_ratio=min_ratio, n_folds=2)
    alphas = one_path(fit.fit(rows_for(name)))["alpha"].to_numpy()
    assert_allclose(alphas / alphas[0], np.geomspace(1, min_ratio, n_alphas))


@every_learner
def test_a_larger_alpha_keeps_fewer_edges(name):
    X = rows_for(name)
    alphas = (0.002, 0.3 if name == "gaussian" else 0.06, 1.0)
    fits = [learner(name, alpha=alpha).fit(X) for alpha in alphas]
    many, few, none = (fit.adjacency_.sum() for fit in fits)
    assert many > few > none == 0
    assert tuple(fit.alpha_ for fit in fits) == alphas


def held_out_loss(name, fit, row):
    if name in ("gaussian", "exact"):
        return -fit.score_samples(row)[0]
    return -fit.pseudo_log_likelihood(row)[0]


@every_learner
def test_as_many_folds_as_rows_leave_one_out(name):
    """These are the only folds that do not depend on how the rows are dealt."""
    X = gaussian_chain(8)[:, :3] if name == "gaussian" else all_states(3)
    weights = np.array([40.0, 12, 9, 17, 6, 11, 14, 35])
    # Standardising would give each training set a scale of its own.
    options = {"standardize": False} if name == "gaussian" else {}
    search = learner(name, alpha="cv", n_folds=8, split_weights=False, n_alphas=2)
    search.set_params(min_ratio=0.5, **options).fit(X, sample_weight=weights)
    last = search.path_.iloc[-1]

    sizes = []
    losses = []
    for held in np.eye(8, dtype=bool):
        fit = learner(name, alpha=last["alpha"], **options)
        fit.fit(X[~held], sample_weight=weights[~held])
        sizes.append(fit.adjacency_.sum() / 2)
        losses.append(held_out_loss(name, fit, X[held]))
    assert last["n_edges"] == np.mean(sizes)
    # The regressions' intercepts are not the biases that cross-validation scores.
    if name != "l1-logistic":
        expected = np.average(losses, weights=weights)
        assert last["score"] == pytest.approx(expected, abs=1e-3)


@every_learner
def test_split_weights_lets_copies_of_a_row_vouch_for_each_other(name):
    noise = np.random.default_rng(0).normal(size=(20, 5))
    X = noise if name == "gaussian" else noise > 0
    split = learner(name, alpha="cv", n_folds=3, min_ratio=0.05, split_weights=True)
    split.set_params(weight_kind="frequency")
    whole = clone(split).set_params(split_weights=False)
    for fit in (split, whole):
        fit.fit(X, sample_weight=np.full(20, 50))
    assert split.alpha_ == split.path_["alpha"].min()
    assert whole.alpha_ > split.alpha_
    assert whole.path_["score"].min() > split.path_["score"].min()


@every_learner
def test_random_state_deals_the_folds(name):
    X = rows_for(name)
    search = learner(name, alpha="cv", n_folds=2, n_alphas=2)
    first, again, other = (
        search.set_params(random_state=seed).fit(X).path_["score"] for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)

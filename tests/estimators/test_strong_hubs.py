"""Binary and mixed hubs that their leaves all but determine."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_array_equal

from sklearn_mrf import (
    BinaryModel,
    IsingStructure,
    MixedMRF,
    graphs,
    inference,
    network,
)

from ..helpers import with_gaps

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def star(n, n_leaves, flipped, seed, share_on=0.5):
    """Return a hub, and then copies of it with a share of their cells flipped."""
    rng = np.random.default_rng(seed)
    hub = rng.random((n, 1)) < share_on
    return np.hstack([hub, hub ^ (rng.random((n, n_leaves)) < flipped)]).astype(float)


def assert_stars(fits):
    spokes = np.array([fit.adjacency_[0, 1:] for fit in fits])
    n_edges = sum(fit.adjacency_.sum() / 2 for fit in fits)
    assert spokes.mean() > 0.9
    assert 1 - spokes.sum() / n_edges < 0.07


@pytest.mark.parametrize(
    ("n", "flipped", "share_on", "gaps"),
    [(100, 0.15, 0.5, 0), (1000, 0.05, 0.15, 0), (200, 0.15, 0.5, 0.1)],
)
def test_the_leaves_of_a_binary_hub_are_linked_to_it_alone(n, flipped, share_on, gaps):
    tables = (star(n, 25, flipped, seed, share_on) for seed in range(5))
    tables = (with_gaps(X, gaps) for X in tables)
    assert_stars([IsingStructure(calibrate=False).fit(X) for X in tables])


def test_so_are_those_of_a_measurement_in_a_mixed_table():
    fits = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        hub = rng.normal(size=(100, 1))
        items = rng.logistic(size=(100, 15)) < 2.5 * hub
        scores = rng.normal(size=(100, 15)) + 1.2 * hub
        fits.append(MixedMRF().fit(np.hstack([hub, items, scores])))
    assert_stars(fits)


def test_two_hubs_are_linked_although_their_leaves_determine_them():
    first, second = (star(600, 12, 0.15, seed) for seed in range(2))
    agree = np.random.default_rng(2).random(600) < 0.8
    is_reversed = (first[:, 0] == second[:, 0]) != agree
    second[is_reversed] = 1 - second[is_reversed]
    fit = IsingStructure().fit(np.hstack([first, second]))
    # Log odds of 4 ** 2, within three standard errors.
    assert fit.weights_[0, 13] == pytest.approx(np.log(16), abs=0.6)


def test_a_hubs_graph_follows_its_columns_when_they_move():
    X = star(100, 25, 0.15, 0)
    order = np.random.default_rng(0).permutation(26)
    moved = IsingStructure(calibrate=False).fit(X[:, order]).adjacency_
    graph = IsingStructure(calibrate=False).fit(X).adjacency_
    assert_array_equal(moved, graph[np.ix_(order, order)])


def test_no_column_of_a_tight_grid_is_taken_for_a_hub():
    weights = 2.0 * graphs.grid(6, 6).toarray()
    truth = BinaryModel(weights, -weights.sum(axis=1) / 2)
    for seed in range(4):
        X = inference.sample(truth, 150, random_state=seed)
        assert IsingStructure(calibrate=False).fit(X).adjacency_.sum(axis=0).max() <= 5


def false_share(weights, n, n_tables):
    """Return the mean share of false edges, and the last fit with its table."""
    truth = BinaryModel(weights, -weights.sum(axis=1) / 2)
    shares = []
    for seed in range(n_tables):
        X = inference.sample(truth, n, random_state=seed)
        fit = IsingStructure(calibrate=False).fit(X)
        shares.append(np.mean(weights[fit.adjacency_] == 0))
    return np.mean(shares), fit, X


def test_hubs_that_share_their_leaves_are_not_linked_to_each_other():
    weights = np.zeros((27, 27))
    weights[:3, 3:] = 1.6 * np.random.default_rng(0).choice([-1, 1], (3, 24))
    assert false_share(weights + weights.T, 200, 8)[0] < 0.07


def test_an_edge_that_near_copies_rival_is_in_the_model_but_not_in_the_network():
    share, fit, X = false_share(2.5 * graphs.grid(6, 6).toarray(), 250, 8)
    assert share < 0.07
    doubtful = tuple(np.transpose(fit.undecided_))
    assert not fit.adjacency_[doubtful].any()
    assert fit.model_.weights.toarray()[doubtful].all()
    assert f"leaves out {len(fit.undecided_)} selected" in network.describe(fit)
    assert MixedMRF().fit(X).undecided_ == fit.undecided_
    # A constant column and a gap each renumber the columns on the way.
    padded = np.column_stack([np.zeros(len(X)), X])
    moved = IsingStructure(calibrate=False).fit(padded).undecided_
    assert_array_equal(np.subtract(moved, 1), fit.undecided_)
    gappy = IsingStructure(calibrate=False).fit(with_gaps(X, 0.001))
    assert len({*gappy.undecided_} & {*fit.undecided_}) > len(fit.undecided_) / 2


@pytest.mark.parametrize("design", ["plain", "weights", "groups", "gaps"])
def test_summary_has_a_spoke_as_its_leafs_own_regression_does(design):
    X = star(3000, 12, 0.1, 0)
    rng = np.random.default_rng(0)
    given = {
        "weights": {"sample_weight": rng.uniform(0.8, 1.2, len(X))},
        "groups": {"groups": np.arange(len(X)) // 10},
    }.get(design, {})
    others = sm.add_constant(X[:, :-1])
    peer = sm.Logit(X[:, -1], others).fit(disp=False)
    X = with_gaps(X, 0.01) if design == "gaps" else X
    table = IsingStructure(calibrate=False).fit(X, **given).summary(X, **given)
    spoke = table.iloc[11]
    assert spoke["estimate"] == pytest.approx(peer.params[1], abs=peer.bse[1])
    assert spoke["std_error"] == pytest.approx(peer.bse[1], rel=0.25)


def test_summary_covers_the_spokes_and_the_pairs_of_leaves():
    tables = []
    for seed in range(8):
        X = star(400, 10, 0.05, seed)
        tables.append(IsingStructure(calibrate=False).fit(X).summary(X))
    table = pd.concat(tables)
    is_spoke = table["source"] == 0
    true = is_spoke * 2 * np.log(19)
    covered = true.between(table["low"], table["high"])
    assert covered.groupby(is_spoke).mean().min() >= 0.92
    assert (table["estimate"][is_spoke] > 0).mean() > 0.95

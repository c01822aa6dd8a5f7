"""The graph search where discrete columns differ in only a few rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import bernoulli
from scipy.stats.contingency import association, crosstab

from sklearn_mrf import BinaryModel, IsingStructure, MixedMRF, graphs, inference
from sklearn_mrf.learning._near_copies import NearCopies

from ..helpers import with_gaps

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GRID = graphs.grid(6, 6).toarray() != 0


def frozen_grid(n, seed):
    truth = BinaryModel(3.0 * GRID, -1.5 * GRID.sum(axis=1))
    return inference.sample(truth, n, random_state=seed).astype(float)


def beside_a_measurement(X):
    return np.column_stack([X, np.random.default_rng(0).normal(size=len(X))])


def fitted(X, kind):
    if kind == "mixed":
        return MixedMRF().fit(beside_a_measurement(X))
    X = with_gaps(X, 0.1) if kind == "gaps" else X
    return IsingStructure(calibrate=False).fit(X)


def edges_of(fit):
    return {tuple(pair) for pair in np.argwhere(np.triu(fit.adjacency_)).tolist()}


def chain_that_breaks(*n_rows):
    """Return 400 rows of a chain whose links break in so many separate rows."""
    breaks = np.repeat(np.arange(len(n_rows)), n_rows)
    flips = np.zeros((400, 1 + len(n_rows)))
    flips[np.arange(len(breaks)), 1 + breaks] = 1
    flips[::2, 0] = 1
    return flips.cumsum(axis=1) % 2


@pytest.mark.parametrize(
    "kind", ["binary", "gaps", pytest.param("mixed", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("n", [100, pytest.param(400, marks=pytest.mark.slow)])
def test_a_frozen_grid_gets_few_false_edges(n, kind):
    shares = []
    for seed in range(5):
        found = fitted(frozen_grid(n, seed), kind).adjacency_[:36, :36]
        shares.append((found & ~GRID).sum() / max(found.sum(), 1))
    assert np.mean(shares) < 0.07


@pytest.mark.parametrize("kind", ["binary", "mixed"])
def test_the_edges_at_columns_that_agree_by_chance_are_undecided(kind):
    fit = fitted(chain_that_breaks(30, 6, 0, 6, 30), kind)
    assert edges_of(fit) == {(0, 1), (4, 5)}
    assert len(fit.undecided_) == 3


@pytest.mark.parametrize("kind", ["binary", "mixed"])
def test_a_column_that_was_entered_twice_keeps_its_edges(kind):
    X = chain_that_breaks(30, 30, 30, 30)
    fit = fitted(X[:, [0, 1, 2, 3, 4, 2]], kind)
    assert edges_of(fit) == edges_of(fitted(X, kind)) | {(2, 5)}


def test_twins_whose_gaps_differ_are_twins_still():
    X = chain_that_breaks(30, 6, 0, 6, 30)
    X[200:220, 2] = X[300:320, 3] = np.nan
    assert edges_of(fitted(X, "binary")) == {(0, 1), (4, 5)}


def test_a_given_graph_tells_twins_apart():
    X = chain_that_breaks(30, 6, 0, 6, 30)
    X[200:220, 2] = np.nan
    assert IsingStructure(graph=graphs.grid(1, 6)).fit(X).undecided_ == []


def test_the_links_of_a_long_chain_of_near_copies_are_all_decided():
    fit = fitted(chain_that_breaks(*[4] * 20), "binary")
    assert edges_of(fit) == {(k, k + 1) for k in range(20)}


@pytest.mark.parametrize("kind", ["gaps", "mixed"])
def test_the_gaps_of_a_hub_do_not_link_its_near_copies(kind):
    rng = np.random.default_rng(0)
    hub = rng.random((2500, 1)) < 0.5
    X = np.hstack([hub, hub ^ (rng.random((2500, 14)) < 0.02)]).astype(float)
    fit = fitted(with_gaps(X, 0.1) if kind == "mixed" else X, kind)
    assert {pair for pair in edges_of(fit) if 15 not in pair} == {
        (0, leaf) for leaf in range(1, 15)
    }


@pytest.mark.parametrize("estimator", [IsingStructure(), MixedMRF()])
def test_a_network_that_is_mostly_undecided_says_so_and_keeps_its_density(estimator):
    X = frozen_grid(100, 0)
    table = beside_a_measurement(X) if isinstance(estimator, MixedMRF) else X
    with pytest.warns(UserWarning, match=r"has only \d of the \d+ selected edges"):
        estimator.fit(table)
    drawn = np.asarray(estimator.sample(500, random_state=0), dtype=float)[:, :36]
    assert np.corrcoef(drawn.T).mean() > 0.6


@pytest.mark.parametrize("seed", range(3))
def test_the_density_of_a_short_table_with_gaps_links_all_its_near_copies(seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((1100, 1)) < 0.5) ^ (rng.random((1100, 20)) < 0.02)
    fit = IsingStructure(random_state=0).fit(with_gaps(X[:100].astype(float), 0.1))
    entropy = np.log(2) + 20 * bernoulli.entropy(0.02)
    # Each column that was left independent would cost 0.6.
    assert fit.score(X[100:]) > -entropy - 1.5


@pytest.mark.slow
def test_no_rater_with_fewer_gaps_passes_for_what_they_all_rate():
    shares = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        errs = rng.random((100, 6)) < [0, *[0.04] * 5]
        X = (rng.integers(4, size=(100, 1)) + errs * rng.integers(1, 4, errs.shape)) % 4
        table = pd.DataFrame(X).mask(rng.random(X.shape) < 0.15).astype("category")
        found = MixedMRF().fit(table).adjacency_
        shares.append(found[1:, 1:].sum() / max(found.sum(), 1))
    assert np.mean(shares) < 0.07


def test_closeness_is_the_square_of_cramers_v_under_any_labels():
    rng = np.random.default_rng(0)
    first = rng.integers(3, size=200)
    second = np.where(rng.random(200) < 0.1, 0, (first + 1) % 3)
    levels = np.array([first, second, 2 - first, rng.integers(3, size=200)])
    levels[1, :20] = -1
    pairs = np.transpose(np.triu_indices(4, 1))
    near = NearCopies.among(pairs, levels, np.ones(200))
    square = association(crosstab(*levels[:2, 20:]).count) ** 2
    assert near.closeness.toarray()[1] == pytest.approx([square, 0, square, 0])
    assert near.has_twin.tolist() == [True, False, True, False]

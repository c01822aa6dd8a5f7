"""The default densities keep correlations that no one pair's test can show."""

import numpy as np
import pandas as pd
import pytest

from sklearn_mrf import GaussianMRF, IsingStructure, MixedMRF, network
from sklearn_mrf.learning._gaussian import GaussianData, missed_edges

from ..helpers import with_gaps

CORRELATION = 0.6


def two_tight_groups(n, seed, noise=0.15):
    """Two correlated traits, each measured four times with little noise."""
    rng = np.random.default_rng(seed)
    covariance = [[1, CORRELATION], [CORRELATION, 1]]
    traits = rng.multivariate_normal([0, 0], covariance, n)
    return traits.repeat(4, axis=1) + noise * rng.normal(size=(n, 8))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("missing", [0, 0.05])
def test_tight_groups_stay_correlated(seed, missing):
    X = two_tight_groups(200, seed)
    fit = GaussianMRF().fit(with_gaps(X, missing))
    drawn = np.corrcoef(fit.sample(5000, random_state=0).T)
    # Two standard errors of the table's own correlations.
    assert np.abs(drawn - np.corrcoef(X.T)).max() < 0.1
    exact = GaussianMRF("exact", graph=fit.adjacency_).fit(with_gaps(X, missing))
    assert fit.partial_correlation_ == pytest.approx(
        exact.partial_correlation_, abs=0.01
    )
    assert fit.unexplained_ or fit.adjacency_[:4, 4:].any()


@pytest.mark.parametrize("seed", range(3))
def test_they_do_so_beside_discrete_columns(seed):
    X = pd.DataFrame(two_tight_groups(200, seed)).add_prefix("x")
    rng = np.random.default_rng(seed)
    table = X.assign(
        site=rng.choice(list("abc"), 200), high=X["x0"] > rng.normal(size=200)
    )
    drawn = MixedMRF(random_state=0).fit(table).sample(5000)
    assert (drawn[X.columns].corr() - X.corr()).abs().max(axis=None) < 0.1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("missing", [0, 0.05])
@pytest.mark.parametrize(
    ("estimator", "cuts"),
    [
        (IsingStructure(), [0]),
        (MixedMRF(), [-1, -0.3, 0.3, 1]),
        (GaussianMRF(correlation="polychoric"), [-1, -0.3, 0.3, 1]),
    ],
)
def test_tight_groups_of_items_stay_correlated(estimator, cuts, missing):
    for seed in range(2):
        X = np.digitize(two_tight_groups(200, seed), cuts).astype(float)
        fit = estimator.fit(with_gaps(X, missing))
        drawn = np.asarray(fit.sample(5000, random_state=0), dtype=float)
        misses = (np.corrcoef(X.T) - np.corrcoef(drawn.T))[:4, 4:]
        # A miss of this size is what counts as plain.
        assert misses.mean() < 0.2
        left_out = fit.undecided_ + fit.unexplained_
        assert left_out or fit.adjacency_[:4, 4:].any()
        assert not any(fit.adjacency_[pair] for pair in left_out)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("n", "n_others", "noise", "missing"),
    [(5000, 0, 0.02, 0), (5000, 0, 0.02, 0.05), (400, 450, 0.1, 0)],
)
def test_tight_groups_of_items_stay_correlated_in_large_tables(
    n, n_others, noise, missing
):
    X = two_tight_groups(n, 0, noise) > 0
    others = np.random.default_rng(1).random((n, n_others)) < 0.4
    table = np.hstack([X, others]).astype(float)
    fit = IsingStructure().fit(with_gaps(table, missing))
    drawn = fit.sample(2000, random_state=0)[:, :8]
    assert (np.corrcoef(X.T) - np.corrcoef(drawn.T))[:4, 4:].mean() < 0.2


def groups_of_items(n, n_groups, size, noise, seed):
    """Near copies of traits that correlate by 0.7, and the same with 25% gaps."""
    rng = np.random.default_rng(seed)
    traits = rng.multivariate_normal(
        np.zeros(n_groups), 0.7 + 0.3 * np.eye(n_groups), n
    )
    X = traits.repeat(size, axis=1) + noise * rng.normal(size=(n, n_groups * size)) > 0
    return X, np.where(rng.random(X.shape) < 0.25, np.nan, X)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_links_between_tight_groups_keep_their_strength_despite_many_gaps():
    X, gappy = groups_of_items(6000, 4, 7, 0.03, 0)
    fit = IsingStructure().fit(gappy)
    misses = np.corrcoef(X.T) - np.corrcoef(fit.sample(20_000, random_state=0).T)
    # Maximum likelihood matches each edge's correlation, here to an error of 0.01.
    assert np.abs(misses[tuple(fit.model_.edges.T)]).max() < 0.04


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_groups_of_all_but_equal_items_are_linked_despite_gaps(seed):
    X, gappy = groups_of_items(1000, 4, 10, 0.01, seed)
    drawn = IsingStructure().fit(gappy).sample(5000, random_state=0)
    misses = np.corrcoef(X.T) - np.corrcoef(drawn.T)
    assert misses.reshape(4, 10, 4, 10).mean(axis=(1, 3)).max() < 0.2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "cuts"),
    [
        (GaussianMRF(), None),
        (MixedMRF(), None),
        (IsingStructure(), [0]),
        (MixedMRF(), [0]),
    ],
)
def test_the_further_edges_are_listed_apart_from_the_search_s(estimator, cuts):
    X = two_tight_groups(200, 0)
    table = pd.DataFrame(np.digitize(X, cuts) if cuts else X).add_prefix("x")
    # A constant column shifts the others' positions.
    table.insert(0, "constant", 0)
    fit = estimator.fit(table)
    assert fit.undecided_ == []
    ((first, second),) = fit.unexplained_
    assert first < "x4" <= second
    shown, held = (
        set(network.edge_table(one).set_index(["source", "target"]).index)
        for one in (fit, fit.model_)
    )
    assert held - shown == {(first, second)}
    assert fit.path_["n_edges"].iloc[-1] == len(shown)
    assert "also linked 1 further pair" in network.describe(fit)
    assert "leaves out" not in network.describe(fit)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [IsingStructure(), MixedMRF()])
def test_rare_columns_that_agree_by_chance_get_no_edge(estimator):
    X = np.random.default_rng(0).random((60, 120)) < 0.03
    fit = estimator.fit(X)
    assert fit.undecided_ == fit.unexplained_ == []


def test_heavy_tailed_noise_has_no_missed_correlations():
    empty = np.zeros((20, 20), dtype=bool)
    for seed in range(5):
        X = np.random.default_rng(seed).lognormal(0, 1, (100, 20))
        assert len(missed_edges(X, GaussianData(X), empty, 0.05)) == 0


@pytest.mark.filterwarnings("ignore")
def test_a_short_table_whose_edges_no_factor_can_scale_gets_a_density():
    # In these rows, the likeliest factor on the edges is negative.
    rng = np.random.default_rng(43)
    traits = rng.normal(size=(14, 2))
    table = pd.DataFrame(traits @ rng.normal(size=(2, 6)) + rng.normal(0, 0.3, (14, 6)))
    for k in range(4):
        table[f"high {k}"] = table[k] > table[k].median()
    independent = MixedMRF("pl", graph=[]).fit(table)
    assert MixedMRF(random_state=0).fit(table).score(table) > independent.score(table)

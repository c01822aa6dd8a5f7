"""The options of the network functions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats.mstats import mquantiles

from sklearn_mrf import GaussianMRF, network

from .tables import gaussian_chain

X = gaussian_chain(60)
FIELD = GaussianMRF(method="exact", weight_kind="frequency")
QUIET = {"random_state": 0, "verbose": 0}

both_resamplers = pytest.mark.parametrize("name", ["bootstrap", "stability"])


def resampled(name, n_resamples, **options):
    """Return the table with one row a resample."""
    result = getattr(network, name)(FIELD, X, n_resamples, **QUIET | options)
    assert result.n_resamples == n_resamples
    if name == "bootstrap":
        return pd.DataFrame(result.samples.toarray())
    return result.correlations


@pytest.mark.parametrize("level", [0.5, 0.8])
def test_level_sets_the_quantiles_of_the_bootstrap(level):
    result = network.bootstrap(FIELD, X, 25, level=level, **QUIET)
    tails = [(1 - level) / 2, (1 + level) / 2]
    type_6 = mquantiles(result.samples.toarray(), tails, alphap=0, betap=0, axis=0)
    assert_allclose(result.edges[["low", "high"]].T, type_6)


def test_threshold_is_the_correlation_that_a_stable_level_exceeds():
    coefficients = []
    for threshold in (-0.9, 0.9, 1):
        result = network.stability(
            FIELD, X, 30, measures=["strength"], threshold=threshold, **QUIET
        )
        # With under 20 resamples a level, more than 95% of them means all, and a
        # level needs those below it.
        worst = result.correlations.groupby("dropped")["strength"].min()
        expected = max(worst.index[worst.cummin() > threshold], default=0)
        assert result.cs_coefficient["strength"] == expected
        assert result.threshold == threshold
        coefficients.append(expected)
    assert coefficients[0] > coefficients[1] > coefficients[2] == 0


def test_measures_pick_the_columns_in_their_order():
    chosen = ["closeness", "expected_influence"]
    fit = GaussianMRF(method="exact", weight_kind="frequency").fit(X)
    assert network.centrality(fit, chosen).equals(network.centrality(fit)[chosen])
    some = network.stability(FIELD, X, 4, measures=chosen, **QUIET)
    every = network.stability(FIELD, X, 4, **QUIET)
    assert list(some.cs_coefficient.index) == chosen
    pd.testing.assert_frame_equal(
        some.correlations, every.correlations[["dropped", *chosen]]
    )


def test_a_hundred_times_the_weight_makes_the_bootstrap_ten_times_narrower():
    plain = resampled("bootstrap", 30)
    heavy = resampled("bootstrap", 30, sample_weight=np.full(len(X), 100))
    assert plain.std().mean() / heavy.std().mean() == pytest.approx(10, rel=0.25)


def test_heavy_weights_make_centrality_stable():
    plain = resampled("stability", 10)
    heavy = resampled("stability", 10, sample_weight=np.full(len(X), 1000))
    assert plain["strength"].min() < 0.99 < heavy["strength"].min()


@both_resamplers
def test_random_state_seeds_the_resamples(name):
    first, again, other = (resampled(name, 3, random_state=s) for s in (1, 1, 2))
    assert len(first) == 3
    assert first.equals(again)
    assert not first.equals(other)


@both_resamplers
@pytest.mark.parametrize("verbose", [0, 1])
def test_verbose_shows_a_progress_bar(name, verbose, capsys):
    resampled(name, 2, verbose=verbose)
    assert ("Resamples" in capsys.readouterr().err) == bool(verbose)

"""The bootstrap where the rows leave an edge undecided, or its weight unbounded."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from scipy.stats import poisson

from sklearn_mrf import IsingStructure, MixedMRF, network

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FLIPPED = 0.02
WEIGHT = -2 * logit(FLIPPED)


@pytest.fixture(scope="module", params=[100, 300])
def result(request):
    """A chain of eight near copies, and then two columns with an ordinary link."""
    chances = [0.5, *[FLIPPED] * 7, 0.5, 0.2]
    X = np.random.default_rng(0).random((request.param, 10)) < chances
    X = np.logical_xor.accumulate(X, axis=1)
    return network.bootstrap(IsingStructure(), X, 40, random_state=0, verbose=0)


def test_the_links_of_near_copies_are_covered(result):
    links = result.edges.query("target == source + 1 < 8")
    assert (links["low"] <= WEIGHT).all()
    assert (links["high"] >= WEIGHT).mean() > 0.8
    assert np.isfinite(result.edges[["low", "high"]].iloc[-1]).all()


def test_so_are_their_strengths(result):
    table = result.centrality.query("measure == 'strength'")
    true = WEIGHT * np.array([1, 2, 2, 2, 2, 2, 2, 1])
    assert ((table["low"][:8] <= true) & (true <= table["high"][:8])).all()
    assert np.isfinite(table["high"][8:]).all()


def test_no_node_is_found_stronger_than_one_without_an_upper_limit(result):
    highs = result.centrality.query("measure == 'strength'")["high"].to_numpy()
    table = result.differences("strength")
    weaker = np.where(table["difference"] > 0, table["second"], table["first"])
    assert np.isinf(highs[weaker]).any()
    assert not table["significant"][np.isinf(highs[weaker])].any()


def test_an_infinite_end_is_drawn_as_an_arrow(result):
    display = result.plot(max_edges=None)
    lines, *marks = display.ax_[0].collections
    assert np.isfinite(lines.get_segments()).all()
    n_marks = sum(len(one.get_offsets()) for one in marks)
    n_open = np.isinf(result.edges[["low", "high"]]).sum().sum()
    assert n_marks - len(result.edges) == n_open > 0


def short_chain():
    flips = np.random.default_rng(0).random((60, 6)) < [0.5, *[FLIPPED] * 5]
    return np.logical_xor.accumulate(flips, axis=1)


@pytest.mark.parametrize("alpha", ["ebic", "cv", 0.01])
def test_a_lasso_keeps_the_quantiles_of_its_resamples(alpha):
    estimator = IsingStructure(alpha=alpha)
    result = network.bootstrap(estimator, short_chain(), 3, random_state=0, verbose=0)
    assert_allclose(result.edges["high"], result.samples.toarray().max(axis=0))


def test_an_untested_partial_correlation_stays_on_its_scale():
    X = np.column_stack([short_chain(), np.random.default_rng(0).normal(size=60)])
    result = network.bootstrap(MixedMRF(), X, 3, random_state=0, verbose=0)
    assert (result.edges["low"].min(), result.edges["high"].max()) == (-1, 1)


@pytest.mark.parametrize("weight", [-3, -6])
def test_an_edge_with_an_empty_cell_is_covered(weight):
    X = np.repeat([[0, 0], [0, 1], [1, 0]], [110, 40, 50], axis=0)
    result = network.bootstrap(IsingStructure(), X, 10, random_state=0, verbose=0)
    # Either weight leaves that cell empty in over a third of such tables.
    assert poisson.pmf(0, 40 * 50 / 110 * np.exp(weight)) > 1 / 3
    assert result.edges["low"][0] < weight < result.edges["high"][0]
    strengths = result.centrality.query("measure == 'strength'")
    assert np.isinf(strengths["high"]).all()

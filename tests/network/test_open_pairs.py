"""The bootstrap where the rows leave an edge undecided, or its weight unbounded."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from scipy.stats import poisson
from scipy.stats.contingency import odds_ratio

from sklearn_mrf import BoltzmannMachine, IsingStructure, MixedMRF, network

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


def of_cells(counts):
    return np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], counts, axis=0)


def resampled(estimator, X, **options):
    return network.bootstrap(estimator, X, 40, random_state=0, verbose=0, **options)


def exact_interval(counts):
    table = np.reshape(counts, (2, 2))
    with np.errstate(divide="ignore"):
        return np.log(odds_ratio(table).confidence_interval())


@pytest.mark.parametrize("estimator", [IsingStructure(), BoltzmannMachine()], ids=repr)
@pytest.mark.parametrize("n_cases", [0, 1, 2])
@pytest.mark.parametrize("sign", [-1, 1])
def test_an_edge_and_its_sums_reach_the_exact_limit_of_a_thin_cell(
    estimator, n_cases, sign
):
    counts = [220, 80, 100, n_cases]
    far = -exact_interval(counts)[0]
    X = of_cells(counts)
    X[:, 1] ^= sign > 0
    result = resampled(estimator, X, measures=["strength", "expected_influence"])
    end = "high" if sign > 0 else "low"
    strength, _, influence, _ = result.centrality.to_dict("records")
    assert sign * result.edges[end][0] == pytest.approx(far, abs=0.45)
    # These are quantiles of 200 draws.
    assert strength["high"] == pytest.approx(far, rel=0.2)
    assert sign * influence[end] == pytest.approx(far, rel=0.2)


def test_an_empty_cell_of_rare_items_is_open_without_an_edge():
    counts = [250, 24, 26, 0]
    [edge] = resampled(IsingStructure(), of_cells(counts)).edges.itertuples()
    assert edge.weight == 0
    assert edge.low == exact_interval(counts)[0] == -np.inf
    assert 0 < edge.high < np.inf


def test_an_edge_of_one_case_is_not_found_weaker_than_it_may_be():
    thin, ample = [220, 80, 100, 1], [20, 400, 400, 10]
    X = np.full((sum(thin) + sum(ample), 4), np.nan)
    X[: sum(thin), :2], X[sum(thin) :, 2:] = of_cells(thin), of_cells(ample)
    estimator = IsingStructure(graph=[(0, 1), (2, 3)])
    [test] = resampled(estimator, X).differences("edges").itertuples()
    assert exact_interval(thin)[0] < test.second_value < test.first_value - 2
    assert not test.significant


def test_a_level_of_one_spans_all_resamples():
    result = resampled(IsingStructure(), of_cells([60, 40, 50, 90]), level=1)
    ends = result.samples.toarray().min(), result.samples.toarray().max()
    assert_allclose(result.edges[["low", "high"]].iloc[0], ends)


@pytest.mark.parametrize(("n_cases", "is_said"), [(0, True), (60, False)])
def test_the_methods_paragraph_counts_the_widened_intervals(n_cases, is_said):
    result = resampled(IsingStructure(), of_cells([220, 80, 100, n_cases]))
    assert ("For 1 pair that rested on few" in network.describe(result)) == is_said


def test_an_open_pair_stays_positive_if_its_machine_must():
    result = resampled(BoltzmannMachine(positive=True), of_cells([220, 80, 100, 0]))
    assert result.edges[["low", "high"]].to_numpy().tolist() == [[0, 0]]
    assert np.isfinite(result.centrality.query("measure == 'strength'")["high"]).all()


def test_an_arrow_runs_past_its_estimate():
    result = resampled(IsingStructure(), of_cells([200, 0, 60, 140]))
    [line] = result.plot().ax_[0].collections[0].get_segments()
    assert result.edges["high"][0] == np.inf
    assert line[0, 0] < result.edges["weight"][0] < line[1, 0]


@pytest.mark.parametrize("n_levels", [2, 3])
def test_a_mixed_pair_of_exclusive_rare_levels_is_open_without_an_edge(n_levels):
    X = of_cells([250, 24, 26, 0])
    X[-10:, 0] = n_levels - 1
    result = resampled(MixedMRF(), X)
    [edge] = result.edges.itertuples()
    assert edge.weight == 0
    assert edge.low < np.corrcoef(X.T)[0, 1] < edge.high


def test_a_clear_size_with_an_empty_cell_stays_clear_of_zero():
    X = of_cells([200, 0, 60, 140])
    X[-50:, 0] = 2
    [edge] = resampled(MixedMRF(kinds={0: "nominal"}), X).edges.itertuples()
    assert not edge.signed
    assert 0.5 < edge.low < edge.weight < edge.high

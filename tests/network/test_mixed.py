"""Network analysis and plots of a MixedMRF."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_mrf import MixedMRF, network, plots

from ..estimators.mixed_tables import EDGES, clinic

pytestmark = pytest.mark.filterwarnings("error")

X = clinic()
QUICK = MixedMRF("pl", l2=1, tol=1e-4)
QUIET = {"random_state": 0, "verbose": 0}


@pytest.fixture(scope="module")
def field():
    return MixedMRF(random_state=0).fit(X)


def pairs(table):
    return set(zip(table["source"], table["target"], strict=True))


def test_tables_and_measures(field):
    assert pairs(network.edge_table(field)) == EDGES
    strength = network.centrality(field)["strength"]
    assert_allclose(strength, np.abs(field.weights_).sum(axis=1))
    communities = network.communities(field)
    assert communities["site"] == communities["smokes"] != communities["score"]
    text = network.describe(field)
    assert "5 variables (1 binary, 1 ordinal, 1 nominal and 2 continuous)" in text

    table = network.predictability(field, X)
    predicted = field.predict(X)
    assert table["accuracy"]["site"] == pytest.approx(np.mean(predicted.site == X.site))
    errors = np.mean((predicted["dose"] - X["dose"]) ** 2)
    assert table["r2"]["dose"] == pytest.approx(1 - errors / np.var(X["dose"]))


def test_resamples_may_lack_a_level():
    table = X.assign(site=X["site"].mask(X.index == 0, "south"))
    fitted = MixedMRF().fit(table)
    result = network.bootstrap(fitted, table, 5, **QUIET)
    assert result.n_failed == 0
    assert pairs(result.edges[result.edges["low"] > 0]) == EDGES
    assert network.stability(QUICK, table, 10, **QUIET).n_failed == 0
    with pytest.raises(ValueError, match="not the rows of the fit"):
        network.bootstrap(fitted, table.assign(smokes=X["dose"] > 2), 2, **QUIET)


@pytest.mark.parametrize("paired", [False, True])
def test_a_comparison_finds_the_changed_edge(paired):
    other = clinic(seed=1, link=0)
    result = network.compare(QUICK, X, other, 19, paired=paired, **QUIET)
    assert result.structure.p_value == 0.05
    gaps = (result.edges["first"] - result.edges["second"]).abs()
    assert pairs(result.edges.loc[[gaps.idxmax()]]) == {("dose", "score")}


@pytest.mark.parametrize("steps", [[], [FunctionTransformer(pd.DataFrame.copy)]])
def test_groups_may_differ_in_levels_shares_and_units(steps):
    other = clinic(seed=1, shift=0.7)
    other.loc[:3, "site"] = "south"
    estimator = make_pipeline(*steps, QUICK) if steps else QUICK
    result = network.compare(estimator, X, other, 9, **QUIET)
    assert result.n_failed == 0
    assert result.structure.p_value > 0.1
    own = network.edge_table(clone(QUICK).fit(other))
    both = result.edges.merge(own, on=["source", "target"])
    assert_allclose(both["second"], both["weight"], atol=1e-3)


def test_groups_that_code_a_column_differently_are_refused():
    with pytest.raises(ValueError, match="share no level of column 'site'"):
        network.compare(QUICK, X, X.assign(site=X["site"].str[:2]), 5, **QUIET)


def test_displays(field):
    fit = plots.GoodnessOfFitDisplay.from_estimator(field, X, n_samples=2000)
    assert fit.means_["data"]["site = west"] == pytest.approx(np.mean(X.site == "west"))
    assert_allclose(fit.means_["model"], fit.means_["data"], atol=0.1)
    assert_allclose(fit.correlations_["model"], fit.correlations_["data"], atol=0.15)
    path = plots.PenaltyPathDisplay.from_estimator(field)
    assert "4 edges" in path.ax_[1].get_legend().get_texts()[0].get_text()
    plt.close("all")


def raised_at(site, seed):
    """Return rows in which one site scores higher."""
    rng = np.random.default_rng(seed)
    sites = rng.choice(["east", "north", "west"], 300)
    scores = rng.normal(size=(300, 2))
    return pd.DataFrame(
        {"site": sites, "score": scores[:, 0] + (sites == site), "age": scores[:, 1]}
    )


def test_edges_of_one_size_and_another_pattern_differ():
    first, second = raised_at("east", 0), raised_at("west", 1)
    result = network.compare(MixedMRF(), first, second, 19, **QUIET)
    edge = result.edges.iloc[0]
    assert edge["first"] == pytest.approx(edge["second"], abs=0.1)
    # The two sites' indicators have a correlation of -1/2.
    assert edge["difference"] == pytest.approx(np.sqrt(3) * edge["first"], rel=0.15)
    assert result.structure.statistic == edge["difference"]
    assert result.structure.p_value == edge["p_adjusted"] == 0.05


def test_a_difference_matches_nodes_and_levels_by_name():
    table = raised_at("east", 0)
    first = MixedMRF().fit(table)
    levels = {"site": ["west", "east", "north"]}
    reordered = MixedMRF(categories=levels).fit(table.iloc[:, ::-1])
    opposite = MixedMRF().fit(table.assign(score=-table["score"]))
    for second, factor in (reordered, 0), (opposite, 2):
        edges = plots.ComparisonDisplay.from_estimators(first, second).edges
        assert_allclose(edges["difference"], factor * edges["first"], atol=1e-6)
    plt.close("all")

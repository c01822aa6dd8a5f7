"""An edge to a nominal node has a size, which nothing may take for a positive sign."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import chdtr, chndtrinc

from sklearn_mrf import MixedMRF, datasets, graphs, inference, network, plots
from sklearn_mrf.network._differences import size_intervals

KINDS = ["nominal", "ordinal", "continuous", "binary"]
MODEL = datasets.make_mixed_model(graphs.grid(2, 2), KINDS, random_state=0)


def legend_of(owner):
    return [text.get_text() for text in owner.get_texts()]


def test_tables_say_which_edges_have_no_sign():
    edges = network.edge_table(MODEL)
    assert edges["signed"].tolist() == [False, False, True, True]
    assert (edges["weight"][:2] > 0).all()
    signs = network.to_networkx(MODEL).edges(data="signed")
    assert [sign for _, _, sign in signs] == edges["signed"].tolist()
    assert "no sign, which applies to 2 edges" in network.describe(MODEL)


def test_expected_influence_leaves_out_sizes():
    a, b, c, d = network.edge_table(MODEL)["weight"]
    table = network.centrality(MODEL, communities=[0, 1, 0, 1])
    assert_allclose(table["expected_influence"], [np.nan, c, d, c + d])
    assert_allclose(table["bridge_expected_influence"], [np.nan, 0, d, d])
    assert table["strength"][0] == pytest.approx(a + b)


@pytest.mark.parametrize("n_weights", [2, 9, 16])
@pytest.mark.parametrize("truth", [0, 3, 12])
def test_an_interval_covers_the_norm_of_noisy_weights(n_weights, truth):
    rng = np.random.default_rng(n_weights)
    estimates = rng.normal(size=(200, 1, n_weights)) + truth * np.eye(n_weights)[0]
    resampled = estimates + rng.normal(size=(200, n_weights))
    sizes = np.linalg.norm(estimates[:, 0], axis=-1)
    samples = np.linalg.norm(resampled, axis=-1)
    low, high = size_intervals(sizes, samples, 0.95)
    assert np.mean((low <= truth) & (truth <= high)) > 0.9
    assert ((low <= sizes) & (sizes <= high)).all()
    # With the noise known, the exact interval inverts a noncentral chi-square.
    tails = np.array([[0.975], [0.025]])
    is_positive = chdtr(n_weights, sizes**2) > tails
    exact = np.sqrt(np.where(is_positive, chndtrinc(sizes**2, n_weights, tails), 0))
    assert np.mean(high - low) < 1.15 * np.mean(np.maximum(exact[1], sizes) - exact[0])


def test_figures_draw_sizes_in_a_neutral_colour():
    diagram = plots.NetworkDisplay.from_estimator(MODEL)
    assert diagram.signed.tolist() == [False, False, True, True]
    pair = plots.ComparisonDisplay.from_estimators(MODEL, MODEL, panels="first")
    assert pair.edges["signed"].tolist() == [False, False, True, True]

    matrix = plots.WeightMatrixDisplay.from_estimator(MODEL)
    colours, greys = (im.to_rgba(im.get_array()) for im in matrix.ax_.images)
    assert (colours[0, 1] == 1).all()
    assert np.ptp(greys[0, 1, :3]) == 0 < greys[0, 1, 3]
    assert greys[1, 3, 3] == 0 < np.ptp(colours[1, 3, :3])
    assert "Size, no sign" in legend_of(matrix.ax_.get_legend())

    edges = network.edge_table(MODEL).assign(low=0.01, high=1, inclusion=1)
    display = plots.BootstrapDisplay(edges).plot()
    lines = display.ax_[0].collections[0].get_colors()
    is_neutral = np.ptp(lines[:, :3], axis=1) == 0
    assert (is_neutral != display.shown_["signed"]).all()
    assert "no sign (2)" in legend_of(display.figure_.legends[0])[-1]
    plt.close("all")


def test_resampled_sizes_are_compared_as_sizes():
    X = MODEL._as_table(inference.sample(MODEL, 400, dtype=float, random_state=0))
    options = {"random_state": 0, "verbose": 0}
    result = network.bootstrap(MixedMRF("pl", l2=0), X, 15, **options)
    edges = result.edges.set_index(["source", "target"])
    assert edges["signed"].tolist() == [False] * 3 + [True] * 3
    # No edge joins the corners, though every resample gives them a positive size.
    assert edges.loc[(0, 3), ["low", "inclusion"]].tolist() == [0, 1]
    assert edges.loc[(0, 1), "low"] > 0
    assert (result.differences()["second_value"] > 0).all()
    signed = result.differences(items=[(1, 3), (2, 3)])
    assert signed["second_value"][0] == edges.loc[(2, 3), "weight"] < 0
    with pytest.raises(ValueError, match=r"\(0, 1\).* have a size and no sign"):
        result.differences(absolute=False)
    influence = result.centrality.query("measure == 'expected_influence'")
    assert influence["low"].isna().tolist() == [True, False, False, False]

"""What the charts of a network's analysis show, read back from their artists."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_mrf import plots

NODES = [r"$\bad{$", "_b", ("c", 1), ("c", 2)]


def texts(display):
    return [text.get_text() for text in display.figure_.findobj(Text)]


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def dots(ax):
    marks = [one for one in ax.collections if isinstance(one, PathCollection)]
    return [np.ma.filled(one.get_offsets()[:, 0], np.nan) for one in marks]


def intervals(ax):
    lines = [one for one in ax.collections if isinstance(one, LineCollection)]
    return [np.array(one.get_segments())[:, :, 0] for one in lines]


def edge_table(*kinds):
    """Return so many rows of each weight, low, high and inclusion."""
    rows = [row for count, *row in kinds for _ in range(count)]
    table = pd.DataFrame(rows, columns=["weight", "low", "high", "inclusion"])
    return table.astype(float).assign(source=range(len(table)), target="x")


@pytest.fixture(scope="module")
def edges():
    return edge_table(
        (100, 0.5, 0.4, 0.6, 1),
        (5, -0.05, -0.1, 0, 0.6),
        (3, 0, 0, 0.1, 0.7),
        (92, 0, 0, 0.1, 0.1),
        (4800, 0, 0, 0, 0),
    )


def test_the_default_names_the_doubtful_edges_and_counts_the_rest(edges):
    display = plots.BootstrapDisplay(edges).plot()
    assert set(range(100, 108)) < set(display.shown_.index) < set(range(108))
    assert names(display.ax_[0])[-1] == "104 \N{EN DASH} x"
    assert display.ax_[0].get_title("left") == (
        "Least certain: all 5 doubtful edges, 52 of 100 firm edges,"
        " 3 of 4,895 absent pairs"
    )
    assert len(intervals(display.overview_ax_)[0]) == 200
    assert "4,800 pairs" in display.overview_ax_.get_title("left")


def test_a_number_of_edges_takes_the_strongest(edges):
    display = plots.BootstrapDisplay(edges).plot(max_edges=103)
    assert display.shown_["weight"].tolist() == [0.5] * 100 + [-0.05] * 3
    assert display.overview_ax_ is None
    with pytest.raises(ValueError, match="max_edges"):
        plots.BootstrapDisplay(edges).plot(max_edges="all")


def test_low_axes_keep_the_most_doubtful(edges):
    _, axes = plt.subplots(1, 2, figsize=(6, 1.1))
    display = plots.BootstrapDisplay(edges).plot(axes)
    assert sorted(display.shown_.index) == list(range(100, 108))


def test_a_dense_fit_is_doubted_by_its_intervals():
    table = edge_table((70, 0.3, 0.2, 0.4, 1), (2, 0.1, -0.2, 0.4, 1))
    assert {70, 71} < set(plots.BootstrapDisplay(table).plot().shown_.index)


def long_table(values):
    values = np.array(values, dtype=float)
    columns = {"value": values, "low": values - 1, "high": values + 2}
    return pd.DataFrame({"node": NODES, "measure": "$strength$", **columns})


def test_groups_and_intervals_share_one_standard_scale():
    groups = {"_men": long_table([1, 2, 3, 4]), "$w^$": long_table([5, 6, 7, 8])[::-1]}
    display = plots.CentralityDisplay(groups).plot(standardize=True)
    assert display.order_ == NODES[::-1]
    for k, values in enumerate(np.array([[4, 3, 2, 1], [8, 7, 6, 5]])):
        assert_allclose(dots(display.ax_)[k], (values - 4.5) / np.sqrt(6))
        ends = values[:, None] + [-1, 2]
        assert_allclose(intervals(display.ax_)[k], (ends - 4.5) / np.sqrt(6))
    display.figure_.canvas.draw()
    assert {*groups, *map(str, NODES)} <= set(texts(display))


@pytest.mark.parametrize("standardize", [False, True])
def test_an_undefined_centrality_has_a_word_and_no_dot(standardize):
    table = pd.DataFrame({"closeness": [2, np.nan, 2]}, ["a", "b", "c"])
    display = plots.CentralityDisplay(table).plot(standardize=standardize)
    assert names(display.ax_) == ["a", "c", "b"]
    assert_array_equal(np.isnan(dots(display.ax_)[0]), [False, False, True])
    (word,) = display.ax_.texts
    assert (word.get_text(), word.get_position()[1]) == ("undefined", 2)


def test_communities_stand_together_in_one_colour():
    display = plots.CentralityDisplay(long_table([1, 2, 3, 4]))
    homes = dict(zip(NODES, "xyxy", strict=True))
    display.plot(communities=homes)
    assert display.order_ == [NODES[k] for k in (2, 0, 3, 1)]
    colours = list(map(tuple, display.ax_.collections[-1].get_facecolors()))
    assert colours[0] == colours[1] != colours[2] == colours[3]
    with pytest.raises(ValueError, match="nothing for the node '_b'"):
        display.plot(communities={NODES[0]: "x"})
    with pytest.raises(ValueError, match="no measure 'closeness'"):
        display.plot(measures=["closeness"])


def difference_table(values):
    rows = [
        (a, b, values[a], values[b], abs(values[a] - values[b]) > 2)
        for a, b in combinations(values, 2)
    ]
    columns = ["first", "second", "first_value", "second_value", "significant"]
    return pd.DataFrame(rows, columns=columns)


def test_differences_are_sorted_by_value_with_their_tests():
    table = difference_table(dict(zip(NODES, [1, np.nan, -5, 2], strict=True)))
    display = plots.DifferenceDisplay(table).plot()
    assert display.order_ == [NODES[k] for k in (3, 0, 2, 1)]
    lightness = display.im_.to_rgba(display.im_.get_array())[..., 0]
    assert np.argwhere(lightness < 0.5).tolist() == [[0, 2], [1, 2], [2, 0], [2, 1]]
    assert (lightness[3] == 1).all()
    display.figure_.canvas.draw()
    assert {"Not tested", "undefined", "\N{MINUS SIGN}5"} <= set(texts(display))
    assert display.plot(max_items=2).order_ == [NODES[3], NODES[2]]
    assert display.ax_.get_xlabel() == "The 2 strongest of 4"


def test_edges_are_told_from_nodes_named_by_pairs():
    table = difference_table({("a", "b"): 2, ("a", "c"): 1})
    assert names(plots.DifferenceDisplay(table).plot().ax_)[0] == "a \N{EN DASH} b"
    nodes = plots.DifferenceDisplay(table, items="nodes").plot()
    assert names(nodes.ax_)[0] == "('a', 'b')"


def test_empty_tables_draw():
    plots.BootstrapDisplay(edge_table()).plot().figure_.canvas.draw()
    display = plots.DifferenceDisplay(difference_table({})).plot()
    assert "Nothing to compare" in texts(display)


def test_each_cs_coefficient_is_marked_and_written():
    table = pd.DataFrame({"dropped": [0.1, 0.5], "a": [0.9, 0.8], "b": [0.8, np.nan]})
    display = plots.StabilityDisplay(table, cs_coefficient={"b": 0.1, "a": 0.5}).plot()
    bars = [line for line in display.ax_.lines if line.get_markevery()]
    assert [bar.get_xdata()[-1] for bar in bars] == [50, 10]
    assert [text.get_text() for text in display.ax_.texts] == [
        "A: CS = 0.50",
        "B: CS = 0.10 (blank where undefined)",
    ]


def test_a_node_is_not_marked_at_the_penalty_of_another():
    path = pd.DataFrame(
        {
            "node": [NODES[2]] * 2 + [NODES[0]] * 2,
            "alpha": [0.2, 0.1] * 2,
            "score": [1.0, 2, 4, 3],
            "n_edges": [0, 1] * 2,
        }
    )
    _, axes = plt.subplots(2, sharey=True)
    plots.PenaltyPathDisplay(path, selected=[0.2, np.nan, 0.1]).plot(axes)
    marks = [line.get_xydata()[0] for line in axes[0].lines]
    assert_allclose(marks, [[0.2, 0], [0.1, 1]])
    assert names(axes[0]) == [str(NODES[2]), NODES[0]]
    assert_allclose(axes[0].collections[0].get_array(), [0, 1, 1, 0])


def test_the_weakest_edge_differs_from_none():
    weights = np.array([[0, 1, 1e-4], [1, 0, -1e-4], [1e-4, -1e-4, 0]])
    display = plots.WeightMatrixDisplay(weights).plot()
    colours = display.im_.to_rgba(display.im_.get_array())[..., :3]
    assert (colours[0, 0] == 1).all()
    assert colours[0, 2].argmin() == 0 and colours[0, 2].min() < 0.8
    assert colours[1, 2].argmin() == 2 and colours[1, 2].min() < 0.8
    assert {"No edge", "Weakest edges", "0.0001"} <= set(texts(display))

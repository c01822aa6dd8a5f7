import io
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_mrf import BinaryModel, GaussianModel, plots
from sklearn_mrf.plots import ComparisonDisplay, NetworkDisplay

from ..helpers import random_model
from . import geometry

GRID = np.column_stack(np.divmod(np.arange(12), 4))
GROUPS = 4 * ["Mood", "Sleep", "Worry"]
ITEMS = [f"How often has problem {k} bothered you of late?" for k in range(12)]


def display_of(seed, labels, density=0.3):
    rng = np.random.default_rng(seed)
    pairs = np.column_stack(np.triu_indices(len(labels), 1))
    pairs = pairs[rng.random(len(pairs)) < density]
    return NetworkDisplay(pairs, rng.normal(0, 0.2, len(pairs)), labels)


def chain(labels="abc", **options):
    return NetworkDisplay([(0, 1), (1, 2)], [-0.4, 0.1], labels, **options)


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("layout", "size", "engine"),
    [
        ("spring", (3, 4), "constrained"),
        ("circle", (7, 3), "tight"),
        (GRID, (5, 4), None),
    ],
)
def test_nothing_touches_in_any_axes(layout, size, engine):
    figure, ax = plt.subplots(figsize=(9, 9), layout=engine)
    display = display_of(0, [f"item {k}" for k in range(12)])
    display.plot(ax, layout=layout, rings=np.linspace(0, 1, 12))
    figure.set_size_inches(size)
    figure.set_dpi(150)
    figure.canvas.draw()
    assert geometry.faults(ax, display.weights) + geometry.legend_faults(figure) == []
    assert sum(text.get_visible() for text in ax.texts) > 12 + len(display.edges) / 2
    ends = [path[[0, -1]] for path in ax.collections[0].get_segments()]
    edges = display.edges[np.argsort(np.abs(display.weights))]
    assert_allclose(ends, np.array(list(display.layout_.values()))[edges], atol=1e-9)


def test_an_edge_threads_a_row_of_nodes_and_a_clear_one_is_straight():
    display = NetworkDisplay([(0, 11), (0, 1)], [0.3, 0.5], range(12))
    display.plot(layout=[(k, 0) for k in range(12)]).figure_.canvas.draw()
    assert geometry.faults(display.ax_, display.weights) == []
    assert len(display.ax_.collections[0].get_segments()[1]) == 2


def test_a_hub_with_no_room_for_its_name_gets_a_leader():
    spokes = np.exp(2j * np.pi * np.arange(9) / 9)
    layout = [(0, 0), *zip(spokes.real, spokes.imag, strict=True)]
    names = [f"variable {k}" for k in range(10)]
    star = NetworkDisplay([(0, k) for k in range(1, 10)], np.ones(9), names)
    star.plot(layout=layout, edge_labels=False).figure_.canvas.draw()
    assert geometry.faults(star.ax_, star.weights) == []
    assert len(star.ax_.lines[0].get_xdata()) == 3


def test_two_groups_fit_in_plain_subplots_at_one_size_with_the_whole_key():
    figure, axes = plt.subplots(1, 2, sharex=True, sharey=True)
    for seed, ax in enumerate(axes):
        options = {"rings": np.full(12, 0.4), "min_weight": 0.1 * seed}
        display = display_of(seed, [2 * item for item in ITEMS])
        display.plot(ax, layout=GRID, groups=GROUPS, edge_labels=False, **options)
    figure.canvas.draw()
    assert geometry.legend_faults(figure) == []
    assert geometry.faults(axes[0]) + geometry.faults(axes[1]) == []
    first, second = (geometry.discs(ax)[0] for ax in axes)
    assert_allclose(first - first[0], second - second[0], atol=1e-6)
    assert axes[0].get_legend() is None
    listed = " ".join(legend_texts(axes[1]))
    assert listed.index("Panel 2") < listed.index("Under 0.1 not drawn")
    assert all(f" {k} " in listed for k in range(12))


def test_a_least_weight_hides_edges_and_moves_nothing():
    display = display_of(1, range(6), 0.7)
    layout = display.plot().layout_
    assert display.plot(min_weight=0.1).layout_ == layout
    drawn = len(display.ax_.collections[0].get_segments())
    assert drawn == (np.abs(display.weights) >= 0.1).sum() < len(display.edges)
    assert "Under 0.1 not drawn" in legend_texts(display.ax_)


def test_a_circle_goes_group_by_group_and_a_key_follows():
    display = display_of(0, ITEMS).plot(layout="circle", groups=GROUPS)
    display.figure_.draw_without_rendering()
    x, y = np.array(list(display.layout_.values())).T
    assert_allclose(np.hypot(x, y), 1)
    clockwise = np.argsort(np.arctan2(x, y) % (2 * np.pi))
    assert [GROUPS[k] for k in clockwise] == sorted(GROUPS)
    codes = [text.get_text() for text in display.ax_.texts[:12]]
    assert codes == [str(k + 1) for k in range(12)]
    handles = display.ax_.get_legend().legend_handles
    rows = zip(handles, legend_texts(display.ax_), strict=True)
    key = {h.get_text(): text for h, text in rows if hasattr(h, "get_text")}
    assert [key[code] for code in codes] == ITEMS


def test_values_are_matched_by_name():
    labels = [("a", 1), pd.Timestamp("2020-01-01"), 7]
    index = pd.Index(labels, dtype=object, tupleize_cols=False)
    table = pd.DataFrame(
        {
            "r2": [0.25, None, -1],
            "accuracy": 0.9,
            "normalized_accuracy": [None, 0.5, None],
        },
        index,
    )
    display = chain(labels).plot(
        layout="circle",
        rings=table.iloc[::-1],
        node_size=pd.Series([0, 2, 1], index, name="strength").iloc[::-1],
        key=dict(zip(labels, [r"$\bad{$", "_b", "c"], strict=True)),
    )
    display.figure_.canvas.draw()
    _, dots, rings = display.ax_.collections
    small, large, middle = dots.get_sizes()
    assert small < large and middle == pytest.approx((small + large) / 2)
    arcs = zip(rings.get_segments()[3:], dots.get_offsets(), strict=True)
    turns = [np.arctan2(*(arc[-1] - centre)) / (2 * np.pi) for arc, centre in arcs]
    assert_allclose(np.abs(turns), [0.25, 0.5, 0], atol=1e-6)
    assert {r"$\bad{$", "_b", "Size: strength"} <= set(legend_texts(display.ax_))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rings": {"a": 0.1}}, "rings has nothing for the node 'b', 'c'"),
        ({"rings": [10, 20, 30]}, "at most 1, but 'c' has 30"),
        ({"node_size": [1, 2]}, "each of the 3 nodes, got 2"),
        ({"node_size": ["x", 1, 2]}, "'a' has 'x'"),
        ({"node_size": 300}, "multiple of the usual size"),
        ({"groups": pd.Series([1, 2, 3], list("aab"))}, "more than one entry for 'a'"),
        ({"key": "abc"}, "key must be a dict"),
        ({"layout": "ring"}, "choose from 'spring', 'circle'"),
        ({"layout": [(0, 0), (1, 1), (2, np.nan)]}, "finite x and y.*'c'"),
        ({"min_weight": -1}, "min_weight must be"),
    ],
)
def test_a_bad_option_is_named_and_leaves_no_figure(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        chain().plot(**options)
    assert plt.get_fignums() == []


def test_an_unsigned_edge_is_grey_and_solid():
    ax = chain(signed=[False, True]).plot(layout="circle").ax_
    colours = ax.collections[0].get_colors()[:, :3]
    assert np.ptp(colours[1]) == 0 < np.ptp(colours[0])
    assert ax.collections[0].get_linestyles()[1][1] is None
    assert "0.2, no sign" in legend_texts(ax)
    with pytest.raises(ValueError, match="signed needs one entry"):
        chain(signed=[True]).plot()


def test_a_users_changes_outlast_a_redraw():
    display = chain().plot(layout="circle")
    figure = pickle.loads(pickle.dumps(display.figure_))
    (ax,) = figure.axes
    ax.get_legend().remove()
    ax.set_xlim(-5, 5)
    figure.savefig(io.BytesIO(), format="pdf", bbox_inches="tight")
    assert ax.get_legend() is None
    assert ax.get_xlim() == (-5, 5)


def test_a_shared_layout_and_a_difference_match_nodes_by_name():
    W = random_model(0, 4, 1).weights.toarray()
    first = BinaryModel(W, np.zeros(4), names=list("abcd"))
    second = BinaryModel(-3 * W[::-1, ::-1], np.zeros(4), names=list("dcba"))
    mean = BinaryModel(2 * W, np.zeros(4), names=list("abcd"))
    layout = plots.shared_layout(first, second)
    assert_allclose(list(layout.values()), list(plots.shared_layout([mean]).values()))
    display = ComparisonDisplay.from_estimators(first, second, panels="difference")
    assert display.layout_ == layout
    assert_allclose(display.edges["second"], -3 * display.edges["first"])
    written = [t.get_text().replace("\N{MINUS SIGN}", "-") for t in display.ax_.texts]
    assert sorted(written[4:]) == sorted(f"{4 * w:.2f}" for w in W[np.triu(W) != 0])
    with pytest.raises(ValueError, match="only one has 'a'"):
        ComparisonDisplay.from_estimators(first, random_model(0, 4))
    with pytest.raises(ValueError, match="not comparable"):
        gaussian = GaussianModel(np.eye(4), np.zeros(4), names=list("abcd"))
        ComparisonDisplay.from_estimators(first, gaussian)


def test_a_comparison_has_one_scale_and_sets_significant_differences_apart():
    edges = pd.DataFrame(
        [("a", "b", 0.5, 0.5, 1), ("a", "c", 0.3, 0, 0.2), ("b", "c", 0, 0.08, 0.01)],
        columns=["source", "target", "first", "second", "p_adjusted"],
    )
    figure, axes = plt.subplots(1, 3)
    display = ComparisonDisplay(edges, "abcd")
    rings = [0.1] * 4, [0.9] * 4
    display.plot(axes, names=("$m$", "f"), min_weight=0.1, rings=rings, layout="circle")
    figure.canvas.draw()
    assert geometry.legend_faults(figure) == []
    first, second, difference = (ax.collections[0] for ax in axes)
    assert first.get_linewidths()[-1] == pytest.approx(second.get_linewidths()[-1])
    assert_array_equal(difference.get_colors()[1, :3], to_rgb("#D55E00"))
    assert np.ptp(difference.get_colors()[0, :3]) == 0
    assert [text.get_text() for text in axes[2].texts[4:]] == ["\N{MINUS SIGN}0.08"]
    assert axes[2].get_title() == "$m$ \N{MINUS SIGN} f"
    assert [len(ax.collections) for ax in axes] == [3, 3, 2]


def test_numbered_groups_are_named_and_listed_in_order():
    groups = pd.Series([2, 0, None], list("abc"), name="community")
    ax = chain().plot(layout="circle", groups=groups).ax_
    assert [text for text in legend_texts(ax) if text[0] == "C"] == [
        "Community 0",
        "Community 2",
    ]

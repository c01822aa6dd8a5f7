"""Two networks side by side, and their difference."""

import textwrap
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from .._utils.labels import as_index
from .._utils.options import check_choice, check_number
from .._utils.types import Bools, Ints
from ..estimators import weighted_graph
from ..models import nominal_among, pattern_distances
from . import _diagram
from ._several import check_comparable, stacked
from ._style import LITERAL

_PANELS = ("first", "second", "difference")
# What is drawn in one axes, and in two.
_PANELS_OF_AXES = {1: _PANELS[2:], 2: _PANELS[:2]}
# The mean width of a letter in a title, which is wrapped to its panel.
_POINTS_A_LETTER = 6.5
_COLUMNS = ("source", "target", "first", "second")


class ComparisonDisplay:
    """Two groups' networks on one layout and one scale, and their difference.

    The difference is the first group's weight less the second's. After a test, the
    significant differences are in full colour with their values, and the rest grey.
    An edge without a sign is grey in each group's panel. Its difference has no sign
    either: it is the size of the difference of the two scaled tables of couplings.

    Parameters
    ----------
    edges : DataFrame
        A row a pair of nodes, with the labels ``source`` and ``target`` and the
        weights ``first`` and ``second``. It may have ``p_adjusted``; ``signed``,
        which is False for an edge that has a size and no sign; and ``difference``, to
        be drawn in place of ``first - second``.
    labels : sequence
        One label a node.
    meaning : str, default="Weight"
        The legend's title.

    Attributes
    ----------
    layout_ : dict
        ``{label: (x, y)}``, as in :class:`NetworkDisplay`.
    figure_, ax_
        The figure, and its axes: one for each panel.

    Examples
    --------
    >>> from sklearn_mrf import datasets, plots
    >>> first, second = (datasets.make_grid_model(2, 3, random_state=k) for k in (0, 1))
    >>> display = plots.ComparisonDisplay.from_estimators(first, second)
    >>> [ax.get_title() for ax in display.ax_[:2]]
    ['First', 'Second']
    """

    def __init__(
        self,
        edges: pd.DataFrame,
        labels: Sequence[Hashable],
        *,
        meaning: str = "Weight",
    ) -> None:
        self.edges = edges
        self.labels = list(labels)
        self.meaning = meaning

    @classmethod
    def from_estimators(cls, first: Any, second: Any, **options: Any) -> Self:
        """Draw two fitted networks and their difference, without a test.

        Parameters
        ----------
        first, second : fitted estimator, pipeline or search, or model
            Their nodes are matched by name.
        **options
            For :meth:`plot`.

        Returns
        -------
        ComparisonDisplay
        """
        networks = weighted_graph(first), weighted_graph(second)
        check_comparable(*networks)
        labels, pairs, weights = stacked(networks)
        ends = as_index(labels).to_numpy()[pairs.T]
        edges = pd.DataFrame(dict(zip(_COLUMNS, [*ends, *weights], strict=True)))
        if (nominal := nominal_among(labels, networks)) is not None:
            edges["signed"] = ~nominal[pairs].any(axis=1)
            # The nodes are in the order of the first network, as these pairs are.
            distances = pattern_distances(*networks)
            plain = weights[0] - weights[1]
            plain = np.where(edges["signed"], plain, np.abs(plain))
            edges["difference"] = list(map(distances.get, map(tuple, ends.T), plain))
        return cls(edges, labels, meaning=networks[0].meaning).plot(**options)

    def plot(
        self,
        ax: Any = None,
        *,
        names: Sequence[object] = ("First", "Second"),
        panels: str | Sequence[str] | None = None,
        significance: float = 0.05,
        layout: Any = "spring",
        groups: Any = None,
        node_size: Any = None,
        rings: Any = None,
        key: Any = None,
        edge_labels: bool | None = None,
        min_weight: float = 0,
        max_weight: float | None = None,
        legend: bool = True,
        random_state: int = 0,
    ) -> Self:
        """Draw the panels, with one legend for all.

        Parameters
        ----------
        ax : matplotlib axes, or a sequence of them, optional
            One for each panel. By default, a row in a new figure.
        names : pair of str, default=("First", "Second")
            The groups' names, for the titles.
        panels : str or sequence of str, optional
            Any of ``"first"``, ``"second"`` and ``"difference"``. By default all
            three, but the groups alone in two axes, and the difference alone in one.
        significance : float, default=0.05
            A difference is set apart if its ``p_adjusted`` is at most this.
        layout : {"spring", "circle"} or positions, default="spring"
            The spring layout follows the two groups' mean absolute weights.
        node_size, rings : optional
            As in :meth:`NetworkDisplay.plot`, or a pair with one for each group.
        min_weight : float, default=0
            Smaller edges and differences are not drawn, unless they are significant.
        groups, key, edge_labels, max_weight, legend, random_state
            As in :meth:`NetworkDisplay.plot`.

        Returns
        -------
        self
        """
        panels = _read_panels(panels, ax)
        titles = _titles(names)
        check_number("significance", significance, 0, 1)
        pairs = self._pairs()
        first, second = self.edges[["first", "second"]].to_numpy(np.float64).T
        difference = np.asarray(self.edges.get("difference", first - second), float)
        weights = dict(zip(_PANELS, [first, second, difference], strict=True))
        drawn = np.array([weights[panel] for panel in panels])
        top = _diagram.full_scale(drawn, min_weight, max_weight)

        side = _diagram.natural_side(len(self.labels), ax, len(panels))
        key = False if key is None and not legend else key
        sizes = _by_panel(node_size, panels)
        nodes = _diagram.read_nodes(
            self.labels, groups, key, sizes, _by_panel(rings, panels), side
        )
        mean = (np.abs(first) + np.abs(second)) / 2
        positions = _diagram.place_nodes(
            layout, self.labels, pairs, mean, nodes[0].groups, random_state
        )
        edges = [
            _diagram.Edges(
                pairs, weights[panel], *self._marks(panel, top, significance)
            ).shown(min_weight)
            for panel in panels
        ]
        samples = _diagram.edge_entries(edges, min_weight)
        blocks = [samples, _test_entries(edges, significance)]
        self.figure_, self.ax_ = _diagram.draw(
            ax,
            positions,
            list(zip(nodes, edges, strict=True)),
            edge_labels,
            self.meaning if samples else "",
            blocks + _diagram.node_entries(nodes) if legend else [],
        )
        letters = max(int(side / _POINTS_A_LETTER), 1)
        for own, panel in zip(np.ravel(self.ax_), panels, strict=True):
            lines = textwrap.wrap(titles[panel], letters, break_long_words=False)
            own.set_title("\n".join(lines), **LITERAL)
        self.layout_ = _diagram.by_label(positions, self.labels)
        return self

    def _pairs(self) -> Ints:
        """Return the edges' ends as positions in ``labels``."""
        absent = [column for column in _COLUMNS if column not in self.edges]
        if absent:
            raise ValueError(f"edges needs the column {absent[0]!r}.")
        position = {label: k for k, label in enumerate(self.labels)}
        ends = [*self.edges["source"], *self.edges["target"]]
        unknown = [end for end in ends if end not in position]
        if unknown:
            raise ValueError(f"edges has the node {unknown[0]!r}, which labels lacks.")
        return np.array([position[end] for end in ends], np.int64).reshape(2, -1).T

    @property
    def _signed(self) -> Bools:
        """Whether each edge has a sign."""
        if "signed" not in self.edges:
            return np.ones(len(self.edges), dtype=bool)
        return self.edges["signed"].to_numpy(bool)

    def _marks(self, panel: str, top: float, significance: float) -> tuple[Any, ...]:
        """Return which of a panel's edges have a sign, and which are significant."""
        significant = None
        if panel == "difference" and "p_adjusted" in self.edges:
            significant = self.edges["p_adjusted"].to_numpy(np.float64) <= significance
        return self._signed, top, significant


def _read_panels(panels: str | Sequence[str] | None, ax: Any) -> Sequence[str]:
    if panels is None:
        return _PANELS if ax is None else _PANELS_OF_AXES.get(np.size(ax), _PANELS)
    panels = [panels] if isinstance(panels, str) else list(panels)
    for panel in panels or [""]:
        check_choice("panel", panel, _PANELS)
    return panels


def _titles(names: Sequence[object]) -> dict[str, str]:
    if isinstance(names, str) or len(names) != 2:
        raise ValueError(f"names needs one name for each of two groups, got {names!r}.")
    first, second = map(str, names)
    # Between numbers, a sign would read as a range.
    has_numbers = any(map(str.isdigit, first + second))
    minus = "minus" if has_numbers else "\N{MINUS SIGN}"
    titles = first, second, f"{first} {minus} {second}"
    return dict(zip(_PANELS, titles, strict=True))


def _by_panel(option: Any, panels: Sequence[str]) -> list[Any]:
    """Return a node option for each panel. A pair leaves the difference without."""
    is_pair = isinstance(option, tuple | list) and len(option) == 2
    if is_pair and all(hasattr(one, "__len__") for one in option):
        return [dict(zip(_PANELS, option, strict=False)).get(p) for p in panels]
    return [option] * len(panels)


def _test_entries(networks: Sequence[_diagram.Edges], significance: float) -> list[Any]:
    """Return the legend's account of the test, if its panel is drawn."""
    tested = [edges.significant for edges in networks if edges.significant is not None]
    if not tested:
        return []
    count = tested[0].sum() or "none"
    passed = f"Adjusted p \N{LESS-THAN OR EQUAL TO} {significance:g} ({count})"
    return [
        _diagram.sample(passed, 0.3, 1, significant=True),
        _diagram.sample("Not significant", 0.2, 1, significant=False),
    ]

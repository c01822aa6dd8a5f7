"""The network diagram."""

from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..estimators import weighted_graph
from . import _diagram


class NetworkDisplay:
    """A signed, weighted network.

    Positive edges are blue and solid, and negative ones orange and dashed. Width and
    opacity follow a weight's size. An edge bends round any node in its way. The
    legend lies within the axes, and everything is fitted to their size when drawn.

    Parameters
    ----------
    edges : array of int, shape (n_edges, 2)
        Pairs of positions in ``labels``.
    weights : array of shape (n_edges,)
        Their signed weights.
    labels : sequence
        One label a node.
    meaning : str, default="Weight"
        The legend's title.
    signed : array of bool, shape (n_edges,), optional
        False for an edge that has a size and no sign, which is drawn grey.

    Attributes
    ----------
    layout_ : dict
        ``{label: (x, y)}``. Pass it as ``layout`` to draw another network alike.
    figure_, ax_
        The figure and its axes.

    Examples
    --------
    >>> from sklearn_mrf import datasets, plots
    >>> model = datasets.make_grid_model(3, 3, random_state=0)
    >>> len(plots.NetworkDisplay.from_estimator(model).layout_)
    9
    """

    def __init__(
        self,
        edges: ArrayLike,
        weights: ArrayLike,
        labels: Sequence[Hashable],
        *,
        meaning: str = "Weight",
        signed: ArrayLike | None = None,
    ) -> None:
        self.edges = np.asarray(edges, dtype=np.int64).reshape(-1, 2)
        self.weights = np.asarray(weights, dtype=np.float64)
        self.labels = list(labels)
        self.meaning = meaning
        every_edge = np.ones(len(self.edges))
        self.signed = np.asarray(every_edge if signed is None else signed, dtype=bool)

    @classmethod
    def from_estimator(cls, estimator: Any, **options: Any) -> Self:
        """Draw a fitted estimator's, or a model's, network.

        Parameters
        ----------
        estimator : fitted estimator, pipeline or search, or model
            Gaussian ones show partial correlations. An edge to a nominal node is grey.
        **options
            For :meth:`plot`.

        Returns
        -------
        NetworkDisplay
        """
        network = weighted_graph(estimator)
        labels, edges, weights, meaning, *_ = network
        display = cls(edges, weights, labels, meaning=meaning, signed=network.signed)
        return display.plot(**options)

    def plot(
        self,
        ax: Any = None,
        *,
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
        """Draw the network.

        An option with a value for each node takes a dict or a Series, matched by
        name, or a sequence in the nodes' order.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Where to draw. By default, in a new figure.
        layout : {"spring", "circle"} or positions, default="spring"
            The circle is ordered by ``groups``. Positions are a dict, a DataFrame or
            an array of shape (n_nodes, 2), such as another display's ``layout_`` or
            :func:`shared_layout`.
        groups : dict, Series or sequence, optional
            Each node's group, which sets its colour.
        node_size : float, dict, Series or sequence, optional
            A value for each node, such as its strength, with which its area grows.
            One number multiplies the usual diameter.
        rings : DataFrame, dict, Series or sequence, optional
            The share of a ring round each node to fill, or NaN for no ring. From the
            table of :func:`~sklearn_mrf.network.predictability`, it is ``r2`` or
            ``normalized_accuracy``.
        key : bool, dict, Series or sequence, optional
            True numbers the nodes in their order, and lists the names in the legend,
            by group. By default, that is done for long names. Give each node's full
            text to list that instead.
        edge_labels : bool, optional
            Write each weight beside its edge, where there is a free spot. By
            default, for up to 25 edges.
        min_weight : float, default=0
            Edges of a smaller size are not drawn. The layout still follows them.
        max_weight : float, optional
            The size drawn at full width. Share it to compare networks.
        legend : bool, default=True
            Explain the edges, the groups, the rings and the codes. Without a legend,
            codes are used only if ``key`` asks for them.
        random_state : int, default=0
            Seeds the spring layout.

        Returns
        -------
        self
        """
        self._check_edges()
        top = _diagram.full_scale(self.weights, min_weight, max_weight)
        side = _diagram.natural_side(len(self.labels), ax)
        key = False if key is None and not legend else key
        (nodes,) = _diagram.read_nodes(
            self.labels, groups, key, [node_size], [rings], side
        )
        positions = _diagram.place_nodes(
            layout, self.labels, self.edges, self.weights, nodes.groups, random_state
        )
        edges = _diagram.Edges(self.edges, self.weights, self.signed, top)
        edges = edges.shown(min_weight)
        samples = _diagram.edge_entries([edges], min_weight)
        self.figure_, self.ax_ = _diagram.draw(
            ax,
            positions,
            [(nodes, edges)],
            edge_labels,
            self.meaning if samples else "",
            [samples, *_diagram.node_entries([nodes])] if legend else [],
        )
        self.layout_ = _diagram.by_label(positions, self.labels)
        return self

    def _check_edges(self) -> None:
        for name, values in [("weights", self.weights), ("signed", self.signed)]:
            if values.shape != (len(self.edges),):
                raise ValueError(
                    f"{name} needs one entry for each of the {len(self.edges)} edges,"
                    f" got shape {values.shape}."
                )
        if ((self.edges < 0) | (self.edges >= len(self.labels))).any():
            raise ValueError(
                f"edges must be positions in labels, from 0 to {len(self.labels) - 1}."
            )
        if (self.edges[:, 0] == self.edges[:, 1]).any():
            raise ValueError("An edge must join two different nodes.")

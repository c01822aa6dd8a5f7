"""Node centrality, as R's qgraph, bootnet and networktools define it."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._kernels.shortest_paths import path_sums
from .._utils.edges import COMPONENT_SIZE, node_sums
from .._utils.options import check_choice
from .._utils.types import Floats, Ints
from ..estimators import weighted_graph
from ..models import Network
from ._by_node import read_communities, read_numbers
from ._tables import networkx_graph, node_index

#: A measure's name, or a function from a networkx graph to one number a node.
Measure = str | Callable[[nx.Graph], Any]
#: What ``measures=`` takes. A mapping gives them names of the user's choice.
Measures = Measure | Iterable[Measure] | Mapping[str, Measure] | None

_USUAL = ("strength", "expected_influence", "closeness", "betweenness")
_BRIDGES = ("bridge_strength", "bridge_expected_influence")
#: The measures that `Centralities` has as attributes.
BUILT_IN = (*_USUAL, *_BRIDGES)
#: The one measure that needs the rows, so that only a resampler takes it.
PREDICTABILITY = "predictability"
#: Those that come from the shortest paths.
PATH_MEASURES = ("closeness", "betweenness")
#: Those that are never below zero.
UNSIGNED = ("strength", "bridge_strength", *PATH_MEASURES)
#: Those that add up signed weights, whose noise cancels.
SIGNED_SUMS = ("expected_influence", "bridge_expected_influence")
# A weaker edge's length could overflow in a sum.
_LEAST_WEIGHT = 1e-290


class Centralities:
    """The measures of one network, each worked out when it is asked for.

    They are those of the network without its copies and totals.
    """

    def __init__(
        self,
        network: Network,
        membership: Ints | None = None,
        components: Ints | None = None,
    ) -> None:
        self.network = network.without_arithmetic()
        #: The number of each node's community.
        self.membership = membership
        #: Those over which closeness is taken, if not the network's own.
        self.components = components

    def of(self, measure: Measure) -> Floats:
        """Return a built-in measure, or a user's. A node set aside gets NaN."""
        if not isinstance(measure, str):
            return self._of_function(measure)
        values = getattr(self, measure)
        if self.network.derived:
            return np.where(self.network.is_derived, np.nan, values)
        return values

    def _of_function(self, measure: Callable[[nx.Graph], Any]) -> Floats:
        graph = networkx_graph(self.network)
        graph.remove_nodes_from(self.network.derived)
        labels = tuple(graph)
        what = f"The result of the measure {_name_of(measure)!r}"
        values = np.full(len(self.network.labels), np.nan)
        values[~self.network.is_derived] = read_numbers(measure(graph), labels, what)
        return values

    def _sums(self, values: Floats) -> Floats:
        return node_sums(self.network.edges, values, len(self.network.labels))

    def _signed_sums(self, weights: Floats) -> Floats:
        """Sum over the edges that have a sign. A nominal node has none, so gets NaN."""
        network = self.network
        if network.nominal is None:
            return self._sums(weights)
        sums = self._sums(weights * network.has_sign(network.edges))
        return np.where(network.nominal, np.nan, sums)

    @cached_property
    def _paths(self) -> Floats:
        """The nodes' component sizes, summed distances and betweenness."""
        edges = np.ascontiguousarray(self.network.edges, dtype=np.int64)
        sizes = np.abs(self.network.weights, dtype=np.float64)
        lengths = 1 / np.maximum(sizes, _LEAST_WEIGHT)
        return path_sums(edges, lengths, len(self.network.labels))

    @cached_property
    def _bridge_weights(self) -> Floats:
        """The weights, with zero for each edge within a community."""
        assert self.membership is not None
        first, second = self.membership[self.network.edges.T]
        return np.where(first != second, self.network.weights, 0.0)

    @property
    def strength(self) -> Floats:
        """``sum_j |w_ij|``."""
        return self._sums(np.abs(self.network.weights))

    @property
    def expected_influence(self) -> Floats:
        """``sum_j w_ij``, over the edges that have a sign."""
        return self._signed_sums(self.network.weights)

    @property
    def closeness(self) -> Floats:
        """``1 / sum_j d_ij`` within the largest component, and NaN outside it.

        Components that tie for the largest all count, as their sums have equally many
        terms.
        """
        if self.components is not None:
            return self.closeness_within(self.components)
        sizes, distances, _ = self._paths
        return 1 / np.where(sizes == sizes.max(initial=2), distances, np.nan)

    def closeness_within(self, components: Ints, most: ArrayLike = np.inf) -> Floats:
        """Return closeness over the nodes of another network's largest components.

        A sum of distances grows with its number of terms, so other nodes are left out.
        """
        inner = _within(self.network, components)
        found = self if inner is self.network else Centralities(inner)
        wanted = np.bincount(components)[components]
        largest = wanted.max(initial=2)
        return np.where(wanted == largest, found.closeness_among(largest, most), np.nan)

    def closeness_among(self, n_nodes: int, most: ArrayLike = np.inf) -> Floats:
        """Return closeness in a component of at least so many nodes.

        The mean distance stands in for the nodes that are cut off here. A node that is
        not in a piece of over half that many gets NaN. Several nodes that are cut off
        are as a rule the farthest, so the rest then get no more than ``most``.
        """
        sizes, distances, _ = self._paths
        shares = np.minimum((sizes - 1) / (n_nodes - 1), 1)
        closeness = shares / np.where(2 * sizes > n_nodes, distances, np.nan)
        return np.minimum(closeness, np.where(n_nodes - sizes > 1, most, np.inf))

    @property
    def betweenness(self) -> Floats:
        """How many ordered pairs have a shortest path through each node."""
        return self._paths[2]

    @property
    def bridge_strength(self) -> Floats:
        """``sum_j |w_ij|``, over the nodes j of other communities."""
        return self._sums(np.abs(self._bridge_weights))

    @property
    def bridge_expected_influence(self) -> Floats:
        """``sum_j w_ij``, over the nodes j of other communities."""
        return self._signed_sums(self._bridge_weights)


def components_of(network: Network) -> Ints:
    """Return the number of each node's component, which no arithmetic edge joins."""
    network = network.without_arithmetic()
    shape = (len(network.labels),) * 2
    ends = network.edges.T.astype(np.int32)
    links = sparse.csr_array((np.ones(len(network.edges)), tuple(ends)), shape)
    return connected_components(links, directed=False)[1]


def _within(network: Network, components: Ints) -> Network:
    """Return a network without the edges between these components."""
    first, second = components[network.edges.T]
    is_inside = first == second
    return network if is_inside.all() else network.with_edges(is_inside)


def shared_components(first: Network, second: Network) -> Ints:
    """Number the largest sets of nodes that both networks join among themselves."""
    shared = np.zeros(len(first.labels), dtype=np.int64)
    while True:
        one, other = (components_of(_within(each, shared)) for each in (first, second))
        finer = np.unique(one * np.int64(len(shared)) + other, return_inverse=True)[1]
        if finer.max() == shared.max():
            return shared
        shared = finer


def note_component(table: pd.DataFrame, network: Network) -> None:
    """Record on a table of closeness how many nodes each of its sums is over."""
    table.attrs[COMPONENT_SIZE] = int(np.bincount(components_of(network)).max())


def _name_of(measure: Measure) -> str:
    if isinstance(measure, str):
        return measure
    # A partial keeps its function in func.
    name = getattr(getattr(measure, "func", measure), "__name__", "")
    return name if name.isidentifier() else "custom"


def _named(measures: Iterable[Measure]) -> dict[str, Measure]:
    """Name each measure, and number the functions that share a name."""
    named: dict[str, Measure] = {}
    for measure in measures:
        name = stem = _name_of(measure)
        number = 1
        while named.get(name, measure) != measure:
            number += 1
            name = f"{stem}_{number}"
        named[name] = measure
    return named


def check_measure(measure: Measure, has_communities: bool) -> None:
    """Refuse what is no measure, or is one that lacks its communities."""
    if callable(measure):
        return
    check_choice("measure", measure, (*BUILT_IN, PREDICTABILITY))
    if measure in _BRIDGES and not has_communities:
        raise ValueError(
            f"{measure} needs communities. Pass communities={{node: label}}, or those"
            " that network.communities finds."
        )


def read_measures(
    measures: Measures,
    has_communities: bool,
    reserved: str | None = None,
    *,
    has_rows: bool = False,
) -> dict[str, Measure]:
    """Return the chosen measures by name, of which none may be ``reserved``."""
    if measures is None:
        measures = BUILT_IN if has_communities else _USUAL
    if isinstance(measures, str) or not isinstance(measures, Iterable):
        measures = [measures]
    named = dict(measures) if isinstance(measures, Mapping) else _named(measures)
    if not named:
        raise ValueError("measures is empty. Name some, or leave it out.")
    if reserved in named:
        raise ValueError(f"{reserved!r} is taken; give the measure another name.")
    for measure in named.values():
        check_measure(measure, has_communities)
    if PREDICTABILITY in named.values() and not has_rows:
        raise ValueError(
            "Predictability is a measure of bootstrap and stability only. For one fit,"
            " call network.predictability(estimator, X)."
        )
    return named


def centrality(
    estimator: Any, measures: Measures = None, *, communities: Any = None
) -> pd.DataFrame:
    """Return how central each node of a network is.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search, or model
        As in :func:`edge_table`.
    measures : str, callable, or a list or dict of them, optional
        By default the first four of these, and with ``communities`` all six.

        - ``"strength"``: a node's sum of ``|w|``.
        - ``"expected_influence"``: its sum of w. An edge to a nominal node has no sign
          and is left out, and a nominal node itself gets NaN.
        - ``"closeness"``: one over its summed distances to the other nodes of the
          largest component, with ``1 / |w|`` as an edge's length. It is NaN outside
          that component. Components that tie for the largest all count. A smaller
          component has a shorter sum, so compare values only over the same nodes.
        - ``"betweenness"``: the ordered pairs whose shortest path crosses it.
        - ``"bridge_strength"``, ``"bridge_expected_influence"``: the first two, over
          its edges to other communities.

        A callable gets the graph of :func:`to_networkx`, and returns one number a
        node, as a dict, a Series, or a sequence in the nodes' order. A node that it
        leaves out gets NaN. The keys of a dict of measures name the columns.
    communities : dict, Series or sequence, optional
        Each node's community, by name or in the nodes' order, as from
        :func:`communities`. A dict may instead list each community's nodes.

    Returns
    -------
    DataFrame
        One row a node, and one column a measure. A copy or a total that the search set
        aside has NaN, and the other nodes have what they would have without it.

    References
    ----------
    - Strength, closeness and betweenness: Opsahl et al. (2010), Node centrality in
      weighted networks: generalizing degree and shortest paths [Opsahl2010]_. Brandes
      (2001), A faster algorithm for betweenness centrality [Brandes2001]_.
    - Expected influence: Robinaugh et al. (2016), Identifying highly influential nodes
      in the complicated grief network [Robinaugh2016]_.
    - The bridge measures: Jones et al. (2021), Bridge centrality: a network approach to
      understanding comorbidity [Jones2021]_.

    Examples
    --------
    >>> from sklearn_mrf import BinaryModel, network
    >>> path = BinaryModel.from_edges([(0, 1), (1, 2)], [2, -1], [0, 0, 0])
    >>> table = network.centrality(path, communities=["mood", "mood", "sleep"])
    >>> table["bridge_strength"].tolist()
    [0.0, 1.0, 1.0]
    """
    chosen = read_measures(measures, communities is not None)
    network = weighted_graph(estimator)
    found = Centralities(network, read_communities(communities, network.labels))
    columns = {name: found.of(measure) for name, measure in chosen.items()}
    table = pd.DataFrame(columns, node_index(network.labels), dtype=float)
    if "closeness" in chosen.values():
        note_component(table, network)
    return table

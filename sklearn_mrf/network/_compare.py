"""Permutation tests of the difference between two groups' networks."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._utils.edges import edge_keys
from .._utils.options import check_flag, check_number
from .._utils.random import draw_seed
from .._utils.types import Bools, Floats, Ints, Seed, Table
from ..estimators import counted, weighted_graph
from ..models import Network, nominal_among, pattern_distances
from ..plots import ComparisonDisplay
from ._by_node import read_communities
from ._centrality import Measures, read_measures
from ._compare_permutations import Permutations
from ._compare_plan import Plan, make_plan
from ._compare_samples import read_samples
from ._compare_tests import PermutationTest, edge_tests, global_test, node_tests
from ._compare_untested import UntestedEdges
from ._edge_samples import allowed_keys, stack_edges
from ._node_samples import NodeMeasures
from ._resample import (
    Measure,
    Refit,
    Refitter,
    failures_account,
    final_estimator,
    report,
    run_jobs,
    units_of,
)
from ._tables import node_index, on_nodes, pair_table

# The level at which a result's repr counts the edges that differ.
_LEVEL = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonResult:
    """How two groups' networks differ.

    Attributes
    ----------
    strength : PermutationTest
        The absolute difference in global strength, the sum of all ``|w|``. It has a
        ``statistic``, a ``p_value`` and a ``null_distribution``.
    structure : PermutationTest
        The largest absolute difference of any one edge.
    edges : DataFrame
        For every allowed pair: ``source``, ``target``, its weights ``first`` and
        ``second``, its own ``p_value``, and ``p_adjusted``, which bounds the chance
        of any false finding among all the pairs. Where a group cannot estimate a pair,
        as when a column is constant, its weight there and the p-values are NaN, and
        every other test and measure leaves that pair out of both networks. In a mixed
        network, ``signed`` is False where the weights are sizes, and ``difference`` is
        what was tested: ``first - second`` or, without a sign, the size of the
        difference of the two scaled tables of couplings.
    centrality : DataFrame
        The same for each ``node`` and ``measure``, adjusted within each measure. The
        p-values are NaN where the measure is undefined in either network. Closeness
        is over the largest set of nodes that both networks join, and NaN outside it.
    global_strengths : tuple of float
        Those of the first network and of the second.
    nodes : tuple
        The nodes' labels.
    meaning : str
        What the weights are.
    n_permutations : int
        The permutations drawn.
    n_constant : int
        Those in which a column was constant. They count, with that node isolated.
    n_unconverged : int
        Those in which a fit stopped short. They count too.
    failures : DataFrame
        The ``permutation`` and ``reason`` of each in which a fit raised an error. They
        count as being at least as extreme as the data.
    """

    strength: PermutationTest
    structure: PermutationTest
    edges: pd.DataFrame
    centrality: pd.DataFrame
    global_strengths: tuple[float, float]
    nodes: tuple[Hashable, ...]
    meaning: str
    n_permutations: int
    n_constant: int
    n_unconverged: int
    failures: pd.DataFrame
    #: From `_dealing_account`.
    _dealing: str = field(repr=False)

    @property
    def n_failed(self) -> int:
        """The permutations in which a fit raised an error."""
        return len(self.failures)

    def plot(self, **options: Any) -> ComparisonDisplay:
        """Draw both networks on one layout, and their difference.

        Parameters
        ----------
        **options
            For :meth:`sklearn_mrf.plots.ComparisonDisplay.plot`.

        Returns
        -------
        ComparisonDisplay
        """
        tested = self.edges.dropna(subset="p_value")
        display = ComparisonDisplay(tested, self.nodes, meaning=self.meaning)
        return display.plot(**options)

    def _account(self) -> list[str]:
        return [
            "The two networks were compared by a permutation test (van Borkulo et al.,"
            f" 2023), with {counted(self.n_permutations, 'permutation')}.",
            self._dealing,
            *failures_account(
                self.n_failed, "permutation", "counted against a difference"
            ),
            "The global tests were of the difference in global strength, and of the"
            " largest difference in any edge.",
            "The p-values of single edges were adjusted for the family-wise error rate"
            " by the step-down min-p method, and those of nodes by the step-down max-T"
            " method within each measure (Westfall & Young, 1993).",
        ]

    def __repr__(self) -> str:
        first, second = self.global_strengths
        failed = f", {self.n_failed} failed" if self.n_failed else ""
        n_differing = (self.edges["p_adjusted"] <= _LEVEL).sum()
        return (
            f"ComparisonResult: {len(self.nodes)} nodes,"
            f" {self.n_permutations} permutations{failed}\n"
            f"  strength:  {first:.3f} against {second:.3f},"
            f" p = {self.strength.p_value:.3g}\n"
            f"  structure: largest difference {self.structure.statistic:.3f},"
            f" p = {self.structure.p_value:.3g}\n"
            f"  edges:     {n_differing} of {self.edges['p_value'].count()}"
            f" with p_adjusted <= {_LEVEL}"
        )


class _Summary(NamedTuple):
    """What is kept of one network."""

    #: Its tested edges, on the nodes of the comparison, and their keys.
    tested: Network
    keys: Ints
    strength: float
    #: The network as it was fitted, for the patterns of its edges.
    fitted: Network


class _Gap(NamedTuple):
    """The absolute differences of two networks."""

    #: The keys of the edges of either, and their differences.
    keys: Ints
    weights: Floats
    strength: float
    #: A row a measure, and a column a node.
    centrality: Floats


def _gap(measures: NodeMeasures, one: _Summary, other: _Summary) -> _Gap:
    """Return how far two networks are apart."""
    keys = np.union1d(one.keys, other.keys)
    gaps = np.zeros(len(keys))
    gaps[keys.searchsorted(one.keys)] = one.tested.weights
    gaps[keys.searchsorted(other.keys)] -= other.tested.weights
    if distances := pattern_distances(one.fitted, other.fitted):
        patterned, sizes = _pattern_gaps(distances, measures.labels)
        is_tested = np.isin(patterned, keys)
        gaps[keys.searchsorted(patterned[is_tested])] = sizes[is_tested]
    _, centrality = measures.of_pair(one.tested, other.tested)
    return _Gap(keys, np.abs(gaps), abs(one.strength - other.strength), centrality)


def _pattern_gaps(
    distances: dict[tuple[Hashable, Hashable], float], nodes: Sequence[Hashable]
) -> tuple[Ints, Floats]:
    """Return the keys of the shared edges without a sign, and how much they differ."""
    place = {node: k for k, node in enumerate(nodes)}
    known = [pair for pair in distances if pair[0] in place and pair[1] in place]
    ends = np.array([[place[i], place[j]] for i, j in known], np.int64).reshape(-1, 2)
    keys = edge_keys(np.sort(ends, axis=1), len(nodes))
    return keys, np.array([distances[pair] for pair in known])


def _global_strength(network: Network) -> float:
    return float(np.abs(network.without_arithmetic().weights).sum())


def _summarise(
    nodes: tuple[Hashable, ...], untested: UntestedEdges, network: Network
) -> _Summary:
    """Put any fit's network on the nodes of the comparison, less the untested pairs."""
    matched = on_nodes(network, nodes)
    keys = edge_keys(matched.edges, len(nodes))
    strength = _global_strength(network)
    if untested.is_empty:
        return _Summary(matched, keys, strength, network)
    is_out = untested.has(keys)
    strength -= _global_strength(matched.with_edges(is_out))
    return _Summary(matched.with_edges(~is_out), keys[~is_out], strength, network)


@dataclass(frozen=True)
class _Job:
    """What a worker needs to run any one permutation."""

    refitters: tuple[Refitter, Refitter]
    permutations: Permutations
    n_first: int
    measures: NodeMeasures
    summarise: Measure

    def __call__(self, number: int) -> Refit:
        """Deal the rows and fit both groups, from random numbers of their own."""
        first, second = self.refitters
        rng = np.random.default_rng([first.fit.seed, number])
        inside, outside = self.permutations.draw(rng)
        seed = draw_seed(rng)
        one = first.refit(inside, seed, self.summarise)
        # The second group's table has its own rows first.
        outside = np.concatenate([outside[self.n_first :], outside[: self.n_first]])
        other = second.refit(outside, seed, self.summarise)
        if error := one.error or other.error:
            return Refit(0.0, None, error)
        return Refit(
            0.0,
            _gap(self.measures, one.value, other.value),
            had_constant=one.had_constant or other.had_constant,
            unconverged=one.unconverged or other.unconverged,
            other_nodes=one.other_nodes or other.other_nodes,
        )


def _edge_table(
    plan: Plan,
    nodes: tuple[Hashable, ...],
    networks: list[Network],
    observed: _Gap,
    permuted: list[_Gap],
    n_permutations: int,
) -> pd.DataFrame:
    """Test every pair that is allowed, or that is an edge of any fit."""
    allowed = [allowed_keys(fitted, nodes) for fitted in plan.fits]
    matched = [on_nodes(network, nodes) for network in networks]
    own_keys = [edge_keys(network.edges, len(nodes)) for network in matched]
    wanted = np.concatenate([*allowed, *own_keys])
    found = [one.keys for one in permuted]
    keys, null = stack_edges(found, [one.weights for one in permuted], wanted)
    pairs = np.column_stack(np.divmod(keys, len(nodes)))
    node_scales = np.array([plan.node_scales.get(node, 1.0) for node in nodes])
    scales = node_scales[pairs].prod(axis=1)
    first, second = weights = np.zeros((2, len(keys)))
    for side, untested in enumerate(plan.untested):
        weights[side, np.searchsorted(keys, own_keys[side])] = matched[side].weights
        weights[side, untested.on(nodes).has(keys)] = np.nan
    table = pair_table(nodes, pairs, first, nominal_among(nodes, networks))
    table = table.rename(columns={"weight": "first"})
    table.insert(3, "second", second)
    gaps = np.abs(first - second)
    gaps[np.searchsorted(keys, observed.keys)] = observed.weights
    if "signed" in table:
        table.insert(4, "difference", np.where(table["signed"], first - second, gaps))
    table["p_value"], table["p_adjusted"] = edge_tests(
        gaps, null, scales, n_permutations
    )
    return table


def _centrality_table(
    measures: NodeMeasures,
    is_constant: Bools,
    observed: list[_Summary],
    permuted: list[_Gap],
    n_permutations: int,
) -> pd.DataFrame:
    """Test every node, and adjust within each measure."""
    values, gaps = measures.of_pair(observed[0].tested, observed[1].tested)
    null = np.array([one.centrality for one in permuted])
    for array in values, gaps, null:
        array[..., is_constant] = np.nan
    tables = []
    for row, name in enumerate(measures.measures):
        first, second = values[:, row]
        plain, adjusted = node_tests(gaps[row], null[:, row], n_permutations)
        columns = {
            "node": node_index(measures.labels),
            "measure": name,
            "first": first,
            "second": second,
            "p_value": plain,
            "p_adjusted": adjusted,
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _dealing_account(plan: Plan, paired: bool) -> str:
    """Return a methods section's words on what a permutation did."""
    units = units_of(plan.refitters[0].fit.design)
    how = (
        f"The groups were independent, and each permutation dealt the {units} into two"
        " groups"
    )
    if paired:
        how = (
            "The rows were paired, and each permutation swapped the two occasions of"
            f" some {units}"
        )
    sentence = f"{how}, allowing for differences in means, spreads and prevalences."
    finals = (final_estimator(fitted) for fitted in plan.fits)
    if n_wild := sum(len(getattr(final, "wild_rows_", ())) for final in finals):
        sentence += f" The two fits left out {counted(n_wild, 'outlying row')}."
    return sentence


def compare(
    estimator: Any,
    X: Table,
    Y: Table,
    n_permutations: int = 1000,
    *,
    paired: bool = False,
    sample_weight: Any = None,
    groups: Any = None,
    measures: Measures = ("strength", "expected_influence"),
    communities: Any = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 1,
) -> ComparisonResult:
    """Test whether two groups have the same network, by permuting their rows.

    Each permutation deals the rows into two groups anew, and refits both. The groups
    may differ in their sizes, means, scales, prevalences and gaps. A column that is
    constant in a group, such as the one that defines the groups, is left out of the
    tests. See :doc:`/comparing`.

    Parameters
    ----------
    estimator : IsingStructure, GaussianMRF, MixedMRF or BoltzmannMachine
        Or a pipeline or search that ends in one, all of which each fit repeats. Only
        its options are used, so it may be fitted to anything, or not be fitted.
    X, Y : table of shape (n_samples, n_features)
        The two groups' rows, with NaN for unobserved cells. The columns of two frames
        are matched by name.
    n_permutations : int, default=1000
        The number of permutations. No p-value is below ``1 / (1 + n_permutations)``.
    paired : bool, default=False
        Whether X and Y are the same cases, measured twice. Two frames whose indexes
        hold the same labels are paired by those, and other tables by position.
    sample_weight : pair of arrays, optional
        The frequencies or sampling weights of X and of Y, as at ``fit``. Paired rows
        may share one array.
    groups : pair of arrays, optional
        Labels for the clusters of dependent rows in X and in Y, which are exchanged
        whole. Paired rows may share one array.
    measures : str, callable, or a list or dict of them
        The measures of the nodes to test, as in :func:`centrality`. By default,
        ``"strength"`` and ``"expected_influence"``.
    communities : dict, Series or sequence, optional
        Each node's community, for the bridge measures.
    n_jobs : int, optional
        joblib workers. They do not change the result.
    random_state : int, RandomState or Generator, optional
        Seeds the permutations.
    verbose : int, default=1
        Show a progress bar.

    Returns
    -------
    ComparisonResult

    References
    ----------
    - The test: van Borkulo et al. (2023), Comparing network structures on three
      aspects: a permutation test [VanBorkulo2023]_.
    - ``p_adjusted``: Westfall & Young (1993), Resampling-Based Multiple Testing:
      Examples and Methods for p-Value Adjustment [Westfall1993]_.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_mrf import GaussianMRF, network
    >>> X = load_iris(as_frame=True).data
    >>> result = network.compare(GaussianMRF(), X[50:100], X[100:], 20, verbose=0)
    >>> list(result.edges)
    ['source', 'target', 'first', 'second', 'p_value', 'p_adjusted']
    """
    check_number("n_permutations", n_permutations, 1, integer=True)
    check_flag("paired", paired)
    chosen = read_measures(measures, communities is not None)
    final = final_estimator(estimator)
    first, second = read_samples(final, X, Y, sample_weight, groups, paired)
    plan = make_plan(estimator, first, second, paired, draw_seed(random_state))
    networks = [weighted_graph(fitted) for fitted in plan.fits]
    # A pipeline may keep other columns in each group.
    nodes = tuple(dict.fromkeys(networks[0].labels + networks[1].labels))
    of_nodes = NodeMeasures(chosen, nodes, read_communities(communities, nodes))
    for network in networks:
        of_nodes.of_estimate(on_nodes(network, nodes))
    untested = plan.untested[0].on(nodes) | plan.untested[1].on(nodes)
    summarise = partial(_summarise, nodes, untested)
    observed = [summarise(network) for network in networks]

    job = _Job(plan.refitters, plan.permutations, plan.n_first, of_nodes, summarise)
    refits = run_jobs(job, n_permutations, n_jobs, verbose, "permutation")
    counts = report(refits, "permutation")
    permuted = [refit.value for refit in refits if not refit.error]

    gap = _gap(of_nodes, *observed)
    strengths = np.array([one.strength for one in permuted])
    largest = np.array([one.weights.max(initial=0) for one in permuted])
    return ComparisonResult(
        strength=global_test(gap.strength, strengths, n_permutations),
        structure=global_test(gap.weights.max(initial=0), largest, n_permutations),
        edges=_edge_table(plan, nodes, networks, gap, permuted, n_permutations),
        centrality=_centrality_table(
            of_nodes, untested.is_constant, observed, permuted, n_permutations
        ),
        global_strengths=(observed[0].strength, observed[1].strength),
        nodes=nodes,
        meaning=networks[0].meaning,
        n_permutations=counts.pop("n_resamples"),
        _dealing=_dealing_account(plan, paired),
        **counts,
    )

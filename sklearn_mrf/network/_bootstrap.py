"""The bootstrap of edges and centrality (Epskamp, Borsboom & Fried 2018)."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from .. import plots
from .._utils.edges import edge_keys, transfer
from .._utils.labels import NodeKeys
from .._utils.messages import list_pairs
from .._utils.options import (
    LEAST_LEVEL,
    MOST_LEVEL,
    check_choice,
    check_flag,
    check_number,
)
from .._utils.parallel import short_slices
from .._utils.types import Floats, Ints, Seed, Table
from ..estimators import counted, unwrap
from ..models import Network
from ._by_node import read_communities
from ._centrality import (
    BUILT_IN,
    PREDICTABILITY,
    Measures,
    note_component,
    read_measures,
)
from ._differences import (
    QUANTILE_WORK,
    Resampled,
    check_n_items,
    difference_table,
    size_intervals,
)
from ._edge_samples import allowed_keys, stack_edges
from ._node_samples import NodeMeasures
from ._open_pairs import OpenPairs, are_open
from ._pair_evidence import PairEvidence
from ._plausible_networks import DENSE, SPARSE, PlausibleNetworks
from ._resample import Explain, ResampleCounts, Resampler, failures_account
from ._resampled_centrality import ResampledCentrality, own_measures
from ._tables import node_index, on_nodes, pair_table

# Noise inflates a size, the more so the more levels its nodes have. A difference of
# sizes must stand as it is, and also less the drift of the resamples and the estimate.
_SIZE_CORRECTIONS = (0, 2)
_ENDLESS = [[-np.inf], [np.inf]]


@dataclass(frozen=True, eq=False)
class BootstrapResult(ResampleCounts):
    """The edges and nodes of a network over resamples of its rows.

    Attributes
    ----------
    edges : DataFrame
        For every allowed pair: ``source``, ``target``, the full data's ``weight``, the
        interval from ``low`` to ``high``, and ``inclusion``, the share of resamples in
        which it is not zero. If ``graph`` is searched, the pairs are those that the
        chosen one allows, and any other that a resample includes. In a mixed network,
        ``signed`` is False for a pair whose weight is a size. Its interval allows for
        the noise that inflates any size, and starts at zero if noise could explain it.
        An interval also spans that of the estimator's ``summary`` for a pair that is
        undecided, or whose weight rests on a few cases. An end is infinite if no row
        bounds the weight, as for two binary items that are never on together.
    samples : sparse array of shape (n_resamples - n_failed, n_pairs)
        The weights in each resample, in the order of ``edges``.
    level : float
        The level of the intervals, and of the tests of differences.
    n_resamples : int
        The resamples drawn.
    n_constant : int
        Those in which a column was constant. They count, with that node isolated.
    n_unconverged : int
        Those whose fit stopped short. They count too.
    failures : DataFrame
        The ``resample`` and ``reason`` of each fit that raised an error.
    """

    edges: pd.DataFrame
    samples: sparse.csc_array
    level: float
    _nodes: ResampledCentrality = field(repr=False)

    def _account(self) -> list[str]:
        n_open = int(self._nodes.evidence.open_pairs.marked.sum())
        widening = (
            f"For {counted(n_open, 'pair')} that rested on few cases or remained"
            " undecided, the interval also spans one that does not rest on resamples,"
            " and is infinite where no case bounds the weight."
        )
        return [
            "The accuracy of the network was assessed by a nonparametric bootstrap"
            f" (Epskamp et al., 2018), with {counted(self.n_resamples, 'resample')} of"
            f" the {self._units}, to each of which the network was fitted anew.",
            *failures_account(self.n_failed, "resample", "the intervals leave out"),
            f"The {100 * self.level:g}% intervals of edges are based on the resamples'"
            " quantiles.",
            *([widening] if n_open and not self._nodes.is_lasso else []),
            "The intervals of centrality also allow for edges that are noise and for"
            " edges that were missed, by empirical Bayes draws of the network.",
            "A difference between two edges or nodes counts as significant if its"
            " interval excludes zero, without adjustment for multiple testing.",
        ]

    @cached_property
    def centrality(self) -> pd.DataFrame:
        """For each ``node`` and ``measure``, the ``value``, ``low`` and ``high``.

        Noise adds to an estimate, and weak edges may be missing from it. The intervals
        allow for both, so they are not centred on it; see :doc:`/network`. A closeness
        counts in the resamples in which it is defined, and has no interval if those
        are fewer than half. It is taken over the estimate's component in every
        resample. The table is built at its first use.
        """
        nodes = node_index(self._nodes.network.labels)
        tables = []
        for name in self._nodes.chosen:
            found = self._nodes.of(name)
            low, high = np.clip(found.intervals(self.level), *self._nodes.limits(name))
            # Among hundreds of noisy edges, the correction can pass the estimate.
            low = np.minimum(low, found.values)
            high = np.maximum(high, found.values)
            low, high = np.where(self._nodes.open_ends(name), _ENDLESS, [low, high])
            columns = {"value": found.values, "low": low, "high": high}
            tables.append(pd.DataFrame({"node": nodes, "measure": name, **columns}))
        table = pd.concat(tables, ignore_index=True)
        if "closeness" in self._nodes.chosen.values():
            note_component(table, self._nodes.network)
        return table

    def differences(
        self,
        of: str = "edges",
        items: Iterable[Any] | None = None,
        *,
        absolute: bool | None = None,
    ) -> pd.DataFrame:
        """Test whether edges differ in weight, or nodes in centrality, pair by pair.

        A difference is significant if its interval over the resamples excludes zero,
        as in R's bootnet. The tests are not adjusted for their number. A level of 0.95
        takes at least 40 resamples; with fewer, the intervals are unbounded, with a
        warning.

        Parameters
        ----------
        of : str, default="edges"
            ``"edges"``, a built-in measure of :func:`centrality`, or the name of a
            measure that the bootstrap was given.
        items : sequence, optional
            The nodes, or the edges as ``(source, target)``, to compare: two or more.
            By default all nodes, or the edges of the estimate.
        absolute : bool, optional
            Compare the edges' sizes, to ask which is stronger. By default their signed
            weights are compared, so that 0.3 and -0.3 differ; but if one of the edges
            has no sign, all are compared by size, and False is an error.

        Returns
        -------
        DataFrame
            One row a pair: ``first``, ``second``, ``first_value``, ``second_value``,
            their ``difference``, its interval from ``low`` to ``high``, ``p_value`` and
            ``significant``. No p-value is below ``2 / (n_resamples + 1)``. For edges,
            ``attrs["absolute"]`` says whether sizes were compared.
        """
        if of == PREDICTABILITY and of not in self._nodes.chosen:
            raise ValueError(
                "Predictability needs each resample's rows, which are not kept. Run"
                " bootstrap again with 'predictability' among its measures."
            )
        check_choice("of", of, dict.fromkeys(["edges", *self._nodes.chosen, *BUILT_IN]))
        if absolute is not None:
            check_flag("absolute", absolute)
        if of == "edges":
            return self._edge_differences(items, absolute)
        if absolute:
            raise ValueError(f"absolute=True compares edges, and not {of!r}.")
        labels = self._nodes.network.labels
        rows = list(range(len(labels)))
        if items is not None:
            keys = NodeKeys(labels)
            rows = [keys.position(one, len(labels), "items") for one in _listed(items)]
        check_n_items(len(rows), "nodes")
        names = [labels[row] for row in rows]
        resampled = self._nodes.to_contrast(of).take(rows)
        open_ends = self._nodes.open_ends(of)[:, rows]
        return difference_table(names, resampled, self.level, open_ends)

    def _edge_differences(
        self, items: Iterable[Any] | None, absolute: bool | None
    ) -> pd.DataFrame:
        network = self._nodes.network
        labels = network.labels
        pairs = network.edges if items is None else _read_pairs(_listed(items), labels)
        check_n_items(len(pairs), "edges")
        unsigned = pairs[~network.has_sign(pairs)]
        if unsigned.size and absolute is not None and not absolute:
            raise ValueError(
                f"The edges {list_pairs(unsigned, labels)} have a size and no sign."
                " Compare sizes, with absolute=True, or name other edges in items."
            )
        by_size = bool(absolute or unsigned.size)
        n_nodes = len(labels)
        ends = np.sort(pairs, axis=1)
        values = transfer(network.edges, network.weights, ends, n_nodes)
        evidence = self._nodes.evidence
        shown = edge_keys(evidence.pairs, n_nodes)
        columns = pd.Index(shown).get_indexer(edge_keys(ends, n_nodes))
        # A pair that the graph forbids is zero in every resample.
        samples = np.zeros((len(pairs), self.samples.shape[0]))
        samples[columns >= 0] = self.samples[:, columns[columns >= 0]].toarray().T
        corrections = _SIZE_CORRECTIONS if unsigned.size else (0,)
        resampled = Resampled(values, samples, corrections)
        if (is_open := evidence.open_pairs.marked[columns] & (columns >= 0)).any():
            rng = np.random.default_rng(self._nodes.leanings[0].seed)
            drawn = samples.copy()
            drawn[is_open] = evidence.across_ranges(columns[is_open], len(drawn.T), rng)
            resampled = resampled._replace(alternatives=(Resampled(values, drawn),))
        open_ends = evidence.open_pairs.unbounded[:, columns] & is_open
        if by_size:
            open_ends = open_ends.any(axis=0) & [[False], [True]]
            resampled = resampled.derive(np.abs)
        names = [(labels[i], labels[j]) for i, j in pairs]
        table = difference_table(names, resampled, self.level, open_ends)
        table.attrs["absolute"] = by_size
        return table

    def plot(self, **options: Any) -> plots.BootstrapDisplay:
        """Draw the edges' intervals.

        Parameters
        ----------
        **options
            For :meth:`sklearn_mrf.plots.BootstrapDisplay.plot`.

        Returns
        -------
        BootstrapDisplay
        """
        return plots.BootstrapDisplay(self.edges).plot(**options)

    def plot_centrality(self, **options: Any) -> plots.CentralityDisplay:
        """Draw the nodes' centrality, with its intervals.

        Parameters
        ----------
        **options
            For :meth:`sklearn_mrf.plots.CentralityDisplay.plot`.

        Returns
        -------
        CentralityDisplay
        """
        return plots.CentralityDisplay(self.centrality).plot(**options)

    def plot_differences(
        self,
        of: str = "edges",
        items: Iterable[Any] | None = None,
        *,
        absolute: bool | None = None,
        **options: Any,
    ) -> plots.DifferenceDisplay:
        """Draw the tests of differences as a matrix.

        Parameters
        ----------
        of, items, absolute
            As in :meth:`differences`.
        **options
            For :meth:`sklearn_mrf.plots.DifferenceDisplay.plot`.

        Returns
        -------
        DifferenceDisplay
        """
        table = self.differences(of, items, absolute=absolute)
        if of == "edges":
            kind, meaning = "edges", self._nodes.network.meaning
            if table.attrs["absolute"]:
                meaning = f"Absolute {meaning.lower()}"
        else:
            kind, meaning = "nodes", str(of).replace("_", " ").capitalize()
        display = plots.DifferenceDisplay(table, items=kind, meaning=meaning)
        return display.plot(**options)


def _listed(items: Iterable[Any]) -> list[Any]:
    is_several = isinstance(items, Iterable) and not isinstance(items, str)
    listed = list(items) if is_several else [items]
    if len(listed) < 2:
        raise ValueError(f"items needs two or more to compare, got {listed!r}.")
    return listed


def _read_pairs(items: list[Any], labels: tuple[Hashable, ...]) -> Ints:
    """Return the positions of the ends of edges that are given by name."""
    keys = NodeKeys(labels)
    pairs = []
    for item in items:
        ends = item if isinstance(item, tuple | list | np.ndarray) else ()
        pair = [keys.position(end, len(labels), "items") for end in ends]
        if len(pair) != 2 or pair[0] == pair[1]:
            raise ValueError(
                f"An edge in items is (source, target), of two nodes; got {item!r}."
            )
        pairs.append(pair)
    return np.array(pairs)


def _with_replacement(
    weights: Floats, number: int, rng: np.random.Generator
) -> tuple[float, Floats]:
    """Draw as many cases as the table has, and return how often each row came."""
    total = weights.sum()
    counts = rng.multinomial(round(total), weights / total)
    return 0.0, counts.astype(float)


class _Kept(NamedTuple):
    """What is kept of a resample: its edges, and the measures that need more."""

    keys: Ints
    weights: Floats
    own: Floats


def _keep(own: NodeMeasures, network: Network, explain: Explain) -> _Kept:
    matched = on_nodes(network, own.labels)
    keys = edge_keys(matched.edges, len(own.labels))
    return _Kept(keys, matched.weights, own.of_resample(matched, explain))


def _intervals(
    weights: Floats, samples: sparse.csc_array, level: float, rule: Callable
) -> Floats:
    """Return each column's bounds, by ``rule(weights, samples, level)``."""
    n_resamples, n_pairs = samples.shape
    bounds = np.zeros((2, n_pairs))
    # Only the pairs that were ever included are made dense, a few at a time.
    included = np.flatnonzero(np.diff(samples.indptr))
    for part in short_slices(len(included), QUANTILE_WORK * n_resamples):
        columns = included[part]
        block = samples[:, columns].toarray().T
        bounds[:, columns] = rule(weights[columns], block, level)
    return bounds


def _quantiles(weights: Floats, samples: Floats, level: float) -> Floats:
    return Resampled(weights, samples).intervals(level)


def _edge_intervals(
    resampler: Resampler,
    pairs: Ints,
    weights: Floats,
    samples: sparse.csc_array,
    level: float,
) -> Floats:
    """Return the pairs' lower bounds, and the upper."""
    network = resampler.network
    bounds = _intervals(weights, samples, level, _quantiles)
    unsigned = np.flatnonzero(~network.has_sign(pairs))
    if len(unsigned):
        # A size's noise shows only beside a fit with the resamples' own prior.
        alike = on_nodes(resampler.refit_whole(), network.labels)
        n_nodes = len(network.labels)
        sizes = transfer(alike.edges, alike.weights, pairs[unsigned], n_nodes)
        low, high = _intervals(sizes, samples[:, unsigned], level, size_intervals)
        if unwrap(resampler.fitted).final._shrinks_resamples:
            # The penalty may have taken off more than noise has added.
            high = np.maximum(high, bounds[1, unsigned])
        own = weights[unsigned]
        bounds[:, unsigned] = np.minimum(low, own), np.maximum(high, own)
    return bounds


def bootstrap(
    estimator: Any,
    X: Table,
    n_resamples: int = 1000,
    *,
    measures: Measures = None,
    communities: Any = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    level: float = 0.95,
    n_jobs: int | None = None,
    random_state: Seed = None,
    verbose: int = 1,
) -> BootstrapResult:
    """Refit a network on resampled rows, selecting its edges anew each time.

    The intervals show how much the estimates vary. Those of the default fits cover
    strong edges about as often as ``level``. A lasso shrinks every resample towards
    zero, so its intervals cover less often. One that holds zero is no test of the edge.

    Parameters
    ----------
    estimator : IsingStructure, GaussianMRF, MixedMRF or BoltzmannMachine
        Or a pipeline or search that ends in one, all of which each resample refits.
        Fitted to ``X`` or not fitted; it is cloned, and left as it is.
    X : table of shape (n_samples, n_features)
        The rows, with NaN for unobserved cells.
    n_resamples : int, default=1000
        The number of resamples.
    measures, communities : optional
        As in :func:`stability`, for the result's ``centrality``.
    sample_weight : array of shape (n_samples,), optional
        The rows' frequencies or sampling weights, as at ``fit``. Under sampling
        weights, respondents are drawn, and keep their weights.
    groups : array of shape (n_samples,), optional
        Labels for clusters of dependent rows, which are drawn whole.
    level : float, default=0.95
        The share of resamples inside each interval, by type-6 quantiles.
    n_jobs : int, optional
        joblib workers. They do not change the result.
    random_state : int, RandomState or Generator, optional
        Seeds the resamples.
    verbose : int, default=1
        Show a progress bar.

    Returns
    -------
    BootstrapResult

    References
    ----------
    - Epskamp et al. (2018), Estimating psychological networks and their accuracy: a
      tutorial paper [Epskamp2018]_.
    - The prior behind the intervals of centrality: Kiefer & Wolfowitz (1956),
      Consistency of the maximum likelihood estimator in the presence of infinitely many
      incidental parameters [Kiefer1956]_.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_mrf import GaussianMRF, network
    >>> X = load_iris(as_frame=True).data
    >>> result = network.bootstrap(GaussianMRF(), X, 20, random_state=0, verbose=0)
    >>> list(result.edges)
    ['source', 'target', 'weight', 'low', 'high', 'inclusion']
    """
    check_number("n_resamples", n_resamples, 1, integer=True)
    check_number("level", level, LEAST_LEVEL, 1)
    chosen = read_measures(
        measures, communities is not None, has_rows=True, reserved="edges"
    )
    resampler = Resampler(
        estimator, X, sample_weight, groups, random_state, "intervals"
    )
    network = resampler.network
    labels = network.labels
    membership = read_communities(communities, labels)
    # Built-in measures follow from the edges, so they wait until they are asked for.
    others = {name: one for name, one in chosen.items() if one not in BUILT_IN}
    own = NodeMeasures(others, labels, membership)
    own_values = own.of_estimate(resampler.network, resampler.explain)
    refits, counts = resampler.run(
        _with_replacement, partial(_keep, own), n_resamples, n_jobs, verbose
    )

    resampled = [refit.value for refit in refits if not refit.error]
    found_keys, found_weights, _ = zip(*resampled, strict=True)
    allowed = allowed_keys(resampler.fitted, labels)
    keys, by_resample = stack_edges(found_keys, found_weights, allowed)
    samples = by_resample.tocsc()
    pairs = np.column_stack(np.divmod(keys, len(labels)))
    weights = transfer(network.edges, network.weights, pairs, len(labels))
    table = pair_table(labels, pairs, weights, network.nominal)
    bounds = _edge_intervals(resampler, pairs, weights, samples, level)
    # A level of 1 spans all the resamples, but leaves no test a finite interval.
    tested_level = min(level, MOST_LEVEL)
    tests = resampler.pair_tests(tested_level).reindex(keys)
    final = unwrap(resampler.fitted).final
    is_open = are_open(pairs, weights != 0, tests)
    has_sign = network.has_sign(pairs)
    open_pairs = OpenPairs.of(final.model_, is_open, has_sign, tests, tested_level)
    # A lasso for each column has a penalty for each.
    is_lasso = bool(np.any(getattr(final, "alpha_", 0)))
    if not is_lasso:
        bounds = open_pairs.spanning(bounds)
    table["low"], table["high"] = bounds
    table["inclusion"] = np.diff(samples.indptr) / len(resampled)

    own_samples = [kept.own for kept in resampled]
    own.warn_of_undefined(own_samples)
    stacked = np.stack(own_samples, axis=-1)
    evidence = PairEvidence.of(network, pairs, samples, tests, open_pairs)
    leanings = [
        PlausibleNetworks(evidence, leaning, resampler.seed)
        for leaning in (SPARSE, DENSE)
    ]
    nodes = ResampledCentrality(
        evidence,
        leanings,
        is_lasso=is_lasso,
        membership=membership,
        chosen={name: None if callable(one) else one for name, one in chosen.items()},
        own=own_measures(own, own_values, stacked, leanings, n_jobs, verbose),
        n_jobs=n_jobs,
        verbose=verbose,
    )
    return BootstrapResult(
        **counts, edges=table, samples=samples, level=level, _nodes=nodes
    )

"""The bootstrap of a network's edges (Epskamp, Borsboom & Fried 2018)."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.edges import edge_keys, transfer
from .._utils.options import check_number
from .._utils.parallel import short_slices
from .._utils.types import Floats, Ints, Seed, Table
from ..estimators import column_names, unwrap
from ..graphs import edge_list
from ..models import Network
from ..plots import BootstrapDisplay
from ._resample import ResampleCounts, Resampler
from ._tables import pair_table

# A level of zero has no interval.
_LEAST_LEVEL = 1e-6
# The rough number of operations a value in finding quantiles.
_QUANTILE_WORK = 100


@dataclass(frozen=True, eq=False)
class BootstrapResult(ResampleCounts):
    """The edges of a network over resamples of its rows.

    Attributes
    ----------
    edges : DataFrame
        For every allowed pair: ``source``, ``target``, the full data's ``weight``, the
        interval from ``low`` to ``high``, and ``inclusion``, the share of resamples in
        which it is not zero. If ``graph`` is searched, the pairs are those that the
        chosen one allows, and any other that a resample includes.
    samples : sparse array of shape (n_resamples - n_failed, n_pairs)
        The weights in each resample, in the order of ``edges``.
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

    def plot(self, **options: Any) -> BootstrapDisplay:
        """Draw the intervals.

        Parameters
        ----------
        **options
            For :meth:`sklearn_mrf.plots.BootstrapDisplay.plot`.

        Returns
        -------
        BootstrapDisplay
        """
        return BootstrapDisplay(self.edges).plot(**options)


def _with_replacement(
    weights: Floats, rng: np.random.Generator
) -> tuple[float, Floats]:
    """Draw as many cases as the table has, and return how often each row came."""
    total = weights.sum()
    counts = rng.multinomial(round(total), weights / total)
    return 0.0, counts.astype(float)


def _edges(position: dict[Hashable, int], network: Network) -> tuple[Ints, Floats]:
    """Return the keys and weights of a resample's edges, matching nodes by label."""
    places = np.array([position.get(label, -1) for label in network.labels])
    ends = np.sort(places[network.edges], axis=1)
    shared = ends[:, 0] >= 0
    return edge_keys(ends[shared], len(position)), network.weights[shared]


def _allowed_keys(fitted: Any) -> Ints:
    """Return the keys of the pairs that a fit's ``graph`` allows."""
    final = unwrap(fitted).final
    n_nodes = final.n_features_in_
    return edge_keys(edge_list(final.graph, n_nodes, column_names(final)), n_nodes)


def _stack(
    resampled: list[tuple[Ints, Floats]], allowed: Ints
) -> tuple[Ints, sparse.csc_array]:
    """Return the keys of the pairs to show, and their weights in each resample."""
    keys, weights = zip(*resampled, strict=True)
    found = np.concatenate(keys)
    shown = np.union1d(allowed, found)
    columns = np.searchsorted(shown, found)
    row_starts = np.cumsum([0, *map(len, keys)])
    cells = (np.concatenate(weights), columns, row_starts)
    return shown, sparse.csr_array(cells, shape=(len(keys), len(shown))).tocsc()


def _intervals(samples: sparse.csc_array, level: float) -> Floats:
    """Return each column's lower and upper quantile, of type 6 as in R's bootnet."""
    n_resamples, n_pairs = samples.shape
    tails = [0.5 - level / 2, 0.5 + level / 2]
    bounds = np.zeros((2, n_pairs))
    # Only the pairs that were ever included are made dense, a few at a time.
    included = np.flatnonzero(np.diff(samples.indptr))
    for part in short_slices(len(included), _QUANTILE_WORK * n_resamples):
        block = samples[:, included[part]].toarray()
        bounds[:, included[part]] = np.quantile(block, tails, axis=0, method="weibull")
    return bounds


def bootstrap(
    estimator: Any,
    X: Table,
    n_resamples: int = 1000,
    *,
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
    estimator : IsingStructure, GaussianMRF or BoltzmannMachine
        Or a pipeline or search that ends in one, all of which each resample refits.
        Fitted to ``X`` or not fitted; it is cloned, and left as it is.
    X : table of shape (n_samples, n_features)
        The rows, with NaN for unobserved cells.
    n_resamples : int, default=1000
        The number of resamples.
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
    check_number("level", level, _LEAST_LEVEL, 1)
    resampler = Resampler(
        estimator, X, sample_weight, groups, random_state, "intervals"
    )
    labels, edges, weights, _ = resampler.network
    measure = partial(_edges, {label: k for k, label in enumerate(labels)})
    refits, counts = resampler.run(
        _with_replacement, measure, n_resamples, n_jobs, verbose
    )

    resampled = [refit.value for refit in refits if not refit.error]
    keys, samples = _stack(resampled, _allowed_keys(resampler.fitted))
    pairs = np.column_stack(np.divmod(keys, len(labels)))
    table = pair_table(labels, pairs, transfer(edges, weights, pairs, len(labels)))
    table["low"], table["high"] = _intervals(samples, level)
    table["inclusion"] = np.diff(samples.indptr) / len(resampled)
    return BootstrapResult(**counts, edges=table, samples=samples)
